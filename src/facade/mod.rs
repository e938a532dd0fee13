//! The one asynchronous client and lock, on any host. The Rust APIs, the C ABI and the wasm
//! exports convert types, and decide who polls a [`Request`]. They add no operation.
//!
//! The operations are the methods of [`Client`], [`Lock`] and [`List`] that give a request.
//! Bad arguments are refused at once, and nothing is sent until the request is polled.

mod client;
mod list;
mod lock;
mod outcome;
mod request;

pub use client::Client;
pub use list::List;
pub use lock::Lock;
pub use outcome::Outcome;
pub use request::Request;
