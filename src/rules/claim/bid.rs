//! Asking the nodes for the lock, and reading their answers.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use redis::Value;

use super::Claim;
use super::state::{Fact, Form};
use crate::error::{Error, Outlook, Result, quoted};
use crate::host::Moment;
use crate::routing::fault::Cause;
use crate::rules::keys::Upto;
use crate::rules::quorum::Patience;
use crate::rules::reply::{Fields, outcome, unexpected};
use crate::rules::script::{self, Command};
use crate::rules::votes::Votes;
use crate::rules::waiters::{LAST, Place};
use crate::rules::want::millis;

/// One acquire request.
#[derive(Clone, Copy)]
pub struct Bid {
    /// For how long the lease is to last.
    pub ttl: Duration,
    /// `None` stays out of the queue.
    pub place: Option<Place>,
    /// How many of this caller's bids have won only a minority.
    pub splits: u32,
    pub deadline: Moment,
}

/// One node's answer to a bid. `front` is the ticket at the front of its queue.
pub enum Answer {
    Granted {
        fence: u64,
        front: Option<u64>,
    },
    Busy,
    Queued(Queued),
    /// The share that was to be upgraded is not there.
    Gone,
    /// Another share waits to be upgraded.
    Deadlock,
}

pub struct Queued {
    pub opens_in: Option<Duration>,
    /// The holder's release will wake the next waiter.
    pub ours: bool,
    pub ticket: u64,
    pub rank: u64,
    /// The queue did not have this waiter before.
    pub added: bool,
    /// The node sees this client's subscription.
    pub heard: bool,
    /// The lock stood idle until this request served the queue.
    pub stalled: bool,
}

impl Answer {
    fn front(&self) -> Option<u64> {
        match self {
            Self::Granted { front, .. } => *front,
            _ => None,
        }
    }
}

impl Bid {
    /// For how long Redis is to keep the lock.
    pub fn key_ttl(self, claim: &Claim) -> Duration {
        self.ttl.max(claim.terms.at_least)
    }

    pub async fn send(self, claim: &Arc<Claim>) -> Votes<Answer> {
        let ask = |node| {
            let claim = claim.clone();
            async move {
                claim.context.quorum.admit(node, self.deadline).await?;
                let known = claim.state().is_on(node);
                claim.record(Fact::Reached { node, ttl: self.key_ttl(&claim) });
                let answer = self.send_to(node, &claim).await;
                let left_nothing = match &answer {
                    Ok(Answer::Granted { .. }) => {
                        claim.record(Fact::Granted { at: claim.context.host.now() });
                        false
                    }
                    Ok(Answer::Queued(_)) => false,
                    Ok(Answer::Busy | Answer::Gone | Answer::Deadlock) => true,
                    Err(error) => error.outlook != Outlook::Permanent && !claim.was_granted(),
                };
                claim.record(if left_nothing && !known && !claim.bids.exists() {
                    Fact::Cleared { node }
                } else {
                    Fact::Reached { node, ttl: self.key_ttl(&claim) }
                });
                answer
            }
        };
        let is_grant = |answer: &Answer| matches!(answer, Answer::Granted { .. });
        let patience = Patience::Brief { splits: self.splits };
        claim.record(Fact::VoteOpened);
        let votes = claim.context.quorum.vote(patience, is_grant, ask).await;
        claim.record(Fact::VoteClosed);
        let front = votes.answers.iter().filter_map(Answer::front).min();
        if let Some(front) = front.filter(|_| votes.carried()) {
            claim.context.waiters.note_front(&claim.terms.keys, front);
        }
        votes
    }

