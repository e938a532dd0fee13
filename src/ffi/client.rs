//! The client.

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;

use super::boundary::{create, quietly, silence_panics};
use super::error::{redlock_error, redlock_status};
use super::persistent::{self, Sharing};
use super::pointers::text;
use crate::Client;

/// The way to one Redis deployment. Share it: it is safe across threads and fork.
pub struct redlock_client(pub(super) Client);

/// What redlock_client_counter counts.
#[repr(C)]
pub enum redlock_counter {
    /// Acquires that succeeded.
    REDLOCK_COUNTER_ACQUIRED = 0,
    /// Acquires that ended as busy.
    REDLOCK_COUNTER_BUSY = 1,
    /// Names that were found lost while they should have been held.
    REDLOCK_COUNTER_LOST = 2,
    /// Automatic renewals that succeeded.
    REDLOCK_COUNTER_RENEWED = 3,
    /// Acquires, releases, extensions, checks and renewals that found Redis unavailable.
    REDLOCK_COUNTER_ERRORS = 4,
    /// Time that acquires spent waiting for busy locks.
    REDLOCK_COUNTER_WAITED_MS = 5,
}

/// Checks the URL and makes a client. It connects on first use, and again
/// whenever it must.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_client_new(
    url: *const c_char,
    client: Option<&mut MaybeUninit<Option<Box<redlock_client>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("client", client, error, || {
        silence_panics();
        // SAFETY: the header asks for NULL or a C string.
        Client::open(unsafe { text("url", url) }?).map(redlock_client)
    })
}

/// Like redlock_client_new, but all such clients with one URL share their
/// connections, counters and events, which outlast them. It is for hosts that forget
/// their objects between requests. Each call closes the connections of URLs that have no
/// client and were not asked for in a minute, and of all such but the 16 latest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_client_persistent(
    url: *const c_char,
    client: Option<&mut MaybeUninit<Option<Box<redlock_client>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("client", client, error, || {
        silence_panics();
        // SAFETY: the header asks for NULL or a C string.
        persistent::client(unsafe { text("url", url) }?, Sharing::Process).map(redlock_client)
    })
}

/// Like redlock_client_persistent, but only the clients that one thread asks for share
/// anything, and each thread keeps its own 16 latest. It is for hosts that serve a request
/// on each thread, so that an observer hears only of its own request's locks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_client_per_thread(
    url: *const c_char,
    client: Option<&mut MaybeUninit<Option<Box<redlock_client>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("client", client, error, || {
        silence_panics();
        // SAFETY: the header asks for NULL or a C string.
        persistent::client(unsafe { text("url", url) }?, Sharing::this_thread()).map(redlock_client)
    })
}

/// A total for this process. `counter` is a redlock_counter; any other gives 0.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_client_counter(client: Option<&redlock_client>, counter: c_int) -> u64 {
    use redlock_counter::*;
    let totals = client.map(|client| client.0.counters()).unwrap_or_default();
    let all = [
        (REDLOCK_COUNTER_ACQUIRED, totals.acquired),
        (REDLOCK_COUNTER_BUSY, totals.busy),
        (REDLOCK_COUNTER_LOST, totals.lost),
        (REDLOCK_COUNTER_RENEWED, totals.renewed),
        (REDLOCK_COUNTER_ERRORS, totals.errors),
        (REDLOCK_COUNTER_WAITED_MS, totals.waited.as_millis() as u64),
    ];
    all.into_iter()
        .find_map(|(which, total)| (which as c_int == counter).then_some(total))
        .unwrap_or(0)
}

/// Waits for the work that the client has left in the background: with release=background
/// in the URL, the releases that are under way; and the clean-up after cancelled calls, for
/// half a second at most. Call it before _exit or exec.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_client_flush(client: Option<&redlock_client>) {
    quietly(|| client.into_iter().for_each(|client| client.0.0.settle()));
}

/// Its locks and calls go on working. It first waits as redlock_client_flush does.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_client_free(client: Option<Box<redlock_client>>) {
    quietly(|| client.into_iter().for_each(|client| client.0.0.settle()));
}
