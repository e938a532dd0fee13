//! The servers of one run, and what they do among themselves: replication and messages.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use crate::executor::{Clock, Pid, at, ms, now};
use crate::history::{self, Promise};
use crate::model::resp::{Bytes, Reply};
use crate::model::{self, Role, Server, Session};
use crate::network::{Connection, Mishap};
use crate::story;

/// From one server to another.
const HOP: Duration = Duration::from_micros(300);

#[derive(Default)]
pub struct Machine {
    pub server: Rc<RefCell<Server>>,
    pub clock: Clock,
    pub down: bool,
    pub frozen_until: Duration,
    /// From a client, one way.
    pub latency: Duration,
    /// How many requests it serves in a second, of any kind. With none, there is no limit.
    pub speed: Option<u32>,
    /// With a limited speed, when it will have served all that has arrived.
    pub busy_until: Duration,
    pub max_clients: Option<usize>,
    pub clients: usize,
    /// How many writes it has run, and as a replica how many of its master's it has confirmed.
    pub writes: u64,
    pub confirmed: u64,
    /// As a replica, it gets nothing before this.
    pub lags_until: Duration,
    /// Rises with each restart or change of role. What was on its way to it is then void.
    pub life: u64,
}

#[derive(Default)]
pub struct World {
    pub machines: Vec<Machine>,
    pub connections: Vec<Connection>,
    /// Connections that are blocked in `WAIT`.
    pub waiting: Vec<usize>,
    /// Until when the way from a client to a server is cut, and the way back.
    pub cuts: BTreeMap<(Pid, usize), [Duration; 2]>,
    /// One of these befalls one request or message in `odds`.
    pub mishaps: Vec<Mishap>,
    pub odds: u32,
    /// It befalls the next request on a key, and lasts that long.
    pub next_mishap: Option<(Mishap, Duration)>,
    /// Where the host name `proxy` leads.
    pub proxied: usize,
    pub password_file: Vec<u8>,
    pub password_file_hangs_until: Duration,
    pub out_of_descriptors: bool,
    /// The longest that any one request has kept a server busy.
    pub longest_request: Duration,
}

thread_local! {
    static WORLD: RefCell<World> = RefCell::default();
}

pub fn world<T>(work: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(work)
}

pub fn server<T>(node: usize, work: impl FnOnce(&mut Server) -> T) -> T {
    world(|world| {
        let machine = &world.machines[node];
        let server = &mut machine.server.borrow_mut();
        server.set_time(machine.clock.reading(now()));
        work(server)
    })
}

pub fn later(time: Duration, work: impl FnOnce(&mut World) + 'static) {
    at(time, || world(work));
}

impl World {
    /// Adds a server that has been up for an hour.
    pub fn add(&mut self, clock: Clock, latency: Duration, role: Role) -> usize {
        let (started, run_id) = (clock.origin - ms(3_600_000), fastrand::u128(..));
        let mut server = Server::default();
        (server.started, server.run_id, server.role) = (started, run_id, role);
        let server = Rc::new(server.into());
        self.machines.push(Machine { server, clock, latency, ..Machine::default() });
        self.machines.len() - 1
    }

    pub fn role(&self, node: usize) -> Role {
        self.machines[node].server.borrow().role
    }

