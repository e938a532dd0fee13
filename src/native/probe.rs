//! Raw commands on each server of a deployment, and what else only the command needs.
//! It is no part of the library's interface, and may change in any release.
#![allow(missing_docs)]

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use redis::{Cmd, FromRedisValue};

use super::blocking::Client;
use super::host::{Driver, NativeHost};
use super::runtime::Runtime;
use super::session::Sessions;
use crate::error::{Error, Outlook, Result};
use crate::host::{Address, Host};
use crate::routing::deployment::{Deployment, sentinels};
use crate::routing::endpoint::Access;
use crate::routing::fault::{Cause, Fault};
use crate::routing::node::{Node as _, Request};
use crate::routing::server::Server;
use crate::routing::url::{Config, Scheme};

/// Whether Redis was away, as opposed to refusing for good.
pub fn may_pass(error: &Error) -> bool {
    error.outlook != Outlook::Permanent
}

/// A client that waits for its releases whatever the URL says, since the command's exit
/// status tells how they went.
pub fn open_client(url: &str) -> Result<Client> {
    let mut config = Config::parse(url)?;
    config.settings.background_release = false;
    Sessions::new(config, Driver::Callers).map(Client)
}

/// What a URL says, and the servers that it leads to.
pub struct Probe {
    config: Config,
    host: NativeHost,
}

impl Probe {
    pub fn open(url: &str) -> Result<Self> {
        Ok(Self { config: Config::parse(url)?, host: NativeHost::new(Driver::Callers)? })
    }

    pub fn is_cluster(&self) -> bool {
        self.config.scheme == Scheme::Cluster
    }

    pub fn is_quorum(&self) -> bool {
        self.config.scheme == Scheme::Quorum
    }

    pub fn prefix(&self) -> &[u8] {
        &self.config.settings.prefix
    }

    pub fn replicas(&self) -> u32 {
        self.config.settings.replicas
    }

    pub fn restart_guard(&self) -> Option<Duration> {
        self.config.settings.restart_guard
    }

    pub fn timeout(&self) -> Duration {
        self.config.settings.timeout
    }

    pub fn is_unverified(&self) -> bool {
        self.config.tls.as_ref().is_some_and(|tls| tls.insecure)
    }

    /// The server that `master` names as its replica, reached as after a failover.
    pub fn replica(&self, master: &Node, host: &str, port: u16) -> Node {
        let address = self.config.address_map.resolve(Address::Tcp(host.to_owned(), port));
        let access = Access { check_role: false, ..master.server.endpoint.access.clone() };
        self.node(Server::new(address, access))
    }

    /// The master's name and the listed sentinels, under Sentinel.
    pub fn sentinels(&self) -> Option<(&str, Vec<Node>)> {
        let Scheme::Sentinel { master } = &self.config.scheme else { return None };
        let servers = sentinels(&self.host(), &self.config);
        Some((master, servers.into_iter().map(|server| self.node(server)).collect()))
    }

    /// The servers that locks are written to.
    pub fn masters(&self) -> Result<Vec<Node>> {
        let servers = match Deployment::new(&self.host(), &self.config) {
            Deployment::Fixed(servers) => servers,
            Deployment::Found(directory) => {
                // Any request makes it look for the masters.
                let (command, deadline) = (&redis::cmd("PING"), self.host().now() + self.timeout());
                let request = Request::query(command, deadline);
                match self.host.helper.runtime.block_on(directory.send(request)) {
                    Err(fault) if directory.masters().is_empty() => return Err(fault.into()),
                    _ => directory.masters().into_iter().map(|(_, server)| server).collect(),
                }
            }
        };
        Ok(servers.into_iter().map(|server| self.node(server)).collect())
    }

    fn host(&self) -> Arc<dyn Host> {
        Arc::new(self.host)
    }

    fn node(&self, server: Arc<Server>) -> Node {
        Node { server, runtime: self.host.helper.runtime }
    }
}

/// One server.
pub struct Node {
    server: Arc<Server>,
    runtime: &'static Runtime,
}

impl Node {
    pub fn address(&self) -> String {
        self.server.endpoint.address.to_string()
    }

    /// The same server, on a connection of its own.
    pub fn reconnected(&self) -> Self {
        let endpoint = &self.server.endpoint;
        Self { server: Server::new(endpoint.address.clone(), endpoint.access.clone()), ..*self }
    }

    /// Its host, as far as the address tells.
    pub fn machine(&self) -> String {
        match &self.server.endpoint.address {
            Address::Tcp(host, _) if !host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) => {
                host.clone()
            }
            _ => "localhost".to_owned(),
        }
    }

    /// Sends a command once, and follows no redirection.
    pub fn query<T: FromRedisValue>(&self, command: &Cmd) -> std::result::Result<T, Failed> {
        let value = self.runtime.block_on(self.server.query(command))?;
        let unexpected = |_| Fault {
            reply: Some(String::new()),
            ..self.server.endpoint.fault(Cause::Refused, "an unexpected reply")
        };
        Ok(T::from_redis_value(value).map_err(unexpected)?)
    }
}

/// A command that gave no value.
pub struct Failed {
    /// The server's own words, if it replied.
    pub refusal: Option<String>,
    /// What happened, for people to read.
    pub cause: String,
    /// What a user of locks would be told.
    pub error: Error,
    /// An ACL or the server's configuration forbids the command.
    pub denied: bool,
}

impl From<Fault> for Failed {
    fn from(fault: Fault) -> Self {
        let (refusal, cause) = (fault.reply.clone(), fault.text.clone());
        Self { refusal, cause, denied: fault.cause.is_denial(), error: fault.into() }
    }
}
