//! `doctor`: looks for what breaks locks, and says how to mend it.

mod report;
mod rights;
mod server;
mod spread;

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use redlock::Client;
use redlock::probe::Probe;

use crate::args::Doctor;
use crate::exit::{self, Failure, Outcome};
use crate::output::word;
use report::{Finding, Report};

const TRIAL_TTL: Duration = Duration::from_secs(10);

pub fn doctor(url: &str, args: &Doctor) -> Outcome {
    let (client, probe) = (Client::open(url)?, Probe::open(url)?);
    let mut report = Report::new(args.json);
    // An ACL pattern that covers a lock's side keys covers this name too.
    let random = getrandom::u64().map_err(Failure::system)?;
    let name = [args.name.as_bytes(), format!(":redlock:doctor:{random:016x}").as_bytes()].concat();

    let (master, sentinels) = probe.sentinels().unwrap_or_default();
    for node in &sentinels {
        report.add(Some(node), "sentinel", server::sentinel(node, master))?;
    }
    let masters = match probe.masters() {
        Ok(masters) => masters,
        Err(error) => {
            report.add(None, "reach", server::unreachable(&error))?;
            Vec::new()
        }
    };
    let mut reached = Vec::new();
    for node in &masters {
        let reach = server::reach(&probe, node);
        let answers = !reach.is_failure();
        report.add(Some(node), "reach", reach)?;
        if !answers {
            continue;
        }
        let info = server::info(node);
        for (check, finding) in server::examine(&probe, node, info.as_ref()) {
            report.add(Some(node), check, finding)?;
        }
        for finding in rights::check(&probe, node, &name, &word(args.name.as_bytes())) {
            report.add(Some(node), "acl", finding)?;
        }
        reached.push((node, info));
    }
    if reached.is_empty() {
        report.conclude()?;
        return Ok(exit::UNAVAILABLE);
    }
    if probe.is_quorum() {
        for finding in spread::check(&reached) {
            report.add(None, "quorum", finding)?;
        }
    }
    report.add(None, "lock", trial(&client, &probe, &name))?;
    report.conclude()
}

fn trial(client: &Client, probe: &Probe, name: &[u8]) -> Finding {
    let ttl = probe.restart_guard().map_or(TRIAL_TTL, |guard| guard.min(TRIAL_TTL));
    let lock = client.acquire(name, ttl, Duration::ZERO);
    match lock.and_then(|lock| lock.extend(ttl).and_then(|()| lock.release())) {
        Ok(()) => Finding::ok("a trial lock was acquired, extended and released"),
        Err(error) => Finding::fail(
            format!("a trial lock failed: {error}"),
            "mend what this and the findings above name, then run doctor again",
        ),
    }
}
