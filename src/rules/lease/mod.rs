//! One held name: its validity, its renewal and its loss.
//!
//! Validity is judged on the local clock alone, and a lease that has run out
//! stays lost whatever Redis says later.

pub mod conversion;
pub mod handle;
mod release;
mod renewal;
mod state;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use self::state::{LeasePhase, LeaseState};
use super::acquire::GONE;
use super::claim::Claim;
use super::claim::confirm::Confirm;
use super::claim::state::Fact::Kept;
use super::monitor::{Event, EventKind};
use super::want::{Ttl, validity};
use crate::error::{Error, Outlook, Result, quoted};
use crate::host::{Moment, locked};

pub struct Lease {
    pub claim: Arc<Claim>,
    /// Keeps alive the record by which its owner finds it again, if it has an owner.
    pub ownership: OnceLock<Arc<dyn Send + Sync>>,
    state: Mutex<LeaseState>,
}

/// Tells the counters and the observers of a lock that was held until `end`.
fn report_loss(claim: &Claim, end: Moment, why: &str) {
    let monitor = &claim.context.monitor;
    monitor.lost.add(1);
    monitor.report(|| {
        let held = end.saturating_sub(claim.state().granted_at.unwrap_or(end));
        Event::new(EventKind::Lost, claim.name(), claim.terms.label.as_deref(), held).because(why)
    });
}

impl Lease {
    fn released(&self) -> Error {
        Error::lost(self.claim.name(), "it was released")
    }

    fn lose(&self, state: &mut LeaseState, now: Moment, why: &str) {
        if state.is_held() {
            let error = Error::lost(self.claim.name(), why);
            state.phase = LeasePhase::Lost { error, gone: why == GONE };
            report_loss(&self.claim, now.min(state.valid_until), why);
        }
    }

    /// The one way to the state. It notes expiry first, and afterwards sets the
    /// timer and tells the watchers.
    fn update<T>(self: &Arc<Self>, change: impl FnOnce(&mut LeaseState, Moment) -> T) -> T {
        let host = &self.claim.context.host;
        let mut state = locked(&self.state);
        let (now, was_kept) = (host.now(), state.is_kept());
        if now >= state.valid_until {
            self.lose(&mut state, now, "its ttl ran out");
        }
        let output = change(&mut state, now);
        if state.is_kept() != was_kept {
            self.claim.record(Kept(!was_kept));
        }

        state.tell_of_end();

        let due = state.next_tick();
        if due != state.timer.map(|(at, _)| at) {
            state.timer.take().inspect(|&timer| host.unschedule(timer));
            state.timer = due.map(|at| {
                let lease = Arc::downgrade(self);
                let tick = async move {
                    if let Some(lease) = lease.upgrade() {
                        Box::pin(lease.tick()).await;
                    }
                };
                host.schedule(at, Box::pin(tick))
            });
        }

        if let LeasePhase::Lost { error, .. } = &state.phase {
            let (error, watchers) = (error.clone(), state.take_watchers());
            drop(state);
            watchers.into_iter().for_each(|watcher| watcher(error.clone()));
        }
        output
    }

    /// Whether a handle could still enter it. It tells no watcher.
    pub fn is_held(&self) -> bool {
        let state = locked(&self.state);
        state.is_held() && self.claim.context.host.now() < state.valid_until
    }

    /// Tells no watcher, so a watcher may call it without setting off the next.
    pub fn stop_renewal(&self, handle: u64) {
        locked(&self.state).set_renewal(handle, None);
    }

    /// Takes Redis's word on whether the lock is still held.
    fn settle(
        self: &Arc<Self>,
        answer: Result<bool>,
        if_held: impl FnOnce(&mut LeaseState),
    ) -> Result<()> {
        self.update(|state, now| {
            match answer {
                Ok(true) if state.is_held() => if_held(state),
                Ok(false) => self.lose(state, now, GONE),
                _ => {}
            }
            match &state.phase {
                LeasePhase::Held => answer.map(drop),
                LeasePhase::Lost { error, .. } => Err(error.clone()),
                _ => Err(self.released()),
            }
        })
    }

    async fn confirm(&self, request: Confirm, deadline: Moment) -> Result<bool> {
        request.send(&self.claim, deadline, Arc::default()).await
    }

    pub async fn check(self: &Arc<Self>) -> Result<()> {
        self.settle(self.confirm(Confirm::Check, self.claim.context.deadline()).await, |_| {})
    }

    pub async fn raise_fence(self: &Arc<Self>, fence: u64, deadline: Moment) -> Result<()> {
        let held = self.confirm(Confirm::RaiseFence(fence), deadline).await;
        self.settle(held, |state| state.fence = fence)
    }

    /// Makes the lease last no less than `ttl` from now, and Redis keep it for `at_least`.
    pub async fn lengthen(
        self: &Arc<Self>,
        ttl: Ttl,
        at_least: Duration,
        deadline: Moment,
    ) -> Result<()> {
        let (sent, dependable, cuts) =
            self.update(|state, now| (now, state.dependable(ttl), state.cuts));
        let held = self.confirm(Confirm::Lengthen { ttl: ttl.get(), at_least }, deadline).await;
        self.settle(held, |state| {
            if state.cuts == cuts {
                state.set_validity(state.valid_until.max(sent + validity(dependable.get())));
            }
        })?;
        if dependable < ttl {
            // A shortening that was only under way has been answered by now.
            if self.update(|state, _| state.dependable(ttl)) == ttl {
                return Box::pin(self.lengthen(ttl, at_least, deadline)).await;
            }
            let message = format!(
                "lock {} was extended by only {:?}: an earlier request to shorten it to that has had no answer, and may still arrive",
                quoted(self.claim.name()),
                dependable.get()
            );
            return Err(Error::unavailable(Outlook::Permanent, message));
        }
        Ok(())
    }
}
