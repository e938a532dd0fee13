//! From a URL to the nodes that it leads to.

use std::sync::Arc;

use super::cluster::Cluster;
use super::directory::{Directory, Source};
use super::endpoint::Access;
use super::node::Node;
use super::sentinel::Sentinel;
use super::server::Server;
use super::url::{Config, Login, Scheme};
use crate::host::{Address, Host};

pub enum Deployment {
    /// One server, or a quorum's.
    Fixed(Vec<Arc<Server>>),
    /// One node, whose masters change.
    Found(Arc<Directory>),
}

impl Deployment {
    /// It connects on first use.
    pub fn new(host: &Arc<dyn Host>, config: &Config) -> Self {
        let found = |source, check_role| {
            let access = Access { check_role, ..access(host, config, &config.hosts[0].1) };
            Self::Found(Directory::new(source, access, config))
        };
        let server = |(address, login): &(Address, Login)| {
            Server::new(address.clone(), access(host, config, login))
        };
        match &config.scheme {
            Scheme::Single | Scheme::Quorum => {
                Self::Fixed(config.hosts.iter().map(server).collect())
            }
            Scheme::Sentinel { master } => {
                found(Source::Sentinel(Sentinel::new(sentinels(host, config), master)), true)
            }
            Scheme::Cluster => {
                let seeds = config.hosts.iter().map(|(address, _)| address.clone());
                found(Source::Cluster(Cluster::new(seeds.collect())), false)
            }
        }
    }

    pub fn nodes(&self) -> Vec<Arc<dyn Node>> {
        match self {
            Self::Fixed(servers) => servers.iter().map(|server| server.clone() as _).collect(),
            Self::Found(directory) => vec![directory.clone()],
        }
    }
}

/// The listed hosts, as sentinels.
pub fn sentinels(host: &Arc<dyn Host>, config: &Config) -> Vec<Arc<Server>> {
    let access = Access { db: 0, ..access(host, config, &config.sentinel_login) };
    config.hosts.iter().map(|(address, _)| Server::new(address.clone(), access.clone())).collect()
}

fn access(host: &Arc<dyn Host>, config: &Config, login: &Login) -> Access {
    Access {
        host: host.clone(),
        login: login.clone(),
        db: config.db,
        tls: config.tls.clone(),
        replicas: config.settings.replicas,
        timeout: config.settings.timeout,
        check_role: false,
        reprieve: Arc::default(),
    }
}
