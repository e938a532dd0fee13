//! Whatever is dropped leaves nothing behind, and blocks nobody.

use std::time::Instant;

use futures_util::StreamExt;
use redlock::{ErrorKind, Kind};
use testkit::eventually;

use super::*;

#[test]
fn a_dropped_wait_leaves_the_queue() {
    let (server, client, witness) = start();
    let held = witness.acquire("a", LONG, NO_WAIT).unwrap();
    let waiting = started(client.acquire("a", LONG, Duration::MAX));
    eventually("it queues", || waiters(&witness) == 1);
    drop(waiting);
    eventually("it has left", || waiters(&witness) == 0);
    held.release().unwrap();
    eventually("the name is free", || !server.exists("a"));
}

#[test]
fn a_grant_that_is_collected_after_its_ttl_is_lost() {
    let (server, client, _) = start();
    let call = answered(client.acquire("a", Duration::from_secs(2), NO_WAIT));
    eventually("it has expired", || !server.exists("a"));
    assert_eq!(block_on(call).unwrap_err().kind(), ErrorKind::Lost);
}

#[test]
fn a_grant_that_nobody_collects_is_given_back_at_least_time_and_all() {
    let (server, client, _) = start();
    let options = Options::new().at_least(LONG);
    let call = answered(client.acquire_with("a", LONG, NO_WAIT, &options));
    assert!(server.exists("a"));
    drop(call);
    eventually("the name is free", || !server.exists("a"));
    assert_eq!(client.counters().acquired, 0);
}

#[test]
fn an_upgrade_that_nobody_collects_leaves_a_share() {
    let (_server, client, witness) = start();
    let lock = take(&client, &Options::new().shared());
    let call = answered(lock.upgrade(NO_WAIT));
    assert_eq!(witness.inspect("a").unwrap().kind, Kind::Exclusive);
    drop(call);
    assert_eq!(lock.kind(), Kind::Shared);
    eventually("Redis has a share", || witness.inspect("a").unwrap().kind == Kind::Shared);
    block_on(lock.release()).unwrap();
}

#[test]
fn a_release_goes_on_after_its_future_is_dropped() {
    let (server, client, _) = start();
    let lock = take(&client, &Options::new().renew());
    drop(started(lock.release()));
    eventually("the name is free", || !server.exists("a"));
    assert_eq!(lock.valid().unwrap_err().kind(), ErrorKind::Lost);
}

#[test]
fn dropping_locks_and_clients_does_not_wait_for_redis() {
    let server = Server::start();
    let held = Vec::from_iter((0..20).map(|number| {
        let client = AsyncClient::open(&format!("{}?timeout=30s", server.url())).unwrap();
        (block_on(client.acquire(number.to_string(), LONG, NO_WAIT)).unwrap(), client)
    }));
    server.freeze();
    let began = Instant::now();
    drop(held);
    // A blocking lock would wait for 30 s, and each blocking client for half a second.
    assert!(began.elapsed() < Duration::from_secs(5));
    server.thaw();
    eventually("all are released", || server.keys().is_empty());
    eventually("all have hung up", || server.info("connected_clients").unwrap() == "1");
}

#[test]
fn a_list_loses_nothing_when_a_step_is_dropped() {
    let (_server, client, _) = start();
    let _lock = take(&client, &Options::new());
    let mut list = client.list("", false).unwrap();
    drop(answered(list.next()));
    let names = block_on(list.map(|info| info.unwrap().name).collect::<Vec<_>>());
    assert_eq!(names, [b"a"]);
}

#[test]
fn a_list_outlives_its_client_and_its_prefix() {
    let (_server, client, other) = start();
    let _lock = other.acquire("a", LONG, NO_WAIT).unwrap();
    let prefix = String::from("a");
    let list = client.list(&prefix, false).unwrap();
    drop((client, prefix));
    assert_eq!(thread::spawn(|| block_on(list.count())).join().unwrap(), 1);
}

#[test]
fn events_end_with_their_client() {
    let (_server, client, _) = start();
    let events = client.observe().unwrap();
    block_on(take(&client, &Options::new()).release()).unwrap();
    drop(client);
    let kinds = block_on(events.map(|event| event.kind).collect::<Vec<_>>());
    assert_eq!(kinds, [redlock::EventKind::Acquired, redlock::EventKind::Released]);
}
