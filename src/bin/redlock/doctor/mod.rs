//! `doctor`: looks for what breaks locks, and says how to mend it.

mod attempt;
mod clocks;
mod report;
mod rights;
mod server;
mod spread;
mod trial;

use std::os::unix::ffi::OsStrExt;

use redlock::probe::Probe;

use crate::args::Doctor;
use crate::exit::{self, Failure, Outcome};
use crate::output::word;
use attempt::Attempt;
use report::{Finding, Report};

pub fn doctor(url: &str, args: &Doctor) -> Outcome {
    // It refuses what only a client checks, such as a file that cannot be read.
    redlock::Client::open(url)?;
    let probe = Probe::open(url)?;
    let mut report = Report::new(args.json);
    // An ACL pattern that covers a lock's side keys covers this name too.
    let random = getrandom::u64().map_err(Failure::system)?;
    let name = [args.name.as_bytes(), format!(":redlock:doctor:{random:016x}").as_bytes()].concat();
    let key = [probe.prefix(), &name].concat();

    if probe.is_unverified() {
        report.add(None, "tls", server::unverified())?;
    }
    let (master, sentinels) = probe.sentinels().unwrap_or_default();
    for node in &sentinels {
        report.add(Some(node), "sentinel", server::sentinel(node, master))?;
    }
    let masters = match probe.masters() {
        Ok(masters) => masters,
        Err(error) => {
            report.add(None, "reach", Finding::unreachable(&error))?;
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
        let (attempt, info) = (Attempt { node, key: &key }, server::info(node));
        for (check, finding) in server::examine(&probe, attempt, info.as_ref()) {
            report.add(Some(node), check, finding)?;
        }
        for finding in rights::check(&probe, attempt, &word(args.name.as_bytes())) {
            report.add(Some(node), "acl", finding)?;
        }
        reached.push((node, info));
    }
    if reached.is_empty() {
        report.conclude()?;
        return Ok(exit::UNAVAILABLE);
    }
    if probe.is_cluster() {
        // On new connections, since the check of rights has left each subscribed.
        let first = reached[0].0.reconnected();
        for (other, _) in &reached[1..] {
            report.add(None, "clock", clocks::of_masters(&first, &other.reconnected()))?;
        }
    }
    if probe.is_quorum() {
        for finding in spread::check(&reached) {
            report.add(None, "quorum", finding)?;
        }
    }
    for (check, finding) in trial::check(url, &probe, &name) {
        report.add(None, check, finding)?;
    }
    report.conclude()
}
