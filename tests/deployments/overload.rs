//! A client that neither makes overload worse nor gives up what it could keep.

use std::thread;
use std::time::Duration;

use redlock::{ErrorKind, Options};
use testkit::{Proxy, Replicated, Server, eventually};

use crate::common::*;

#[test]
fn a_renewal_that_outlasts_the_timeout_counts_and_is_not_repeated() {
    let server = Server::start();
    let proxy = Proxy::start(&server);
    let client = open(proxy.url() + "?timeout=1s");
    let lock = client.acquire_with("job", SECOND * 9, ONCE, &Options::new().renew()).unwrap();
    server.run(("CONFIG", "RESETSTAT"));
    proxy.delay(Duration::from_millis(700));
    eventually("it is renewed", || lock.valid().map(|()| client.counters().renewed > 0).unwrap());
    // A client's first renewal carries its script.
    assert!(server.info("cmdstat_eval").unwrap().starts_with("calls=1,"));
    assert_eq!(server.info("cmdstat_evalsha"), None);
    lock.detach();
}

#[test]
fn many_writes_for_replicas_share_a_few_connections_which_are_given_back() {
    let pair = Replicated::start(1);
    let proxy = Proxy::start(&pair.master);
    let client = open(proxy.url() + "?replicas=1&timeout=60s");
    let names = (1..100).fold(Options::new(), |options, n| options.also(format!("job:{n}")));
    take_with(&client, "job:0", &names).release().unwrap();

    // Each of these finds the connections before it blocked.
    pair.replicas[0].freeze();
    thread::scope(|scope| {
        for caller in 1..=12 {
            let client = &client;
            scope.spawn(move || take(client, format!("job:{caller}")).release().unwrap());
            eventually("it waits for the replica", || {
                pair.master.info("blocked_clients").unwrap() == caller.min(4).to_string()
            });
        }
        assert!(proxy.connections() <= 5, "{} connections", proxy.connections());
        pair.replicas[0].thaw();
    });
    eventually("the idle ones are closed", || proxy.connections() <= 2);
}

#[test]
fn names_that_are_too_long_to_send_at_once_are_all_taken_and_all_cleaned_up() {
    let server = Server::start();
    let client = open(server.url() + "?timeout=60s");
    let name = |number: u8| vec![number; 64 * 1024];
    let names = (1..40).fold(Options::new().fence(), |options, n| options.also(name(n)));
    let held = || (0..40).filter(|&number| server.exists(name(number))).count();
    let lock = take_with(&client, name(0), &names);
    assert_eq!(held(), 40);
    lock.release().unwrap();
    assert_eq!(held(), 0);

    let _last = take(&client, name(39));
    fails(client.acquire_with(name(0), LONG, ONCE, &names), ErrorKind::Busy);
    eventually("the others are given back", || held() == 1);
}
