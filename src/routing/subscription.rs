//! The subscription on which one server wakes one client's waiters.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{AbortHandle, BoxFuture, Either, abortable, select};
use tokio::sync::Notify;

use super::endpoint::Endpoint;
use super::fault::Fault;
use super::node::Listener;
use crate::host::{Host, Job, Moment, locked};

/// How long after its start a subscription may be replaced, by how it fared.
const WHILE_RUNNING: Duration = Duration::from_secs(5);
const AFTER_CLOSE: Duration = Duration::from_millis(200);
/// It doubles with each failure in a row.
const AFTER_FAILURE: Duration = Duration::from_secs(1);
const AFTER_REFUSAL: Duration = Duration::from_secs(30);
/// How often one that is needed but silent is tested.
const TEST: Duration = Duration::from_secs(1);

/// Subscribes, and gives a job that passes the messages on until the subscription ends.
pub type Opening = BoxFuture<'static, Result<Job, Fault>>;

/// Dropping it ends it.
#[derive(Default)]
pub struct Subscription {
    upkeep: Arc<Mutex<Upkeep>>,
    needed: Arc<Notify>,
}

#[derive(Default)]
struct Upkeep {
    task: Option<AbortHandle>,
    not_before: Moment,
    failures: u32,
}

impl Subscription {
    /// Subscribes anew if the server sees no subscription, unless it did so lately.
    /// Why that fails does not matter: waiters poll, and their requests report it.
    pub fn keep(
        &self,
        host: &Arc<dyn Host>,
        timeout: Duration,
        listener: Arc<dyn Listener>,
        seen: bool,
        open: impl FnOnce(Arc<dyn Listener>, Arc<Notify>) -> Opening,
    ) {
        let (mut upkeep, started) = (locked(&self.upkeep), host.now());
        if started < upkeep.not_before || (seen && upkeep.task.is_some()) {
            return self.needed.notify_one();
        }
        let (opening, clock) = (open(listener.clone(), self.needed.clone()), host.clone());
        let shared = self.upkeep.clone();
        let (job, task) = abortable(async move {
            let rest = match clock.by(started + timeout, opening).await {
                Some(Ok(messages)) => {
                    locked(&shared).failures = 0;
                    listener.resync();
                    messages.await;
                    None
                }
                Some(Err(fault)) if fault.cause.is_denial() => Some(AFTER_REFUSAL),
                _ => Some(AFTER_FAILURE * (1 << locked(&shared).failures.min(5))),
            };
            let mut upkeep = locked(&shared);
            upkeep.task = None;
            upkeep.not_before = started + rest.unwrap_or(AFTER_CLOSE).min(AFTER_REFUSAL);
            upkeep.failures += u32::from(rest.is_some());
            drop(upkeep);
            if rest.is_none() {
                listener.resync();
            }
        });
        upkeep.not_before = started + WHILE_RUNNING;
        upkeep.task.replace(task).inspect(AbortHandle::abort);
        host.spawn(Box::pin(job.map(drop)));
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        locked(&self.upkeep).task.take().inspect(AbortHandle::abort);
    }
}

/// Subscribes on a connection of its own.
pub async fn subscribe(
    endpoint: Arc<Endpoint>,
    listener: Arc<dyn Listener>,
    needed: Arc<Notify>,
) -> Result<Job, Fault> {
    let subscribe = redis::cmd("SUBSCRIBE").arg(listener.channel()).clone();
    let link = endpoint.connect(false, Some(listener)).await?;
    link.connection.ask(&subscribe).await?;
    Ok(Box::pin(async move {
        let (host, connection) = (&endpoint.access.host, &link.connection);
        let (mut heard, mut tested_at) = (connection.heard(), host.now());
        let mut closed = connection.closed();
        while let Either::Right(_) = select(&mut closed, pin!(needed.notified())).await {
            let now = host.now();
            if now < tested_at + TEST {
                continue;
            }
            // A subscribed connection cannot log in again, so it is replaced.
            let patience = endpoint.access.timeout / 2;
            if endpoint.is_time_to_reread(&link)
                && host.by(now + patience, endpoint.new_password(&link)).await.flatten().is_some()
            {
                return;
            }
            // The server goes on seeing a connection that a NAT has forgotten.
            let deadline = host.now() + patience;
            if connection.heard() == heard
                && host.by(deadline, connection.ask(&subscribe)).await.is_none()
            {
                return;
            }
            (heard, tested_at) = (connection.heard(), now);
        }
    }))
}
