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
    agenda: Mutex<Agenda>,
    /// These wake the thread outside and inside the runtime.
    outside: Condvar,
    inside: Notify,
}

#[derive(Default)]
struct Agenda {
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

impl Agenda {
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
        let mut agenda = locked(&self.0.agenda);
        agenda.running -= 1;
        // A thread that lingers looks again by itself.
        if agenda.running == 0 && agenda.stays_until.is_zero() {
            self.0.inside.notify_one();
        }
    }
}

impl Helper {
    pub fn get() -> Result<&'static Self> {
        static HELPER: PerProcess<Helper> = PerProcess::new();
        HELPER.get_or_make(|| {
            let (outside, inside) = (Condvar::new(), Notify::new());
            Ok(Self { runtime: Runtime::get()?, agenda: Mutex::default(), outside, inside })
        })
    }

    pub fn start(&'static self) -> Result<()> {
        self.start_with(&mut locked(&self.agenda))
    }

    fn start_with(&'static self, agenda: &mut Agenda) -> Result<()> {
        if !agenda.started {
            system::spawn(THREAD_NAME, || self.help()).map_err(denied)?;
            agenda.started = true;
        }
        Ok(())
    }

    pub fn schedule(&'static self, at: Moment, job: Job) -> JobId {
        let mut agenda = locked(&self.agenda);
        // Without a thread the job waits for the next try; its lease still expires.
        let _ = self.start_with(&mut agenda);
        self.add(agenda, at, job)
    }

    /// Runs an async call now, but after any renewal that is already due.
    pub fn serve(&'static self, job: Job) -> Result<()> {
        let (now, mut agenda) = (now(), locked(&self.agenda));
        self.start_with(&mut agenda)?;
        agenda.stays_until = now + LINGER;
        self.add(agenda, now, job);
        Ok(())
    }

    /// Only the first of many jobs that come together wakes the thread.
    fn add(&self, mut agenda: MutexGuard<'_, Agenda>, at: Moment, job: Job) -> JobId {
        agenda.serial += 1;
        let id = (at, agenda.serial);
        agenda.jobs.insert(id, job);
        if at < agenda.looks_at {
            agenda.looks_at = at;
            let is_inside = agenda.is_inside;
            drop(agenda);
            if is_inside { self.inside.notify_one() } else { self.outside.notify_one() }
        }
        id
    }

    pub fn unschedule(&self, id: JobId) {
        let job = locked(&self.agenda).jobs.remove(&id);
        drop(job);
    }

    /// Lets callers drive `job`, and the helper if it is not done soon.
    pub fn finish(&'static self, job: Job) {
        let soon = now() + FINISH_DELAY;
        let mut agenda = locked(&self.agenda);
        let will_look = agenda.jobs.first_key_value().is_some_and(|(&(at, _), _)| at <= soon);
        self.run(&mut agenda, job);
        drop(agenda);
        if !will_look {
            self.schedule(soon, Box::pin(async {}));
        }
    }

    fn run(&'static self, agenda: &mut Agenda, job: Job) {
        agenda.running += 1;
        let running = Running(self);
        self.runtime.tokio.spawn(async move {
            job.await;
            drop(running);
        });
    }

    fn help(&'static self) {
        loop {
            let mut agenda = locked(&self.agenda);
            while agenda.running == 0 {
                match agenda.plan() {
                    Some(Duration::ZERO) => break,
                    nap => agenda = self.nap(agenda, nap),
                }
            }
            agenda.is_inside = true;
            drop(agenda);
            let _caller = self.runtime.callers.enter();
            self.runtime.tokio.block_on(self.drive());
        }
    }

    fn nap<'a>(
        &self,
        agenda: MutexGuard<'a, Agenda>,
        nap: Option<Duration>,
    ) -> MutexGuard<'a, Agenda> {
        let woken = self.outside.wait_timeout(agenda, nap.unwrap_or(Duration::MAX));
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    async fn drive(&'static self) {
        loop {
            let nap = {
                let (mut agenda, now) = (locked(&self.agenda), now());
                while let Some(due) = agenda.jobs.first_entry().filter(|job| job.key().0 <= now) {
                    let job = due.remove();
                    self.run(&mut agenda, job);
                }
                if now >= agenda.stays_until {
                    agenda.stays_until = Moment::ZERO;
                }
                let lingers = !agenda.stays_until.is_zero();
                if agenda.running == 0 && !lingers {
                    agenda.is_inside = false;
                    break;
                }
                agenda.plan().unwrap_or(MAX_NAP).min(if lingers { LINGER } else { MAX_NAP })
            };
            let _ = tokio::time::timeout(nap, self.inside.notified()).await;
        }
        // A job may have been the last owner of a client, whose sockets now close.
        catch_up().await;
    }
}
