//! The controlling terminal, which only one process group at a time may read.

use std::fs::File;
use std::io;

use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

use crate::signals::undisturbed;

pub struct Terminal {
    device: File,
    /// From before the command could change them.
    modes: Option<Termios>,
}

impl Terminal {
    /// `None` under cron and the like.
    pub fn open() -> Option<Self> {
        Some(Self { device: File::open("/dev/tty").ok()?, modes: None })
    }

    /// Whether we are in the foreground and no part of a pipeline, whose other
    /// commands are in our group and may want the terminal themselves.
    pub fn is_ours_alone() -> bool {
        [tcgetpgrp(io::stdin()), tcgetpgrp(io::stdout())] == [Ok(getpgrp()); 2]
    }

    pub fn belongs_to(&self, group: Pid) -> bool {
        tcgetpgrp(&self.device) == Ok(group)
    }

    pub fn remember_modes(&mut self) {
        self.modes = self.modes.take().or_else(|| tcgetattr(&self.device).ok());
    }

    /// Passes it from our group to `group`, if it is ours to pass.
    pub fn lend(&mut self, group: Pid) -> bool {
        self.belongs_to(getpgrp()) && {
            self.remember_modes();
            undisturbed(|| tcsetpgrp(&self.device, group)).is_ok()
        }
    }

    pub fn take_back(&self) {
        let _ = undisturbed(|| tcsetpgrp(&self.device, getpgrp()));
    }

    /// For a command that was killed before it could do so.
    pub fn restore_modes(&self) {
        if let Some(modes) = &self.modes {
            let _ = undisturbed(|| tcsetattr(&self.device, SetArg::TCSANOW, modes));
        }
    }
}
