//! A Redis Cluster of three masters.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::port::BUS_OFFSET;
use crate::{Config, Port, Proxy, Server, eventually, host_list};

const MASTERS: usize = 3;
const SLOTS: usize = 16_384;
const NODE_TIMEOUT: Duration = Duration::from_secs(3);

/// Three masters that share the slots evenly, and their replicas.
///
/// Starting takes 2 s, for which a new master refuses writes.
#[derive(Debug)]
pub struct Cluster {
    /// All nodes. The first three start as masters; node `i` replicates node `i % 3`.
    pub servers: Vec<Server>,
    ids: Vec<String>,
    /// When each node, by its port, last won an election.
    elected: Mutex<HashMap<u16, Instant>>,
}

impl Cluster {
    /// Starts a cluster with that many replicas for each master.
    pub fn start(replicas: usize) -> Self {
        Self::start_with(replicas, &Config::new())
    }

    /// The same, with every node configured by `config`.
    pub fn start_with(replicas: usize, config: &Config) -> Self {
        Self::start_with_each(replicas, |_| config.clone())
    }

    /// The same, with a configuration for each node's index.
    pub fn start_with_each(replicas: usize, config: impl Fn(usize) -> Config) -> Self {
        Self::unformed(replicas, config).form()
    }

    /// Starts three masters, each of which names its proxy as its address.
    pub fn start_behind_proxies() -> (Self, Vec<Proxy>) {
        let this = Self::unformed(0, |_| Config::new());
        let proxies: Vec<Proxy> = this.servers.iter().map(Proxy::start).collect();
        (this.announcing(proxies.iter().map(Proxy::port)), proxies)
    }

    /// Starts three masters, each of which names as its address a port where nothing listens.
    pub fn start_out_of_reach() -> (Self, Vec<Port>) {
        let ports: Vec<Port> = (0..MASTERS).map(|_| Port::reserve()).collect();
        (Self::unformed(0, |_| Config::new()).announcing(ports.iter().map(Port::number)), ports)
    }

    fn announcing(self, ports: impl Iterator<Item = u16>) -> Self {
        for (server, port) in self.servers.iter().zip(ports) {
            server.run(("CONFIG", "SET", "cluster-announce-bus-port", server.port() + BUS_OFFSET));
            server.run(("CONFIG", "SET", "cluster-announce-port", port));
            // Redis 6.2 reads these only at its start.
            server.run(("CONFIG", "REWRITE"));
            server.restart();
        }
        self.form()
    }

    fn unformed(replicas: usize, config: impl Fn(usize) -> Config) -> Self {
        let start = |index| {
            (config(index).line("cluster-enabled yes"))
                .line(format!("cluster-node-timeout {}", NODE_TIMEOUT.as_millis()))
                .line("cluster-replica-validity-factor 0")
                .line("cluster-allow-replica-migration no")
                .start()
        };
        let servers: Vec<Server> = (0..MASTERS * (1 + replicas)).map(start).collect();
        let ids = servers.iter().map(|server| server.query(("CLUSTER", "MYID"))).collect();
        Self { servers, ids, elected: Mutex::default() }
    }

    fn form(self) -> Self {
        for (index, server) in self.servers.iter().enumerate() {
            server.run(("CLUSTER", "SET-CONFIG-EPOCH", index + 1));
            if index < MASTERS {
                let slots: Vec<usize> =
                    (index * SLOTS / MASTERS..(index + 1) * SLOTS / MASTERS).collect();
                server.run(("CLUSTER", "ADDSLOTS", slots));
            }
            for earlier in &self.servers[..index] {
                server.run(("CLUSTER", "MEET", "127.0.0.1", earlier.port()));
            }
        }
        let replicas = || self.servers.iter().enumerate().skip(MASTERS);
        for (index, replica) in replicas() {
            eventually("the replica has met its master", || {
                replica
                    .try_query::<()>(("CLUSTER", "REPLICATE", &self.ids[index % MASTERS]))
                    .is_ok()
            });
        }
        for (index, replica) in replicas() {
            replica.await_sync(&self.servers[index % MASTERS]);
        }
        self.await_agreement();
        self
    }

