//! Where exclusion ends, and that a fence still tells the holders apart.

use redlock::{Client, ErrorKind, Lock, Options};
use testkit::{PATIENCE, Replicated, Server};

use crate::common::*;

fn take_fenced(client: &Client) -> Lock {
    take_with(client, "job", &Options::new().fence())
}

/// `first` still counts on the lock when `client` acquires it.
#[track_caller]
fn assert_double_holder(first: &Lock, client: &Client) {
    let second = take_fenced(client);
    first.valid().unwrap();
    assert!(second.fence() > first.fence());
}

#[test]
fn eviction_allows_a_double_holder() {
    let server = Server::start();
    let first = take_fenced(&open(server.url()));
    for (policy, evicts) in [("noeviction", false), ("volatile-lru", true)] {
        server.run(("CONFIG", "SET", "maxmemory-policy", policy));
        server.run(("CONFIG", "SET", "maxmemory", 1));
        assert_eq!(server.exists("job"), !evicts);
        server.run(("CONFIG", "SET", "maxmemory", 0));
    }
    assert_double_holder(&first, &open(server.url()));
    fails(first.check(), ErrorKind::Lost);
}

#[test]
fn replicas_do_not_cover_a_master_that_restarts_empty() {
    let group = Replicated::start(1);
    let url = group.url() + "?replicas=1";
    let first = take_fenced(&open(&url));
    group.master.restart();
    group.replicas[0].await_sync(&group.master);
    assert!(group.replicas[0].keys().is_empty());
    assert_double_holder(&first, &open(&url));
}

#[test]
fn replicas_do_not_cover_the_promotion_of_a_replica_that_was_not_counted() {
    let Replicated { master, replicas } = Replicated::start(2);
    let [behind, current] = &replicas[..] else { unreachable!() };
    behind.cut_replication();
    let first = take_fenced(&open(master.url() + "?replicas=1"));
    master.kill();
    behind.promote();
    current.follow(behind);
    assert_double_holder(&first, &open(behind.url() + "?replicas=1"));
}

#[test]
fn a_holder_that_pauses_past_its_ttl_has_the_lower_fence() {
    let server = Server::start();
    let fenced = Options::new().fence();
    let paused = open(server.url()).acquire_with("job", SECOND, PATIENCE, &fenced).unwrap();
    let next = open(server.url()).acquire_with("job", LONG, PATIENCE, &fenced).unwrap();
    fails(paused.valid(), ErrorKind::Lost);
    assert!(next.fence() > paused.fence());
}
