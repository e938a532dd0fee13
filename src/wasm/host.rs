//! The host on the module's imports.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::executor::{self, Sleep};
use super::table::next_id;
use super::{file, imports, stream};
use crate::error::Result;
use crate::host::{Address, Host, Job, JobId, Moment, Stream, Tls};

thread_local! {
    static OWED: Cell<u32> = const { Cell::new(0) };
}

/// Whether releases are under way with no call, which closing and exiting must wait for.
/// Each ends within the client's timeout.
#[unsafe(no_mangle)]
extern "C" fn is_releasing() -> bool {
    OWED.get() > 0
}

#[derive(Default)]
pub struct WasmHost {
    /// The client's, if it opens streams.
    pub timeout: Duration,
}

impl Host for WasmHost {
    fn connect<'a>(
        &'a self,
        address: &'a Address,
        tls: Option<&'a Tls>,
    ) -> BoxFuture<'a, io::Result<Stream>> {
        Box::pin(stream::open(address, tls.is_some(), self.timeout))
    }

    fn read_file<'a>(&'a self, path: &'a str) -> BoxFuture<'a, io::Result<Vec<u8>>> {
        Box::pin(file::read(path))
    }

    fn now(&self) -> Moment {
        imports::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(Sleep::new(duration))
    }

    fn random(&self) -> Result<u128> {
        Ok(imports::random())
    }

    fn spawn(&self, job: Job) {
        executor::spawn(next_id(), job);
    }

    fn finish(&self, job: Job) {
        self.spawn(job);
    }

    fn finish_before_exit(&self, job: Job, _deadline: Moment) {
        OWED.set(OWED.get() + 1);
        self.spawn(Box::pin(async {
            job.await;
            OWED.set(OWED.get() - 1);
        }));
    }

    fn schedule(&self, at: Moment, job: Job) -> JobId {
        executor::schedule(at, job)
    }

    fn unschedule(&self, id: JobId) {
        executor::unschedule(id);
    }
}
