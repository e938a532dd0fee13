//! The rules' host on sockets and threads, and the blocking API over it.

pub mod call;
pub mod client;
mod cluster;
mod connection;
mod directory;
pub mod events;
mod fork;
pub mod handle;
mod helper;
mod host;
mod listener;
#[cfg(feature = "cli")]
pub mod probe;
mod runtime;
mod sentinel;
mod server;
mod session;
mod socket;
mod system;
mod tls;
mod url;

pub use helper::THREAD_NAME;
