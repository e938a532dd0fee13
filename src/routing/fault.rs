//! Requests that gave no value, and the one table that says what follows from each.

use redis::Value;

use crate::error::{Error, Outlook};
use crate::host::Limit;

/// The value that Redis sent, which is never an error reply, or a fault.
pub type Reply = Result<Value, Fault>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// These credentials, certificates or addresses will never do.
    Misconfigured,
    Unreachable,
    /// Turned away while logging in: by a proxy that has no server just now, or
    /// with a password that is being rotated.
    TurnedAway,
    /// The deployment is between masters.
    Moving,
    /// The connection broke after the request was sent.
    Dropped,
    TimedOut,
    /// It was never sent, since earlier requests had not been answered.
    Backlog,
    /// What came back is not RESP.
    Garbled,
    /// It ran, but too few replicas have it.
    Unreplicated,
    /// It ran, but on a server that is no longer the master.
    Deposed,

    // The rest are error replies.
    NoScript,
    Moved,
    Ask,
    /// The request's keys are on both sides of a migration.
    Split,
    /// In a migrating slot, a script touched a key that it had emptied.
    StoppedHalfway,
    Denied,
    Disabled,
    DisabledInScript,
    NoPassword,
    OutOfMemory,
    ReadOnly,
    CannotSave,
    TooFewReplicas,
    Stuck,
    Full,
    Loading,
    MasterDown,
    ClusterDown,
    /// Any other error that is recognisably Redis's own.
    Refused,
    /// An error that may be a proxy's, whose request may still be on its way.
    Unknown,
}

/// What follows from a cause.
pub struct Verdict {
    /// The request may have run, or may yet run.
    pub in_doubt: bool,
    /// Another try within the same call is worth it.
    pub retry: bool,
    /// The connection is to be replaced, and the master looked for again.
    pub stale: bool,
    pub outlook: Outlook,
    /// What an error reply means to a user of locks.
    meaning: &'static str,
}

impl Cause {
    #[rustfmt::skip]
    pub fn verdict(self) -> Verdict {
        use Outlook::{Outage, Permanent, Transition};
        const MIGRATING: &str = "the lock's Cluster slot is being migrated";
        let (in_doubt, retry, stale, outlook, meaning) = match self {
            Self::Misconfigured    => (false, false, true,  Permanent,  ""),
            Self::Unreachable      => (false, false, true,  Outage,     ""),
            Self::TurnedAway       => (false, true,  true,  Outage,     ""),
            Self::Moving           => (false, true,  true,  Transition, ""),
            Self::Dropped          => (true,  true,  true,  Outage,     ""),
            Self::TimedOut         => (true,  false, true,  Outage,     ""),
            Self::Backlog          => (false, false, false, Outage,     "Redis is slow or overloaded"),
            Self::Garbled          => (true,  false, true,  Outage,     ""),
            Self::Unreplicated     => (false, false, false, Permanent,  ""),
            Self::Deposed          => (true,  true,  true,  Transition, ""),
            Self::Unknown          => (true,  true,  false, Outage,     "Redis or a proxy before it failed the request"),
            Self::StoppedHalfway   => (true,  true,  false, Transition, MIGRATING),
            Self::Split            => (false, true,  false, Transition, MIGRATING),
            Self::Loading          => (false, true,  false, Transition, "Redis is starting"),
            Self::MasterDown       => (false, true,  true,  Transition, "the master is down"),
            Self::ClusterDown      => (false, true,  true,  Transition, "the Cluster is down"),
            Self::ReadOnly         => (false, true,  true,  Outage,     "the server is a read-only replica; point the URL at the master"),
            Self::CannotSave       => (false, false, false, Outage,     "Redis cannot save to disk and refuses writes"),
            Self::TooFewReplicas   => (false, false, false, Outage,     "Redis has fewer replicas than min-replicas-to-write"),
            Self::Stuck            => (false, false, false, Outage,     "Redis is stuck in someone's script"),
            Self::Full             => (false, false, true,  Outage,     "Redis has too many connections; raise maxclients"),
            Self::Moved | Self::Ask => (false, false, false, Permanent, "this server is part of a Cluster; use a redis+cluster:// URL"),
            Self::OutOfMemory      => (false, false, false, Permanent,  "Redis is out of memory; free some or raise maxmemory"),
            Self::NoPassword       => (false, false, true,  Permanent,  "Redis needs a password; put it in the URL, as in redis://:password@host"),
            Self::Disabled         => (false, false, false, Permanent,  "scripting is disabled on this server; locks need EVAL and EVALSHA"),
            Self::DisabledInScript => (false, false, false, Permanent,  "the server has disabled a command that locks need, such as TIME for a fence or INFO for restart_guard"),
            Self::Denied           => (false, false, false, Permanent,  "Redis denies scripting, a command or a key that locks need; allow +@scripting +@read +@write and the lock's name followed by * for this user"),
            Self::NoScript | Self::Refused => (false, false, false, Permanent, "Redis refused the request"),
        };
        Verdict { in_doubt, retry, stale, outlook, meaning }
    }

    /// The command is forbidden here, by an ACL or by the server's configuration.
    pub fn is_denial(self) -> bool {
        matches!(self, Self::Denied | Self::Disabled)
    }

    /// Reads an error reply. Only what Redis itself says proves that nothing is on its way.
    fn of(reply: &str) -> Self {
        let text = reply.strip_prefix("ERR ").unwrap_or(reply);
        let by_code = |text: &str| {
            let code = text.split(' ').next().unwrap_or_default();
            CODES.iter().find(|(known, _)| *known == code).map(|&(_, cause)| cause)
        };
        let by_phrase =
            || PHRASES.iter().find(|(part, _)| text.contains(part)).map(|&(_, cause)| cause);
        // Redis 6.2 wraps the error of a command in that of its script.
        let wrapped = || by_code(text.strip_prefix("Error running script")?.split_once(": -")?.1);
        by_code(text).or_else(wrapped).or_else(by_phrase).unwrap_or(Self::Unknown)
    }
}

