//! The operations that start from a name.

use std::sync::Arc;
use std::time::Duration;

use super::list::List;
use super::lock::Lock;
use super::request::{Request, offered};
use crate::error::Result;
use crate::rules::force::{Target, force_release};
use crate::rules::hold::Hold;
use crate::rules::inspect::{Info, inspect};
use crate::rules::list::Listing;
use crate::rules::locker::Locker;
use crate::rules::monitor::{Counters, Observer};
use crate::rules::options::Options;
use crate::rules::size::Size;

/// Its locks, lists and requests go on without it.
#[derive(Clone)]
pub struct Client(Arc<Locker>);

impl Client {
    pub fn new(locker: Locker) -> Self {
        Self(Arc::new(locker))
    }

    /// The wait counts from now.
    pub fn acquire(
        &self,
        name: &[u8],
        ttl: Duration,
        wait: Duration,
        options: &Options,
    ) -> Result<impl Request<Lock> + use<>> {
        Ok(Hold::acquire(&self.0, name, ttl, wait, options)?.giving(Lock::new))
    }

    pub fn adopt(
        &self,
        name: &[u8],
        token: &[u8],
        options: &Options,
    ) -> Result<impl Request<Lock> + use<>> {
        Ok(Hold::adopt(&self.0, name, token, options)?.giving(Lock::new))
    }

    pub fn inspect(&self, name: &[u8]) -> Result<impl Request<Info> + use<>> {
        let (locker, name) = (self.0.clone(), owned(name)?);
        Ok(async move { inspect(&locker, &name).await.map(offered) })
    }

    pub fn list(&self, prefix: &[u8], foreign: bool) -> List {
        List::new(Listing::new(&self.0, prefix, foreign))
    }

    pub fn force_release(&self, name: &[u8], foreign: bool) -> Result<impl Request<bool> + use<>> {
        let (locker, name) = (self.0.clone(), owned(name)?);
        Ok(
            async move { force_release(&locker, &name, Target::Lock { foreign }).await.map(offered) },
        )
    }

    pub fn force_release_holder(
        &self,
        name: &[u8],
        pid: u32,
        host: &str,
    ) -> Result<impl Request<bool> + use<>> {
        let (locker, name, host) = (self.0.clone(), owned(name)?, host.to_owned());
        Ok(async move {
            force_release(&locker, &name, Target::Holder { pid, host: &host }).await.map(offered)
        })
    }

    pub fn observe(&self, observer: Observer) {
        self.0.observe(observer);
    }

    pub fn counters(&self) -> Counters {
        self.0.counters()
    }

    /// Ends when the releases that are now under way in the background have, if there are any.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn end_of_releases(&self) -> Option<crate::host::Job> {
        self.0.end_of_releases()
    }

    /// Whether clean-ups are under way that a process should not exit before.
    pub fn is_tidying(&self) -> bool {
        self.0.is_tidying()
    }
}

/// A name past the limit is not copied.
fn owned(name: &[u8]) -> Result<Vec<u8>> {
    Size::Name.check(name.len()).map(|()| name.to_vec())
}
