//! One caller among a client's waiters: what it tells Redis, and how it sleeps.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::Notify;

use super::{Bequest, Cue, LAST, Line, Lines, Outage, RECHECK, Seat, Seats, Waiters};
use crate::error::{Error, ErrorKind, Result};
use crate::host::{Moment, locked};
use crate::rules::keys::Keys;

/// The first neglects its duty while its owner does not drive the call. The others stand in
/// once it is this late, and those in a long line look less often.
const NEGLECT: Duration = Duration::from_secs(1);
const LONGEST_NAP: Duration = Duration::from_secs(5);

/// What a request says of the place that its waiter wants in the queue.
#[derive(Clone, Copy)]
pub struct Place {
    /// `None` is the end, and behind ticket `after`.
    pub ticket: Option<u64>,
    pub after: u64,
    /// It will not ask again soon, so it must be woken for less.
    pub resting: bool,
    /// The number of this request, if the next release may hand it the lock.
    pub request: Option<u64>,
}

/// One caller among the waiters, until it is dropped.
pub struct Waiter<'a> {
    waiters: &'a Waiters,
    keys: &'a Arc<Keys>,
    pub number: u64,
    notify: Arc<Notify>,
    waiting_since: Option<Moment>,
}

impl<'a> Waiter<'a> {
    pub fn new(waiters: &'a Waiters, keys: &'a Arc<Keys>, ticket: u64, now: Moment) -> Self {
        let Lines { by_name: lines, seats, last_number } = &mut *locked(&waiters.lines);
        *last_number += 1;
        let (number, notify) = (*last_number, Arc::<Notify>::default());
        let seat = Seat { ticket, cue: None, notify: notify.clone(), attended: now, bequest: None };
        seats.insert(number, seat);
        let new_line = || Line { check_at: now + RECHECK, ..Line::default() };
        lines.entry(keys.clone()).or_insert_with(new_line).all.insert((ticket, number));
        Self { waiters, keys, number, notify, waiting_since: None }
    }

    /// `work` gets the line, all seats, and whether this one is its first.
    fn in_line<T>(&self, work: impl FnOnce(&mut Line, &mut Seats, bool) -> T) -> T {
        let Lines { by_name: lines, seats, .. } = &mut *locked(&self.waiters.lines);
        let line = lines.get_mut(self.keys).expect("a line lasts as long as its waiters");
        let first = line.first() == Some(self.number);
        work(line, seats, first)
    }

