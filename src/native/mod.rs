//! The host on sockets and threads, and the blocking API over it.

pub mod call;
pub mod client;
pub mod events;
mod file;
mod fork;
pub mod handle;
mod helper;
mod host;
mod lone;
pub mod persistent;
#[cfg(feature = "cli")]
pub mod probe;
mod queue;
mod runtime;
mod session;
mod socket;
mod system;
mod tls;
mod verifier;

pub use helper::THREAD_NAME;
