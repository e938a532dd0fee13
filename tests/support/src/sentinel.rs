//! A master and its replicas under Sentinel.

use std::collections::HashMap;

use crate::server::quoted;
use crate::{Config, Port, Replicated, Server, eventually, host_list};

const SENTINELS: usize = 3;

/// Three sentinels that watch one master and its replicas.
///
/// They fail over by themselves once the master has been silent for 5 s, which
/// a busy machine does not cause. [`Sentinel::set`] changes that.
#[derive(Debug)]
pub struct Sentinel {
    /// The sentinels, in the URL's order.
    pub sentinels: Vec<Server>,
    /// The data servers. The first starts as the master.
    pub servers: Vec<Server>,
}

impl Sentinel {
    /// The name under which the sentinels know the master.
    pub const NAME: &str = "locks";

    /// Starts a master with that many replicas, and the sentinels.
    pub fn start(replicas: usize) -> Self {
        Self::start_with(replicas, &Config::new(), &Config::new())
    }

    /// The same, with one configuration for the data servers and one for the
    /// sentinels, each with its own password. TLS is for both or neither.
    pub fn start_with(replicas: usize, data: &Config, sentinel: &Config) -> Self {
        let Replicated { master, replicas: mut servers } = Replicated::start_with(replicas, data);
        servers.insert(0, master);

        let name = Self::NAME;
        let mut shared = sentinel
            .clone()
            .line(format!("sentinel monitor {name} 127.0.0.1 {} 2", servers[0].port()))
            .line(format!("sentinel down-after-milliseconds {name} 5000"))
            .line(format!("sentinel failover-timeout {name} 3000"))
            .line(format!("sentinel parallel-syncs {name} 9"));
        shared.sentinel = true;
        if let Some(password) = &data.password {
            shared = shared.line(format!("sentinel auth-pass {name} {}", quoted(password)));
        }

        // Told of each other, they need not wait 2 s for the first gossip.
        let ports: Vec<Port> = (0..SENTINELS).map(|_| Port::reserve()).collect();
        let numbers: Vec<u16> = ports.iter().map(Port::number).collect();
        let start = |port: Port| {
            let mut config = shared.clone().line(format!("sentinel myid {:040}", port.number()));
            for peer in numbers.iter().filter(|&&peer| peer != port.number()) {
                config = config
                    .line(format!("sentinel known-sentinel {name} 127.0.0.1 {peer} {peer:040}"));
            }
            config.start_on(port).unwrap_or_else(|log| panic!("a sentinel did not start:\n{log}"))
        };
        Self { sentinels: ports.into_iter().map(start).collect(), servers }
    }

    /// `redis[s]+sentinel://[:password@]host:port,.../locks`, with no options.
    /// The password is that of the data servers.
    pub fn url(&self) -> String {
        let config = &self.servers[0].config;
        let hosts = host_list(&self.sentinels);
        format!("{}+sentinel://{}{hosts}/{}", config.scheme(), config.userinfo(), Self::NAME)
    }

    /// Changes a setting, such as `down-after-milliseconds`, on every sentinel.
    pub fn set(&self, option: &str, value: u32) {
        for sentinel in self.running() {
            sentinel.run(("SENTINEL", "SET", Self::NAME, option, value));
        }
    }

    /// The master, once all running sentinels agree on it.
    pub fn master(&self) -> &Server {
        self.await_master(|_| true)
    }

    /// The data servers other than the master.
    pub fn replicas(&self) -> Vec<&Server> {
        let master = self.master().port();
        self.servers.iter().filter(|server| server.port() != master).collect()
    }

    /// Waits until all running sentinels name a master other than `old`.
    pub fn await_failover(&self, old: &Server) -> &Server {
        self.await_master(|master| master.port() != old.port())
    }

    /// Orders a failover, and returns the new master once all running sentinels name it.
    ///
    /// An old master that is alive stays a master for several seconds more,
    /// until a sentinel or [`Server::follow`] demotes it.
    pub fn failover(&self) -> &Server {
        let old = self.master();
        let leader = self.running().next().expect("a running sentinel");
        eventually("a sentinel has promoted a replica", || {
            // Refused while one is under way, or until a replica is known to be fit.
            let idle = leader
                .query::<HashMap<String, String>>(("SENTINEL", "MASTER", Self::NAME))
                .get("flags")
                .is_some_and(|flags| !flags.contains("failover_in_progress"));
            let promoted = named_port(leader) != old.port();
            if idle && !promoted {
                let _ = leader.try_query::<()>(("SENTINEL", "FAILOVER", Self::NAME));
            }
            promoted
        });
        self.await_failover(old)
    }

    fn running(&self) -> impl Iterator<Item = &Server> {
        self.sentinels.iter().filter(|sentinel| sentinel.is_running())
    }

    fn await_master(&self, wanted: impl Fn(&Server) -> bool) -> &Server {
        let mut master = None;
        eventually("the sentinels agree on the master", || {
            let ports: Vec<u16> = self.running().map(named_port).collect();
            master =
                self.servers.iter().find(|server| ports.iter().all(|&port| port == server.port()));
            master.is_some_and(&wanted)
        });
        master.expect("just found")
    }
}

fn named_port(sentinel: &Server) -> u16 {
    sentinel.query::<(String, u16)>(("SENTINEL", "GET-MASTER-ADDR-BY-NAME", Sentinel::NAME)).1
}
