//! Cluster: any name, slot migration and failover.

use std::thread;
use std::time::{Duration, Instant};

use redlock::{Client, ErrorKind, Lock, Options};
use testkit::{Cluster, Config, PATIENCE, Server, Then, eventually};

use crate::common::*;
use crate::features;

fn assert_no_crossslot(cluster: &Cluster) {
    for server in &cluster.servers {
        assert_eq!(server.info("errorstat_CROSSSLOT"), None);
    }
}

/// A waiter that has just asked would ask again only after 100 ms or more.
fn assert_hand_off_is_pushed(holder: &Client, waiter: &Client, name: &str) {
    eventually("a hand-off is faster than polling", || {
        let lock = take(holder, name);
        let waiting = queue_for(waiter, name);
        let released = Instant::now();
        lock.release().unwrap();
        let _next = waiting.join().unwrap().unwrap();
        released.elapsed() < Duration::from_millis(10)
    });
}

fn publishes(server: &Server) -> bool {
    server.info("cmdstat_publish").is_some()
}

#[test]
fn every_feature_works_from_any_live_seed() {
    let cluster = Cluster::start_with(0, &Config::new().password("secret"));
    let down = testkit::Port::reserve();
    features::all_work(&format!(
        "redis+cluster://:secret@{},{}",
        down.address(),
        cluster.servers[2].address()
    ));
    assert_no_crossslot(&cluster);
}

#[test]
fn any_name_keeps_its_side_keys_in_its_slot() {
    let cluster = Cluster::start(0);
    let longest = vec![b'}'; 64 * 1024 - 8];
    let names: [&[u8]; 12] = [
        b"plain",
        b"{tag}",
        b"a{tag}b",
        b"{}",
        b"{}{tag}",
        b"{",
        b"}",
        b"}{",
        b"a{b",
        b"{{a}}",
        b"\0\xff\r\n *",
        &longest,
    ];
    for prefix in ["", "app:", "{app}:"] {
        let client = open(format!("{}?prefix={prefix}", cluster.url()));
        for name in names {
            let key = [prefix.as_bytes(), name].concat();
            let share = take_with(&client, name, &Options::new().shared().fence());
            fails(client.acquire(name, LONG, SECOND / 50), ErrorKind::Busy);
            assert!(cluster.master_of(&key).exists(&key));
            share.release().unwrap();
            assert!(next_fence(&client, name) > share.fence().unwrap());
        }
    }
    assert_no_crossslot(&cluster);
}

#[test]
fn hand_off_is_by_push_on_every_master_and_after_a_migration() {
    let cluster = Cluster::start(0);
    let [holder, waiter] = [(); 2].map(|()| open(cluster.url()));
    for name in ["a", "b", "c"] {
        assert_hand_off_is_pushed(&holder, &waiter, name);
    }
    assert!(cluster.servers.iter().all(publishes));

    let target = cluster.migrate(cluster.slot("a"));
    target.run(("CONFIG", "RESETSTAT"));
    assert_hand_off_is_pushed(&holder, &waiter, "a");
    assert!(publishes(target));
}

#[test]
fn a_lock_holds_at_every_step_of_a_migration() {
    let cluster = Cluster::start(0);
    let [holder, other] = [(); 2].map(|()| open(cluster.url() + "?timeout=500ms"));
    let lock = take_with(&holder, "job", &Options::new().fence());
    let assert_held = || {
        lock.extend(LONG).unwrap();
        lock.check().unwrap();
        // While a slot's keys are split, Redis may refuse to answer.
        let refusal = other.acquire("job", LONG, ONCE).expect_err("no second holder").kind();
        assert!(matches!(refusal, ErrorKind::Busy | ErrorKind::Unavailable));
    };

    let migration = cluster.begin_migration(cluster.slot("job"));
    assert_held();
    migration.move_key("job");
    assert_held();
    let target = migration.finish();
    assert_held();
    assert_busy(&other, "job");
    lock.release().unwrap();
    assert!(!target.exists("job"));
    assert!(next_fence(&other, "job") > lock.fence().unwrap());
}

