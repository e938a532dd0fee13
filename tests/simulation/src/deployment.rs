//! The kinds of deployment, and what may happen to their servers.
//!
//! Each fault is over when its future ends, and stays inside docs/guarantees.md.

use std::time::Duration;

use crate::client::Client;
use crate::executor::{Clock, about, ms, now, one_in, pick, sleep};
use crate::model::cluster::{View, slot_of};
use crate::model::{Role, host_name};
use crate::world::{later, server, world};

const SHARDS: usize = 3;
const SENTINELS: [usize; 3] = [2, 3, 4];
/// In millionths.
const MAX_DRIFT: i64 = 3000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Single,
    /// A master and its replica behind one address, as with HAProxy.
    Proxied,
    Sentinel,
    Cluster,
    Quorum(usize),
}

/// Servers 0 and 1 are a master and its replica, and in a Cluster so are 2 and 3, and 4 and 5.
#[derive(Clone)]
pub struct Deployment {
    pub kind: Kind,
    pub url: String,
    pub servers: usize,
}

pub fn replica_of(master: usize) -> Role {
    Role::Replica { of: master, writable: false }
}

impl Deployment {
    /// `latency` is one way, and `options` are the URL's.
    pub fn new(kind: Kind, latency: Duration, options: &str) -> Self {
        let (scheme, groups, members, listed) = match kind {
            Kind::Single => ("redis", 1, 1, vec![0]),
            Kind::Proxied => ("redis", 1, 2, vec![]),
            Kind::Sentinel => ("redis+sentinel", 1, 5, SENTINELS.into()),
            Kind::Cluster => ("redis+cluster", SHARDS, 2, vec![0, 3]),
            Kind::Quorum(nodes) => ("redis+quorum", nodes, 1, Vec::from_iter(0..nodes)),
        };
        for group in 0..groups {
            // Expiries are replicated as absolute times, so a group shares its clock.
            let origin = Duration::from_secs(1_800_000_000) + about(0, 200);
            let clock = Clock { origin, drift: pick(&[MAX_DRIFT, 0, -MAX_DRIFT]) };
            let roles = [Role::Master, replica_of(group * members)].into_iter();
            for role in roles.chain([Role::Sentinel { master: 0, epoch: 0 }; 3]).take(members) {
                world(|world| world.add(clock, latency, role));
            }
        }
        for me in (0..2 * SHARDS).filter(|_| kind == Kind::Cluster) {
            let shards = (0..SHARDS).map(|shard| [2 * shard, 2 * shard + 1]).collect();
            server(me, |server| server.cluster = Some(View { me, shards, ..View::default() }));
        }
        let hosts = listed.into_iter().map(|node| host_name(node) + ":6379");
        let hosts =
            if kind == Kind::Proxied { "proxy".into() } else { Vec::from_iter(hosts).join(",") };
        let path = if kind == Kind::Sentinel { "/main" } else { "" };
        let query = if options.is_empty() { "" } else { "?" };
        let url = format!("{scheme}://{hosts}{path}{query}{options}");
        note!("{url}, {latency:.2?} away");
        Self { kind, url, servers: groups * members }
    }

    pub fn client(&self) -> Client {
        Client::open(&self.url)
    }

    /// How many servers each request goes to.
    pub fn voters(&self) -> usize {
        if let Kind::Quorum(nodes) = self.kind { nodes } else { 1 }
    }

    pub fn any_server(&self) -> usize {
        fastrand::usize(..self.servers)
    }

    /// Some master that has a replica, and that replica.
    pub fn any_pair(&self) -> (usize, usize) {
        let first = if self.kind == Kind::Cluster { 2 * fastrand::usize(..SHARDS) } else { 0 };
        let is_master = world(|world| world.role(first)) == Role::Master;
        if is_master { (first, first + 1) } else { (first + 1, first) }
    }

    /// From now on, each server serves that many requests a second.
    pub fn limit_speed(&self, speed: u32) {
        fault!("the servers slow down to {speed} requests a second");
        world(|world| world.machines.iter_mut().for_each(|machine| machine.speed = Some(speed)));
    }

    pub fn freeze(&self, node: usize, span: Duration) {
        fault!("s{node} freezes for {span:.1?}");
        world(|world| {
            let thaw = &mut world.machines[node].frozen_until;
            *thaw = (now() + span).max(*thaw);
        });
    }

    pub async fn restart(&self, node: usize, keeps_data: bool, away: Duration) {
        fault!(
            "s{node} dies, and after {away:.1?} restarts {}",
            if keeps_data { "with its data" } else { "empty" }
        );
        world(|world| world.crash(node));
        sleep(away).await;
        world(|world| world.restart(node, keeps_data));
    }

