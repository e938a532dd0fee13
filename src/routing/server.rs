//! One server: its connections, made on demand and replaced when they go stale.

use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, Shared, select};
use redis::{Cmd, Value};
use tokio::sync::Semaphore;

use super::endpoint::{Access, Endpoint, Link};
use super::fault::{Cause, Fault, Reply};
use super::node::{Listener, Node, Request};
use super::subscription::{Subscription, subscribe};
use crate::host::{Address, Host, Moment, locked};

/// `WAIT` blocks its connection, so each write that needs it borrows one.
const MAX_SPARES: usize = 128;
/// A new connection has this long to answer before it is replaced, however short its
/// requests' deadlines: reconnecting faster would keep an overloaded server down.
const FIRST_ANSWER: Duration = Duration::from_secs(1);

/// A connection that callers share, from the moment that one asks for it.
struct Dial {
    started: Moment,
    link: Shared<BoxFuture<'static, Result<Arc<Link>, Fault>>>,
}

impl Dial {
    fn link(&self) -> Option<&Arc<Link>> {
        self.link.peek()?.as_ref().ok()
    }
}

#[derive(Default)]
struct Pool {
    shared: Option<Arc<Dial>>,
    /// One is free while nobody else has a reference to it.
    spares: Vec<Arc<Link>>,
    /// Tries whether a new connection does better than a silent one.
    rival: Weak<Dial>,
}

pub struct Server {
    pub endpoint: Arc<Endpoint>,
    pool: Mutex<Pool>,
    spare_permits: Semaphore,
    subscription: Subscription,
}

impl Server {
    pub fn new(address: Address, access: Access) -> Arc<Self> {
        Arc::new(Self {
            endpoint: Arc::new(Endpoint::new(address, access)),
            pool: Mutex::default(),
            spare_permits: Semaphore::new(MAX_SPARES),
            subscription: Subscription::default(),
        })
    }

    fn host(&self) -> &(dyn Host + 'static) {
        &*self.endpoint.access.host
    }

    /// Sends a command that changes nothing, within the client's timeout.
    pub async fn query(&self, command: &Cmd) -> Reply {
        let deadline = self.host().now() + self.endpoint.access.timeout;
        let request = Request { slot: 0, command, deadline, replicate_if: None };
        match self.exchange(request, false).await {
            Err(fault) if fault.cause == Cause::Dropped => self.exchange(request, false).await,
            reply => reply,
        }
    }

    /// `asking` follows a Cluster's ASK redirection.
    pub async fn exchange(&self, request: Request<'_>, asking: bool) -> Reply {
        let replicate_if = request.replicate_if.filter(|_| self.endpoint.access.replicas > 0);
        let connect = async {
            let (link, permit) = match replicate_if {
                None => (self.shared().await, None),
                Some(_) => {
                    let permit = self.spare_permits.acquire().await;
                    (Box::pin(self.spare()).await, Some(permit))
                }
            };
            // Short of descriptors or of the server's connections, any will do.
            link.or_else(|fault| self.any_open().ok_or(fault)).map(|link| (link, permit))
        };
        let late = || Err(self.endpoint.too_slow_to_connect());
        let (link, _permit) =
            self.host().by(request.deadline, connect).await.unwrap_or_else(late)?;

        let mut reply = self.watch(&link, request, asking).await;
        if replicate_if.is_some_and(|test| reply.as_ref().is_ok_and(test)) {
            reply = Box::pin(self.await_replicas(&link, request.deadline)).await.and(reply);
        }
        if let Err(fault) = &reply
            && fault.cause.verdict().stale
            && !self.is_new(&link)
        {
            self.discard(&link);
        }
        reply
    }

    fn is_new(&self, link: &Link) -> bool {
        let started = || locked(&self.pool).shared.as_ref().map(|dial| dial.started);
        link.connection.heard() == 0
            && started().is_some_and(|started| self.host().now() < started + FIRST_ANSWER)
    }

    /// Sends, and gives up on a connection that stays silent while a new one is answered,
    /// as after a NAT has forgotten it. A server that is only slow is waited for.
    async fn watch(&self, link: &Arc<Link>, request: Request<'_>, asking: bool) -> Reply {
        let (now, heard) = (self.host().now(), link.connection.heard());
        let mut reply = pin!(self.endpoint.send(link, request.command, asking));
        let patience = now + request.deadline.saturating_sub(now) / 3;
        if let Some(reply) = self.host().by(patience, &mut reply).await {
            return reply;
        }
        let rest = async {
            match select(reply, Box::pin(self.replace_if_silent(link, heard))).await {
                Either::Left((reply, _)) => reply,
                Either::Right(((), reply)) => reply.await,
            }
        };
        self.host().by(request.deadline, rest).await.unwrap_or_else(|| Err(self.timed_out()))
    }

