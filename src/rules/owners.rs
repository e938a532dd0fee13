//! The leases that their owners may re-enter.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Notify;

use super::keys::Keys;
use super::lease::Lease;
use super::lease::handle::Handle;
use super::want::Want;
use crate::error::{Error, Result, quoted};
use crate::host::locked;

type OwnerAndName = (Vec<u8>, Arc<Keys>);

#[derive(Default)]
pub struct Owners(Mutex<BTreeMap<OwnerAndName, Weak<Ownership>>>);

impl Owners {
    pub fn ownership(self: &Arc<Self>, owner: &[u8], keys: &Arc<Keys>) -> Arc<Ownership> {
        let (key, mut all) = ((owner.to_vec(), keys.clone()), locked(&self.0));
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (owners, leases) = (self.clone(), Mutex::default());
            let new =
                Arc::new(Ownership { owners, key: key.clone(), leases, added: Notify::new() });
            all.insert(key, Arc::downgrade(&new));
            new
        })
    }
}

/// What one owner has of one name. It lasts while a lease or an acquire refers to it.
pub struct Ownership {
    owners: Arc<Owners>,
    key: OwnerAndName,
    /// Oldest first. Acquires that were granted a shared lock side by side have one each.
    leases: Mutex<Vec<Weak<Lease>>>,
    added: Notify,
}

impl Ownership {
    pub fn add(self: &Arc<Self>, lease: &Arc<Lease>) {
        lease.ownership.get_or_init(|| self.clone());
        locked(&self.leases).push(Arc::downgrade(lease));
        self.added.notify_waiters();
    }

    /// Enters the newest lease that is still held, if there is one.
    pub fn enter(&self, want: &Want) -> Result<Option<Handle>> {
        let held = {
            let mut leases = locked(&self.leases);
            leases.retain(|lease| lease.upgrade().is_some_and(|lease| lease.is_held()));
            leases.clone()
        };
        let Some(handle) = held.iter().rev().filter_map(Weak::upgrade).find_map(Handle::enter)
        else {
            return Ok(None);
        };
        let conflict = if !handle.mode().covers(want.mode) {
            "shared, and cannot re-enter it as exclusive, with another limit or with more permits"
        } else if want.fence && handle.fence() == 0 {
            "without a fence; ask for one in its first acquire"
        } else if want.token.as_ref().is_some_and(|token| token != handle.claim().token()) {
            "with another token"
        } else {
            return Ok(Some(handle));
        };
        let name = quoted(handle.claim().name());
        Err(Error::invalid(format!("this owner holds lock {name} {conflict}")))
    }

    /// Ends once another acquire of the owner has a lease that `want` can enter.
    pub async fn entered(&self, want: &Want) -> Handle {
        loop {
            let added = self.added.notified();
            if let Ok(Some(handle)) = self.enter(want) {
                return handle;
            }
            added.await;
        }
    }
}

impl Drop for Ownership {
    fn drop(&mut self) {
        let mut all = locked(&self.owners.0);
        if all.get(&self.key).is_some_and(|ownership| ownership.strong_count() == 0) {
            all.remove(&self.key);
        }
    }
}