    /// Tells sentinels and Cluster nodes of a new master, each within `span`.
    pub fn announce(&self, master: usize, span: Duration) {
        let epoch = now().as_micros() as u64 + 1;
        for node in 0..self.servers {
            let delay =
                if node == master { ms(0) } else { span.mul_f64(0.5 + fastrand::f64() / 2.0) };
            later(now() + delay, move |world| {
                let server = &mut *world.machines[node].server.borrow_mut();
                if let Role::Sentinel { .. } = server.role {
                    server.role = Role::Sentinel { master, epoch };
                } else if let Some(view) = server.cluster.as_mut().filter(|_| node != master ^ 1) {
                    view.shards[master / 2] = [master, master ^ 1];
                }
            });
        }
    }

    fn demote(&self, node: usize, role: Role) {
        world(|world| world.set_role(node, role));
        server(node, |server| {
            if let Some(view) = &mut server.cluster {
                view.shards[node / 2] = [node ^ 1, node];
            }
        });
    }

    /// A replica that has fallen behind takes over. The old master is dead, or goes on serving.
    pub async fn fail_over(&self, (old, new): (usize, usize), dies: bool) {
        fault!("s{new} falls behind s{old}, which {}", if dies { "will die" } else { "serves on" });
        world(|world| world.machines[new].lags_until = now() + ms(60_000));
        sleep(about(1, 300)).await;
        if dies {
            world(|world| world.crash(old));
            sleep(about(50, 2000)).await;
        }
        note!("s{new} is promoted");
        world(|world| world.set_role(new, Role::Master));
        let spread = about(1, 500);
        self.announce(new, spread);
        sleep(spread + about(1, 1500)).await;
        note!("s{old} is a replica");
        if dies {
            world(|world| world.restart(old, false));
        }
        self.demote(old, replica_of(new));
        if self.kind == Kind::Sentinel {
            world(|world| world.close_all(|connection| connection.node == old));
        }
    }

    /// The master hands over to a replica that has all of its data. The news takes `span`.
    pub async fn switch_over(&self, (old, new): (usize, usize), writable: bool, span: Duration) {
        fault!("s{old} hands over to s{new}, which is known within {span:.1?}");
        world(|world| {
            world.set_role(new, replica_of(old));
            world.set_role(new, Role::Master);
        });
        self.demote(old, Role::Replica { of: new, writable });
        self.announce(new, span);
        sleep(span).await;
        world(|world| world.proxied = new);
        if self.kind == Kind::Proxied && one_in(2) {
            world(|world| world.close_all(|connection| connection.node == old));
        }
    }

    /// Moves the slot of `name` to another shard, key by key, as `redis-cli` does.
    pub async fn migrate(&self, name: &str) {
        let (slot, view) =
            (slot_of(name.as_bytes()), server(0, |s| s.cluster.clone()).expect("a Cluster"));
        let shard = (view.shard_of(slot) + fastrand::usize(1..SHARDS)) % SHARDS;
        let (from, to) = (view.shards[view.shard_of(slot)][0], view.shards[shard][0]);
        fault!("the slot of {name} moves from s{from} to s{to}");
        let edit = |node, change: &dyn Fn(&mut View)| {
            server(node, |s| s.cluster.iter_mut().for_each(change))
        };
        for node in [to, from] {
            edit(node, &|view| view.moving = Some((slot, shard)));
            sleep(about(0, 50)).await;
        }
        let in_slot =
            || server(from, |s| s.keys.names()).into_iter().filter(|key| slot_of(key) == slot);
        while let Some(key) = fastrand::choice(Vec::from_iter(in_slot())) {
            note!("{} moves", key.escape_ascii());
            let (entry, then) = server(from, |s| (s.keys.get(&key).cloned(), s.keys.began));
            server(from, |server| server.keys.put(&key, None));
            server(to, |server| {
                // MIGRATE sends the time left.
                let mut entry = entry.expect("the key was just listed");
                entry.expiry = entry.expiry.map(|at| (at - then).max(1) + server.keys.began);
                server.keys.put(&key, Some(entry));
            });
            world(|world| [from, to].map(|node| world.replicate(node, now())));
            sleep(about(0, 100)).await;
        }
        for node in [to, from].into_iter().chain(0..self.servers) {
            edit(node, &|view| {
                view.moving = None;
                view.moved.insert(slot, shard);
            });
            sleep(about(0, 20)).await;
        }
        // The guarantees leave out a failover before the replica has the keys.
        for replica in [from ^ 1, to ^ 1] {
            sleep(world(|w| w.machines[replica].lags_until).saturating_sub(now()) + ms(1)).await;
        }
    }
}
