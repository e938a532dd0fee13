//! `acquire`, `extend` and `release`: a lock that no process keeps, for the steps of a pipeline.

use std::os::unix::ffi::OsStrExt;
use std::slice;

use nix::sys::signal::Signal;
use redlock::probe::{may_pass, open_client};
use redlock::{Client, ErrorKind, Info, Kind, Lock, Options};
use serde_json::json;

use crate::ancestry::is_enclosing_run;
use crate::args::{Acquire, Extend, Held};
use crate::exit::{self, Failure, Outcome};
use crate::output::{deliver, say, word};
use crate::show::sentence;
use crate::signals::{self, Signals};
use crate::take::{Turn, give_back, take};

pub fn acquire(url: &str, args: &Acquire) -> Outcome {
    let signals = Signals::catch().map_err(Failure::system)?;
    // The client ends with this statement, once it has cleaned up after itself.
    let Some(signal) = take_and_tell(&open_client(url)?, args, &signals)? else {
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
    if args.take.ttl.is_none() {
        let seconds = args.take.ttl().as_secs();
        say(&format!("the lock ends in {seconds} s, and nothing renews it; --ttl sets that time"));
    }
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
    let name = args.name.as_bytes();
    let info = match client.inspect(name) {
        // The adoption would only take as long again to say so.
        Err(error) if may_pass(&error) => return Err(error.into()),
        info => info,
    };
    // Its command inherits the token, and it would learn of a change only at its next renewal.
    if info.as_ref().is_ok_and(|info| info.holders.iter().any(is_enclosing_run)) {
        let why =
            "is kept by the `redlock run` that this runs inside, which renews and releases it";
        return Err(Failure::new(exit::INVALID, format!("{} {why}", word(name))));
    }
    client.adopt(name, token, &Options::new().unattended()).map_err(|error| match info {
        Ok(info) if error.kind() == ErrorKind::Lost => Failure::new(exit::LOST, not_held(&info)),
        _ => error.into(),
    })
}

fn not_held(info: &Info) -> String {
    let name = word(&info.name);
    let now = if info.kind == Kind::Free { format!("{name} is free") } else { sentence(info) };
    format!(
        "{name} is not held by this token: it has expired or was released, \
         or the token or the name is wrong; {now}"
    )
}
