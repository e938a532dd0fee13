//! What one node of a Cluster believes about the slots, and where it sends a command.

use std::collections::BTreeMap;

use crc16::{State, XMODEM};

use super::keyspace::Keyspace;
use super::resp::{Outcome, Reply};
use super::{PORT, host_name};

const SLOTS: usize = 16384;

#[derive(Clone, Default)]
pub struct View {
    pub me: usize,
    /// Each shard's master and replica. The shards begin with equal runs of slots.
    pub shards: Vec<[usize; 2]>,
    /// The slots that have since gone to another shard.
    pub moved: BTreeMap<usize, usize>,
    /// A slot that is on its way to a shard. Only the two masters concerned know.
    pub moving: Option<(usize, usize)>,
    /// The Cluster is down, with `cluster-allow-reads-when-down`.
    pub reads_only: bool,
}

/// No name in the simulation has a hash tag.
pub fn slot_of(key: &[u8]) -> usize {
    // The scenarios put a hash tag only at the start.
    let tag = key.strip_prefix(b"{").and_then(|rest| rest.split(|&byte| byte == b'}').next());
    usize::from(State::<XMODEM>::calculate(tag.unwrap_or(key))) % SLOTS
}

impl View {
    fn run_length(&self) -> usize {
        SLOTS.div_ceil(self.shards.len())
    }

    pub fn shard_of(&self, slot: usize) -> usize {
        self.moved.get(&slot).copied().unwrap_or(slot / self.run_length())
    }

    /// Refuses a command on `keys` that this node must not run.
    pub fn admit(&self, keys: &[&[u8]], data: &Keyspace, asking: bool) -> Outcome<()> {
        let Some(slot) = keys.first().map(|key| slot_of(key)) else { return Ok(()) };
        if keys[1..].iter().any(|key| slot_of(key) != slot) {
            return Err("CROSSSLOT Keys in request don't hash to the same slot".into());
        }
        let redirect = |code, node| Err(format!("{code} {slot} {}:{PORT}", host_name(node)));
        let split = || Err("TRYAGAIN Multiple keys request during rehashing of slot".into());
        let missing = || keys.iter().filter(|key| data.get(key).is_none()).count();
        let owner = self.shards[self.shard_of(slot)][0];
        let target = self.moving.filter(|to| to.0 == slot).map(|to| self.shards[to.1][0]);
        match target {
            Some(target) if owner == self.me && missing() == keys.len() => redirect("ASK", target),
            Some(_) if owner == self.me && missing() > 0 => split(),
            Some(target) if target == self.me && asking && keys.len() > 1 && missing() > 0 => {
                split()
            }
            Some(target) if target == self.me && asking => Ok(()),
            _ if owner == self.me => Ok(()),
            _ => redirect("MOVED", owner),
        }
    }

    /// The reply to `CLUSTER SLOTS`.
    pub fn slots(&self) -> Reply {
        let mut starts = Vec::from_iter((0..SLOTS).step_by(self.run_length()).chain([SLOTS]));
        starts.extend(self.moved.keys().flat_map(|&slot| [slot, slot + 1]));
        starts.sort();
        starts.dedup();
        let node = |node| {
            let id = Reply::text(format!("{node:040x}"));
            Reply::Array(vec![Reply::text(host_name(node)), Reply::Int(PORT), id])
        };
        let range = |edges: &[usize]| {
            let [master, replica] = self.shards[self.shard_of(edges[0])].map(node);
            Reply::Array(vec![Reply::count(edges[0]), Reply::count(edges[1] - 1), master, replica])
        };
        Reply::Array(starts.windows(2).map(range).collect())
    }
}
