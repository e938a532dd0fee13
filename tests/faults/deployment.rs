//! The servers of one scenario, and the clients' routes to them.

use testkit::{Cluster, Config, Proxy, Quorum, Sentinel, Server, eventually, quorum_url};

/// How many client processes a scenario runs at once.
pub const CLIENTS: usize = 3;

pub enum Servers {
    /// One server, or a quorum.
    Independent(Vec<Server>),
    Sentinel(Sentinel),
    Cluster(Cluster),
}

pub struct Deployment {
    pub servers: Servers,
    /// The proxies of each route, one for each server. Empty if clients connect directly.
    pub routes: Vec<Vec<Proxy>>,
    /// Each client's URL, with no options.
    pub urls: Vec<String>,
}

impl Deployment {
    pub fn server() -> Self {
        Self::independent(1, &Config::new())
    }

    pub fn durable_server() -> Self {
        Self::independent(1, &Config::new().line("appendonly yes").line("appendfsync always"))
    }

    pub fn quorum<const SERVERS: usize>() -> Self {
        Self::independent(SERVERS, &Config::new())
    }

    /// Each client has a route of its own, so that one can be cut off alone.
    fn independent(count: usize, config: &Config) -> Self {
        let Quorum { servers } = Quorum::start_with(count, config);
        let routes: Vec<Vec<Proxy>> =
            (0..CLIENTS).map(|_| servers.iter().map(Proxy::start).collect()).collect();
        let url = |route: &Vec<Proxy>| match &route[..] {
            [only] => only.url(),
            all => quorum_url(all.iter().map(Proxy::address)),
        };
        Self {
            urls: routes.iter().map(url).collect(),
            servers: Servers::Independent(servers),
            routes,
        }
    }

    /// A master with one replica.
    pub fn sentinel() -> Self {
        let group = Sentinel::start(1);
        Self {
            urls: vec![group.url(); CLIENTS],
            servers: Servers::Sentinel(group),
            routes: Vec::new(),
        }
    }

    /// Three masters with one replica each, which takes over only when told to.
    pub fn cluster() -> Self {
        let cluster =
            Cluster::start_with(1, &Config::new().line("cluster-replica-no-failover yes"));
        Self {
            urls: vec![cluster.url(); CLIENTS],
            servers: Servers::Cluster(cluster),
            routes: Vec::new(),
        }
    }

    /// Three masters, which send all clients through the same proxies.
    pub fn proxied_cluster() -> Self {
        let (cluster, proxies) = Cluster::start_behind_proxies();
        let url = format!(
            "redis+cluster://{}",
            proxies.iter().map(Proxy::address).collect::<Vec<_>>().join(",")
        );
        Self { urls: vec![url; CLIENTS], servers: Servers::Cluster(cluster), routes: vec![proxies] }
    }

    /// The servers that hold data.
    pub fn nodes(&self) -> &[Server] {
        match &self.servers {
            Servers::Independent(servers) => servers,
            Servers::Sentinel(group) => &group.servers,
            Servers::Cluster(cluster) => &cluster.servers,
        }
    }

    /// The master that holds `name`, and its replica.
    pub fn pair(&self, name: &str) -> (&Server, &Server) {
        match &self.servers {
            Servers::Independent(_) => panic!("independent servers have no replicas"),
            Servers::Sentinel(group) => (group.master(), group.replicas()[0]),
            Servers::Cluster(cluster) => {
                let master = cluster.master_of(name);
                (master, cluster.replica_of(master))
            }
        }
    }

    /// Promotes the replica of `master`.
    pub fn failover(&self, master: &Server) {
        match &self.servers {
            Servers::Independent(_) => panic!("independent servers have no replicas"),
            Servers::Sentinel(group) => group.failover(),
            Servers::Cluster(cluster) => cluster.failover(master),
        };
    }

    /// Brings a former master back, as the replica of its successor.
    pub fn rejoin(&self, old: &Server, new: &Server) {
        if !old.is_running() {
            old.restart();
            // A sentinel may have saved its settings while it was cut off.
            old.heal_replication();
        }
        if let Servers::Cluster(cluster) = &self.servers {
            eventually("the old master has stepped down", || !old.is_master());
            old.await_sync(new);
            cluster.await_agreement();
        } else {
            // The sentinels would do this themselves, but only after 8 s.
            old.follow(new);
        }
    }
}
