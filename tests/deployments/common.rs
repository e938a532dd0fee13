//! What the tests of all deployments share.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use redlock::{Client, Error, ErrorKind, Lock, Options};
use testkit::{PATIENCE, Server, eventually};

/// A ttl that no test outlasts, so a key that is gone was removed.
pub const LONG: Duration = Duration::from_secs(120);
/// A wait that tries once.
pub const ONCE: Duration = Duration::ZERO;
pub const SECOND: Duration = Duration::from_secs(1);

#[track_caller]
pub fn open(url: impl AsRef<str>) -> Client {
    Client::open(url.as_ref()).unwrap()
}

/// Acquires a free name for [`LONG`].
#[track_caller]
pub fn take(client: &Client, name: impl AsRef<[u8]>) -> Lock {
    client.acquire(name, LONG, ONCE).unwrap()
}

#[track_caller]
pub fn take_with(client: &Client, name: impl AsRef<[u8]>, options: &Options) -> Lock {
    client.acquire_with(name, LONG, ONCE, options).unwrap()
}

/// Acquires and releases `name`, and returns the fence.
#[track_caller]
pub fn next_fence(client: &Client, name: impl AsRef<[u8]>) -> u64 {
    let lock = client.acquire_with(name, LONG, PATIENCE, &Options::new().fence()).unwrap();
    lock.release().unwrap();
    lock.fence().unwrap()
}

/// Starts to wait for `name`, and returns once the waiter is in the queue.
pub fn queue_for(client: &Client, name: &str) -> JoinHandle<Result<Lock, Error>> {
    let before = waiters(client, name);
    let (waiter, wanted) = (client.clone(), name.to_owned());
    let waiting = thread::spawn(move || waiter.acquire(wanted, LONG, PATIENCE));
    eventually("the waiter has queued", || waiters(client, name) > before);
    waiting
}

fn waiters(client: &Client, name: &str) -> u64 {
    client.inspect(name).unwrap().waiters
}

/// The message of the error that `result` must be.
#[track_caller]
pub fn fails<T>(result: Result<T, Error>, kind: ErrorKind) -> String {
    let Err(error) = result else { panic!("succeeded, but should be {kind:?}") };
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}

#[track_caller]
pub fn assert_busy(client: &Client, name: impl AsRef<[u8]>) {
    fails(client.acquire(name, LONG, ONCE), ErrorKind::Busy);
}

/// The message of an acquire that must be unavailable.
#[track_caller]
pub fn unavailable(client: &Client, name: &str) -> String {
    fails(client.acquire(name, LONG, ONCE), ErrorKind::Unavailable)
}

#[track_caller]
pub fn assert_mentions(message: &str, word: &str) {
    assert!(message.to_lowercase().contains(&word.to_lowercase()), "no {word:?} in: {message}");
}

/// Waits until none of `servers` has `key`.
#[track_caller]
pub fn await_gone<'a>(servers: impl IntoIterator<Item = &'a Server>, key: &str) {
    for server in servers {
        eventually("the key is removed", || !server.exists(key));
    }
}

/// The side key of that sort, of which `server` must have exactly one.
#[track_caller]
pub fn side_key(server: &Server, sort: &str) -> String {
    let mut keys: Vec<String> = server.query(("KEYS", format!("*:redlock:{sort}:*")));
    assert_eq!(keys.len(), 1, "{keys:?}");
    keys.remove(0)
}

/// Waits until a renewal of `key` reaches `server`.
#[track_caller]
pub fn await_renewal(server: &Server, key: &str) {
    let mut least = i64::MAX;
    eventually("the lock is renewed", || {
        let left: i64 = server.query(("PTTL", key));
        assert!(left > 0, "{key} has expired");
        least = least.min(left);
        left > least
    });
}
