//! Renewing a lease.
//!
//! One renewal stays open for as long as its lease could use it, so a late answer counts.
//! Each node's request waits its turn in the [pacer](crate::rules::pacer), and is repeated
//! only after a failure, never for being slow.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{Either, select};

use super::Lease;
use super::state::{Gain, LeaseState};
use crate::error::{Error, Outlook, Result};
use crate::host::{Limit, Moment, locked};
use crate::routing::fault::{Cause, Reply};
use crate::rules::claim::confirm::{Confirm, ask_holders};
use crate::rules::claim::state::{Fact, Form};
use crate::rules::context::Context;
use crate::rules::member::{Doubt, Member};
use crate::rules::quorum::Patience;
use crate::rules::reply::decode;
use crate::rules::want::{Ttl, validity};

/// How much sooner than its end a lease is given up if Redis is away, so that its holder
/// has time to hear of it.
fn margin(state: &mut LeaseState) -> Duration {
    (state.dependable(state.ttl).get() / 10).min(Duration::from_secs(1))
}

struct Renewal {
    lease: Arc<Lease>,
    margin: Duration,
    /// If Redis is away then, the lease is given up.
    give_up: Moment,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The least that a node has granted, and so what any majority of them has.
    gain: Option<Gain>,
    /// The nodes whose latest request failed, one bit each, and the latest such error.
    failing: u32,
    error: Option<Error>,
    /// The vote is over, so no request is repeated.
    decided: bool,
}

impl Lease {
    /// Runs on the timer, and renews if that is due.
    pub(super) async fn tick(self: Arc<Self>) {
        let context = &self.claim.context;
        let due = self.update(|state, now| {
            state.timer.take().inspect(|&timer| context.host.unschedule(timer));
            state.start_renewal(now).then(|| {
                // One that starts late, as after a stall, still gets half of what is left.
                let margin = margin(state);
                let give_up = state.valid_until - margin.min((state.valid_until - now) / 2);
                Renewal { lease: self.clone(), margin, give_up, progress: Mutex::default() }
            })
        });
        if let Some(renewal) = due {
            Arc::new(renewal).run().await;
        }
    }
}

impl Renewal {
    fn context(&self) -> &Context {
        &self.lease.claim.context
    }

    fn shard(&self) -> u16 {
        self.context().quorum.members[0].target(self.lease.claim.terms.keys.slot).1
    }

    /// The rest after a failure.
    fn pause(&self) -> Duration {
        (self.margin / 2).min(Duration::from_millis(250))
    }

    async fn run(self: Arc<Self>) {
        let (lease, context) = (&self.lease, self.context());
        let ask = |node, form| self.clone().ask(node, form);
        let vote = pin!(ask_holders(&lease.claim, Patience::Full, ask));
        let answer = match select(vote, pin!(self.look_out())).await {
            Either::Left((answer, _)) => answer,
            Either::Right(((), vote)) => vote.await,
        };
        let gain = {
            let mut progress = locked(&self.progress);
            progress.decided = true;
            progress.gain
        };
        let result = lease.settle(answer, |state| gain.into_iter().for_each(|it| state.add(it)));
        if result.is_ok() {
            context.monitor.renewed.add(1);
            context.pacer.note_renewed(self.shard(), context.host.now());
        }
        lease.update(|state, now| {
            state.renewing = false;
            if result.is_err() {
                state.renew_at = now + self.pause();
            }
        });
    }

    /// Reports a Redis that renews nothing, and in the end gives the lease up. One that is
    /// only slow gets all the time that the lease has.
    async fn look_out(&self) {
        let (context, host) = (self.context(), &self.context().host);
        let left = (self.give_up + self.margin).saturating_sub(host.now());
        let step = context.settings.timeout.min(left / 2);
        loop {
            let mut limit = Limit::new(host.now(), self.give_up.min(host.now() + step));
            host.within(&mut limit, std::future::pending::<()>()).await;
            let now = host.now();
            if !context.pacer.has_renewed_since(self.shard(), now.saturating_sub(self.margin)) {
                let error = locked(&self.progress).error.clone().unwrap_or_else(|| {
                    let why = "timed out waiting for Redis to answer a renewal";
                    Error::unavailable(Outlook::Outage, why)
                });
                self.report(&error);
                self.lease.update(|state, now| {
                    let is_over = now >= self.give_up && now + self.margin >= state.valid_until;
                    if is_over && state.renewal_ttl(now).is_some() {
                        self.lease.lose(state, now, &format!("it could not be renewed: {error}"));
                    }
                });
            }
            if now >= self.give_up {
                return;
            }
        }
    }

