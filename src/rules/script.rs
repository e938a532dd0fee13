//! The Lua scripts, and commands that call them.

use std::time::Duration;

use once_cell::race::OnceBox;
use redis::{Arg, Cmd, ToRedisArgs, Value};

use super::keys::{Keys, Upto};
use super::want::millis;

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
    RELEASE = "prelude", "notes", "lock", "waiter", "pulse", "queue", "release";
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
    /// A call with the keys up to `upto`.
    pub fn on(&'static self, keys: &Keys, upto: Upto) -> Command {
        keys.sides(upto).fold(self.on_lock_and(keys, upto as usize), Command::arg)
    }

    /// A call with the lock's key. The next `sides` arguments are keys too.
    pub fn on_lock_and(&'static self, keys: &Keys, sides: usize) -> Command {
        let digest = self.digest.get_or_init(|| {
            Box::new(redis::Script::new(&self.parts.concat()).get_hash().to_owned())
        });
        let call = Command { script: Some(self), ..Command::new("EVALSHA", keys.slot) };
        call.arg(digest).arg(sides + 1).arg(keys.lock())
    }
}

/// A command, where it goes, and whether the replicas must have its write.
#[derive(Clone)]
pub struct Command {
    pub cmd: Cmd,
    pub slot: u16,
    pub replicate_if: Option<fn(&Value) -> bool>,
    script: Option<&'static Script>,
}

impl Command {
    pub fn new(name: &str, slot: u16) -> Self {
        let mut cmd = Cmd::with_capacity(8, 320);
        cmd.arg(name);
        Self { cmd, slot, replicate_if: None, script: None }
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

    /// The same call by `EVAL`, which also loads the script for the next one.
    pub fn with_source(&self) -> Option<Cmd> {
        let mut cmd = redis::cmd("EVAL");
        cmd.arg(self.script?.parts.concat());
        for arg in self.cmd.args_iter().skip(2) {
            if let Arg::Simple(bytes) = arg {
                cmd.arg(bytes);
            }
        }
        Some(cmd)
    }
}
