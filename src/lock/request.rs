//! One command on one node: what is repeated, and what a failure is called.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use redis::{FromRedisValue, Value};

use super::error::{Error, Outlook, Result};
use super::host::{Fault, FaultKind, Moment, Reply, Request};
use super::locker::Locker;
use super::script::Command;

/// Counts requests that have had no answer, cancelled ones included. Any of
/// them may have run, or may run later than a request sent after it.
#[derive(Default)]
pub struct Doubt(AtomicU32);

impl Doubt {
    pub fn exists(&self) -> bool {
        self.0.load(SeqCst) > 0
    }
}

impl Locker {
    /// Sends a command once.
    pub(super) async fn send(
        &self,
        node: usize,
        command: &Command,
        deadline: Moment,
        doubt: &Doubt,
    ) -> Reply {
        let mut by_source = None;
        loop {
            doubt.0.fetch_add(1, SeqCst);
            let request = Request {
                node,
                slot: command.slot,
                command: by_source.as_ref().unwrap_or(&command.cmd),
                limit: deadline.saturating_sub(self.host.now()),
                replicate_if: command.replicate_if,
            };
            let reply = self.host.send(request).await;
            if !reply.as_ref().is_err_and(Fault::is_in_doubt) {
                doubt.0.fetch_sub(1, SeqCst);
            }
            if reply.is_ok() && self.settings.nodes > 1 {
                self.quorum.note_answer(node, self.host.now());
            }
            if by_source.is_some() || !reply.as_ref().is_err_and(|fault| fault.says("NOSCRIPT")) {
                return reply;
            }
            by_source = command.with_source();
            if by_source.is_none() {
                return reply;
            }
        }
    }

    /// Sends a command that is safe to repeat, until it is answered or hopeless.
    pub(super) async fn ask<T: FromRedisValue>(
        &self,
        node: usize,
        command: &Command,
        deadline: Moment,
        doubt: &Doubt,
    ) -> Result<T> {
        let mut retry = Retry::new(deadline);
        loop {
            match self.send(node, command, deadline, doubt).await {
                Ok(value) => return decode(value),
                Err(fault) => retry.after(self, fault).await?,
            }
        }
    }
}

/// Decides whether a failed request gets another try.
pub struct Retry {
    deadline: Moment,
    reconnects: u32,
    pause: Duration,
}

impl Retry {
    pub fn new(deadline: Moment) -> Self {
        Self { deadline, reconnects: 0, pause: Duration::from_millis(2) }
    }

    /// Returns when it is time to try again, or gives the error to report.
    pub async fn after(&mut self, locker: &Locker, fault: Fault) -> Result<()> {
        let time_is_left = locker.host.now() + self.pause * 2 < self.deadline;
        // A host reconnects after READONLY: the address may name a new master.
        if time_is_left
            && self.reconnects < 2
            && (fault.kind == FaultKind::Dropped || fault.says("READONLY"))
        {
            self.reconnects += 1;
            return Ok(());
        }
        let error = Error::from(fault);
        if !time_is_left || error.outlook != Outlook::Transition {
            return Err(error);
        }
        locker.host.sleep(self.pause).await;
        self.pause = Duration::from_millis(100).min(self.pause * 2);
        Ok(())
    }
}

pub fn decode<T: FromRedisValue>(value: Value) -> Result<T> {
    // The parser's own message would show the value.
    T::from_redis_value(value).map_err(|_| unexpected())
}

pub fn unexpected() -> Error {
    Error::unavailable(Outlook::Permanent, "the server sent a reply that Redis would not send")
}

impl Fault {
    /// The command may have run, or some of it.
    fn is_in_doubt(&self) -> bool {
        matches!(self.kind, FaultKind::Dropped | FaultKind::TimedOut)
            || STOPPED_HALFWAY.iter().any(|text| self.says(text))
    }

    /// Searches the whole text, since Redis 6.2 wraps the errors of a script.
    /// A refusal by ACL is left out: it may quote a user's key.
    pub fn says(&self, code: &str) -> bool {
        self.kind == FaultKind::Rejected
            && self.text.contains(code)
            && !self.text.contains("NOPERM")
    }
}

const ACL: &str = "Redis denies scripting, a command or a key that locks need; \
    allow +@scripting +@read +@write and the lock's name followed by * for this user";

const PASSWORD: &str = "Redis needs a password; put it in the URL, as in redis://:password@host";

const MIGRATING: &str = "the lock's Cluster slot is being migrated";
/// In a migrating slot, a script is stopped when it touches a key that it has emptied.
const STOPPED_HALFWAY: [&str; 2] = ["non local key", "during rehashing of the slot"];

/// Parts of Redis's error replies, and what each means to a user of locks.
const REFUSALS: &[(&str, Outlook, &str)] = &[
    ("NOPERM", Outlook::Permanent, ACL),
    ("executing the script can't", Outlook::Permanent, ACL),
    ("ACL failure", Outlook::Permanent, ACL),
    (
        "unknown command",
        Outlook::Permanent,
        "scripting is disabled on this server; locks need EVAL and EVALSHA",
    ),
    (
        "command called from",
        Outlook::Permanent,
        "the server has disabled a command that locks need, such as TIME for a fence",
    ),
    ("NOAUTH", Outlook::Permanent, PASSWORD),
    ("unauthenticated", Outlook::Permanent, PASSWORD),
    ("MOVED", Outlook::Permanent, "this server is part of a Cluster; use a redis+cluster:// URL"),
    ("OOM ", Outlook::Permanent, "Redis is out of memory; free some or raise maxmemory"),
    ("READONLY", Outlook::Outage, "the server is a read-only replica; point the URL at the master"),
    ("MISCONF", Outlook::Outage, "Redis cannot save to disk and refuses writes"),
    ("NOREPLICAS", Outlook::Outage, "Redis has fewer replicas than min-replicas-to-write"),
    ("BUSY ", Outlook::Outage, "Redis is stuck in someone's script"),
    ("max number of clients", Outlook::Outage, "Redis has too many connections; raise maxclients"),
    ("LOADING", Outlook::Transition, "Redis is starting"),
    ("MASTERDOWN", Outlook::Transition, "the master is down"),
    ("CLUSTERDOWN", Outlook::Transition, "the Cluster is down"),
    ("TRYAGAIN", Outlook::Transition, MIGRATING),
    (STOPPED_HALFWAY[0], Outlook::Transition, MIGRATING),
    (STOPPED_HALFWAY[1], Outlook::Transition, MIGRATING),
];

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let text: String = fault.text.chars().filter(|c| !c.is_control()).take(400).collect();
        let outlook = match fault.kind {
            FaultKind::Rejected => {
                let known = REFUSALS.iter().find(|(part, ..)| text.contains(part));
                let (outlook, meaning) = known
                    .map_or((Outlook::Permanent, "Redis refused the request"), |known| {
                        (known.1, known.2)
                    });
                return Self::unavailable(outlook, format!("{meaning} ({text})"));
            }
            FaultKind::Misconfigured | FaultKind::Unreplicated => Outlook::Permanent,
            FaultKind::Unreachable | FaultKind::Dropped | FaultKind::TimedOut => Outlook::Outage,
            FaultKind::Moving => Outlook::Transition,
        };
        Self::unavailable(outlook, text)
    }
}
