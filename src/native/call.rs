//! A request that is started now and collected later. Its owner drives it in slices, or
//! leaves it to the helper thread.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::future::{BoxFuture, select};
use futures_util::task::AtomicWaker;

use super::fork::Local;
use super::lone::slice;
use super::session::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::facade::Request;
use crate::host::{Job, locked};
use crate::rules::offer::Offer;

enum Stage<T> {
    /// The waker is that of whoever drives it.
    Running(BoxFuture<'static, Result<Offer<T>>>, Option<Waker>),
    Done(Result<Offer<T>>),
    Over,
}

struct Progress<T> {
    stage: Mutex<Stage<T>>,
    /// The owner, while it waits for the helper thread.
    owner: AtomicWaker,
}

impl<T: 'static> Progress<T> {
    fn drive(&self, cx: &mut Context<'_>) -> Poll<()> {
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

    /// Drives it to its end with no caller.
    fn job(self: Arc<Self>, when_done: impl FnOnce() + Send + 'static) -> Job {
        Box::pin(async move {
            poll_fn(|cx| self.drive(cx)).await;
            self.owner.wake();
            when_done();
        })
    }

    /// Waits for the job.
    fn watch(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.owner.register(cx.waker());
        if self.is_running() { Poll::Pending } else { Poll::Ready(()) }
    }

    fn is_running(&self) -> bool {
        matches!(*locked(&self.stage), Stage::Running(..))
    }

    fn collect(&self) -> Result<Offer<T>> {
        let stage = std::mem::replace(&mut *locked(&self.stage), Stage::Over);
        match stage {
            Stage::Done(outcome) => outcome,
            _ => Err(Error::invalid("the result of this call was already collected")),
        }
    }
}

/// Dropping a call cancels it, and undoes a success that was not collected.
pub struct Call<T>(Local<Inner<T>>);

struct Inner<T> {
    progress: Arc<Progress<T>>,
    session: Arc<Session>,
    in_background: bool,
    cancels: bool,
}

impl<T: 'static> Call<T> {
    pub fn new(session: &Arc<Session>, request: impl Request<T>) -> Self {
        let stage = Mutex::new(Stage::Running(Box::pin(request), None));
        let progress = Arc::new(Progress { stage, owner: AtomicWaker::new() });
        let session = session.clone();
        Self(Local::new(Inner { progress, session, in_background: false, cancels: true }))
    }

    /// Once the helper thread has it, dropping this call no longer cancels it.
    pub fn past_cancelling(mut self) -> Self {
        if let Some(inner) = self.0.get_mut() {
            inner.cancels = false;
        }
        self
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.0.frozen().session
    }

    fn inner(&mut self) -> Result<&mut Inner<T>> {
        self.0.get_mut().ok_or_else(|| Error::invalid("this call belongs to the parent process"))
    }

    /// The offer, if it comes within `limit`.
    pub fn wait(&mut self, limit: Duration) -> Result<Option<Offer<T>>> {
        let Inner { progress, session, in_background, .. } = &*self.inner()?;
        if progress.is_running() && !(*in_background && limit.is_zero()) {
            let work =
                poll_fn(|cx| if *in_background { progress.watch(cx) } else { progress.drive(cx) });
            let runtime = session.helper().runtime;
            runtime.block_on(async { _ = select(pin!(work), pin!(slice(limit))).await });
        }
        (!progress.is_running()).then(|| progress.collect()).transpose()
    }

    /// Leaves the call to the helper thread, which runs `when_done` at its end.
    pub fn notify(&mut self, when_done: impl FnOnce() + Send + 'static) -> Result<()> {
        let Inner { progress, session, in_background, .. } = self.inner()?;
        if *in_background {
            return Err(Error::invalid("this call already has an event queue"));
        }
        session.helper().start()?;
        *in_background = true;
        session.helper().schedule(Duration::ZERO, progress.clone().job(when_done));
        Ok(())
    }

    /// Leaves the call to the helper thread, and so asks only for a waker of whoever polls
    /// this. The offer is accepted in the poll that returns it.
    pub async fn result(mut self) -> Result<T> {
        poll_fn(|cx| {
            let Inner { progress, session, in_background, .. } = self.inner()?;
            if std::mem::replace(in_background, true) {
                return progress.watch(cx).map(|()| progress.collect()?.accept());
            }
            progress.owner.register(cx.waker());
            session.helper().serve(progress.clone().job(|| {}))?;
            Poll::Pending
        })
        .await
    }
}

impl<T> Drop for Inner<T> {
    fn drop(&mut self) {
        if !self.cancels {
            return;
        }
        let stage = std::mem::replace(&mut *locked(&self.progress.stage), Stage::Over);
        if let Stage::Running(_, Some(job)) = &stage {
            job.wake_by_ref();
        }
    }
}
