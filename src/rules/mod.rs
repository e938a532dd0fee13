//! The lock rules: plain `async fn`s over [`crate::routing::node::Node`]. They own no socket,
//! thread, clock or entropy, so the same code runs natively and in WebAssembly.
//!
//! An acquire goes from [`hold`] (all of its names) through [`acquire`] (waiting for one)
//! and [`claim`] (the requests) to `scripts/acquire.lua`. Each group of modules below
//! imports only from the groups after it.

pub mod hold;

pub mod force;
pub mod list;
mod names;

pub mod inspect;

pub mod locker;

mod owners;

mod lease;

mod adopt;

mod acquire;

mod deadlines;
mod standing;

mod claim;

mod context;

mod janitor;
mod pacer;
mod quorum;
mod releases;
mod waiters;

mod member;
pub mod monitor;

mod reply;
mod script;
mod votes;
mod want;

mod keys;
pub mod offer;
pub mod options;

pub mod size;
