//! TLS, Sentinel, Cluster, replicas, quorum and the restart guard, on real servers.

mod addresses;
mod ciphers;
mod cluster;
mod common;
mod features;
mod gave_up;
mod limits;
mod overload;
mod passwords;
mod quorum;
mod replicas;
mod restart_guard;
mod sentinel;
mod services;
mod stale;
mod tls;
