//! A client's events, for logs and metrics.

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;

use super::boundary::{create, quietly};
use super::client::redlock_client;
use super::error::{redlock_error, redlock_status};
use super::events::Observer;
use super::pointers::{Terminated, required};
use crate::EventKind;

/// A queue of what happens to one client's locks. It holds 4096 reports; later ones
/// are dropped until there is room, so a slow reader delays nothing. Threads may share it.
pub struct redlock_observer(Observer);

/// One thing that happened. It never shows a token. Threads may share it.
pub struct redlock_report {
    kind: EventKind,
    name: Terminated,
    label: Terminated,
    reason: Terminated,
    duration_us: i64,
    missed: u64,
}

/// What a report tells of. Later releases may add more.
#[repr(C)]
pub enum redlock_report_kind {
    /// The report is NULL.
    REDLOCK_REPORT_NONE = 0,
    /// An acquire succeeded. The duration is the time waited.
    REDLOCK_REPORT_ACQUIRED = 1,
    /// An acquire ended as busy. The duration is the time waited.
    REDLOCK_REPORT_BUSY = 2,
    /// A lock was released. The duration is the time held.
    REDLOCK_REPORT_RELEASED = 3,
    /// A name was found lost, for the reason given. The duration is the time held.
    REDLOCK_REPORT_LOST = 4,
    /// Redis stopped answering, for the reason given.
    REDLOCK_REPORT_AWAY = 5,
    /// Redis answers again. The duration is the time that it was away.
    REDLOCK_REPORT_BACK = 6,
}

/// Starts to observe `client` in this process.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_observer_new(
    client: Option<&redlock_client>,
    observer: Option<&mut MaybeUninit<Option<Box<redlock_observer>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("observer", observer, error, || {
        Observer::new(&required("client", client)?.0).map(redlock_observer)
    })
}

/// A descriptor that is readable while there are reports; -1 for NULL or in a
/// forked child. Only poll it: do not read, write or close it.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_observer_fd(observer: Option<&redlock_observer>) -> c_int {
    observer.and_then(|observer| observer.0.fd()).unwrap_or(-1)
}

/// Takes the next report, which the caller frees, or gives NULL. It does not block.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_observer_next(
    observer: Option<&redlock_observer>,
) -> Option<Box<redlock_report>> {
    let event = quietly(|| observer?.0.next())?;
    Some(Box::new(redlock_report {
        kind: event.kind,
        name: Terminated::new(&event.name),
        label: Terminated::new(&event.label),
        reason: Terminated::new(event.reason.as_bytes()),
        duration_us: event.duration.as_micros() as i64,
        missed: event.missed,
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn redlock_observer_free(observer: Option<Box<redlock_observer>>) {
    quietly(|| drop(observer));
}

#[unsafe(no_mangle)]
pub extern "C" fn redlock_report_what(report: Option<&redlock_report>) -> redlock_report_kind {
    use redlock_report_kind::*;
    match report.map(|report| report.kind) {
        None => REDLOCK_REPORT_NONE,
        Some(EventKind::Acquired) => REDLOCK_REPORT_ACQUIRED,
        Some(EventKind::Busy) => REDLOCK_REPORT_BUSY,
        Some(EventKind::Released) => REDLOCK_REPORT_RELEASED,
        Some(EventKind::Lost) => REDLOCK_REPORT_LOST,
        Some(EventKind::Away) => REDLOCK_REPORT_AWAY,
        Some(EventKind::Back) => REDLOCK_REPORT_BACK,
    }
}

/// The lock's name; "" when Redis goes away or comes back. It has a NUL after it and
/// lasts until the report is freed. `len` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_report_name(
    report: Option<&redlock_report>,
    len: Option<&mut MaybeUninit<usize>>,
) -> *const c_char {
    Terminated::lend(report.map(|report| &report.name), len)
}

/// The lock's label, or "", as redlock_report_name gives its name.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_report_label(
    report: Option<&redlock_report>,
    len: Option<&mut MaybeUninit<usize>>,
) -> *const c_char {
    Terminated::lend(report.map(|report| &report.label), len)
}

/// Why the lock was lost or Redis is away, or "". It lasts until the report is freed.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_report_reason(report: Option<&redlock_report>) -> *const c_char {
    Terminated::lend(report.map(|report| &report.reason), None)
}

/// The time waited, held or away, in microseconds: most acquires take less than 1 ms.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_report_duration_us(report: Option<&redlock_report>) -> i64 {
    report.map_or(0, |report| report.duration_us)
}

/// How many reports before this one were dropped because the queue was full.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_report_missed(report: Option<&redlock_report>) -> u64 {
    report.map_or(0, |report| report.missed)
}

#[unsafe(no_mangle)]
pub extern "C" fn redlock_report_free(report: Option<Box<redlock_report>>) {
    drop(report);
}
