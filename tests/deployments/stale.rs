//! A connection, an address or a layout that has gone stale is noticed and replaced.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use redlock::{Client, ErrorKind, Kind, Options};
use testkit::{Cluster, Config, Program, Proxy, Replicated, Sentinel, Server, eventually};

use crate::common::*;

/// Swaps the roles with the sentinels none the wiser, and lets them name the old master on.
fn switch_over_by_hand(group: &Sentinel) -> (&Server, &Server) {
    let [old, new] = &group.servers[..] else { unreachable!() };
    group.set("down-after-milliseconds", 600_000);
    // A sentinel that has seen a master among the replicas would demote it.
    new.run(("ACL", "SETUSER", "default", "-replicaof", "-slaveof", "-multi"));
    new.run(("ACL", "SETUSER", "operator", "on", "nopass", "+@all"));
    new.await_sync(old);
    let mut operator = new.connect().unwrap();
    for command in [["AUTH", "operator", ""], ["REPLICAOF", "NO", "ONE"]] {
        testkit::redis::Cmd::new().arg(&command).exec(&mut operator).unwrap();
    }
    // Cut off, the old master keeps what it had.
    old.run(("CONFIG", "SET", "masterauth", "wrong"));
    old.run(("REPLICAOF", "127.0.0.1", new.port()));
    (old, new)
}

#[test]
fn a_replica_that_the_sentinels_still_name_is_never_believed() {
    // An ACL written for release 1.0.0 does not allow ROLE.
    for (read_only, role) in [("yes", "+role"), ("no", "+role"), ("no", "-role")] {
        let config = Config::new()
            .line(format!("replica-read-only {read_only}"))
            .line(format!("user app on >secret ~* &* +@all {role}"));
        let group = Sentinel::start_with(1, &config, &Config::new());
        let url = group.url() + "?timeout=500ms&username=app&password=secret";
        let connected = open(&url);
        eventually("the client has connected", || connected.inspect("job").is_ok());
        let (_, new) = switch_over_by_hand(&group);
        let held = take(&open(new.url()), "job");

        for client in [connected, open(&url)] {
            let not_believed = |error: redlock::Error| {
                assert!(matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Busy), "{error}")
            };
            client
                .inspect("job")
                .map_or_else(not_believed, |info| assert_ne!(info.kind, Kind::Free));
            let listed = client.list("job", false).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            listed.map_or_else(not_believed, |locks| assert_eq!(locks.len(), 1));
            let adopted = client.adopt("job", held.token(), &Options::new());
            adopted.map_or_else(not_believed, |lock| lock.detach());
            not_believed(client.acquire("job", LONG, ONCE).expect_err("a second holder"));
        }
    }
}

#[test]
fn a_release_on_a_replica_hands_no_waiter_the_lock() {
    for same_client in [false, true] {
        let config = Config::new().line("replica-read-only no");
        let group = Sentinel::start_with(1, &config, &Config::new());
        let holder = open(group.url());
        let waiter = if same_client { holder.clone() } else { open(group.url()) };
        let held = take(&holder, "job");
        let (old, ttl) = (&group.servers[0], SECOND * 30);
        let client = waiter.clone();
        let waiting = thread::spawn(move || client.acquire("job", ttl, SECOND * 4));
        eventually("the waiter listens", || old.info("pubsub_channels").as_deref() == Some("1"));

        let (_, new) = switch_over_by_hand(&group);
        new.run(("SET", "job", "another holder", "PX", 60_000));
        assert!(held.release().is_err());
        let refusal = waiting.join().unwrap().expect_err("a second holder").kind();
        assert!(matches!(refusal, ErrorKind::Unavailable | ErrorKind::Busy));
    }
}

#[test]
fn a_replica_is_not_believed_though_its_masters_host_is_called_master() {
    let config = Config::new().line("replica-read-only no");
    let group = Sentinel::start_with(1, &config, &Config::new());
    let (old, new) = switch_over_by_hand(&group);
    let _held = take(&open(new.url()), "job");
    // No test can choose what a name resolves to, so the proxy puts it into the reply.
    let renamed = Proxy::filtering(old, |words| match &words[0][..] {
        b"ROLE" => {
            ["EVAL", "return {'slave', 'master', 6379, 'connected', 0}", "0"].map(Vec::from).into()
        }
        _ => words,
    });
    let map = format!("address_map={}={}", old.address(), renamed.address());
    let client = open(format!("{}?{map}", group.url()));
    assert_mentions(&unavailable(&client, "job"), "not a master");
}

#[test]
fn a_failover_is_followed_though_the_sentinel_is_far_away() {
    let group = Sentinel::start(1);
    let far = Proxy::start(&group.sentinels[0]);
    far.delay(Duration::from_millis(155));
    let client = open(format!("redis+sentinel://{}/{}", far.address(), Sentinel::NAME));
    take(&client, "connects").release().unwrap();
    assert_follows_a_failover(&client, &group);
}

/// The old master goes on taking writes, so only a sentinel can tell.
fn assert_follows_a_failover(client: &Client, group: &Sentinel) {
    let (old, new) = (&group.servers[0], group.failover());
    old.run(("ACL", "SETUSER", "default", "-replicaof", "-slaveof", "-multi", "-client"));
    eventually("the client uses the new master", || {
        client.acquire("job", SECOND, ONCE).is_ok_and(|_lock| new.exists("job"))
    });
}

