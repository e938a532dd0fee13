//! Clients that outlast their users, for hosts that forget their objects between requests.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::Client;
use crate::error::Result;
use crate::host::{Moment, locked};
use crate::native::fork::PerProcess;
use crate::native::system::now;

/// A client that nobody has is closed after this long, or once this many are more recent.
const MAX_IDLE_TIME: Duration = Duration::from_secs(60);
const MAX_IDLE: usize = 16;

/// Whose calls get the same client.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    Process,
    Thread(usize),
}

impl Sharing {
    pub fn this_thread() -> Self {
        // SAFETY: it has no precondition. Unlike Rust's own id, it needs no thread-local.
        Self::Thread(unsafe { libc::pthread_self() } as _)
    }
}

/// By URL, each with when it was last asked for.
type Clients = BTreeMap<(Sharing, String), (Client, Moment)>;

static CLIENTS: PerProcess<Mutex<Clients>> = PerProcess::new();

/// The one client for this URL. Locks keep their connections even if it is closed.
pub fn client(url: &str, sharing: Sharing) -> Result<Client> {
    let (now, mut clients) = (now(), locked(CLIENTS.get_or_make(|| Ok(Mutex::default()))?));
    let (client, asked) = match clients.entry((sharing, url.to_owned())) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => new.insert((Client::open(url)?, now)),
    };
    *asked = now;
    let client = client.clone();

    let idle = clients.iter().filter(|(_, (client, _))| Arc::strong_count(&client.0) == 1);
    let mut idle = Vec::from_iter(idle.map(|(key, &(_, asked))| (now.saturating_sub(asked), key)));
    idle.sort();
    let mut ours = 0;
    let stale = idle.into_iter().filter(|&(unused, &(whose, _))| {
        ours += usize::from(whose == sharing);
        unused >= MAX_IDLE_TIME || (whose == sharing && ours > MAX_IDLE)
    });
    let stale = Vec::from_iter(stale.map(|(_, key)| key.clone()));
    // Closing may wait for clean-ups, so it comes after the lock is gone.
    let _closed = Vec::from_iter(stale.iter().map(|key| clients.remove(key)));
    drop(clients);
    Ok(client)
}
