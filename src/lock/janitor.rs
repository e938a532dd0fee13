//! Releases, in the background, what a failed or cancelled call may have left.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;

use super::error::Outlook;
use super::guard;
use super::host::Moment;
use super::locker::Locker;
use super::request::Doubt;
use super::script::Command;

const BATCH: usize = 64;
/// The rest after a failure, and the delay before the first repeat.
const PAUSE: Duration = Duration::from_millis(250);

pub struct Leftover {
    pub release: Command,
    /// By then it has expired on its own, or has been tried for long enough.
    pub give_up: Moment,
    /// Releases still to send after one succeeds, for an acquire that may be
    /// stuck on its way and arrive after it.
    pub repeats: u32,
}

/// One node's leftovers, and one job at most that works through them.
#[derive(Default)]
pub struct Janitor(Mutex<State>);

#[derive(Default)]
struct State {
    leftovers: VecDeque<Leftover>,
    working: bool,
    failing: bool,
}

impl Janitor {
    pub fn is_making_progress(&self) -> bool {
        let state = guard(&self.0);
        state.working && !state.failing
    }
}

impl Locker {
    pub(super) fn clean_up(self: &Arc<Self>, node: usize, leftover: Leftover) {
        let mut state = guard(&self.janitors[node].0);
        state.leftovers.push_back(leftover);
        if !std::mem::replace(&mut state.working, true) {
            drop(state);
            self.sweep_after(Duration::ZERO, node);
        }
    }

    fn sweep_after(self: &Arc<Self>, pause: Duration, node: usize) {
        self.host.schedule(self.host.now() + pause, Box::pin(self.clone().sweep(node)));
    }

    async fn sweep(self: Arc<Self>, node: usize) {
        let janitor = &self.janitors[node].0;
        loop {
            let batch: Vec<Leftover> = {
                let mut state = guard(janitor);
                if state.leftovers.is_empty() {
                    *state = State::default();
                    return;
                }
                let size = state.leftovers.len().min(BATCH);
                state.leftovers.drain(..size).collect()
            };
            let tries = batch.into_iter().map(|leftover| self.try_release(node, leftover));
            let failed: Vec<Leftover> = join_all(tries).await.into_iter().flatten().collect();

            let mut state = guard(janitor);
            state.failing = !failed.is_empty();
            if state.failing {
                let now = self.host.now();
                state.leftovers.extend(failed);
                state.leftovers.retain(|leftover| leftover.give_up > now);
                drop(state);
                return self.sweep_after(PAUSE, node);
            }
        }
    }

    /// Gives the leftover back if it is worth another try.
    async fn try_release(
        self: &Arc<Self>,
        node: usize,
        mut leftover: Leftover,
    ) -> Option<Leftover> {
        match self.ask::<()>(node, &leftover.release, self.deadline(), &Doubt::default()).await {
            Err(error) if error.outlook != Outlook::Permanent => return Some(leftover),
            Ok(()) if leftover.repeats > 0 => {
                leftover.repeats -= 1;
                let delay = if leftover.repeats > 0 { PAUSE } else { self.settings.timeout };
                let locker = self.clone();
                let again = async move { locker.clean_up(node, leftover) };
                self.host.schedule(self.host.now() + delay, Box::pin(again));
            }
            _ => {}
        }
        None
    }
}
