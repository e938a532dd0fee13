//! The Lua scripts, and commands that call them.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use once_cell::race::OnceBox;
use redis::{Arg, Cmd, ToRedisArgs, Value};

use super::keys::{ALL_SIDES, Keys, Upto};
use super::want::millis;
use crate::routing::node::OnSent;

/// Every key repeats the lock's name. From this length on they are left out of a command
/// until it is sent, so that one that waits takes little memory.
const LONG_KEY: usize = 1024;

pub struct Script {
    /// Kept apart, so that the binary has each file once.
    parts: &'static [&'static str],
    /// Lock-free, so that `fork` cannot catch it half initialised.
    digest: OnceBox<String>,
}

macro_rules! scripts {
    ($($name:ident = $($file:literal),+;)+) => {$(
        pub static $name: Script = Script {
            parts: &[$(include_str!(concat!("scripts/", $file, ".lua"))),+],
            digest: OnceBox::new(),
        };
    )+};
}

scripts! {
    ACQUIRE = "prelude", "notes", "lock", "fence", "restart", "waiter", "pulse", "queue", "acquire";
    UPGRADE = "prelude", "notes", "lock", "fence", "restart", "waiter", "pulse", "queue", "upgrade";
    RELEASE = "prelude", "release_quick", "notes", "lock", "waiter", "pulse", "queue", "release";
    RELEASE_PLAIN = "release_plain";
    DOWNGRADE = "prelude", "notes", "lock", "waiter", "pulse", "queue", "downgrade";
    EXTEND = "prelude", "extend_plain", "notes", "lock", "extend";
    SHORTEN = "prelude", "notes", "lock", "waiter", "pulse", "queue", "shorten";
    CHECK = "prelude", "notes", "lock", "check";
    RAISE_FENCE = "prelude", "notes", "lock", "fence", "raise_fence";
    ADOPT = "prelude", "notes", "lock", "restart", "adopt";
    FORCE_RELEASE = "prelude", "notes", "lock", "waiter", "pulse", "queue", "force_release";
    INSPECT = "prelude", "notes", "inspect";
}

impl Script {
    fn digest(&self) -> &str {
        self.digest.get_or_init(|| {
            Box::new(redis::Script::new(&self.parts.concat()).get_hash().to_owned())
        })
    }

    /// A call with the keys up to `upto`.
    pub fn on(&'static self, keys: &Arc<Keys>, upto: Upto) -> Command {
        self.on_lock_and(keys, &ALL_SIDES[..upto as usize])
    }

    /// A call with the lock's key and those side keys.
    pub fn on_lock_and(&'static self, keys: &Arc<Keys>, sides: &'static [Upto]) -> Command {
        let call = Command { script: Some(self), ..Command::new("EVALSHA", keys.slot) };
        let mut call = call.arg(self.digest()).arg(sides.len() + 1);
        match keys.lock().len() < LONG_KEY {
            true => add_keys(&mut call.cmd, keys, sides),
            false => call.left_out = Some((keys.clone(), sides)),
        }
        call
    }
}

fn add_keys(cmd: &mut Cmd, keys: &Keys, sides: &[Upto]) {
    sides.iter().fold(cmd.arg(keys.lock()), |cmd, &side| cmd.arg(keys.side(side)));
}

/// A command, where it goes, and whether the replicas must have its write.
#[derive(Clone)]
pub struct Command {
    cmd: Cmd,
    /// Keys that belong after a script's first three words.
    left_out: Option<(Arc<Keys>, &'static [Upto])>,
    pub slot: u16,
    pub replicate_if: Option<fn(&Value) -> bool>,
    pub on_sent: Option<Arc<OnSent>>,
    teaches: bool,
    script: Option<&'static Script>,
}

impl Command {
    pub fn new(name: &str, slot: u16) -> Self {
        let mut cmd = Cmd::with_capacity(8, 320);
        cmd.arg(name);
        Self {
            cmd,
            left_out: None,
            slot,
            replicate_if: None,
            on_sent: None,
            teaches: false,
            script: None,
        }
    }

    pub fn arg(mut self, arg: impl ToRedisArgs) -> Self {
        self.cmd.arg(arg);
        self
    }

    /// A script's argument, which it reads as `arg.<name>`.
    pub fn with(self, name: &str, value: impl ToRedisArgs) -> Self {
        self.arg(name).arg(value)
    }

    /// An argument that the script finds nil if it is `None`.
    pub fn with_any(self, name: &str, value: Option<impl ToRedisArgs>) -> Self {
        value.into_iter().fold(self, |command, value| command.with(name, value))
    }

    /// An argument that is only there or not.
    pub fn with_flag(self, name: &str, set: bool) -> Self {
        self.with_any(name, set.then_some(1))
    }

    /// A time that the script finds nil if it is zero.
    pub fn with_span(self, name: &str, span: Duration) -> Self {
        self.with_any(name, (!span.is_zero()).then(|| millis(span)))
    }

    pub fn replicate_if(self, test: fn(&Value) -> bool) -> Self {
        Self { replicate_if: Some(test), ..self }
    }

    /// For a call that cannot afford `NOSCRIPT` and a second request: a client's first to
    /// each master carries the whole script.
    pub fn teaching(self) -> Self {
        Self { teaches: true, ..self }
    }

    /// The digest of the script that it teaches, if it does.
    pub fn lesson(&self) -> Option<&'static str> {
        self.script.filter(|_| self.teaches).map(Script::digest)
    }

    fn words(&self) -> impl Iterator<Item = &[u8]> {
        self.cmd.args_iter().filter_map(|arg| match arg {
            Arg::Simple(bytes) => Some(bytes),
            _ => None,
        })
    }

    /// About how many bytes it sends.
    pub fn size(&self) -> usize {
        let keys = self.left_out.iter().map(|(keys, sides)| keys.lock().len() * (sides.len() + 1));
        self.words().map(<[u8]>::len).chain(keys).sum()
    }

    /// As it is sent.
    pub fn whole(&self) -> Cow<'_, Cmd> {
        match self.left_out {
            None => Cow::Borrowed(&self.cmd),
            Some(_) => Cow::Owned(self.starting_with(self.words().take(2))),
        }
    }

    /// The same call by `EVAL`, which also loads the script for the next one.
    pub fn with_source(&self) -> Option<Cmd> {
        Some(self.starting_with([&b"EVAL"[..], self.script?.parts.concat().as_bytes()]))
    }

    /// A script's call, with `start` for its first two words.
    fn starting_with<'a>(&self, start: impl IntoIterator<Item = &'a [u8]>) -> Cmd {
        let (mut cmd, mut rest) = (Cmd::new(), self.words().skip(2));
        start.into_iter().fold(&mut cmd, Cmd::arg).arg(rest.next());
        self.left_out.iter().for_each(|(keys, sides)| add_keys(&mut cmd, keys, sides));
        rest.fold(&mut cmd, Cmd::arg);
        cmd
    }
}
