//! What all the requests of one client share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::Semaphore;

use super::janitor::Janitor;
use super::keys::Keys;
use super::monitor::Monitor;
use super::pacer::Pacer;
use super::quorum::Quorum;
use super::releases::Releases;
use super::waiters::Waiters;
use super::want::millis;
use crate::error::Result;
use crate::host::{Host, Moment};
use crate::routing::{node::Node, settings::Settings};

/// At most this many acquire requests are under way, so that renewals and
/// releases never stand behind a flood of them.
const MAX_BIDS: usize = 512;

pub struct Context {
    pub settings: Settings,
    pub host: Arc<dyn Host>,
    pub quorum: Arc<Quorum>,
    pub janitor: Arc<Janitor>,
    pub releases: Arc<Releases>,
    pub pacer: Pacer,
    pub waiters: Arc<Waiters>,
    pub monitor: Arc<Monitor>,
    pub bid_permits: Semaphore,
    /// Until a script has run, `SET NX` might take a lock that we cannot release.
    pub scripts_work: AtomicBool,
    contended: [AtomicBool; 256],
    /// `pid@host`, the end of every id.
    pub origin: String,
}

/// A holder as ids name it.
pub fn origin(pid: u32, hostname: &str) -> String {
    let hostname: String = hostname.chars().filter(char::is_ascii_graphic).take(255).collect();
    format!("{pid}@{hostname}")
}

impl Context {
    pub fn new(
        host: Arc<dyn Host>,
        nodes: Vec<Arc<dyn Node>>,
        settings: Settings,
        origin: String,
    ) -> Result<Self> {
        let monitor = Arc::<Monitor>::default();
        Ok(Self {
            quorum: Arc::new(Quorum::new(host.clone(), nodes, monitor.clone())),
            janitor: Arc::new(Janitor::new(host.clone(), settings.timeout)),
            waiters: Arc::new(Waiters::new(host.clone(), !settings.sentinel)?),
            releases: Arc::default(),
            pacer: Pacer::default(),
            bid_permits: Semaphore::new(MAX_BIDS),
            scripts_work: AtomicBool::new(false),
            contended: [const { AtomicBool::new(false) }; 256],
            monitor,
            origin,
            settings,
            host,
        })
    }

    pub fn new_id(&self) -> Result<Vec<u8>> {
        let mut id = Vec::with_capacity(41 + self.origin.len());
        id.extend(b"redlock:");
        // `format!` would cost as much as the rest of an acquire.
        let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
        let random = self.host.random()?.to_be_bytes();
        id.extend(random.into_iter().flat_map(|byte| [byte >> 4, byte & 15].map(digit)));
        id.push(b':');
        id.extend(self.origin.as_bytes());
        Ok(id)
    }

    /// A guess at whether a name has waiters, by slot. It only saves round trips.
    pub fn contended(&self, keys: &Keys) -> &AtomicBool {
        &self.contended[usize::from(keys.slot) % self.contended.len()]
    }

    /// When a request that starts now must end.
    pub fn deadline(&self) -> Moment {
        self.host.now() + self.settings.timeout
    }

    /// The same, for a call that must not overtake this client's releases of a name.
    pub async fn deadline_after_releases(&self, keys: &Keys) -> Moment {
        let deadline = self.deadline();
        if let Some(end) = self.releases.end_of(keys.slot..=keys.slot) {
            Box::pin(self.host.by(deadline, end)).await;
        }
        deadline
    }

    /// The restart guard as the scripts take it.
    pub fn restart_guard(&self) -> Option<u64> {
        self.settings.restart_guard.map(millis)
    }
}
