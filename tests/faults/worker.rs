//! A client process: threads that take locks of every kind and report on them.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use redlock::{Client, Error, ErrorKind, Lock, Options};

use crate::history::{Hold, Kind, Report, now};

/// The first argument that makes this program a client.
pub const FLAG: &str = "--client";
/// Every lock's name starts with this.
pub const PREFIX: &str = "job:";
/// Locks that change hands all the time, and so meet faults in mid-request.
pub const QUICK: [&str; 6] = ["job:a", "job:b", "job:{c}", "job:d", "job:rw", "job:pool"];
/// Locks that are held nearly all the time, and so meet faults in mid-lease.
pub const SLOW: [&str; 2] = ["job:slow", "job:slow-rw"];
const QUICK_TTL: Duration = Duration::from_millis(300);
const PAUSE_MS: u64 = 30;

static STOP: AtomicBool = AtomicBool::new(false);

/// Works until a byte arrives on stdin, then idles with its client open until killed.
pub fn main(arguments: &[String]) -> ! {
    let [url, seed, slow_ttl] = arguments else { panic!("usage: {FLAG} URL SEED TTL_MS") };
    let client = Client::open(url).expect("a valid URL");
    let mut rng = Rng::with_seed(seed.parse().expect("a seed"));
    let slow_ttl = Duration::from_millis(slow_ttl.parse().expect("a ttl"));
    thread::scope(|scope| {
        for number in 0..4 {
            let mut worker = Worker {
                client: &client,
                rng: rng.fork(),
                number,
                limits: !url.contains("+quorum"),
            };
            scope.spawn(move || {
                let mut pause = PAUSE_MS;
                while !STOP.load(Relaxed) {
                    let plan = match SLOW.get(number) {
                        Some(name) => worker.slow_plan(name, slow_ttl),
                        None => worker.quick_plan(),
                    };
                    // Backing off keeps a starved machine from drowning in retries.
                    pause = if worker.follow(&plan) {
                        PAUSE_MS
                    } else {
                        (pause * 2).min(PAUSE_MS * 32)
                    };
                    thread::sleep(Duration::from_millis(worker.rng.u64(..pause)));
                }
            });
        }
        let _ = io::stdin().read(&mut [0]);
        STOP.store(true, Relaxed);
    });
    println!("idle");
    let _ = io::stdin().read(&mut [0]);
    std::process::exit(0)
}

#[derive(Clone, Copy, PartialEq)]
enum Upkeep {
    None,
    Renew,
    Extend,
}

struct Plan {
    names: Vec<&'static str>,
    kind: Kind,
    ttl: Duration,
    wait: Duration,
    work: Duration,
    upkeep: Upkeep,
}

struct Worker<'a> {
    client: &'a Client,
    rng: Rng,
    number: usize,
    /// A quorum refuses a limit.
    limits: bool,
}

impl Worker<'_> {
    fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn quick_plan(&mut self) -> Plan {
        let mut names = QUICK;
        self.rng.shuffle(&mut names);
        let (names, kind) = match self.rng.u32(..10) {
            0..4 => (names[..1].to_vec(), Kind::Exclusive),
            4 => (names[..self.rng.usize(2..=3)].to_vec(), Kind::Exclusive),
            5 => (vec!["job:rw", "job:d"], Kind::Shared),
            6..9 if self.limits => (vec!["job:pool"], Kind::Limited(2)),
            _ => (vec!["job:rw"], Kind::Shared),
        };
        // Shares last longer, so that they meet.
        let longest = if kind == Kind::Exclusive { 15 } else { 40 };
        Plan {
            names,
            kind,
            ttl: QUICK_TTL,
            wait: Duration::from_millis(self.pick(&[0, 5, 50, 400])),
            work: Duration::from_micros(self.rng.u64(100..longest * 1000)),
            upkeep: self.pick(&[Upkeep::None, Upkeep::None, Upkeep::Renew, Upkeep::Extend]),
        }
    }

    fn slow_plan(&mut self, name: &'static str, ttl: Duration) -> Plan {
        let share = if self.limits { Kind::Limited(2) } else { Kind::Shared };
        Plan {
            names: vec![name],
            kind: if name == SLOW[0] || self.one_in(3) { Kind::Exclusive } else { share },
            ttl,
            wait: ttl / 2,
            work: ttl.mul_f32(0.2 + 1.3 * self.rng.f32()),
            upkeep: self.pick(&[Upkeep::None, Upkeep::Renew, Upkeep::Extend]),
        }
    }

    fn options(&mut self, plan: &Plan) -> Options {
        let mut options =
            plan.names[1..].iter().fold(Options::new(), |options, name| options.also(name));
        options = match plan.kind {
            // Many callers use the same token, which must prove nothing.
            Kind::Exclusive if self.one_in(5) => options.token("1"),
            Kind::Exclusive => options,
            Kind::Shared => options.shared(),
            Kind::Limited(limit) => options.shared().limit(limit),
        };
        if plan.upkeep == Upkeep::Renew {
            options = options.renew();
        }
        if self.rng.bool() {
            options = options.fence();
        }
        options
    }

    /// Says whether Redis answered the acquire.
    fn follow(&mut self, plan: &Plan) -> bool {
        let options = self.options(plan);
        let asked = now();
        let lock = match self.client.acquire_with(plan.names[0], plan.ttl, plan.wait, &options) {
            Ok(lock) => lock,
            Err(error) => {
                self.report_error(&error, ErrorKind::Busy);
                return error.kind() == ErrorKind::Busy;
            }
        };
        // The clock is read first, so a pause here can only understate the promise.
        let from = now();
        self.report(Report::Held(&Hold {
            pid: std::process::id(),
            names: plan.names.iter().map(|&name| name.to_owned()).collect(),
            kind: plan.kind,
            fence: lock.fence(),
            asked,
            from,
            until: from + lock.remaining(),
        }));
        self.work(&lock, plan, from + plan.work);
        self.report(Report::Releasing(now()));
        if let Err(error) = lock.release() {
            self.report_error(&error, ErrorKind::Lost);
        }
        true
    }

    fn work(&mut self, lock: &Lock, plan: &Plan, done: Duration) {
        let mut lapsed = false;
        while now() < done && !STOP.load(Relaxed) {
            if plan.upkeep == Upkeep::Extend
                && self.one_in(4)
                && let Err(error) = lock.extend(plan.ttl)
            {
                self.report_error(&error, ErrorKind::Lost);
            }
            let (at, remaining) = (now(), lock.remaining());
            if remaining.is_zero() {
                lapsed = true;
            } else if lapsed {
                self.report(Report::Wrong("a lost lock became valid again"));
            } else {
                self.report(Report::ValidUntil(at + remaining));
            }
            thread::sleep(done.saturating_sub(now()).min(plan.ttl / 20));
        }
    }

    /// Any call may be unavailable; beyond that it has one honest way to fail.
    fn report_error(&self, error: &Error, honest: ErrorKind) {
        match error.kind() {
            ErrorKind::Unavailable => self.report(Report::Unavailable(&error.to_string())),
            ErrorKind::Busy if honest == ErrorKind::Busy => self.report(Report::Busy),
            ErrorKind::Lost if honest == ErrorKind::Lost => self.report(Report::Lost),
            kind => self.report(Report::Wrong(&format!("{kind:?}: {error}"))),
        }
    }

    /// One write, so that SIGKILL cannot leave half a line.
    fn report(&self, report: Report<'_>) {
        let line = format!("{} {report}\n", self.number);
        io::stdout().write_all(line.as_bytes()).expect("the suite reads our output");
    }
}
