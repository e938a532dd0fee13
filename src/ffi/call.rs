//! The non-blocking API: calls, and the event queue.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::task::Poll;

use super::boundary::{create, quietly, run, run_for_status};
use super::error::{redlock_error, redlock_status};
use super::info::redlock_info;
use super::lock::redlock_lock;
use super::pointers::{cleared, required, wait};
use crate::Info;
use crate::native::call::{Call, Value};
use crate::native::events::{Event, Events};

/// A request that is under way, such as an acquire. It advances only
/// inside redlock_call_wait, until redlock_call_notify leaves it to the library's
/// thread. One thread at a time may use it.
pub struct redlock_call {
    call: Call,
    info: Option<Info>,
    was_held: bool,
}

impl From<Call> for redlock_call {
    fn from(call: Call) -> Self {
        Self { call, info: None, was_held: false }
    }
}

/// A queue of events behind one descriptor. Threads and clients may share it.
pub struct redlock_events(Events);

#[repr(C)]
pub enum redlock_event {
    /// The queue is empty.
    REDLOCK_EVENT_NONE = 0,
    /// A call is done; redlock_call_wait gives its result.
    REDLOCK_EVENT_DONE = 1,
    /// A lock is lost; redlock_lock_valid gives the reason.
    REDLOCK_EVENT_LOST = 2,
}

/// Waits up to `wait_ms` (-1 has no limit), and gives REDLOCK_PENDING or, once,
/// the call's result. An acquire or an adoption stores its handle in `*lock`; other
/// calls may pass NULL. A waiter keeps its place in the queue between two waits, but others
/// may pass it after a gap of more than half a second. For hundreds of calls use
/// redlock_call_notify: a client has at most 512 acquire requests under way, and
/// those of calls that nobody waits for stay so.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_call_wait(
    call: Option<&mut redlock_call>,
    wait_ms: i64,
    lock: Option<&mut MaybeUninit<Option<Box<redlock_lock>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run_for_status(error, || {
        let (out, this) = (cleared(lock), required("call", call)?);
        let Poll::Ready(value) = this.call.wait(wait(wait_ms)?)? else {
            return Ok(redlock_status::REDLOCK_PENDING);
        };
        match value {
            Value::Nothing | Value::Upgrade(_) => {}
            Value::Lock(lock) => *required("lock", out)? = Some(Box::new(lock.into())),
            Value::Info(info) => this.info = info,
            Value::WasHeld(held) => this.was_held = held,
        }
        Ok(redlock_status::REDLOCK_OK)
    })
}

/// Hands over the result of an inspection or of a list's step, which the caller frees, once
/// redlock_call_wait has given REDLOCK_OK. It is NULL at a list's end, for any other call,
/// and the second time.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_call_info(call: Option<&mut redlock_call>) -> Option<Box<redlock_info>> {
    Some(Box::new(redlock_info::new(call?.info.take()?)))
}

/// Whether a forced release found anything to free, once redlock_call_wait has given
/// REDLOCK_OK. It is false for any other call.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_call_was_held(call: Option<&redlock_call>) -> bool {
    call.is_some_and(|this| this.was_held)
}

/// Lets the call go on in the background. When it is done, `events` gets
/// REDLOCK_EVENT_DONE with `tag`, and redlock_call_wait returns at once.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_call_notify(
    call: Option<&mut redlock_call>,
    events: Option<&redlock_events>,
    tag: u64,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run(error, || required("call", call)?.call.notify(&required("events", events)?.0, tag))
}

/// Cancels the call if it is not done, and frees it. A cancelled acquire leaves
/// the queue, and a lock that was not collected is released, both in the background.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_call_free(call: Option<Box<redlock_call>>) {
    quietly(|| drop(call));
}

/// If the lock is lost before it is released, `events` gets REDLOCK_EVENT_LOST
/// with `tag`. For a ttl that runs out, that is before anyone else can acquire.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_notify(
    lock: Option<&redlock_lock>,
    events: Option<&redlock_events>,
    tag: u64,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run(error, || required("lock", lock)?.lock.notify(&required("events", events)?.0, tag))
}

#[unsafe(no_mangle)]
pub extern "C" fn redlock_events_new(
    events: Option<&mut MaybeUninit<Option<Box<redlock_events>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("events", events, error, || Events::new().map(redlock_events))
}

/// A descriptor that is readable while the queue has events; -1 for NULL or in a
/// forked child. Only poll it: do not read, write or close it.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_events_fd(events: Option<&redlock_events>) -> c_int {
    events.and_then(|events| events.0.fd()).unwrap_or(-1)
}

/// Takes the next event and stores its tag, without blocking. It passes over the
/// events of calls and locks that have been freed, so a tag may be a pointer.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_events_next(
    events: Option<&redlock_events>,
    tag: Option<&mut MaybeUninit<u64>>,
) -> redlock_event {
    let Some((event, its_tag)) = quietly(|| events?.0.next()) else {
        return redlock_event::REDLOCK_EVENT_NONE;
    };
    tag.map(|tag| tag.write(its_tag));
    match event {
        Event::Done => redlock_event::REDLOCK_EVENT_DONE,
        Event::Lost => redlock_event::REDLOCK_EVENT_LOST,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn redlock_events_free(events: Option<Box<redlock_events>>) {
    quietly(|| drop(events));
}
