//! The one background thread. It starts on first need, and drives the runtime
//! only while a job is running, so that callers otherwise keep their quick path.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

use super::fork::PerProcess;
use super::runtime::{Runtime, catch_up};
use super::system::{self, denied, now};
use crate::error::Result;
use crate::host::locked;
use crate::host::{Job, JobId, Moment};

pub const THREAD_NAME: &str = "redlock";

/// Sleeping does not count suspend, so the clock is read at least this often.
const MAX_NAP: Duration = Duration::from_millis(500);
/// How long unfinished requests may wait for a caller to drive them.
const FINISH_DELAY: Duration = Duration::from_millis(5);
/// How long the thread stays in the runtime after an async call has started. The next one
/// usually follows, and leaving and entering would cost it several system calls.
const LINGER: Duration = Duration::from_millis(10);

pub struct Helper {
    pub runtime: &'static Runtime,
    state: Mutex<State>,
    /// These wake the thread outside and inside the runtime.
    outside: Condvar,
    inside: Notify,
}

#[derive(Default)]
struct State {
    jobs: BTreeMap<JobId, Job>,
    serial: u64,
    running: usize,
    started: bool,
    /// When the thread will look at the jobs again unprompted.
    looks_at: Moment,
    /// Zero unless it lingers.
    stays_until: Moment,
    is_inside: bool,
}

impl State {
    /// Says how long the thread may sleep; `None` is for ever.
    fn plan(&mut self) -> Option<Duration> {
        let now = now();
        let next = self.jobs.first_key_value().map(|(&(at, _), _)| at.min(now + MAX_NAP));
        self.looks_at = next.unwrap_or(Moment::MAX);
        next.map(|at| at.saturating_sub(now))
    }
}

/// Counts a job as running until it ends, by a panic too.
struct Running(&'static Helper);

impl Drop for Running {
    fn drop(&mut self) {
        let mut state = locked(&self.0.state);
        state.running -= 1;
        // A thread that lingers looks again by itself.
        if state.running == 0 && state.stays_until.is_zero() {
            self.0.inside.notify_one();
        }
    }
}

impl Helper {
    pub fn get() -> Result<&'static Self> {
        static HELPER: PerProcess<Helper> = PerProcess::new();
        HELPER.get_or_make(|| {
            let (outside, inside) = (Condvar::new(), Notify::new());
            Ok(Self { runtime: Runtime::get()?, state: Mutex::default(), outside, inside })
        })
    }

    pub fn start(&'static self) -> Result<()> {
        self.start_with(&mut locked(&self.state))
    }

    fn start_with(&'static self, state: &mut State) -> Result<()> {
        if !state.started {
            system::spawn(THREAD_NAME, || self.help()).map_err(denied)?;
            state.started = true;
        }
        Ok(())
    }

    pub fn schedule(&'static self, at: Moment, job: Job) -> JobId {
        let mut state = locked(&self.state);
        // Without a thread the job waits for the next try; its lease still expires.
        let _ = self.start_with(&mut state);
        self.add(state, at, job)
    }

    /// Runs an async call now, but after any renewal that is already due.
    pub fn serve(&'static self, job: Job) -> Result<()> {
        let (now, mut state) = (now(), locked(&self.state));
        self.start_with(&mut state)?;
        state.stays_until = now + LINGER;
        self.add(state, now, job);
        Ok(())
    }

    /// Only the first of many jobs that come together wakes the thread.
    fn add(&self, mut state: MutexGuard<'_, State>, at: Moment, job: Job) -> JobId {
        state.serial += 1;
        let id = (at, state.serial);
        state.jobs.insert(id, job);
        if at < state.looks_at {
            state.looks_at = at;
            let is_inside = state.is_inside;
            drop(state);
            if is_inside { self.inside.notify_one() } else { self.outside.notify_one() }
        }
        id
    }

    pub fn unschedule(&self, id: JobId) {
        let job = locked(&self.state).jobs.remove(&id);
        drop(job);
    }

    /// Lets callers drive `job`, and the helper if it is not done soon.
    pub fn finish(&'static self, job: Job) {
        let soon = now() + FINISH_DELAY;
        let mut state = locked(&self.state);
        let will_look = state.jobs.first_key_value().is_some_and(|(&(at, _), _)| at <= soon);
        self.run(&mut state, job);
        drop(state);
        if !will_look {
            self.schedule(soon, Box::pin(async {}));
        }
    }

    fn run(&'static self, state: &mut State, job: Job) {
        state.running += 1;
        let running = Running(self);
        self.runtime.tokio.spawn(async move {
            job.await;
            drop(running);
        });
    }

    fn help(&'static self) {
        loop {
            let mut state = locked(&self.state);
            while state.running == 0 {
                match state.plan() {
                    Some(Duration::ZERO) => break,
                    nap => state = self.nap(state, nap),
                }
            }
            state.is_inside = true;
            drop(state);
            let _caller = self.runtime.callers.enter();
            self.runtime.tokio.block_on(self.drive());
        }
    }

    fn nap<'a>(
        &self,
        state: MutexGuard<'a, State>,
        nap: Option<Duration>,
    ) -> MutexGuard<'a, State> {
        let woken = self.outside.wait_timeout(state, nap.unwrap_or(Duration::MAX));
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    async fn drive(&'static self) {
        loop {
            let nap = {
                let (mut state, now) = (locked(&self.state), now());
                while let Some(due) = state.jobs.first_entry().filter(|job| job.key().0 <= now) {
                    let job = due.remove();
                    self.run(&mut state, job);
                }
                if now >= state.stays_until {
                    state.stays_until = Moment::ZERO;
                }
                let lingers = !state.stays_until.is_zero();
                if state.running == 0 && !lingers {
                    state.is_inside = false;
                    break;
                }
                state.plan().unwrap_or(MAX_NAP).min(if lingers { LINGER } else { MAX_NAP })
            };
            let _ = tokio::time::timeout(nap, self.inside.notified()).await;
        }
        // A job may have been the last owner of a client, whose sockets now close.
        catch_up().await;
    }
}
