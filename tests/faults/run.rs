//! Runs one scenario: three sequences of faults side by side, then the verdict.

use std::fmt::{self, Debug, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use testkit::eventually;

use crate::checker::{self, Leftover, Rule, Violation};
use crate::deployment::Deployment;
use crate::faults::{ClientFault, Dice, NetworkFault};
use crate::fleet::{ClientProcess, Recorder};
use crate::history::{History, now};
use crate::scenarios::{Expect, Scenario};
use crate::worker::SLOW;

/// After this long, a scenario is judged on what it has done.
const OVERTIME: Duration = Duration::from_secs(120);

/// The least that a scenario does, beside injecting each of its faults once.
#[derive(Clone, Copy)]
pub struct Goal {
    pub time: Duration,
    pub acquisitions: usize,
}

#[derive(Default)]
pub struct Totals {
    pub acquisitions: usize,
    pub faults: usize,
    busy: usize,
    unavailable: usize,
    lost: usize,
    overlaps: usize,
}

impl Totals {
    pub fn add(mut self, other: &Self) -> Self {
        self.acquisitions += other.acquisitions;
        self.faults += other.faults;
        self.busy += other.busy;
        self.unavailable += other.unavailable;
        self.lost += other.lost;
        self.overlaps += other.overlaps;
        self
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { acquisitions, faults, busy, unavailable, lost, overlaps } = self;
        write!(f, "{acquisitions:>7} acquired {faults:>5} faults {overlaps:>4} overlaps ")?;
        write!(f, "{busy:>7} busy {unavailable:>6} unavailable {lost:>5} lost")
    }
}

struct Run<'a> {
    scenario: &'a Scenario,
    goal: Goal,
    deployment: Deployment,
    recorder: Recorder,
    started: Instant,
    /// Sequences that have not yet injected each of their faults.
    unfinished: AtomicUsize,
}

pub fn run(scenario: &Scenario, goal: Goal, seed: u64) -> Result<Totals, String> {
    let mut rng = Rng::with_seed(seed);
    let deployment = (scenario.deploy)();
    let recorder = Recorder::default();
    let start = |url: &String| {
        let url = format!("{url}?timeout=250ms{}", scenario.options);
        ClientProcess::start(&url, scenario.ttl, rng.u64(..), &recorder)
    };
    let mut clients: Vec<ClientProcess> = deployment.urls.iter().map(start).collect();
    let run = Run {
        scenario,
        goal,
        deployment,
        recorder,
        started: Instant::now(),
        unfinished: AtomicUsize::new(3),
    };
    run.inject_faults(&mut clients, &mut rng);
    run.wind_down(clients);
    run.verdict()
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            let History { faults, last_error, .. } = &*self.recorder.history();
            let faults = &faults[faults.len().saturating_sub(3)..];
            eprintln!(
                "{}\n  last error: {last_error}\n  last faults: {faults:?}",
                self.scenario.name
            );
        }
    }
}