#[test]
fn only_a_plain_lock_is_renewed_while_its_keys_stay_split() {
    let cluster = Cluster::start(0);
    let client = open(cluster.url());
    let kinds = [
        ("{a}plain", Options::new().fence()),
        ("{a}shared", Options::new().shared()),
        ("{a}token", Options::new().token("1")),
        ("{a}owned", Options::new().owner("me").also("{a}second")),
    ];
    let acquire = |(name, options): (_, Options)| {
        client.acquire_with(name, SECOND * 2, ONCE, &options.renew()).unwrap()
    };
    let [plain, others @ ..] = kinds.map(acquire);
    let migration = cluster.begin_migration(cluster.slot("a"));
    for name in ["{a}plain", "{a}shared", "{a}token", "{a}second"] {
        migration.move_key(name);
    }
    eventually("the others are lost", || others.iter().all(|lock| lock.valid().is_err()));
    let renewed = client.counters().renewed;
    eventually("it is renewed past its ttl", || client.counters().renewed > renewed + 1);
    plain.check().unwrap();
}

#[test]
fn a_hundred_renewed_locks_survive_the_migration_of_their_slots() {
    let cluster = Cluster::start(0);
    let [holder, other] = [(); 2].map(|()| open(cluster.url()));
    let ttl = SECOND * 3;
    let kinds = [Options::new().renew(), Options::new().renew().shared().fence()];
    let names: Vec<String> = (0..100).map(|number| format!("job:{number}")).collect();
    let acquire = |(name, options)| holder.acquire_with(name, ttl, ONCE, options).unwrap();
    let locks: Vec<Lock> = names.iter().zip(kinds.iter().cycle()).map(acquire).collect();
    let waiting = queue_for(&other, &names[0]);

    let start = Instant::now();
    while start.elapsed() < ttl {
        for name in &names {
            cluster.migrate(cluster.slot(name));
        }
    }
    assert!(!waiting.is_finished());
    for lock in &locks {
        assert!(lock.valid().is_ok());
        lock.release().unwrap();
    }
    waiting.join().unwrap().unwrap().release().unwrap();
    assert_eq!(holder.counters().lost, 0);
    assert_no_crossslot(&cluster);
}

#[test]
fn holders_and_waiters_follow_a_planned_failover_and_a_crash() {
    let cluster = Cluster::start(1);
    let [holder, waiter] = [(); 2].map(|()| open(cluster.url()));
    for crash in [false, true] {
        let lock = holder.acquire_with("job", LONG, PATIENCE, &Options::new().fence()).unwrap();
        let waiting = queue_for(&waiter, "job");
        let old = cluster.master_of("job");
        cluster.replica_of(old).await_sync(old);
        if crash {
            old.kill();
        }
        let master = cluster.failover(old);

        lock.extend(LONG * 2).unwrap();
        assert!(master.query::<u128>(("PTTL", "job")) > LONG.as_millis());
        lock.release().unwrap();
        waiting.join().unwrap().unwrap().release().unwrap();
        assert!(next_fence(&waiter, "job") > lock.fence().unwrap());
        assert_hand_off_is_pushed(&holder, &waiter, "job");
    }
}

#[test]
fn a_fault_on_one_master_harms_no_lock() {
    let (cluster, proxies) = Cluster::start_behind_proxies();
    let client = open(format!("redis+cluster://{}?timeout=1s", proxies[0].address()));
    // These lie on the first master and the last.
    let (near, far) = ("{b}job", "{a}job");
    next_fence(&client, near);
    next_fence(&client, far);

    // A dropped reply never makes a caller busy on its own lock.
    for then in [Then::Close, Then::Silence] {
        proxies[2].drop_reply(far, then);
        match client.acquire_with(far, LONG, ONCE, &Options::new().fence()) {
            Ok(lock) => lock.release().unwrap(),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Unavailable),
        }
        assert_eq!(proxies[2].pending_faults(), 0);
        await_gone([&cluster.servers[2]], far);
    }

    // A silent master fails its own names, in time, and no others.
    proxies[2].partition();
    thread::scope(|scope| {
        let stalled = scope.spawn(|| unavailable(&client, far));
        while !stalled.is_finished() {
            next_fence(&client, near);
        }
    });
    proxies[2].heal();
    next_fence(&client, far);
}

#[test]
fn a_url_for_the_wrong_deployment_is_explained() {
    let cluster = Cluster::start(0);
    assert_mentions(&unavailable(&open(cluster.servers[0].url()), "a"), "redis+cluster://");
    let server = Server::start();
    assert_mentions(
        &unavailable(&open(format!("redis+cluster://{}", server.address())), "a"),
        "cluster",
    );
}

