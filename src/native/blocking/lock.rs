//! The blocking handle of an acquired lock.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use crate::error::{Error, Result, quoted};
use crate::facade::{self, Request};
use crate::native::handle::{Handle, local_methods};
use crate::native::helper::Helper;
use crate::native::session::Session;
use crate::native::system::now;
use crate::rules::hold::Hold;

/// An acquired lock. Dropping it releases it, unless it is [detached](Self::detach).
/// In a forked child it counts as lost, and dropping it changes nothing.
#[must_use = "dropping a lock releases it"]
pub struct Lock {
    pub(crate) handle: Handle,
}

impl Lock {
    pub(crate) fn new(lock: facade::Lock, session: &Arc<Session>) -> Self {
        Self { handle: Handle::new(lock, session) }
    }

    fn run<T: 'static, R: Request<T>>(
        &self,
        request: impl FnOnce(&facade::Lock) -> R,
    ) -> Result<T> {
        let (lock, session) = self.handle.get()?;
        session.block_on(request(lock))
    }

    local_methods!();

    /// [`valid`](Self::valid), and Redis confirms that it has the token.
    pub fn check(&self) -> Result<()> {
        self.run(facade::Lock::check)
    }

    /// Makes the lock last `ttl` from now, and renewals ask for the same.
    /// It never revives a lost lock.
    pub fn extend(&self, ttl: Duration) -> Result<()> {
        self.run(|lock| lock.extend(ttl))
    }

    /// Makes a shared hold exclusive, waiting for up to `wait` until it is the only share.
    /// A lock with a fence gets a new one. An exclusive hold stays as it is.
    ///
    /// # Errors
    /// [`Busy`](crate::ErrorKind::Busy) if other shares remain, and at once if one of
    /// them waits to upgrade too. After any error but a loss, it still has its share.
    pub fn upgrade(&self, wait: Duration) -> Result<()> {
        self.run(|lock| lock.upgrade(wait)).map(drop)
    }

    /// Makes an exclusive hold the share that it was, or else a reader's, with no gap.
    /// A shared hold stays as it is. After [`Unavailable`](crate::ErrorKind::Unavailable)
    /// it counts as shared, and Redis is told in the background.
    pub fn downgrade(&self) -> Result<()> {
        self.run(facade::Lock::downgrade)
    }

    /// Frees the lock and wakes the next waiter. After a success it does nothing.
    ///
    /// # Errors
    /// [`Lost`](crate::ErrorKind::Lost) if the lock did not last until now. After
    /// [`Unavailable`](crate::ErrorKind::Unavailable) it may be called again, and
    /// is also retried in the background.
    pub fn release(&self) -> Result<()> {
        self.run(facade::Lock::release)
    }

    /// A channel that gets the reason when the lock is lost, and that closes at release.
    /// For a ttl that runs out, that is before anyone else can acquire. Each call makes
    /// another, so keep it.
    pub fn lost(&self) -> mpsc::Receiver<Error> {
        let (sender, receiver) = mpsc::channel();
        match self.handle.local() {
            Ok(hold) => hold.on_loss(move |error| drop(sender.send(error))),
            Err(error) => drop(sender.send(error)),
        }
        receiver
    }

    /// Like [`lost`](Self::lost), but fails if there is no thread to notice a loss.
    pub(crate) fn notify(&self, when_lost: impl FnOnce() + Send + 'static) -> Result<()> {
        let (lock, session) = self.handle.get()?;
        session.helper().start()?;
        lock.local().on_loss(|_| when_lost());
        Ok(())
    }

    /// Stops renewal once there is no file at `path`.
    pub(crate) fn renew_while(&self, path: PathBuf) -> Result<()> {
        let (lock, session) = self.handle.get()?;
        look_later(session.helper(), Arc::downgrade(lock.local()), path);
        Ok(())
    }
}

fn look_later(helper: &'static Helper, hold: Weak<Hold>, path: PathBuf) {
    let look = async move {
        let Some(held) = hold.upgrade().filter(|held| held.remaining().is_ok()) else { return };
        if path.exists() { look_later(helper, hold, path) } else { held.stop_renewal() }
    };
    helper.schedule(now() + Duration::from_secs(1), Box::pin(look));
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.handle.local().is_ok_and(|hold| hold.releases_on_drop()) {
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