    fn report(&self, error: &Error) {
        let Context { monitor, host, .. } = self.context();
        let _ = monitor.count::<()>(Err(error.clone()));
        if error.outlook != Outlook::Permanent {
            monitor.note_away(host.now(), error);
        }
    }

    /// One node's vote. It ends with the lease, and the others' votes do not wait for it.
    async fn ask(self: Arc<Self>, node: usize, form: Form) -> Result<bool> {
        let ended = self.lease.update(|state, _| state.end()).ok_or_else(|| self.needless())?;
        let member = &self.context().quorum.members[node];
        match select(pin!(self.keep_asking(member, form)), pin!(ended)).await {
            Either::Left((answer, _)) => answer,
            Either::Right(_) => Err(self.needless()),
        }
    }

    fn needless(&self) -> Error {
        Error::unavailable(Outlook::Permanent, "the lock is no longer renewed")
    }

    async fn keep_asking(&self, member: &Member, form: Form) -> Result<bool> {
        let (context, mut split, mut retry) = (self.context(), false, None);
        loop {
            let fault = match self.send(member, form, split).await? {
                Ok(held) => return decode(held),
                Err(fault) if locked(&self.progress).decided => return Err(fault.into()),
                Err(fault) => fault,
            };
            split |= fault.cause == Cause::Split;
            let soon =
                || member.retry(context.deadline().min(self.give_up.saturating_sub(self.pause())));
            if let Err(error) = retry.get_or_insert_with(soon).after(fault).await {
                self.note_failure(member.number, error);
                context.host.sleep(self.pause()).await;
                retry = None;
            }
        }
    }

    fn note_failure(&self, node: usize, error: Error) {
        let failing = {
            let mut progress = locked(&self.progress);
            progress.failing |= 1 << node;
            progress.error = Some(error.clone());
            progress.failing.count_ones() as usize
        };
        if failing * 2 >= self.context().settings.nodes {
            self.report(&error);
        }
    }

    /// One request. What it asks for and what it gains are settled only when its turn has come.
    async fn send(&self, member: &Member, form: Form, split: bool) -> Result<Reply> {
        let (claim, Context { host, pacer, settings, .. }) = (&self.lease.claim, self.context());
        let (keys, ends) = (&claim.terms.keys, locked(&self.lease.state).valid_until);
        let bytes = keys.lock().len() + claim.token().len();
        let turn = pacer.turn(&**host, member.target(keys.slot), ends, bytes).await;

        let plan = self.lease.update(|state, now| {
            let ttl = state.renewal_ttl(now)?;
            Some((Ttl::nearest(ttl, settings), now + ttl, now, state.cuts, state.valid_until))
        });
        let (ttl, covered, sent, cuts, deadline) = plan.ok_or_else(|| self.needless())?;
        claim.record(Fact::Lengthened { ttl: ttl.get() });
        let lengthen = Confirm::Lengthen { ttl: ttl.get(), at_least: Duration::ZERO };
        // A whole window of renewals would otherwise be told NOSCRIPT, and sent twice.
        let command = lengthen.request(claim, form, split).teaching();
        // Boxed, so that a renewal that waits its turn does not carry a request's state.
        let reply = Box::pin(member.send_now(&command, deadline, &Doubt::default())).await;
        if reply.is_ok() {
            turn.end_with_an_answer();
            let gain = Gain { valid_until: sent + validity(ttl.get()), covered, cuts };
            let mut progress = locked(&self.progress);
            progress.failing &= !(1 << member.number);
            progress.gain = Some(progress.gain.map_or(gain, |other| other.least(gain)));
        }
        Ok(reply)
    }
}
