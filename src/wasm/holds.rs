//! Locks. A hold has the id of the call that made it.

use std::sync::Arc;

use super::client::{millis, status};
use super::imports;
use super::table::{self, Table};
use crate::facade::Lock;
use crate::rules::hold::Hold;

thread_local! {
    static HOLDS: Table<Lock> = const { table::new() };
}

pub fn keep(id: u64, lock: Lock) {
    HOLDS.with_borrow_mut(|holds| holds.insert(id, lock));
}

pub fn lock(id: f64) -> Lock {
    HOLDS.with_borrow(|holds| holds[&(id as u64)].clone())
}

fn hold(id: f64) -> Arc<Hold> {
    lock(id).local().clone()
}

/// Puts each name's whole key and then its fence or 0, and returns how many names there are.
#[unsafe(no_mangle)]
extern "C" fn keys(id: f64) -> usize {
    let keys = hold(id).keys();
    for key in &keys {
        imports::put(&key.key);
        imports::put_number(key.fence.unwrap_or(0) as f64);
    }
    keys.len()
}

/// The numbers of the C ABI.
#[unsafe(no_mangle)]
extern "C" fn kind(id: f64) -> u32 {
    hold(id).kind() as u32
}

/// 0 once the hold is lost or released.
#[unsafe(no_mangle)]
extern "C" fn remaining(id: f64) -> f64 {
    hold(id).remaining().map_or(0.0, millis)
}

/// Returns a status that says whether the hold is lost or released. It sends nothing.
#[unsafe(no_mangle)]
extern "C" fn valid(id: f64) -> u32 {
    status(hold(id).remaining().map(drop))
}

/// Asks for the import `lost`.
#[unsafe(no_mangle)]
extern "C" fn watch(id: f64) {
    hold(id).on_loss(move |error| {
        imports::put(error.to_string().as_bytes());
        imports::lost(id);
    });
}

#[unsafe(no_mangle)]
extern "C" fn detach(id: f64) {
    hold(id).detach();
}

/// Frees the hold, which releases what it has in the background unless it is detached.
#[unsafe(no_mangle)]
extern "C" fn forget(id: f64) {
    drop(HOLDS.with_borrow_mut(|holds| holds.remove(&(id as u64))));
}
