//! What an acquire asks for, once it is validated.

use std::sync::Arc;
use std::time::Duration;

use super::keys::Keys;
use super::options::Options;
use super::size::Size;
use crate::error::{Error, Result};
use crate::routing::settings::{MAX_TTL, MIN_TTL, Settings};

const MAX_LIMIT: u32 = 1_000_000;
/// Each permit is a member of a set, so this bounds the time of a script.
const MAX_PERMITS: u32 = 1000;

/// A ttl within the limits, in whole milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ttl(Duration);

impl Ttl {
    pub fn new(ttl: Duration, settings: &Settings) -> Result<Self> {
        if !(MIN_TTL..=MAX_TTL).contains(&ttl) {
            return Err(Error::invalid(format!(
                "the ttl is {ttl:?}; it must be 10 ms to 366 days"
            )));
        }
        match settings.restart_guard {
            Some(guard) if ttl > guard => Err(Error::invalid(format!(
                "the ttl of {ttl:?} is longer than restart_guard={guard:?}; \
                 shorten it and renew, or raise restart_guard"
            ))),
            _ => Ok(Self::nearest(ttl, settings)),
        }
    }

    pub fn nearest(ttl: Duration, settings: &Settings) -> Self {
        let ttl = ttl.min(settings.restart_guard.unwrap_or(MAX_TTL)).clamp(MIN_TTL, MAX_TTL);
        Self(Duration::from_millis(ttl.as_millis() as u64))
    }

    pub fn get(self) -> Duration {
        self.0
    }
}

/// How much of `ttl` a holder may rely on: all but 1% + 2 ms for clock drift.
pub fn validity(ttl: Duration) -> Duration {
    ttl.saturating_sub(ttl / 100 + Duration::from_millis(2))
}

/// Whole milliseconds, rounded up, as Redis takes a time.
pub fn millis(duration: Duration) -> u64 {
    duration.as_secs() * 1000 + u64::from(duration.subsec_nanos().div_ceil(1_000_000))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Exclusive,
    Shared(Share),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    /// 0 is none.
    pub limit: u32,
    pub permits: u32,
    pub flexible: bool,
}

impl Share {
    pub const READER: Self = Self { limit: 0, permits: 1, flexible: false };
}

impl Mode {
    fn new(options: &Options, settings: &Settings) -> Result<Self> {
        let Some(limit) = options.limit else {
            if options.permits.is_some() || options.flexible_limit {
                return Err(Error::invalid(
                    "permits and a flexible limit are for a semaphore; give its limit too",
                ));
            }
            return Ok(if options.shared { Self::Shared(Share::READER) } else { Self::Exclusive });
        };
        if settings.nodes > 1 {
            return Err(Error::invalid(
                "a quorum cannot keep a limit, since each majority counts other holders; \
                 use one server, Sentinel or Cluster for a semaphore",
            ));
        }
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(Error::invalid(format!("the limit must be 1 to {MAX_LIMIT}")));
        }
        let (permits, most) = (options.permits.unwrap_or(1), limit.min(MAX_PERMITS));
        if !(1..=most).contains(&permits) {
            return Err(Error::invalid(format!(
                "with a limit of {limit}, the permits must be 1 to {most}"
            )));
        }
        Ok(Self::Shared(Share { limit, permits, flexible: options.flexible_limit }))
    }

    /// Whether a hold in this mode gives all that one in `other` would.
    pub fn covers(self, other: Self) -> bool {
        match (self, other) {
            (Self::Exclusive, _) => true,
            (Self::Shared(_), Self::Exclusive) => false,
            (Self::Shared(held), Self::Shared(asked)) => {
                held.limit == asked.limit && held.permits >= asked.permits
            }
        }
    }
}

/// The values of a shared or a reserved lock are nobody's token.
pub fn check_token(token: &[u8]) -> Result<()> {
    if token.starts_with(b"redlock:shared:") || token.starts_with(b"redlock:next:") {
        return Err(Error::invalid("a token cannot start with redlock:shared: or redlock:next:"));
    }
    Size::Token.check(token.len())
}

/// For how long to renew, if at all.
fn renewal(options: &Options) -> Option<Duration> {
    options.renew.then(|| options.max_hold.unwrap_or(Duration::MAX))
}

/// The renewal of an adopted lock, whose other choices are already made.
pub fn renewal_after_adoption(options: &Options) -> Result<Option<Duration>> {
    let Options { token, owner, label, permits, also, at_least, .. } = options;
    let switched = options.fence || options.shared || options.flexible_limit;
    let given = token.is_some() || owner.is_some() || label.is_some() || permits.is_some();
    if switched || given || !also.is_empty() || !at_least.is_zero() {
        return Err(Error::invalid("adopt takes only the options renew and max hold"));
    }
    if let Some(max_hold) = options.max_hold.filter(|&max_hold| max_hold < MIN_TTL) {
        return Err(Error::invalid(format!(
            "the max hold is {max_hold:?}; it must be 10 ms or more"
        )));
    }
    Ok(renewal(options))
}

pub struct Want {
    /// The name that the handle reports.
    pub first: Arc<Keys>,
    /// Sorted and distinct: callers that all go in one order cannot deadlock.
    pub names: Vec<Arc<Keys>>,
    pub ttl: Ttl,
    pub at_least: Duration,
    pub mode: Mode,
    pub fence: bool,
    pub unattended: bool,
    pub renew_for: Option<Duration>,
    pub token: Option<Vec<u8>>,
    pub owner: Option<Vec<u8>>,
    pub label: Option<Arc<[u8]>>,
}

impl Want {
    pub fn new(settings: &Settings, name: &[u8], ttl: Duration, options: &Options) -> Result<Self> {
        Size::Names.check(options.also.len() + 1)?;
        let first = Arc::new(Keys::new(&settings.prefix, name)?);
        let mut names = vec![first.clone()];
        for name in &options.also {
            names.push(Arc::new(Keys::new(&settings.prefix, name)?));
        }
        names.sort_unstable();
        names.dedup();

        let ttl = Ttl::new(ttl, settings)?;
        if let Some(max_hold) = options.max_hold.filter(|&max_hold| max_hold < ttl.get()) {
            return Err(Error::invalid(format!(
                "the max hold of {max_hold:?} is shorter than the ttl of {:?}",
                ttl.get()
            )));
        }
        if options.at_least > MAX_TTL {
            return Err(Error::invalid("at least must be no more than 366 days"));
        }
        let mode = Mode::new(options, settings)?;
        if let Some(token) = &options.token {
            check_token(token)?;
            if options.shared {
                return Err(Error::invalid("a shared hold cannot take a token of the caller's"));
            }
        }
        if let Some(owner) = &options.owner {
            Size::Owner.check(owner.len())?;
        }
        Size::Label.check(options.label.as_ref().map_or(0, Vec::len))?;
        Ok(Self {
            first,
            names,
            ttl,
            at_least: options.at_least,
            mode,
            fence: options.fence,
            unattended: options.unattended,
            renew_for: renewal(options),
            token: options.token.clone(),
            owner: options.owner.clone(),
            label: options.label.as_deref().map(Arc::from),
        })
    }
}
