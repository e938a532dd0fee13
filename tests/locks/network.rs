//! Requests that are lost, answered too late, or run twice.

use std::sync::Barrier;

use redlock::ErrorKind::{Lost, Unavailable};
use testkit::Then;

use crate::*;

fn every_kind() -> [Options; 4] {
    [Options::new(), Options::new().token("1"), Options::new().limit(1), Options::new().fence()]
}

#[test]
fn an_acquire_whose_reply_is_dropped_holds_the_lock_once() {
    let (server, proxy, client) = start_proxied("20s");
    for options in every_kind() {
        proxy.drop_reply("the-name", Then::Close);
        let lock = take_with(&client, "the-name", &options).unwrap();
        assert_eq!(proxy.pending_faults(), 0);
        lock.release().unwrap();
        assert!(!server.exists("the-name"));
    }
}

#[test]
fn a_dropped_reply_does_not_pass_off_anothers_lock_with_the_same_token() {
    let (server, proxy, client) = start_proxied("20s");
    let theirs = take_with(&open(server.url()), "the-name", &Options::new().token("1")).unwrap();
    proxy.drop_reply("the-name", Then::Close);
    busy(take_with(&client, "the-name", &Options::new().token("1")));
    drop(client);
    eventually("its clean-up ends", || proxy.connections() == 0);
    theirs.check().unwrap();
}

#[test]
fn an_acquire_that_times_out_is_cleaned_up() {
    let (server, proxy, client) = start_proxied("1s");
    proxy.drop_reply("the-name", Then::Silence);
    fails(proxy.turning_away(|| take(&client, "the-name")), Unavailable, "timed out");
    eventually("the janitor frees it", || !server.exists("the-name"));
}

#[test]
fn an_acquire_that_arrives_after_its_clean_up_is_cleaned_up_too() {
    let (server, proxy, client) = start_proxied("2s");
    server.run(("CONFIG", "RESETSTAT"));
    let held = proxy.hold_request("the-name");
    fails(proxy.turning_away(|| take(&client, "the-name")), Unavailable, "timed out");
    eventually("the first clean-up", || server.info("cmdstat_evalsha").is_some());
    held.deliver();
    eventually("the late acquire", || server.info("cmdstat_set").is_some());
    eventually("a later clean-up", || !server.exists("the-name"));
}

#[test]
fn a_release_whose_reply_is_dropped_succeeds() {
    let (server, proxy, client) = start_proxied("20s");
    for options in every_kind() {
        let lock = take_with(&client, "the-name", &options).unwrap();
        proxy.drop_reply("the-name", Then::Close);
        lock.release().unwrap();
        assert!(!server.exists("the-name"));
    }
}

#[test]
fn a_failed_release_ends_the_lease_and_can_be_repeated() {
    let (server, proxy, client) = start_proxied("1s");
    let lock = take(&client, "a").unwrap();
    proxy.partition();
    fails(lock.release(), Unavailable, "timed out");
    fails(lock.valid(), Lost, "released");
    proxy.cut();
    proxy.heal();
    eventually("the janitor frees it", || !server.exists("a"));
    eventually("a repeat succeeds", || lock.release().is_ok());
}

#[test]
fn a_late_extension_cannot_shorten_a_later_one() {
    let (server, proxy, client) = start_proxied("1s");
    let lock = take(&client, "the-name").unwrap();
    let held = proxy.hold_request("the-name");
    fails(proxy.turning_away(|| lock.extend(LONG * 2)), Unavailable, "timed out");
    eventually("the next extension", || lock.extend(LONG * 10).is_ok());
    server.run(("CONFIG", "RESETSTAT"));
    held.deliver();
    eventually("the late one runs", || server.info("cmdstat_evalsha").is_some());
    assert!(pttl(&server, "the-name") > 500_000);
}

#[test]
fn a_holder_allows_for_a_shortening_that_may_still_arrive() {
    let (server, proxy, client) = start_proxied("1s");
    let lock = client.acquire("the-name", LONG * 5, NO_WAIT).unwrap();
    let held = proxy.hold_request("the-name");
    fails(proxy.turning_away(|| lock.extend(LONG)), Unavailable, "timed out");
    fails(lock.extend(LONG * 10), Unavailable, "extended by only 60s");
    held.deliver();
    eventually("the late one runs", || pttl(&server, "the-name") <= 60_000);
    let left = ms(pttl(&server, "the-name") as u64);
    assert!(lock.remaining() < left);
}

#[test]
fn a_grant_that_comes_after_its_ttl_is_not_reported_as_held() {
    let (_server, proxy, client) = start_proxied("20s");
    proxy.delay(ms(20));
    fails(client.acquire("a", ms(30), NO_WAIT), Unavailable, "used up its ttl");
}

