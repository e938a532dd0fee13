//! What a claim asks for, and how a queue's entry says it.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use crate::rules::keys::Keys;
use crate::rules::want::{Mode, Share, Ttl, millis};

/// An entry's fields are parted by spaces.
const LABEL_ESCAPES: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// One upgrade of a share. Its mark in Redis keeps the hold exclusive.
#[derive(Clone)]
pub struct Upgrade {
    pub share: Share,
    pub mark: Vec<u8>,
}

impl Upgrade {
    pub fn new(share: Share, random: u128) -> Self {
        Self { share, mark: format!("{} {} {random:x}", share.limit, share.permits).into_bytes() }
    }
}

/// What stays the same through all of a claim's requests.
#[derive(Clone)]
pub struct Terms {
    pub keys: Arc<Keys>,
    pub mode: Mode,
    /// The lock's value, if that must stay the same when the id changes.
    pub token: Option<Vec<u8>>,
    pub label: Option<Arc<[u8]>>,
    /// For how long its grant keeps the name taken.
    pub at_least: Duration,
    /// It has an at-least time, or gets one once its hold has all of its names.
    pub promises: bool,
    pub fence: bool,
    /// No process is going to keep the lock.
    pub unattended: bool,
    /// Its id names the process that acquired the lock, and not this one.
    pub adopted: bool,
    /// It is not a hold of its own, but the upgrade of one with the same id.
    pub upgrade: Option<Upgrade>,
    /// Its waiter's number; 0 if it never waits.
    pub waiter: u64,
    /// The ttl with which anyone's release may hand it the lock.
    pub hand_over: Option<Ttl>,
}

impl Terms {
    pub fn new(
        keys: Arc<Keys>,
        mode: Mode,
        token: Option<&[u8]>,
        label: Option<Arc<[u8]>>,
    ) -> Self {
        Self {
            keys,
            mode,
            token: token.map(<[u8]>::to_vec),
            label,
            at_least: Duration::ZERO,
            promises: false,
            fence: false,
            unattended: false,
            adopted: false,
            upgrade: None,
            waiter: 0,
            hand_over: None,
        }
    }

    /// Whether it has a line in the lock's `notes`.
    pub fn is_noted(&self) -> bool {
        let flexible = matches!(self.mode, Mode::Shared(Share { flexible: true, .. }));
        self.label.is_some() || flexible || self.promises || self.unattended || self.adopted
    }

    /// Whether its entry in the queue says all that a grant must write.
    pub fn fits_in_entry(&self, id: &[u8]) -> bool {
        let is_simple = self.mode == Mode::Exclusive
            && self.upgrade.is_none()
            && self.token.as_ref().is_none_or(|token| token == id);
        is_simple && !self.fence && !self.unattended && self.at_least.is_zero()
    }

    /// As waiter.lua parses it.
    pub fn entry(&self, client: &str, id: &[u8]) -> Vec<u8> {
        let asks = |ttl: Ttl| format!("h{}", millis(ttl.get()));
        let (mode, flags) = match self.mode {
            Mode::Exclusive if self.upgrade.is_some() => ("x".into(), "u".into()),
            Mode::Exclusive => ("x".into(), self.hand_over.map(asks).unwrap_or_default()),
            Mode::Shared(Share { limit, permits, flexible }) => {
                (limit.to_string(), format!("p{permits}{}", if flexible { "f" } else { "" }))
            }
        };
        let mut entry = format!("{mode} {client} {} +t{flags} ", self.waiter);
        if let Some(label) = &self.label {
            entry += &format!("={} ", percent_encode(label, LABEL_ESCAPES));
        }
        [entry.as_bytes(), id].concat()
    }
}
