//! A model of one Redis 7 server. It knows no network, and is told the time.
//!
//! It panics at a command that the documented ACL lacks, and at a script's own error.

pub mod cluster;
pub mod keyspace;
pub mod lua;
pub mod resp;
mod sorted_set;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use self::cluster::View;
use self::keyspace::Keyspace;
use self::resp::{Bytes, Outcome, Reply, number};

pub const PORT: i64 = 6379;

/// What a command, or a member of a set that it visits, adds to the server's clock.
pub const STEP: Duration = Duration::from_micros(1);

pub fn host_name(node: usize) -> String {
    format!("s{node}")
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    #[default]
    Master,
    Replica {
        of: usize,
        writable: bool,
    },
    Sentinel {
        master: usize,
        epoch: u64,
    },
}

/// The state of one connection.
#[derive(Clone, Default)]
pub struct Session {
    pub id: usize,
    pub password: Option<Bytes>,
    pub subscribed: bool,
    pub asking: bool,
}

#[derive(Default)]
pub struct Server {
    pub keys: Keyspace,
    pub role: Role,
    pub cluster: Option<View>,
    /// The time since 1970 by its clock.
    pub time: Duration,
    pub started: Duration,
    pub run_id: u128,
    /// With none, it needs no login. A login ends when its password does.
    pub passwords: Vec<Bytes>,
    /// An ACL with `resetchannels`.
    pub denies_channels: bool,
    /// The sessions that listen to each channel.
    pub subscribers: BTreeMap<Bytes, BTreeSet<usize>>,
    /// Channels and messages that have yet to be sent.
    pub published: Vec<(Bytes, Bytes)>,
    pub scripts: BTreeSet<Bytes>,
    /// The keys that the running script declared, and whether `ASKING` came before it.
    script: (Vec<Bytes>, bool),
}

