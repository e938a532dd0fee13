//! The locks that need attention first, for `list --sort`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use redlock::Info;

use crate::args::Order;

/// `None` is not known, and comes last.
type Score = Reverse<Option<u128>>;

/// Keeps at most `top` locks at any time, and each name once.
pub struct Ranking {
    order: Order,
    top: usize,
    locks: BTreeMap<(Score, Vec<u8>), Info>,
    scores: BTreeMap<Vec<u8>, Score>,
}

impl Ranking {
    pub fn new(order: Order, top: usize) -> Self {
        Self { order, top, locks: BTreeMap::new(), scores: BTreeMap::new() }
    }

    pub fn add(&mut self, info: Info) {
        let score = Reverse(match self.order {
            Order::Waiters => Some(info.waiters.into()),
            Order::Held => info.holders.iter().filter_map(|it| Some(it.held?.as_millis())).max(),
        });
        if let Some(earlier) = self.scores.insert(info.name.clone(), score) {
            self.locks.remove(&(earlier, info.name.clone()));
        }
        self.locks.insert((score, info.name.clone()), info);
        if self.locks.len() > self.top {
            self.locks.pop_last().and_then(|((_, name), _)| self.scores.remove(&name));
        }
    }

    pub fn into_locks(self) -> impl Iterator<Item = Info> {
        self.locks.into_values()
    }
}
