//! The asynchronous API. The helper thread drives its requests, on our own runtime's sockets
//! and timers. So they need no particular executor, and go on while the caller's is blocked.

mod client;
mod lock;

pub use client::AsyncClient;
pub use lock::AsyncLock;
