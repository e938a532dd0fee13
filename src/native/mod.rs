//! The host on sockets and threads, and the two Rust APIs, which decide who polls the
//! [facade](crate::facade)'s requests. Each group of modules imports only from those after it.

pub mod asynchronous;
pub mod blocking;
#[cfg(feature = "cli")]
pub mod probe;

pub mod call;
mod handle;

pub mod session;

mod host;

mod helper;
mod socket;

mod exit;
mod file;
mod runtime;
mod tls;

mod crypto;
pub mod fork;
mod lone;
pub mod system;
mod verifier;

pub use helper::THREAD_NAME;
