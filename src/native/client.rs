//! The blocking client.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{fmt, vec};

use super::call::{Acquiring, Call, Value};
use super::fork::{Local, PerProcess};
use super::handle::Lock;
use super::session::Session;
use crate::error::{Error, Result};
use crate::host::locked;
use crate::routing::url::Config;
use crate::rules::force::{Target, force_release};
use crate::rules::hold::Hold;
use crate::rules::inspect::{Info, inspect};
use crate::rules::list::Listing;
use crate::rules::monitor::{Counters, Event, MAX_EVENTS, Observer};
use crate::rules::options::Options;

/// The way to one Redis deployment. Share it: it is safe across threads and
/// `fork`, clones use the same connections, and its locks may outlive it.
#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    config: Config,
    session: PerProcess<Arc<Session>>,
}

impl Client {
    /// Checks the URL. It connects on first use, and again whenever it must.
    pub fn open(url: &str) -> Result<Self> {
        let config = Config::parse(url)?;
        if let Some(tls) = &config.tls {
            tls.connector()?;
        }
        Ok(Self(Arc::new(Inner { config, session: PerProcess::new() })))
    }

    /// Whether it has no clone.
    pub(super) fn is_unique(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    fn session(&self) -> Result<&Arc<Session>> {
        self.0.session.get_or_make(|| Session::new(&self.0.config))
    }

    pub(crate) fn settle(&self) {
        self.0.session.get().inspect(|session| session.settle());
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
        let session = self.session()?;
        let acquire = Hold::acquire(&session.locker, name.as_ref(), ttl, wait, options)?;
        Ok(Lock::new(session.runtime.block_on(acquire)?.accept()?, session))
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
        let session = self.session()?;
        // Boxed first: the wrapper below would hold it twice over.
        let acquire = Box::pin(Hold::acquire(&session.locker, name.as_ref(), ttl, wait, options)?);
        Ok(Acquiring(Call::new(session, async { acquire.await.map(Value::Lock) })))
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
        let session = self.session()?;
        let adopt = Hold::adopt(&session.locker, name.as_ref(), token.as_ref(), options)?;
        Ok(Lock::new(session.runtime.block_on(adopt)?.accept()?, session))
    }

    pub(crate) fn start_adopt(&self, name: &[u8], token: &[u8], options: &Options) -> Result<Call> {
        let session = self.session()?;
        let adopt = Box::pin(Hold::adopt(&session.locker, name, token, options)?);
        Ok(Call::new(session, async { adopt.await.map(Value::Lock) }))
    }

    pub(crate) fn start_inspect(&self, name: &[u8]) -> Result<Call> {
        let session = self.session()?;
        let (locker, name) = (session.locker.clone(), name.to_vec());
        Ok(Call::new(session, async move { Ok(Value::Info(Some(inspect(&locker, &name).await?))) }))
    }

    pub(crate) fn start_force(
        &self,
        name: &[u8],
        foreign: bool,
        holder: Option<(u32, String)>,
    ) -> Result<Call> {
        let session = self.session()?;
        let (locker, name) = (session.locker.clone(), name.to_vec());
        Ok(Call::new(session, async move {
            let holder = holder.as_ref().map(|(pid, host)| Target::Holder { pid: *pid, host });
            let target = holder.unwrap_or(Target::Lock { foreign });
            force_release(&locker, &name, target).await.map(Value::WasHeld)
        }))
    }

    /// Says who holds a name, for how long, and how many wait for it.
    pub fn inspect(&self, name: impl AsRef<[u8]>) -> Result<Info> {
        let session = self.session()?;
        session.runtime.block_on(inspect(&session.locker, name.as_ref()))
    }

    /// Streams the held locks whose names start with `prefix`, in no order and
    /// now and then twice. Another library's lock cannot be told from other data:
    /// it is listed if it has waiters, and `foreign` adds every string with a ttl.
    pub fn list(&self, prefix: impl AsRef<[u8]>, foreign: bool) -> Result<List> {
        let session = self.session()?;
        let listing = Listing::new(&session.locker, prefix.as_ref(), foreign);
        let walk = Walk { listing: Some(listing), page: Vec::new().into_iter() };
        Ok(List(Local::new((Arc::new(Mutex::new(Some(walk))), session.clone()))))
    }

    /// Frees a lock whoever holds it, wakes the next waiter, and says whether it
    /// was held. Its holder finds out only when it next asks Redis.
    ///
    /// # Errors
    /// [`Invalid`](crate::ErrorKind::Invalid) for a key that is not recognisably
    /// a lock, unless `foreign` allows deleting it.
    pub fn force_release(&self, name: impl AsRef<[u8]>, foreign: bool) -> Result<bool> {
        self.force(name.as_ref(), Target::Lock { foreign })
    }

    /// Like [`force_release`](Self::force_release), but frees only what that
    /// [holder](crate::Holder) has. If it has nothing, nothing changes.
    pub fn force_release_holder(
        &self,
        name: impl AsRef<[u8]>,
        pid: u32,
        host: &str,
    ) -> Result<bool> {
        self.force(name.as_ref(), Target::Holder { pid, host })
    }

    fn force(&self, name: &[u8], target: Target<'_>) -> Result<bool> {
        let session = self.session()?;
        session.runtime.block_on(force_release(&session.locker, name, target))
    }

    /// A channel of what happens to this client's locks in this process from now on.
    /// It holds 4096 events; later ones are dropped until there is room.
    pub fn observe(&self) -> Result<mpsc::Receiver<Event>> {
        let (sender, receiver) = mpsc::sync_channel(MAX_EVENTS);
        self.add_observer(Box::new(move |event| sender.try_send(event))).map(|()| receiver)
    }

    pub(super) fn add_observer(&self, observer: Observer) -> Result<()> {
        self.session().map(|session| session.locker.observe(observer))
    }

    /// What this client has done in this process.
    pub fn counters(&self) -> Counters {
        self.0.session.get().map(|session| session.locker.counters()).unwrap_or_default()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<_> =
            self.0.config.hosts.iter().map(|(address, _)| address.to_string()).collect();
        f.debug_struct("Client").field("hosts", &hosts).finish_non_exhaustive()
    }
}

/// The locks that [`Client::list`] finds. It ends after an error.
pub struct List(Local<(Arc<Mutex<Option<Walk>>>, Arc<Session>)>);

struct Walk {
    listing: Option<Listing>,
    page: vec::IntoIter<Info>,
}

impl Walk {
    async fn next(&mut self) -> Result<Option<Info>> {
        while let Some(mut listing) = self.listing.take_if(|_| self.page.len() == 0) {
            if let Some(page) = listing.next_page().await? {
                (self.listing, self.page) = (Some(listing), page.into_iter());
            }
        }
        Ok(self.page.next())
    }
}

impl List {
    pub(crate) fn start_next(&mut self) -> Result<Call> {
        let parents = || Error::invalid("this list belongs to the parent process");
        let (place, session) = self.0.get().ok_or_else(parents)?.clone();
        let taken = || Error::invalid("this list's last call is under way or was cancelled");
        let mut walk = locked(&place).take().ok_or_else(taken)?;
        Ok(Call::new(&session, async move {
            let next = walk.next().await;
            *locked(&place) = Some(walk);
            next.map(Value::Info)
        }))
    }
}

impl Iterator for List {
    type Item = Result<Info>;

    fn next(&mut self) -> Option<Result<Info>> {
        match self.start_next().and_then(|mut call| call.wait(Duration::MAX)) {
            Ok(std::task::Poll::Ready(Value::Info(info))) => info.map(Ok),
            other => other.err().map(Err),
        }
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("List").finish_non_exhaustive()
    }
}
