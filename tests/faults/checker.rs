//! Finds broken promises in a history and in what the servers keep.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use testkit::Server;

use crate::history::{Hold, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Nobody holds a name beside an exclusive holder.
    Exclusion,
    /// No more holders than the limit.
    Limit,
    /// An acquire that starts after another has returned gets a higher fence.
    FenceRises,
    /// Of two holds that exclude each other, the later has the higher fence,
    /// however long it waited.
    FenceFollowsTurns,
}

pub struct Violation<'a> {
    pub rule: Rule,
    pub name: &'a str,
    /// The last one broke the rule.
    pub holds: Vec<&'a Hold>,
}

impl fmt::Display for Violation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is broken on {}", self.rule, self.name)?;
        self.holds.iter().try_for_each(|hold| write!(f, "\n  {hold}"))
    }
}

/// Every violation among `holds`. A hold of several names counts under each.
pub fn check(holds: &[Hold]) -> Vec<Violation<'_>> {
    let mut by_name: BTreeMap<&str, Vec<&Hold>> = BTreeMap::new();
    for hold in holds {
        for name in &hold.names {
            by_name.entry(name).or_default().push(hold);
        }
    }
    let mut found = Vec::new();
    for (name, mut holds) in by_name {
        holds.sort_by_key(|hold| hold.from);
        let mut report = |rule, holds| found.push(Violation { rule, name, holds });
        check_fences_rise(&holds, &mut report);
        // One that had run out by the time its holder looked never had a turn.
        holds.retain(|hold| hold.from < hold.until);
        check_overlaps(&holds, &mut report);
        check_fences_follow_turns(&holds, &mut report);
    }
    found
}

fn check_overlaps<'a>(holds: &[&'a Hold], report: &mut impl FnMut(Rule, Vec<&'a Hold>)) {
    let mut valid: Vec<&Hold> = Vec::new();
    for &hold in holds {
        valid.retain(|earlier| earlier.until > hold.from);
        valid.push(hold);
        if valid.len() > 1 && valid.iter().any(|hold| hold.kind == Kind::Exclusive) {
            report(Rule::Exclusion, valid.clone());
        } else if matches!(hold.kind, Kind::Limited(limit) if valid.len() > limit as usize) {
            report(Rule::Limit, valid.clone());
        }
    }
}

fn higher<'a>(best: Option<&'a Hold>, hold: &'a Hold) -> Option<&'a Hold> {
    best.filter(|best| best.fence >= hold.fence).or(Some(hold))
}

fn check_fences_rise<'a>(holds: &[&'a Hold], report: &mut impl FnMut(Rule, Vec<&'a Hold>)) {
    let mut fenced: Vec<&Hold> =
        holds.iter().copied().filter(|hold| hold.fence.is_some()).collect();
    let mut returned = fenced.clone().into_iter().peekable();
    fenced.sort_by_key(|hold| hold.asked);
    let mut highest = None;
    for hold in fenced {
        while let Some(earlier) = returned.next_if(|earlier| earlier.from < hold.asked) {
            highest = higher(highest, earlier);
        }
        if let Some(earlier) = highest.filter(|earlier| earlier.fence >= hold.fence) {
            report(Rule::FenceRises, vec![earlier, hold]);
        }
    }
}

fn check_fences_follow_turns<'a>(holds: &[&'a Hold], report: &mut impl FnMut(Rule, Vec<&'a Hold>)) {
    let (mut highest, mut highest_exclusive) = (None::<&Hold>, None);
    for &hold in holds.iter().filter(|hold| hold.fence.is_some()) {
        let exclusive = hold.kind == Kind::Exclusive;
        let rival = if exclusive { highest } else { highest_exclusive };
        if let Some(earlier) = rival.filter(|earlier| earlier.fence >= hold.fence) {
            report(Rule::FenceFollowsTurns, vec![earlier, hold]);
        }
        highest = higher(highest, hold);
        if exclusive {
            highest_exclusive = higher(highest_exclusive, hold);
        }
    }
}

/// A key on a server, and its time left; `None` if it never expires.
#[derive(Debug)]
pub struct Leftover {
    pub key: String,
    pub left: Option<Duration>,
}

impl Leftover {
    /// Only a fence is meant to outlive the lock's holders and waiters.
    pub fn is_fence(&self) -> bool {
        self.key.contains(":redlock:fence:")
    }

    /// Whether it can never expire, or is a lock with more than `ttl` to go.
    pub fn outlasts(&self, ttl: Duration) -> bool {
        self.left.is_none_or(|left| left > ttl && !self.key.contains(":redlock:"))
    }
}

/// Every key on the masters among `servers`.
pub fn leftovers(servers: &[Server]) -> Vec<Leftover> {
    let mut found = Vec::new();
    for server in servers.iter().filter(|server| server.is_master()) {
        for key in server.keys() {
            let left = match server.query::<i64>(("PTTL", &key)) {
                -2 => continue,
                left => u64::try_from(left).ok().map(Duration::from_millis),
            };
            found.push(Leftover { key, left });
        }
    }
    found
}
