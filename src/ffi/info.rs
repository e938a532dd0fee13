//! Inspection and forced release.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::boundary::{create, quietly, run};
use super::client::redlock_client;
use super::error::{redlock_error, redlock_status};
use super::pointers::{Terminated, bytes, bytes_or_empty, cleared, millis, required, text};
use crate::{Holder, HolderState, Info, Kind, List};

/// The state of a lock at one moment. It never changes, so threads may share it.
pub struct redlock_info {
    info: Info,
    name: Terminated,
    holders: Vec<Texts>,
    queue: Vec<Texts>,
}

/// A holder's or a waiter's texts, as C reads them.
struct Texts {
    host: Terminated,
    label: Option<Terminated>,
}

impl redlock_info {
    pub(super) fn new(info: Info) -> Self {
        let texts = |host: &str, label: &Option<Vec<u8>>| Texts {
            host: Terminated::new(host.as_bytes()),
            label: label.as_deref().map(Terminated::new),
        };
        Self {
            name: Terminated::new(&info.name),
            holders: info.holders.iter().map(|it| texts(&it.host, &it.label)).collect(),
            queue: info.queue.iter().map(|it| texts(&it.host, &it.label)).collect(),
            info,
        }
    }

    fn holder(this: Option<&Self>, index: usize) -> Option<&Holder> {
        this?.info.holders.get(index)
    }
}

/// A walk over locks. One thread at a time may use it.
pub struct redlock_list(pub(super) List);

/// What is at a name.
#[repr(C)]
pub enum redlock_kind {
    REDLOCK_KIND_FREE = 0,
    REDLOCK_KIND_EXCLUSIVE = 1,
    REDLOCK_KIND_SHARED = 2,
    /// A key that this library did not write: another library's lock, or no lock at all.
    REDLOCK_KIND_FOREIGN = 3,
}

impl From<Kind> for redlock_kind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Free => Self::REDLOCK_KIND_FREE,
            Kind::Exclusive => Self::REDLOCK_KIND_EXCLUSIVE,
            Kind::Shared => Self::REDLOCK_KIND_SHARED,
            Kind::Foreign => Self::REDLOCK_KIND_FOREIGN,
        }
    }
}

/// Why a holder has its name. Later releases may add more.
#[repr(C)]
pub enum redlock_holder_state {
    /// Its process has acquired or adopted the lock.
    REDLOCK_HOLDER_HOLDING = 0,
    /// Its process is the next waiter, and has a moment to claim the lock.
    REDLOCK_HOLDER_RESERVED = 1,
    /// No process keeps the lock: `redlock acquire` took it, and it lasts for its ttl.
    REDLOCK_HOLDER_UNATTENDED = 2,
    /// It was released or its ttl has run out. Only its at-least time keeps the name taken.
    REDLOCK_HOLDER_AT_LEAST = 3,
}

/// Says who holds a name, for how long, and how many wait for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_inspect(
    client: Option<&redlock_client>,
    name: *const c_char,
    name_len: usize,
    info: Option<&mut MaybeUninit<Option<Box<redlock_info>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("info", info, error, || {
        // SAFETY: the header asks for NULL or that many readable bytes.
        let name = unsafe { bytes("name", name, name_len) }?;
        required("client", client)?.0.inspect(name).map(redlock_info::new)
    })
}

/// Frees a lock whoever holds it, and wakes the next waiter. `*was_held`, which
/// may be NULL, says whether there was one. A key that is not recognisably a lock
/// gives REDLOCK_INVALID, unless `foreign` allows deleting it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_force_release(
    client: Option<&redlock_client>,
    name: *const c_char,
    name_len: usize,
    foreign: bool,
    was_held: Option<&mut MaybeUninit<bool>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run(error, || {
        // SAFETY: the header asks for NULL or that many readable bytes.
        let name = unsafe { bytes("name", name, name_len) }?;
        let held = required("client", client)?.0.force_release(name, foreign)?;
        was_held.map(|out| out.write(held));
        Ok(())
    })
}

/// Like redlock_force_release, but frees only what the holder with that process id
/// and machine has. If it has nothing, nothing changes and `*was_held` is false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_force_release_holder(
    client: Option<&redlock_client>,
    name: *const c_char,
    name_len: usize,
    pid: i64,
    host: *const c_char,
    was_held: Option<&mut MaybeUninit<bool>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run(error, || {
        // SAFETY: the header asks for NULL or that many readable bytes, and NULL or a C string.
        let (name, host) = unsafe { (bytes("name", name, name_len)?, text("host", host)?) };
        let pid = super::pointers::pid(pid)?;
        let held = required("client", client)?.0.force_release_holder(name, pid, host)?;
        was_held.map(|out| out.write(held));
        Ok(())
    })
}

/// Starts a walk over the held locks whose names start with `prefix`, which may
/// be empty. They come in no order, and now and then twice. Another library's
/// lock is listed if it has waiters; `foreign` adds every string with a ttl.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_list_new(
    client: Option<&redlock_client>,
    prefix: *const c_char,
    prefix_len: usize,
    foreign: bool,
    list: Option<&mut MaybeUninit<Option<Box<redlock_list>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    create("list", list, error, || {
        // SAFETY: the header asks for NULL or that many readable bytes.
        let prefix = unsafe { bytes_or_empty("prefix", prefix, prefix_len) }?;
        required("client", client)?.0.list(prefix, foreign).map(redlock_list)
    })
}