    async fn replace_if_silent(&self, link: &Arc<Link>, heard: u64) {
        let is_silent = || link.connection.heard() == heard;
        if !is_silent() || self.is_new(link) {
            return;
        }
        let rival = {
            let mut pool = locked(&self.pool);
            let pending = pool.rival.upgrade().filter(|rival| rival.link.peek().is_none());
            let rival = pending.unwrap_or_else(|| self.dial(true));
            pool.rival = Arc::downgrade(&rival);
            rival
        };
        let answered = rival.link.clone().await.is_ok();
        self.host().catch_up().await;
        if answered && is_silent() {
            link.connection.close("it stayed silent while a new connection was answered");
            self.discard(link);
            locked(&self.pool).shared = Some(rival);
        }
    }

    fn timed_out(&self) -> Fault {
        self.endpoint.fault(Cause::TimedOut, "timed out waiting for a reply")
    }

    async fn await_replicas(&self, link: &Link, deadline: Moment) -> Result<(), Fault> {
        // Half of the time left, so that its answer comes before the deadline.
        let left: Duration = deadline.saturating_sub(self.host().now());
        let (needed, millis) = (self.endpoint.access.replicas, left.as_millis() as u64 / 2 + 1);
        let reply = link.connection.ask(redis::cmd("WAIT").arg(needed).arg(millis));
        let what = match self.host().by(deadline, reply).await.ok_or_else(|| self.timed_out())? {
            Ok(Value::Int(count)) if count >= needed.into() => return Ok(()),
            Ok(Value::Int(count)) => {
                format!("only {count} of the {needed} replicas needed confirmed within {millis} ms")
            }
            Ok(_) => "WAIT for the replicas gave no count".to_owned(),
            Err(fault) if fault.cause.verdict().in_doubt => return Err(fault),
            Err(fault) => format!("WAIT for the replicas failed: {}", fault.text),
        };
        Err(self.endpoint.fault(Cause::Unreplicated, what))
    }

    async fn shared(&self) -> Result<Arc<Link>, Fault> {
        loop {
            let dial = {
                let Pool { shared, spares, .. } = &mut *locked(&self.pool);
                shared.get_or_insert_with(|| self.dial(!spares.is_empty())).clone()
            };
            match dial.link() {
                Some(link) if self.endpoint.is_open(link).await => return Ok(link.clone()),
                // An older one was left by calls that have ended, and its news is stale.
                None if dial.link.peek().is_none()
                    && self.host().now() < dial.started + self.endpoint.access.timeout =>
                {
                    return dial.link.clone().await;
                }
                _ => drop(locked(&self.pool).shared.take_if(|other| Arc::ptr_eq(other, &dial))),
            }
        }
    }

    fn dial(&self, prove: bool) -> Arc<Dial> {
        let endpoint = self.endpoint.clone();
        let link = async move { endpoint.connect(prove, None).await.map(Arc::new) };
        Arc::new(Dial { started: self.host().now(), link: link.boxed().shared() })
    }

    async fn spare(&self) -> Result<Arc<Link>, Fault> {
        loop {
            let free = {
                let spares = &mut locked(&self.pool).spares;
                // One that still owes a reply is blocked in the WAIT of a cancelled call.
                spares.retain(|link| Arc::strong_count(link) > 1 || link.connection.is_idle());
                spares.iter().find(|link| Arc::strong_count(link) == 1).cloned()
            };
            match free {
                Some(link) if self.endpoint.is_open(&link).await => return Ok(link),
                Some(link) => self.discard(&link),
                None => break,
            }
        }
        let link = Arc::new(self.endpoint.connect(true, None).await?);
        locked(&self.pool).spares.push(link.clone());
        Ok(link)
    }

    fn any_open(&self) -> Option<Arc<Link>> {
        let pool = locked(&self.pool);
        let all = pool.spares.iter().chain(pool.shared.as_ref().and_then(|dial| dial.link()));
        let open = all.filter(|link| link.connection.is_open());
        open.min_by_key(|link| Arc::strong_count(link)).cloned()
    }

    /// Requests that are under way keep the connection until they end. Idle ones go
    /// with it, since what spoilt it has probably spoilt them.
    fn discard(&self, link: &Arc<Link>) {
        let mut pool = locked(&self.pool);
        pool.shared.take_if(|dial| dial.link().is_some_and(|other| Arc::ptr_eq(other, link)));
        pool.spares.retain(|other| !Arc::ptr_eq(other, link) && Arc::strong_count(other) > 1);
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
