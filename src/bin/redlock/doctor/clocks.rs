//! Whether the clocks of servers agree that may take over each other's locks.
//!
//! Replication and an atomic slot migration carry an expiry as a moment, which the
//! other server judges by its own clock.

use std::time::Instant;

use redis::{InfoDict, cmd};
use redlock::probe::{Failed, Node, Probe};

use super::report::Finding;

/// In seconds. Machines that run NTP are closer than this.
const TOLERANCE: f64 = 0.05;
const READINGS: usize = 3;
const CURE: &str = "keep the servers' clocks together with NTP";

pub fn of_replicas(probe: &Probe, master: &Node, info: &InfoDict) -> impl Iterator<Item = Finding> {
    let replica = |index: u32| {
        let line: String = info.get(&format!("slave{index}"))?;
        let field = |name: &str| line.split(',').find_map(|field| field.strip_prefix(name));
        Some(probe.replica(master, field("ip=")?, field("port=")?.parse().ok()?))
    };
    (0..).map_while(replica).map(|replica| {
        let name = format!("the clock of replica {}", replica.address());
        judge(master, &replica, &name, |is_ahead| match is_ahead {
            true => "after a failover locks end that much early",
            false => "after a failover a fence may not rise",
        })
    })
}

/// A slot may move either way between a Cluster's masters.
pub fn of_masters(first: &Node, other: &Node) -> Finding {
    let name = format!("beside {}, the clock of master {}", first.address(), other.address());
    judge(first, other, &name, |_| "moving a slot between them can end locks that much early")
}

/// `harm` is told whether the second clock is ahead.
fn judge(first: &Node, second: &Node, name: &str, harm: fn(bool) -> &'static str) -> Finding {
    let origin = Instant::now();
    let (ours, theirs) = match read(first, origin)
        .and_then(|ours| Ok((ours, read(second, origin)?)))
    {
        Ok(readings) => readings,
        Err(failed) => {
            return Finding::warn(format!("{name} could not be compared ({})", failed.cause), CURE);
        }
    };
    let (ahead, margin) = (theirs.offset - ours.offset, TOLERANCE + theirs.error + ours.error);
    let message = if ahead > margin {
        format!("{name} is {ahead:.1} s ahead, so {}", harm(true))
    } else if -ahead > margin {
        format!("{name} is {:.1} s behind, so {}", -ahead, harm(false))
    } else {
        let at_most = ahead.abs() + theirs.error + ours.error;
        return Finding::ok(format!("{name} is within {} ms", (at_most * 1e3).ceil()));
    };
    Finding::warn(message, CURE)
}

/// A server's clock at `origin`, give or take `error`, in seconds.
struct Reading {
    offset: f64,
    error: f64,
}

/// The quickest round trip says the most.
fn read(node: &Node, origin: Instant) -> Result<Reading, Failed> {
    let mut best = Reading { offset: 0.0, error: f64::INFINITY };
    for _ in 0..READINGS {
        let sent = origin.elapsed().as_secs_f64();
        let (seconds, micros): (f64, f64) = node.query(&cmd("TIME"))?;
        let error = (origin.elapsed().as_secs_f64() - sent) / 2.0;
        if error < best.error {
            best = Reading { offset: seconds + micros / 1e6 - (sent + error), error };
        }
    }
    Ok(best)
}
