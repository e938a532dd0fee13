//! A request that its owner drives in slices, or leaves to the helper thread.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::future::{BoxFuture, select};
use tokio::sync::Notify;

use super::events::{Event, Events, Subject};
use super::fork::Local;
use super::handle::Lock;
use super::lone::slice;
use super::session::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::host::locked;
use crate::rules::hold::Hold;
use crate::rules::inspect::Info;
use crate::rules::offer::Offer;

/// What a call gives. `L` is the offer of a hold until the call is collected, and then a lock.
pub enum Value<L> {
    Nothing,
    Lock(L),
    Upgrade(Offer<()>),
    Info(Option<Info>),
    WasHeld(bool),
}

type Outcome = Result<Value<Offer<Hold>>>;

enum Stage {
    /// The waker is that of whoever drives it.
    Running(BoxFuture<'static, Outcome>, Option<Waker>),
    Done(Outcome),
    Over,
}

struct Progress {
    stage: Mutex<Stage>,
    done: Notify,
}

impl Progress {
    fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut stage = locked(&self.stage);
        if let Stage::Running(work, waker) = &mut *stage {
            *stage = Stage::Done(match catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx))) {
                Ok(Poll::Ready(outcome)) => outcome,
                Ok(Poll::Pending) => {
                    *waker = Some(cx.waker().clone());
                    return Poll::Pending;
                }
                Err(_) => {
                    Err(Error::new(ErrorKind::Internal, "a defect in libredlock ended the call"))
                }
            });
        }
        Poll::Ready(())
    }

    fn is_running(&self) -> bool {
        matches!(*locked(&self.stage), Stage::Running(..))
    }
}

/// Dropping a call cancels it, and releases a lock that was not collected.
pub struct Call(Local<Inner>);

struct Inner {
    progress: Arc<Progress>,
    session: Arc<Session>,
    in_background: bool,
    subject: Subject,
}

impl Call {
    pub(super) fn new(
        session: &Arc<Session>,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) -> Self {
        let progress = Arc::new(Progress {
            stage: Mutex::new(Stage::Running(Box::pin(work), None)),
            done: Notify::new(),
        });
        Self(Local::new(Inner {
            progress,
            session: session.clone(),
            in_background: false,
            subject: Subject::default(),
        }))
    }

    fn inner(&mut self) -> Result<&mut Inner> {
        self.0.get_mut().ok_or_else(|| Error::invalid("this call belongs to the parent process"))
    }

    /// The outcome, if it comes within `limit`.
    pub fn wait(&mut self, limit: Duration) -> Result<Poll<Value<Lock>>> {
        let Inner { progress, session, in_background, .. } = &*self.inner()?;
        if progress.is_running() && !(*in_background && limit.is_zero()) {
            let work = async {
                if *in_background {
                    progress.done.notified().await
                } else {
                    poll_fn(|cx| progress.poll(cx)).await
                }
            };
            session.runtime.block_on(async { _ = select(pin!(work), pin!(slice(limit))).await });
        }
        if progress.is_running() {
            return Ok(Poll::Pending);
        }
        let stage = std::mem::replace(&mut *locked(&progress.stage), Stage::Over);
        match stage {
            Stage::Done(outcome) => Ok(Poll::Ready(match outcome? {
                Value::Nothing => Value::Nothing,
                Value::Lock(hold) => Value::Lock(Lock::new(hold.accept()?, session)),
                Value::Upgrade(offer) => offer.accept().map(|()| Value::Nothing)?,
                Value::Info(info) => Value::Info(info),
                Value::WasHeld(held) => Value::WasHeld(held),
            })),
            _ => Err(Error::invalid("the result of this call was already collected")),
        }
    }

    /// Leaves the call to the helper thread, which posts an event when it is done.
    pub fn notify(&mut self, events: &Events, tag: u64) -> Result<()> {
        let inner = self.inner()?;
        if inner.in_background {
            return Err(Error::invalid("this call already has an event queue"));
        }
        inner.session.runtime.start_helper()?;
        let (notice, progress) =
            (events.notice(Event::Done, tag, &inner.subject)?, inner.progress.clone());
        inner.in_background = true;
        let job = async move {
            poll_fn(|cx| progress.poll(cx)).await;
            progress.done.notify_one();
            notice.post();
        };
        inner.session.runtime.schedule(Duration::ZERO, Box::pin(job));
        Ok(())
    }
}

/// An acquire that is under way. Dropping it cancels it and leaves nothing held.
#[must_use = "an acquire advances only while it is waited for"]
pub struct Acquiring(pub(crate) Call);

impl Acquiring {
    /// Advances the acquire for up to `limit`, and gives `None` if it is not done.
    /// It keeps its place in the queue between two calls, but others may pass it
    /// after a gap of more than half a second. A client has at most 512 acquire
    /// requests under way, and those of calls that nobody waits for stay so.
    pub fn wait(&mut self, limit: Duration) -> Result<Option<Lock>> {
        Ok(if let Poll::Ready(Value::Lock(lock)) = self.0.wait(limit)? { Some(lock) } else { None })
    }
}

impl std::fmt::Debug for Acquiring {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Acquiring").finish_non_exhaustive()
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.subject = Subject::default();
        let stage = std::mem::replace(&mut *locked(&self.progress.stage), Stage::Over);
        if let Stage::Running(_, Some(job)) = &stage {
            job.wake_by_ref();
        }
    }
}