const CODES: &[(&str, Cause)] = &[
    ("NOSCRIPT", Cause::NoScript),
    ("MOVED", Cause::Moved),
    ("ASK", Cause::Ask),
    ("TRYAGAIN", Cause::Split),
    ("NOPERM", Cause::Denied),
    ("NOAUTH", Cause::NoPassword),
    ("WRONGPASS", Cause::NoPassword),
    ("OOM", Cause::OutOfMemory),
    ("READONLY", Cause::ReadOnly),
    ("MISCONF", Cause::CannotSave),
    ("NOREPLICAS", Cause::TooFewReplicas),
    ("BUSY", Cause::Stuck),
    ("LOADING", Cause::Loading),
    ("MASTERDOWN", Cause::MasterDown),
    ("CLUSTERDOWN", Cause::ClusterDown),
    ("WRONGTYPE", Cause::Refused),
    ("CROSSSLOT", Cause::Refused),
    ("DENIED", Cause::Refused),
];

/// For the errors whose code is only `ERR`. Those that may quote a user's key come first.
const PHRASES: &[(&str, Cause)] = &[
    ("ACL failure", Cause::Denied),
    ("executing the script can't", Cause::Denied),
    ("unknown command", Cause::Disabled),
    ("unsupported command", Cause::Disabled),
    ("command called from", Cause::DisabledInScript),
    ("not allowed from script", Cause::DisabledInScript),
    ("unauthenticated", Cause::NoPassword),
    ("max number of clients", Cause::Full),
    // With `cluster-allow-reads-when-down` a script starts, and its first write fails.
    ("while the cluster is down", Cause::ClusterDown),
    ("access a slot not served", Cause::ClusterDown),
    ("non local key", Cause::StoppedHalfway),
    ("during rehashing of the slot", Cause::StoppedHalfway),
    ("cluster support disabled", Cause::Refused),
    ("DB index", Cause::Refused),
    ("not allowed in cluster mode", Cause::Refused),
    ("user_script", Cause::Refused),
];

#[derive(Clone, Debug)]
pub struct Fault {
    pub cause: Cause,
    /// Names the server and what happened.
    pub text: String,
    /// The server's own words, if it replied.
    pub reply: Option<String>,
}

impl Fault {
    pub fn new(cause: Cause, text: impl Into<String>) -> Self {
        Self { cause, text: text.into(), reply: None }
    }

    pub fn of_reply(server: impl std::fmt::Display, reply: String) -> Self {
        Self { cause: Cause::of(&reply), text: format!("{server}: {reply}"), reply: Some(reply) }
    }

    /// Sums up a search for the master that failed at every host.
    pub fn of_all(what: &str, faults: Vec<Self>) -> Self {
        let first = faults.first().map(|fault| fault.cause);
        let shared = first.filter(|&cause| faults.iter().all(|fault| fault.cause == cause));
        // Whatever became of those requests, the lock's own was not sent.
        let cause = shared.filter(|cause| !cause.verdict().in_doubt).unwrap_or(Cause::Unreachable);
        let texts: Vec<_> = faults.into_iter().map(|fault| fault.text).collect();
        Self::new(cause, format!("{what}: {}", texts.join("; ")))
    }

    /// Owns up to a delay that was this process's.
    pub fn after(self, limit: &Limit) -> Self {
        match limit.stall.as_millis() {
            0 => self,
            millis => {
                self.with_hint(&format!("this process itself stalled for {millis} ms or more"))
            }
        }
    }

    pub fn with_hint(self, hint: &str) -> Self {
        Self { text: format!("{}; {hint}", self.text), ..self }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let text: String = fault.text.chars().filter(|c| !c.is_control()).take(600).collect();
        match fault.cause.verdict() {
            Verdict { meaning: "", outlook, .. } => Self::unavailable(outlook, text),
            Verdict { meaning, outlook, .. } => {
                Self::unavailable(outlook, format!("{meaning} ({text})"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_redis_own_refusals_prove_that_a_request_did_not_run() {
        for (reply, cause) in [
            ("ERR Connection timed out", Cause::Unknown),
            ("upstream failure", Cause::Unknown),
            ("ERR backend is BUSY or LOADING", Cause::Unknown),
            ("NOPERM no access to the 'READONLY' key", Cause::Denied),
            ("ERR ACL failure in script: no access to the 'unknown command' key", Cause::Denied),
            ("READONLY You can't write. script: 1f, on @user_script:3.", Cause::ReadOnly),
            ("ERR Error running script (f_1): @user_script: 3: -OOM no", Cause::OutOfMemory),
            ("ERR user_script:1: attempt to compare nil with number", Cause::Refused),
            (
                "ERR Error running script (call to f_1): @user_script:3: @user_script: 3: Lua script \
                 attempted to execute a write command while the cluster is down and readonly",
                Cause::ClusterDown,
            ),
            (
                "ERR Script attempted to execute a command while the cluster is down script: 1f, \
                 on @user_script:3.",
                Cause::ClusterDown,
            ),
            ("ERR NOSCRIPT No matching script", Cause::NoScript),
        ] {
            assert_eq!(Cause::of(reply), cause, "{reply}");
            assert_eq!(cause.verdict().in_doubt, cause == Cause::Unknown, "{reply}");
        }
    }
}
