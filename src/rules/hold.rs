//! What an acquire returns: a handle of one lease for each of its names.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{FutureExt, join_all};

use super::adopt::adopt;
use super::claim::state::Fact::Promised;
use super::context::Context;
use super::deadlines::Deadlines;
use super::inspect::Kind;
use super::keys::Keys;
use super::lease::conversion;
use super::lease::handle::Handle;
use super::locker::Locker;
use super::monitor::{Event, EventKind};
use super::names::Names;
use super::offer::Offer;
use super::options::Options;
use super::want::{Mode, Ttl, Want, check_token, renewal_after_adoption};
use crate::error::{Error, ErrorKind, Outlook, Result};
use crate::host::{Moment, locked};

/// How often an acquire starts, if it keeps losing names that it already had.
const MAX_ROUNDS: u32 = 3;

/// One of a lock's names, as a store that checks fences needs it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Key {
    /// The whole key in Redis: the client's prefix, and then the name.
    pub key: Vec<u8>,
    /// The name's present fence, if the lock asked for one. It is above the lock's own
    /// once the owner has re-entered this name together with others.
    pub fence: Option<u64>,
}

/// Dropping it releases its locks in the background, unless it is detached.
pub struct Hold {
    context: Arc<Context>,
    first: Arc<Keys>,
    label: Option<Arc<[u8]>>,
    handles: Vec<Handle>,
    /// 0 is none. A forked child reads it, so it takes no lock.
    fence: AtomicU64,
    since: Moment,
    released: AtomicBool,
    /// Observers have not yet been told how it ended.
    open: AtomicBool,
}

impl Hold {
    /// Validates at once, and acquires when the future is polled. Dropping the
    /// future or its offer cancels the acquire and leaves nothing held.
    pub fn acquire(
        locker: &Arc<Locker>,
        name: &[u8],
        ttl: Duration,
        wait: Duration,
        options: &Options,
    ) -> Result<impl Future<Output = Result<Offer<Self>>> + Send + use<>> {
        let want = Want::new(&locker.context.settings, name, ttl, options)?;
        let (locker, time) = (locker.clone(), Deadlines::new(&locker.context, wait));
        Ok(async move {
            let Context { monitor, host, .. } = &*locker.context;
            let gathered = Self::gather(Names { locker: &locker, want: &want, time }).await;
            let (now, at_least) = (host.now(), want.at_least);
            let waited = now.saturating_sub(time.start);
            let hold = monitor.count(gathered).inspect_err(|error| {
                if error.kind() == ErrorKind::Busy {
                    let (name, label) = (want.first.name(), want.label.as_deref());
                    monitor.report(|| Event::new(EventKind::Busy, name, label, waited));
                }
            })?;
            Ok(Offer::new(move || {
                hold.context.monitor.acquired.add(1);
                hold.report(EventKind::Acquired, || waited);
                Ok(hold.opened(now, at_least))
            }))
        })
    }

    /// Validates at once, and takes over the lock when the future is polled. Dropping the
    /// future or its offer leaves the lock as it is.
    pub fn adopt(
        locker: &Arc<Locker>,
        name: &[u8],
        token: &[u8],
        options: &Options,
    ) -> Result<impl Future<Output = Result<Offer<Self>>> + Send + use<>> {
        check_token(token)?;
        let (renew_for, unattended) = (renewal_after_adoption(options)?, options.unattended);
        let (context, token) = (locker.context.clone(), token.to_vec());
        let keys = Arc::new(Keys::new(&context.settings.prefix, name)?);
        Ok(async move {
            let offer = context.monitor.count(adopt(&context, &keys, token, unattended).await)?;
            Ok(offer.map(move |(grant, upgrade)| {
                let mut hold = Self::new(&context, keys, grant.claim.terms.label.clone());
                let handle = Handle::adopted(grant, upgrade);
                handle.renew_for(renew_for);
                hold.handles.push(handle);
                hold.opened(context.host.now(), Duration::ZERO)
            }))
        })
    }

    fn new(context: &Arc<Context>, first: Arc<Keys>, label: Option<Arc<[u8]>>) -> Self {
        Self {
            context: context.clone(),
            first,
            label,
            handles: Vec::with_capacity(1),
            fence: AtomicU64::new(0),
            since: Moment::ZERO,
            released: AtomicBool::new(false),
            open: AtomicBool::new(false),
        }
    }

