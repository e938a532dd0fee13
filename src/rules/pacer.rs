//! Keeps the renewals under way on each server to what it can serve.
//!
//! Each server has a lane with a window. Renewals beyond the window wait their turn here,
//! where their clocks have not started and the most urgent can still go first. So on a
//! slow server every renewal slips, and fewer are needed, where they would have piled up.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::oneshot;

use super::member::Target;
use crate::host::{Host, Moment, locked};

/// A window is the least, plus what the server has answered within its round trip and
/// [`QUEUEING`]. So it doubles with each round trip until the server is full, and then leaves
/// little more than that time's work before the client's other requests.
const MIN_WINDOW: usize = 64;
/// It keeps 40,000 renewals a second going to a server that is 100 ms away.
const MAX_WINDOW: usize = 4096;
const QUEUEING: Duration = Duration::from_millis(200);
/// A renewal takes one place in the window, and one more for so many bytes of its name.
const BYTES_PER_PLACE: usize = 1024;

/// When a lease ends, and a number to tell such leases apart.
type Urgency = (Moment, u64);

#[derive(Default)]
struct Lane {
    /// Each with its weight, which is the number of places that it takes.
    waiting: BTreeMap<Urgency, (usize, oneshot::Sender<()>)>,
    serial: u64,
    under_way: usize,
    /// When the recent answers came, their weights, and the sum of those.
    answers: VecDeque<(Moment, usize)>,
    answered: usize,
    /// What the quickest answer took, and the latest.
    round_trip: Option<Duration>,
    latest: Duration,
}

impl Lane {
    fn window(&mut self, now: Moment) -> usize {
        let since = now.saturating_sub(self.round_trip.unwrap_or_default() + QUEUEING);
        while let Some(&(at, weight)) = self.answers.front()
            && (at < since || MIN_WINDOW + self.answered > MAX_WINDOW)
        {
            self.answers.pop_front();
            self.answered -= weight;
        }
        MIN_WINDOW + self.answered
    }

    fn admit(&mut self, now: Moment) {
        while self.under_way < self.window(now) {
            // A lease that would end before its answer must not cost the next one its own.
            // If all would, the one with the most time has the best chance.
            let savable = self.waiting.range((now + self.latest + self.latest / 4, 0)..).next();
            let next = savable.or(self.waiting.last_key_value()).map(|(&urgency, _)| urgency);
            let Some((weight, wake)) = next.and_then(|next| self.waiting.remove(&next)) else {
                return;
            };
            self.under_way += weight;
            let _ = wake.send(());
        }
    }

    fn end(&mut self, turn: &Turn<'_>, now: Moment) {
        let took = now.saturating_sub(turn.began.unwrap_or(now));
        if turn.answered {
            self.answers.push_back((now, turn.weight));
            self.answered += turn.weight;
            self.round_trip = Some(self.round_trip.map_or(took, |least| least.min(took)));
        }
        // With no answer, one would have taken that long at least.
        self.latest = if turn.answered { took } else { self.latest.max(took) };
        self.under_way -= turn.weight;
        self.admit(now);
    }
}

#[derive(Default)]
pub struct Pacer {
    /// A lane lasts while it has renewals, so that what it has learnt is never old.
    lanes: Mutex<BTreeMap<Target, Lane>>,
    /// When a lease was last renewed on each shard.
    renewed_at: Mutex<BTreeMap<u16, Moment>>,
}

/// A place in a lane: first among those that wait, and then in the window.
pub struct Turn<'a> {
    pacer: &'a Pacer,
    host: &'a dyn Host,
    target: Target,
    urgency: Urgency,
    weight: usize,
    began: Option<Moment>,
    answered: bool,
}

impl Pacer {
    /// Waits for room to renew a lease that `ends` then, and whose request has `bytes` of its own.
    pub async fn turn<'a>(
        &'a self,
        host: &'a dyn Host,
        target: Target,
        ends: Moment,
        bytes: usize,
    ) -> Turn<'a> {
        let (weight, (wake, woken)) = (1 + bytes / BYTES_PER_PLACE, oneshot::channel());
        let mut turn = {
            let mut lanes = locked(&self.lanes);
            let lane = lanes.entry(target).or_default();
            lane.serial += 1;
            let urgency = (ends, lane.serial);
            lane.waiting.insert(urgency, (weight, wake));
            lane.admit(host.now());
            Turn { pacer: self, host, target, urgency, weight, began: None, answered: false }
        };
        woken.await.expect("only a turn's own drop takes it out of its lane");
        turn.began = Some(host.now());
        turn
    }

    pub fn note_renewed(&self, shard: u16, now: Moment) {
        locked(&self.renewed_at).insert(shard, now);
    }

    pub fn has_renewed_since(&self, shard: u16, since: Moment) -> bool {
        locked(&self.renewed_at).get(&shard).is_some_and(|&at| at >= since)
    }
}

impl Turn<'_> {
    pub fn end_with_an_answer(mut self) {
        self.answered = true;
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut lanes = locked(&self.pacer.lanes);
        let lane = lanes.entry(self.target).or_default();
        if lane.waiting.remove(&self.urgency).is_none() {
            lane.end(self, self.host.now());
        }
        if lane.under_way == 0 {
            lanes.remove(&self.target);
        }
    }
}
