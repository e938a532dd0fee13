//! What routing offers to the rules.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use redis::{Cmd, Value};

use super::fault::{Fault, Reply};
use crate::host::{Address, Moment};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The Cluster slot of the command's keys.
    pub slot: u16,
    pub command: &'a Cmd,
    /// It is given up then. Connecting and `WAIT` also keep to the client's timeout.
    pub deadline: Moment,
    /// Picks the replies that count only once the replicas have the write.
    pub replicate_if: Option<fn(&Value) -> bool>,
    /// Has the command written at once, and not with others, and is called when it has been.
    pub on_sent: Option<&'a OnSent>,
}

pub type OnSent = dyn Fn() + Send + Sync;

impl<'a> Request<'a> {
    /// For a command that has no key and writes nothing.
    pub fn query(command: &'a Cmd, deadline: Moment) -> Self {
        Self { slot: 0, command, deadline, replicate_if: None, on_sent: None }
    }
}

/// One master of a node.
#[derive(Default, PartialEq)]
pub struct Shard {
    /// One of its slots, by which requests reach it.
    pub slot: u16,
    /// Where it is, if that can change.
    pub address: Option<Address>,
}

/// Takes the messages of one channel.
pub trait Listener: Send + Sync {
    fn channel(&self) -> String;

    fn deliver(&self, message: &[u8]);

    /// Says that a subscription began or ended, so messages may have been missed.
    fn resync(&self);
}

/// One voter: a server, or whichever master Sentinel or a Cluster has for a slot.
pub trait Node: Send + Sync {
    /// Runs a command at most once: the rules decide what is repeated.
    fn send<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Reply>;

    /// Keeps up a subscription on the server that has `slot`. It is called for as
    /// long as one is needed, and `seen` says whether that server sees one.
    fn listen(&self, slot: u16, listener: Arc<dyn Listener>, seen: bool);

    /// Every master. A Cluster is asked afresh, since no request tells of one that has joined.
    fn shards(&self, _deadline: Moment) -> BoxFuture<'_, Result<Vec<Shard>, Fault>> {
        Box::pin(async { Ok(vec![Shard::default()]) })
    }

    /// A number that the slots of one master share, as far as is known.
    fn shard_of(&self, _slot: u16) -> u16 {
        0
    }
}
