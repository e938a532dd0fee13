//! Bad input, and servers that will not serve: each has its own message.

use redlock::ErrorKind::{Invalid, Unavailable};
use testkit::{Config, Port, Replicated};

use crate::*;

#[test]
fn the_longest_duration_is_refused_as_a_ttl() {
    let client = open(Port::reserve().address());
    fails(client.acquire("a", Duration::MAX, NO_WAIT), Invalid, "10 ms to 366 days");
}

#[test]
fn a_wrong_password_is_named_but_never_shown() {
    for config in [Config::new().password("right"), Config::new().line(r#"rename-command AUTH """#)]
    {
        let server = config.start();
        let client = open(format!("redis://:hunter2@{}", server.address()));
        let error = take(&client, "a").unwrap_err();
        assert!(!format!("{error:?} {client:?}").contains("hunter2"));
        fails::<()>(Err(error), Unavailable, "authentication failed");
    }
    let server = Config::new().password("right").start();
    fails(take(&open(server.address()), "a"), Unavailable, "needs a password");
}

#[test]
fn a_replica_is_read_only_and_never_busy() {
    let servers = Replicated::start(1);
    let _held = take(&open(servers.url()), "held").unwrap();
    servers.replicas[0].await_sync(&servers.master);
    for name in ["free", "held"] {
        let client = Client::open(&servers.replicas[0].url()).unwrap();
        fails(take(&client, name), Unavailable, "read-only");
    }
}

#[test]
fn denied_scripting_leaves_no_lock_behind() {
    let server = Server::start();
    server.run(("ACL", "SETUSER", "app", "on", ">pw", "~*", "+@all", "-@scripting"));
    let client = open(format!("redis://app:pw@{}", server.address()));
    let renamed = Config::new().line(r#"rename-command EVALSHA """#).start();
    for _ in 0..2 {
        fails(take(&client, "a"), Unavailable, "denies scripting");
        fails(take(&open(renamed.url()), "a"), Unavailable, "scripting is disabled");
    }
    assert!(server.keys().is_empty() && renamed.keys().is_empty());
}

#[test]
fn the_documented_acl_is_enough_for_everything() {
    let docs = include_str!("../../docs/configuration.md");
    let line = docs.lines().find(|line| line.starts_with("ACL SETUSER")).unwrap();
    let server = Server::start();
    server.run(line.split(' ').collect::<Vec<_>>());
    let client =
        Client::open(&format!("redis://app:secret@{}/1?prefix=lock:", server.address())).unwrap();
    let first = take_with(&client, "a", &Options::new().fence().token("1")).unwrap();
    let second = enqueue(&client, "a", Options::new().limit(2).fence().also("b"));
    eventually("it subscribes", || server.info("pubsub_channels").unwrap() == "1");
    first.extend(LONG / 2).unwrap();
    first.release().unwrap();
    let second = outcome(second);
    assert_eq!(client.list("", false).unwrap().map(Result::unwrap).count(), 2);
    client.adopt("a", second.token(), &Options::new()).unwrap().release().unwrap();
    assert!(client.force_release("b", false).unwrap());
    assert_eq!(server.query::<Vec<testkit::redis::Value>>(("ACL", "LOG")), []);
}

#[test]
fn a_server_with_too_many_clients_is_not_called_a_wrong_password() {
    let server = Config::new().password("right").start();
    let mut only = server.connect().unwrap();
    testkit::redis::cmd("CONFIG").arg(("SET", "maxclients", 1)).exec(&mut only).unwrap();
    // The server may reset the connection before its reason is read.
    eventually("the reason is given", || {
        let message = take(&open(server.url()), "a").unwrap_err().to_string();
        assert!(!message.contains("password"), "{message}");
        message.contains("maxclients")
    });
}
