//! Runs the library's rules, routing and scripts in virtual time, against a model of Redis.
//! docs/simulation.md says what it covers and checks.

#[allow(dead_code)]
#[path = "../../../src/error.rs"]
mod error;
#[allow(dead_code)]
#[path = "../../../src/host.rs"]
mod host;
#[allow(dead_code)]
#[path = "../../../src/routing/mod.rs"]
mod routing;
#[allow(dead_code)]
#[path = "../../../src/rules/mod.rs"]
mod rules;

#[macro_use]
mod history;

mod ask;
mod client;
mod conformance;
mod deployment;
mod executor;
mod held;
mod ledger;
mod model;
mod network;
mod poller;
mod process;
mod scenarios;
mod story;
mod workload;
mod world;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{panic, thread};

use clap::Parser;

use crate::history::{History, Promise, Totals};
use crate::scenarios::{CASES, STORMS, Scenario};

/// Lua allocates so much that a fifth of a run would go to the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Arguments {
    /// The first seed. Each run takes the next.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 1)]
    runs: u64,
    /// Instead of those seeds, runs every scenario with as many as the list gives it.
    #[arg(long, conflicts_with_all = ["seed", "runs"])]
    suite: bool,
    /// Only the scenarios with this in their name.
    #[arg(long, default_value = "")]
    only: String,
    /// Each thread takes whole runs, so the outcome does not depend on how many there are.
    #[arg(long, default_value_t = 1)]
    threads: usize,
    /// Prints the whole history of each run.
    #[arg(long)]
    trace: bool,
    /// Goes on after a failure, and gives each one a line.
    #[arg(long)]
    keep_going: bool,
    /// Fails if there were fewer.
    #[arg(long, default_value_t = 0)]
    least_acquisitions: u64,
    /// Fails if there were fewer.
    #[arg(long, default_value_t = 0)]
    least_faults: u64,
    /// Wherever a script has the first text, the model runs the second. It plants a defect.
    #[arg(long, num_args = 2, allow_hyphen_values = true)]
    replace_lua: Vec<String>,
    /// Instead, compares the model with a real server.
    #[arg(long)]
    conformance: bool,
}

/// A run that panics has left its thread's state as it was, so everything is dropped first.
fn run(scenario: &'static Scenario, seed: u64, telling: bool) -> History {
    executor::seed(seed);
    history::begin(telling);
    if let Err(panic) = panic::catch_unwind(|| executor::run(Box::pin(scenario.run()))) {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        fail!(Promise::NoCrash, "{}", text.or(panic.downcast_ref().copied()).unwrap_or("a panic"));
    }
    let mut history = history::end();
    executor::drop_all();
    ledger::reset();
    drop(world::world(std::mem::take));
    executor::reset();
    if scenario.is_control() {
        history.broken = match history.broken {
            Some((Promise::Exclusion, _)) => None,
            None => Some((Promise::Exclusion, "the ledger missed two holders".into())),
            other => other,
        };
        // They are not inside the guarantees.
        history.totals = Totals::default();
    }
    history
}

/// The runs that the arguments ask for, each a scenario and a seed.
fn plan(arguments: &Arguments) -> Vec<(&'static Scenario, u64)> {
    let Arguments { seed: first, runs, ref only, suite, .. } = *arguments;
    let all = || CASES.iter().chain(STORMS);
    // One whole name may be a part of another.
    let is_whole = all().any(|scenario| scenario.name == only);
    let is_chosen = |s: &&Scenario| if is_whole { s.name == only } else { s.name.contains(only) };
    if suite {
        let runs_of =
            |scenario: &'static Scenario| (1..=scenario.seeds).map(move |n| (scenario, n));
        return all().filter(is_chosen).flat_map(runs_of).collect();
    }
    // Three runs in four are storms.
    let storms = STORMS.iter().cycle().take(3 * CASES.len().next_multiple_of(STORMS.len()));
    let menu = Vec::from_iter(CASES.iter().chain(storms).filter(is_chosen));
    let run_of = |seed: u64| Some((menu[seed.checked_rem(menu.len() as u64)? as usize], seed));
    (first..first + runs).filter_map(run_of).collect()
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let Arguments { seed: first, runs, ref only, trace, keep_going, .. } = arguments;
    if arguments.conformance {
        return conformance::check(first..first + runs);
    }
    if let [text, replacement] = &arguments.replace_lua[..] {
        model::lua::REPLACEMENT.get_or_init(|| (text.clone(), replacement.clone()));
    }
    let plan = plan(&arguments);
    if plan.is_empty() {
        eprintln!("no scenario has {only:?} in its name");
        return ExitCode::FAILURE;
    }

    let (next, end) = (AtomicUsize::new(0), AtomicUsize::new(plan.len()));
    let work = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let attempt = |place: usize| {
            let (scenario, seed) = plan[place];
            let history = run(scenario, seed, trace);
            if history.broken.is_some() && !keep_going {
                end.fetch_min(place + 1, Relaxed);
            }
            (place, history)
        };
        Vec::from_iter(places.take_while(|&place| place < end.load(Relaxed)).map(attempt))
    };
    let mut histories: Vec<_> = thread::scope(|scope| {
        let threads = Vec::from_iter((0..arguments.threads).map(|_| scope.spawn(work)));
        threads.into_iter().flat_map(|thread| thread.join().expect("panics are caught")).collect()
    });
    histories.retain(|(place, _)| *place < end.load(Relaxed));
    histories.sort_by_key(|(place, _)| *place);

    let (mut sum, mut digest, mut failures) = (Totals::default(), DefaultHasher::new(), 0);
    for &(place, ref history) in &histories {
        let (scenario, seed) = plan[place];
        history.story.iter().for_each(|line| println!("{line}"));
        if let Some((promise, what)) = &history.broken {
            if !trace && !keep_going {
                println!("{}", story::excerpt(&run(scenario, seed, true).story));
            }
            let replay = format!("make simulate SEED={seed} RUNS=1 ONLY={}", scenario.name);
            println!("FAILED ({replay}): {promise:?}: {what}");
            failures += 1;
        }
        sum.acquisitions += history.totals.acquisitions;
        sum.requests += history.totals.requests;
        sum.faults += history.totals.faults;
        history.digest().hash(&mut digest);
    }
    let Totals { acquisitions, requests, faults, .. } = sum;
    let enough = acquisitions >= arguments.least_acquisitions && faults >= arguments.least_faults;
    if !enough {
        println!("FAILED: too few acquisitions or faults");
    }
    println!(
        "{} runs, {failures} failed, {acquisitions} acquisitions, {requests} requests, {faults} faults, digest {:016x}",
        histories.len(),
        digest.finish()
    );
    if failures == 0 && enough { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
