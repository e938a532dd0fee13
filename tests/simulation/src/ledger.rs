//! Who holds what, as the holders themselves believe it: the check for exclusion and fences.
//!
//! Two holds that overlap do so from the start of the later one, so only starts are checked.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};
use std::time::Duration;

use crate::executor::{Pid, now};
use crate::history::Promise;
use crate::rules::hold::Hold;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Exclusive,
    Shared,
    Limited {
        limit: u32,
        permits: u32,
    },
}

/// One handle's belief that it holds its names.
pub struct Belief {
    /// The handle's name in the story.
    pub title: String,
    pub pid: Option<Pid>,
    /// Re-entered and adopted handles are one holder.
    pub holder: u64,
    pub mode: Cell<Mode>,
    /// Asked each time, since renewals go on unseen.
    pub hold: RefCell<std::sync::Weak<Hold>>,
    /// The end of the validity that it last reported. That stands although it is dropped or killed.
    pub promised: Cell<Duration>,
}

impl Belief {
    fn is_valid(&self) -> bool {
        let hold = self.hold.borrow().upgrade();
        now() < self.promised.get() || hold.is_some_and(|hold| hold.remaining().is_ok())
    }

    /// A hold that has lost one name may still have its others.
    fn may_hold(&self) -> bool {
        now() < self.promised.get() || self.hold.borrow().strong_count() > 0
    }

    /// It relies on the lock no longer.
    pub fn withdraw(&self) {
        self.hold.take();
        self.promised.take();
    }
}

#[derive(Default)]
struct Page {
    beliefs: Vec<Rc<Belief>>,
    fence: u64,
    /// Acquires that are under way. One of several names may have this one already.
    takers: Vec<Weak<u64>>,
}

thread_local! {
    static LEDGER: RefCell<BTreeMap<String, Page>> = RefCell::default();
}

fn page<T>(name: &str, work: impl FnOnce(&mut Page) -> T) -> T {
    LEDGER.with_borrow_mut(|pages| match pages.get_mut(name) {
        Some(page) => work(page),
        None => work(pages.entry(name.to_owned()).or_default()),
    })
}

pub fn reset() {
    LEDGER.take();
}

/// Enters a hold that has just begun, or changed its mode.
pub fn enter(name: &str, new: &Rc<Belief>) {
    page(name, |Page { beliefs, .. }| {
        // Readers cannot wrong one another, and there may be thousands.
        let all_read = beliefs.iter().chain([new]).all(|belief| belief.mode.get() == Mode::Shared);
        if all_read && beliefs.len() > 64 {
            return beliefs.push(new.clone());
        }
        beliefs.retain(|belief| !Rc::ptr_eq(belief, new) && belief.may_hold());
        beliefs.push(new.clone());
        let beliefs = Vec::from_iter(beliefs.iter().filter(|belief| belief.is_valid()));
        let mut permits = BTreeMap::new();
        let mut limit = u32::MAX;
        for belief in beliefs.iter() {
            let (allowed, taken) = match belief.mode.get() {
                Mode::Exclusive => (1, 1),
                Mode::Shared => (u32::MAX, 1),
                Mode::Limited { limit, permits } => (limit, permits),
            };
            limit = limit.min(allowed);
            permits.insert(belief.holder, taken);
        }
        if permits.len() > 1 && permits.values().sum::<u32>() > limit {
            let each =
                beliefs.iter().map(|belief| format!("{} {:?}", belief.title, belief.mode.get()));
            fail!(Promise::Exclusion, "{name} is held by {}", Vec::from_iter(each).join(" and "));
        }
    });
}

/// Enters a hold that has no handle.
pub fn enter_until(name: &str, title: &str, holder: u64, mode: Mode, end: Duration) {
    let (title, mode, hold, promised) = (title.into(), mode.into(), RefCell::default(), end.into());
    if now() < end {
        enter(name, &Rc::new(Belief { title, pid: None, holder, mode, hold, promised }));
    }
}

pub fn withdraw_all(name: &str, pid: Pid) {
    page(name, |page| {
        page.beliefs.iter().filter(|b| b.pid == Some(pid)).for_each(|b| b.withdraw())
    });
}

/// Notes an acquire by that holder, for as long as `taker` lasts.
pub fn begin(name: &str, taker: &Rc<u64>) {
    page(name, |page| {
        page.takers.retain(|taker| taker.strong_count() > 0);
        page.takers.push(Rc::downgrade(taker));
    });
}

/// Whether the taker's holder may have `name` otherwise, and so re-enter it.
pub fn has(name: &str, taker: &Rc<u64>) -> bool {
    page(name, |page| {
        let mut takers = page.takers.iter().filter_map(Weak::upgrade);
        takers.any(|other| other == *taker && !Rc::ptr_eq(&other, taker))
            || page.beliefs.iter().any(|b| b.holder == **taker && b.may_hold())
    })
}

/// The highest fence of the acquires of `name` that have returned, after it is raised to `fence`.
pub fn raise_fence(name: &str, fence: u64) -> u64 {
    page(name, |page| {
        page.fence = page.fence.max(fence);
        page.fence
    })
}
