//! The command's process group.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, getppid, tcsetpgrp};

use super::guard::Guard;
use crate::signals::undisturbed;

pub struct Group {
    /// The group's number, which is the command's pid.
    pub id: Pid,
    /// How the command itself ended.
    pub status: Option<ExitStatus>,
}

impl Group {
    /// Call it on the main thread: the parent-death signal follows the thread that spawned.
    /// With `foreground`, the group takes the terminal on stdin, even if this fails.
    pub fn start(
        mut command: Command,
        foreground: bool,
        guard: &Guard,
        kill_at: Duration,
    ) -> io::Result<Self> {
        let tell_guard = guard.first_order(kill_at)?;
        // Orphans come to us, so their end wakes us and no zombie keeps the group alive.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let parent = Pid::this();
        let prepare = move || {
            tell_guard();
            // In case the guard is killed too.
            #[cfg(target_os = "linux")]
            nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
            if getppid() != parent {
                return Err(Errno::ESRCH.into());
            }
            if foreground {
                // SAFETY: Rust's runtime keeps stdin open.
                let stdin = unsafe { BorrowedFd::borrow_raw(0) };
                let _ = undisturbed(|| tcsetpgrp(stdin, Pid::this()));
            }
            Ok(())
        };
        // SAFETY: `prepare` only makes system calls, which is sound after fork.
        let child = unsafe { command.process_group(0).pre_exec(prepare) }.spawn()?;
        Ok(Self { id: Pid::from_raw(child.id().cast_signed()), status: None })
    }

    pub fn signal(&self, signal: Signal) {
        let _ = killpg(self.id, signal);
        // A stopped process would not act on these.
        if matches!(signal, Signal::SIGTERM | Signal::SIGHUP) {
            let _ = killpg(self.id, Signal::SIGCONT);
        }
    }

    /// Collects every child that has ended, and says what stopped the command, if anything did.
    pub fn reap(&mut self) -> Option<Signal> {
        let mut stopped_by = None;
        loop {
            let mut raw = 0;
            // SAFETY: the pointer is to an integer. The wrapper in nix loses real-time signals.
            let pid = unsafe { libc::waitpid(-1, &mut raw, libc::WNOHANG | libc::WUNTRACED) };
            if pid <= 0 {
                return stopped_by;
            }
            if pid == self.id.as_raw() {
                let status = ExitStatus::from_raw(raw);
                stopped_by = status.stopped_signal().and_then(|number| number.try_into().ok());
                self.status = stopped_by.is_none().then_some(status);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        killpg(self.id, None) == Err(Errno::ESRCH)
    }
}
