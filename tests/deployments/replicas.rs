//! `replicas=N`: an acquire or extend counts only once N replicas have it.

use std::thread;

use redlock::{ErrorKind, Options};
use testkit::{Cluster, PATIENCE, Proxy, Replicated, Sentinel, Then, eventually};

use crate::common::*;
use crate::features;

#[test]
fn every_feature_works() {
    let group = Sentinel::start(1);
    features::all_work(&(group.url() + "?replicas=1"));
}

#[test]
fn an_acquire_needs_as_many_replicas_as_asked_for() {
    let group = Replicated::start(2);
    let url = |replicas: u32| format!("{}?replicas={replicas}&timeout=500ms", group.url());
    let _lock = take(&open(url(2)), "both");
    assert!(group.replicas.iter().all(|replica| replica.exists("both")));

    group.replicas[0].freeze();
    assert_mentions(&unavailable(&open(url(2)), "job"), "replica");
    await_gone([&group.master], "job");
    let _lock = take(&open(url(1)), "job");
    assert!(group.replicas[1].exists("job"));
}

#[test]
fn every_kind_of_acquire_is_rolled_back_when_the_replica_is_frozen() {
    let group = Replicated::start(1);
    let client = open(group.url() + "?replicas=1&timeout=200ms");
    group.replicas[0].freeze();
    let plain = Options::new;
    for options in [plain(), plain().token("1"), plain().shared().limit(2), plain().also("other")] {
        fails(client.acquire_with("job", LONG, ONCE, &options), ErrorKind::Unavailable);
        eventually("nothing is left", || group.master.keys().is_empty());
    }
    group.replicas[0].thaw();
    eventually("the client has recovered", || client.acquire("job", LONG, ONCE).is_ok());
}

#[test]
fn a_frozen_replica_stalls_no_other_caller() {
    let group = Replicated::start(1);
    let client = open(group.url() + "?replicas=1&timeout=60s");
    let [held, released] = ["held", "released"].map(|name| take(&client, name));
    group.replicas[0].freeze();
    thread::scope(|scope| {
        let stalled = scope.spawn(|| take(&client, "job"));
        eventually("the acquire waits for the replica", || {
            group.master.info("blocked_clients").unwrap() == "1"
        });
        assert_busy(&client, "held");
        held.check().unwrap();
        released.release().unwrap();
        assert!(!stalled.is_finished());
        group.replicas[0].thaw();
    });
}

#[test]
fn an_extension_that_no_replica_has_does_not_count() {
    let group = Replicated::start(1);
    let client = open(group.url() + "?replicas=1&timeout=500ms");
    let lock = take(&client, "job");
    let renewed = client.acquire_with("renewed", SECOND, ONCE, &Options::new().renew()).unwrap();
    group.replicas[0].cut_replication();

    // The second finds the master's ttl raised already, and still may not count on it.
    for ttl in [LONG * 3, LONG * 2] {
        fails(lock.extend(ttl), ErrorKind::Unavailable);
        assert!(lock.valid().is_ok() && lock.remaining() < LONG);
    }
    assert_eq!(renewed.lost().recv_timeout(PATIENCE).unwrap().kind(), ErrorKind::Lost);
}

/// `WAIT` covers only its own connection's writes, so on a new one it succeeds at once.
#[test]
fn a_new_connection_cannot_vouch_for_a_write_on_the_old_one() {
    let group = Replicated::start(1);
    let proxy = Proxy::start(&group.master);
    let client = open(proxy.url() + "?replicas=1&timeout=500ms");
    take(&client, "job").release().unwrap();
    group.replicas[0].freeze();

    proxy.drop_request("WAIT", Then::Close);
    unavailable(&client, "job");
    await_gone([&group.master], "job");
    proxy.drop_reply("other", Then::Close);
    unavailable(&client, "other");
    await_gone([&group.master], "other");
    assert_eq!(proxy.pending_faults(), 0);
}

#[test]
fn on_a_cluster_the_replica_of_the_names_own_master_counts() {
    let cluster = Cluster::start(1);
    let client = open(cluster.url() + "?replicas=1&timeout=500ms");
    cluster.replica_of(cluster.master_of("a")).cut_replication();
    assert_mentions(&unavailable(&client, "a"), "replica");
    await_gone([cluster.master_of("a")], "a");
    let lock = take(&client, "b");

    // Halfway through a migration, the write goes to the slot's next master.
    let migration = cluster.begin_migration(cluster.slot("b"));
    migration.move_key("b");
    cluster.replica_of(migration.target).cut_replication();
    fails(lock.extend(LONG), ErrorKind::Unavailable);
}

#[test]
fn a_queued_waiter_sits_out_the_absence_of_the_replica() {
    let group = Replicated::start(1);
    let client = open(group.url() + "?replicas=1");
    let lock = take(&client, "job");
    let waiting = queue_for(&client, "job");
    group.replicas[0].freeze();
    group.master.run(("CONFIG", "RESETSTAT"));
    lock.release().unwrap();
    eventually("it has tried again", || {
        group.master.info("cmdstat_wait").is_some_and(|stat| !stat.starts_with("calls=1,"))
    });
    group.replicas[0].thaw();
    waiting.join().unwrap().unwrap().release().unwrap();
}
