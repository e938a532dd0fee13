//! The choices that a caller makes for an acquire.

use std::fmt;
use std::time::Duration;

/// Choices for one acquire. With none, the hold is exclusive and ends at its ttl.
/// The acquire validates them.
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(super) renew: bool,
    pub(super) max_hold: Option<Duration>,
    pub(super) at_least: Duration,
    pub(super) fence: bool,
    pub(super) shared: bool,
    pub(super) limit: Option<u32>,
    pub(super) flexible_limit: bool,
    pub(super) permits: Option<u32>,
    pub(super) token: Option<Vec<u8>>,
    pub(super) owner: Option<Vec<u8>>,
    pub(super) label: Option<Vec<u8>>,
    pub(crate) unattended: bool,
    pub(super) also: Vec<Vec<u8>>,
}

/// It leaves out the token, which is a secret.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("renew", &self.renew)
            .field("max_hold", &self.max_hold)
            .field("at_least", &self.at_least)
            .field("fence", &self.fence)
            .field("shared", &self.shared)
            .field("limit", &self.limit)
            .field("flexible_limit", &self.flexible_limit)
            .field("permits", &self.permits)
            .field("owner", &self.owner)
            .field("label", &self.label)
            .field("also", &self.also)
            .finish_non_exhaustive()
    }
}

impl Options {
    /// No choices made.
    pub fn new() -> Self {
        Self::default()
    }

    /// Renews the lease in the background, a third of the way through each ttl.
    pub fn renew(self) -> Self {
        Self { renew: true, ..self }
    }

    /// Renews, but for no longer than this, which must be at least the ttl.
    pub fn max_hold(self, max_hold: Duration) -> Self {
        Self { max_hold: Some(max_hold), ..self.renew() }
    }

    /// Keeps the name taken for this long from the acquire, even if its holder releases
    /// it sooner or dies. The handle is still valid only for its ttl.
    pub fn at_least(self, at_least: Duration) -> Self {
        Self { at_least, ..self }
    }

    /// Gives the lock a fence: a number that rises with each holder of the name.
    pub fn fence(self) -> Self {
        Self { fence: true, ..self }
    }

    /// Shares the lock with other shared holders, as readers do.
    pub fn shared(self) -> Self {
        Self { shared: true, ..self }
    }

    /// Shares the lock among at most `limit` holders: a semaphore.
    pub fn limit(self, limit: u32) -> Self {
        Self { limit: Some(limit), ..self.shared() }
    }

    /// Takes this many of a semaphore's permits, all or none: 1 to 1000, and at most its limit.
    pub fn permits(self, permits: u32) -> Self {
        Self { permits: Some(permits), ..self }
    }

    /// Lets this hold's limit differ from that of the present holders. While they
    /// disagree, the lowest limit applies.
    pub fn flexible_limit(self) -> Self {
        Self { flexible_limit: true, ..self }
    }

    /// Shows up to 256 bytes, and the time held, to whoever inspects the lock.
    /// An empty label shows only the time.
    pub fn label(self, label: impl AsRef<[u8]>) -> Self {
        Self { label: Some(label.as_ref().to_vec()), ..self }
    }

    /// Stores this token instead of a random one. Exclusive holds only.
    pub fn token(self, token: impl AsRef<[u8]>) -> Self {
        Self { token: Some(token.as_ref().to_vec()), ..self }
    }

    /// Allows re-entry: if this owner already holds the name through this
    /// client, the acquire succeeds at once, and the last release frees it.
    pub fn owner(self, owner: impl AsRef<[u8]>) -> Self {
        Self { owner: Some(owner.as_ref().to_vec()), ..self }
    }

    /// For the `redlock` command alone: it is not part of the API, and may change. Inspection
    /// shows that no process keeps the lock. An adoption stays within the lock's ttl, and
    /// honours its at-least time.
    #[cfg(feature = "cli")]
    #[doc(hidden)]
    pub fn unattended(self) -> Self {
        Self { unattended: true, ..self }
    }

    /// Adds a name. The acquire takes all of its names or none.
    pub fn also(mut self, name: impl AsRef<[u8]>) -> Self {
        self.also.push(name.as_ref().to_vec());
        self
    }
}