    /// Adds a master with no slots, and returns it once all nodes agree.
    pub fn add_master(&mut self) -> &Server {
        let server = self.servers[0].config.start();
        server.run(("CLUSTER", "SET-CONFIG-EPOCH", self.servers.len() + 1));
        for earlier in &self.servers {
            server.run(("CLUSTER", "MEET", "127.0.0.1", earlier.port()));
        }
        self.ids.push(server.query(("CLUSTER", "MYID")));
        self.servers.push(server);
        self.await_agreement();
        &self.servers[self.servers.len() - 1]
    }

    /// `redis[s]+cluster://[:password@]host:port,...` of the first three nodes, with no options.
    pub fn url(&self) -> String {
        let config = &self.servers[0].config;
        format!(
            "{}+cluster://{}{}",
            config.scheme(),
            config.userinfo(),
            host_list(&self.servers[..MASTERS])
        )
    }

    /// The slot of `key`.
    pub fn slot(&self, key: impl AsRef<[u8]>) -> u16 {
        self.any().query(("CLUSTER", "KEYSLOT", key.as_ref()))
    }

    /// The master that serves `key`.
    pub fn master_of(&self, key: impl AsRef<[u8]>) -> &Server {
        self.owner(self.slot(key))
    }

    /// The master that serves `slot`.
    pub fn owner(&self, slot: u16) -> &Server {
        let nodes = view(self.any());
        let owner = nodes
            .iter()
            .find(|node| node.slots.iter().any(|&(first, last)| (first..=last).contains(&slot)));
        self.by_id(&owner.expect("every slot is served").id)
    }

    /// The nodes that serve slots.
    pub fn masters(&self) -> Vec<&Server> {
        view(self.any())
            .iter()
            .filter(|node| !node.slots.is_empty())
            .map(|node| self.by_id(&node.id))
            .collect()
    }

    /// A replica of `master`.
    pub fn replica_of(&self, master: &Server) -> &Server {
        let nodes = view(self.any());
        self.by_id(&nodes.iter().find(|node| node.master == self.id(master)).expect("a replica").id)
    }

    /// Starts to move `slot` to another master. Its keys have not moved yet.
    pub fn begin_migration(&self, slot: u16) -> Migration<'_> {
        let source = self.owner(slot);
        let target = self
            .masters()
            .into_iter()
            .find(|master| master.port() != source.port())
            .expect("another master");
        self.begin_migration_to(slot, target)
    }

    /// The same, to a master of the caller's choice.
    pub fn begin_migration_to<'a>(&'a self, slot: u16, target: &'a Server) -> Migration<'a> {
        let source = self.owner(slot);
        target.run(("CLUSTER", "SETSLOT", slot, "IMPORTING", self.id(source)));
        source.run(("CLUSTER", "SETSLOT", slot, "MIGRATING", self.id(target)));
        Migration { cluster: self, slot, source, target }
    }

    /// Moves `slot` with its keys to another master, and returns that one.
    pub fn migrate(&self, slot: u16) -> &Server {
        self.begin_migration(slot).finish()
    }

    /// Promotes a replica of `master` and returns it once all running nodes agree.
    ///
    /// A running master hands over without losing a write. A killed one is taken over.
    pub fn failover(&self, master: &Server) -> &Server {
        let replica = self.replica_of(master);
        if master.is_running() {
            replica.await_sync(master);
            self.elect(replica);
        } else {
            replica.run(("CLUSTER", "FAILOVER", "TAKEOVER"));
            eventually("the replica has taken over", || replica.is_master());
        }
        self.await_agreement();
        replica
    }

    fn elect(&self, replica: &Server) {
        let mut elected = self.elected.lock().expect("no failover has failed");
        // Redis holds no new election within four node timeouts of a node's last one. Asked
        // sooner, the node gives up, or counts its old votes and wins with a stale epoch.
        eventually("the replica may stand again", || {
            elected.get(&replica.port()).is_none_or(|last| last.elapsed() > NODE_TIMEOUT * 4)
        });
        replica.run(("CLUSTER", "FAILOVER"));
        eventually("the replica is elected", || replica.is_master());
        elected.insert(replica.port(), Instant::now());
    }

    /// Waits until all running nodes are up and see the same roles and slots.
    pub fn await_agreement(&self) {
        let running = || self.servers.iter().filter(|server| server.is_running());
        eventually("the cluster agrees", || {
            let first = view(self.any());
            first.len() == self.servers.len()
                && running().all(|server| {
                    server.query::<String>(("CLUSTER", "INFO")).contains("cluster_state:ok")
                        && view(server) == first
                })
        });
    }

    fn any(&self) -> &Server {
        self.servers.iter().find(|server| server.is_running()).expect("a running node")
    }

    fn id(&self, server: &Server) -> &str {
        &self.ids[self
            .servers
            .iter()
            .position(|node| node.port() == server.port())
            .expect("a node of this cluster")]
    }

    fn by_id(&self, id: &str) -> &Server {
        &self.servers
            [self.ids.iter().position(|known| known == id).expect("a node of this cluster")]
    }
}

