//! Distributed locks on Redis: fair, renewable and fenced.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! let client = redlock::Client::open("redis://127.0.0.1:6379")?;
//! let lock = client.acquire("order:42", Duration::from_secs(10), Duration::from_secs(2))?;
//! // ... the work that the lock guards ...
//! lock.release()?; // ErrorKind::Lost if the lock did not last
//! # Ok::<(), redlock::Error>(())
//! ```
//!
//! A [`Client`]'s calls block their thread. [`AsyncClient`] has the same ones to await.
//! The same locks are available to C, PHP, Go and JavaScript.

mod error;
mod facade;
mod host;
mod routing;
mod rules;

#[cfg(not(target_arch = "wasm32"))]
mod ffi;
#[cfg(not(target_arch = "wasm32"))]
mod native;
#[cfg(target_arch = "wasm32")]
mod wasm;

pub use error::{Error, ErrorKind, Result};
pub use rules::monitor::{Counters, Event, EventKind};
pub use rules::options::Options;
// For the `redlock` command alone: it is not part of the API, and may change.
#[cfg(all(feature = "cli", not(target_arch = "wasm32")))]
#[doc(hidden)]
pub use native::probe;
#[cfg(not(target_arch = "wasm32"))]
pub use {
    native::asynchronous::{AsyncClient, AsyncLock},
    native::blocking::{Acquiring, Client, List, Lock},
    rules::hold::Key,
    rules::inspect::{Holder, HolderState, Info, Kind, Waiter},
};
