//! The process's one I/O runtime. It has no thread of its own: callers drive it
//! while they wait, which spares each request two thread switches.

use std::future::poll_fn;
use std::pin::pin;
use std::{panic, thread};

use once_cell::sync::OnceCell;
use tokio::runtime::{Builder, Handle};

use super::fork::PerProcess;
use super::lone::Callers;
use super::system::{denied, without_signals};
use crate::error::Result;

pub struct Runtime {
    pub tokio: tokio::runtime::Runtime,
    pub callers: Callers,
}

impl Runtime {
    pub fn get() -> Result<&'static Self> {
        // The cell lets only one thread build it: an async caller could not drop a spare.
        static RUNTIME: PerProcess<OnceCell<Runtime>> = PerProcess::new();
        RUNTIME.get_or_make(|| Ok(OnceCell::new()))?.get_or_try_init(|| {
            let tokio = Builder::new_current_thread().enable_io().enable_time().build();
            Ok(Self { tokio: tokio.map_err(denied)?, callers: Callers::default() })
        })
    }

    pub fn block_on<T: Send>(&self, work: impl Future<Output = T> + Send) -> T {
        let (caller, mut work) = (self.callers.enter(), pin!(work));
        let work = poll_fn(|cx| caller.poll(work.as_mut(), cx));
        if Handle::try_current().is_err_and(|error| error.is_missing_context()) {
            return self.tokio.block_on(work);
        }
        // Tokio cannot block inside a Rust caller's runtime, nor on a thread whose
        // locals are gone, as in `atexit`.
        let output = thread::scope(|scope| {
            without_signals(|| scope.spawn(|| self.tokio.block_on(work))).join()
        });
        output.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }
}

/// Lets the runtime's tasks see what has happened since it was last driven. It does not wait
/// for another thread that is driving it.
pub async fn catch_up() {
    // The first yield polls the sockets, and the second runs the tasks that woke.
    tokio::task::yield_now().await;
    tokio::task::yield_now().await;
}
