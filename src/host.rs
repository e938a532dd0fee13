//! All that routing and the rules need from the world: streams, a clock, entropy and tasks.

use std::pin::{Pin, pin};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use futures_util::future::{BoxFuture, Either, select};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::oneshot;

use crate::error::Result;

/// A reading of a monotonic clock that counts suspend.
pub type Moment = Duration;

/// Work that goes on with no caller.
pub type Job = BoxFuture<'static, ()>;

/// Names a scheduled job: when it is due, and a number of the host's choice.
pub type JobId = (Moment, u64);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Tcp(String, u16),
    Unix(String),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp(host, port) => write!(f, "{host}:{port}"),
            Self::Unix(path) => f.write_str(path),
        }
    }
}

/// The URL's `tls_` options. The files are PEM.
#[derive(Clone, Default)]
pub struct Tls {
    /// Replaces the system's roots. A server may also present one of these as its own
    /// certificate, which then needs no name.
    pub ca: Option<String>,
    pub cert: Option<String>,
    /// By default, in the same file as the certificate.
    pub key: Option<String>,
    pub server_name: Option<String>,
    /// Encrypts, but accepts any certificate.
    pub insecure: bool,
}

pub trait Duplex: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Duplex for T {}

/// Bytes to and from one server. Dropping it closes it.
pub type Stream = Pin<Box<dyn Duplex>>;

pub trait Host: Send + Sync {
    /// An error of the kind `InvalidData`, here or from the stream, is a failure
    /// of TLS that another try will not mend. It names the option that will.
    fn connect<'a>(
        &'a self,
        address: &'a Address,
        tls: Option<&'a Tls>,
    ) -> BoxFuture<'a, io::Result<Stream>>;

    /// A small file that holds a password. One that hangs must hold up nothing else.
    fn read_file<'a>(&'a self, path: &'a str) -> BoxFuture<'a, io::Result<Vec<u8>>>;

    fn now(&self) -> Moment;

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;

    /// 128 bits from the operating system.
    fn random(&self) -> Result<u128>;

    /// Starts a job that serves others, such as a stream's reader. It need run only
    /// while a call or another job does. No job is polled before its start returns.
    fn spawn(&self, job: Job);

    /// Lets spawned jobs see what has happened while they did not run.
    fn catch_up(&self) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }

    /// Runs a job that nobody waits for to its end. It may be a few ms late.
    fn finish(&self, job: Job);

    /// The same, and a normal exit of the process waits for it until `deadline`, if it can.
    fn finish_before_exit(&self, job: Job, _deadline: Moment) {
        self.finish(job);
    }

    /// Runs `job` at `at`.
    fn schedule(&self, at: Moment, job: Job) -> JobId;

    /// Drops a scheduled job, unless it has started.
    fn unschedule(&self, id: JobId);
}

/// A timer that is later than this shows that the process itself was starved or frozen.
const STALL: Duration = Duration::from_millis(25);

/// A deadline for a server. It moves once if this process overslept it, since the server
/// cannot answer what we were too slow to send.
pub struct Limit {
    pub end: Moment,
    /// By how much it was overslept, if it was.
    pub stall: Duration,
    /// The most time that it can give back.
    spare: Duration,
}

impl Limit {
    pub fn new(start: Moment, end: Moment) -> Self {
        Self { end, stall: Duration::ZERO, spare: end.saturating_sub(start) / 2 }
    }

    /// Moves it if it was overslept, and says whether it has.
    pub fn excuse(&mut self, now: Moment) -> bool {
        let late = now.saturating_sub(self.end);
        let moves = late > STALL && self.stall.is_zero() && !self.spare.is_zero();
        if moves {
            (self.end, self.stall) = (now + late.min(self.spare), late);
        }
        moves
    }
}

impl dyn Host {
    /// The output of `work`, unless `deadline` comes first. What has arrived by then counts,
    /// although it has not been read yet.
    pub async fn by<T>(&self, deadline: Moment, work: impl Future<Output = T>) -> Option<T> {
        let timer = async {
            self.sleep(deadline.saturating_sub(self.now())).await;
            self.catch_up().await;
        };
        match select(pin!(work), pin!(timer)).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }

    /// The same, for work that waits for a server.
    pub async fn within<T>(&self, limit: &mut Limit, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        loop {
            let output = self.by(limit.end, &mut work).await;
            if !limit.excuse(self.now()) || output.is_some() {
                return output;
            }
        }
    }

    /// Spawns `work`, which goes on if its output is no longer wanted.
    pub fn start<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (sender, receiver) = oneshot::channel();
        self.spawn(Box::pin(async { drop(sender.send(work.await)) }));
        receiver
    }
}

/// Locks a mutex, poisoned or not: one failed call must not fail all later ones.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
