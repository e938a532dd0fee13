//! `restart_guard`: a server that may have forgotten a lock grants none.

use std::time::Instant;

use redlock::{Client, ErrorKind, Lock, Options};
use testkit::{Config, PATIENCE, Quorum, Server, eventually};

use crate::common::*;

#[test]
fn a_ttl_longer_than_the_guard_is_refused() {
    let server = Server::start();
    let client = open(server.url() + "?restart_guard=1s");
    assert_mentions(
        &fails(client.acquire("job", SECOND * 2, ONCE), ErrorKind::Invalid),
        "restart_guard",
    );
    let lock = client.acquire("job", SECOND, PATIENCE).unwrap();
    assert_mentions(&fails(lock.extend(SECOND * 2), ErrorKind::Invalid), "restart_guard");
    assert!(server.query::<i64>(("PTTL", "job")) <= 1000);
}

#[test]
fn a_restarted_server_grants_nothing_until_the_guard_has_passed() {
    let server = Server::start();
    let guard = SECOND * 2;
    let client = open(server.url() + "?restart_guard=2s");
    let fenced = Options::new().fence();
    let first = client.acquire_with("job", guard, PATIENCE, &fenced).unwrap();

    let crashed = Instant::now();
    server.restart();
    for options in [Options::new(), Options::new().shared()] {
        let refusal = client.acquire_with("job", guard, ONCE, &options);
        assert_mentions(&fails(refusal, ErrorKind::Unavailable), "restart");
    }
    let second = client.acquire_with("job", guard, PATIENCE, &fenced).unwrap();
    assert!(crashed.elapsed() >= guard);
    fails(first.valid(), ErrorKind::Lost);
    assert!(second.fence() > first.fence());
}

/// A holds three of five servers, and then one of the three restarts empty.
fn hold_a_majority_that_crumbles(quorum: &Quorum, client: &Client) -> Lock {
    let (majority, rest) = quorum.servers.split_at(3);
    rest.iter().for_each(|server| server.run(("SET", "job", "foreign")));
    let lock = client.acquire_with("job", SECOND * 2, PATIENCE, &Options::new().fence()).unwrap();
    // With its connections closed, no slow request of A's can still take the other two.
    for server in rest {
        server.run(("CLIENT", "KILL", "TYPE", "normal"));
        server.run(("DEL", "job"));
    }
    majority[0].restart();
    lock
}

#[test]
fn with_the_guard_a_restarted_voter_makes_no_second_majority() {
    let quorum = Quorum::start(5);
    let [a, b] = [(); 2].map(|()| open(quorum.url() + "?restart_guard=2s"));
    let uptime =
        |server: &Server| server.info("uptime_in_seconds").unwrap().parse::<u32>().unwrap();
    eventually("every server may vote", || quorum.servers.iter().all(|server| uptime(server) > 2));
    let first = hold_a_majority_that_crumbles(&quorum, &a);

    assert!(b.acquire("job", SECOND, ONCE).is_err());
    b.acquire("other", SECOND, ONCE).unwrap().release().unwrap();
    let second = b.acquire_with("job", SECOND, PATIENCE, &Options::new().fence()).unwrap();
    fails(first.valid(), ErrorKind::Lost);
    assert!(second.fence() > first.fence());
}

#[test]
fn without_the_guard_it_does() {
    let quorum = Quorum::start(5);
    let [a, b] = [(); 2].map(|()| open(quorum.url()));
    let first = hold_a_majority_that_crumbles(&quorum, &a);
    let second = b.acquire_with("job", SECOND, PATIENCE, &Options::new().fence()).unwrap();
    assert!(first.valid().is_ok() && second.valid().is_ok());
    assert!(second.fence() > first.fence());
}

#[test]
fn a_released_lock_that_a_snapshot_brings_back_cannot_be_adopted() {
    let server = Config::new().line("dbfilename kept.rdb").start();
    let lock = take(&open(server.url()), "job");
    server.run("SAVE");
    lock.release().unwrap();
    server.restart();
    assert!(server.exists("job"));
    let guarded = open(server.url() + "?restart_guard=2m");
    let refusal = guarded.adopt("job", lock.token(), &Options::new());
    assert_mentions(&fails(refusal, ErrorKind::Unavailable), "restart_guard");
}
