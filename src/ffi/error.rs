//! Statuses, errors and versions.

use std::ffi::c_char;

use super::pointers::Terminated;
use crate::error::{Error, ErrorKind};

/// How a call ended. The numbers never change; later releases may add more.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum redlock_status {
    REDLOCK_OK = 0,
    /// Someone else holds the lock, and the wait, if any, ran out.
    REDLOCK_BUSY = 1,
    /// The lock is not held by this handle any more. Stop the work it guards.
    REDLOCK_LOST = 2,
    /// Redis could not be reached or refused the request.
    REDLOCK_UNAVAILABLE = 3,
    /// An argument or the URL is wrong. Trying again will not help.
    REDLOCK_INVALID = 4,
    /// A defect in the library, or the system denied it a resource.
    REDLOCK_INTERNAL = 5,
    /// From redlock_call_wait only: the call is not done yet.
    REDLOCK_PENDING = 6,
}

impl From<ErrorKind> for redlock_status {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Busy => Self::REDLOCK_BUSY,
            ErrorKind::Lost => Self::REDLOCK_LOST,
            ErrorKind::Unavailable => Self::REDLOCK_UNAVAILABLE,
            ErrorKind::Invalid => Self::REDLOCK_INVALID,
            ErrorKind::Internal => Self::REDLOCK_INTERNAL,
        }
    }
}

#[repr(C)]
pub enum redlock_abi {
    /// This header's ABI version. It rises when a release adds to the ABI.
    REDLOCK_ABI_VERSION = 3,
}

/// Why a call failed. It never changes, so threads may share it.
pub struct redlock_error(Terminated);

impl redlock_error {
    pub(super) fn new(error: &Error) -> Self {
        Self(Terminated::new(error.to_string().as_bytes()))
    }
}

/// The library's release, such as "1.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn redlock_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The library's ABI version. It serves programs built for this one or a lower one.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_abi_version() -> u32 {
    redlock_abi::REDLOCK_ABI_VERSION as u32
}

/// One line of UTF-8 that names the cause and never contains a password. It
/// lasts until the error is freed. For NULL it is "".
#[unsafe(no_mangle)]
pub extern "C" fn redlock_error_message(error: Option<&redlock_error>) -> *const c_char {
    error.map_or(c"".as_ptr(), |error| Terminated::lend(Some(&error.0), None))
}

#[unsafe(no_mangle)]
pub extern "C" fn redlock_error_free(error: Option<Box<redlock_error>>) {
    drop(error);
}
