//! Virtual time, and the processes and tasks that live in it, all on one thread.
//!
//! Tasks that are ready run in an order that the seed chooses. Time passes only when none is.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Either, LocalBoxFuture, select};
use tokio::sync::oneshot;

use crate::history::{self, Promise};

/// More polls than this at one moment are a loop that never sleeps.
const MAX_POLLS: u32 = 2_000_000;

pub type Pid = usize;
pub type Timer = usize;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// From `least` to `most` milliseconds, each order of magnitude as likely as the next.
pub fn about(least: u64, most: u64) -> Duration {
    let (least, most) = (least * 1000 + 100, most * 1000 + 100);
    let ceiling = most >> fastrand::u32(0..=(most / least).ilog2());
    Duration::from_micros(fastrand::u64(least.max(ceiling / 2)..=ceiling) - 100)
}

pub fn one_in(n: u32) -> bool {
    fastrand::u32(..n) == 0
}

pub fn pick<T: Clone>(choices: &[T]) -> T {
    choices[fastrand::usize(..choices.len())].clone()
}

/// Takes the next digit of the seed, so that seeds in a row go through every combination.
pub fn in_turn<T: Clone>(choices: &[T]) -> T {
    let count = choices.len() as u64;
    choices[(DIGITS.replace(DIGITS.get() / count) % count) as usize].clone()
}

/// Fixes every choice of the run that follows.
pub fn seed(seed: u64) {
    fastrand::seed(seed);
    DIGITS.set(seed);
}

/// A clock that starts at `origin`, and gains `drift` millionths.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    pub origin: Duration,
    pub drift: i64,
}

impl Clock {
    pub fn reading(self, time: Duration) -> Duration {
        let gain = time.as_nanos() as i64 / 1000 * self.drift / 1000;
        self.origin + Duration::from_nanos((time.as_nanos() as i64 + gain) as u64)
    }

    /// The true length of what this clock calls `span`, to a microsecond.
    pub fn true_span(self, span: Duration) -> Duration {
        span.min(Duration::from_secs(1 << 30)).div_f64(1.0 + self.drift as f64 / 1e6)
    }
}

#[derive(Default)]
pub struct Process {
    pub frozen_until: Duration,
    pub dead: bool,
    /// Its calls and jobs that are under way. With none, its background tasks stand still.
    drivers: usize,
    parked: Vec<usize>,
}

struct Task {
    pid: Pid,
    background: bool,
    future: LocalBoxFuture<'static, ()>,
    waker: Waker,
}

enum Event {
    Wake(Waker),
    Call(Box<dyn FnOnce()>),
}

#[derive(Default)]
struct Executor {
    processes: Vec<Process>,
    tasks: Vec<Option<Box<Task>>>,
    is_ready: Vec<bool>,
    ready: Vec<usize>,
    timers: BTreeMap<(Duration, Timer), Event>,
    /// When each timer is due.
    due: Vec<Duration>,
}

thread_local! {
    static EXECUTOR: RefCell<Executor> = RefCell::default();
    /// What `in_turn` has left of the seed.
    static DIGITS: Cell<u64> = const { Cell::new(0) };
    static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

struct TaskWaker(usize);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        EXECUTOR.with_borrow_mut(|executor| executor.wake(self.0));
    }
}

impl Executor {
    fn wake(&mut self, task: usize) {
        if !std::mem::replace(&mut self.is_ready[task], true) {
            self.ready.push(task);
        }
    }

    fn set_timer(&mut self, at: Duration, event: Event) -> Timer {
        let (at, timer) = (at.max(now()), self.due.len());
        self.due.push(at);
        self.timers.insert((at, timer), event);
        timer
    }

    fn next_task(&mut self) -> Option<(usize, Box<Task>, bool)> {
        while !self.ready.is_empty() {
            let id = self.ready.swap_remove(fastrand::usize(..self.ready.len()));
            self.is_ready[id] = false;
            let Some(task) = &self.tasks[id] else { continue };
            let process = &mut self.processes[task.pid];
            let (dead, thaw) = (process.dead, process.frozen_until);
            if !dead && thaw > now() {
                self.set_timer(thaw, Event::Wake(task.waker.clone()));
            } else if !dead && task.background && process.drivers == 0 {
                process.parked.push(id);
            } else {
                return self.tasks[id].take().map(|task| (id, task, dead));
            }
        }
        None
    }
}

/// The true time since the run began.
pub fn now() -> Duration {
    NOW.get()
}

pub fn new_process() -> Pid {
    EXECUTOR.with_borrow_mut(|executor| {
        executor.processes.push(Process::default());
        executor.processes.len() - 1
    })
}

pub fn process<T>(pid: Pid, look: impl FnOnce(&mut Process) -> T) -> T {
    EXECUTOR.with_borrow_mut(|executor| look(&mut executor.processes[pid]))
}