    pub fn replicas(&self, master: usize) -> impl Iterator<Item = usize> + use<'_> {
        (0..self.machines.len()).filter(move |&node| {
            matches!(self.role(node), Role::Replica { of, .. } if of == master)
                && !self.machines[node].down
        })
    }

    /// A new replica copies its master's data at once.
    pub fn set_role(&mut self, node: usize, role: Role) {
        if let Role::Replica { of, .. } = role {
            let keys = self.machines[of].server.borrow().keys.clone();
            self.machines[node].server.borrow_mut().keys = keys;
            self.machines[node].confirmed = self.machines[of].writes;
        }
        let machine = &mut self.machines[node];
        machine.server.borrow_mut().role = role;
        (machine.life, machine.lags_until) = (machine.life + 1, Duration::ZERO);
        self.resume_waiting();
    }

    pub fn crash(&mut self, node: usize) {
        self.machines[node].down = true;
        self.machines[node].life += 1;
        self.close_all(|connection| connection.node == node);
    }

    pub fn restart(&mut self, node: usize, keeps_data: bool) {
        let machine = &mut self.machines[node];
        (machine.down, machine.frozen_until) = (false, Duration::ZERO);
        let server = &mut *machine.server.borrow_mut();
        (server.started, server.run_id) = (machine.clock.reading(now()), fastrand::u128(..));
        server.scripts.clear();
        if !keeps_data {
            server.keys = Default::default();
        }
    }

    /// Runs a command. Also says when the server is done with it.
    pub fn run(
        &mut self,
        node: usize,
        session: &mut Session,
        words: &[&[u8]],
    ) -> (Reply, Duration) {
        let Machine { server, clock, .. } = &self.machines[node];
        let reading = clock.reading(now());
        server.borrow_mut().set_time(reading);
        let began = server.borrow().time;
        let reply = model::execute(server, session, words).unwrap_or_else(Reply::Error);
        let (ended, published) = {
            let mut server = server.borrow_mut();
            (server.time, std::mem::take(&mut server.published))
        };
        story::request(node, words, &reply);
        self.longest_request = self.longest_request.max(ended - began);
        let done = now() + (ended - reading);
        self.replicate(node, done);
        for (channel, message) in published {
            self.publish(node, channel, message, done);
        }
        (reply, done)
    }

    /// Sends what `master` has written to its replicas.
    pub fn replicate(&mut self, master: usize, time: Duration) {
        let server = self.machines[master].server.clone();
        let keys = &mut server.borrow_mut().keys;
        let written = std::mem::take(&mut keys.written);
        if written.is_empty() {
            return;
        }
        history::record(master);
        for key in &written {
            let expires = keys.get(key).is_none_or(|entry| entry.expiry.is_some());
            ensure!(expires, Promise::NothingLeft, "key {} has no expiry", key.escape_ascii());
        }
        self.machines[master].writes += 1;
        let writes = self.machines[master].writes;
        for node in 0..self.machines.len() {
            if node == master
                || !matches!(self.role(node), Role::Replica { of, .. } if of == master)
            {
                continue;
            }
            let entries: Vec<_> =
                written.iter().map(|k| (k.clone(), keys.get(k).cloned())).collect();
            let replica = &mut self.machines[node];
            replica.lags_until = (time + HOP).max(replica.lags_until).max(replica.frozen_until);
            let life = replica.life;
            later(replica.lags_until, move |world| {
                if world.machines[node].life != life {
                    return;
                }
                let copy = &mut world.machines[node].server.borrow_mut().keys;
                entries.into_iter().for_each(|(key, entry)| copy.put(&key, entry));
                copy.written.clear();
                later(now() + HOP, move |world| {
                    if world.machines[node].life == life {
                        world.machines[node].confirmed = writes;
                        world.resume_waiting();
                    }
                });
            });
        }
    }

    /// A Cluster passes each message on to every node.
    fn publish(&mut self, from: usize, channel: Bytes, message: Bytes, time: Duration) {
        let everywhere = self.machines[from].server.borrow().cluster.is_some();
        let words = [Reply::text("message"), Reply::Bulk(channel.clone()), Reply::Bulk(message)];
        let message = Reply::Array(words.into());
        for node in (0..self.machines.len()).filter(|&node| everywhere || node == from) {
            let listeners = self.machines[node].server.borrow().subscribers.get(&channel).cloned();
            for id in listeners.into_iter().flatten() {
                self.push(id, &message, if node == from { time } else { time + HOP });
            }
        }
    }
}
