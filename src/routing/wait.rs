//! Asking a master whether its replicas have a write. `WAIT` covers every write that
//! went before it on its connection, so concurrent writes share one.

use std::sync::Mutex;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use super::connection::Connection;
use super::fault::Reply;
use crate::host::{Moment, locked};

/// An idle Redis ends a `WAIT` at its next tick, which may be this much later.
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Wait {
    /// It covers this many of its connection's commands.
    pub covers: u64,
    pub ends: Moment,
    pub reply: Shared<BoxFuture<'static, Reply>>,
}

/// The latest `WAIT` of one connection.
#[derive(Default)]
pub struct Waits(Mutex<Option<Wait>>);

impl Waits {
    /// One that covers the first `written` commands. A new one lasts from `now` until `ends`.
    pub fn covering(
        &self,
        connection: &Connection,
        written: u64,
        replicas: u32,
        (now, ends): (Moment, Moment),
    ) -> Wait {
        let mut latest = locked(&self.0);
        latest.take_if(|wait| wait.covers < written);
        let send = || {
            // 0 would mean for ever.
            let millis = ends.saturating_sub(now).as_millis() as u64 + 1;
            let covers = connection.sent();
            let reply = connection.ask(redis::cmd("WAIT").arg(replicas).arg(millis));
            Wait { covers, ends, reply: reply.boxed().shared() }
        };
        latest.get_or_insert_with(send).clone()
    }

    /// Until when the connection may say nothing because of it, if that is still to come.
    pub fn blocked_until(&self, connection: &Connection, now: Moment) -> Option<Moment> {
        let latest = locked(&self.0);
        let unanswered = latest.as_ref().filter(|wait| connection.heard() <= wait.covers);
        unanswered.map(|wait| wait.ends + TICK).filter(|&until| now < until)
    }
}
