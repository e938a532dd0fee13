//! `acquire`, `extend` and `release`: a lock that no process keeps, for the steps of a pipeline.

use std::os::unix::ffi::OsStrExt;
use std::slice;

use nix::sys::signal::Signal;
use redlock::{Client, Lock, Options};
use serde_json::json;

use crate::args::{Acquire, Extend, Held};
use crate::exit::{self, Failure, Outcome};
use crate::output::{deliver, say};
use crate::signals::{self, Signals};
use crate::take::{Turn, give_back, take};

pub fn acquire(url: &str, args: &Acquire) -> Outcome {
    let signals = Signals::catch().map_err(Failure::system)?;
    // The client ends with this statement, once it has cleaned up after itself.
    let Some(signal) = take_and_tell(&Client::open(url)?, args, &signals)? else {
        return Ok(exit::OK);
    };
    if signal == Signal::SIGINT {
        signals::die_of_interrupt(false);
    }
    Ok(exit::by_signal(signal as i32))
}

/// Gives the signal that ended the wait, if one did.
fn take_and_tell(
    client: &Client,
    args: &Acquire,
    signals: &Signals,
) -> Result<Option<Signal>, Failure> {
    let names = slice::from_ref(&args.name);
    let options = Options::new().unattended();
    let options = if args.json { options.fence() } else { options };
    let lock = match take(client, names, &args.take, options, signals)? {
        Turn::Granted(lock) => lock,
        Turn::Interrupted(signal) => return Ok(Some(signal)),
    };
    if let Err(error) = deliver(&receipt(&lock, args.json)) {
        give_back(client, names, &args.take, &lock);
        let message = format!("cannot write the token, so the lock was given back: {error}");
        return Err(Failure::new(exit::OUTPUT, message));
    }
    lock.detach();
    if let Some(fence) = lock.fence().filter(|_| !args.json) {
        say(&format!("the fence is {fence}; --json prints it with the token"));
    }
    Ok(None)
}

fn receipt(lock: &Lock, as_json: bool) -> String {
    let token = String::from_utf8_lossy(lock.token());
    let ttl_ms = lock.remaining().as_millis() as u64;
    let object = || json!({"token": token, "fence": lock.fence(), "ttl_ms": ttl_ms}).to_string();
    if as_json { object() } else { token.to_string() }
}

pub fn extend(client: &Client, args: &Extend) -> Outcome {
    let lock = adopt(client, &args.held)?;
    // First, so that a failure does not release it.
    lock.detach();
    lock.extend(args.ttl)?;
    Ok(exit::OK)
}

pub fn release(client: &Client, args: &Held) -> Outcome {
    adopt(client, args)?.release()?;
    Ok(exit::OK)
}

fn adopt(client: &Client, args: &Held) -> Result<Lock, Failure> {
    // A token that has been through a file may have gained a line ending.
    let token = args.token.as_deref().unwrap_or_default().as_bytes().trim_ascii();
    if token.is_empty() {
        let message =
            "there is no token; put what `redlock acquire` printed in REDLOCK_TOKEN or --token";
        return Err(Failure::new(exit::INVALID, message));
    }
    Ok(client.adopt(args.name.as_bytes(), token, &Options::new().unattended())?)
}
