//! What the blocking lock and the asynchronous one share.

use std::sync::Arc;

use super::fork::Local;
use super::session::Session;
use crate::error::{Error, Result};
use crate::facade;
use crate::rules::hold::Hold;

/// A lock that only the process that acquired it may use.
pub struct Handle(Local<(facade::Lock, Arc<Session>)>);

impl Handle {
    pub fn new(lock: facade::Lock, session: &Arc<Session>) -> Self {
        Self(Local::new((lock, session.clone())))
    }

    pub fn get(&self) -> Result<&(facade::Lock, Arc<Session>)> {
        let why = "it belongs to the parent process";
        self.0.get().ok_or_else(|| Error::lost(self.frozen().name(), why))
    }

    pub fn local(&self) -> Result<&Arc<Hold>> {
        Ok(self.get()?.0.local())
    }

    /// For reading what takes no mutex, which a forked child may do too.
    pub fn frozen(&self) -> &Hold {
        self.0.frozen().0.local()
    }
}

/// The public methods that send nothing, for a lock that has a `handle`.
macro_rules! local_methods {
    () => {
        /// The name; of several, the first that was given.
        pub fn name(&self) -> &[u8] {
            self.handle.frozen().name()
        }

        /// The secret that releases, extends or [adopts](crate::Client::adopt) this lock.
        pub fn token(&self) -> &[u8] {
            self.handle.frozen().token()
        }

        /// The fence, if [`Options::fence`](crate::Options::fence) asked for one.
        pub fn fence(&self) -> Option<u64> {
            self.handle.frozen().fence()
        }

        /// Each name's whole Redis key with its present fence, sorted by key.
        /// A forked child gets none.
        pub fn keys(&self) -> Vec<crate::Key> {
            self.handle.local().map(|hold| hold.keys()).unwrap_or_default()
        }

        /// Whether it is now exclusive or shared, which does not say that it is
        /// [valid](Self::valid). A forked child gets [`Free`](crate::Kind::Free).
        pub fn kind(&self) -> crate::Kind {
            self.handle.local().map_or(crate::Kind::Free, |hold| hold.kind())
        }

        /// How long the lock may still be relied on; zero once lost or released.
        pub fn remaining(&self) -> std::time::Duration {
            self.handle.local().and_then(|hold| hold.remaining()).unwrap_or_default()
        }

        /// Fails with the reason if the lock is lost or released. It sends nothing.
        pub fn valid(&self) -> crate::Result<()> {
            self.handle.local()?.remaining().map(drop)
        }

        /// Stops renewal and lets the lock outlive this handle, which still works.
        pub fn detach(&self) {
            if let Ok(hold) = self.handle.local() {
                hold.detach();
            }
        }
    };
}

pub(super) use local_methods;
