//! What a lease knows: until when it is valid, who shares it, and when to renew. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::sync::futures::OwnedNotified;

use crate::error::Error;
use crate::host::{JobId, Moment};
use crate::routing::settings::MIN_TTL;
use crate::rules::acquire::Grant;
use crate::rules::claim::Claim;
use crate::rules::member::Doubt;
use crate::rules::want::{Mode, Ttl, validity};

pub type Watcher = Box<dyn FnOnce(Error) + Send>;

pub enum LeasePhase {
    Held,
    /// `gone` says that Redis was found without it.
    Lost {
        error: Error,
        gone: bool,
    },
    /// A release began while it was held, and none has succeeded yet.
    Releasing {
        tries: u32,
    },
    Released,
}

/// What a renewal's request gives if it succeeds, as of the moment that it was sent.
#[derive(Clone, Copy)]
pub struct Gain {
    pub valid_until: Moment,
    pub covered: Moment,
    pub cuts: u64,
}

impl Gain {
    pub fn least(self, other: Self) -> Self {
        Self {
            valid_until: self.valid_until.min(other.valid_until),
            covered: self.covered.min(other.covered),
            cuts: self.cuts.min(other.cuts),
        }
    }
}

/// What one handle wants of its lease.
#[derive(Default)]
struct Interest {
    renew_until: Option<Moment>,
    /// The lock outlives this handle, which counts even once it is dropped.
    detached: bool,
    watchers: Vec<Watcher>,
}

pub struct LeaseState {
    pub phase: LeasePhase,
    pub mode: Mode,
    /// What made it exclusive, if it was a share.
    pub upgrade: Option<Arc<Claim>>,
    pub fence: u64,
    pub valid_until: Moment,
    /// The ttl that renewals ask for.
    pub ttl: Ttl,
    pub renew_at: Moment,
    pub renewing: bool,
    /// Stops the requests of renewals once it is no longer held.
    ended: Option<Arc<Notify>>,
    /// Renewals that end by this moment have nothing left to do.
    covered: Moment,
    /// How often its validity was cut. An extension that began before a cut does not count.
    pub cuts: u64,
    /// Shortenings without an answer. One may still arrive, and cut whatever
    /// was extended after it, so none of those counts for more than its ttl.
    pub open_shortenings: Vec<(Ttl, Arc<Doubt>)>,
    pub timer: Option<JobId>,
    handles: BTreeMap<u64, Interest>,
    /// Until when which handle wants the lock renewed, in order.
    renewals: BTreeSet<(Moment, u64)>,
    next_handle: u64,
    /// How many handles are detached, and how many watchers they all have.
    detached: usize,
    watchers: usize,
    /// It was detached or adopted, so another process may have its token.
    pub passed_on: bool,
}

impl LeaseState {
    pub fn new(grant: &Grant) -> Self {
        Self {
            phase: LeasePhase::Held,
            mode: grant.claim.terms.mode,
            upgrade: None,
            fence: grant.fence,
            valid_until: grant.valid_until,
            ttl: grant.ttl,
            renew_at: renewal_time(grant.valid_until, grant.ttl),
            renewing: false,
            ended: None,
            covered: Moment::ZERO,
            cuts: 0,
            open_shortenings: Vec::new(),
            timer: None,
            handles: BTreeMap::new(),
            renewals: BTreeSet::new(),
            next_handle: 0,
            detached: 0,
            passed_on: false,
            watchers: 0,
        }
    }

    pub fn is_held(&self) -> bool {
        matches!(self.phase, LeasePhase::Held)
    }

    pub fn is_detached(&self) -> bool {
        self.detached > 0
    }

    /// Whether the lock must be left alone. Once a lease that was passed on is lost,
    /// whatever Redis has under its token is somebody else's.
    pub fn is_kept(&self) -> bool {
        self.is_detached() || (self.passed_on && matches!(self.phase, LeasePhase::Lost { .. }))
    }

    /// As much of `ttl` as no open shortening can take away.
    pub fn dependable(&mut self, ttl: Ttl) -> Ttl {
        // A request that is under way, or about to be, holds its doubt too.
        self.open_shortenings.retain(|(_, doubt)| Arc::strong_count(doubt) > 1 || doubt.exists());
        self.open_shortenings.iter().fold(ttl, |ttl, (open, _)| ttl.min(*open))
    }

    pub fn set_validity(&mut self, valid_until: Moment) {
        self.valid_until = valid_until;
        self.renew_at = renewal_time(valid_until, self.dependable(self.ttl));
    }

    pub fn cut(&mut self, valid_until: Moment) {
        self.set_validity(self.valid_until.min(valid_until));
        (self.cuts, self.covered) = (self.cuts + 1, Moment::ZERO);
    }