impl Run<'_> {
    fn inject_faults(&self, clients: &mut [ClientProcess], rng: &mut Rng) {
        let routes = &self.deployment.routes;
        let network: &[NetworkFault] = if routes.is_empty() { &[] } else { &NetworkFault::ALL };
        let [first, second, third] =
            [(); 3].map(|()| Dice { rng: rng.fork(), ttl: self.scenario.ttl });
        let second_or_less = Duration::from_secs(1);
        self.await_a_long_hold();
        thread::scope(|scope| {
            scope.spawn(|| {
                self.sequence(&ClientFault::ALL, second_or_less * 3, first, |fault, dice| {
                    fault.inject(clients, dice);
                    true
                });
            });
            scope.spawn(|| {
                self.sequence(network, second_or_less / 2, second, |fault, dice| {
                    fault.inject(routes, dice)
                });
            });
            self.sequence(self.scenario.faults, second_or_less, third, |fault, dice| {
                fault.inject(&self.deployment, dice);
                // A fault proves little unless it finds the deployment in use.
                self.await_progress();
                true
            });
        });
    }

    /// Injects `faults` one after another, in rounds of shuffled order, until the run is over.
    fn sequence<F: Copy + Debug>(
        &self,
        faults: &[F],
        longest_pause: Duration,
        mut dice: Dice,
        mut inject: impl FnMut(F, &mut Dice) -> bool,
    ) {
        /// Also counts a sequence that panics, so that the others end.
        struct FirstRound<'a>(&'a AtomicUsize);
        impl Drop for FirstRound<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, SeqCst);
            }
        }

        let mut first_round = Some(FirstRound(&self.unfinished));
        while !faults.is_empty() {
            let mut round = faults.to_vec();
            dice.rng.shuffle(&mut round);
            while let Some(&fault) = round.last() {
                sleep(longest_pause.mul_f32(dice.rng.f32()));
                if self.is_over() {
                    return;
                }
                let began = now();
                if inject(fault, &mut dice) {
                    self.recorder.history().faults.push((began, now(), format!("{fault:?}")));
                    round.pop();
                }
            }
            first_round.take();
        }
    }

    fn is_over(&self) -> bool {
        let elapsed = self.started.elapsed();
        if elapsed > self.goal.time + OVERTIME {
            return true;
        }
        let history = self.recorder.history();
        elapsed >= self.goal.time
            && self.unfinished.load(SeqCst) == 0
            && history.holds.len() >= self.goal.acquisitions
            && (self.scenario.expect == Expect::Safety || has_settled_overlap(&history))
    }

    fn await_a_long_hold(&self) {
        eventually("a long hold has begun", || {
            self.recorder.history().holds.iter().any(|hold| SLOW.contains(&&*hold.names[0]))
        });
    }

    fn await_progress(&self) {
        let healed = now();
        eventually("locks are granted after the fault", || {
            self.recorder.history().holds.last().is_some_and(|hold| hold.asked > healed)
        });
    }

    /// With all faults healed, every client works again, and then leaves nothing behind.
    fn wind_down(&self, mut clients: Vec<ClientProcess>) {
        let healed = now();
        for client in &mut clients {
            eventually("every client has recovered", || {
                let history = self.recorder.history();
                history
                    .holds
                    .iter()
                    .rev()
                    .any(|hold| hold.pid == client.pid() && hold.asked > healed)
            });
        }
        clients.iter_mut().for_each(ClientProcess::stop_work);
        eventually("every call has returned", || {
            self.recorder.history().idle.len() == clients.len()
        });
        // The clients live on, so a renewal that outlives its release would keep a key.
        eventually("only fences are left", || {
            let keys = checker::leftovers(self.deployment.nodes());
            let stuck: Vec<&Leftover> =
                keys.iter().filter(|key| key.outlasts(self.scenario.ttl)).collect();
            assert!(stuck.is_empty(), "left behind: {stuck:?}");
            keys.iter().all(Leftover::is_fence)
        });
        clients.into_iter().for_each(ClientProcess::kill);
    }

    fn verdict(&self) -> Result<Totals, String> {
        let history = self.recorder.history();
        let mut violations = checker::check(&history.holds);
        let overlaps = violations.iter().filter(|found| is_overlap(found)).count();
        let mut problems = history.wrong.clone();
        if self.scenario.expect == Expect::DoubleHolder {
            violations.retain(|found| found.rule == Rule::FenceRises);
            if overlaps == 0 {
                problems.push("the checker caught no double holder".to_owned());
            }
        }
        if history.holds.len() < self.goal.acquisitions || self.unfinished.load(SeqCst) > 0 {
            problems.push(format!("out of time after {} acquisitions", history.holds.len()));
        }
        problems.extend(violations.iter().map(|found| explain(found, &history)));
        if !problems.is_empty() {
            let count = problems.len();
            problems.truncate(5);
            return Err(format!("{count} problems, starting with:\n{}", problems.join("\n")));
        }
        Ok(Totals {
            acquisitions: history.holds.len(),
            faults: history.faults.len(),
            busy: history.busy,
            unavailable: history.unavailable,
            lost: history.lost,
            overlaps,
        })
    }
}

fn is_overlap(violation: &Violation<'_>) -> bool {
    matches!(violation.rule, Rule::Exclusion | Rule::Limit)
}

/// Whether there is an overlap so old that no report still on its way can undo it.
fn has_settled_overlap(history: &History) -> bool {
    let settled = now() - Duration::from_secs(1);
    checker::check(&history.holds)
        .iter()
        .any(|found| is_overlap(found) && found.holds.iter().all(|hold| hold.from < settled))
}

/// A violation, with the faults that came shortly before it.
fn explain(violation: &Violation<'_>, history: &History) -> String {
    let mut text = violation.to_string();
    let first = violation.holds[0].asked.saturating_sub(Duration::from_secs(1));
    let last = violation.holds[violation.holds.len() - 1].from;
    for (began, ended, fault) in &history.faults {
        if *began < last && *ended > first {
            let _ = write!(text, "\n  {fault} from {began:.6?} to {ended:.6?}");
        }
    }
    text
}