#[test]
fn a_connection_that_a_nat_forgot_fails_no_call() {
    for options in ["", "?replicas=1"] {
        let pair = Replicated::start(1);
        let nat = Proxy::start(&pair.master);
        let client = open(nat.url() + options);
        take(&client, "connects").release().unwrap();
        nat.forget();
        let lock = client.acquire("job", LONG, SECOND * 10).unwrap();
        nat.forget();
        lock.extend(LONG * 2).unwrap();
        nat.forget();
        lock.release().unwrap();
        assert!(!pair.master.exists("job"));
    }
}

#[test]
fn a_failover_is_followed_though_a_nat_forgot_the_sentinels_connection() {
    let group = Sentinel::start(1);
    let nat = Proxy::start(&group.sentinels[0]);
    let client = open(format!("redis+sentinel://{}/{}", nat.address(), Sentinel::NAME));
    take(&client, "connects").release().unwrap();
    nat.forget();
    assert_follows_a_failover(&client, &group);
}

#[test]
fn a_migration_is_followed_though_a_nat_forgot_every_connection_to_the_cluster() {
    let (cluster, nats) = Cluster::start_behind_proxies();
    let client = open(format!("redis+cluster://{}?timeout=10s", nats[0].address()));
    let locks = ["{a}", "{b}", "{c}"].map(|name| take(&client, name));
    cluster.migrate(cluster.slot("{a}"));
    nats.iter().for_each(Proxy::forget);
    locks.iter().for_each(|lock| lock.release().unwrap());
}

fn subscribers(server: &Server) -> usize {
    server.query::<String>(("CLIENT", "LIST", "TYPE", "pubsub")).lines().count()
}

#[test]
fn a_subscription_that_a_nat_forgot_is_replaced() {
    let server = Server::start();
    let nat = Proxy::start(&server);
    let lock = take(&open(server.url()), "job");
    let waiter = queue_for(&open(nat.url()), "job");
    eventually("the waiter has subscribed", || subscribers(&server) == 1);
    let first: String = server.query(("CLIENT", "LIST", "TYPE", "pubsub"));
    let id = first.split_inclusive(' ').next().unwrap();
    nat.forget();
    eventually("the waiter has subscribed again", || {
        let all: String = server.query(("CLIENT", "LIST", "TYPE", "pubsub"));
        all.lines().any(|line| !line.starts_with(id))
    });
    lock.release().unwrap();
    waiter.join().unwrap().unwrap().release().unwrap();
}

#[test]
fn a_switch_over_behind_haproxy_is_ridden_out() {
    for hang_up in [false, true] {
        let Replicated { master, replicas } = Replicated::start(1);
        let (mut old, mut new) = (&master, &replicas[0]);
        let proxy = Program::haproxy_to_master(&[old.address(), new.address()], hang_up);
        let client = open(proxy.url() + "?timeout=20s");
        let lock = take(&client, "job");
        let calls: [&(dyn Fn() + Sync); 3] =
            [&|| lock.extend(LONG * 2).unwrap(), &|| take(&client, "other").detach(), &|| {
                lock.release().unwrap()
            }];
        for call in calls {
            new.await_sync(old);
            old.run(("REPLICAOF", "127.0.0.1", new.port()));
            std::thread::scope(|scope| {
                scope.spawn(call);
                // Long enough for HAProxy to have no master at all.
                std::thread::sleep(SECOND / 2);
                new.promote();
            });
            (old, new) = (new, old);
        }
        assert_eq!(old.keys(), ["other"]);
    }
}

/// Many callers at once, who would each take a connection for `WAIT`, and a waiter, who
/// would take one to subscribe.
fn assert_all_calls_succeed(client: &Client) {
    std::thread::scope(|scope| {
        for caller in 0..16 {
            scope.spawn(move || take(client, format!("job:{caller}")).release().unwrap());
        }
    });
    let lock = take(client, "handed");
    let waiter = queue_for(client, "handed");
    lock.release().unwrap();
    waiter.join().unwrap().unwrap().release().unwrap();
}

#[test]
fn a_server_with_no_connections_to_spare_fails_no_client_that_has_one() {
    let pair = Replicated::start(1);
    let client = open(pair.url() + "?replicas=1&timeout=20s");
    take(&client, "connects").release().unwrap();
    pair.master.run(("CONFIG", "SET", "maxclients", 1));
    assert_all_calls_succeed(&client);
}

#[test]
fn a_process_with_no_descriptors_to_spare_fails_no_client_that_has_a_connection() {
    const URL: &str = "REDLOCK_TEST_SHORTAGE_URL";
    // The limit is the process's, so this test runs itself again in another.
    if let Ok(url) = std::env::var(URL) {
        let client = open(url);
        take(&client, "connects").release().unwrap();
        let _all: Vec<_> = std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect();
        assert_all_calls_succeed(&client);
        return take(&client, "done").detach();
    }
    let pair = Replicated::start(1);
    let output = Command::new("sh")
        .args(["-c", "ulimit -n 64 && exec \"$0\" no_descriptors_to_spare"])
        .arg(std::env::current_exe().unwrap())
        .env(URL, pair.url() + "?replicas=1&timeout=20s")
        .output()
        .unwrap();
    assert!(pair.master.exists("done"), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn a_server_that_does_not_answer_gets_no_flood_of_connections() {
    let server = Server::start();
    let proxy = Proxy::start(&server);
    let (client, start) = (open(proxy.url() + "?timeout=50ms"), Instant::now());
    server.freeze();
    for _ in 0..20 {
        assert_eq!(client.inspect("job").unwrap_err().kind(), ErrorKind::Unavailable);
    }
    let allowed = 2 + 2 * start.elapsed().as_secs() as usize;
    assert!(proxy.accepted() <= allowed, "{} connections", proxy.accepted());
    server.thaw();
    eventually("the server is used again", || client.inspect("job").is_ok());
}
