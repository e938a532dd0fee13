//! The non-blocking API: calls, and the event queue.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::boundary::{create, quietly, run, run_for_status};
use super::error::{redlock_error, redlock_status};
use super::events::{Event, Events, Subject};
use super::info::redlock_info;
use super::lock::redlock_lock;
use super::pointers::{cleared, required, wait};
use crate::facade::{Outcome, Request};
use crate::native::call::Call;
use crate::native::session::Session;
use crate::{Info, Lock};

/// A request that is under way, such as an acquire. It advances only
/// inside redlock_call_wait, until redlock_call_notify leaves it to the library's
/// thread. One thread at a time may use it.
pub struct redlock_call {
    /// Declared first, so that a call that is being cancelled posts no event.
    subject: Subject,
    call: Call<Outcome>,
    /// It must not be accepted without a place for the handle.
    gives_lock: bool,
    info: Option<Info>,
    was_held: bool,
}

impl redlock_call {
    pub(super) fn new<T: Into<Outcome> + 'static>(
        session: &Arc<Session>,
        request: impl Request<T>,
    ) -> Self {
        let (subject, call) = (Subject::default(), Call::new(session, request.giving(T::into)));
        Self { subject, call, gives_lock: false, info: None, was_held: false }
    }

    pub(super) fn giving_lock(self) -> Self {
        Self { gives_lock: true, ..self }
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
        let Some(offer) = this.call.wait(wait(wait_ms)?)? else {
            return Ok(redlock_status::REDLOCK_PENDING);
        };
        let mut unused = None;
        let out = if this.gives_lock { required("lock", out)? } else { &mut unused };
        match offer.accept()? {
            Outcome::Done | Outcome::Fence(_) => {}
            Outcome::Lock(lock) => {
                *out = Some(Box::new(Lock::new(lock, this.call.session()).into()))
            }
            Outcome::Info(info) => this.info = Some(info),
            Outcome::Page(mut page) => this.info = page.pop(),
            Outcome::WasHeld(held) => this.was_held = held,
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
    run(error, || {
        let this = required("call", call)?;
        let notice = required("events", events)?.0.notice(Event::Done, tag, &this.subject)?;
        this.call.notify(|| notice.post())
    })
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
    run(error, || {
        let (this, events) = (required("lock", lock)?, required("events", events)?);
        // In a forked child it is the lock's error that counts.
        this.lock.handle.get()?;
        let notice = events.0.notice(Event::Lost, tag, &this.subject)?;
        this.lock.notify(|| notice.post())
    })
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
