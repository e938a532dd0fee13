//! Acquire, release, extend, detach and adopt.

use redlock::ErrorKind::{Invalid, Lost};

use crate::*;

#[test]
fn an_uncontended_cycle_is_two_requests_for_every_kind() {
    let (_server, proxy, client) = start_proxied("20s");
    let new = Options::new;
    for options in [new(), new().shared(), new().limit(3), new().fence(), new().token("1")] {
        for wait in [NO_WAIT, LONG] {
            let before = proxy.requests();
            client.acquire_with("a", LONG, wait, &options).unwrap().release().unwrap();
            assert_eq!(proxy.requests() - before, 2, "{options:?}");
        }
    }
}

#[test]
fn a_detached_lock_is_adopted_by_its_token_alone() {
    for options in [Options::new().renew(), Options::new().token("1"), Options::new().shared()] {
        let (server, client) = start();
        let lock = take_with(&client, "a", &options).unwrap();
        let token = lock.token().to_vec();
        lock.detach();
        drop((lock, client));

        let other = open(server.url());
        fails(other.adopt("a", "01", &Options::new()), Lost, "another token");
        fails(other.adopt("a", &token, &Options::new().fence()), Invalid, "adopt takes only");
        let adopted = other.adopt("a", &token, &Options::new()).unwrap();
        assert!(adopted.remaining() > LONG / 2 && adopted.remaining() < LONG);
        adopted.extend(LONG * 2).unwrap();
        adopted.release().unwrap();
        assert!(server.keys().is_empty());
    }
}

#[test]
fn debug_output_shows_no_token() {
    let (_server, client) = start();
    let options = Options::new().token([231]);
    let lock = take_with(&client, "a", &Options::new().token("hunter2")).unwrap();
    assert!(!format!("{options:?}").contains("231") && !format!("{lock:?}").contains("hunter2"));
}

#[test]
fn a_lock_outlives_its_client_and_its_drop_closes_everything() {
    let (server, proxy, client) = start_proxied("20s");
    let lock = take(&client, "a").unwrap();
    busy(client.acquire("a", LONG, ms(50)));
    drop(client);
    lock.check().unwrap();
    drop(lock);
    assert!(!server.exists("a"));
    eventually("its sockets close", || proxy.connections() == 0);
}

#[test]
fn calls_work_inside_a_tokio_runtime() {
    let (server, client) = start();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async { drop(take(&client, "a").unwrap()) });
    assert_eq!((client.counters().acquired, server.exists("a")), (1, false));
}

#[test]
fn first_use_from_two_async_callers_at_once_works() {
    let (_server, client) = start();
    thread::scope(|scope| {
        for name in ["a", "b"] {
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            let client = &client;
            scope.spawn(move || {
                runtime.block_on(async { take(client, name).unwrap().release().unwrap() })
            });
        }
    });
}

#[test]
fn a_lock_is_released_from_a_thread_locals_destructor() {
    thread_local!(static LOCK: std::cell::Cell<Option<Lock>> = const { std::cell::Cell::new(None) });
    let (server, client) = start();
    // Touched first, so that it is destroyed after the runtime's own locals.
    let holder = move || LOCK.with(|slot| slot.set(Some(take(&client, "a").unwrap())));
    thread::spawn(holder).join().unwrap();
    assert!(!server.exists("a"));
}

#[test]
fn an_adopter_relies_only_on_what_the_replicas_have() {
    let servers = testkit::Replicated::start(1);
    servers.replicas[0].cut_replication();
    let lock = take(&open(servers.url()), "a").unwrap();
    let careful = Client::open(&format!("{}?replicas=1", servers.url())).unwrap();
    fails(
        careful.adopt("a", lock.token(), &Options::new()),
        ErrorKind::Unavailable,
        "only 0 of the 1 replicas",
    );
    lock.check().unwrap();
}
