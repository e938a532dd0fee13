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
        let client = &required("client", client)?.0;
        // SAFETY: the header asks for NULL or that many readable bytes.
        let name = unsafe { bytes("name", name, name_len) }?;
        redlock_options::with(options, |options| {
            client.start_acquire(name, ttl(ttl_ms)?, wait(wait_ms)?, options)
        })
        .map(|acquiring| acquiring.0.into())
    })
}

/// lock_release as a call.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_release_start(
    lock: Option<&redlock_lock>,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || {
        required("lock", lock)?.lock.start(async |hold| hold.release().await).map(Into::into)
    })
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
        required("lock", lock)?.lock.start(async move |hold| hold.extend(ttl).await).map(Into::into)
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
        let (lock, wait) = (&required("lock", lock)?.lock, wait(wait_ms)?);
        lock.start_upgrade(wait).map(Into::into)
    })
}

/// lock_downgrade as a call.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_downgrade_start(
    lock: Option<&redlock_lock>,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || {
        required("lock", lock)?.lock.start(async |hold| hold.downgrade().await).map(Into::into)
    })
}

/// redlock_lock_check as a call.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_check_start(
    lock: Option<&redlock_lock>,
    call: Option<&mut MaybeUninit<Option<Box<redlock_call>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("call", call, error, || {
        required("lock", lock)?.lock.start(async |hold| hold.check().await).map(Into::into)
    })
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
        let client = &required("client", client)?.0;
        // SAFETY: the header asks for NULL or that many readable bytes.
        let (name, token) =
            unsafe { (bytes("name", name, name_len)?, bytes("token", token, token_len)?) };
        redlock_options::with(options, |options| client.start_adopt(name, token, options))
            .map(Into::into)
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
        let client = &required("client", client)?.0;
        // SAFETY: the header asks for NULL or that many readable bytes.
        client.start_inspect(unsafe { bytes("name", name, name_len) }?).map(Into::into)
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
    create("call", call, error, || required("list", list)?.0.start_next().map(Into::into))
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
        let client = &required("client", client)?.0;
        // SAFETY: the header asks for NULL or that many readable bytes.
        let name = unsafe { bytes("name", name, name_len) }?;
        client.start_force(name, foreign, None).map(Into::into)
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
        let client = &required("client", client)?.0;
        // SAFETY: the header asks for NULL or that many readable bytes, and NULL or a C string.
        let (name, host) = unsafe { (bytes("name", name, name_len)?, text("host", host)?) };
        client.start_force(name, false, Some((pointers::pid(pid)?, host.into()))).map(Into::into)
    })
}
