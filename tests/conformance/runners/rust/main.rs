//! The conformance suite's runner for Rust. docs/conformance.md has the protocol.
//! With the argument `async` it uses the async API.

mod asynchronous;
mod blocking;
mod command;
mod reply;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use command::Command;
use reply::{Failure, Reply};
use tokio::runtime::Builder;

static CANCELLED: AtomicBool = AtomicBool::new(false);

extern "C" fn cancel(_signal: libc::c_int) {
    CANCELLED.store(true, SeqCst);
}

fn cancelled() -> bool {
    CANCELLED.load(SeqCst)
}

fn serve(mut obey: impl FnMut(&Command) -> Reply) {
    for line in std::io::stdin().lines() {
        CANCELLED.store(false, SeqCst);
        let command = Command::parse(&line.expect("commands are ASCII"));
        reply::finish(command.ok_or(Failure::Unsupported).and_then(|command| obey(&command)));
    }
}

fn main() {
    // SAFETY: The handler only stores to an atomic, which a signal handler may do.
    unsafe { libc::signal(libc::SIGUSR2, cancel as *const () as libc::sighandler_t) };
    if std::env::args().any(|argument| argument == "async") {
        let runtime = Builder::new_current_thread().enable_time().build().expect("a runtime");
        let mut runner = asynchronous::Runner::default();
        serve(|command| runtime.block_on(runner.obey(command)));
    } else {
        let mut runner = blocking::Runner::default();
        serve(|command| runner.obey(command));
    }
}
