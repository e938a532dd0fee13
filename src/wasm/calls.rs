//! The exports that ask Redis.
//!
//! Each starts a call and returns its id. The import `done` ends it in a later `run`, unless
//! it is cancelled first. [`report`] says what each kind of result gives.

use futures_util::future::BoxFuture;

use super::client::{client, duration, status};
use super::holds::{self, lock};
use super::inspect::put_info;
use super::stack::{pop_bytes, pop_text};
use super::table::{self, Table, next_id};
use super::{executor, imports, options};
use crate::error::Result;
use crate::facade::{List, Outcome, Request};
use crate::rules::offer::Offer;

thread_local! {
    static LISTS: Table<List> = const { table::new() };
}

fn start<T: Into<Outcome> + 'static>(request: Result<impl Request<T>>) -> f64 {
    spawn(request.map(|request| Box::pin(request.giving(T::into)) as _))
}

/// Accepting the offer and telling the embedder are one step, so no cancellation comes between.
fn spawn(request: Result<BoxFuture<'static, Result<Offer<Outcome>>>>) -> f64 {
    let id = next_id();
    let call = async move {
        let (outcome, mut number) = (async { request?.await?.accept() }.await, 0.0);
        let status = status(outcome.map(|outcome| number = report(id, outcome)));
        imports::done(id as f64, status, number);
    };
    executor::spawn(id, Box::pin(call));
    id as f64
}

/// Puts what a result has, and gives the number for `done`. No fence is 0.
fn report(call: u64, outcome: Outcome) -> f64 {
    match outcome {
        Outcome::Done => 0.0,
        Outcome::Lock(lock) => {
            imports::put(lock.local().token());
            let fence = lock.local().fence();
            holds::keep(call, lock);
            fence.unwrap_or(0) as f64
        }
        Outcome::Fence(fence) => fence.unwrap_or(0) as f64,
        Outcome::Info(info) => {
            put_info(&info);
            0.0
        }
        Outcome::Page(page) if page.is_empty() => -1.0,
        Outcome::Page(page) => {
            page.iter().for_each(put_info);
            page.len() as f64
        }
        Outcome::WasHeld(held) => held.into(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cancel(call: f64) {
    executor::cancel(call as u64);
}

/// Pops the name, and takes the [`options`].
#[unsafe(no_mangle)]
extern "C" fn acquire(ttl: f64, wait: f64) -> f64 {
    let (name, options) = (pop_bytes().unwrap_or_default(), options::take());
    let (ttl, wait) = (duration(ttl).unwrap_or_default(), duration(wait).unwrap_or_default());
    start(client().acquire(&name, ttl, wait, &options))
}

/// Pops the token and the name, and takes the [`options`].
#[unsafe(no_mangle)]
extern "C" fn adopt() -> f64 {
    let (token, name) = (pop_bytes().unwrap_or_default(), pop_bytes().unwrap_or_default());
    start(client().adopt(&name, &token, &options::take()))
}

#[unsafe(no_mangle)]
extern "C" fn release(hold: f64) -> f64 {
    start(Ok(lock(hold).release()))
}

#[unsafe(no_mangle)]
extern "C" fn extend(hold: f64, ttl: f64) -> f64 {
    start(Ok(lock(hold).extend(duration(ttl).unwrap_or_default())))
}

#[unsafe(no_mangle)]
extern "C" fn check(hold: f64) -> f64 {
    start(Ok(lock(hold).check()))
}

#[unsafe(no_mangle)]
extern "C" fn upgrade(hold: f64, wait: f64) -> f64 {
    start(Ok(lock(hold).upgrade(duration(wait).unwrap_or_default())))
}

#[unsafe(no_mangle)]
extern "C" fn downgrade(hold: f64) -> f64 {
    start(Ok(lock(hold).downgrade()))
}

/// Pops the name.
#[unsafe(no_mangle)]
extern "C" fn inspect() -> f64 {
    start(client().inspect(&pop_bytes().unwrap_or_default()))
}

/// Pops the host, if `pid` names one holder, and the name.
#[unsafe(no_mangle)]
extern "C" fn force_release(foreign: bool, pid: f64) -> f64 {
    let (host, name) = ((!pid.is_nan()).then(pop_text), pop_bytes().unwrap_or_default());
    match host {
        Some(host) => start(client().force_release_holder(&name, pid as u32, &host)),
        None => start(client().force_release(&name, foreign)),
    }
}

/// Pops the prefix, and returns the id of a list. It is not a call.
#[unsafe(no_mangle)]
extern "C" fn list_new(foreign: bool) -> f64 {
    let (id, list) = (next_id(), client().list(&pop_bytes().unwrap_or_default(), foreign));
    LISTS.with_borrow_mut(|lists| lists.insert(id, list));
    id as f64
}

/// A list takes one call at a time, and is freed by its end, a failure or a cancellation.
#[unsafe(no_mangle)]
extern "C" fn list_next(id: f64) -> f64 {
    let Some(list) = LISTS.with_borrow_mut(|lists| lists.remove(&(id as u64))) else {
        return start(Ok(async { Ok(Offer::new(|| Ok(Outcome::Page(Vec::new())))) }));
    };
    start(list.next(usize::MAX).map(|request| {
        request.giving(move |page| {
            if !page.is_empty() {
                LISTS.with_borrow_mut(|lists| lists.insert(id as u64, list));
            }
            page
        })
    }))
}

/// Does nothing if the list is already freed.
#[unsafe(no_mangle)]
extern "C" fn list_free(id: f64) {
    drop(LISTS.with_borrow_mut(|lists| lists.remove(&(id as u64))));
}
