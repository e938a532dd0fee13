//! One node as a member of the quorum: what is repeated on it, and whether it answers.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::script::Command;
use crate::error::Result;
use crate::host::{Host, Moment, locked};
use crate::routing::fault::{Cause, Fault, Reply};
use crate::routing::node::{Node, Request};

/// The most bytes of large requests that are under way to one master. That bounds their
/// memory, and the time that other requests stand behind them.
pub const ROOM: usize = 2 << 20;
/// A smaller request needs no room: only the number of those is bounded.
const LARGE: usize = 4 << 10;

/// A node, and one of its masters. A silent one must not hold up the others.
pub type Target = (usize, u16);

/// Counts requests that have had no answer, cancelled ones included. Any of
/// them may have run, or may run later than a request sent after it.
#[derive(Default)]
pub struct Doubt(AtomicU32);

impl Doubt {
    pub fn exists(&self) -> bool {
        self.count() > 0
    }

    pub fn count(&self) -> u32 {
        self.0.load(SeqCst)
    }
}

pub struct Member {
    pub number: usize,
    pub node: Arc<dyn Node>,
    host: Arc<dyn Host>,
    /// Since when it has owed an answer and given none. Kept only beside other members.
    silent_since: Option<Mutex<Option<Moment>>>,
    /// What is left of [`ROOM`], by shard.
    rooms: Mutex<BTreeMap<u16, Arc<Semaphore>>>,
    /// The shards that have been sent a whole script, and its digest.
    taught: Mutex<BTreeSet<(u16, &'static str)>>,
}

impl Member {
    pub fn new(number: usize, node: Arc<dyn Node>, host: Arc<dyn Host>, alone: bool) -> Self {
        let silent_since = (!alone).then(Mutex::default);
        Self { number, node, host, silent_since, rooms: Mutex::default(), taught: Mutex::default() }
    }

    pub fn target(&self, slot: u16) -> Target {
        (self.number, self.node.shard_of(slot))
    }

    /// For how long it has been asked without answering.
    pub fn silence(&self, now: Moment) -> Duration {
        let since = self.silent_since.as_ref().and_then(|since| *locked(since));
        since.map_or(Duration::ZERO, |since| now.saturating_sub(since))
    }

    /// Sends a command once, when there is room for it.
    pub async fn send(&self, command: &Command, deadline: Moment, doubt: &Doubt) -> Reply {
        let _room = match command.size() {
            ..LARGE => None,
            size => Some(Box::pin(self.room(command.slot, size, deadline)).await?),
        };
        self.send_now(command, deadline, doubt).await
    }

    async fn room(
        &self,
        slot: u16,
        size: usize,
        deadline: Moment,
    ) -> std::result::Result<OwnedSemaphorePermit, Fault> {
        let (shard, empty) = (self.node.shard_of(slot), || Arc::new(Semaphore::new(ROOM)));
        let room = locked(&self.rooms).entry(shard).or_insert_with(empty).clone();
        let permit = self.host.by(deadline, room.acquire_many_owned(size.min(ROOM) as u32)).await;
        // Those that time out together must not all be sent as they let each other in.
        let permit = permit.and_then(|permit| permit.ok()).filter(|_| self.host.now() < deadline);
        permit.ok_or_else(|| {
            Fault::new(Cause::Backlog, "timed out behind this client's other long names or tokens")
        })
    }

    /// Says yes once for each master and script.
    fn must_teach(&self, command: &Command) -> bool {
        let is_new =
            |digest| locked(&self.taught).insert((self.node.shard_of(command.slot), digest));
        command.lesson().is_some_and(is_new)
    }

    /// Sends a command once, for a caller that bounds its own bytes.
    pub async fn send_now(&self, command: &Command, deadline: Moment, doubt: &Doubt) -> Reply {
        let (mut cmd, mut by_source) = match self.must_teach(command).then(|| command.with_source())
        {
            Some(Some(with_source)) => (Cow::Owned(with_source), true),
            _ => (command.whole(), false),
        };
        loop {
            doubt.0.fetch_add(1, SeqCst);
            if let Some(since) = &self.silent_since {
                locked(since).get_or_insert_with(|| self.host.now());
            }
            let request = Request {
                slot: command.slot,
                command: &cmd,
                deadline,
                replicate_if: command.replicate_if,
                on_sent: command.on_sent.as_deref(),
            };
            let reply = self.node.send(request).await;
            let fault = reply.as_ref().err();
            if !fault.is_some_and(|fault| fault.cause.verdict().in_doubt) {
                doubt.0.fetch_sub(1, SeqCst);
            }
            if let Some(since) = &self.silent_since
                && fault.is_none_or(|fault| fault.reply.is_some())
            {
                *locked(since) = None;
            }
            if by_source || fault.is_none_or(|fault| fault.cause != Cause::NoScript) {
                return reply;
            }
            let Some(with_source) = command.with_source() else { return reply };
            (cmd, by_source) = (Cow::Owned(with_source), true);
        }
    }

    /// Sends a command that is safe to repeat, until it is answered or hopeless.
    pub async fn ask(&self, command: &Command, deadline: Moment, doubt: &Doubt) -> Result<Value> {
        let mut retry = self.retry(deadline);
        loop {
            match self.send(command, deadline, doubt).await {
                Ok(value) => return Ok(value),
                Err(fault) => retry.after(fault).await?,
            }
        }
    }

    /// Like [`ask`](Self::ask), for a command that the server may not offer. The inner fault
    /// says that it does not: it is denied, or a proxy closes every connection that sends it.
    pub async fn try_out(&self, command: &Command, deadline: Moment) -> Result<Reply> {
        let (mut retry, mut drops) = (self.retry(deadline), 0);
        loop {
            let reply = self.send(command, deadline, &Doubt::default()).await;
            drops += u32::from(reply.as_ref().is_err_and(|fault| fault.cause == Cause::Dropped));
            match reply {
                Err(fault) if !fault.cause.is_denial() && drops < 3 => retry.after(fault).await?,
                reply => return Ok(reply),
            }
        }
    }

    pub fn retry(&self, deadline: Moment) -> Retry<'_> {
        let pause = Duration::from_millis(2);
        Retry { host: &*self.host, deadline, reconnects: 0, pause, earlier: None }
    }
}

/// Decides whether a failed request gets another try.
pub struct Retry<'a> {
    host: &'a dyn Host,
    deadline: Moment,
    reconnects: u32,
    pause: Duration,
    /// What the try before this one met.
    earlier: Option<String>,
}

impl Retry<'_> {
    /// Returns when it is time to try again, or gives the error to report.
    pub async fn after(&mut self, fault: Fault) -> Result<()> {
        let time_is_left = self.host.now() + self.pause * 2 < self.deadline;
        let verdict = fault.cause.verdict();
        if !time_is_left || !verdict.retry {
            // A try that the deadline cut short says little of why the call took so long.
            let earlier = self.earlier.take().filter(|_| self.host.now() >= self.deadline);
            return Err(match earlier.filter(|earlier| *earlier != fault.text) {
                Some(earlier) => fault.with_hint(&format!("before that: {earlier}")).into(),
                None => fault.into(),
            });
        }
        self.earlier = Some(fault.text);
        if verdict.stale && self.reconnects < 2 {
            self.reconnects += 1;
            return Ok(());
        }
        self.host.sleep(self.pause).await;
        self.pause = Duration::from_millis(100).min(self.pause * 2);
        Ok(())
    }
}