    async fn send_to(self, node: usize, claim: &Claim) -> Result<Answer> {
        let (context, state) = (&claim.context, claim.state());
        let (member, settings) = (&context.quorum.members[node], &context.settings);
        let settable = state.form == Form::Simple
            && !claim.terms.fence
            && state.granted_at.is_none()
            && settings.restart_guard.is_none();
        // `SET NX` is quickest, but cannot queue, recognise its own repeat or leave a gap.
        let mut by_set = settable
            && claim.is_plain(&state)
            && settings.nodes == 1
            && !settings.mixed
            && context.scripts_work.load(SeqCst)
            && !state.crowded
            && !claim.bids.exists()
            && !(self.place.is_some() && context.contended(&claim.terms.keys).load(SeqCst));
        let (mut migrating, mut retry) = (false, member.retry(self.deadline));
        loop {
            let command = if by_set { self.as_set(claim) } else { self.as_script(claim) };
            match member.send(&command, self.deadline, &claim.bids).await {
                Ok(Value::Nil) if by_set && self.place.is_some() && !migrating => {}
                Ok(Value::Nil) if by_set => return Ok(Answer::Busy),
                Ok(Value::Okay) if by_set => return Ok(Answer::Granted { fence: 0, front: None }),
                Ok(reply) => {
                    context.scripts_work.store(true, SeqCst);
                    let reply = Fields::new(reply)?;
                    // One script passes over only so many dead waiters.
                    if !reply.get("more")? {
                        return self.read(node, claim, &reply);
                    }
                }
                // A slot that is being migrated serves only requests with one key.
                Err(fault) if fault.cause == Cause::Split && settable && !claim.bids.exists() => {
                    (by_set, migrating) = (true, true);
                    claim.record(Fact::Crowded(state.crowded));
                    continue;
                }
                // One that has queued waits for the replicas as it would for the master.
                Err(fault)
                    if fault.cause == Cause::Unreplicated
                        && self.place.is_some_and(|place| place.ticket > Some(0)) =>
                {
                    claim.record(Fact::Granted { at: context.host.now() });
                    return Err(Error::unavailable(Outlook::Outage, fault.text));
                }
                Err(fault) => retry.after(fault).await?,
            }
            by_set = false;
        }
    }

    fn as_set(self, claim: &Claim) -> Command {
        let keys = &claim.terms.keys;
        let set = Command::new("SET", keys.slot).arg(keys.lock()).arg(&claim.id);
        set.arg("NX")
            .arg("PX")
            .arg(millis(self.key_ttl(claim)))
            .replicate_if(|reply| *reply == Value::Okay)
    }

    fn as_script(self, claim: &Claim) -> Command {
        let script =
            if claim.terms.upgrade.is_some() { &script::UPGRADE } else { &script::ACQUIRE };
        let command = (claim
            .call(script, if claim.terms.fence { Upto::Fence } else { Upto::Turn }))
        .with("entry", claim.entry())
        .with("ttl", millis(self.ttl))
        .with_span("at_least", claim.terms.at_least)
        .with_any("guard", claim.context.restart_guard())
        .replicate_if(|reply| outcome(reply) == "granted");
        let Some(place) = self.place else { return command };
        claim.record(Fact::Crowded(true));
        (command.with_flag("wait", true))
            .with_any("ticket", place.ticket)
            .with("after", place.after)
            .with_flag("resting", place.resting)
            .with_any("request", place.request)
    }

    fn read(self, node: usize, claim: &Claim, reply: &Fields) -> Result<Answer> {
        let (context, keys) = (&claim.context, &claim.terms.keys);
        match reply.outcome() {
            "granted" => {
                let queued = reply.get("queued")?;
                context.contended(keys).store(queued, SeqCst);
                if context.settings.nodes == 1 {
                    claim.record(Fact::Crowded(queued));
                }
                let front = reply.get::<Option<u64>>("front")?.unwrap_or(LAST);
                Ok(Answer::Granted { fence: reply.get("fence")?, front: Some(front) })
            }
            "busy" => {
                context.contended(keys).store(true, SeqCst);
                Ok(Answer::Busy)
            }
            "queued" => {
                context.contended(keys).store(true, SeqCst);
                let heard = reply.get("heard")?;
                context.quorum.members[node].node.listen(keys.slot, context.waiters.clone(), heard);
                let opens_in = reply.get::<i64>("opens_in")?.try_into().ok();
                Ok(Answer::Queued(Queued {
                    opens_in: opens_in.map(Duration::from_millis),
                    ours: reply.get("ours")?,
                    ticket: reply.get("ticket")?,
                    rank: reply.get("rank")?,
                    added: reply.get("added")?,
                    stalled: reply.get("stalled")?,
                    heard,
                }))
            }
            "gone" => Ok(Answer::Gone),
            "deadlock" => Ok(Answer::Deadlock),
            "differs" => Err(limits_differ(keys.name(), reply.get("limit")?)),
            "barred" => Err(Error::restarted(reply.get("left")?)),
            _ => Err(unexpected()),
        }
    }
}

fn limits_differ(name: &[u8], theirs: u32) -> Error {
    let theirs = if theirs == 0 { "no limit".to_owned() } else { format!("a limit of {theirs}") };
    Error::invalid(format!(
        "lock {} is shared with {theirs}; all of its shared holders must give the same limit, \
         or ask for a flexible limit",
        quoted(name)
    ))
}
