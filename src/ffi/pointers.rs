//! From C's arguments to Rust's values, and back.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::ptr;
use std::time::Duration;

use crate::error::{Error, Result};

fn null(what: &str) -> Error {
    Error::invalid(format!("`{what}` is NULL"))
}

pub fn required<T>(what: &str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| null(what))
}

/// Stores NULL through an out-pointer, and returns where the new object goes.
pub fn cleared<T>(out: Option<&mut MaybeUninit<Option<Box<T>>>>) -> Option<&mut Option<Box<T>>> {
    out.map(|out| out.write(None))
}

/// # Safety
/// `start` is NULL, or `len` bytes there stay readable and unchanged for `'a`.
pub unsafe fn bytes<'a>(what: &str, start: *const c_char, len: usize) -> Result<&'a [u8]> {
    if start.is_null() {
        return Err(null(what));
    }
    if isize::try_from(len).is_err() {
        return Err(Error::invalid(format!("the length of `{what}` is negative or far too large")));
    }
    // SAFETY: it is not NULL, and the caller vouches for the rest.
    Ok(unsafe { std::slice::from_raw_parts(start.cast(), len) })
}

/// Like [`bytes`], but with a length of 0 it may be NULL.
///
/// # Safety
/// As for [`bytes`].
pub unsafe fn bytes_or_empty<'a>(what: &str, start: *const c_char, len: usize) -> Result<&'a [u8]> {
    // SAFETY: the caller vouches for it.
    if len == 0 { Ok(&[]) } else { unsafe { bytes(what, start, len) } }
}

/// # Safety
/// `start` is NULL, or a C string that stays readable and unchanged for `'a`.
pub unsafe fn text<'a>(what: &str, start: *const c_char) -> Result<&'a str> {
    if start.is_null() {
        return Err(null(what));
    }
    // SAFETY: it is not NULL, and the caller vouches for the rest.
    let text = unsafe { CStr::from_ptr(start) }.to_str();
    text.map_err(|_| Error::invalid(format!("`{what}` is not UTF-8; %-encode other bytes")))
}

/// Bytes with a NUL after them, so that C can also print them as a string.
pub struct Terminated(Vec<u8>);

impl Terminated {
    pub fn new(bytes: &[u8]) -> Self {
        Self([bytes, &[0]].concat())
    }

    pub fn lend(this: Option<&Self>, len: Option<&mut MaybeUninit<usize>>) -> *const c_char {
        len.map(|len| len.write(this.map_or(0, |this| this.0.len() - 1)));
        this.map_or(ptr::null(), |this| this.0.as_ptr().cast())
    }
}

pub fn ttl(ms: i64) -> Result<Duration> {
    let ms = ms
        .try_into()
        .map_err(|_| Error::invalid(format!("the ttl is {ms}ms; it must be 10 ms to 366 days")))?;
    Ok(Duration::from_millis(ms))
}

pub fn span(what: &str, ms: i64) -> Result<Duration> {
    let ms = ms.try_into().map_err(|_| Error::invalid(format!("the {what} is negative")))?;
    Ok(Duration::from_millis(ms))
}

pub fn wait(ms: i64) -> Result<Duration> {
    match ms {
        -1 => Ok(Duration::MAX),
        0.. => Ok(Duration::from_millis(ms as u64)),
        _ => Err(Error::invalid(format!(
            "the wait is {ms}ms; it must be 0 or more, or -1 for no limit"
        ))),
    }
}

pub fn pid(number: i64) -> Result<u32> {
    number.try_into().map_err(|_| Error::invalid(format!("{number} is no process id")))
}

pub fn millis(duration: Duration) -> i64 {
    duration.as_millis() as i64
}
