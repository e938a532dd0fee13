//! The promises of a lock on one real server.

mod basics;
mod conversions;
mod events;
mod fences;
mod inspection;
mod kinds;
mod layout;
mod leases;
mod network;
mod refusals;
mod waiting;

use std::thread::{self, JoinHandle};
use std::time::Duration;

use redlock::{Acquiring, Client, ErrorKind, Lock, Options, Result};
use testkit::{Proxy, Server, eventually};

/// A ttl or a wait that no test reaches.
const LONG: Duration = Duration::from_secs(60);
const NO_WAIT: Duration = Duration::ZERO;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A client whose requests outlast the stalls of a busy machine.
fn open(url: String) -> Client {
    Client::open(&format!("{url}?timeout=20s")).unwrap()
}

fn start() -> (Server, Client) {
    let server = Server::start();
    let client = open(server.url());
    (server, client)
}

/// A client behind a proxy, connected and with its usual scripts loaded.
fn start_proxied(timeout: &str) -> (Server, Proxy, Client) {
    let server = Server::start();
    let proxy = Proxy::start(&server);
    let client = Client::open(&format!("{}?timeout={timeout}", proxy.url())).unwrap();
    let warm = |name: &str, options: &Options| {
        let lock = client.acquire_with(name, LONG, NO_WAIT, options)?;
        lock.extend(LONG / 2).and_then(|()| lock.extend(LONG)).and_then(|()| lock.release())
    };
    for options in [Options::new(), Options::new().token("warm")] {
        // A busy machine may outlast a short timeout.
        eventually("the scripts load", || warm("warm", &options).is_ok());
    }
    (server, proxy, client)
}

fn take(client: &Client, name: &str) -> Result<Lock> {
    client.acquire(name, LONG, NO_WAIT)
}

fn take_with(client: &Client, name: &str, options: &Options) -> Result<Lock> {
    client.acquire_with(name, LONG, NO_WAIT, options)
}

/// Returns once the new waiter is in the queue.
fn enqueue(client: &Client, name: &'static str, options: Options) -> JoinHandle<Result<Lock>> {
    let (before, waiter) = (client.inspect(name).unwrap().waiters, client.clone());
    let thread = thread::spawn(move || waiter.acquire_with(name, LONG, LONG, &options));
    eventually("the waiter queues", || client.inspect(name).unwrap().waiters > before);
    thread
}

/// Drives an acquire until `name` has that many waiters, and no further.
fn drive(call: &mut Acquiring, client: &Client, name: &str, waiters: u64) {
    eventually("the call queues", || {
        assert!(call.wait(ms(10)).unwrap().is_none());
        client.inspect(name).unwrap().waiters == waiters
    });
}

/// Returns an acquire that is in the queue, and that nobody drives.
fn park(client: &Client, name: &str, options: &Options) -> Acquiring {
    let before = client.inspect(name).unwrap().waiters;
    let mut call = client.start_acquire(name, LONG, LONG, options).unwrap();
    drive(&mut call, client, name, before + 1);
    call
}

fn outcome(waiter: JoinHandle<Result<Lock>>) -> Lock {
    waiter.join().unwrap().unwrap()
}

#[track_caller]
fn fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(cause), "{error}");
}

#[track_caller]
fn busy(result: Result<Lock>) {
    fails(result, ErrorKind::Busy, "is busy");
}

fn pttl(server: &Server, key: &str) -> i64 {
    server.query(("PTTL", key))
}

fn expires(server: &Server, key: &str) {
    eventually("the key expires", || !server.exists(key));
}
