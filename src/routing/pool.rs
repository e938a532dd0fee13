//! The connections to one server: made on demand, and replaced when they go stale.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use super::endpoint::{Endpoint, Link};
use super::fault::Fault;
use crate::host::{Host, Moment, locked};

/// `WAIT` blocks its connection, so writes that need it go on spares. They share one until
/// it is blocked, which is why so few serve any number of writes.
const MAX_SPARES: usize = 4;
/// All spares but one are closed once they have not been used for this long.
const IDLE: Duration = Duration::from_secs(2);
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

    /// It is connected, and no request has it.
    fn is_idle(&self) -> bool {
        self.link().is_some_and(|link| Arc::strong_count(link) == 1)
    }
}

#[derive(Default)]
struct Dials {
    shared: Option<Arc<Dial>>,
    spares: Vec<Arc<Dial>>,
    /// Tries whether a new connection does better than a silent one.
    rival: Weak<Dial>,
    /// A look for idle spares is scheduled.
    trimming: bool,
}

impl Dials {
    fn remove(&mut self, is_it: impl Fn(&Arc<Dial>) -> bool) {
        self.shared.take_if(|dial| is_it(dial));
        self.spares.retain(|dial| !is_it(dial));
    }
}

pub struct Pool {
    endpoint: Arc<Endpoint>,
    dials: Mutex<Dials>,
}

impl Pool {
    pub fn new(endpoint: Arc<Endpoint>) -> Arc<Self> {
        Arc::new(Self { endpoint, dials: Mutex::default() })
    }

    fn host(&self) -> &(dyn Host + 'static) {
        &*self.endpoint.access.host
    }

    /// With `for_wait`, a connection that `WAIT` may block.
    pub async fn link(self: &Arc<Self>, for_wait: bool) -> Result<Arc<Link>, Fault> {
        loop {
            let dial = if for_wait { self.spare() } else { self.shared() };
            match dial.link() {
                Some(link) if self.endpoint.is_open(link).await => return Ok(link.clone()),
                None if self.is_pending(&dial) => {
                    // Short of descriptors or of the server's connections, any will do.
                    return dial.link.clone().await.or_else(|fault| self.any_open().ok_or(fault));
                }
                _ => locked(&self.dials).remove(|other| Arc::ptr_eq(other, &dial)),
            }
        }
    }

    /// An older one was left by calls that have ended, and its news is stale.
    fn is_pending(&self, dial: &Dial) -> bool {
        dial.link.peek().is_none()
            && self.host().now() < dial.started + self.endpoint.access.timeout
    }

    fn dial(&self, prove: bool) -> Arc<Dial> {
        let endpoint = self.endpoint.clone();
        let link = async move { endpoint.connect(prove, None).await.map(Arc::new) };
        Arc::new(Dial { started: self.host().now(), link: link.boxed().shared() })
    }

    fn shared(&self) -> Arc<Dial> {
        let Dials { shared, spares, .. } = &mut *locked(&self.dials);
        shared.get_or_insert_with(|| self.dial(!spares.is_empty())).clone()
    }

    /// One that is not blocked, or else a new one, or else the next to be free.
    fn spare(self: &Arc<Self>) -> Arc<Dial> {
        let (dials, now) = (&mut *locked(&self.dials), self.host().now());
        let blocked_until = |dial: &Dial| dial.link().and_then(|link| link.blocked_until(now));
        let best = dials.spares.iter().min_by_key(|it| (blocked_until(it), it.link().is_none()));
        if let Some(best) = best
            && (blocked_until(best).is_none() || dials.spares.len() == MAX_SPARES)
        {
            return best.clone();
        }
        let dial = self.dial(true);
        dials.spares.push(dial.clone());
        self.trim_later(dials);
        dial
    }

    fn trim_later(self: &Arc<Self>, dials: &mut Dials) {
        if dials.spares.len() > 1 && !std::mem::replace(&mut dials.trimming, true) {
            let pool = Arc::downgrade(self);
            let trim = async move { drop(pool.upgrade().inspect(Self::trim)) };
            self.host().schedule(self.host().now() + IDLE, Box::pin(trim));
        }
    }

    fn trim(self: &Arc<Self>) {
        let (dials, now) = (&mut *locked(&self.dials), self.host().now());
        let is_needed = |dial: &Dial| match dial.link() {
            Some(link) => !dial.is_idle() || now < link.used_at() + IDLE,
            None => self.is_pending(dial),
        };
        let mut is_first = true;
        dials.spares.retain(|dial| std::mem::take(&mut is_first) || is_needed(dial));
        dials.trimming = false;
        self.trim_later(dials);
    }

    fn any_open(&self) -> Option<Arc<Link>> {
        let (dials, now) = (locked(&self.dials), self.host().now());
        let all = dials.spares.iter().chain(&dials.shared).filter_map(|dial| dial.link());
        let open = all.filter(|link| link.connection.is_open());
        open.min_by_key(|link| link.blocked_until(now)).cloned()
    }

    fn is_new(&self, link: &Link) -> bool {
        let started = || locked(&self.dials).shared.as_ref().map(|dial| dial.started);
        link.connection.heard() == 0
            && started().is_some_and(|started| self.host().now() < started + FIRST_ANSWER)
    }

    /// Whether nothing has come since `heard`, although `WAIT` does not block it.
    pub fn is_silent(&self, link: &Link, heard: u64) -> bool {
        link.connection.heard() == heard && link.blocked_until(self.host().now()).is_none()
    }

    /// Closes a connection that stays silent while a new one is answered, as after a NAT
    /// has forgotten it. A server that is only slow answers the old one first.
    pub async fn replace_if_silent(&self, link: &Arc<Link>, heard: u64) {
        if !self.is_silent(link, heard) || self.is_new(link) {
            return;
        }
        let rival = {
            let mut dials = locked(&self.dials);
            let pending = dials.rival.upgrade().filter(|rival| self.is_pending(rival));
            let rival = pending.unwrap_or_else(|| self.dial(true));
            dials.rival = Arc::downgrade(&rival);
            rival
        };
        let limit = rival.started + self.endpoint.access.timeout;
        let answer = self.host().by(limit, rival.link.clone()).await;
        self.host().catch_up().await;
        if matches!(answer, Some(Ok(_))) && self.is_silent(link, heard) {
            link.connection.close("it stayed silent while a new connection was answered");
            self.discard(link);
            locked(&self.dials).shared = Some(rival);
        }
    }

    /// Requests that are under way keep the connection until they end. Idle spares go
    /// with it, since what spoilt it has probably spoilt them.
    pub fn discard(&self, link: &Arc<Link>) {
        if !self.is_new(link) {
            let mut dials = locked(&self.dials);
            dials.remove(|dial| dial.link().is_some_and(|other| Arc::ptr_eq(other, link)));
            dials.spares.retain(|dial| !dial.is_idle());
        }
    }
}
