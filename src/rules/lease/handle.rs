//! One hold's use of one lease. Several share a lease through re-entry.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::Lease;
use super::state::{LeasePhase, LeaseState, Watcher};
use crate::error::Result;
use crate::host::{Moment, locked};
use crate::rules::acquire::Grant;
use crate::rules::claim::Claim;
use crate::rules::claim::confirm::Confirm;
use crate::rules::claim::state::Fact;
use crate::rules::member::Doubt;
use crate::rules::want::{Mode, Ttl, validity};

/// Dropping the last one leaves the lock to the janitor, unless one is detached.
pub struct Handle {
    pub lease: Arc<Lease>,
    pub number: u64,
}

impl Handle {
    pub fn new(grant: Grant) -> Self {
        let mut state = LeaseState::new(&grant);
        let number = state.enter();
        let (ownership, state) = (OnceLock::new(), Mutex::new(state));
        Self { lease: Arc::new(Lease { claim: grant.claim, ownership, state }), number }
    }

    pub fn adopted(grant: Grant, upgrade: Option<Arc<Claim>>) -> Self {
        let handle = Self::new(grant);
        handle.lease.update(|state, _| (state.passed_on, state.upgrade) = (true, upgrade));
        handle
    }

    /// Another handle, unless the lease has ended, or is detached and may be someone else's.
    pub fn enter(lease: Arc<Lease>) -> Option<Self> {
        let number = lease
            .update(|state, _| (state.is_held() && !state.is_detached()).then(|| state.enter()))?;
        Some(Self { lease, number })
    }

    /// Whether it entered a lease that another acquire had made.
    pub fn is_re_entry(&self) -> bool {
        self.number > 1
    }

    pub fn claim(&self) -> &Arc<Claim> {
        &self.lease.claim
    }

    pub fn mode(&self) -> Mode {
        locked(&self.lease.state).mode
    }

    pub fn fence(&self) -> u64 {
        locked(&self.lease.state).fence
    }

    /// Whether Redis was found without the lock.
    pub fn is_gone(&self) -> bool {
        matches!(locked(&self.lease.state).phase, LeasePhase::Lost { gone: true, .. })
    }

    /// Whether the lock is let go, or was, while it is valid.
    pub fn ends_well(&self) -> bool {
        self.lease
            .update(|state, _| !state.is_kept() && !matches!(state.phase, LeasePhase::Lost { .. }))
    }

    pub(super) fn remaining_in(&self, state: &LeaseState, now: Moment) -> Result<Duration> {
        match &state.phase {
            LeasePhase::Lost { error, .. } => Err(error.clone()),
            LeasePhase::Held if state.has(self.number) => Ok(state.valid_until.saturating_sub(now)),
            _ => Err(self.lease.released()),
        }
    }

    pub fn remaining(&self) -> Result<Duration> {
        self.lease.update(|state, now| self.remaining_in(state, now))
    }

    /// Renews for `duration` from now, or no longer.
    pub fn renew_for(&self, duration: Option<Duration>) {
        self.lease.update(|state, now| {
            state.set_renewal(self.number, duration.map(|duration| now.saturating_add(duration)));
        });
    }

    /// Calls `watcher` once if the lease is lost before this handle leaves.
    pub fn watch(&self, watcher: Watcher) {
        self.lease.update(|state, _| state.watch(self.number, watcher));
    }

    pub fn detach(&self) {
        self.lease.update(|state, _| state.detach(self.number));
    }

    /// Makes the lock last `ttl` from now, and renewals ask for the same. While
    /// other handles share the lease, they count on it, so it is never shortened.
    pub async fn extend(&self, ttl: Ttl) -> Result<()> {
        let (lease, deadline) = (&self.lease, self.claim().context.deadline());
        let shortening = lease.update(|state, now| {
            if state.has_others_than(self.number) {
                state.ttl = state.ttl.max(ttl);
                return None;
            }
            state.ttl = ttl;
            (now + ttl.get() < state.valid_until).then(|| {
                // Before it is sent, since it may run without our hearing of it.
                state.cut(now + validity(ttl.get()));
                let doubt = Arc::<Doubt>::default();
                state.open_shortenings.push((ttl, doubt.clone()));
                doubt
            })
        });
        let Some(doubt) = shortening else {
            return lease.lengthen(ttl, Duration::ZERO, deadline).await;
        };
        lease.settle(Confirm::Shorten(ttl.get()).send(self.claim(), deadline, doubt).await, |_| {})
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let last = self.lease.update(|state, _| {
            let last = state.forget(self.number);
            if last && state.is_held() {
                state.phase = LeasePhase::Released;
            }
            last
        });
        if last {
            // Not left to the claim's drop, which a released handle may put off.
            self.claim().record(Fact::Dropped);
        }
    }
}
