//! Sentinel: discovery, credentials and failover.

use std::time::{Duration, Instant};

use redlock::{Client, Options};
use testkit::{Config, Sentinel, Server, eventually};

use crate::common::*;
use crate::features;

/// How soon after its completion a failover is followed.
const FOLLOWED_WITHIN: Duration = Duration::from_secs(2);

fn locks_on(client: &Client, server: &Server) -> bool {
    client.acquire("probe", SECOND, ONCE).is_ok_and(|_lock| server.exists("probe"))
}

/// A holder, a waiter and an idle client all move to the master that `fail_over` returns.
fn assert_all_follow(fail_over: impl FnOnce(&Sentinel) -> &Server) {
    let group = Sentinel::start(1);
    let [holder, waiter, idle] = [(); 3].map(|()| open(group.url()));
    let held = take(&holder, "job");
    let waiting = queue_for(&waiter, "job");
    let fence = next_fence(&idle, "fenced");
    group.servers[1].await_sync(&group.servers[0]);

    let master = fail_over(&group);
    let completed = Instant::now();
    eventually("the idle client uses the new master", || locks_on(&idle, master));
    eventually("the holder extends on the new master", || {
        held.extend(LONG * 2).is_ok() && master.query::<u128>(("PTTL", "job")) > LONG.as_millis()
    });
    held.release().unwrap();
    let next = waiting.join().unwrap().unwrap();
    assert_eq!(master.get("job").as_deref(), Some(next.token()));
    assert!(completed.elapsed() < FOLLOWED_WITHIN, "took {:?}", completed.elapsed());
    assert!(next_fence(&idle, "fenced") > fence);
}

#[test]
fn every_feature_works() {
    let group = Sentinel::start(1);
    features::all_work(&group.url());
}

#[test]
fn the_url_chooses_the_database() {
    let group = Sentinel::start(0);
    let _lock = take(&open(group.url() + "/3"), "job");
    assert!(group.master().info("db3").unwrap().starts_with("keys=1,"));
}

#[test]
fn one_live_sentinel_is_enough() {
    let group = Sentinel::start(0);
    group.sentinels[0].freeze();
    group.sentinels[1].kill();
    assert!(locks_on(&open(group.url()), &group.servers[0]));
}

#[test]
fn a_client_that_knows_the_master_outlives_all_sentinels() {
    let group = Sentinel::start(0);
    let client = open(group.url());
    let lock = take(&client, "job");
    group.sentinels.iter().for_each(Server::kill);
    assert_mentions(&unavailable(&open(group.url()), "other"), "sentinel");
    lock.release().unwrap();
    assert!(locks_on(&client, &group.servers[0]));
}

#[test]
fn an_unknown_master_name_is_named() {
    let group = Sentinel::start(0);
    assert_mentions(&unavailable(&open(group.url() + "-typo"), "job"), "locks-typo");
}

#[test]
fn sentinels_have_credentials_of_their_own() {
    let sentinel =
        Config::new().password("for-sentinels").line("user watcher on >for-watcher +@all &*");
    let group = Sentinel::start_with(0, &Config::new().password("for-data"), &sentinel);
    for query in [
        "sentinel_password=for-sentinels",
        "sentinel_username=watcher&sentinel_password=for-watcher",
    ] {
        assert!(locks_on(&open(format!("{}?{query}", group.url())), &group.servers[0]));
    }
    for query in ["", "?sentinel_password=for-nobody"] {
        let message = unavailable(&open(group.url() + query), "job");
        assert_mentions(&message, "sentinel_password");
        assert!(!message.contains("for-"), "{message}");
    }
}

#[test]
fn all_follow_a_failover_after_a_crash() {
    assert_all_follow(|group| {
        let old = group.master();
        old.kill();
        group.set("down-after-milliseconds", 500);
        group.await_failover(old)
    });
}

#[test]
fn all_follow_a_failover_from_a_master_that_is_silent() {
    assert_all_follow(|group| {
        group.master().freeze();
        group.failover()
    });
}

#[test]
fn all_follow_a_failover_from_a_master_that_still_takes_writes() {
    assert_all_follow(Sentinel::failover);
}

#[test]
fn a_renewed_lock_survives_a_failover() {
    let group = Sentinel::start(1);
    let lock =
        open(group.url()).acquire_with("job", SECOND * 9, ONCE, &Options::new().renew()).unwrap();
    group.servers[1].await_sync(&group.servers[0]);
    group.servers[0].kill();
    await_renewal(group.failover(), "job");
    lock.release().unwrap();
}

#[test]
fn a_master_demoted_with_its_sockets_open_is_left() {
    let group = Sentinel::start(1);
    let [old, new] = &group.servers[..] else { unreachable!() };
    let client = open(group.url());
    let lock = take(&client, "job");
    new.await_sync(old);

    // Done by hand, the swap closes no socket and announces no switch.
    new.promote();
    old.follow(new);
    for sentinel in &group.sentinels {
        sentinel.run(("SENTINEL", "REMOVE", Sentinel::NAME));
        sentinel.run(("SENTINEL", "MONITOR", Sentinel::NAME, "127.0.0.1", new.port(), 2));
    }
    lock.release().unwrap();
    assert!(!new.exists("job"));
    assert!(locks_on(&client, new));
}

#[test]
fn an_acquire_that_nobody_drives_holds_up_no_discovery() {
    let group = Sentinel::start(0);
    let client = open(group.url());
    let mut parked = client.start_acquire("a", LONG, LONG, &Options::new()).unwrap();
    group.sentinels.iter().for_each(Server::freeze);
    assert!(parked.wait(ONCE).unwrap().is_none());
    group.sentinels.iter().for_each(Server::thaw);
    take(&client, "b").release().unwrap();
}
