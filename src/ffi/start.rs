//! Each function that asks Redis, in the form that does not block.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::boundary::create;
use super::call::redlock_call;
use super::client::redlock_client;
use super::error::{redlock_error, redlock_status};
use super::info::redlock_list;
use super::lock::redlock_lock;
use super::options::redlock_options;
use super::pointers::{self, bytes, required, text, ttl, wait};
use crate::error::Result;
use crate::facade::{self, Outcome, Request};

fn on_client<T: Into<Outcome> + 'static, R: Request<T>>(
    client: Option<&redlock_client>,
    request: impl FnOnce(&facade::Client) -> Result<R>,
) -> Result<redlock_call> {
    let session = required("client", client)?.0.0.get()?;
    Ok(redlock_call::new(session, request(&session.client)?))
}

fn on_lock<T: Into<Outcome> + 'static, R: Request<T>>(
    lock: Option<&redlock_lock>,
    request: impl FnOnce(&facade::Lock) -> R,
) -> Result<redlock_call> {
    let (lock, session) = required("lock", lock)?.lock.handle.get()?;
    Ok(redlock_call::new(session, request(lock)))
}

/// lock_acquire as a call. The wait counts from now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_acquire_start(
    client: Option<&redlock_client>,
    name: *const c_char,
    name_len: usize,
    ttl_ms: i64,
    wait_ms: i64,
    options: Option<&redlock_options>,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || {
        // SAFETY: the header asks for NULL or that many readable bytes.
        let name = unsafe { bytes("name", name, name_len) }?;
        redlock_options::with(options, |options| {
            on_client(client, |client| client.acquire(name, ttl(ttl_ms)?, wait(wait_ms)?, options))
        })
        .map(redlock_call::giving_lock)
    })
}

/// lock_release as a call.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_release_start(
    lock: Option<&redlock_lock>,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || on_lock(lock, facade::Lock::release))
}

/// lock_extend as a call.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_extend_start(
    lock: Option<&redlock_lock>,
    ttl_ms: i64,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || {
        let ttl = ttl(ttl_ms)?;
        on_lock(lock, |lock| lock.extend(ttl))
    })
}

/// lock_upgrade as a call. Cancelling it leaves the share as it was.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_upgrade_start(
    lock: Option<&redlock_lock>,
    wait_ms: i64,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || {
        let wait = wait(wait_ms)?;
        on_lock(lock, |lock| lock.upgrade(wait))
    })
}

/// lock_downgrade as a call.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_downgrade_start(
    lock: Option<&redlock_lock>,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || on_lock(lock, facade::Lock::downgrade))
}

/// redlock_lock_check as a call.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_check_start(
    lock: Option<&redlock_lock>,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || on_lock(lock, facade::Lock::check))
}

/// redlock_adopt as a call. Cancelling it leaves the lock as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_adopt_start(
    client: Option<&redlock_client>,
    name: *const c_char,
    name_len: usize,
    token: *const c_char,
    token_len: usize,
    options: Option<&redlock_options>,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || {
        // SAFETY: the header asks for NULL or that many readable bytes.
        let (name, token) =
            unsafe { (bytes("name", name, name_len)?, bytes("token", token, token_len)?) };
        redlock_options::with(options, |options| {
            on_client(client, |client| client.adopt(name, token, options))
        })
        .map(redlock_call::giving_lock)
    })
}

/// redlock_inspect as a call. redlock_call_info gives its result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_inspect_start(
    client: Option<&redlock_client>,
    name: *const c_char,
    name_len: usize,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || {
        // SAFETY: the header asks for NULL or that many readable bytes.
        let name = unsafe { bytes("name", name, name_len) }?;
        on_client(client, |client| client.inspect(name))
    })
}

/// redlock_list_next as a call. redlock_call_info gives its result. A list takes one call
/// at a time, until redlock_call_wait has given that call's result. Cancelling the call ends
/// the walk: any further step gives REDLOCK_INVALID.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_list_next_start(
    list: Option<&mut redlock_list>,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || {
        let (list, session) = required("list", list)?.0.source()?;
        Ok(redlock_call::new(session, list.next(1)?))
    })
}

/// redlock_force_release as a call. redlock_call_was_held gives its result. One that is
/// cancelled may still free the lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_force_release_start(
    client: Option<&redlock_client>,
    name: *const c_char,
    name_len: usize,
    foreign: bool,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || {
        // SAFETY: the header asks for NULL or that many readable bytes.
        let name = unsafe { bytes("name", name, name_len) }?;
        on_client(client, |client| client.force_release(name, foreign))
    })
}

/// redlock_force_release_holder as a call. redlock_call_was_held gives its result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_force_release_holder_start(
    client: Option<&redlock_client>,
    name: *const c_char,
    name_len: usize,
    pid: i64,
    host: *const c_char,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || {
        // SAFETY: the header asks for NULL or that many readable bytes, and NULL or a C string.
        let (name, host) = unsafe { (bytes("name", name, name_len)?, text("host", host)?) };
        on_client(client, |client| client.force_release_holder(name, pointers::pid(pid)?, host))
    })
}
