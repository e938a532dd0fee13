//! One server: a request's way there and back, and how long it is waited for.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, select};
use redis::{Cmd, Value};

use super::endpoint::{Access, Endpoint, Link};
use super::fault::{Cause, Fault, Reply};
use super::node::{Listener, Node, Request};
use super::pool::Pool;
use super::subscription::{Subscription, subscribe};
use crate::host::{Address, Host, Limit, locked};

/// A shorter pause is no sign of a silent connection, however little time a request has.
const MIN_PATIENCE: Duration = Duration::from_millis(50);

pub struct Server {
    pub endpoint: Arc<Endpoint>,
    pool: Arc<Pool>,
    subscription: Subscription,
}

impl Server {
    pub fn new(address: Address, access: Access) -> Arc<Self> {
        let endpoint = Arc::new(Endpoint::new(address, access));
        let pool = Pool::new(endpoint.clone());
        Arc::new(Self { endpoint, pool, subscription: Subscription::default() })
    }

    fn host(&self) -> &(dyn Host + 'static) {
        &*self.endpoint.access.host
    }

    /// Sends a command that changes nothing, within the client's timeout.
    pub async fn query(&self, command: &Cmd) -> Reply {
        let deadline = self.host().now() + self.endpoint.access.timeout;
        let request = Request::query(command, deadline);
        match self.exchange(request, false).await {
            Err(fault) if fault.cause == Cause::Dropped => self.exchange(request, false).await,
            reply => reply,
        }
    }

    /// `asking` follows a Cluster's ASK redirection.
    pub async fn exchange(&self, request: Request<'_>, asking: bool) -> Reply {
        let Access { replicas, timeout, ref reprieve, .. } = self.endpoint.access;
        let replicate_if = request.replicate_if.filter(|_| replicas > 0);
        let now = self.host().now();
        // The rest of a call whose earlier request was overslept, such as the one after NOSCRIPT.
        let deadline = match request.deadline <= now {
            true => request.deadline.max(*locked(reprieve)),
            false => request.deadline,
        };
        let mut connecting = Limit::new(now, deadline.min(now + timeout));
        let link =
            self.host().within(&mut connecting, self.pool.link(replicate_if.is_some())).await;
        let link = link.ok_or_else(|| self.endpoint.too_slow_to_connect().after(&connecting))??;

        let mut limit = Limit::new(now, deadline.max(connecting.end));
        let (heard, mut written) = (link.connection.heard(), None);
        let send = async {
            link.connection.caught_up().await;
            let reply = self.endpoint.send(&link, request, asking);
            written = Some(link.connection.sent());
            reply.await
        };
        let reply = match (self.watch(&link, send, &mut limit).await, written) {
            (Some(Ok(value)), Some(written)) if replicate_if.is_some_and(|test| test(&value)) => {
                Box::pin(self.await_replicas(&link, written, &mut limit)).await.map(|()| value)
            }
            (Some(reply), _) => reply,
            (None, Some(_)) => Err(self.fault(Cause::TimedOut, "timed out waiting for a reply")),
            (None, None) => Err(self.fault(Cause::Backlog, "timed out behind unanswered requests")),
        };
        let ended = self.host().now();
        if limit.excuse(ended) || limit.end > deadline {
            *locked(reprieve) = limit.end;
        }
        reply.map_err(|fault| {
            let is_stale = match fault.cause {
                // While replies keep arriving it is only slow, and a new one would be no quicker.
                Cause::TimedOut | Cause::Backlog => {
                    ended >= now + timeout / 2 && self.pool.is_silent(&link, heard)
                }
                cause => cause.verdict().stale,
            };
            if is_stale {
                self.pool.discard(&link);
            }
            fault.after(&limit)
        })
    }

    fn fault(&self, cause: Cause, what: impl std::fmt::Display) -> Fault {
        self.endpoint.fault(cause, what)
    }

    /// Awaits a reply. Whenever a third of the request's time has passed with no word from
    /// the server, it tries whether a new connection does better.
    async fn watch(
        &self,
        link: &Arc<Link>,
        reply: impl Future<Output = Reply>,
        limit: &mut Limit,
    ) -> Option<Reply> {
        let (host, now) = (self.host(), self.host().now());
        let (mut reply, mut heard) = (pin!(reply), link.connection.heard());
        let third = limit.end.saturating_sub(now).min(self.endpoint.access.timeout) / 3;
        if let Some(reply) = host.by(now + third, &mut reply).await {
            return Some(reply);
        }
        let guard = Box::pin(async {
            host.sleep(MIN_PATIENCE.saturating_sub(third)).await;
            loop {
                self.pool.replace_if_silent(link, heard).await;
                heard = link.connection.heard();
                host.sleep(third.max(MIN_PATIENCE)).await;
            }
        });
        host.within(limit, async { select(reply, guard).await.factor_first().0 }).await
    }

    /// Returns once the replicas have the first `written` commands of `link`.
    async fn await_replicas(
        &self,
        link: &Arc<Link>,
        mut written: u64,
        limit: &mut Limit,
    ) -> Result<(), Fault> {
        let (Access { replicas: needed, timeout, .. }, now) =
            (&self.endpoint.access, self.host().now());
        // Half of the time left, so that its answer comes before the deadline.
        let span = limit.end.saturating_sub(now).min(*timeout) / 2;
        let (give_up, millis) = (now + span, span.as_millis() + 1);
        let what = loop {
            let times = (self.host().now(), give_up);
            let wait = link.waits.covering(&link.connection, written, *needed, times);
            match self.watch(link, wait.reply, limit).await {
                Some(Ok(Value::Int(count))) if count >= (*needed).into() => return Ok(()),
                // It was sent for a write with less time.
                Some(Ok(Value::Int(_))) if wait.ends.max(self.host().now()) < give_up => {
                    written = wait.covers + 1;
                }
                Some(Ok(Value::Int(count))) => {
                    break format!(
                        "only {count} of the {needed} replicas needed confirmed within {millis} ms"
                    );
                }
                Some(Ok(_)) => break "WAIT for the replicas gave no count".to_owned(),
                Some(Err(fault)) if fault.cause.verdict().in_doubt => return Err(fault),
                Some(Err(fault)) => break format!("WAIT for the replicas failed: {}", fault.text),
                None if wait.ends > give_up => {
                    break format!("the {needed} replicas needed did not confirm in time");
                }
                None => return Err(self.fault(Cause::TimedOut, "timed out waiting for replicas")),
            }
        };
        Err(self.fault(Cause::Unreplicated, what))
    }
}

impl Node for Server {
    fn send<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Reply> {
        Box::pin(self.exchange(request, false))
    }

    fn listen(&self, _slot: u16, listener: Arc<dyn Listener>, seen: bool) {
        let Access { host, timeout, .. } = &self.endpoint.access;
        self.subscription.keep(host, *timeout, listener, seen, |listener, needed| {
            Box::pin(subscribe(self.endpoint.clone(), listener, needed))
        });
    }
}
