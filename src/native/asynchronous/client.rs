//! The asynchronous client.

use std::fmt;
use std::sync::Arc;
use std::sync::mpsc::TrySendError;
use std::task::Poll;
use std::time::Duration;

use futures_util::stream::{self, Stream, StreamExt, TryStreamExt};
use tokio::sync::mpsc;

use super::lock::AsyncLock;
use crate::error::{Error, Result};
use crate::facade::{self, Request};
use crate::native::call::Call;
use crate::native::fork::Local;
use crate::native::host::Driver;
use crate::native::session::{Session, Sessions};
use crate::rules::inspect::Info;
use crate::rules::monitor::{Counters, Event, MAX_EVENTS};
use crate::rules::options::Options;

/// [`Client`](crate::Client) for async code, on any executor. Share it: clones use the same
/// connections, and its locks may outlive it.
///
/// A call starts when it is first polled, and is cancelled by dropping its future. Requests
/// and renewals run on the library's one thread, so they go on while your executor is
/// blocked. Dropping the client waits for nothing.
#[derive(Clone)]
pub struct AsyncClient(Arc<Sessions>);

impl AsyncClient {
    /// Checks the URL, and with TLS its certificates. It connects on first use, and again
    /// whenever it must.
    pub fn open(url: &str) -> Result<Self> {
        Sessions::open(url, Driver::Helper).map(Self)
    }

    fn start<T: 'static, R: Request<T>>(
        &self,
        request: impl FnOnce(&facade::Client) -> Result<R>,
    ) -> Result<Call<T>> {
        let session = self.0.get()?;
        Ok(Call::new(session, request(&session.client)?))
    }

    /// Takes an exclusive lock for `ttl`, waiting its turn for up to `wait`.
    /// [`Duration::ZERO`] tries once, and [`Duration::MAX`] has no limit.
    /// Dropping the future leaves the queue, and leaves nothing held.
    ///
    /// # Errors
    /// [`Busy`](crate::ErrorKind::Busy) if the lock is still held by then.
    pub async fn acquire(
        &self,
        name: impl AsRef<[u8]>,
        ttl: Duration,
        wait: Duration,
    ) -> Result<AsyncLock> {
        self.acquire_with(name, ttl, wait, &Options::new()).await
    }

    /// [`acquire`](Self::acquire) with renewal, a fence, sharing, re-entry or more names.
    pub async fn acquire_with(
        &self,
        name: impl AsRef<[u8]>,
        ttl: Duration,
        wait: Duration,
        options: &Options,
    ) -> Result<AsyncLock> {
        AsyncLock::of(self.start(|client| client.acquire(name.as_ref(), ttl, wait, options))?).await
    }

    /// Acquires, runs `work` and releases. If the lock is lost, `work` is dropped at its
    /// next `await`. Work that may outlast the ttl needs [`Options::renew`].
    ///
    /// # Errors
    /// [`Lost`](crate::ErrorKind::Lost) if the lock did not last through the work. Any
    /// other error means that the work did not start: a release that finds Redis
    /// unavailable is retried in the background.
    pub async fn synchronized<T>(
        &self,
        name: impl AsRef<[u8]>,
        ttl: Duration,
        wait: Duration,
        options: &Options,
        work: impl AsyncFnOnce(&AsyncLock) -> T,
    ) -> Result<T> {
        let lock = self.acquire_with(name, ttl, wait, options).await?;
        let output = lock.while_valid(async { work(&lock).await }).await?;
        lock.finish().await.map(|()| output)
    }

    /// As [`Client::adopt`](crate::Client::adopt). Dropping the future leaves the lock as it was.
    pub async fn adopt(
        &self,
        name: impl AsRef<[u8]>,
        token: impl AsRef<[u8]>,
        options: &Options,
    ) -> Result<AsyncLock> {
        let call = self.start(|client| client.adopt(name.as_ref(), token.as_ref(), options))?;
        AsyncLock::of(call).await
    }

    /// Says who holds a name, for how long, and how many wait for it.
    pub async fn inspect(&self, name: impl AsRef<[u8]>) -> Result<Info> {
        self.start(|client| client.inspect(name.as_ref()))?.result().await
    }

    /// As [`Client::list`](crate::Client::list). The stream ends after an error.
    ///
    /// `Stream` is the trait of the crate `futures-core` 0.3, which `futures` and
    /// `tokio-stream` export too.
    pub fn list<P: AsRef<[u8]>>(
        &self,
        prefix: P,
        foreign: bool,
    ) -> Result<impl Stream<Item = Result<Info>> + Send + Unpin + 'static + use<P>> {
        let session = self.0.get()?;
        let list = Local::new((session.client.list(prefix.as_ref(), foreign), session.clone()));
        let pages = stream::try_unfold(list, |list: Local<(facade::List, Arc<Session>)>| async {
            let parents = || Error::invalid("this list belongs to the parent process");
            let (walk, session) = list.get().ok_or_else(parents)?;
            let page = Call::new(session, walk.next(usize::MAX)?).result().await?;
            Result::Ok((!page.is_empty()).then(|| (stream::iter(page).map(Ok), list)))
        });
        Ok(pages.try_flatten().boxed())
    }

    /// As [`Client::force_release`](crate::Client::force_release). It may still free the
    /// lock after its future is dropped.
    pub async fn force_release(&self, name: impl AsRef<[u8]>, foreign: bool) -> Result<bool> {
        self.start(|client| client.force_release(name.as_ref(), foreign))?.result().await
    }

    /// As [`Client::force_release_holder`](crate::Client::force_release_holder).
    pub async fn force_release_holder(
        &self,
        name: impl AsRef<[u8]>,
        pid: u32,
        host: &str,
    ) -> Result<bool> {
        self.start(|client| client.force_release_holder(name.as_ref(), pid, host))?.result().await
    }

    /// A stream of what happens to this client's locks in this process from now on. It holds
    /// 4096 events; later ones are dropped until there is room. It ends once the client and
    /// its locks are gone.
    ///
    /// `Stream` is the trait of the crate `futures-core` 0.3, as for [`list`](Self::list).
    pub fn observe(&self) -> Result<impl Stream<Item = Event> + Send + Unpin + use<>> {
        let (sender, receiver) = mpsc::channel(MAX_EVENTS);
        self.0.get()?.client.observe(Box::new(move |event| {
            sender.try_send(event).map_err(|error| match error {
                mpsc::error::TrySendError::Full(event) => TrySendError::Full(event),
                mpsc::error::TrySendError::Closed(event) => TrySendError::Disconnected(event),
            })
        }));
        let mut receiver = Local::new(receiver);
        let events = stream::poll_fn(move |cx| {
            receiver.get_mut().map_or(Poll::Ready(None), |receiver| receiver.poll_recv(cx))
        });
        Ok(events.boxed())
    }

    /// What this client has done in this process.
    pub fn counters(&self) -> Counters {
        self.0.counters()
    }
}

impl fmt::Debug for AsyncClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("AsyncClient", f)
    }
}
