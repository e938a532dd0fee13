//! All that the rules need from the world.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use redis::{Cmd, Value};

use super::error::Result;
use super::lobby::Lobby;

/// A reading of a monotonic clock that counts suspend.
pub type Moment = Duration;

/// Work that goes on with no caller.
pub type Job = BoxFuture<'static, ()>;

/// Names a scheduled job: when it is due, and a number of the host's choice.
pub type JobId = (Moment, u64);

/// One command for one node.
pub struct Request<'a> {
    /// Which of a quorum's independent servers; 0 in every other deployment.
    pub node: usize,
    /// The Cluster slot of the command's keys.
    #[cfg_attr(target_arch = "wasm32", allow(dead_code))]
    pub slot: u16,
    pub command: &'a Cmd,
    /// The host gives up after this long, connecting included.
    pub limit: Duration,
    /// Picks the replies that count only once the replicas have the write.
    #[cfg_attr(target_arch = "wasm32", allow(dead_code))]
    pub replicate_if: Option<fn(&Value) -> bool>,
}

/// What is known about a request that gave no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// Redis replied with an error, whose text is in the fault.
    Rejected,
    /// Not sent, and it never will be with these credentials or certificates.
    Misconfigured,
    /// Not sent.
    Unreachable,
    /// Not run: the deployment is between masters.
    Moving,
    /// The connection broke. The request may have run, or may yet run.
    Dropped,
    /// No reply in time. The request may have run, or may yet run.
    TimedOut,
    /// It ran, but too few replicas have it.
    Unreplicated,
}

/// A request that gave no value. The text names the server and the cause.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub text: String,
}

impl Fault {
    pub fn new(kind: FaultKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }
}

/// The value that Redis sent, which is never an error reply, or a fault.
pub type Reply = std::result::Result<Value, Fault>;

pub trait Host: Send + Sync {
    /// Runs a command at most once: the rules decide what is repeated.
    fn send<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Reply>;

    /// Starts to pass the messages of [`Lobby::channel`] on the server that has
    /// `slot` to the lobby. Called whenever Redis sees no such subscription, so
    /// the host limits how often it tries. Waiters poll while it fails.
    fn listen(&self, node: usize, slot: u16, lobby: &Arc<Lobby>);

    /// One slot of each master behind `node`, as of its last request.
    #[cfg(not(target_arch = "wasm32"))]
    fn shards(&self, node: usize) -> Vec<u16>;

    /// Which of its node's masters has `slot`, as a number that tells them apart.
    fn shard_of(&self, _slot: u16) -> u16 {
        0
    }

    fn now(&self) -> Moment;

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;

    /// Runs `job` at `at`. It is not polled before this returns.
    fn schedule(&self, at: Moment, job: Job) -> JobId;

    /// Drops a scheduled job, unless it has started.
    fn unschedule(&self, id: JobId);

    /// Finishes requests that nobody waits for. It may be a few ms late.
    fn finish(&self, job: Job);

    /// 128 bits from the operating system.
    fn random(&self) -> Result<u128>;
}
