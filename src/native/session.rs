//! What one client has in one process, shared with its locks and calls.

use std::fmt;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_util::FutureExt;

use super::fork::PerProcess;
use super::helper::Helper;
use super::host::{Driver, NativeHost};
use super::runtime::catch_up;
use super::system::now;
use crate::error::Result;
use crate::facade::{self, Request};
use crate::routing::url::Config;
use crate::rules::locker::Locker;
use crate::rules::monitor::Counters;

/// The longest that closing waits for clean-ups.
const MAX_SETTLE: Duration = Duration::from_millis(500);

/// A client's URL, and the session that each process makes from it on first use.
pub struct Sessions {
    config: Config,
    driver: Driver,
    session: PerProcess<Arc<Session>>,
}

impl Sessions {
    pub(super) fn open(url: &str, driver: Driver) -> Result<Arc<Self>> {
        Self::new(Config::parse(url)?, driver)
    }

    pub(super) fn new(config: Config, driver: Driver) -> Result<Arc<Self>> {
        if let Some(tls) = &config.tls {
            tls.connector()?;
        }
        Ok(Arc::new(Self { config, driver, session: PerProcess::new() }))
    }

    pub fn get(&self) -> Result<&Arc<Session>> {
        self.session.get_or_make(|| Session::new(&self.config, self.driver))
    }

    pub fn counters(&self) -> Counters {
        self.session.get().map(|session| session.client.counters()).unwrap_or_default()
    }

    pub fn settle(&self) {
        self.session.get().inspect(|session| session.settle());
    }

    pub(super) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts =
            Vec::from_iter(self.config.hosts.iter().map(|(address, _)| address.to_string()));
        f.debug_struct(name).field("hosts", &hosts).finish_non_exhaustive()
    }
}

pub struct Session {
    pub client: facade::Client,
    timeout: Duration,
    /// Declared last, so that it is dropped once the client is gone.
    close: Close,
}

impl Session {
    fn new(config: &Config, driver: Driver) -> Result<Arc<Self>> {
        let (host, hostname) = (NativeHost::new(driver)?, gethostname::gethostname());
        let pid = std::process::id();
        let locker = Locker::open(Arc::new(host), config, pid, &hostname.to_string_lossy())?;
        let timeout = config.settings.timeout;
        Ok(Arc::new(Self { client: facade::Client::new(locker), timeout, close: Close(host) }))
    }

    pub(super) fn helper(&self) -> &'static Helper {
        self.close.0.helper
    }

    /// Runs a request on this thread, to its end.
    pub(super) fn block_on<T: 'static>(&self, request: impl Request<T>) -> Result<T> {
        self.helper().runtime.block_on(request)?.accept()
    }

    /// Finishes the releases that are under way, and gives the helper thread time to release
    /// what cancelled calls left, since the process may exit next.
    fn settle(&self) {
        if let Some(end) = self.client.end_of_releases() {
            // This thread must not need the runtime: it may have been interrupted inside it.
            let (sender, ended) = mpsc::channel();
            self.helper().schedule(now(), Box::pin(end.map(move |()| _ = sender.send(()))));
            let _ = ended.recv_timeout(self.timeout);
        }
        let deadline = now() + MAX_SETTLE.min(self.timeout);
        while self.client.is_tidying() && now() < deadline {
            std::thread::sleep(Duration::from_micros(500));
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.close.0.driver == Driver::Callers {
            self.settle();
        }
    }
}

/// Sockets belong to tasks, which end only when the runtime is next driven.
struct Close(NativeHost);

impl Drop for Close {
    fn drop(&mut self) {
        let NativeHost { helper, driver } = self.0;
        match driver {
            Driver::Callers => helper.runtime.block_on(catch_up()),
            Driver::Helper => drop(helper.schedule(now(), Box::pin(catch_up()))),
        }
    }
}
