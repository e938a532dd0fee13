//! Releases, in the background, what a failed or cancelled call may have left.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;

use super::member::{Doubt, Member, ROOM, Target};
use super::script::Command;
use crate::error::Outlook;
use crate::host::{Host, Moment, locked};

const BATCH: usize = 512;
/// The rest after a failure, and the delay before the first repeat.
const PAUSE: Duration = Duration::from_millis(250);

pub struct Leftover {
    pub member: Arc<Member>,
    pub release: Command,
    /// By then it has expired on its own, or has been tried for long enough.
    pub give_up: Moment,
    /// Releases still to send after one succeeds, for an acquire that may be
    /// stuck on its way and arrive after it.
    pub repeats: u32,
}

#[derive(Default)]
struct Backlog {
    leftovers: VecDeque<Leftover>,
    failing: bool,
}

pub struct Janitor {
    host: Arc<dyn Host>,
    timeout: Duration,
    /// Each has one job that works through it, and ends with it.
    backlogs: Mutex<BTreeMap<Target, Backlog>>,
}

impl Janitor {
    pub fn new(host: Arc<dyn Host>, timeout: Duration) -> Self {
        Self { host, timeout, backlogs: Mutex::default() }
    }

    /// Whether it has work on a node that is neither failing nor silent.
    pub fn is_making_progress(&self, is_silent: impl Fn(usize) -> bool) -> bool {
        let backlogs = locked(&self.backlogs);
        backlogs.iter().any(|(&(node, _), backlog)| !backlog.failing && !is_silent(node))
    }

    pub fn clean_up(self: &Arc<Self>, leftover: Leftover) {
        let target = leftover.member.target(leftover.release.slot);
        let mut backlogs = locked(&self.backlogs);
        let idle = !backlogs.contains_key(&target);
        backlogs.entry(target).or_default().leftovers.push_back(leftover);
        drop(backlogs);
        if idle {
            self.sweep_after(Duration::ZERO, target);
        }
    }

    fn sweep_after(self: &Arc<Self>, pause: Duration, target: Target) {
        self.host.schedule(self.host.now() + pause, Box::pin(self.clone().sweep(target)));
    }

    async fn sweep(self: Arc<Self>, target: Target) {
        loop {
            let batch: Vec<Leftover> = {
                let mut backlogs = locked(&self.backlogs);
                let leftovers = &mut backlogs.entry(target).or_default().leftovers;
                if leftovers.is_empty() {
                    backlogs.remove(&target);
                    return;
                }
                // No more than there is room for, or the last would time out waiting for it.
                let mut bytes = 0;
                let fits = |leftover: &&Leftover| {
                    bytes += leftover.release.size();
                    bytes <= ROOM
                };
                let count = leftovers.iter().take(BATCH).take_while(fits).count();
                leftovers.drain(..count.max(1)).collect()
            };
            let tries = batch.into_iter().map(|leftover| self.try_release(leftover));
            let failed: Vec<Leftover> = join_all(tries).await.into_iter().flatten().collect();

            let mut backlogs = locked(&self.backlogs);
            let backlog = backlogs.entry(target).or_default();
            backlog.failing = !failed.is_empty();
            if backlog.failing {
                let now = self.host.now();
                backlog.leftovers.extend(failed);
                backlog.leftovers.retain(|leftover| leftover.give_up > now);
                drop(backlogs);
                return self.sweep_after(PAUSE, target);
            }
        }
    }

    /// Gives the leftover back if it is worth another try.
    async fn try_release(self: &Arc<Self>, mut leftover: Leftover) -> Option<Leftover> {
        let deadline = self.host.now() + self.timeout;
        match leftover.member.ask(&leftover.release, deadline, &Doubt::default()).await {
            Err(error) if error.outlook != Outlook::Permanent => return Some(leftover),
            Ok(_) if leftover.repeats > 0 => {
                leftover.repeats -= 1;
                let delay = if leftover.repeats > 0 { PAUSE } else { self.timeout };
                let janitor = self.clone();
                let again = async move { janitor.clean_up(leftover) };
                self.host.schedule(self.host.now() + delay, Box::pin(again));
            }
            _ => {}
        }
        None
    }
}
