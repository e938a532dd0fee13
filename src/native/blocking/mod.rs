//! The blocking API. Its callers drive their own requests, and the runtime with them.

mod client;
mod lock;

pub use client::{Acquiring, Client, List};
pub use lock::Lock;