#[test]
fn closed_connections_and_flushed_scripts_never_reach_the_caller() {
    let (server, client) = start();
    let upset = || {
        server.run(("SCRIPT", "FLUSH"));
        server.run(("CLIENT", "KILL", "TYPE", "normal"));
    };
    for options in every_kind() {
        upset();
        let lock = take_with(&client, "a", &options).unwrap();
        upset();
        lock.extend(LONG * 2).unwrap();
        upset();
        lock.check().unwrap();
        upset();
        lock.release().unwrap();
    }
    assert_eq!(client.counters().errors, 0);
}

#[test]
fn after_an_empty_restart_the_holder_is_told_and_the_client_works() {
    let (server, client) = start();
    let lock = take(&client, "a").unwrap();
    server.restart();
    thread::sleep(ms(20)); // Only a connection that has been quiet is probed before use.
    fails(lock.release(), Lost, "restart");
    take(&client, "a").unwrap().release().unwrap();
}

/// One thread finds that the connection is closed, and the others must not send before it has.
#[test]
fn after_an_empty_restart_holders_that_release_together_are_all_told() {
    const THREADS: usize = 8;
    let (server, together) = (Server::start(), &Barrier::new(THREADS));
    for client_count in [1, THREADS].repeat(5) {
        let clients: Vec<_> = (0..client_count).map(|_| open(server.url())).collect();
        let take_one =
            |number: usize| take(&clients[number % client_count], &number.to_string()).unwrap();
        let locks: Vec<_> = (0..THREADS).map(take_one).collect();
        server.restart();
        thread::sleep(ms(20)); // Only a connection that has been quiet is probed before use.
        thread::scope(|scope| {
            for lock in &locks {
                scope.spawn(move || {
                    together.wait();
                    fails(lock.release(), Lost, "restart");
                });
            }
        });
    }
}

#[test]
fn a_frozen_server_ends_every_call() {
    let (server, _proxy, client) = start_proxied("500ms");
    let lock = take(&client, "a").unwrap();
    server.freeze();
    fails(client.acquire("b", LONG, Duration::MAX), Unavailable, "timed out");
    fails(lock.extend(LONG), Unavailable, "timed out");
    fails(lock.release(), Unavailable, "timed out");
    server.thaw();
    eventually("nothing is left", || server.keys().is_empty());
}

#[test]
fn a_grant_that_a_stall_used_up_is_asked_for_again() {
    let (_server, proxy, client) = start_proxied("20s");
    let held = proxy.hold_request("the-name");
    let waiter = thread::spawn(move || client.acquire("the-name", ms(1500), LONG));
    held.await_caught();
    thread::sleep(ms(1500));
    held.deliver();
    outcome(waiter).check().unwrap();
}

#[test]
fn a_bid_that_arrives_after_the_release_is_cleaned_up_while_the_handle_lives() {
    let (server, proxy, client) = start_proxied("2s");
    let holder = take(&open(server.url()), "the-name").unwrap();
    let waiter = thread::spawn(move || client.acquire("the-name", LONG, LONG));
    eventually("it queues", || server.keys().len() == 3);
    let late = proxy.hold_request("the-name");
    late.await_caught();
    holder.release().unwrap();
    let lock = outcome(waiter);
    lock.release().unwrap();
    server.run(("CONFIG", "RESETSTAT"));
    late.deliver();
    eventually("the late bid takes the lock", || server.info("cmdstat_set").is_some());
    eventually("the janitor frees it", || !server.exists("the-name"));
}

#[test]
fn a_thousand_names_far_from_redis_take_fewer_round_trips_than_one_each() {
    // One round trip for each name would take 25 s or more.
    let (server, proxy, client) = start_proxied("15s");
    proxy.delay(ms(25));
    let names = (1..1000).fold(Options::new(), |options, n| options.also(n.to_string()));
    let lock = take_with(&client, "0", &names).unwrap();
    assert_eq!(server.keys().len(), 1000);
    lock.release().unwrap();
    assert!(server.keys().is_empty());
}

#[test]
fn a_busy_quorum_leaves_no_healthy_node_out() {
    let servers = testkit::Quorum::start(3);
    let client = open(servers.url());
    thread::scope(|scope| {
        for name in 0..300 {
            let client = &client;
            scope.spawn(move || {
                (0..3).for_each(|_| {
                    client.acquire(name.to_string(), LONG, LONG).unwrap().release().unwrap()
                })
            });
        }
    });
    assert_eq!(client.counters().errors, 0);
}

#[test]
fn a_late_release_spares_a_holder_that_reused_its_token() {
    let (server, proxy, client) = start_proxied("500ms");
    let first = take(&client, "job").unwrap();
    let late = proxy.hold_request("job");
    fails(proxy.turning_away(|| first.release()), ErrorKind::Unavailable, "timed out");
    let reuse = Options::new().token(first.token());
    let second = open(server.url()).acquire_with("job", LONG, LONG, &reuse).unwrap();
    server.run(("CONFIG", "RESETSTAT"));
    late.deliver();
    eventually("it has run", || server.info("cmdstat_exists").is_some());
    second.check().unwrap();
}
