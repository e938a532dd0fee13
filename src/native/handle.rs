//! The blocking handle of an acquired lock.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use super::call::{Call, Value};
use super::events::{Event, Events, Subject};
use super::fork::Local;
use super::runtime::Runtime;
use super::session::Session;
use super::system::now;
use crate::error::{Error, Result, quoted};
use crate::rules::hold::{Hold, Key};
use crate::rules::inspect::Kind;

/// An acquired lock. Dropping it releases it, unless it is [detached](Self::detach).
/// In a forked child it counts as lost, and dropping it changes nothing.
#[must_use = "dropping a lock releases it"]
pub struct Lock(Local<Inner>);

struct Inner {
    hold: Arc<Hold>,
    session: Arc<Session>,
    subject: Subject,
}

impl Lock {
    pub(super) fn new(hold: Hold, session: &Arc<Session>) -> Self {
        Self(Local::new(Inner {
            hold: Arc::new(hold),
            session: session.clone(),
            subject: Subject::default(),
        }))
    }

    fn inner(&self) -> Result<&Inner> {
        self.0.get().ok_or_else(|| Error::lost(self.name(), "it belongs to the parent process"))
    }

    /// The name; of several, the first that was given.
    pub fn name(&self) -> &[u8] {
        self.0.frozen().hold.name()
    }

    /// The secret that releases, extends or [adopts](crate::Client::adopt) this lock.
    pub fn token(&self) -> &[u8] {
        self.0.frozen().hold.token()
    }

    /// The fence, if [`Options::fence`](crate::Options::fence) asked for one.
    pub fn fence(&self) -> Option<u64> {
        self.0.frozen().hold.fence()
    }

    /// Each name's whole Redis key with its present fence, sorted by key. A forked child gets none.
    pub fn keys(&self) -> Vec<Key> {
        self.0.get().map(|inner| inner.hold.keys()).unwrap_or_default()
    }

    /// Whether it is now [exclusive](Kind::Exclusive) or [shared](Kind::Shared), which does
    /// not say that it is [valid](Self::valid). A forked child gets [`Kind::Free`].
    pub fn kind(&self) -> Kind {
        self.0.get().map_or(Kind::Free, |inner| inner.hold.kind())
    }

    /// How long the lock may still be relied on; zero once lost or released.
    pub fn remaining(&self) -> Duration {
        self.inner().and_then(|inner| inner.hold.remaining()).unwrap_or_default()
    }

    /// Fails with the reason if the lock is lost or released. It sends nothing.
    pub fn valid(&self) -> Result<()> {
        self.inner()?.hold.remaining().map(drop)
    }

    /// [`valid`](Self::valid), and Redis confirms that it has the token.
    pub fn check(&self) -> Result<()> {
        let inner = self.inner()?;
        inner.session.runtime.block_on(inner.hold.check())
    }

    /// Makes the lock last `ttl` from now, and renewals ask for the same.
    /// It never revives a lost lock.
    pub fn extend(&self, ttl: Duration) -> Result<()> {
        let inner = self.inner()?;
        inner.session.runtime.block_on(inner.hold.extend(ttl))
    }

    /// Makes a shared hold exclusive, waiting for up to `wait` until it is the only share.
    /// A lock with a fence gets a new one. An exclusive hold stays as it is.
    ///
    /// # Errors
    /// [`Busy`](crate::ErrorKind::Busy) if other shares remain, and at once if one of
    /// them waits to upgrade too. After any error but a loss, it still has its share.
    pub fn upgrade(&self, wait: Duration) -> Result<()> {
        let inner = self.inner()?;
        inner.session.runtime.block_on(inner.hold.clone().upgrade(wait))?.accept()
    }

    /// Makes an exclusive hold the share that it was, or else a reader's, with no gap.
    /// A shared hold stays as it is. After [`Unavailable`](crate::ErrorKind::Unavailable)
    /// it counts as shared, and Redis is told in the background.
    pub fn downgrade(&self) -> Result<()> {
        let inner = self.inner()?;
        inner.session.runtime.block_on(inner.hold.downgrade())
    }

    /// Frees the lock and wakes the next waiter. After a success it does nothing.
    ///
    /// # Errors
    /// [`Lost`](crate::ErrorKind::Lost) if the lock did not last until now. After
    /// [`Unavailable`](crate::ErrorKind::Unavailable) it may be called again, and
    /// is also retried in the background.
    pub fn release(&self) -> Result<()> {
        let inner = self.inner()?;
        inner.session.runtime.block_on(inner.hold.release())
    }

    /// Stops renewal and lets the lock outlive this handle, which still works.
    pub fn detach(&self) {
        self.0.get().inspect(|inner| inner.hold.detach());
    }

    /// A channel that gets the reason when the lock is lost, and that closes at release.
    /// For a ttl that runs out, that is before anyone else can acquire. Each call makes
    /// another, so keep it.
    pub fn lost(&self) -> mpsc::Receiver<Error> {
        let (sender, receiver) = mpsc::channel();
        match self.inner() {
            Ok(inner) => inner.hold.on_loss(move |error| drop(sender.send(error))),
            Err(error) => drop(sender.send(error)),
        }
        receiver
    }

    pub(crate) fn notify(&self, events: &Events, tag: u64) -> Result<()> {
        let inner = self.inner()?;
        inner.session.runtime.start_helper()?;
        let notice = events.notice(Event::Lost, tag, &inner.subject)?;
        inner.hold.on_loss(|_| notice.post());
        Ok(())
    }

    /// Stops renewal once there is no file at `path`.
    pub(crate) fn renew_while(&self, path: PathBuf) -> Result<()> {
        let inner = self.inner()?;
        look_later(inner.session.runtime, Arc::downgrade(&inner.hold), path);
        Ok(())
    }

    /// Starts one of the hold's requests as a call.
    pub(crate) fn start<F>(&self, request: impl FnOnce(Arc<Hold>) -> F) -> Result<Call>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let inner = self.inner()?;
        let request = Box::pin(request(inner.hold.clone()));
        Ok(Call::new(&inner.session, async { request.await.map(|()| Value::Nothing) }))
    }

    pub(crate) fn start_upgrade(&self, wait: Duration) -> Result<Call> {
        let inner = self.inner()?;
        let upgrade = Box::pin(inner.hold.clone().upgrade(wait));
        Ok(Call::new(&inner.session, async { upgrade.await.map(Value::Upgrade) }))
    }
}

fn look_later(runtime: &'static Runtime, hold: Weak<Hold>, path: PathBuf) {
    let look = async move {
        let Some(held) = hold.upgrade().filter(|held| held.remaining().is_ok()) else { return };
        if path.exists() { look_later(runtime, hold, path) } else { held.stop_renewal() }
    };
    runtime.schedule(now() + Duration::from_secs(1), Box::pin(look));
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.0.get().is_some_and(|inner| inner.hold.releases_on_drop()) {
            // A failure is retried in the background.
            let _ = self.release();
        }
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lock({})", quoted(self.name()))
    }
}
