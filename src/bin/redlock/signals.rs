//! Signals, as a stream that the main thread reads.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, SigmaskHow, kill, sigaction};
use nix::unistd::{Pid, getpgrp};

use crate::system::is_readable;

/// These end a wait, and once the command runs they are its to handle.
const FATAL: [Signal; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
/// Their usual effect is right until the command runs.
const FROM_TERMINAL: [Signal; 4] = [SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH];

/// A signal travels as its number, in one byte. Zero only wakes the reader.
static SENDER: OnceLock<UnixStream> = OnceLock::new();
static CONTINUED: AtomicBool = AtomicBool::new(false);

pub struct Signals(UnixStream);

impl Signals {
    /// Call it once.
    pub fn catch() -> io::Result<Self> {
        let (receiver, sender) = UnixStream::pair()?;
        sender.set_nonblocking(true)?;
        SENDER.get_or_init(|| sender);
        FATAL.into_iter().for_each(catch_unless_ignored);
        for signal in [SIGCHLD, SIGCONT] {
            set(signal, SigHandler::Handler(on_signal));
            SigSet::from(signal).thread_unblock()?;
        }
        Ok(Self(receiver))
    }

    pub fn catch_job_control(&self) {
        FROM_TERMINAL.into_iter().for_each(catch_unless_ignored);
    }

    /// Waits for up to `limit`, and gives the signals that have come. The change
    /// of a child ends the wait too, as does [`wake`].
    pub fn arrived(&self, limit: Duration) -> impl Iterator<Item = Signal> {
        let mut numbers = [0; 64];
        let count = is_readable(&self.0, limit).then(|| (&self.0).read(&mut numbers).ok());
        let numbers = numbers.into_iter().take(count.flatten().unwrap_or(0));
        let signals = numbers.filter_map(|number| Signal::try_from(i32::from(number)).ok());
        signals.filter(|&signal| signal != SIGCHLD)
    }
}

pub fn wake() {
    SENDER.get().map(|mut sender| sender.write(&[0]));
}

extern "C" fn on_signal(number: libc::c_int) {
    if number == libc::SIGCONT {
        CONTINUED.store(true, SeqCst);
    } else if let Some(sender) = SENDER.get() {
        let errno = Errno::last_raw();
        // SAFETY: write is async-signal-safe, and the buffer has the one byte.
        unsafe { libc::write(sender.as_raw_fd(), [number as u8].as_ptr().cast(), 1) };
        Errno::set_raw(errno);
    }
}

/// Returns the handler that it replaced.
fn set(signal: Signal, handler: SigHandler) -> SigHandler {
    let action = SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the only function ever installed is `on_signal`, which is async-signal-safe.
    unsafe { sigaction(signal, &action) }.map_or(SigHandler::SigDfl, |old| old.handler())
}

/// What nohup(1) or a shell told us to ignore, the command must ignore too.
fn catch_unless_ignored(signal: Signal) {
    if matches!(set(signal, SigHandler::Handler(on_signal)), SigHandler::SigIgn) {
        set(signal, SigHandler::SigIgn);
    }
}

/// For a forked child, where SIGPIPE is fatal again.
pub fn without_sigpipe(work: impl FnOnce()) {
    let handler = set(SIGPIPE, SigHandler::SigIgn);
    work();
    set(SIGPIPE, handler);
}

/// Gives `signal` its usual effect on this process, or on its whole group.
fn undergo(signal: Signal, whole_group: bool) {
    let handler = set(signal, SigHandler::SigDfl);
    let target = if whole_group { Pid::from_raw(-getpgrp().as_raw()) } else { Pid::this() };
    let _ = kill(target, signal);
    set(signal, handler);
}

/// Stops until a shell continues us. False if we have no shell, and so did not stop.
pub fn stop(signal: Signal, whole_group: bool) -> bool {
    CONTINUED.store(false, SeqCst);
    undergo(signal, whole_group);
    CONTINUED.load(SeqCst)
}

/// A shell abandons its loop or script only if its child died of SIGINT, and it
/// got that signal too. `whole_group` makes up for a Ctrl-C that passed it by.
pub fn die_of_interrupt(whole_group: bool) {
    undergo(SIGINT, whole_group);
}

/// Runs `work` with every signal blocked. The terminal then obeys a background
/// process, and a new thread leaves all signals to the main one.
pub fn undisturbed<T>(work: impl FnOnce() -> T) -> T {
    let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK);
    let output = work();
    let _ = before.and_then(|mask| mask.thread_set_mask());
    output
}
