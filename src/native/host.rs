//! The host on tokio's sockets and timers.

use std::io;
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt};

use super::helper::Helper;
use super::runtime::catch_up;
use super::{exit, file, lone, socket, system};
use crate::error::{Error, ErrorKind, Result};
use crate::host::{Address, Host, Job, JobId, Moment, Stream, Tls};

/// Who polls a client's requests.
#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    /// The threads that wait for them, which may take the [`lone`] short cut.
    Callers,
    Helper,
}

#[derive(Clone, Copy)]
pub struct NativeHost {
    pub helper: &'static Helper,
    pub driver: Driver,
}

impl NativeHost {
    pub fn new(driver: Driver) -> Result<Self> {
        Ok(Self { helper: Helper::get()?, driver })
    }
}

impl Host for NativeHost {
    fn connect<'a>(
        &'a self,
        address: &'a Address,
        tls: Option<&'a Tls>,
    ) -> BoxFuture<'a, io::Result<Stream>> {
        Box::pin(socket::open(address, tls))
    }

    fn read_file<'a>(&'a self, path: &'a str) -> BoxFuture<'a, io::Result<Vec<u8>>> {
        Box::pin(file::read(path))
    }

    fn spawn(&self, job: Job) {
        let tokio = &self.helper.runtime.tokio;
        match self.driver {
            Driver::Callers => tokio.spawn(lone::task(job)),
            Driver::Helper => tokio.spawn(job),
        };
    }

    fn catch_up(&self) -> BoxFuture<'static, ()> {
        // A task runs on the thread that drives the runtime. On any other, a yield ends at once.
        Box::pin(self.helper.runtime.tokio.spawn(catch_up()).map(drop))
    }

    fn now(&self) -> Moment {
        system::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        match self.driver {
            Driver::Callers => Box::pin(lone::sleep(duration)),
            Driver::Helper => {
                // The timer is set in the first poll, which is inside our runtime.
                let start = tokio::time::Instant::now();
                Box::pin(async move {
                    tokio::time::sleep(duration.saturating_sub(start.elapsed())).await;
                })
            }
        }
    }

    fn schedule(&self, at: Moment, job: Job) -> JobId {
        self.helper.schedule(at, job)
    }

    fn unschedule(&self, id: JobId) {
        self.helper.unschedule(id);
    }

    fn finish(&self, job: Job) {
        self.helper.finish(job);
    }

    fn finish_before_exit(&self, job: Job, deadline: Moment) {
        self.helper.finish(exit::awaited(job, deadline));
    }

    fn random(&self) -> Result<u128> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| {
            Error::new(ErrorKind::Internal, format!("the system gave no random bytes: {error}"))
        })?;
        Ok(u128::from_ne_bytes(bytes))
    }
}
