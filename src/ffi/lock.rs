//! Acquiring, and the handle.

use std::ffi::{OsStr, c_char};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;

use once_cell::race::OnceBox;

use super::boundary::{create, quietly, run};
use super::client::redlock_client;
use super::error::{redlock_error, redlock_status};
use super::events::Subject;
use super::info::redlock_kind;
use super::options::redlock_options;
use super::pointers::{Terminated, bytes, millis, required, ttl, wait};
use crate::{Key, Kind, Lock};

/// An acquired lock. Threads may share it.
pub struct redlock_lock {
    pub(super) lock: Lock,
    pub(super) subject: Subject,
    name: OnceBox<Terminated>,
    token: OnceBox<Terminated>,
    keys: OnceBox<Vec<Terminated>>,
}

impl From<Lock> for redlock_lock {
    fn from(lock: Lock) -> Self {
        Self {
            lock,
            subject: Subject::default(),
            name: OnceBox::new(),
            token: OnceBox::new(),
            keys: OnceBox::new(),
        }
    }
}

impl redlock_lock {
    fn keys(&self) -> &[Terminated] {
        let terminated = |it: &Key| Terminated::new(&it.key);
        self.keys.get_or_init(|| Box::new(self.lock.keys().iter().map(terminated).collect()))
    }
}

/// Takes a lock for `ttl_ms`, waiting its turn for up to `wait_ms`: 0 tries once,
/// and -1 has no limit. `options` may be NULL. Gives REDLOCK_BUSY if the lock is
/// still held by then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lock_acquire(
    client: Option<&redlock_client>,
    name: *const c_char,
    name_len: usize,
    ttl_ms: i64,
    wait_ms: i64,
    options: Option<&redlock_options>,
    lock: Option<&mut MaybeUninit<Option<Box<redlock_lock>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("lock", lock, error, || {
        let client = &required("client", client)?.0;
        // SAFETY: the header asks for NULL or that many readable bytes.
        let name = unsafe { bytes("name", name, name_len) }?;
        redlock_options::with(options, |options| {
            Ok(client.acquire_with(name, ttl(ttl_ms)?, wait(wait_ms)?, options)?.into())
        })
    })
}

/// Frees the lock and wakes the next waiter. Gives REDLOCK_LOST if the lock did
/// not last until now. After REDLOCK_UNAVAILABLE it may be called again, and is
/// also retried in the background. After a success it does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn lock_release(
    lock: Option<&redlock_lock>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run(error, || required("lock", lock)?.lock.release())
}

/// Makes the lock last `ttl_ms` from now, and renewals ask for the same. It never
/// revives a lost lock, nor shortens one that other handles have re-entered.
#[unsafe(no_mangle)]
pub extern "C" fn lock_extend(
    lock: Option<&redlock_lock>,
    ttl_ms: i64,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run(error, || required("lock", lock)?.lock.extend(ttl(ttl_ms)?))
}

/// Makes a shared hold exclusive, waiting for up to `wait_ms` until it is the only
/// share. Gives REDLOCK_BUSY if others remain, and at once if one of them waits to
/// upgrade too. After any failure but REDLOCK_LOST it still has its share. A lock with
/// a fence gets a new one. An exclusive hold stays as it is.
#[unsafe(no_mangle)]
pub extern "C" fn lock_upgrade(
    lock: Option<&redlock_lock>,
    wait_ms: i64,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run(error, || required("lock", lock)?.lock.upgrade(wait(wait_ms)?))
}

/// Makes an exclusive hold the share that it was, or else a reader's, with no gap.
/// A shared hold stays as it is. After REDLOCK_UNAVAILABLE it counts as shared, and
/// Redis is told in the background.
#[unsafe(no_mangle)]
pub extern "C" fn lock_downgrade(
    lock: Option<&redlock_lock>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run(error, || required("lock", lock)?.lock.downgrade())
}

