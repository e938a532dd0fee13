//! The process's one I/O runtime. It has no thread of its own: callers drive it
//! while they wait, which spares each request two thread switches.

use std::{io, panic, thread};

use tokio::runtime::{Builder, Handle};

use super::fork::PerProcess;
use super::helper::Helper;
use crate::lock::error::{Error, ErrorKind, Result};

pub struct Runtime {
    pub tokio: tokio::runtime::Runtime,
    pub helper: Helper,
}

impl Runtime {
    pub fn get() -> Result<&'static Self> {
        static RUNTIME: PerProcess<Runtime> = PerProcess::new();
        RUNTIME.get_or_make(|| {
            let tokio = Builder::new_current_thread().enable_io().enable_time().build();
            Ok(Self { tokio: tokio.map_err(denied)?, helper: Helper::default() })
        })
    }

    pub fn block_on<T: Send>(&self, work: impl Future<Output = T> + Send) -> T {
        if Handle::try_current().is_err() {
            return self.tokio.block_on(work);
        }
        // Tokio forbids blocking on one runtime from within another, a Rust caller's.
        let output = thread::scope(|scope| scope.spawn(|| self.tokio.block_on(work)).join());
        output.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }
}

/// Lets the runtime's tasks see what has happened since it was last driven.
pub async fn catch_up() {
    // The first yield polls the sockets, and the second runs the tasks that woke.
    tokio::task::yield_now().await;
    tokio::task::yield_now().await;
}

pub fn denied(error: io::Error) -> Error {
    Error::new(ErrorKind::Internal, format!("the system denied a thread or a descriptor: {error}"))
}
