//! For operators: who holds a lock, since when, and who waits.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode;

use super::context::Context;
use super::keys::{Keys, Upto};
use super::locker::Locker;
use super::member::{Doubt, Member};
use super::quorum::Patience;
use super::reply::Fields;
use super::script;
use crate::error::Result;
use crate::host::Moment;

/// What is at a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Nothing.
    Free,
    /// One holder.
    Exclusive,
    /// Readers, or the holders of a semaphore.
    Shared,
    /// A key that this library did not write: another library's lock, or no lock at all.
    Foreign,
}

/// Why a [`Holder`] has its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HolderState {
    /// Its process has acquired or adopted the lock.
    Holding,
    /// Its process is the next waiter, and has a moment to claim the lock.
    Reserved,
    /// No process keeps the lock: `redlock acquire` took it, and it lasts for its ttl.
    Unattended,
    /// It was released or its ttl has run out. Only its at-least time keeps the name taken.
    AtLeast,
}

/// Who has a lock. After an adoption, that is the process that adopted it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// The name of its machine.
    pub host: String,
    /// Its process id on that machine.
    pub pid: u32,
    /// The time left on its hold.
    pub ttl: Duration,
    /// Its [label](crate::Options::label), unless it has none or an empty one.
    pub label: Option<Vec<u8>>,
    /// For how long it has held the lock, if it gave a label and the server tells the time.
    pub held: Option<Duration>,
    /// How many of a semaphore's permits it has; 1 for any other lock.
    pub permits: u32,
    /// Whether its process is at work. If not, that the process has ended is no fault.
    pub state: HolderState,
}

/// A caller in a lock's queue.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Waiter {
    /// The name of its machine.
    pub host: String,
    /// Its process id on that machine.
    pub pid: u32,
    /// Its [label](crate::Options::label), unless it has none or an empty one.
    pub label: Option<Vec<u8>>,
    /// What it waits for: [`Kind::Exclusive`] or [`Kind::Shared`].
    pub mode: Kind,
    /// For how long it has waited. That is not known for an upgrade, for a client of
    /// release 1.1 or earlier, or if the server does not tell the time.
    pub waited: Option<Duration>,
}

/// The state of a lock at one moment. It shows no token and no foreign value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Info {
    /// The name, without the client's prefix.
    pub name: Vec<u8>,
    /// What is there.
    pub kind: Kind,
    /// The time left; `None` if it is free or never expires.
    pub ttl: Option<Duration>,
    /// A semaphore's limit.
    pub limit: Option<u32>,
    /// How many permits its shared holders have together; each has one unless it asked for more.
    pub permits: u64,
    /// The length of its queue, with dead waiters that have not reached the front.
    pub waiters: u64,
    /// Empty if it is free or foreign.
    pub holders: Vec<Holder>,
    /// The first 100 waiters, in order.
    pub queue: Vec<Waiter>,
}

type Label = Option<Vec<u8>>;

fn label(encoded: Label) -> Label {
    encoded.filter(|label| !label.is_empty()).map(|label| percent_decode(&label).collect())
}

fn process(origin: &[u8]) -> Option<(u32, String)> {
    let origin = String::from_utf8_lossy(origin);
    let (pid, host) = origin.split_once('@')?;
    Some((pid.parse().ok()?, host.to_owned()))
}

fn time(millis: i64) -> Option<Duration> {
    millis.try_into().ok().map(Duration::from_millis)
}

fn holders(reply: &Fields) -> Result<impl Iterator<Item = Holder> + use<>> {
    type Row = (Vec<u8>, i64, Label, Option<i64>, u32, String);
    let rows: Vec<Row> = reply.get("holders")?;
    Ok(rows.into_iter().filter_map(|(origin, left, encoded, held, permits, state)| {
        let ((pid, host), ttl) = (process(&origin)?, time(left).unwrap_or_default());
        let state = match &*state {
            "reserved" => HolderState::Reserved,
            "unattended" => HolderState::Unattended,
            "at_least" => HolderState::AtLeast,
            _ => HolderState::Holding,
        };
        let (label, held) = (label(encoded), held.and_then(time));
        Some(Holder { host, pid, ttl, label, held, permits, state })
    }))
}

fn queue(reply: &Fields) -> Result<Vec<Waiter>> {
    type Row = (Vec<u8>, String, Label, Option<i64>);
    let waiter = |(origin, mode, encoded, waited): Row| {
        let (pid, host) = process(&origin)?;
        let mode = if mode == "x" { Kind::Exclusive } else { Kind::Shared };
        Some(Waiter { host, pid, label: label(encoded), mode, waited: waited.and_then(time) })
    };
    Ok(reply.get::<Vec<Row>>("queue")?.into_iter().filter_map(waiter).collect())
}

/// One node's view. Very many holders come in pages, so that no script takes long.
async fn view(member: &Member, keys: &Arc<Keys>, deadline: Moment) -> Result<Info> {
    let page = async |from: u64| {
        let command = script::INSPECT.on(keys, Upto::Queue).with("from", from);
        Fields::new(member.ask(&command, deadline, &Doubt::default()).await?)
    };
    let mut reply = page(0).await?;
    let kind = match reply.outcome() {
        "free" => Kind::Free,
        "exclusive" => Kind::Exclusive,
        "shared" => Kind::Shared,
        _ => Kind::Foreign,
    };
    let mut info = Info {
        name: keys.name().to_vec(),
        kind,
        ttl: time(reply.get("left")?).filter(|_| kind != Kind::Free),
        limit: Some(reply.get("limit")?).filter(|&limit| limit > 0),
        permits: reply.get("permits")?,
        waiters: reply.get("waiters")?,
        holders: holders(&reply)?.collect(),
        queue: queue(&reply)?,
    };
    while let Some(from) = reply.get("next")? {
        reply = page(from).await?;
        info.permits += reply.get::<u64>("permits")?;
        info.holders.extend(holders(&reply)?.filter(|_| reply.outcome() == "shared"));
    }
    Ok(info)
}

/// The first node that has the key at all, and what most nodes say.
pub(super) async fn look(context: &Context, keys: &Arc<Keys>) -> Result<(Option<usize>, Info)> {
    let deadline = context.deadline_after_releases(keys).await;
    let ask = |node: usize| {
        let (member, keys) = (context.quorum.members[node].clone(), keys.clone());
        async move { Ok((node, view(&member, &keys, deadline).await?)) }
    };
    let mut seen = context.quorum.vote(Patience::Most, |_| true, ask).await.of_majority()?;
    let first = seen.iter().filter(|(_, it)| it.kind != Kind::Free).map(|(node, _)| *node).min();
    let pids = |info: &Info| Vec::from_iter(info.holders.iter().map(|holder| holder.pid));
    let agree = |a: &Info, b: &Info| a.kind == b.kind && pids(a) == pids(b);
    let support = |info: &Info| seen.iter().filter(|(_, other)| agree(info, other)).count();
    let best =
        (0..seen.len()).max_by_key(|&it| (support(&seen[it].1), seen[it].1.kind != Kind::Free));
    Ok((first, seen.swap_remove(best.expect("a majority has answered")).1))
}

pub async fn inspect(locker: &Locker, name: &[u8]) -> Result<Info> {
    let keys = Arc::new(Keys::new(&locker.context.settings.prefix, name)?);
    Ok(look(&locker.context, &keys).await?.1)
}
