//! Acquire, release, extend, detach and adopt.

use redlock::ErrorKind::{Invalid, Lost};

use crate::*;

#[test]
fn a_plain_lock_is_one_string_at_its_name() {
    let (server, client) = start();
    for _ in 0..2 {
        let lock = client.acquire("order:42", LONG, LONG).unwrap();
        assert_eq!(server.keys(), ["order:42"]);
        assert_eq!(server.get("order:42").unwrap(), lock.token());
        assert_eq!(lock.name(), b"order:42");
        assert!(lock.remaining() <= LONG - ms(602), "1% and 2 ms are kept back for drift");
        lock.check().unwrap();
        busy(take(&client, "order:42"));
        lock.release().unwrap();
        assert!(server.keys().is_empty());
        lock.release().unwrap();
        fails(lock.extend(LONG), Lost, "released");
        assert_eq!(lock.remaining(), NO_WAIT);
    }
}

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
fn redis_is_given_exactly_the_ttl() {
    let (server, client) = start();
    server.run(("CONFIG", "SET", "slowlog-log-slower-than", 0));
    take(&client, "first").unwrap().release().unwrap();
    eventually("250 ms are enough for a request", || client.acquire("a", ms(250), NO_WAIT).is_ok());
    let log = format!("{:?}", server.query::<testkit::redis::Value>(("SLOWLOG", "GET", 20)));
    assert!(log.contains(r#"bulk-string('"PX"'), bulk-string('"250"')"#), "{log}");
}

#[test]
fn an_expired_holder_cannot_touch_the_next_one() {
    for options in [Options::new(), Options::new().token("1"), Options::new().shared()] {
        let (server, client) = start();
        // Deleting stands in for an expiry that the holder's own clock has not seen.
        let stale = || {
            let lock = take_with(&client, "a", &options).unwrap();
            server.run(("DEL", "a"));
            lock
        };
        let (releasing, shortening, extending) = (stale(), stale(), stale());
        let next = take_with(&client, "a", &options).unwrap();
        fails(releasing.release(), Lost, "no longer has its token");
        fails(shortening.extend(LONG / 2), Lost, "no longer has its token");
        fails(extending.extend(LONG * 9), Lost, "no longer has its token");
        assert!((30_001..=60_000).contains(&pttl(&server, "a")));
        next.check().unwrap();
    }
}

#[test]
fn extend_sets_the_ttl_both_ways() {
    for options in [Options::new(), Options::new().token("1"), Options::new().shared()] {
        let (server, client) = start();
        let lock = take_with(&client, "a", &options).unwrap();
        for ttl in [LONG * 10, LONG / 2, LONG * 3] {
            lock.extend(ttl).unwrap();
            let left = ms(pttl(&server, "a") as u64);
            assert!(ttl / 2 < lock.remaining() && lock.remaining() < left && left <= ttl + ms(2));
        }
        lock.release().unwrap();
    }
}

#[test]
fn foreign_locks_and_ours_exclude_each_other() {
    let (server, client) = start();
    server.run(("SET", "forever", "theirs"));
    server.run(("HSET", "redisson", "thread", 1));
    server.run(("ZADD", "symfony", 1, "token"));
    for name in ["forever", "redisson", "symfony"] {
        busy(take(&client, name));
        busy(client.acquire(name, LONG, ms(20)));
        busy(take_with(&client, name, &Options::new().shared()));
    }
    for options in [Options::new(), Options::new().shared()] {
        let _lock = take_with(&client, "a", &options).unwrap();
        assert_eq!(server.query::<Option<String>>(("SET", "a", "theirs", "NX")), None);
    }
}

#[test]
fn any_bytes_are_a_name() {
    let (server, client) = start();
    for name in [&b"\0\xff\r\n"[..], b"*", b"') os.exit() --", b"{}", &[b'n'; 65536]] {
        let lock = client.acquire_with(name, LONG, LONG, &Options::new().fence()).unwrap();
        assert!(server.exists(name));
        busy(client.acquire(name, LONG, ms(5)));
        lock.release().unwrap();
    }
}

#[test]
fn a_held_name_is_busy_even_with_the_same_token() {
    let (server, client) = start();
    let (own, generated) = (Options::new().token("1"), take(&client, "b").unwrap());
    let lock = take_with(&client, "a", &own).unwrap();
    assert_eq!(server.get("a").unwrap(), b"1");
    busy(take_with(&client, "a", &own));
    busy(client.acquire_with("a", LONG, ms(20), &own));
    busy(take_with(&client, "b", &Options::new().token(generated.token())));
    lock.release().unwrap();
    generated.release().unwrap();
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
fn a_handle_learns_from_redis_that_another_with_its_token_has_released() {
    let (server, client) = start();
    let lock = take(&client, "a").unwrap();
    open(server.url()).adopt("a", lock.token(), &Options::new()).unwrap().release().unwrap();
    lock.valid().unwrap();
    fails(lock.check(), Lost, "no longer has its token");
}

#[test]
fn debug_output_shows_no_token() {
    let (_server, client) = start();
    let options = Options::new().token([231]);
    let lock = take_with(&client, "a", &Options::new().token("hunter2")).unwrap();
    assert!(!format!("{options:?}").contains("231") && !format!("{lock:?}").contains("hunter2"));
}

#[test]
fn a_lock_of_hand_written_code_can_be_adopted() {
    let (server, client) = start();
    server.run(("SET", "a", "theirs"));
    client.adopt("a", "theirs", &Options::new()).unwrap().release().unwrap();
    assert!(server.keys().is_empty());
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
fn the_url_picks_socket_user_database_and_prefix() {
    let server = Server::start();
    server.run(("ACL", "SETUSER", "app", "on", ">p@ss/w:rd#?", "~app:*", "+@all"));
    let tcp = format!(" REDIS://app:p@ss/w:rd#?@localhost:{}/3/?prefix=app: ", server.port());
    let unix =
        format!("{}?username=app&password=p%40ss/w:rd#?&db=3&prefix=app:", server.unix_url());
    let lock = take(&Client::open(&tcp).unwrap(), "a").unwrap();
    busy(take(&Client::open(&unix).unwrap(), "a"));
    assert!(server.keys().is_empty() && server.info("db3").unwrap().starts_with("keys=1,"));
    assert_eq!(lock.name(), b"a");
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
fn an_expired_holder_cannot_free_one_that_reused_its_token() {
    let (server, client) = start();
    let stale = client.acquire("a", ms(1000), NO_WAIT).unwrap();
    let next = client.acquire_with("a", LONG, LONG, &Options::new().token(stale.token())).unwrap();
    fails(stale.release(), Lost, "ttl ran out");
    drop(stale);
    next.check().unwrap();
    assert!(server.exists("a"));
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
