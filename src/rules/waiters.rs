//! The waiters of one client. Each has its own entry in Redis's queue, but of
//! those that wait for one name only the first asks Redis again on a timer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use tokio::sync::Notify;

use super::keys::Keys;
use crate::error::{Error, ErrorKind, Result};
use crate::host::{Host, Moment, locked};
use crate::routing::node::Listener;

/// How often an attentive waiter asks again. The scripts' `RESERVE_MS` and `SOON_MS` rely on it.
pub const RECHECK: Duration = Duration::from_millis(250);
/// The first neglects its duty while its owner does not drive the call. The others stand in
/// once it is this late, and those in a long line look less often.
const NEGLECT: Duration = Duration::from_secs(1);
const LONGEST_NAP: Duration = Duration::from_secs(5);
/// A waiter that has not run for longer may have been left undriven, and is handed nothing.
const ATTENDED: Duration = Duration::from_millis(300);
/// The ticket of a waiter that Redis has not placed yet, and the front of an empty queue.
pub const LAST: u64 = u64::MAX;

/// Why a waiter should go on. A later variant outranks an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cue {
    Check,
    /// A script named this waiter: it is next, or the lock is reserved for it.
    Called,
    /// A release granted it the lock, no sooner than the request that was sent `since`.
    Handed {
        since: Moment,
    },
}

/// A waiter's ticket and number, which order a client's waiters as Redis does.
type Position = (u64, u64);

/// What others may tell a waiter, and know of it.
struct Seat {
    ticket: u64,
    cue: Option<Cue>,
    notify: Arc<Notify>,
    attended: Moment,
    /// `None` unless a release may hand it the lock.
    bequest: Option<Bequest>,
}

impl Seat {
    fn wake(&mut self, cue: Cue) {
        self.cue = self.cue.max(Some(cue));
        self.notify.notify_one();
    }

    /// Takes the news that `id` was handed the lock. Any doubt makes it a call to ask.
    fn hand(&mut self, request: u64, id: &[u8]) {
        let bequest = self.bequest.as_ref().filter(|bequest| bequest.id == id);
        let since = bequest.and_then(|bequest| bequest.sent(request));
        self.wake(since.map_or(Cue::Called, |since| Cue::Handed { since }));
    }
}

/// What tells a hand-over to this waiter from any other, and when its lease began. Numbers
/// alone would not do: the copies of a restored snapshot count alike.
struct Bequest {
    id: Vec<u8>,
    /// Before request 0, with which it joined.
    began: Moment,
    /// The number of its latest request, and when that was sent.
    latest: (u64, Moment),
    /// Its ttl and entry, once it is in the queue.
    terms: Option<Vec<u8>>,
}

impl Bequest {
    /// Numbers a request that is sent `now`.
    fn ask(&mut self, now: Moment) -> u64 {
        self.latest = (self.latest.0 + 1, now);
        self.latest.0
    }

    fn sent(&self, request: u64) -> Option<Moment> {
        match request {
            0 => Some(self.began),
            _ => (request == self.latest.0).then_some(self.latest.1),
        }
    }
}

/// Why the latest request for a name failed, and when such failures began and last came.
struct Outage {
    error: Error,
    began: Moment,
    latest: Moment,
}

/// The waiters for one name.
#[derive(Default)]
struct Line {
    all: BTreeSet<Position>,
    /// Those that are in Redis's queue, as far as is known.
    queued: BTreeSet<Position>,
    check_at: Moment,
    outage: Option<Outage>,
}

impl Line {
    fn first(&self) -> Option<u64> {
        self.all.first().map(|&(_, number)| number)
    }

    /// Wakes those whose tickets are below `front`, once.
    fn wake_before(&mut self, front: u64, cue: Cue, seats: &mut Seats) {
        while let Some(&(_, number)) = self.queued.first().filter(|(ticket, _)| *ticket < front) {
            self.queued.pop_first();
            seats.entry(number).and_modify(|seat| seat.wake(cue));
        }
    }
}

type Seats = BTreeMap<u64, Seat>;

#[derive(Default)]
struct Lines {
    by_name: BTreeMap<Arc<Keys>, Line>,
    seats: Seats,
    last_number: u64,
}

/// A waiter of this client to which a release may hand the lock.
pub struct Heir {
    number: u64,
    request: u64,
    id: Vec<u8>,
    /// As release.lua takes it.
    pub argument: Vec<u8>,
}

pub struct Waiters {
    /// Names this client in queue entries and in its channel.
    pub client: String,
    host: Arc<dyn Host>,
    /// If not, only its own releases hand over, and only their replies count as news of that.
    believes_messages: bool,
    lines: Mutex<Lines>,
}

impl Waiters {
    pub fn new(host: Arc<dyn Host>, believes_messages: bool) -> Result<Self> {
        let client = format!("{:032x}", host.random()?);
        Ok(Self { client, host, believes_messages, lines: Mutex::default() })
    }

    pub fn wake(&self, number: u64, cue: Cue) {
        locked(&self.lines).seats.entry(number).and_modify(|seat| seat.wake(cue));
    }

    pub fn any_for(&self, keys: &Keys) -> bool {
        locked(&self.lines).by_name.contains_key(keys)
    }

    /// Takes a reply's word on the ticket at the front of the queue. Waiters with lower
    /// ones have been let in or dropped, and need no message to learn of it.
    pub fn note_front(&self, keys: &Keys, front: u64) {
        let Lines { by_name: lines, seats, .. } = &mut *locked(&self.lines);
        if let Some(line) = lines.get_mut(keys) {
            line.wake_before(front, Cue::Called, seats);
        }
    }

    /// Offers the lock to the first waiter, for a release that is about to be sent.
    pub fn heir(&self, keys: &Keys) -> Option<Heir> {
        let Lines { by_name: lines, seats, .. } = &mut *locked(&self.lines);
        let &(_, number) = lines.get(keys)?.queued.first()?;
        let (seat, now) = (seats.get_mut(&number)?, self.host.now());
        let bequest = seat.bequest.as_mut().filter(|_| now < seat.attended + ATTENDED)?;
        let terms = bequest.terms.clone()?;
        let request = bequest.ask(now);
        let argument = [format!("{request} ").into_bytes(), terms].concat();
        Some(Heir { number, request, id: bequest.id.clone(), argument })
    }

    pub fn note_handed(&self, heir: &Heir) {
        self.hand(heir.number, heir.request, &heir.id);
    }

    fn hand(&self, number: u64, request: u64, id: &[u8]) {
        locked(&self.lines).seats.entry(number).and_modify(|seat| seat.hand(request, id));
    }
}

impl Listener for Waiters {
    fn channel(&self) -> String {
        format!("redlock:{}", self.client)
    }

    /// A message is a waiter's number, and then a request's and an id if it was handed the lock.
    fn deliver(&self, message: &[u8]) {
        let mut words = str::from_utf8(message).unwrap_or("").split(' ');
        let mut next_number = || words.next()?.parse().ok();
        let (Some(number), request) = (next_number(), next_number()) else { return };
        match request.zip(words.next()) {
            Some((request, id)) if self.believes_messages => {
                self.hand(number, request, id.as_bytes())
            }
            Some(_) => {}
            None => self.wake(number, Cue::Called),
        }
    }

    fn resync(&self) {
        let Lines { by_name: lines, seats, .. } = &mut *locked(&self.lines);
        for first in lines.values().filter_map(Line::first) {
            seats.entry(first).and_modify(|seat| seat.wake(Cue::Check));
        }
    }
}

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