    /// Only a hold that its caller gets keeps its names for `at_least`.
    fn opened(mut self, since: Moment, at_least: Duration) -> Self {
        (self.since, *self.open.get_mut()) = (since, true);
        if !at_least.is_zero() {
            let until = self.since + at_least;
            self.handles.iter().for_each(|handle| handle.claim().record(Promised { until }));
        }
        self
    }

    async fn gather(names: Names<'_>) -> Result<Self> {
        let (context, want) = (&names.locker.context, names.want);
        let mut rounds = 0;
        loop {
            let mut hold = Self::new(context, want.first.clone(), want.label.clone());
            let Err(error) = hold.fill(names).await else { return Ok(hold) };
            let may_repeat = hold.handles.iter().any(Handle::is_re_entry)
                || context.host.now() < names.time.wait_until;
            // The owner believes that it holds that name, and must learn otherwise.
            let owner_lost = hold.handles.iter().any(|it| it.is_re_entry() && it.is_gone());
            if error.outlook == Outlook::Permanent && !hold.handles.is_empty() {
                Box::pin(context.host.by(Deadlines::retreat(context), hold.release())).await;
            }
            // A name that was lost while the others were awaited starts it all again.
            if error.kind() != ErrorKind::Lost || owner_lost {
                return Err(error);
            }
            rounds += 1;
            if rounds == MAX_ROUNDS || !may_repeat || context.host.now() >= names.time.end {
                let why = "the acquire could not be completed; the ttl may be too short";
                return Err(Error::unavailable(Outlook::Permanent, format!("{why}: {error}")));
            }
        }
    }

    /// Takes the names, and then gives them all one ttl and one fence.
    async fn fill(&mut self, names: Names<'_>) -> Result<()> {
        let Names { want, time, .. } = names;
        names.take_all(&mut self.handles).await?;
        let several = self.handles.len() > 1;
        if several || want.renew_for.is_some() {
            self.handles.iter().for_each(|handle| handle.renew_for(want.renew_for));
        }
        if several && want.renew_for.is_some() {
            // The other names are no use once one is lost.
            let all = Vec::from_iter(
                self.handles.iter().map(|it| (Arc::downgrade(&it.lease), it.number)),
            );
            self.on_loss(move |_| {
                for (lease, number) in all {
                    lease.upgrade().inspect(|lease| lease.stop_renewal(number));
                }
            });
        }
        if several || self.handles[0].is_re_entry() {
            let (ttl, at_least, deadline) = (want.ttl, want.at_least, time.request(&self.context));
            Box::pin(self.on_each(|it| it.lease.lengthen(ttl, at_least, deadline))).await?;
        }
        if want.fence {
            // One fence for all names, stored where the next holder will look.
            let fence = self.handles.iter().map(Handle::fence).max().unwrap_or(0);
            if several || self.context.settings.nodes > 1 {
                let deadline = time.request(&self.context);
                Box::pin(self.on_each(|it| it.lease.raise_fence(fence, deadline))).await?;
            }
            *self.fence.get_mut() = fence;
        }
        self.remaining().map(drop)
    }

