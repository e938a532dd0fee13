//! A handle's calls, each held to what the docs promise of it.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::ask::Ask;
use crate::client::{Client, GRACE, SLACK};
use crate::error::{ErrorKind, Result};
use crate::executor::{now, one_in};
use crate::history::Promise;
use crate::ledger::{self, Belief, Mode};
use crate::rules::hold::Hold;

/// Dropping it releases the lock in the background, unless it is detached.
pub struct Held {
    client: Client,
    pub hold: Arc<Hold>,
    pub ask: Ask,
    pub number: u64,
    pub belief: Rc<Belief>,
    pub adopted: bool,
    /// Whether its watcher, if it has one, was told of the loss.
    told: Option<Arc<AtomicBool>>,
    ended: Cell<bool>,
    detached: Cell<bool>,
}

impl Held {
    pub fn new(client: &Client, hold: Hold, ask: Ask, number: u64, holder: u64) -> Self {
        let (hold, told) = (Arc::new(hold), Arc::new(AtomicBool::new(false)));
        let belief = Rc::new(Belief {
            title: format!("c{} #{number}", client.pid),
            pid: Some(client.pid),
            holder,
            mode: ask.mode.into(),
            hold: Arc::downgrade(&hold).into(),
            promised: Cell::default(),
        });
        let (tell, watched) = (told.clone(), one_in(2));
        if watched {
            hold.on_loss(move |error| {
                note!("#{number} is told: {error}");
                tell.store(true, Relaxed);
            });
        }
        let (client, told) = (client.clone(), watched.then_some(told));
        let (ended, detached) = Default::default();
        Self { client, hold, ask, number, belief, adopted: false, told, ended, detached }
    }

    /// Tells the ledger how it now holds its names.
    pub fn believe(&self, mode: Mode) {
        self.belief.mode.set(mode);
        if self.remaining().is_some() {
            self.ask.names.iter().for_each(|name| ledger::enter(name, &self.belief));
        }
    }

    /// In true time. The ledger holds the library to it.
    pub fn remaining(&self) -> Option<Duration> {
        let (number, promised) = (self.number, &self.belief.promised);
        let was_told = self.told.as_ref().map(|told| told.load(Relaxed));
        let Ok(left) = self.hold.remaining() else {
            let may_renew =
                self.ask.renew || self.ask.max_hold.is_some() || self.ask.owner.is_some();
            let knew_since = promised.get().max(self.client.frozen_until());
            let is_overdue = !promised.get().is_zero() && now() > knew_since + SLACK && !may_renew;
            let is_news =
                !self.ended.replace(true) && was_told == Some(false) && !self.client.is_dead();
            ensure!(
                !(is_news && is_overdue),
                Promise::Deadline,
                "#{number} was not told of its loss"
            );
            return None;
        };
        let had_ended = self.ended.get() || was_told == Some(true);
        ensure!(!had_ended, Promise::NoRevival, "#{number} is valid again");
        let left = self.client.clock.true_span(left);
        if self.belief.hold.borrow().strong_count() > 0 {
            promised.set(now() + left);
        }
        Some(left)
    }

    async fn call(&self, verb: &str, call: impl Future<Output = Result<()>>) -> Result<()> {
        self.call_within(self.client.timeout, verb, call).await
    }

    async fn call_within(
        &self,
        limit: Duration,
        verb: &str,
        call: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let result = self.client.call((verb, self.number), limit, call).await;
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Lost) {
            self.ended.set(true);
        }
        self.remaining();
        result
    }

    pub async fn check(&self) -> Result<()> {
        self.call("check", self.hold.check()).await
    }

    pub async fn extend(&self, ttl: Duration) -> Result<()> {
        note!("{} extends to {ttl:.0?}", self.belief.title);
        // It may be a shortening.
        self.belief.promised.take();
        self.call("extend", self.hold.extend(ttl)).await
    }

    pub async fn upgrade(&self, wait: Duration) -> Result<()> {
        note!("{} upgrades, waiting {wait:.0?}", self.belief.title);
        let (name, was_shared) = (&self.ask.names[0], self.belief.mode.get() != Mode::Exclusive);
        let (floor, limit) = (ledger::raise_fence(name, 0), self.client.timeout.max(wait + GRACE));
        let upgrade = async { self.client.receive(self.hold.clone().upgrade(wait).await?).await };
        self.call_within(limit + GRACE + SLACK, "upgrade", upgrade).await?;
        if let Some(fence) = self.hold.fence().filter(|_| was_shared) {
            ensure!(fence > floor, Promise::Fences, "an upgrade has fence {fence} after {floor}");
            ledger::raise_fence(name, fence);
        }
        self.believe(Mode::Exclusive);
        Ok(())
    }

    /// Back to the share that it was, or else to a reader.
    pub async fn downgrade(&self) -> Result<()> {
        note!("{} downgrades", self.belief.title);
        let share = if self.ask.mode == Mode::Exclusive { Mode::Shared } else { self.ask.mode };
        self.belief.mode.set(share);
        self.call("downgrade", self.hold.downgrade()).await
    }

    pub async fn release(&self) -> Result<()> {
        note!("{} releases", self.belief.title);
        self.belief.withdraw();
        self.ended.set(true);
        self.call("release", self.hold.release()).await
    }

    pub fn detach(&self) {
        note!("{} detaches", self.belief.title);
        self.hold.detach();
        self.detached.set(true);
        self.remaining();
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // A re-entered lease is the other handles' to shorten or release.
        let outlives = self.ask.owner.is_none() && (self.detached.get() || self.client.is_dead());
        if !outlives {
            self.belief.withdraw();
        }
        if !self.ended.get() {
            note!("{} is dropped", self.belief.title);
        }
    }
}
