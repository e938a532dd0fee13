//! The releases that have returned to their callers, and that Redis has yet to answer.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::host::{Job, locked};

/// A slot stands for its names: they share a server, so waiting for one more costs little.
pub type Slots = RangeInclusive<u16>;

#[derive(Default)]
pub struct Releases {
    list: Mutex<List>,
    ended: Notify,
}

#[derive(Default)]
struct List {
    /// Each one's slot and number.
    under_way: BTreeSet<(u16, u64)>,
    begun: u64,
}

impl List {
    fn has(&self, slots: &Slots, up_to: u64) -> bool {
        let mut in_slots = self.under_way.range((*slots.start(), 0)..=(*slots.end(), u64::MAX));
        in_slots.any(|&(_, number)| number <= up_to)
    }
}

/// A release counts as under way until this is dropped.
pub struct UnderWay(Arc<Releases>, (u16, u64));

impl Drop for UnderWay {
    fn drop(&mut self) {
        locked(&self.0.list).under_way.remove(&self.1);
        self.0.ended.notify_waiters();
    }
}

impl Releases {
    pub fn begin(self: &Arc<Self>, slot: u16) -> UnderWay {
        let mut list = locked(&self.list);
        list.begun += 1;
        let entry = (slot, list.begun);
        list.under_way.insert(entry);
        UnderWay(self.clone(), entry)
    }

    /// Ends when those that are now under way in `slots` have. `None` says that there is none.
    pub fn end_of(self: &Arc<Self>, slots: Slots) -> Option<Job> {
        let list = locked(&self.list);
        let up_to = list.begun;
        let this = list.has(&slots, up_to).then(|| self.clone())?;
        Some(Box::pin(async move {
            loop {
                let news = this.ended.notified();
                if !locked(&this.list).has(&slots, up_to) {
                    return;
                }
                news.await;
            }
        }))
    }
}