fn keys_of<'a>(command: &'a [&'a [u8]]) -> &'a [&'a [u8]] {
    match command {
        [b"DEL" | b"EXISTS", keys @ ..] => keys,
        [b"EVAL" | b"EVALSHA", _, count, rest @ ..] => &rest[..number(count).unwrap_or(0)],
        [b"GET" | b"GETRANGE" | b"SET" | b"TYPE" | b"PTTL" | b"PEXPIRE" | [b'Z', ..], ..] => {
            &command[1..2]
        }
        _ => &[],
    }
}

fn is_write(name: &[u8]) -> bool {
    matches!(name, b"SET" | b"DEL" | b"PEXPIRE" | b"ZADD") || name.starts_with(b"ZREM")
}

/// Runs any command but `WAIT`, which is the network's business.
pub fn execute(shared: &Rc<RefCell<Server>>, session: &mut Session, command: &[&[u8]]) -> Outcome {
    let mut server = shared.borrow_mut();
    server.set_time(Duration::ZERO);
    let (asking, keys) = (std::mem::take(&mut session.asking), keys_of(command));
    if let [b"AUTH", .., password] = command {
        if !server.passwords.contains(&(*password).into()) {
            return Err("WRONGPASS invalid username-password pair or user is disabled.".into());
        }
        session.password = Some((*password).into());
        return Ok(Reply::ok());
    }
    let logged_in = session.password.as_ref().is_some_and(|word| server.passwords.contains(word));
    if !logged_in && !server.passwords.is_empty() {
        return Err("NOAUTH Authentication required.".into());
    }
    if session.subscribed && !matches!(command[0], b"SUBSCRIBE" | b"PING") {
        return Err("ERR only (P|S)SUBSCRIBE / PING / QUIT are allowed in this context".into());
    }
    if let Some(view) = &server.cluster {
        if view.reads_only && is_write(command[0]) {
            return Err("CLUSTERDOWN The cluster is down and only accepts read commands".into());
        }
        view.admit(keys, &server.keys, asking)?;
    }
    let [name @ (b"EVAL" | b"EVALSHA"), script, _, rest @ ..] = command else {
        return server.run_for_session(session, command);
    };
    let script = if *name == b"EVAL" { lua::load(script) } else { (*script).into() };
    if *name == b"EVAL" {
        server.scripts.insert(script.clone());
    } else if !server.scripts.contains(&script) {
        return Err("NOSCRIPT No matching script. Please use EVAL.".into());
    }
    server.script = (keys.iter().map(|&key| key.into()).collect(), asking);
    drop(server);
    lua::run(shared, &script, keys, &rest[keys.len()..])
}

impl Server {
    /// The clock never goes back.
    pub fn set_time(&mut self, time: Duration) {
        self.time = self.time.max(time);
        self.keys.began = self.time.as_millis() as i64;
    }

    fn run_for_session(&mut self, session: &mut Session, command: &[&[u8]]) -> Outcome {
        let words = |words: &[&str]| Reply::Array(words.iter().map(Reply::text).collect());
        Ok(match (command, self.role) {
            ([b"PING"], _) if session.subscribed => words(&["pong", ""]),
            ([b"PING"], _) => Reply::Status("PONG".into()),
            ([b"SELECT", _], _) => Reply::ok(),
            ([b"ASKING"], _) => {
                session.asking = true;
                Reply::ok()
            }
            ([b"HELLO", ..], role) => {
                let role = if role == Role::Master { "master" } else { "replica" };
                words(&["server", "redis", "version", "7.0.15", "role", role])
            }
            ([b"ROLE"], Role::Master) => {
                Reply::Array(vec![Reply::text("master"), Reply::Int(0), words(&[])])
            }
            ([b"ROLE"], Role::Replica { .. }) => {
                // Of all host names for its master, the one most easily misread.
                let (role, master) = (Reply::text("slave"), Reply::text("master"));
                let state = Reply::text("connected");
                Reply::Array(vec![role, master, Reply::Int(PORT), state, Reply::Int(0)])
            }
            ([b"ROLE"], _) => Reply::Array(vec![Reply::text("sentinel"), words(&["main"])]),
            ([b"SENTINEL", b"MASTER", _], Role::Sentinel { master, epoch }) => {
                let (host, port, epoch) = (host_name(master), PORT.to_string(), epoch.to_string());
                words(&["name", "main", "ip", &host, "port", &port, "config-epoch", &epoch])
            }
            ([b"SENTINEL", b"GET-MASTER-ADDR-BY-NAME", _], Role::Sentinel { master, .. }) => {
                words(&[&host_name(master), &PORT.to_string()])
            }
            ([b"CLUSTER", b"SLOTS"], _) => self
                .cluster
                .as_ref()
                .ok_or("ERR This instance has cluster support disabled")?
                .slots(),
            ([b"SUBSCRIBE", channel], _) => {
                self.check_channels()?;
                session.subscribed = true;
                self.subscribers.entry((*channel).into()).or_default().insert(session.id);
                Reply::Array(vec![Reply::text("subscribe"), Reply::text(channel), Reply::Int(1)])
            }
            _ => self.run(command)?,
        })
    }

    fn run_for_script(&mut self, command: &[&[u8]]) -> Outcome {
        let (keys, (declared, asking)) = (keys_of(command), &self.script);
        for key in keys {
            let is_declared = declared.iter().any(|known| **known == **key);
            assert!(is_declared, "a script did not declare its key {}", key.escape_ascii());
        }
        if self.cluster.as_ref().is_some_and(|view| view.reads_only) && is_write(command[0]) {
            return Err("ERR Script attempted to execute a write command while the cluster is \
                down and readonly script: 1f, on @user_script:1."
                .into());
        }
        if let Some(view) = self.cluster.as_ref().filter(|view| view.moving.is_some()) {
            view.admit(keys, &self.keys, *asking).map_err(|refusal| {
                if refusal.starts_with("TRYAGAIN") {
                    "ERR Unable to execute multiple keys command during rehashing of the slot"
                } else {
                    "ERR Script attempted to access a non local key in a cluster node"
                }
            })?;
        }
        self.run(command)
    }

    fn check_channels(&self) -> Outcome<()> {
        let refusal = "NOPERM this user has no permissions to access one of the channels";
        if self.denies_channels { Err(refusal.into()) } else { Ok(()) }
    }

    fn listeners(&self, channel: &[u8]) -> Reply {
        Reply::count(self.subscribers.get(channel).map_or(0, BTreeSet::len))
    }

    /// The commands that scripts may use too.
    fn run(&mut self, command: &[&[u8]]) -> Outcome {
        self.time += STEP * (1 + std::mem::take(&mut self.keys.visited) as u32);
        if matches!(self.role, Role::Replica { writable: false, .. }) && is_write(command[0]) {
            return Err("READONLY You can't write against a read only replica.".into());
        }
        Ok(match *command {
            [b"TIME"] => {
                let parts = [self.time.as_secs(), self.time.subsec_micros().into()];
                Reply::Array(parts.map(|part| Reply::text(part.to_string())).into())
            }
            [b"INFO", ..] => Reply::text(format!(
                "# Server\r\nrun_id:{:040x}\r\nuptime_in_seconds:{}\r\nrole:{}\r\n",
                self.run_id,
                self.time.as_secs() - self.started.as_secs(),
                if self.role == Role::Master { "master" } else { "slave" },
            )),
            [b"PUBLISH", channel, message] => {
                self.check_channels()?;
                self.published.push((channel.into(), message.into()));
                self.listeners(channel)
            }
            [b"PUBSUB", b"NUMSUB", ref channels @ ..] => {
                let pair = |channel: &&[u8]| [Reply::text(channel), self.listeners(channel)];
                Reply::Array(channels.iter().flat_map(pair).collect())
            }
            _ => self.keys.run(command, self.time.as_millis() as i64)?,
        })
    }
}
