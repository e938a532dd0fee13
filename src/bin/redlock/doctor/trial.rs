//! Takes a real lock, and sees whether it keeps others out.

use std::time::Duration;

use redlock::probe::{Probe, open_client};
use redlock::{Error, ErrorKind, Lock};

use super::report::Finding;

const TTL: Duration = Duration::from_secs(10);
/// A balancer that picks one of two masters at random escapes once in 2 to this power.
const RIVALS: usize = 8;

pub fn check(url: &str, probe: &Probe, name: &[u8]) -> Vec<(&'static str, Finding)> {
    let ttl = probe.restart_guard().map_or(TTL, |guard| guard.min(TTL));
    let acquire = || open_client(url)?.acquire(name, ttl, Duration::ZERO);
    let cycle = acquire().and_then(|lock| lock.extend(ttl).and_then(|()| lock.release()));
    if let Err(error) = cycle {
        let cure = "mend what this and the findings above name, then run doctor again";
        return vec![("lock", Finding::fail(format!("a trial lock failed: {error}"), cure))];
    }
    // A name of its own: on a quorum, the release may not have reached every server yet.
    let name = [name, b":rivals"].concat();
    vec![
        ("lock", Finding::ok("a trial lock was acquired, extended and released")),
        ("exclusion", exclusion(|| open_client(url)?.acquire(&name, ttl, Duration::ZERO))),
    ]
}

/// Each call of `acquire` makes new connections, which a balancer may lead to another master.
fn exclusion(acquire: impl Fn() -> Result<Lock, Error> + Sync) -> Finding {
    let untried = |error: &Error| {
        Finding::warn(format!("it could not be tried: {error}"), "mend that, then run doctor again")
    };
    let holder = match acquire() {
        Ok(lock) => lock,
        Err(error) => return untried(&error),
    };
    let rivals: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..RIVALS).map(|_| scope.spawn(&acquire)).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
    });
    let mut errors = rivals.iter().filter_map(|rival| rival.as_ref().err());
    let finding = if let Err(expired) = holder.valid() {
        untried(&expired)
    } else if rivals.iter().any(Result::is_ok) {
        Finding::fail(
            "two clients held one lock at once, so the address leads to several masters",
            "give the URL one master's address, or make the balancer send everything to one master",
        )
    } else if let Some(error) = errors.find(|error| error.kind() != ErrorKind::Busy) {
        untried(error)
    } else {
        Finding::ok(format!("a held lock was busy for {RIVALS} other clients"))
    };
    for lock in rivals.iter().flatten().chain([&holder]) {
        // It expires anyway.
        let _ = lock.release();
    }
    finding
}
