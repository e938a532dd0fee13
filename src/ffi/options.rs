//! The options of an acquire.

use std::ffi::c_char;

use super::pointers::{bytes, bytes_or_empty, span};
use crate::error::{Error, Result};
use crate::rules::options::Options;
use crate::rules::size::Size;

/// Choices for an acquire, which copies what it needs. The setters cannot fail:
/// the acquire reports a bad value. Threads may share options that none changes.
pub struct redlock_options(Result<Options>);

impl redlock_options {
    pub(super) fn with<T>(
        this: Option<&Self>,
        work: impl FnOnce(&Options) -> Result<T>,
    ) -> Result<T> {
        match this {
            Some(this) => work(this.0.as_ref().map_err(Error::clone)?),
            None => work(&Options::new()),
        }
    }

    fn change(this: Option<&mut Self>, change: impl FnOnce(Options) -> Result<Options>) {
        if let Some(this) = this {
            this.0 = std::mem::replace(&mut this.0, Ok(Options::new())).and_then(change);
        }
    }
}

/// So that input past a limit is not copied.
fn within(size: Size, bytes: &[u8]) -> Result<&[u8]> {
    size.check(bytes.len()).map(|()| bytes)
}

/// No choices made: the hold is exclusive and ends at its ttl.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_options_new() -> Box<redlock_options> {
    Box::new(redlock_options(Ok(Options::new())))
}

/// Renews the lease in the background, a third of the way through each ttl.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_options_renew(options: Option<&mut redlock_options>) {
    redlock_options::change(options, |options| Ok(options.renew()));
}

/// Renews, but for no longer than this, which must be at least the ttl.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_options_max_hold(
    options: Option<&mut redlock_options>,
    max_hold_ms: i64,
) {
    redlock_options::change(
        options,
        |options| Ok(options.max_hold(span("max hold", max_hold_ms)?)),
    );
}

/// Keeps the name taken for this long from the acquire, even if its holder releases
/// it sooner or dies. The handle is still valid only for its ttl.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_options_at_least(
    options: Option<&mut redlock_options>,
    at_least_ms: i64,
) {
    redlock_options::change(options, |options| {
        Ok(options.at_least(span("at-least time", at_least_ms)?))
    });
}

/// Gives the lock a fence: a number that rises with each holder of the name.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_options_fence(options: Option<&mut redlock_options>) {
    redlock_options::change(options, |options| Ok(options.fence()));
}

/// Shares the lock with other shared holders, as readers do.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_options_shared(options: Option<&mut redlock_options>) {
    redlock_options::change(options, |options| Ok(options.shared()));
}

/// Shares the lock among at most `limit` holders, 1 to 1000000: a semaphore.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_options_limit(options: Option<&mut redlock_options>, limit: i64) {
    redlock_options::change(options, |options| Ok(options.limit(limit.try_into().unwrap_or(0))));
}

/// Takes this many of a semaphore's permits, all or none: 1 to 1000, and at most its limit.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_options_permits(options: Option<&mut redlock_options>, permits: i64) {
    redlock_options::change(
        options,
        |options| Ok(options.permits(permits.try_into().unwrap_or(0))),
    );
}

/// Lets this hold's limit differ from that of the present holders. While they
/// disagree, the lowest limit applies.
#[unsafe(no_mangle)]
pub extern "C" fn redlock_options_flexible_limit(options: Option<&mut redlock_options>) {
    redlock_options::change(options, |options| Ok(options.flexible_limit()));
}

/// Shows up to 256 bytes, and the time held, to whoever inspects the lock.
/// An empty label shows only the time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_options_label(
    options: Option<&mut redlock_options>,
    label: *const c_char,
    label_len: usize,
) {
    // SAFETY: the header asks for NULL or that many readable bytes.
    let label = unsafe { bytes_or_empty("label", label, label_len) };
    redlock_options::change(options, |options| Ok(options.label(within(Size::Label, label?)?)));
}

/// Stores this token instead of a random one. Exclusive holds only.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_options_token(
    options: Option<&mut redlock_options>,
    token: *const c_char,
    token_len: usize,
) {
    // SAFETY: the header asks for NULL or that many readable bytes.
    let token = unsafe { bytes("token", token, token_len) };
    redlock_options::change(options, |options| Ok(options.token(within(Size::Token, token?)?)));
}

/// Allows re-entry: if this owner already holds the name through this client,
/// the acquire succeeds at once, and the last release frees it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_options_owner(
    options: Option<&mut redlock_options>,
    owner: *const c_char,
    owner_len: usize,
) {
    // SAFETY: the header asks for NULL or that many readable bytes.
    let owner = unsafe { bytes("owner", owner, owner_len) };
    redlock_options::change(options, |options| Ok(options.owner(within(Size::Owner, owner?)?)));
}

/// Adds a name, up to 1000 in all. The acquire takes all of its names or none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn redlock_options_also(
    options: Option<&mut redlock_options>,
    name: *const c_char,
    name_len: usize,
) {
    // SAFETY: the header asks for NULL or that many readable bytes.
    let name = unsafe { bytes("name", name, name_len) };
    redlock_options::change(options, |options| Ok(options.also(within(Size::Name, name?)?)));
}

#[unsafe(no_mangle)]
pub extern "C" fn redlock_options_free(options: Option<Box<redlock_options>>) {
    drop(options);
}
