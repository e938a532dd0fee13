//! A master with replicas, and the replication link of any server.

use crate::{Config, Server, eventually};

/// A master and its replicas, with nothing to fail them over.
#[derive(Debug)]
pub struct Replicated {
    /// The master.
    pub master: Server,
    /// The replicas, in sync when `start` returns.
    pub replicas: Vec<Server>,
}

impl Replicated {
    /// Starts a master with that many replicas.
    pub fn start(replicas: usize) -> Self {
        Self::start_with(replicas, &Config::new())
    }

    /// The same, with every server configured by `config`.
    pub fn start_with(replicas: usize, config: &Config) -> Self {
        let master = config.start();
        let replicas: Vec<Server> = (0..replicas).map(|_| config.start()).collect();
        for replica in &replicas {
            replica.follow(&master);
        }
        Self { master, replicas }
    }

    /// The master's URL, with no options.
    pub fn url(&self) -> String {
        self.master.url()
    }
}

impl Server {
    /// Makes it a replica of `master`, and waits until it is in sync.
    pub fn follow(&self, master: &Server) {
        self.run(("REPLICAOF", "127.0.0.1", master.port()));
        self.await_sync(master);
    }

    /// Makes it a master.
    pub fn promote(&self) {
        self.run(("REPLICAOF", "NO", "ONE"));
    }

    /// Waits until it replicates `master` and has all that was written before the call.
    pub fn await_sync(&self, master: &Server) {
        let offset = |server: &Server| server.info("master_repl_offset")?.parse::<u64>().ok();
        let written = offset(master);
        eventually("the replica is in sync", || self.replicates(master) && offset(self) >= written);
    }

    /// Whether its link to `master` is up.
    pub fn replicates(&self, master: &Server) -> bool {
        self.info("master_port") == Some(master.port().to_string())
            && self.info("master_link_status").is_some_and(|status| status == "up")
    }

    /// Cuts this replica off from its master, and from nobody else.
    pub fn cut_replication(&self) {
        self.run(("CONFIG", "SET", "masteruser", "nobody"));
        self.run(("CONFIG", "SET", "masterauth", "wrong"));
        self.run(("CLIENT", "KILL", "TYPE", "master"));
    }

    /// Lets it reconnect to its master, which it tries once a second.
    pub fn heal_replication(&self) {
        self.run(("CONFIG", "SET", "masteruser", ""));
        self.run(("CONFIG", "SET", "masterauth", self.config.password.as_deref().unwrap_or("")));
    }
}
