//! The faults that other tests rely on really happen.

use std::time::{Duration, Instant};

use testkit::redis::{self, Connection, RedisResult};
use testkit::{
    Certificates, Cluster, Config, Proxy, Replicated, Sentinel, Server, Then, eventually,
};

fn connect(proxy: &Proxy) -> Connection {
    redis::Client::open(proxy.url()).unwrap().get_connection().unwrap()
}

fn incr(connection: &mut Connection) -> RedisResult<u32> {
    redis::cmd("INCR").arg("n").query(connection)
}

fn incr_unanswered(proxy: &Proxy, fault: impl FnOnce()) -> redis::RedisError {
    let mut connection = connect(proxy);
    connection.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    fault();
    incr(&mut connection).unwrap_err()
}

fn await_count(server: &Server, count: u32) {
    eventually("the server has run the request", || {
        server.query::<Option<u32>>(("GET", "n")) == Some(count)
    });
}

#[test]
fn a_restarted_server_is_empty() {
    let server = Config::new().password("p@ss \"word\"").tls(&Certificates::generate()).start();
    server.run(("SET", "a", 1));
    server.run("SAVE");
    server.freeze();
    server.thaw();
    assert_eq!(server.keys(), ["a"]);
    server.restart();
    assert!(!server.exists("a"));
}

#[test]
fn the_proxy_counts_and_delays() {
    let server = Server::start();
    let proxy = Proxy::start(&server);
    let mut connection = connect(&proxy);
    let (before, start) = (proxy.requests(), Instant::now());
    proxy.delay(Duration::from_millis(20));
    redis::pipe().set("a", "*1\r\n").get("a").exec(&mut connection).unwrap();
    assert!(start.elapsed() >= Duration::from_millis(40));
    assert_eq!((proxy.requests() - before, proxy.connections()), (2, 1));
    proxy.cut();
    assert!(incr(&mut connection).is_err());
    eventually("the connection is gone", || proxy.connections() == 0);
}

#[test]
fn the_proxy_loses_and_holds_back_what_it_is_told_to() {
    let server = Server::start();
    let proxy = Proxy::start(&server);
    assert!(incr_unanswered(&proxy, || proxy.drop_request("INCR", Then::Silence)).is_timeout());
    assert!(!server.exists("n"));
    incr_unanswered(&proxy, || proxy.drop_reply("INCR", Then::Close));
    await_count(&server, 1);

    let held = proxy.hold_request("INCR");
    assert!(incr_unanswered(&proxy, || ()).is_timeout());
    await_count(&server, 1);
    held.deliver();
    await_count(&server, 2);

    assert!(incr_unanswered(&proxy, || proxy.partition()).is_timeout());
    await_count(&server, 2);
    proxy.heal();
    await_count(&server, 3);
    eventually("all connections are gone", || proxy.connections() == 0);
}

#[test]
fn a_replica_that_is_cut_off_misses_writes() {
    let Replicated { master, replicas } = Replicated::start(1);
    replicas[0].cut_replication();
    master.run(("SET", "a", 1));
    assert_eq!(master.query::<u32>(("WAIT", 1, 100)), 0);
    assert!(!replicas[0].exists("a"));
    replicas[0].heal_replication();
    replicas[0].await_sync(&master);
    assert!(replicas[0].exists("a"));
}

#[test]
fn sentinels_fail_over() {
    let group =
        Sentinel::start_with(1, &Config::new().password("data"), &Config::new().password("watch"));
    let master = group.failover();
    assert_eq!(master.port(), group.servers[1].port());
    assert!(master.is_master());
}

#[test]
fn a_cluster_keeps_a_key_through_migration_and_failover() {
    let cluster = Cluster::start_with(1, &Config::new().password("data"));
    let first = cluster.master_of("a");
    first.run(("SET", "a", 1));
    let second = cluster.migrate(cluster.slot("a"));
    assert!(first.keys().is_empty());
    let third = cluster.failover(second);
    second.await_sync(third);
    third.kill();
    assert!(cluster.failover(third).exists("a"));
    assert_eq!(cluster.master_of("a").port(), second.port());
}

#[test]
fn a_cluster_node_can_be_promoted_twice() {
    let cluster = Cluster::start(1);
    let first = cluster.master_of("a");
    let second = cluster.failover(first);
    assert_eq!(cluster.failover(second).port(), first.port());
    assert_eq!(cluster.failover(first).port(), second.port());
    assert_eq!(cluster.master_of("a").port(), second.port());
    assert!(!first.is_master());
}
