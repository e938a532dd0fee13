//! The host on tokio's sockets and timers.

use std::io;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::runtime::{Runtime, catch_up};
use super::{file, lone, socket, system};
use crate::error::{Error, ErrorKind, Result};
use crate::host::{Address, Host, Job, JobId, Moment, Stream, Tls};

pub struct NativeHost(pub &'static Runtime);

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
        self.0.tokio.spawn(lone::task(job));
    }

    fn catch_up(&self) -> BoxFuture<'static, ()> {
        Box::pin(catch_up())
    }

    fn now(&self) -> Moment {
        system::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(lone::sleep(duration))
    }

    fn schedule(&self, at: Moment, job: Job) -> JobId {
        self.0.schedule(at, job)
    }

    fn unschedule(&self, id: JobId) {
        self.0.unschedule(id);
    }

    fn finish(&self, job: Job) {
        self.0.finish(job);
    }

    fn random(&self) -> Result<u128> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| {
            Error::new(ErrorKind::Internal, format!("the system gave no random bytes: {error}"))
        })?;
        Ok(u128::from_ne_bytes(bytes))
    }
}
