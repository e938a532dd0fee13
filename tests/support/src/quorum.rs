//! Independent servers.

use crate::{Config, Server, host_list};

/// Servers that know nothing of each other.
#[derive(Debug)]
pub struct Quorum {
    /// The servers, in the URL's order.
    pub servers: Vec<Server>,
}

impl Quorum {
    /// Starts that many servers.
    pub fn start(servers: usize) -> Self {
        Self::start_with(servers, &Config::new())
    }

    /// The same, with every server configured by `config`.
    pub fn start_with(servers: usize, config: &Config) -> Self {
        Self { servers: (0..servers).map(|_| config.start()).collect() }
    }

    /// `redis[s]+quorum://[:password@]host:port,...`, with no options.
    pub fn url(&self) -> String {
        let config = &self.servers[0].config;
        format!("{}+quorum://{}{}", config.scheme(), config.userinfo(), host_list(&self.servers))
    }
}

/// The quorum URL of any addresses, such as those of proxies.
pub fn quorum_url(addresses: impl IntoIterator<Item = String>) -> String {
    format!("redis+quorum://{}", addresses.into_iter().collect::<Vec<_>>().join(","))
}