#[test]
fn a_waiter_sits_out_a_script_that_a_migration_stops_halfway() {
    let cluster = Cluster::start(0);
    let [holder, waiter] = [(); 2].map(|()| open(cluster.url()));
    let permit = Options::new().limit(2);
    let [_kept, freed] = [(); 2].map(|()| take_with(&holder, "job", &permit));
    // Redis 6.2 sends the request on to the target, which refuses it. Later the source does.
    let has_refused = |server: &Server| server.info("errorstat_TRYAGAIN").is_some();
    thread::scope(|scope| {
        let waiting = scope.spawn(|| waiter.acquire_with("job", LONG, PATIENCE, &permit));
        eventually("the waiter has queued", || holder.inspect("job").unwrap().waiters == 1);
        freed.extend(SECOND).unwrap();
        let migration = cluster.begin_migration(cluster.slot("job"));
        eventually("a request is refused", || {
            waiting.is_finished() || cluster.servers.iter().any(has_refused)
        });
        migration.finish();
        waiting.join().unwrap().unwrap().release().unwrap();
    });
}

#[test]
fn a_silent_master_delays_no_clean_up_on_the_others() {
    let (cluster, proxies) = Cluster::start_behind_proxies();
    let client = open(format!("redis+cluster://{}?timeout=100s", proxies[0].address()));
    let cancel_with_first_name_held = |master: &Server, tag: &str, before: &dyn Fn()| {
        let [first, last] = ["1", "2"].map(|name| format!("{tag}{name}"));
        take(&client, &last).detach();
        let mut call =
            client.start_acquire(&first, LONG, LONG, &Options::new().also(last)).unwrap();
        eventually("it has one", || call.wait(ONCE).unwrap().is_none() && master.exists(&first));
        before();
    };
    cancel_with_first_name_held(&cluster.servers[2], "{a}", &|| proxies[2].partition());
    cancel_with_first_name_held(&cluster.servers[0], "{b}", &|| {});
    await_gone([&cluster.servers[0]], "{b}1");
}

#[test]
fn waiters_and_releases_ride_out_a_cluster_that_is_down_but_allows_reads() {
    let cluster = Cluster::start_with(0, &Config::new().line("cluster-allow-reads-when-down yes"));
    let [holder, waiter] = [(); 2].map(|()| open(cluster.url() + "?timeout=60s"));
    let [awaited, released] = ["{a}awaited", "{a}released"].map(|name| take(&holder, name));
    let waiting = queue_for(&waiter, "{a}awaited");
    let (master, last_slot) = (cluster.master_of("a"), 16_383);
    let refusals = || {
        let stat = master.info("errorstat_ERR").unwrap_or("count=0".into());
        stat["count=".len()..].parse::<u32>().unwrap()
    };

    master.run(("CLUSTER", "DELSLOTS", last_slot));
    eventually("the waiter is refused", || refusals() > 0);
    thread::scope(|scope| {
        let (before, releasing) = (refusals(), scope.spawn(|| released.release()));
        eventually("the release is refused", || {
            releasing.is_finished() || refusals() > before + 10
        });
        master.run(("CLUSTER", "ADDSLOTS", last_slot));
        releasing.join().unwrap().unwrap();
    });
    assert!(!master.exists("{a}released"));
    awaited.release().unwrap();
    waiting.join().unwrap().unwrap().release().unwrap();
}

#[test]
fn a_list_covers_a_master_that_has_joined_or_fails() {
    let mut cluster = Cluster::start(0);
    let [holder, before, during] = [(); 3].map(|()| open(cluster.url()));
    let _locks = ["a", "b", "c"].map(|name| take(&holder, name));
    let count = |client: &Client| client.list("", false).unwrap().map(Result::unwrap).count();
    assert_eq!(count(&before), 3);
    let mut begun = during.list("", false).unwrap();
    begun.next().unwrap().unwrap();

    cluster.add_master();
    cluster.begin_migration_to(cluster.slot("a"), &cluster.servers[3]).finish();
    assert_eq!(count(&before), 3);
    let rest = begun.collect::<Result<Vec<_>, _>>();
    assert_mentions(&fails(rest, ErrorKind::Unavailable), "list again");
}
