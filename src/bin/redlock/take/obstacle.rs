//! The lock that is in a caller's way.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::{env, process};

use redlock::{Client, Holder, HolderState, Info, Kind};

use crate::ancestry::{is_ancestor, is_this_machine};
use crate::args::Take;
use crate::output::word;
use crate::show;

pub struct Obstacle {
    info: Info,
    /// The caller would share the lock.
    shares: bool,
}

impl Obstacle {
    /// The first of `names` that the caller can neither take nor has.
    pub fn find(client: &Client, names: &[OsString], args: &Take) -> Option<Self> {
        let shares = args.shared || args.limit.is_some();
        for name in names {
            let info = client.inspect(name.as_bytes()).ok()?;
            let wanted = info.permits + u64::from(args.permits.unwrap_or(1));
            let has_room = info.limit.into_iter().chain(args.limit).all(|it| wanted <= it.into());
            let admits_us = shares && info.kind == Kind::Shared && has_room && info.waiters == 0;
            let is_ours = info.holders.iter().any(|holder| is_us(holder.pid, &holder.host));
            if info.kind != Kind::Free && !admits_us && !is_ours {
                return Some(Self { info, shares });
            }
        }
        None
    }

    /// Who has it, and for how much longer.
    pub fn describe(&self) -> String {
        show::sentence(&self.info)
    }

    /// The caller's place in the queue, if it has one.
    pub fn place(&self) -> Option<String> {
        let Info { queue, waiters, .. } = &self.info;
        match queue.iter().position(|waiter| is_us(waiter.pid, &waiter.host)) {
            Some(index) => Some(format!("place {} in the queue", index + 1)),
            None if *waiters > queue.len() as u64 => {
                Some(format!("behind {} others or more in the queue", queue.len()))
            }
            None => None,
        }
    }

    /// It changes when there is something new to say.
    pub fn gist(&self) -> (Option<String>, Option<String>) {
        (show::holders(&self.info), self.place())
    }

    /// A warning, if the caller runs inside a holder that cannot let it in.
    pub fn deadlock(&self) -> Option<String> {
        let excludes = self.info.kind == Kind::Exclusive || !self.shares;
        let holder = self.info.holders.iter().find(|holder| excludes && encloses_us(holder))?;
        let whose = match holder.state {
            HolderState::Unattended => "by the step that set REDLOCK_TOKEN",
            _ => "by a process that this one runs inside",
        };
        let name = word(&self.info.name);
        Some(format!("warning: {name} is held {whose}, so waiting for it waits for itself"))
    }
}

/// Whether this process may be inside a holder at all.
pub fn has_token() -> bool {
    env::var_os("REDLOCK_TOKEN").is_some()
}

fn is_us(pid: u32, host: &str) -> bool {
    pid == process::id() && is_this_machine(host)
}

/// The token names only the nearest holder. Linux tells of those further out too.
fn encloses_us(holder: &Holder) -> bool {
    let Ok(token) = env::var("REDLOCK_TOKEN") else { return false };
    let gave_token = token.ends_with(&format!(":{}@{}", holder.pid, holder.host));
    holder.state != HolderState::AtLeast && (gave_token || is_ancestor(holder))
}
