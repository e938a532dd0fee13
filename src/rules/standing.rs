//! Where a waiter stands in the queue, and so when it asks again.
//!
//! A release wakes the next waiter, so asking again only keeps the client's pulse and
//! makes up for what wakes nobody. A waiter is either attentive or resting.

use std::time::Duration;

use super::claim::bid::Queued;
use super::waiters::RECHECK;
use crate::host::Moment;
use crate::routing::settings::Settings;

/// How long a resting waiter leaves Redis alone. The scripts' `PULSE_MS` and
/// `RESTING_SOON_MS` rely on it.
const REST: Duration = Duration::from_secs(1);
/// From this place on, a waiter rests although the queue moves.
const FAR: u64 = 16;
/// One that finds the queue stalled stays attentive until frozen waiters' pulses have run out.
const ALERT: Duration = Duration::from_millis(1500);
/// A foreign holder's release wakes nobody, so its waiters ask more often, and the
/// first more often still where such holders are expected.
const FOREIGN_RECHECK: Duration = Duration::from_millis(100);
const MIXED_RECHECK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Standing {
    rank: u64,
    /// Since when it has had that rank.
    since: Moment,
    /// Every node sees its client's subscription.
    pub heard: bool,
    ours: bool,
    alert_until: Moment,
}

impl Standing {
    /// From the answers of the nodes that have it in their queues.
    pub fn new(before: Option<Self>, places: &[&Queued], now: Moment) -> Self {
        let rank = places.iter().map(|place| place.rank).min().unwrap_or(0);
        let stalled = places.iter().any(|place| place.stalled);
        let alert_before = before.map_or(Moment::ZERO, |before| before.alert_until);
        Self {
            rank,
            since: before.filter(|before| before.rank == rank).map_or(now, |before| before.since),
            heard: places.iter().all(|place| place.heard),
            ours: places.iter().all(|place| place.ours),
            alert_until: if stalled { now + ALERT } else { alert_before },
        }
    }

    /// A quorum's queues differ, so no node knows how far back a waiter is.
    pub fn may_rest(&self, settings: &Settings, now: Moment) -> bool {
        let stands_still = self.ours && now >= self.since + REST;
        let is_quiet = now >= self.alert_until && (self.rank >= FAR || stands_still);
        is_quiet && self.heard && settings.nodes == 1
    }

    /// It rests only if its last request `said_resting`, since scripts then wake it sooner.
    pub fn pause(
        &self,
        places: &[&Queued],
        said_resting: bool,
        settings: &Settings,
        now: Moment,
    ) -> Duration {
        let resting = said_resting && self.may_rest(settings, now);
        if resting && self.rank >= FAR {
            return REST;
        }
        let pause_for = |place: &&Queued| {
            let mut pause = match place.ours {
                true if resting => REST,
                true => RECHECK,
                false if settings.mixed && place.rank == 0 => MIXED_RECHECK,
                false => FOREIGN_RECHECK,
            };
            if !place.heard {
                // Polling: quick near the front of a queue that moves, slow while it stands.
                let still = now - self.since;
                pause = pause.min((still / 2).max(Duration::from_millis(place.rank.max(5))));
            }
            place.opens_in.map_or(pause, |expiry| pause.min(expiry + Duration::from_millis(1)))
        };
        places.iter().map(pause_for).min().unwrap_or(FOREIGN_RECHECK)
    }
}
