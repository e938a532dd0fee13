//! The asynchronous handle of an acquired lock.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Poll;
use std::time::Duration;

use futures_util::future::{FutureExt, Shared};
use tokio::sync::oneshot;

use crate::error::{Error, ErrorKind, Result, quoted};
use crate::facade::{self, Request};
use crate::native::call::Call;
use crate::native::fork::Local;
use crate::native::handle::{Handle, local_methods};

/// A lock that an [`AsyncClient`](crate::AsyncClient) has acquired.
///
/// Dropping it releases it in the background, unless it is [detached](Self::detach). That
/// never blocks, so a program that exits next should await [`release`](Self::release).
/// In a forked child it counts as lost, and dropping it changes nothing.
#[must_use = "dropping a lock releases it"]
pub struct AsyncLock {
    handle: Handle,
    /// Closes at the lock's end. There is one, however often `lost` is called.
    end: Local<OnceLock<Shared<oneshot::Receiver<()>>>>,
    /// Its holder has asked for a release, so its end is no loss.
    given_up: AtomicBool,
}

impl AsyncLock {
    pub(super) async fn of(call: Call<facade::Lock>) -> Result<Self> {
        let session = Local::new(call.session().clone());
        let handle = Handle::new(call.result().await?, session.frozen());
        // Its task may have been polled only after the lock had run out.
        handle.local()?.remaining()?;
        Ok(Self { handle, end: Local::new(OnceLock::new()), given_up: AtomicBool::new(false) })
    }

    fn start<T: 'static, R: Request<T>>(
        &self,
        request: impl FnOnce(&facade::Lock) -> R,
    ) -> Result<Call<T>> {
        let (lock, session) = self.handle.get()?;
        Ok(Call::new(session, request(lock)))
    }

    local_methods!();

    /// [`valid`](Self::valid), and Redis confirms that it has the token.
    pub async fn check(&self) -> Result<()> {
        self.start(facade::Lock::check)?.result().await
    }

    /// As [`Lock::extend`](crate::Lock::extend). After its future is dropped,
    /// [`remaining`](Self::remaining) is still a time that may be relied on.
    pub async fn extend(&self, ttl: Duration) -> Result<()> {
        self.start(|lock| lock.extend(ttl))?.result().await
    }

    /// As [`Lock::upgrade`](crate::Lock::upgrade). Dropping the future leaves it a share.
    pub async fn upgrade(&self, wait: Duration) -> Result<()> {
        self.start(|lock| lock.upgrade(wait))?.result().await.map(drop)
    }

    /// As [`Lock::downgrade`](crate::Lock::downgrade). After its future is dropped,
    /// [`kind`](Self::kind) says whether it has happened.
    pub async fn downgrade(&self) -> Result<()> {
        self.start(facade::Lock::downgrade)?.result().await
    }

    /// As [`Lock::release`](crate::Lock::release). Once polled, it goes on in the background
    /// even if its future is dropped.
    pub async fn release(&self) -> Result<()> {
        self.given_up.store(true, SeqCst);
        self.start(facade::Lock::release)?.past_cancelling().result().await
    }

    /// Ends when the lock is lost or released, with the error that [`valid`](Self::valid)
    /// then gives. For a ttl that runs out, that is before anyone else can acquire.
    pub async fn lost(&self) -> Error {
        if let (Ok(hold), Some(end)) = (self.handle.local(), self.end.get()) {
            let watch = || {
                let (sender, receiver) = oneshot::channel();
                // The watcher is dropped at a release, too.
                hold.on_loss(|_| drop(sender));
                receiver.shared()
            };
            let _closed = end.get_or_init(watch).clone().await;
        }
        self.valid().expect_err("a lock keeps its watchers while it is valid")
    }

    /// The output of `work`, which is not polled once the lock is lost.
    pub(super) async fn while_valid<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let (mut work, mut lost) = (pin!(work), pin!(self.lost().fuse()));
        poll_fn(|cx| {
            // This only asks to be woken. The clock decides, since after a pause of the
            // whole process the helper thread may not have looked yet.
            let _ = lost.as_mut().poll(cx);
            match self.valid() {
                Err(error) if !self.given_up.load(SeqCst) => Poll::Ready(Err(error)),
                _ => work.as_mut().poll(cx).map(Ok),
            }
        })
        .await
    }

    /// Ends the lock after its work. It fails only if the lock did not last until now.
    pub(super) async fn finish(&self) -> Result<()> {
        let is_detached = !self.handle.local()?.releases_on_drop() && self.valid().is_ok();
        if is_detached {
            return Ok(());
        }
        self.release().await.or_else(|error| match error.kind() {
            ErrorKind::Lost => Err(error),
            _ => Ok(()),
        })
    }
}

impl fmt::Debug for AsyncLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AsyncLock({})", quoted(self.name()))
    }
}