/// Its tasks are dropped unpolled, and so are any that their drops start.
pub fn kill(pid: Pid) {
    process(pid, |process| process.dead = true);
    for task in tasks_of(pid) {
        EXECUTOR.with_borrow_mut(|executor| executor.wake(task));
    }
}

fn tasks_of(pid: Pid) -> Vec<usize> {
    EXECUTOR.with_borrow(|Executor { tasks, .. }| {
        (0..tasks.len()).filter(|&id| tasks[id].as_ref().is_some_and(|t| t.pid == pid)).collect()
    })
}

pub fn start(pid: Pid, background: bool, future: LocalBoxFuture<'static, ()>) {
    EXECUTOR.with_borrow_mut(|executor| {
        let id = executor.tasks.len();
        let waker = Arc::new(TaskWaker(id)).into();
        executor.tasks.push(Some(Box::new(Task { pid, background, future, waker })));
        executor.is_ready.push(false);
        executor.wake(id);
    });
}

/// Starts `work` at once. The result is its output, or `None` if its process was killed.
pub fn spawn<T: 'static>(
    pid: Pid,
    work: impl Future<Output = T> + 'static,
) -> LocalBoxFuture<'static, Option<T>> {
    let (sender, receiver) = oneshot::channel();
    start(pid, false, Box::pin(work.map(|output| drop(sender.send(output)))));
    Box::pin(receiver.map(Result::ok))
}

/// While one exists, its process's background tasks run.
pub struct Driver(Pid);

impl Driver {
    pub fn new(pid: Pid) -> Self {
        EXECUTOR.with_borrow_mut(|executor| {
            executor.processes[pid].drivers += 1;
            for task in std::mem::take(&mut executor.processes[pid].parked) {
                executor.wake(task);
            }
        });
        Self(pid)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        process(self.0, |process| process.drivers -= 1);
    }
}

pub fn at(time: Duration, call: impl FnOnce() + 'static) -> Timer {
    EXECUTOR.with_borrow_mut(|executor| executor.set_timer(time, Event::Call(Box::new(call))))
}

pub fn cancel(timer: Timer) {
    let event = EXECUTOR.with_borrow_mut(|e| e.timers.remove(&(e.due[timer], timer)));
    // Only now, since a job's drop may set timers.
    drop(event);
}

struct Alarm(Option<(Timer, Waker)>);

impl Drop for Alarm {
    fn drop(&mut self) {
        self.0.take().inspect(|(timer, _)| cancel(*timer));
    }
}

pub fn sleep(span: Duration) -> impl Future<Output = ()> + Send + Unpin {
    let (end, mut alarm) = (now() + span, Alarm(None));
    poll_fn(move |context| {
        if now() >= end {
            return Poll::Ready(());
        }
        if !alarm.0.as_ref().is_some_and(|(_, waker)| waker.will_wake(context.waker())) {
            let event = Event::Wake(context.waker().clone());
            let timer = EXECUTOR.with_borrow_mut(|executor| executor.set_timer(end, event));
            alarm = Alarm(Some((timer, context.waker().clone())));
        }
        Poll::Pending
    })
}

/// The output of `work`, unless it takes longer than `span`.
pub async fn within<T>(span: Duration, work: impl Future<Output = T>) -> Option<T> {
    match select(pin!(work), sleep(span)).await {
        Either::Left((output, _)) => Some(output),
        Either::Right(_) => None,
    }
}

/// Runs until `scenario` ends or a promise is broken.
pub fn run(scenario: LocalBoxFuture<'static, ()>) {
    let mut ended = spawn(new_process(), scenario);
    let mut polls = 0;
    while !history::has_failed() {
        if let Some((id, mut task, dead)) = EXECUTOR.with_borrow_mut(Executor::next_task) {
            let context = &mut Context::from_waker(&task.waker);
            if !dead && task.future.as_mut().poll(context).is_pending() {
                EXECUTOR.with_borrow_mut(|executor| executor.tasks[id] = Some(task));
            } else if id == 0 && (&mut ended).now_or_never().is_some() {
                return;
            }
            polls += 1;
            ensure!(polls < MAX_POLLS, Promise::Progress, "a task loops and never sleeps");
        } else if let Some(((time, _), event)) = EXECUTOR.with_borrow_mut(|e| e.timers.pop_first())
        {
            if NOW.replace(time) < time {
                polls = 0;
            }
            match event {
                Event::Wake(waker) => waker.wake(),
                Event::Call(call) => call(),
            }
        } else {
            fail!(Promise::Progress, "everything waits, and nothing is due");
        }
    }
}

/// Drops every task and timer. Drops start more of them, hence the loop.
pub fn drop_all() {
    loop {
        let (tasks, timers) = EXECUTOR.with_borrow_mut(|executor| {
            let tasks = Vec::from_iter(executor.tasks.iter_mut().filter_map(Option::take));
            (tasks, std::mem::take(&mut executor.timers))
        });
        if tasks.is_empty() && timers.is_empty() {
            return;
        }
    }
}

pub fn reset() {
    EXECUTOR.take();
    NOW.take();
}
