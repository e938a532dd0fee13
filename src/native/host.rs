//! Gives the rules their Redis, clock, background work and entropy.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::cluster::Cluster;
use super::connection::{Access, Endpoint};
use super::directory::{Directory, Source};
use super::runtime::Runtime;
use super::sentinel::Sentinel;
use super::server::{Exchange, Server};
use super::system;
use super::url::{Address, Config, Deployment, Login};
use crate::lock::error::{Error, ErrorKind, Result};
use crate::lock::host::{Fault, FaultKind, Host, Job, JobId, Moment, Reply, Request};
use crate::lock::lobby::Lobby;

enum Nodes {
    /// One server, or a quorum's.
    Fixed(Vec<Arc<Server>>),
    /// One node, whose masters change.
    Found(Arc<Directory>),
}

pub struct NativeHost {
    runtime: &'static Runtime,
    nodes: Nodes,
}

impl NativeHost {
    pub fn new(runtime: &'static Runtime, config: &Config) -> Self {
        let access = |login: &Login, db| Access {
            login: login.clone(),
            db,
            tls: config.tls.clone(),
            replicas: config.replicas,
            timeout: config.settings.timeout,
        };
        let server =
            |address: &Address, access| Server::new(Endpoint { address: address.clone(), access });
        let found = |source| {
            Nodes::Found(Arc::new(Directory::new(source, access(&config.hosts[0].1, config.db))))
        };
        let hosts = config.hosts.iter();
        let nodes = match &config.deployment {
            Deployment::Single | Deployment::Quorum => Nodes::Fixed(
                hosts.map(|(address, login)| server(address, access(login, config.db))).collect(),
            ),
            Deployment::Sentinel { master } => {
                let sentinels =
                    hosts.map(|(address, _)| server(address, access(&config.sentinel_login, 0)));
                found(Source::Sentinel(Sentinel::new(sentinels.collect(), master.clone())))
            }
            Deployment::Cluster => found(Source::Cluster(Cluster::new(
                hosts.map(|(address, _)| address.clone()).collect(),
            ))),
        };
        Self { runtime, nodes }
    }

    /// Every server that takes locks, as of the last request.
    #[cfg(feature = "cli")]
    pub(super) fn masters(&self) -> Vec<Arc<Server>> {
        match &self.nodes {
            Nodes::Fixed(servers) => servers.clone(),
            Nodes::Found(directory) => {
                directory.masters().into_iter().map(|(_, server)| server).collect()
            }
        }
    }
}

impl Host for NativeHost {
    fn send<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Reply> {
        let Request { node, slot, command, limit, replicate_if } = request;
        let exchange =
            Exchange { command, deadline: Instant::now() + limit, replicate_if, asking: false };
        match &self.nodes {
            Nodes::Fixed(servers) => Box::pin(servers[node].send(exchange)),
            Nodes::Found(directory) => Box::pin(directory.send(slot, exchange)),
        }
    }

    fn listen(&self, node: usize, slot: u16, lobby: &Arc<Lobby>) {
        match &self.nodes {
            Nodes::Fixed(servers) => servers[node].listen(lobby),
            Nodes::Found(directory) => {
                directory.known(slot).iter().for_each(|server| server.listen(lobby))
            }
        }
    }

    fn shards(&self, _node: usize) -> Vec<u16> {
        match &self.nodes {
            Nodes::Fixed(_) => vec![0],
            Nodes::Found(directory) => {
                directory.masters().into_iter().map(|(slot, _)| slot).collect()
            }
        }
    }

    fn shard_of(&self, slot: u16) -> u16 {
        let Nodes::Found(directory) = &self.nodes else { return 0 };
        let Some(master) = directory.known(slot) else { return 0 };
        let mut masters = directory.masters().into_iter();
        masters.find(|(_, server)| Arc::ptr_eq(server, &master)).map_or(0, |(shard, _)| shard)
    }

    fn now(&self) -> Moment {
        system::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(duration))
    }

    fn schedule(&self, at: Moment, job: Job) -> JobId {
        self.runtime.schedule(at, job)
    }

    fn unschedule(&self, id: JobId) {
        self.runtime.unschedule(id);
    }

    fn finish(&self, job: Job) {
        self.runtime.finish(job);
    }

    fn random(&self) -> Result<u128> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| {
            Error::new(ErrorKind::Internal, format!("the system gave no random bytes: {error}"))
        })?;
        Ok(u128::from_ne_bytes(bytes))
    }
}

impl Fault {
    /// Sums up a discovery that failed at every host. The lock's request was not sent.
    pub(super) fn all(what: &str, faults: Vec<Self>) -> Self {
        let shared = |kind| faults.iter().all(|fault| fault.kind == kind);
        let kinds = [FaultKind::Misconfigured, FaultKind::Rejected, FaultKind::Moving];
        let kind = kinds.into_iter().find(|&kind| shared(kind)).unwrap_or(FaultKind::Unreachable);
        let causes: Vec<_> = faults.into_iter().map(|fault| fault.text).collect();
        Self::new(kind, format!("{what}: {}", causes.join("; ")))
    }
}