/// Takes over the lock that `token` holds, as from another process that detached
/// it. `options` is NULL, or asks for renewal only. Gives REDLOCK_LOST if the
/// token does not hold the name. The handle has this one name, and no fence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_adopt(
    client: Option<&redlock_client>,
    name: *const c_char,
    name_len: usize,
    token: *const c_char,
    token_len: usize,
    options: Option<&redlock_options>,
    lock: Option<&mut MaybeUninit<Option<Box<redlock_lock>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("lock", lock, error, || {
        let client = &required("client", client)?.0;
        // SAFETY: the header asks for NULL or that many readable bytes.
        let (name, token) =
            unsafe { (bytes("name", name, name_len)?, bytes("token", token, token_len)?) };
        redlock_options::with(options, |options| Ok(client.adopt(name, token, options)?.into()))
    })
}

/// The name; of several, the first that was given. It has a NUL after it and
/// lasts until the handle is freed. `len` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_name(
    lock: Option<&redlock_lock>,
    len: Option<&mut MaybeUninit<usize>>,
) -> *const c_char {
    Terminated::lend(
        lock.map(|this| this.name.get_or_init(|| Terminated::new(this.lock.name()).into())),
        len,
    )
}

/// The secret that adopts this lock. It has a NUL after it and lasts until the
/// handle is freed. `len` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_token(
    lock: Option<&redlock_lock>,
    len: Option<&mut MaybeUninit<usize>>,
) -> *const c_char {
    Terminated::lend(
        lock.map(|this| this.token.get_or_init(|| Terminated::new(this.lock.token()).into())),
        len,
    )
}

/// The fence, or 0 if none was asked for.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_fence(lock: Option<&redlock_lock>) -> i64 {
    lock.and_then(|this| this.lock.fence()).unwrap_or(0) as i64
}

/// How many names the lock has. The next two functions describe them, sorted by key.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_keys(lock: Option<&redlock_lock>) -> usize {
    lock.map_or(0, |this| this.keys().len())
}

/// A name's whole key in Redis, the URL's prefix included; NULL past the last one. It has
/// a NUL after it and lasts until the handle is freed. `len` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_key(
    lock: Option<&redlock_lock>,
    index: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> *const c_char {
    Terminated::lend(lock.and_then(|this| this.keys().get(index)), len)
}

/// A name's present fence; 0 if none was asked for, and past the last name. It is above the
/// lock's own once the owner has re-entered this name together with others.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_key_fence(lock: Option<&redlock_lock>, index: usize) -> i64 {
    lock.and_then(|this| this.lock.keys().get(index)?.fence).unwrap_or(0) as i64
}

/// Whether the lock is now exclusive or shared, which does not say that it is valid.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_kind(lock: Option<&redlock_lock>) -> redlock_kind {
    lock.map_or(Kind::Free, |this| this.lock.kind()).into()
}

/// How long the lock may still be relied on; 0 once it is lost or released.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_remaining_ms(lock: Option<&redlock_lock>) -> i64 {
    quietly(|| lock.map_or(0, |this| millis(this.lock.remaining())))
}

/// Gives REDLOCK_LOST and the reason if the lock is lost or released. It sends nothing.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_valid(
    lock: Option<&redlock_lock>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run(error, || required("lock", lock)?.lock.valid())
}

/// Like redlock_lock_valid, and Redis confirms that it has the token.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_check(
    lock: Option<&redlock_lock>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run(error, || required("lock", lock)?.lock.check())
}

/// Stops renewal and lets the lock outlive the handle, which still works.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_detach(lock: Option<&redlock_lock>) {
    quietly(|| lock.iter().for_each(|this| this.lock.detach()));
}

/// Stops renewal within a second once there is no file at `path`. It is for a host
/// that may end a request without running any code, but deletes its temporary files.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_lock_renew_while(
    lock: Option<&redlock_lock>,
    path: *const c_char,
    path_len: usize,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run(error, || {
        // SAFETY: the header asks for NULL or that many readable bytes.
        let path = unsafe { bytes("path", path, path_len) }?;
        required("lock", lock)?.lock.renew_while(OsStr::from_bytes(path).into())
    })
}

/// Frees the handle. If the lock is still held and not detached, it releases it first.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_lock_free(lock: Option<Box<redlock_lock>>) {
    quietly(|| drop(lock));
}