    pub fn set_renewal(&mut self, handle: u64, until: Option<Moment>) {
        let Some(interest) = self.handles.get_mut(&handle) else { return };
        if let Some(before) = std::mem::replace(&mut interest.renew_until, until) {
            self.renewals.remove(&(before, handle));
        }
        self.renewals.extend(until.map(|until| (until, handle)));
    }

    /// Adds a handle, and gives its number. The first is 1.
    pub fn enter(&mut self) -> u64 {
        self.next_handle += 1;
        self.handles.insert(self.next_handle, Interest::default());
        self.next_handle
    }

    pub fn has(&self, handle: u64) -> bool {
        self.handles.contains_key(&handle)
    }

    pub fn has_others_than(&self, handle: u64) -> bool {
        self.handles.len() > usize::from(self.has(handle))
    }

    pub fn watch(&mut self, handle: u64, watcher: Watcher) {
        let Some(interest) = self.handles.get_mut(&handle) else { return };
        interest.watchers.push(watcher);
        self.watchers += 1;
    }

    pub fn take_watchers(&mut self) -> Vec<Watcher> {
        let mut all = Vec::new();
        if std::mem::take(&mut self.watchers) > 0 {
            self.handles.values_mut().for_each(|interest| all.append(&mut interest.watchers));
        }
        all
    }

    pub fn detach(&mut self, handle: u64) {
        self.set_renewal(handle, None);
        let Some(interest) = self.handles.get_mut(&handle) else { return };
        self.detached += usize::from(!std::mem::replace(&mut interest.detached, true));
        self.passed_on = true;
    }

    /// Takes a handle off, and says whether none is left.
    pub fn leave(&mut self, handle: u64) -> bool {
        self.set_renewal(handle, None);
        if let Some(interest) = self.handles.remove(&handle) {
            self.detached -= usize::from(interest.detached);
            self.watchers -= interest.watchers.len();
        }
        self.handles.is_empty()
    }

    /// For a handle that is dropped. Says whether it has just left, as the last.
    pub fn forget(&mut self, handle: u64) -> bool {
        let Some(interest) = self.handles.get_mut(&handle) else { return false };
        self.watchers -= std::mem::take(&mut interest.watchers).len();
        !interest.detached && self.leave(handle)
    }

    fn renew_until(&self) -> Option<Moment> {
        self.renewals.last().map(|&(until, _)| until).filter(|&until| until > self.covered)
    }

    /// When it must next be looked at: to renew it, or to tell of its loss.
    pub fn next_tick(&self) -> Option<Moment> {
        let renewed = self.renew_until().is_some();
        let watched = self.is_held() && (renewed || self.watchers > 0);
        let renew_at = if renewed && !self.renewing { self.renew_at } else { Moment::MAX };
        watched.then(|| renew_at.min(self.valid_until))
    }

    /// The ttl that a renewal would ask for now, unless it would gain nothing.
    pub fn renewal_ttl(&mut self, now: Moment) -> Option<Duration> {
        let end = self.renew_until().filter(|_| self.is_held())?;
        let gains = end >= now + MIN_TTL && end > self.valid_until;
        gains.then(|| self.dependable(self.ttl).get().min(end - now))
    }

    /// Says whether a renewal is due, and notes that it has begun.
    pub fn start_renewal(&mut self, now: Moment) -> bool {
        let due = self.is_held() && !self.renewing && self.renew_at <= now;
        let Some(end) = self.renew_until().filter(|_| due) else { return false };
        self.renewing = self.renewal_ttl(now).is_some();
        if !self.renewing {
            self.covered = end;
        }
        self.renewing
    }

    pub fn add(&mut self, gain: Gain) {
        if gain.cuts == self.cuts {
            self.set_validity(self.valid_until.max(gain.valid_until));
            self.covered = self.covered.max(gain.covered);
        }
    }

    /// Ends when it is no longer held. `None` says that this is so already.
    pub fn end(&mut self) -> Option<OwnedNotified> {
        self.is_held().then(|| self.ended.get_or_insert_default().clone().notified_owned())
    }

    pub fn tell_of_end(&mut self) {
        if !self.is_held() {
            self.ended.take().inspect(|ended| ended.notify_waiters());
        }
    }
}

/// A third of the way through the ttl that ends at `valid_until`, brought forward
/// to a beat that all leases with that ttl share: their requests then go together.
fn renewal_time(valid_until: Moment, ttl: Ttl) -> Moment {
    let due = valid_until.saturating_sub(validity(ttl.get()) * 2 / 3);
    let beat = ttl.get().as_nanos() as u64 / 64;
    due - Duration::from_nanos(due.as_nanos() as u64 % beat)
}
