//! Makes a normal exit of the process wait for the jobs that it owes.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use super::fork::PerProcess;
use super::system::now;
use crate::host::{Job, Moment};

/// Only atomics: `exit` may be called by a signal's handler, in the middle of our code.
#[derive(Default)]
struct Owed {
    jobs: AtomicUsize,
    /// The latest of their deadlines, in ms.
    until: AtomicU64,
}

static OWED: PerProcess<Owed> = PerProcess::new();
static HOOKED: AtomicBool = AtomicBool::new(false);

/// Counts a job as owed until it ends, by a panic too.
struct Debt(&'static Owed);

impl Drop for Debt {
    fn drop(&mut self) {
        self.0.jobs.fetch_sub(1, SeqCst);
    }
}

/// The same job, for which an exit waits until `deadline`. The helper thread must run it.
pub fn awaited(job: Job, deadline: Moment) -> Job {
    let Ok(owed) = OWED.get_or_make(|| Ok(Owed::default())) else { return job };
    owed.until.fetch_max(deadline.as_millis() as u64, SeqCst);
    owed.jobs.fetch_add(1, SeqCst);
    let debt = Debt(owed);
    if !HOOKED.swap(true, SeqCst) {
        // SAFETY: the handler cannot unwind, and the library is never unloaded.
        unsafe { libc::atexit(wait_for_owed) };
    }
    Box::pin(async move {
        job.await;
        drop(debt);
    })
}

extern "C" fn wait_for_owed() {
    // A later exit handler may release a lock too, and then hooks this one in again.
    HOOKED.store(false, SeqCst);
    let Some(owed) = OWED.get() else { return };
    let deadline = Duration::from_millis(owed.until.load(SeqCst));
    while owed.jobs.load(SeqCst) > 0 && now() < deadline {
        std::thread::sleep(Duration::from_micros(200));
    }
}