    /// Runs on every name at once. A loss outranks any other error.
    async fn on_each<'a, F>(&'a self, work: impl Fn(&'a Handle) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>> + Send + 'a,
    {
        if let [handle] = &self.handles[..] {
            return work(handle).await;
        }
        let all = Vec::from_iter(self.handles.iter().map(|handle| work(handle).boxed()));
        let errors = join_all(all).await.into_iter().filter_map(Result::err);
        errors.min_by_key(|error| error.kind() != ErrorKind::Lost).map_or(Ok(()), Err)
    }

    pub fn name(&self) -> &[u8] {
        self.first.name()
    }

    pub fn token(&self) -> &[u8] {
        let first =
            self.handles.iter().map(Handle::claim).find(|claim| claim.terms.keys == self.first);
        first.map_or(&[], |claim| claim.token())
    }

    pub fn fence(&self) -> Option<u64> {
        Some(self.fence.load(SeqCst)).filter(|&fence| fence > 0)
    }

    /// Sorted by key.
    pub fn keys(&self) -> Vec<Key> {
        let key = |handle: &Handle| Key {
            key: handle.claim().terms.keys.lock().to_vec(),
            fence: self.fence().map(|_| handle.fence()),
        };
        self.handles.iter().map(key).collect()
    }

    /// Exclusive if it now has every name to itself, and otherwise shared.
    pub fn kind(&self) -> Kind {
        let alone = self.handles.iter().all(|handle| handle.mode() == Mode::Exclusive);
        if alone { Kind::Exclusive } else { Kind::Shared }
    }

    /// How long every name is still valid, or why one is not. It sends nothing.
    pub fn remaining(&self) -> Result<Duration> {
        self.handles
            .iter()
            .try_fold(Duration::MAX, |least, handle| Ok(least.min(handle.remaining()?)))
    }

    pub async fn check(&self) -> Result<()> {
        self.remaining()?;
        self.context.monitor.count(self.on_each(|handle| handle.lease.check()).await)
    }

    pub async fn extend(&self, ttl: Duration) -> Result<()> {
        let ttl = Ttl::new(ttl, &self.context.settings)?;
        self.remaining()?;
        self.context.monitor.count(self.on_each(|handle| handle.extend(ttl)).await)
    }

    /// Makes a share exclusive once it is the only one. The wait counts from the first poll.
    /// Dropping the future or its offer leaves it a share.
    pub async fn upgrade(self: Arc<Self>, wait: Duration) -> Result<Offer<()>> {
        let (handle, time) = (self.only_handle()?, Deadlines::new(&self.context, wait));
        let grant = self.context.monitor.count(conversion::bid_for_upgrade(handle, time).await)?;
        Ok(Offer::new(move || {
            let handle = self.only_handle()?;
            grant.map_or(Ok(()), |grant| conversion::take_upgrade(handle, grant))?;
            if self.fence().is_some() {
                self.fence.fetch_max(handle.fence(), SeqCst);
            }
            Ok(())
        }))
    }

    /// Makes an exclusive hold a share. It counts as one from now on, even after a failure.
    pub async fn downgrade(&self) -> Result<()> {
        self.context.monitor.count(conversion::downgrade(self.only_handle()?).await)
    }

    fn only_handle(&self) -> Result<&Handle> {
        match &self.handles[..] {
            [handle] => Ok(handle),
            _ => Err(Error::invalid("only a hold of one name can be upgraded or downgraded")),
        }
    }

    /// May be repeated after a failure. After a success it does nothing.
    pub async fn release(&self) -> Result<()> {
        if self.released.load(SeqCst) {
            return Ok(());
        }
        let result = self.context.monitor.count(self.on_each(Handle::release).await);
        self.released.fetch_or(result.is_ok(), SeqCst);
        self.close(|| !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Lost));
        result
    }

    /// Tells observers of its release, once. A lease tells of its own loss.
    fn close(&self, is_released: impl FnOnce() -> bool) {
        if self.open.swap(false, SeqCst) && is_released() {
            self.report(EventKind::Released, || self.context.host.now().saturating_sub(self.since));
        }
    }

    fn report(&self, kind: EventKind, took: impl FnOnce() -> Duration) {
        let (name, label) = (self.name(), self.label.as_deref());
        self.context.monitor.report(|| Event::new(kind, name, label, took()));
    }

    /// Stops renewal, and lets the lock outlive this handle.
    pub fn detach(&self) {
        self.handles.iter().for_each(Handle::detach);
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub fn stop_renewal(&self) {
        self.handles.iter().for_each(|handle| handle.lease.stop_renewal(handle.number));
    }

    /// Whether dropping this handle would release a lock that is still valid.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn releases_on_drop(&self) -> bool {
        !self.released.load(SeqCst)
            && self.handles.iter().all(Handle::ends_well)
            && self.remaining().is_ok()
    }

    /// Calls `watcher` once, when any name is lost, or drops it at release.
    /// It runs on whichever thread notices, so it must be quick.
    pub fn on_loss(&self, watcher: impl FnOnce(Error) + Send + 'static) {
        let once = Arc::new(Mutex::new(Some(watcher)));
        for handle in self.handles.iter() {
            let once = once.clone();
            handle.watch(Box::new(move |error| {
                // Unlocked first: the watcher may find another name lost, and so come back here.
                let watcher = locked(&once).take();
                if let Some(watcher) = watcher {
                    watcher(error);
                }
            }));
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.close(|| self.handles.iter().all(Handle::ends_well));
    }
}
