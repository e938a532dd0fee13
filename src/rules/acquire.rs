//! Getting one name: trying once, or waiting in its queue.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::claim::Claim;
use super::claim::bid::{Answer, Bid};
use super::claim::release::release;
use super::claim::state::{ClaimPhase, Fact};
use super::claim::terms::Terms;
use super::context::Context;
use super::deadlines::{Deadlines, GRACE};
use super::keys::Keys;
use super::standing::Standing;
use super::votes::Votes;
use super::waiters::{Cue, LAST, Waiter};
use super::want::{Ttl, millis, validity};
use crate::error::{Error, ErrorKind, Outlook, Result, quoted};
use crate::host::Moment;

/// A waiter sits out a failure this long, which covers a default failover.
const MAX_OUTAGE: Duration = Duration::from_secs(60);
/// How often a caller that does not wait bids again after a split vote.
const SPLIT_RETRIES: u32 = 3;
/// How often a grant that took half of its ttl is asked for again.
const REBIDS: u32 = 2;
/// The ttls that a release may hand over. A shorter one would lose too much while it is
/// awaited, and a longer one would cost too much if its waiter froze just then.
const HANDED_TTLS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(60);

pub const GONE: &str = "Redis no longer has its token; it was released by force, deleted, evicted or lost in a restart";

/// A claim that holds its lock.
pub struct Grant {
    pub claim: Arc<Claim>,
    pub ttl: Ttl,
    /// From before the request was sent, less the allowance for drift.
    pub valid_until: Moment,
    pub fence: u64,
}

/// The ttl of the next bid. An error ends the wait.
pub type NextTtl<'a> = &'a (dyn Fn() -> Result<Ttl> + Sync);

/// One caller's attempts at one name.
pub struct Attempts<'a> {
    context: &'a Arc<Context>,
    ttl: NextTtl<'a>,
    time: Deadlines,
    claim: Arc<Claim>,
    waiter: Option<Waiter<'a>>,
    /// A release may grant it the lock.
    takes_hand_over: bool,
    standing: Option<Standing>,
    /// Its last attempt found Redis away.
    failing: bool,
    /// How many of its bids had gone unanswered when it last learnt its place.
    unanswered: u32,
    splits: u32,
}

impl<'a> Attempts<'a> {
    pub fn new(
        context: &'a Arc<Context>,
        keys: &'a Arc<Keys>,
        mut terms: Terms,
        id: Vec<u8>,
        ttl: NextTtl<'a>,
        time: Deadlines,
    ) -> Self {
        let (now, settings) = (context.host.now(), &context.settings);
        // An upgrade goes before everyone, since they all wait for its share.
        let ticket = if terms.upgrade.is_some() { 0 } else { LAST };
        let waiter =
            (time.wait_until > now).then(|| Waiter::new(&context.waiters, keys, ticket, now));
        terms.waiter = waiter.as_ref().map_or(0, |waiter| waiter.number);
        // A release can neither check a restart, nor reach replicas or other nodes, nor leave a gap.
        let release_can_vouch = (settings.nodes, settings.replicas, settings.restart_guard)
            == (1, 0, None)
            && !settings.mixed;
        let may_be_handed = waiter.is_some() && release_can_vouch && terms.fits_in_entry(&id);
        let handed_ttl = ttl().ok().filter(|it| may_be_handed && HANDED_TTLS.contains(&it.get()));
        // Under Sentinel only its own client's release will do, whose reply is checked.
        terms.hand_over = handed_ttl.filter(|_| !settings.sentinel);
        let this = Self {
            context,
            ttl,
            time,
            claim: Claim::new(context, terms, id),
            waiter,
            takes_hand_over: handed_ttl.is_some(),
            standing: None,
            failing: false,
            unanswered: 0,
            splits: 0,
        };
        this.expect_hand_over(&this.claim, now);
        this
    }

    fn expect_hand_over(&self, claim: &Claim, now: Moment) {
        if let Some(waiter) = self.waiter.as_ref().filter(|_| self.takes_hand_over) {
            waiter.expect_hand_over(&claim.id, now);
        }
    }

    /// Whether its id may be used again: nothing that would undo a grant can still arrive.
    pub fn left_no_trace(&self) -> bool {
        let state = self.claim.state();
        self.splits == 0 && (state.phase, state.nodes) == (ClaimPhase::Open, 0)
    }

