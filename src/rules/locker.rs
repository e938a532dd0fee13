//! One client of one deployment, as the hosts see it.

use std::sync::Arc;

use super::context::{Context, origin};
use super::monitor::{Counters, Observer};
use super::owners::Owners;
use crate::error::Result;
use crate::host::Host;
use crate::routing::{deployment::Deployment, node::Node, settings::Settings, url::Config};

pub struct Locker {
    pub(super) context: Arc<Context>,
    pub(super) owners: Arc<Owners>,
}

impl Locker {
    /// Tokens will name `pid` and `hostname` as their holder.
    pub fn open(host: Arc<dyn Host>, config: &Config, pid: u32, hostname: &str) -> Result<Self> {
        let nodes = Deployment::new(&host, config).nodes();
        Self::new(host, nodes, config.settings.clone(), pid, hostname)
    }

    pub fn new(
        host: Arc<dyn Host>,
        nodes: Vec<Arc<dyn Node>>,
        settings: Settings,
        pid: u32,
        hostname: &str,
    ) -> Result<Self> {
        let context = Context::new(host, nodes, settings, origin(pid, hostname))?;
        Ok(Self { context: Arc::new(context), owners: Arc::default() })
    }

    pub fn counters(&self) -> Counters {
        self.context.monitor.counters()
    }

    pub fn observe(&self, observer: Observer) {
        self.context.monitor.observe(observer);
    }

    /// Ends when the releases that are now under way in the background have, if there are any.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn end_of_releases(&self) -> Option<crate::host::Job> {
        self.context.releases.end_of(0..=u16::MAX)
    }

    /// Whether clean-ups are under way that a process should not exit before.
    pub fn is_tidying(&self) -> bool {
        let Context { janitor, quorum, .. } = &*self.context;
        janitor.is_making_progress(|node| quorum.is_silent(node)) || quorum.has_stragglers()
    }
}
