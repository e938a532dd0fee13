//! `run`: takes the lock, has the command watched, and gives the lock back.

mod group;
mod guard;
mod job;
mod terminal;

use std::io::{self, ErrorKind::NotFound};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;
use redlock::probe::open_client;
use redlock::{Client, ErrorKind, Lock, Options};

use crate::args::Run;
use crate::exit::{self, Failure, Outcome};
use crate::output::{say, word};
use crate::signals::{self, Signals};
use crate::take::{Turn, give_back, take};
use guard::Guard;
use job::{End, Job};

pub fn run(url: &str, args: &Run) -> Outcome {
    // SAFETY: nothing has started a thread yet.
    let guard = unsafe { Guard::start() }.map_err(Failure::system)?;
    let signals = Signals::catch().map_err(Failure::system)?;
    // The client ends with this statement, once it has cleaned up after itself.
    let end = hold(&open_client(url)?, args, guard, &signals)?;
    if end.status.signal() == Some(Signal::SIGINT as i32) {
        signals::die_of_interrupt(end.had_keyboard);
    }
    Ok(end.status.signal().map_or(end.status.code().unwrap_or_default() as u8, exit::by_signal))
}

fn hold(client: &Client, args: &Run, guard: Guard, signals: &Signals) -> Result<End, Failure> {
    let lock = match take(client, &args.names, &args.take, Options::new().renew(), signals)? {
        Turn::Granted(lock) => lock,
        Turn::Interrupted(signal) => return Ok(End::by(signal)),
    };
    let job = Job::new(&lock, args.take.ttl(), guard, signals)?;
    let end = job.run(command(args, &lock)).map_err(|error| {
        give_back(client, &args.names, &args.take, &lock);
        not_started(args, &error)
    })??;

    match lock.release() {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::Lost => {
            let message = format!("{error}; the command had ended with {}", end.status);
            return Err(Failure::new(exit::LOST, message));
        }
        Err(error) => say(&format!("the lock is left to expire at its ttl: {error}")),
    }
    Ok(end)
}

fn command(args: &Run, lock: &Lock) -> Command {
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    command.env("REDLOCK_TOKEN", std::ffi::OsStr::from_bytes(lock.token()));
    match lock.fence() {
        Some(fence) => command.env("REDLOCK_FENCE", fence.to_string()),
        // An outer `redlock run` may have set it, for another lock.
        None => command.env_remove("REDLOCK_FENCE"),
    };
    command
}

fn not_started(args: &Run, error: &io::Error) -> Failure {
    let program = args.command[0].as_bytes();
    let advice = match (Path::new(&args.command[0]).is_file(), program.contains(&b'/')) {
        (true, true) => "; check the interpreter in its #! line, and its line endings",
        (true, false) => "; for the file in this folder, put ./ before it",
        _ if program.iter().any(|byte| b" =".contains(byte)) => {
            "; for a line of shell, write -- sh -c '...'"
        }
        _ => "",
    };
    let (code, cause) = match error.kind() {
        NotFound => (exit::NOT_FOUND, format!("not found{advice}")),
        _ => (exit::NOT_EXECUTABLE, error.to_string()),
    };
    Failure::new(code, format!("cannot run {}: {cause}", word(program)))
}