    pub async fn run(&mut self) -> Result<Grant> {
        let result = self.try_past_own_releases().await;
        let permanent = result.as_ref().is_err_and(|error| error.outlook == Outlook::Permanent);
        if permanent && result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable) {
            self.waiter.as_ref().inspect(|waiter| waiter.recall_others());
        }
        self.stop_waiting();
        // While Redis answers, leave before returning: the process may exit next.
        if result.is_err()
            && self.claim.state().nodes != 0
            && (permanent || self.claim.was_granted())
        {
            let (context, deadline) = (self.context, Deadlines::retreat(self.context));
            if let Some(_permit) = context.host.by(deadline, context.bid_permits.acquire()).await {
                let _ = Box::pin(release(&self.claim, deadline, None, None)).await;
            }
        }
        result
    }

    /// A release in the background usually runs before the next acquire, which follows it on
    /// its connection. If it had to be repeated, that acquire may have found the client's own lock.
    async fn try_past_own_releases(&mut self) -> Result<Grant> {
        let (context, slot) = (self.context, self.claim.terms.keys.slot);
        let mut earlier = context.releases.end_of(slot..=slot);
        loop {
            let result = self.keep_trying().await;
            let is_refused = result.as_ref().is_err_and(|it| it.kind() != ErrorKind::Unavailable);
            // After a longer wait, that release has had its time and has woken this waiter.
            let is_recent = || context.host.now() < self.time.start + context.settings.timeout;
            let Some(end) = earlier.take().filter(|_| is_refused && is_recent()) else {
                return result;
            };
            if Box::pin(context.host.by(self.time.end, end)).await.is_none() {
                let why = "timed out behind this client's release of the lock; Redis is slow";
                return Err(Error::unavailable(Outlook::Outage, why));
            }
        }
    }

    fn stop_waiting(&mut self) {
        if let Some(waited) = self.waiter.take().and_then(|waiter| waiter.waited()) {
            self.context.monitor.waited_us.add(waited.as_micros() as u64);
        }
    }

    async fn keep_trying(&mut self) -> Result<Grant> {
        let (context, time) = (self.context, self.time);
        let mut cue = Cue::Check;
        loop {
            let permit = match cue {
                Cue::Check => {
                    match context.host.by(time.end, context.bid_permits.acquire()).await {
                        None => return Err(self.overloaded()),
                        permit => permit,
                    }
                }
                _ => None,
            };
            let attempt = match self.handed(cue) {
                Some(grant) => Ok(grant),
                // Boxed, so that a sleeping waiter does not carry a request's state.
                None => Box::pin(self.attempt(cue)).await,
            };
            drop(permit);
            let error = match attempt {
                Ok(grant) => {
                    self.note_grant(cue);
                    return Ok(grant);
                }
                Err(error) => error,
            };

            let worth_waiting = self.is_worth_waiting(&error);
            let patience = MAX_OUTAGE + context.settings.restart_guard.unwrap_or_default();
            match &mut self.waiter {
                Some(waiter) if worth_waiting => {
                    cue = waiter.wait(error, time.wait_until, patience).await?
                }
                None if error.kind() == ErrorKind::Busy
                    && self.claim.was_granted()
                    && self.splits < SPLIT_RETRIES
                    && context.host.now() + GRACE < time.end =>
                {
                    Box::pin(self.step_back(None)).await?;
                    let jitter = context.host.random()? % (2000 << self.splits);
                    context.host.sleep(Duration::from_micros(jitter as u64)).await;
                }
                _ => return Err(error),
            }
        }
    }

    /// The grant that a release made, unless asking again would gain half of the ttl.
    fn handed(&self, cue: Cue) -> Option<Grant> {
        let Cue::Handed { since } = cue else { return None };
        let (ttl, now) = ((self.ttl)().ok()?, self.context.host.now());
        (now < since + ttl.get() / 2).then(|| {
            self.claim.record(Fact::Granted { at: now });
            let valid_until = since + validity(ttl.get());
            Grant { claim: self.claim.clone(), ttl, valid_until, fence: 0 }
        })
    }

    fn note_grant(&self, cue: Cue) {
        let Some(waiter) = &self.waiter else { return };
        waiter.note_grant();
        // No message came for this waiter, so none may come for the next.
        if cue == Cue::Check || self.standing.is_some_and(|standing| !standing.heard) {
            waiter.check_at(Moment::ZERO);
        }
    }

    fn overloaded(&self) -> Error {
        match (self.standing, self.failing) {
            (Some(_), false) => Error::busy(self.claim.name()),
            _ => Error::unavailable(
                Outlook::Outage,
                "timed out behind this client's other requests; Redis is slow or overloaded",
            ),
        }
    }

    /// A waiter keeps its place through an outage, but a caller that never
    /// reached Redis is told at once.
    fn is_worth_waiting(&mut self, error: &Error) -> bool {
        self.failing = match error.outlook {
            Outlook::Permanent => false,
            Outlook::Outage => self.standing.is_some() || self.failing,
            Outlook::Transition => true,
        };
        self.failing || error.kind() == ErrorKind::Busy
    }

    fn bid(&self, ttl: Ttl, now: Moment, cue: Cue) -> Bid {
        // Only a waiter that may be next asks: one that froze after asking costs its ttl.
        let is_news = cue != Cue::Check || self.standing.is_none();
        let hand_over = is_news && self.claim.terms.hand_over.is_some();
        let may_rest =
            !is_news && self.standing.is_some_and(|it| it.may_rest(&self.context.settings, now));
        Bid {
            ttl: ttl.get(),
            place: self.waiter.as_ref().map(|waiter| waiter.place(now, hand_over, may_rest)),
            splits: self.splits,
            deadline: (now + self.context.settings.timeout).min(self.time.end),
        }
    }

    async fn attempt(&mut self, cue: Cue) -> Result<Grant> {
        let (context, time) = (self.context, self.time);
        if context.settings.nodes > 1 {
            context.quorum.survey(time.request(context)).await?;
        }
        let mut rebids = 0;
        let (ttl, bid, votes) = loop {
            // In this order, an upgrade asks for no less than its share has left.
            let (sent, ttl) = (context.host.now(), (self.ttl)()?);
            let bid = self.bid(ttl, sent, cue);
            let votes = bid.send(&self.claim).await;
            if !votes.carried() {
                break (ttl, bid, votes);
            }
            // After a failover or a stall, a repeat starts the ttl afresh.
            let now = context.host.now();
            if now - sent < ttl.get() / 2 || rebids == REBIDS || now + GRACE > time.end {
                return self.grant(ttl, sent, now, &votes);
            }
            rebids += 1;
        };
        let error = self.refusal(bid, &votes);
        if self.waiter.is_some() && self.claim.was_granted() {
            self.step_back(Some(ttl)).await?;
        }
        Err(error)
    }

    fn grant(&self, ttl: Ttl, sent: Moment, now: Moment, votes: &Votes<Answer>) -> Result<Grant> {
        let valid_until = sent + validity(ttl.get());
        if now >= valid_until {
            let (name, took, ttl) = (quoted(self.claim.name()), now - sent, ttl.get());
            let why =
                format!("acquiring lock {name} took {took:?}, which used up its ttl of {ttl:?}");
            return Err(Error::unavailable(Outlook::Permanent, why));
        }
        let fences = votes.answers.iter().map(|answer| match answer {
            Answer::Granted { fence, .. } => *fence,
            _ => 0,
        });
        Ok(Grant { claim: self.claim.clone(), ttl, valid_until, fence: fences.max().unwrap_or(0) })
    }

    fn refusal(&mut self, bid: Bid, votes: &Votes<Answer>) -> Error {
        let name = self.claim.name();
        let count = |kind: fn(&&Answer) -> bool| votes.answers.iter().filter(kind).count();
        if count(|it| matches!(it, Answer::Gone)) > self.context.settings.nodes - votes.majority() {
            return Error::lost(name, GONE);
        }
        if count(|it| matches!(it, Answer::Deadlock)) > 0 {
            let why = "another of its holders waits to upgrade; release this share to let it";
            let error = Error::new(ErrorKind::Busy, format!("{}: {why}", Error::busy(name)));
            self.stop_waiting();
            return error;
        }
        if !votes.quorate() && !votes.defeated() {
            return votes.error();
        }
        let error = Error::busy(name);
        self.note_place(bid, &votes.answers);
        error
    }

    /// Learns this waiter's place, and plans when to ask again.
    fn note_place(&mut self, bid: Bid, answers: &[Answer]) {
        let Some(waiter) = &self.waiter else { return };
        let (now, settings) = (self.context.host.now(), &self.context.settings);
        let places = Vec::from_iter(answers.iter().filter_map(|answer| match answer {
            Answer::Queued(place) => Some(place),
            _ => None,
        }));
        let standing = Standing::new(self.standing, &places, now);
        let before = self.standing.replace(standing);
        let said_resting = bid.place.is_some_and(|place| place.resting);
        waiter.check_at(now + standing.pause(&places, said_resting, settings, now));

        // One ticket for all nodes gives them one order, which ends split votes.
        let Some(ticket) = places.iter().map(|place| place.ticket).max() else { return };
        // An unanswered request may have put it back in a queue that had dropped them all.
        let unanswered = self.claim.unanswered_bids();
        let may_have_missed_it = std::mem::replace(&mut self.unanswered, unanswered) < unanswered;
        let was_dropped =
            places.iter().all(|place| place.added) || (may_have_missed_it && settings.nodes == 1);
        if before.is_some() && was_dropped {
            waiter.recall_others();
        }
        waiter.note_queued(ticket, || {
            [format!("{} ", millis(bid.ttl)).into_bytes(), self.claim.entry()].concat()
        });
        if places.iter().any(|place| place.ticket != ticket) {
            self.context.waiters.wake(waiter.number, Cue::Check);
        }
    }

    /// Gives back the grants of a minority of nodes. With a ttl, it keeps its place.
    async fn step_back(&mut self, queue_for: Option<Ttl>) -> Result<()> {
        let (next, now) = (self.claim.successor()?, self.context.host.now());
        self.expect_hand_over(&next, now);
        let successor = queue_for.map(|ttl| (next.clone(), self.bid(ttl, now, Cue::Check)));
        // What this fails to release goes to the janitor with the old claim.
        let _ = release(&self.claim, self.time.request(self.context), successor, None).await;
        (self.claim, self.splits) = (next, self.splits.saturating_add(1));
        Ok(())
    }
}

impl Drop for Attempts<'_> {
    fn drop(&mut self) {
        self.stop_waiting();
    }
}
