//! Leaving the lock and the queue.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use redis::Value;
use tokio::sync::Notify;

use super::Claim;
use super::bid::Bid;
use super::state::{Fact, Form};
use crate::error::{Outlook, Result};
use crate::host::Moment;
use crate::routing::fault::Cause;
use crate::rules::keys::Upto;
use crate::rules::member::Doubt;
use crate::rules::quorum::Patience;
use crate::rules::reply::Fields;
use crate::rules::script::{self, Command};
use crate::rules::waiters::{Heir, LAST};
use crate::rules::want::millis;

/// The bounds of the gap after a release in a mixed fleet. The longest outlasts the
/// pauses of pollers such as redsync, and is short enough for the next waiter to be told.
const MIN_GAP: Duration = Duration::from_millis(2);
const MAX_GAP: Duration = Duration::from_millis(280);

/// A claim that takes over the place in the queue that its bid names.
pub type Successor = Option<(Arc<Claim>, Bid)>;

/// One node's answer.
#[derive(Default)]
struct Left {
    held: bool,
    /// The ticket at the front of the queue, if the script looked.
    front: Option<u64>,
}

/// Tells a caller that will not wait for the answer when it may leave: once the request has
/// gone to each node, or has failed to.
pub struct Departure {
    /// One bit for each node.
    unsent: AtomicU32,
    done: Notify,
}

impl Departure {
    pub fn of(claim: &Claim) -> Arc<Self> {
        Arc::new(Self { unsent: claim.state().nodes.into(), done: Notify::new() })
    }

    pub async fn done(&self) {
        self.done.notified().await;
    }

    fn note(&self, node: usize) {
        if self.unsent.fetch_and(!(1 << node), SeqCst) == 1 << node {
            self.done.notify_one();
        }
    }
}

/// `Ok(false)` says that the claim did not hold the lock.
pub async fn release(
    claim: &Arc<Claim>,
    deadline: Moment,
    successor: Successor,
    departure: Option<Arc<Departure>>,
) -> Result<bool> {
    claim.record(Fact::Leaving);
    let ask = |node| {
        let (successor, departure) = (successor.clone(), departure.clone());
        let release = Release { claim: claim.clone(), node, successor, departure };
        async move { release.send(deadline).await }
    };
    let is_held = |left: &Left| left.held;
    let votes = claim.context.quorum.vote(Patience::Brief { splits: 0 }, is_held, ask).await;
    if let Some(front) = votes.answers.iter().filter_map(|left| left.front).min() {
        claim.context.waiters.note_front(&claim.terms.keys, front);
    }
    if votes.quorate() { Ok(!votes.defeated()) } else { votes.verdict() }
}

/// A release on one node. However it ends, the janitor gets what it left.
struct Release {
    claim: Arc<Claim>,
    node: usize,
    successor: Successor,
    departure: Option<Arc<Departure>>,
}

impl Release {
    async fn send(&self, deadline: Moment) -> Result<Left> {
        let (claim, state) = (&*self.claim, self.claim.state());
        if !state.is_on(self.node) {
            return Ok(Left::default());
        }
        let (context, keys) = (&claim.context, &claim.terms.keys);
        let deletable = state.form == Form::Simple && claim.promised().is_zero();
        let alone = self.successor.is_none() && !state.crowded && !context.waiters.any_for(keys);
        let member = &context.quorum.members[self.node];
        let is_plain = deletable && claim.is_plain(&state) && alone;
        let (mut command, mut heir) = match self.departure.clone() {
            // Its caller may then block or exit, so this one request must wake any waiters
            // too, and must not depend on the server's knowing the script.
            Some(departure) => {
                let ((full, heir), node) = (self.in_full(), self.node);
                let mut command = full.with_flag("plain", is_plain).teaching();
                command.on_sent = Some(Arc::new(move || departure.note(node)));
                (command, heir)
            }
            None if is_plain => {
                let plain = script::RELEASE_PLAIN.on_lock_and(keys, &[Upto::Holders, Upto::Queue]);
                (plain.arg(&claim.id), None)
            }
            None => self.in_full(),
        };

        let (doubt, mut retry) = (Doubt::default(), member.retry(deadline));
        let (mut left, mut migrating) = (Left::default(), false);
        loop {
            let reply = member.send(&command, deadline, &doubt).await;
            self.departure.as_ref().inspect(|departure| departure.note(self.node));
            match reply {
                Ok(Value::Int(0)) if !migrating => (command, heir) = self.in_full(),
                Ok(Value::Int(deleted)) => {
                    left.held |= deleted == 1;
                    break;
                }
                Ok(reply) => {
                    let reply = Fields::new(reply)?;
                    left.held |= reply.get::<bool>("held")?;
                    left.front = Some(reply.get::<Option<u64>>("front")?.unwrap_or(LAST));
                    if let Some(heir) =
                        heir.as_ref().filter(|_| reply.get("handed").unwrap_or(false))
                    {
                        context.waiters.note_handed(heir);
                    }
                    // One script passes over only so many dead waiters.
                    if !reply.get("more")? {
                        break;
                    }
                }
                Err(_) if left.front.is_some() => break,
                // With one key it passes a migration; waiters notice when they next ask.
                Err(fault)
                    if fault.cause == Cause::Split
                        && deletable
                        && (state.granted_at.is_some() || claim.terms.waiter == 0) =>
                {
                    command = script::RELEASE_PLAIN.on(keys, Upto::Lock).arg(&claim.id);
                    migrating = true;
                }
                Err(fault) => retry.after(fault).await.inspect_err(|error| {
                    if error.outlook == Outlook::Permanent {
                        context.scripts_work.store(false, SeqCst);
                    }
                })?,
            }
        }
        // The one-key script leaves any entry behind, for which the lock would be reserved in vain.
        let may_be_queued = migrating && state.crowded;
        if !claim.bids.exists() && !may_be_queued {
            claim.record(Fact::Cleared { node: self.node });
        }
        // If an unanswered try ran, this one found the lock already released.
        Ok(Left { held: left.held || doubt.exists(), ..left })
    }

    /// The request that also serves the queue.
    fn in_full(&self) -> (Command, Option<Heir>) {
        let (claim, command) = (&self.claim, self.claim.undo());
        let context = &claim.context;
        if let Some((next, bid)) = &self.successor {
            next.record(Fact::Reached { node: self.node, ttl: bid.key_ttl(next) });
            next.record(Fact::Crowded(true));
            let ticket = bid.place.and_then(|place| place.ticket);
            return (command.with("successor", next.entry()).with_any("ticket", ticket), None);
        }
        let Some(granted_at) = claim.state().granted_at else { return (command, None) };
        if context.settings.mixed {
            let held = context.host.now().saturating_sub(granted_at);
            return (command.with("gap", millis((held * 3 / 4).clamp(MIN_GAP, MAX_GAP))), None);
        }
        let heir = context.waiters.heir(&claim.terms.keys);
        (command.with_any("heir", heir.as_ref().map(|heir| &heir.argument)), heir)
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        self.claim.clean_up(self.claim.state().nodes & 1 << self.node);
    }
}
