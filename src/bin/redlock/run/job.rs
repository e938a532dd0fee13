//! Watches the command and the lease, so that the one never outlives the other.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{io, thread};

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::killpg;
use nix::unistd::getpgrp;
use redlock::Lock;

use super::group::Group;
use super::guard::Guard;
use super::terminal::Terminal;
use crate::exit::{self, Failure};
use crate::output::{brief, say, word};
use crate::signals::{self, Signals, undisturbed};
use crate::system::now;

/// How long what the command leaves behind may take to end by itself, as a `tee` does.
const LINGER: Duration = Duration::from_millis(250);
/// How long processes that SIGKILL has not ended are waited for.
const KILL_PATIENCE: Duration = Duration::from_secs(1);
/// Only our own children announce their end, so a dying group is also asked.
const DYING_RECHECK: Duration = Duration::from_millis(20);

/// The end of a command that had the lock throughout.
pub struct End {
    pub status: ExitStatus,
    /// Ctrl-C went to the command alone.
    pub had_keyboard: bool,
}

impl End {
    pub fn by(signal: Signal) -> Self {
        Self { status: ExitStatus::from_raw(signal as i32), had_keyboard: false }
    }
}

/// How far the stopping of the group has come, and when its next step is due.
#[derive(Clone, Copy)]
enum Phase {
    Running,
    Lingering(Duration),
    Terminated(Duration),
    Killed(Duration),
    /// Another user's, or stuck in the kernel. Only the command itself is still awaited.
    Unkillable,
}

pub struct Job<'a> {
    lock: &'a Lock,
    signals: &'a Signals,
    guard: Guard,
    terminal: Option<Terminal>,
    ttl: Duration,
    phase: Phase,
    /// The end of the lease as last seen, less a margin for SIGKILL to act.
    kill_at: Duration,
    lost: Option<String>,
    /// The last signal that was passed on.
    forwarded: Option<Signal>,
    /// We have been suspended, and the group still is.
    suspended: bool,
}

impl<'a> Job<'a> {
    pub fn new(
        lock: &'a Lock,
        ttl: Duration,
        guard: Guard,
        signals: &'a Signals,
    ) -> Result<Self, Failure> {
        signals.catch_job_control();
        let lost = lock.lost();
        let relay = move || lost.recv().map(|_| signals::wake());
        undisturbed(|| thread::Builder::new().spawn(relay)).map_err(Failure::system)?;
        let mut job = Self {
            lock,
            signals,
            guard,
            terminal: Terminal::open(),
            ttl,
            phase: Phase::Running,
            kill_at: Duration::MAX,
            lost: None,
            forwarded: None,
            suspended: false,
        };
        job.check_lease();
        match &job.lost {
            Some(why) => Err(Failure::new(exit::LOST, format!("{why}; the command was not run"))),
            None => Ok(job),
        }
    }

    /// Returns once the whole group is gone. The outer error is a failure to start.
    pub fn run(mut self, command: Command) -> io::Result<Result<End, Failure>> {
        let terminal = self.terminal.as_mut().filter(|_| Terminal::is_ours_alone());
        let foreground = terminal.map(Terminal::remember_modes).is_some();
        let started = Group::start(command, foreground, &self.guard, self.kill_at);
        let mut group = started.inspect_err(|_| {
            self.guard.dismiss();
            self.terminal.iter().filter(|_| foreground).for_each(Terminal::take_back);
        })?;
        let status = self.watch(&mut group);
        self.guard.dismiss();

        let had_terminal = self.take_terminal_from(&group);
        if had_terminal && status.signal().is_some() {
            self.terminal.iter().for_each(Terminal::restore_modes);
        }
        Ok(match self.lost {
            Some(why) => Err(Failure::new(exit::LOST, format!("{why}; the command was stopped"))),
            None => {
                Ok(End { status, had_keyboard: had_terminal && self.forwarded != Some(SIGINT) })
            }
        })
    }

    fn watch(&mut self, group: &mut Group) -> ExitStatus {
        loop {
            self.check_lease();
            self.guard.kill_at(group.id, self.kill_at);
            let due = self.advance(group);

            let limit = if self.suspended { Duration::ZERO } else { due.saturating_sub(now()) };
            self.signals.arrived(limit).for_each(|signal| self.on_signal(group, signal));
            // Only now, so that a loss or a signal during the suspension comes first.
            if std::mem::take(&mut self.suspended) {
                self.resume(group);
            }

            let stopped_by = group.reap();
            match (group.status, self.phase) {
                (Some(status), _) if group.is_empty() => {
                    // The guard may have been quicker than we were.
                    if status.signal() == Some(SIGKILL as i32) {
                        self.check_lease();
                    }
                    return status;
                }
                (Some(status), Phase::Unkillable) => return status,
                (None, Phase::Running) => {
                    stopped_by.into_iter().for_each(|by| self.on_stop(group, by))
                }
                _ => {}
            }
        }
    }

