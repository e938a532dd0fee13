//! The faults. Each one heals before it returns.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use testkit::{Proxy, Server, Then};

use crate::deployment::{Deployment, Servers};
use crate::fleet::ClientProcess;
use crate::worker::{PREFIX, QUICK, SLOW};

/// The dice of one sequence of faults.
pub struct Dice {
    pub rng: Rng,
    /// The ttl of the locks that are held for long.
    pub ttl: Duration,
}

impl Dice {
    /// Lets a fault last: often less than any ttl, sometimes more than all.
    fn linger(&mut self) {
        let longest = if self.rng.u32(..3) == 0 { self.ttl * 3 / 2 } else { self.ttl / 3 };
        sleep(longest.mul_f32(0.1 + 0.9 * self.rng.f32()));
    }

    /// At least one of `all`, and possibly all.
    fn some<'a, T>(&mut self, all: &'a [T]) -> Vec<&'a T> {
        let mut chosen: Vec<&T> = all.iter().collect();
        self.rng.shuffle(&mut chosen);
        chosen.truncate(self.rng.usize(1..=all.len()));
        chosen
    }

    fn one<'a, T>(&mut self, all: &'a [T]) -> &'a T {
        &all[self.rng.usize(..all.len())]
    }
}

#[derive(Clone, Copy, Debug)]
pub enum ClientFault {
    KillClient,
    FreezeClient,
}

impl ClientFault {
    pub const ALL: [Self; 2] = [Self::KillClient, Self::FreezeClient];

    pub fn inject(self, clients: &mut [ClientProcess], dice: &mut Dice) {
        let client = &mut clients[dice.rng.usize(..clients.len())];
        match self {
            Self::KillClient => client.replace(dice.rng.u64(..)),
            Self::FreezeClient => {
                client.process.freeze();
                dice.linger();
                client.process.thaw();
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum NetworkFault {
    Partition,
    Delay,
    CutConnections,
    DropRequest(Then),
    DropReply(Then),
    LateRequest,
}

impl NetworkFault {
    pub const ALL: [Self; 8] = [
        Self::Partition,
        Self::Delay,
        Self::CutConnections,
        Self::DropRequest(Then::Close),
        Self::DropRequest(Then::Silence),
        Self::DropReply(Then::Close),
        Self::DropReply(Then::Silence),
        Self::LateRequest,
    ];

    /// Strikes some of the proxies of one route. False if it met no request.
    pub fn inject(self, routes: &[Vec<Proxy>], dice: &mut Dice) -> bool {
        let route = dice.one(routes);
        let proxies = dice.some(route);
        let each = |act: &dyn Fn(&Proxy)| proxies.iter().for_each(|proxy| act(proxy));
        match self {
            Self::Partition => {
                each(&Proxy::partition);
                dice.linger();
                each(&Proxy::heal);
            }
            Self::Delay => {
                let delay = Duration::from_millis(dice.rng.u64(5..200));
                each(&|proxy| proxy.delay(delay));
                dice.linger();
                each(&|proxy| proxy.delay(Duration::ZERO));
            }
            Self::CutConnections => each(&Proxy::cut),
            Self::DropRequest(then) => {
                each(&|proxy| proxy.drop_request(PREFIX, then));
                return sprung(&proxies);
            }
            Self::DropReply(then) => {
                each(&|proxy| proxy.drop_reply(PREFIX, then));
                return sprung(&proxies);
            }
            Self::LateRequest => {
                let _held: Vec<_> =
                    proxies.iter().map(|proxy| proxy.hold_request(PREFIX)).collect();
                let caught = sprung(&proxies);
                dice.linger();
                return caught;
            }
        }
        true
    }
}

fn sprung(proxies: &[&Proxy]) -> bool {
    let start = Instant::now();
    while proxies.iter().all(|proxy| proxy.pending_faults() > 0) {
        if start.elapsed() > Duration::from_secs(1) {
            return false;
        }
        sleep(Duration::from_millis(5));
    }
    true
}

#[derive(Clone, Copy, Debug)]
pub enum ServerFault {
    FreezeServers,
    FlushScripts,
    CloseConnections,
    /// SIGKILL and a new start: empty, unless the server keeps an append-only file.
    RestartServers,
    /// One server's fences leap ahead, as if its clock were fast.
    SkewFences,
    MigrateSlot,
    /// A failover while the master lives and its replica keeps up.
    PlannedFailover,
    /// The replica falls behind, then the master dies and the replica takes over.
    CrashFailover,
    /// The replica falls behind and takes over, while the master goes on serving.
    SplitBrain,
}

impl ServerFault {
    pub fn inject(self, deployment: &Deployment, dice: &mut Dice) {
        let nodes = deployment.nodes();
        match self {
            Self::FreezeServers => {
                let frozen = dice.some(nodes);
                frozen.iter().for_each(|server| server.freeze());
                dice.linger();
                frozen.iter().for_each(|server| server.thaw());
            }
            Self::FlushScripts => nodes.iter().for_each(|server| server.run(("SCRIPT", "FLUSH"))),
            Self::CloseConnections => {
                for server in dice.some(nodes) {
                    server.run(("CLIENT", "KILL", "TYPE", "normal"));
                    server.run(("CLIENT", "KILL", "TYPE", "pubsub"));
                }
            }
            Self::RestartServers => dice.some(nodes).into_iter().for_each(Server::restart),
            Self::SkewFences => {
                let server = dice.one(nodes);
                for key in server.query::<Vec<String>>(("KEYS", "*:redlock:fence:*")) {
                    server.run(("INCRBY", key, 60_000_000));
                }
            }
            Self::MigrateSlot => migrate(deployment, dice),
            Self::PlannedFailover | Self::CrashFailover | Self::SplitBrain => {
                self.fail_over(deployment, dice)
            }
        }
    }

    fn fail_over(self, deployment: &Deployment, dice: &mut Dice) {
        let (master, replica) = deployment.pair(SLOW[dice.rng.usize(..SLOW.len())]);
        if !matches!(self, Self::PlannedFailover) {
            replica.cut_replication();
            // Long enough, at times, for the replica's copy of a lock to run out.
            sleep(dice.ttl.mul_f32(0.3 + 0.7 * dice.rng.f32()));
        }
        if matches!(self, Self::CrashFailover) {
            master.kill();
        }
        deployment.failover(master);
        replica.heal_replication();
        if matches!(self, Self::SplitBrain) {
            dice.linger();
        }
        deployment.rejoin(master, replica);
    }
}

/// Moves a lock's slot, and stops halfway with its keys on both sides.
fn migrate(deployment: &Deployment, dice: &mut Dice) {
    let Servers::Cluster(cluster) = &deployment.servers else { panic!("only a Cluster has slots") };
    let name = if dice.rng.bool() { dice.one(&SLOW) } else { dice.one(&QUICK) };
    let slot = cluster.slot(name);
    let migration = cluster.begin_migration(slot);
    let keys: Vec<String> = migration.source.query(("CLUSTER", "GETKEYSINSLOT", slot, 10));
    for key in keys.iter().filter(|_| dice.rng.bool()) {
        migration.move_key(key);
    }
    dice.linger();
    migration.finish();
}