/// A slot on its way from one master to another.
#[derive(Debug)]
pub struct Migration<'a> {
    cluster: &'a Cluster,
    slot: u16,
    /// The master that gives the slot away.
    pub source: &'a Server,
    /// The master that takes it.
    pub target: &'a Server,
}

impl<'a> Migration<'a> {
    /// Moves one key of the slot.
    pub fn move_key(&self, key: impl AsRef<[u8]>) {
        self.move_keys(&[key.as_ref().to_vec()]);
    }

    /// Moves the remaining keys, hands the slot over, and returns its new master.
    pub fn finish(self) -> &'a Server {
        eventually("the slot is empty", || {
            let keys: Vec<Vec<u8>> =
                self.source.query(("CLUSTER", "GETKEYSINSLOT", self.slot, 1000));
            if !keys.is_empty() {
                self.move_keys(&keys);
            }
            keys.is_empty()
        });
        for master in [self.target, self.source].into_iter().chain(self.cluster.masters()) {
            master.run(("CLUSTER", "SETSLOT", self.slot, "NODE", self.cluster.id(self.target)));
        }
        // The next move must start from the latest epoch, or gossip may undo it.
        self.cluster.await_agreement();
        self.target
    }

    fn move_keys(&self, keys: &[Vec<u8>]) {
        let auth = self.target.config.password.as_ref().map(|password| ("AUTH", password));
        self.source.run((
            "MIGRATE",
            "127.0.0.1",
            self.target.port(),
            "",
            0,
            10_000,
            auth,
            "KEYS",
            keys,
        ));
    }
}

/// A line of `CLUSTER NODES`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    id: String,
    master: String,
    slots: Vec<(u16, u16)>,
    /// Of a node that serves slots.
    epoch: Option<String>,
}

fn view(server: &Server) -> Vec<Node> {
    let range = |text: &&str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some((first.parse().ok()?, last.parse().ok()?))
    };
    let node = |line: &str| {
        let fields: Vec<&str> = line.split(' ').collect();
        let slots: Vec<_> = fields[8..].iter().filter_map(range).collect();
        let epoch = (!slots.is_empty()).then(|| fields[6].to_owned());
        Node { id: fields[0].to_owned(), master: fields[3].to_owned(), slots, epoch }
    };
    let text: String = server.query(("CLUSTER", "NODES"));
    let mut nodes: Vec<Node> =
        text.lines().filter(|line| !line.contains("handshake")).map(node).collect();
    nodes.sort();
    nodes
}