    fn me<'m>(&self, seats: &'m mut Seats) -> &'m mut Seat {
        seats.get_mut(&self.number).expect("a waiter has a seat until it is dropped")
    }

    /// From `now` on, a release may hand it the lock under `id`, and under no earlier one.
    pub fn expect_hand_over(&self, id: &[u8], now: Moment) {
        self.in_line(|_, seats, _| {
            let me = self.me(seats);
            me.bequest = Some(Bequest { id: id.into(), began: now, latest: (0, now), terms: None });
            me.cue = me.cue.min(Some(Cue::Called));
        });
    }

    /// For a request that is sent `now`. Whatever cue came before it is spent.
    pub fn place(&self, now: Moment, ask_for_hand_over: bool, may_rest: bool) -> Place {
        self.in_line(|line, seats, first| {
            let me = self.me(seats);
            me.cue = None;
            Place {
                ticket: Some(me.ticket).filter(|&ticket| ticket != LAST),
                after: line.all.range(..(LAST, 0)).next_back().map_or(0, |&(ticket, _)| ticket),
                // Only the first sets the line's timer.
                resting: may_rest && first,
                request: me.bequest.as_mut().filter(|_| ask_for_hand_over).map(|it| it.ask(now)),
            }
        })
    }

    /// Says that it is in the queue. `terms` let a release hand it the lock.
    pub fn note_queued(&self, ticket: u64, terms: impl FnOnce() -> Vec<u8>) {
        self.in_line(|line, seats, _| {
            let me = self.me(seats);
            if me.ticket == LAST {
                line.all.remove(&(LAST, self.number));
                line.all.insert((ticket, self.number));
                me.ticket = ticket;
            }
            if let Some(bequest) = &mut me.bequest {
                bequest.terms.get_or_insert_with(terms);
            }
            line.queued.insert((me.ticket, self.number));
        });
    }

    /// Sets the time of the next check. Others than the first can only advance it.
    pub fn check_at(&self, at: Moment) {
        self.in_line(|line, seats, first| {
            if first || at < line.check_at {
                line.check_at = at;
                let other = line.first().filter(|_| !first);
                other.inspect(|other| seats[other].notify.notify_one());
            }
        });
    }

    /// Has the others ask again, if this is the first: what befell it has befallen them.
    pub fn recall_others(&self) {
        self.in_line(|line, seats, first| {
            if first {
                line.queued.remove(&(self.me(seats).ticket, self.number));
                line.wake_before(LAST, Cue::Check, seats);
            }
        });
    }

    pub fn note_grant(&self) {
        self.in_line(|line, _, _| line.outage = None);
    }

    pub fn waited(&self) -> Option<Duration> {
        self.waiting_since.map(|since| self.waiters.host.now().saturating_sub(since))
    }

    /// Waits after the failed attempt `last` until there is a reason to go on. It gives up
    /// at the deadline, and once the line's requests have failed for `patience`.
    pub async fn wait(&mut self, last: Error, deadline: Moment, patience: Duration) -> Result<Cue> {
        let host = &self.waiters.host;
        let start = host.now();
        let since = *self.waiting_since.get_or_insert(start);
        let failed = last.kind() != ErrorKind::Busy;
        // Its failed request may have won the lock, which no other waiter can find out.
        let retry_at = if failed { start + RECHECK } else { Moment::MAX };
        self.in_line(|line, _, _| {
            let began = line.outage.take().map_or(start, |outage| outage.began);
            line.outage = failed.then_some(Outage { error: last, began, latest: start });
        });
        loop {
            let (now, mut wake_at) = (host.now(), retry_at.min(deadline));
            let step = self.in_line(|line, seats, first| {
                let me = self.me(seats);
                me.attended = now;
                let hopeless =
                    |outage: &Outage| outage.latest >= outage.began.max(since) + patience;
                match (me.cue, &line.outage) {
                    (Some(cue @ Cue::Handed { .. }), _) if now < deadline => {
                        return Poll::Ready(Ok(cue));
                    }
                    (_, Some(outage)) if now >= deadline || hopeless(outage) => {
                        return Poll::Ready(Err(outage.error.clone()));
                    }
                    _ if now >= deadline => return Poll::Ready(Err(Error::busy(self.keys.name()))),
                    (Some(cue), _) => return Poll::Ready(Ok(cue)),
                    (None, _) => {}
                }
                let slack = if first { Duration::ZERO } else { NEGLECT };
                if now >= retry_at.min(line.check_at + slack) {
                    if first || now < retry_at {
                        line.check_at = now + RECHECK;
                    }
                    return Poll::Ready(Ok(Cue::Check));
                }
                let nap = Duration::from_millis(if first { 0 } else { line.all.len() as u64 });
                let look_at = (line.check_at + slack).max(now + nap);
                wake_at = wake_at.min(if first { look_at } else { look_at.min(now + LONGEST_NAP) });
                Poll::Pending
            });
            if let Poll::Ready(outcome) = step {
                return outcome;
            }
            host.by(wake_at, self.notify.notified()).await;
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let Lines { by_name: lines, seats, .. } = &mut *locked(&self.waiters.lines);
        let (Some(me), Some(line)) = (seats.remove(&self.number), lines.get_mut(self.keys)) else {
            return;
        };
        let was_first = line.first() == Some(self.number);
        line.all.remove(&(me.ticket, self.number));
        line.queued.remove(&(me.ticket, self.number));
        match line.first() {
            Some(next) if was_first => {
                // This one may have been resting.
                line.check_at = line.check_at.min(self.waiters.host.now() + RECHECK);
                seats[&next].notify.notify_one();
            }
            Some(_) => {}
            None => drop(lines.remove(self.keys)),
        }
    }
}
