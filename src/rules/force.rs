//! For operators: freeing a lock without its token.

use std::sync::Arc;

use super::context::origin;
use super::keys::{Keys, Upto};
use super::locker::Locker;
use super::member::{Doubt, Member};
use super::quorum::Patience;
use super::reply::Fields;
use super::script::{self, Command};
use crate::error::{Error, Result, quoted};
use crate::host::Moment;

/// What to free.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// The whole lock. `foreign` allows a key that is not recognisably one.
    Lock { foreign: bool },
    /// Only what one process holds.
    Holder { pid: u32, host: &'a str },
}

/// Says whether there was anything to free.
pub async fn force_release(locker: &Locker, name: &[u8], target: Target<'_>) -> Result<bool> {
    let context = &locker.context;
    let keys = Arc::new(Keys::new(&context.settings.prefix, name)?);
    let deadline = context.deadline_after_releases(&keys).await;
    let command = script::FORCE_RELEASE.on(&keys, Upto::Turn);
    let command = match target {
        Target::Lock { foreign } => command.with_flag("foreign", foreign),
        Target::Holder { pid, host } => command.with("holder", origin(pid, host).to_lowercase()),
    };
    let ask = |node: usize| {
        let (member, keys) = (context.quorum.members[node].clone(), keys.clone());
        let command = command.clone();
        async move { free_on(&member, &keys, &command, deadline).await }
    };
    let freed = context.quorum.vote(Patience::Most, |_| true, ask).await.of_majority()?;
    if freed.contains(&None) {
        return Err(Error::invalid(format!(
            "the key of {} is not recognisably a lock; ask for foreign keys too if it should be deleted",
            quoted(name)
        )));
    }
    Ok(freed.contains(&Some(true)))
}

/// `None` is a refusal.
async fn free_on(
    member: &Member,
    keys: &Arc<Keys>,
    command: &Command,
    deadline: Moment,
) -> Result<Option<bool>> {
    // The real request is sent once, since a repeat would free the waiter that the first
    // let in. This one may be repeated, and so replaces a connection that has gone stale.
    let doubt = Doubt::default();
    member.ask(&script::CHECK.on(keys, Upto::Lock).with("id", ""), deadline, &doubt).await?;
    let (mut next, mut freed) = (Some("-inf".to_owned()), false);
    while let Some(from) = next {
        let reply = member.send(&command.clone().with("from", from), deadline, &doubt).await?;
        let reply = Fields::new(reply)?;
        if reply.outcome() == "refused" {
            return Ok(None);
        }
        freed |= reply.get::<Option<u64>>("freed")? > Some(0);
        next = reply.get("next")?;
    }
    Ok(Some(freed))
}