    /// The time between SIGTERM and SIGKILL.
    fn grace(&self) -> Duration {
        (self.ttl / 10).min(Duration::from_secs(5))
    }

    /// Gives the lease up while there is still time for SIGTERM, which is sooner
    /// than the library does. Nothing takes that back.
    fn check_lease(&mut self) {
        if self.lost.is_some() {
            return;
        }
        let (asked, remaining) = (now(), self.lock.remaining());
        let margin = (self.ttl / 10).min(Duration::from_secs(1));
        self.lost = self.lock.valid().err().map(|error| error.to_string());
        if self.lost.is_none() && asked < self.kill_at {
            self.kill_at = asked + remaining.saturating_sub(margin);
        }
        if self.lost.is_none() && asked + self.grace() >= self.kill_at {
            self.lost = Some(format!(
                "lock {} was not renewed in time: Redis did not answer, or this process was paused",
                word(self.lock.name())
            ));
        }
    }

    /// Takes the next step in stopping the group, if it is due. Says when to come back.
    fn advance(&mut self, group: &Group) -> Duration {
        let now = now();
        let terminate = || {
            group.signal(SIGTERM);
            Phase::Terminated(now + self.grace())
        };
        let kill = || {
            group.signal(SIGKILL);
            Phase::Killed(now + KILL_PATIENCE)
        };
        self.phase = match self.phase {
            Phase::Killed(due) if now >= due => {
                undisturbed(|| say(&format!("cannot kill all of process group {}", group.id)));
                Phase::Unkillable
            }
            Phase::Killed(_) | Phase::Unkillable => self.phase,
            _ if now >= self.kill_at => kill(),
            Phase::Terminated(due) if now >= due => kill(),
            Phase::Running | Phase::Lingering(_) if self.lost.is_some() => terminate(),
            Phase::Lingering(due) if now >= due => terminate(),
            Phase::Running if group.status.is_some() => Phase::Lingering(now + LINGER),
            phase => phase,
        };
        match self.phase {
            // Twice for each renewal, which keeps the guard's deadline fresh.
            Phase::Running => (self.kill_at - self.grace()).min(now + self.ttl / 6),
            Phase::Lingering(due) | Phase::Terminated(due) => {
                due.min(self.kill_at).min(now + DYING_RECHECK)
            }
            Phase::Killed(_) | Phase::Unkillable => now + DYING_RECHECK,
        }
    }

    fn on_signal(&mut self, group: &Group, signal: Signal) {
        match signal {
            // Another command of our pipeline, such as a pager, wants the terminal back.
            SIGTTIN | SIGTTOU if self.take_terminal_from(group) => {
                let _ = killpg(getpgrp(), SIGCONT);
            }
            _ => {
                group.signal(signal);
                self.forwarded = Some(signal);
            }
        }
    }

    /// Makes our job stop with the command, since the shell sees only ours.
    fn on_stop(&mut self, group: &Group, signal: Signal) {
        let wants_terminal = matches!(signal, SIGTTIN | SIGTTOU);
        let asked = self.forwarded.take_if(|sent| matches!(sent, SIGTSTP | SIGTTIN | SIGTTOU));
        let lend =
            |terminal: &mut Terminal| terminal.belongs_to(group.id) || terminal.lend(group.id);
        if wants_terminal && asked.is_none() && self.terminal.as_mut().is_some_and(lend) {
            return group.signal(SIGCONT);
        }
        // Whoever paused the command alone will continue it alone, and it keeps its lock.
        let by_terminal = self.take_terminal_from(group) || wants_terminal;
        if asked.is_none() && !(by_terminal && self.terminal.is_some()) {
            return;
        }
        if !wants_terminal {
            let left = brief(self.kill_at.saturating_sub(now() + self.grace()));
            undisturbed(|| say(&format!("suspended; resume within {left} or lose the lock")));
        }
        let signal = if wants_terminal { signal } else { SIGTSTP };
        self.suspended = true;
        if !signals::stop(signal, asked.is_none()) && wants_terminal && asked.is_none() {
            // It would only stop again, holding the lock for ever.
            group.signal(SIGTERM);
            self.phase = Phase::Terminated(now() + self.grace());
            undisturbed(|| say("the command needs the terminal, and no shell can give it"));
        }
    }

    fn resume(&mut self, group: &Group) {
        if let Some(terminal) = self.terminal.as_mut().filter(|_| Terminal::is_ours_alone()) {
            terminal.lend(group.id);
        }
        group.signal(SIGCONT);
    }

    /// Says whether the group had it.
    fn take_terminal_from(&self, group: &Group) -> bool {
        let terminal = self.terminal.as_ref().filter(|terminal| terminal.belongs_to(group.id));
        terminal.map(Terminal::take_back).is_some()
    }
}
