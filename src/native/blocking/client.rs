//! The blocking client.

use std::fmt;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::lock::Lock;
use crate::error::{Error, Result};
use crate::facade::{self, Request};
use crate::native::call::Call;
use crate::native::fork::Local;
use crate::native::host::Driver;
use crate::native::session::{Session, Sessions};
use crate::rules::inspect::Info;
use crate::rules::monitor::{Counters, Event, MAX_EVENTS};
use crate::rules::options::Options;

/// The way to one Redis deployment. Share it: it is safe across threads and
/// `fork`, clones use the same connections, and its locks may outlive it.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Sessions>);

impl Client {
    /// Checks the URL. It connects on first use, and again whenever it must.
    pub fn open(url: &str) -> Result<Self> {
        Sessions::open(url, Driver::Callers).map(Self)
    }

    fn run<T: 'static, R: Request<T>>(
        &self,
        request: impl FnOnce(&facade::Client) -> Result<R>,
    ) -> Result<T> {
        let session = self.0.get()?;
        session.block_on(request(&session.client)?)
    }

    /// Takes an exclusive lock for `ttl`, waiting its turn for up to `wait`.
    /// [`Duration::ZERO`] tries once, and [`Duration::MAX`] has no limit.
    ///
    /// # Errors
    /// [`Busy`](crate::ErrorKind::Busy) if the lock is still held by then.
    pub fn acquire(&self, name: impl AsRef<[u8]>, ttl: Duration, wait: Duration) -> Result<Lock> {
        self.acquire_with(name, ttl, wait, &Options::new())
    }

    /// [`acquire`](Self::acquire) with renewal, a fence, sharing, re-entry or more names.
    pub fn acquire_with(
        &self,
        name: impl AsRef<[u8]>,
        ttl: Duration,
        wait: Duration,
        options: &Options,
    ) -> Result<Lock> {
        let lock = self.run(|client| client.acquire(name.as_ref(), ttl, wait, options))?;
        Ok(Lock::new(lock, self.0.get()?))
    }

    /// [`acquire_with`](Self::acquire_with) in a form that can be cancelled.
    /// The wait counts from now.
    pub fn start_acquire(
        &self,
        name: impl AsRef<[u8]>,
        ttl: Duration,
        wait: Duration,
        options: &Options,
    ) -> Result<Acquiring> {
        let session = self.0.get()?;
        Ok(Acquiring(Call::new(
            session,
            session.client.acquire(name.as_ref(), ttl, wait, options)?,
        )))
    }

    /// Takes over the lock that `token` holds, as from another process that
    /// [detached](Lock::detach) it. Of the options, it takes only renewal's.
    /// The handle has this one name, and no fence.
    ///
    /// # Errors
    /// [`Lost`](crate::ErrorKind::Lost) if the token does not hold the name.
    pub fn adopt(
        &self,
        name: impl AsRef<[u8]>,
        token: impl AsRef<[u8]>,
        options: &Options,
    ) -> Result<Lock> {
        let lock = self.run(|client| client.adopt(name.as_ref(), token.as_ref(), options))?;
        Ok(Lock::new(lock, self.0.get()?))
    }

    /// Says who holds a name, for how long, and how many wait for it.
    pub fn inspect(&self, name: impl AsRef<[u8]>) -> Result<Info> {
        self.run(|client| client.inspect(name.as_ref()))
    }

    /// Streams the held locks whose names start with `prefix`, in no order and
    /// now and then twice. Another library's lock cannot be told from other data:
    /// it is listed if it has waiters, and `foreign` adds every string with a ttl.
    pub fn list(&self, prefix: impl AsRef<[u8]>, foreign: bool) -> Result<List> {
        let session = self.0.get()?;
        let list = session.client.list(prefix.as_ref(), foreign);
        Ok(List { source: Local::new((list, session.clone())), failed: false })
    }

    /// Frees a lock whoever holds it, wakes the next waiter, and says whether it
    /// was held. Its holder finds out only when it next asks Redis.
    ///
    /// # Errors
    /// [`Invalid`](crate::ErrorKind::Invalid) for a key that is not recognisably
    /// a lock, unless `foreign` allows deleting it.
    pub fn force_release(&self, name: impl AsRef<[u8]>, foreign: bool) -> Result<bool> {
        self.run(|client| client.force_release(name.as_ref(), foreign))
    }

    /// Like [`force_release`](Self::force_release), but frees only what that
    /// [holder](crate::Holder) has. If it has nothing, nothing changes.
    pub fn force_release_holder(
        &self,
        name: impl AsRef<[u8]>,
        pid: u32,
        host: &str,
    ) -> Result<bool> {
        self.run(|client| client.force_release_holder(name.as_ref(), pid, host))
    }

    /// A channel of what happens to this client's locks in this process from now on.
    /// It holds 4096 events; later ones are dropped until there is room.
    pub fn observe(&self) -> Result<mpsc::Receiver<Event>> {
        let (sender, receiver) = mpsc::sync_channel(MAX_EVENTS);
        self.0.get()?.client.observe(Box::new(move |event| sender.try_send(event)));
        Ok(receiver)
    }

    /// What this client has done in this process.
    pub fn counters(&self) -> Counters {
        self.0.counters()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("Client", f)
    }
}

/// An acquire that is under way. Dropping it cancels it and leaves nothing held.
#[must_use = "an acquire advances only while it is waited for"]
pub struct Acquiring(Call<facade::Lock>);

impl Acquiring {
    /// Advances the acquire for up to `limit`, and gives `None` if it is not done.
    /// It keeps its place in the queue between two calls, but others may pass it
    /// after a gap of more than half a second. A client has at most 512 acquire
    /// requests under way, and those of calls that nobody waits for stay so.
    pub fn wait(&mut self, limit: Duration) -> Result<Option<Lock>> {
        let Some(offer) = self.0.wait(limit)? else { return Ok(None) };
        Ok(Some(Lock::new(offer.accept()?, self.0.session())))
    }
}

impl fmt::Debug for Acquiring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acquiring").finish_non_exhaustive()
    }
}

/// The locks that [`Client::list`] finds. It ends after an error.
pub struct List {
    source: Local<(facade::List, Arc<Session>)>,
    failed: bool,
}

impl List {
    pub(crate) fn source(&self) -> Result<&(facade::List, Arc<Session>)> {
        self.source.get().ok_or_else(|| Error::invalid("this list belongs to the parent process"))
    }

    pub(crate) fn step(&self) -> Result<Option<Info>> {
        let (list, session) = self.source()?;
        Ok(session.block_on(list.next(1)?)?.pop())
    }
}

impl Iterator for List {
    type Item = Result<Info>;

    fn next(&mut self) -> Option<Result<Info>> {
        let next = if self.failed { Ok(None) } else { self.step() };
        self.failed |= next.is_err();
        next.transpose()
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("List").finish_non_exhaustive()
    }
}
