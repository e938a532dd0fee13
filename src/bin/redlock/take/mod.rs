//! Waiting for the lock, in a way that a signal can end.

mod commentary;
mod obstacle;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use nix::sys::signal::Signal;
use redlock::probe::may_pass;
use redlock::{Client, ErrorKind, Lock, Options};

use crate::args::Take;
use crate::exit::Failure;
use crate::signals::Signals;
use crate::system::now;
use commentary::Commentary;

/// How soon a signal ends a wait. A grant ends it at once.
const SLICE: Duration = Duration::from_millis(50);
/// How long a wait leaves a Redis alone that it cannot reach.
const RETRY: Duration = Duration::from_millis(200);

pub enum Turn {
    Granted(Lock),
    Interrupted(Signal),
}

/// `options` has what the subcommand adds to those of `args`.
pub fn take(
    client: &Client,
    names: &[OsString],
    args: &Take,
    options: Options,
    signals: &Signals,
) -> Result<Turn, Failure> {
    let options = with_flags(options, names, args);
    let mut commentary = Commentary::new(client, names, args);
    let end = now().saturating_add(args.wait);
    loop {
        let wait = end.saturating_sub(now());
        let error = match take_turn(client, names, args, wait, &options, signals, &mut commentary) {
            Ok(turn) => return Ok(turn),
            Err(error) => error,
        };
        if error.kind() == ErrorKind::Busy {
            return Err(Failure {
                code: args.conflict_exit_code,
                message: commentary.busy(&error),
            });
        }
        // The library tells a caller at once that Redis is away. A job may start before it.
        if !may_pass(&error) || now() >= end {
            return Err(error.into());
        }
        commentary.away(&error);
        if let Some(signal) = signals.arrived(RETRY.min(end.saturating_sub(now()))).next() {
            return Ok(Turn::Interrupted(signal));
        }
    }
}

fn take_turn(
    client: &Client,
    names: &[OsString],
    args: &Take,
    wait: Duration,
    options: &Options,
    signals: &Signals,
    commentary: &mut Commentary<'_>,
) -> redlock::Result<Turn> {
    let mut acquiring = client.start_acquire(names[0].as_bytes(), args.ttl(), wait, options)?;
    loop {
        let answer = acquiring.wait(SLICE);
        if let Some(signal) = signals.arrived(Duration::ZERO).next() {
            answer.iter().flatten().for_each(|lock| give_back(client, names, args, lock));
            return Ok(Turn::Interrupted(signal));
        }
        if let Some(lock) = answer? {
            commentary.granted();
            return Ok(Turn::Granted(lock));
        }
        commentary.waiting();
    }
}

/// A lock that was never put to use leaves its turn to others, in spite of `--at-least`.
pub fn give_back(client: &Client, names: &[OsString], args: &Take, lock: &Lock) {
    // What this fails to free expires.
    for name in names.iter().filter(|_| args.at_least.is_some()) {
        let _ = client.adopt(name.as_bytes(), lock.token(), &Options::new()).map(|it| it.release());
    }
    let _ = lock.release();
}

fn with_flags(options: Options, names: &[OsString], args: &Take) -> Options {
    // Even an empty label records when the hold began.
    let label = args.label.as_deref().unwrap_or_default().as_bytes();
    let base = options.label(label).at_least(args.at_least.unwrap_or_default());
    let mut options = names[1..].iter().map(|name| name.as_bytes()).fold(base, Options::also);
    if args.shared {
        options = options.shared();
    }
    if args.fence {
        options = options.fence();
    }
    if args.flexible_limit {
        options = options.flexible_limit();
    }
    options = args.permits.into_iter().fold(options, Options::permits);
    args.limit.into_iter().fold(options, Options::limit)
}
