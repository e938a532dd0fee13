//! Which server to ask, and how: the URL, logging in, Sentinel, Cluster, `WAIT`,
//! subscriptions and reconnecting. It stands on [`crate::host`] alone.
//!
//! The rules see only [`node::Node`]. A request goes from there through
//! [`directory`] (if the master must be found) and [`server`] to a [`connection`] of its [`pool`].

mod cluster;
mod connection;
pub mod deployment;
mod directory;
pub mod endpoint;
pub mod fault;
pub mod node;
mod password;
mod pool;
mod sentinel;
pub mod server;
pub mod settings;
pub mod subscription;
pub mod url;
mod wait;