/// Stores the next lock in `*info`, or NULL at the end. An error ends the walk.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_list_next(
    list: Option<&mut redlock_list>,
    info: Option<&mut MaybeUninit<Option<Box<redlock_info>>>>,
    error: Option<&mut MaybeUninit<Option<Box<redlock_error>>>>,
) -> redlock_status {
    run(error, || {
        let out = required("info", cleared(info))?;
        *out = required("list", list)?.0.step()?.map(|info| Box::new(redlock_info::new(info)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn redlock_list_free(list: Option<Box<redlock_list>>) {
    quietly(|| drop(list));
}

/// The name. It has a NUL after it and lasts until `info` is freed. `len` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_name(
    info: Option<&redlock_info>,
    len: Option<&mut MaybeUninit<usize>>,
) -> *const c_char {
    Terminated::lend(info.map(|this| &this.name), len)
}

#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_kind(info: Option<&redlock_info>) -> redlock_kind {
    info.map_or(Kind::Free, |this| this.info.kind).into()
}

/// The time left; -1 if the lock is free or never expires.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_ttl_ms(info: Option<&redlock_info>) -> i64 {
    info.and_then(|this| this.info.ttl).map_or(-1, millis)
}

/// A semaphore's limit, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_limit(info: Option<&redlock_info>) -> i64 {
    info.and_then(|this| this.info.limit).unwrap_or(0).into()
}

/// How many permits its shared holders have together.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_permits(info: Option<&redlock_info>) -> i64 {
    info.map_or(0, |this| this.info.permits as i64)
}

/// The length of the queue, with dead waiters that have not reached its front.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_waiters(info: Option<&redlock_info>) -> usize {
    info.map_or(0, |this| this.info.waiters as usize)
}

/// The number of holders; 0 for a free or foreign lock.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_holders(info: Option<&redlock_info>) -> usize {
    info.map_or(0, |this| this.holders.len())
}

/// A holder's machine, until `info` is freed; NULL past the last holder.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_holder_host(
    info: Option<&redlock_info>,
    index: usize,
) -> *const c_char {
    Terminated::lend(info.and_then(|this| Some(&this.holders.get(index)?.host)), None)
}

/// A holder's process id; 0 past the last holder.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_holder_pid(info: Option<&redlock_info>, index: usize) -> i64 {
    redlock_info::holder(info, index).map_or(0, |holder| holder.pid.into())
}

/// The time left on a holder's own hold; 0 past the last holder.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_holder_ttl_ms(info: Option<&redlock_info>, index: usize) -> i64 {
    redlock_info::holder(info, index).map_or(0, |holder| millis(holder.ttl))
}

/// A holder's label; NULL if it has none. It has a NUL after it and lasts until
/// `info` is freed. `len` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_holder_label(
    info: Option<&redlock_info>,
    index: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> *const c_char {
    Terminated::lend(info.and_then(|this| this.holders.get(index)?.label.as_ref()), len)
}

/// For how long a holder has held the lock; -1 if that is not known, as without a label.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_holder_held_ms(info: Option<&redlock_info>, index: usize) -> i64 {
    redlock_info::holder(info, index).and_then(|holder| holder.held).map_or(-1, millis)
}

/// How many of a semaphore's permits a holder has; 1 for any other lock, and 0 past the
/// last holder.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_holder_permits(info: Option<&redlock_info>, index: usize) -> i64 {
    redlock_info::holder(info, index).map_or(0, |holder| holder.permits.into())
}

/// Why a holder has its name; REDLOCK_HOLDER_HOLDING past the last holder.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_holder_state(
    info: Option<&redlock_info>,
    index: usize,
) -> redlock_holder_state {
    use redlock_holder_state::*;
    match redlock_info::holder(info, index).map(|holder| holder.state) {
        None | Some(HolderState::Holding) => REDLOCK_HOLDER_HOLDING,
        Some(HolderState::Reserved) => REDLOCK_HOLDER_RESERVED,
        Some(HolderState::Unattended) => REDLOCK_HOLDER_UNATTENDED,
        Some(HolderState::AtLeast) => REDLOCK_HOLDER_AT_LEAST,
    }
}

/// How many waiters the next functions describe: the first 100, in order.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_queue(info: Option<&redlock_info>) -> usize {
    info.map_or(0, |this| this.queue.len())
}

/// A waiter's machine, until `info` is freed; NULL past the last waiter.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_waiter_host(
    info: Option<&redlock_info>,
    index: usize,
) -> *const c_char {
    Terminated::lend(info.and_then(|this| Some(&this.queue.get(index)?.host)), None)
}

/// A waiter's process id; 0 past the last waiter.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_waiter_pid(info: Option<&redlock_info>, index: usize) -> i64 {
    info.and_then(|this| this.info.queue.get(index)).map_or(0, |waiter| waiter.pid.into())
}

/// A waiter's label, as redlock_info_holder_label gives a holder's.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_waiter_label(
    info: Option<&redlock_info>,
    index: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> *const c_char {
    Terminated::lend(info.and_then(|this| this.queue.get(index)?.label.as_ref()), len)
}

/// For how long a waiter has waited; -1 if that is not known, as for an upgrade or a
/// client of release 1.1, and past the last waiter.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_waiter_waited_ms(info: Option<&redlock_info>, index: usize) -> i64 {
    info.and_then(|this| this.info.queue.get(index)?.waited).map_or(-1, millis)
}

/// What a waiter waits for, exclusive or shared; REDLOCK_KIND_FREE past the last waiter.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_waiter_mode(
    info: Option<&redlock_info>,
    index: usize,
) -> redlock_kind {
    info.and_then(|this| this.info.queue.get(index)).map_or(Kind::Free, |waiter| waiter.mode).into()
}

#[unsafe(no_mangle)]
pub extern "C" fn redlock_info_free(info: Option<Box<redlock_info>>) {
    drop(info);
}
