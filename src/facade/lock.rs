//! The operations on an acquired lock.

use std::sync::Arc;
use std::time::Duration;

use super::request::{Request, offered};
use crate::rules::hold::Hold;

/// Once its clones and requests are gone, it is released in the background, unless it is
/// detached.
#[derive(Clone)]
pub struct Lock(Arc<Hold>);

impl Lock {
    pub(super) fn new(hold: Hold) -> Self {
        Self(Arc::new(hold))
    }

    /// For what sends nothing: its name, token, fence and validity, and detaching it.
    pub fn local(&self) -> &Arc<Hold> {
        &self.0
    }

    pub fn check(&self) -> impl Request<()> + use<> {
        let hold = self.0.clone();
        async move { hold.check().await.map(offered) }
    }

    pub fn extend(&self, ttl: Duration) -> impl Request<()> + use<> {
        let hold = self.0.clone();
        async move { hold.extend(ttl).await.map(offered) }
    }

    /// It gives the lock's fence from then on. The wait counts from the first poll.
    pub fn upgrade(&self, wait: Duration) -> impl Request<Option<u64>> + use<> {
        let hold = self.0.clone();
        hold.clone().upgrade(wait).giving(move |()| hold.fence())
    }

    pub fn downgrade(&self) -> impl Request<()> + use<> {
        let hold = self.0.clone();
        async move { hold.downgrade().await.map(offered) }
    }

    pub fn release(&self) -> impl Request<()> + use<> {
        let hold = self.0.clone();
        async move { hold.release().await.map(offered) }
    }
}
