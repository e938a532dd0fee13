//! What a wait says on stderr: once on a terminal, and with `--verbose` at each change.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::time::Duration;

use redlock::{Client, Error};

use super::obstacle::{Obstacle, has_token};
use crate::args::Take;
use crate::output::{brief, say};
use crate::system::now;

/// A shorter wait is not worth a message.
const FIRST_LOOK: Duration = Duration::from_millis(250);
const NEXT_LOOK: Duration = Duration::from_secs(1);

pub struct Commentary<'a> {
    client: &'a Client,
    names: &'a [OsString],
    args: &'a Take,
    tells: bool,
    began: Duration,
    /// When to look at the lock next, if at all.
    look_at: Option<Duration>,
    last_gist: Option<(Option<String>, Option<String>)>,
    last_error: String,
    warned: bool,
}

impl<'a> Commentary<'a> {
    pub fn new(client: &'a Client, names: &'a [OsString], args: &'a Take) -> Self {
        let (tells, began) = (args.verbose || (!args.quiet && io::stderr().is_terminal()), now());
        let look_at = (!args.wait.is_zero() && (tells || has_token())).then(|| began + FIRST_LOOK);
        let (last_gist, last_error, warned) = Default::default();
        Self { client, names, args, tells, began, look_at, last_gist, last_error, warned }
    }

    /// For as long as the wait goes on.
    pub fn waiting(&mut self) {
        if self.look_at.is_none_or(|at| now() < at) {
            return;
        }
        let obstacle = self.look();
        self.look_at = (self.args.verbose || obstacle.is_none()).then(|| now() + NEXT_LOOK);
        let Some(obstacle) = obstacle.filter(|_| self.tells) else { return };
        if self.last_gist.replace(obstacle.gist()) != self.last_gist {
            let place = obstacle.place().map(|place| format!("; {place}")).unwrap_or_default();
            say(&format!("waiting: {}{place}", obstacle.describe()));
        }
    }

    pub fn away(&mut self, error: &Error) {
        let is_news = self.last_error.is_empty() || self.args.verbose;
        let text = error.to_string();
        if self.tells && is_news && text != self.last_error {
            say(&format!("waiting: {text}"));
        }
        self.last_error = text;
    }

    pub fn granted(&self) {
        if self.args.verbose {
            say(&format!("acquired after {}", brief(now() - self.began)));
        }
    }

    /// The message with which the command ends, if any.
    pub fn busy(&mut self, error: &Error) -> Option<String> {
        let obstacle = (!self.args.quiet).then(|| self.look())?;
        Some(obstacle.map_or(error.to_string(), |it| format!("busy: {}", it.describe())))
    }

    fn look(&mut self) -> Option<Obstacle> {
        let obstacle = Obstacle::find(self.client, self.names, self.args)?;
        if let Some(warning) = obstacle.deadlock().filter(|_| !self.warned) {
            say(&warning);
            self.warned = true;
        }
        Some(obstacle)
    }
}
