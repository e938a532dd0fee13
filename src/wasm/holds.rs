//! Locks. A hold has the id of the call that made it.

use std::sync::Arc;

use super::client::{duration, locker, millis, start, status};
use super::stack::pop_bytes;
use super::table::{self, Table};
use super::{imports, options};
use crate::error::Result;
use crate::rules::hold::Hold;
use crate::rules::offer::Offer;

thread_local! {
    static HOLDS: Table<Arc<Hold>> = const { table::new() };
}

fn hold(id: f64) -> Arc<Hold> {
    HOLDS.with_borrow(|holds| holds[&(id as u64)].clone())
}

/// Starts a call that puts the new hold's token, and ends with its fence or 0.
fn start_holding(valid: Result<impl Future<Output = Result<Offer<Hold>>> + Send + 'static>) -> f64 {
    let valid = valid.map(Box::pin);
    start(async { valid?.await?.accept() }, |id, hold| {
        imports::put(hold.token());
        let fence = hold.fence().unwrap_or(0);
        HOLDS.with_borrow_mut(|holds| holds.insert(id, Arc::new(hold)));
        fence as f64
    })
}

/// Pops the name, and takes the [`options`].
#[unsafe(no_mangle)]
extern "C" fn acquire(ttl: f64, wait: f64) -> f64 {
    let (name, options) = (pop_bytes().unwrap_or_default(), options::take());
    let (ttl, wait) = (duration(ttl).unwrap_or_default(), duration(wait).unwrap_or_default());
    start_holding(Hold::acquire(&locker(), &name, ttl, wait, &options))
}

/// Pops the token and the name, and takes the [`options`].
#[unsafe(no_mangle)]
extern "C" fn adopt() -> f64 {
    let (token, name) = (pop_bytes().unwrap_or_default(), pop_bytes().unwrap_or_default());
    start_holding(Hold::adopt(&locker(), &name, &token, &options::take()))
}

#[unsafe(no_mangle)]
extern "C" fn release(id: f64) -> f64 {
    let hold = hold(id);
    start(async move { hold.release().await }, |_, ()| 0.0)
}

#[unsafe(no_mangle)]
extern "C" fn extend(id: f64, ttl: f64) -> f64 {
    let hold = hold(id);
    start(async move { hold.extend(duration(ttl).unwrap_or_default()).await }, |_, ()| 0.0)
}

#[unsafe(no_mangle)]
extern "C" fn check(id: f64) -> f64 {
    let hold = hold(id);
    start(async move { hold.check().await }, |_, ()| 0.0)
}

/// The call ends with the hold's fence, or 0.
#[unsafe(no_mangle)]
extern "C" fn upgrade(id: f64, wait: f64) -> f64 {
    let (hold, wait) = (hold(id), duration(wait).unwrap_or_default());
    start(
        async move { hold.clone().upgrade(wait).await?.accept().map(|()| hold.fence()) },
        |_, fence| fence.unwrap_or(0) as f64,
    )
}

#[unsafe(no_mangle)]
extern "C" fn downgrade(id: f64) -> f64 {
    let hold = hold(id);
    start(async move { hold.downgrade().await }, |_, ()| 0.0)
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
