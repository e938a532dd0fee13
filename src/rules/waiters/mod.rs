//! The waiters of one client. Each has its own entry in Redis's queue, but of
//! those that wait for one name only the first asks Redis again on a timer.

mod waiter;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

pub use self::waiter::{Place, Waiter};
use super::keys::Keys;
use crate::error::{Error, Result};
use crate::host::{Host, Moment, locked};
use crate::routing::node::Listener;

/// How often an attentive waiter asks again. The scripts' `RESERVE_MS` and `SOON_MS` rely on it.
pub const RECHECK: Duration = Duration::from_millis(250);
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
