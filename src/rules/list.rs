//! For operators: which locks there are. It runs scripts only for keys that look like locks.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::join_all;
use redis::Value;

use super::context::Context;
use super::inspect::{Info, Kind, look};
use super::keys::{Keys, MARK, Upto, side_of};
use super::locker::Locker;
use super::member::{Doubt, Member};
use super::quorum::Patience;
use super::reply::decode;
use super::script::Command;
use crate::error::{Error, Outlook, Result};
use crate::host::Moment;
use crate::routing::fault::Cause;
use crate::routing::node::Shard;

/// How the value of every lock of ours starts, unless it is a token of the caller's.
const OURS: &[u8] = b"redlock:";

/// One walk over one master.
#[derive(Clone, Copy)]
struct Scan {
    node: usize,
    slot: u16,
    /// It looks at side keys, which give away the locks whose values do not.
    sides: bool,
    cursor: u64,
}

/// Walks the locks under a prefix with `SCAN`, holding one page at a time.
pub struct Listing {
    context: Arc<Context>,
    pattern: Vec<u8>,
    foreign: bool,
    /// Those that are not done, once known.
    scans: Option<VecDeque<Scan>>,
    /// The nodes that are walked, each with the masters that it had at the start.
    masters: Vec<(usize, Vec<Shard>)>,
}

impl Listing {
    pub fn new(locker: &Locker, prefix: &[u8], foreign: bool) -> Self {
        let mut pattern = Vec::new();
        for &byte in locker.context.settings.prefix.iter().chain(prefix) {
            pattern.extend(br"*?[]\".contains(&byte).then_some(b'\\'));
            pattern.push(byte);
        }
        pattern.push(b'*');
        Self { context: locker.context.clone(), pattern, foreign, scans: None, masters: Vec::new() }
    }

    /// The next page, which may be empty, or `None` at the end.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Info>>> {
        let mut scans = match self.scans.take() {
            Some(scans) => scans,
            None => self.plan().await?,
        };
        let mut page = None;
        if let Some(scan) = scans.pop_front() {
            let (cursor, locks) = self.read(scan).await?;
            page = Some(locks);
            if cursor != 0 {
                scans.push_front(Scan { cursor, ..scan });
            }
        } else {
            self.confirm_masters().await?;
        }
        self.scans = Some(scans);
        Ok(page)
    }

    async fn shards(&self, node: usize) -> Result<Vec<Shard>> {
        Ok(self.context.quorum.members[node].node.shards(self.context.deadline()).await?)
    }

    /// A cursor means nothing to another server, and a master that has joined was not walked.
    async fn confirm_masters(&mut self) -> Result<()> {
        for (node, before) in std::mem::take(&mut self.masters) {
            if self.shards(node).await? != before {
                let why = "the masters changed during the list, so it may lack locks; list again";
                return Err(Error::unavailable(Outlook::Transition, why));
            }
        }
        Ok(())
    }

    async fn plan(&mut self) -> Result<VecDeque<Scan>> {
        let (quorum, deadline) = (&self.context.quorum, self.context.deadline());
        let ask = |node: usize| {
            let member = quorum.members[node].clone();
            async move {
                let scan = Command::new("SCAN", 0).arg(0).arg("COUNT").arg(1);
                member.try_out(&scan, deadline).await?.map(|_| node).map_err(|fault| {
                    let why = "listing needs SCAN, which this server, user or proxy does not offer";
                    let reply =
                        fault.reply.map(|_| format!(" ({})", fault.text)).unwrap_or_default();
                    Error::unavailable(Outlook::Permanent, format!("{why}{reply}"))
                })
            }
        };
        let nodes = quorum.vote(Patience::Most, |_| true, ask).await.of_majority()?;
        // A replica's empty list proves nothing. An ACL need not allow this name.
        let any = Arc::new(Keys::new(&self.context.settings.prefix, OURS)?);
        match Box::pin(look(&self.context, &any)).await {
            Err(error) if error.outlook != Outlook::Permanent => return Err(error),
            _ => {}
        }
        let (mut scans, mut masters) = (VecDeque::new(), Vec::new());
        for node in (0..quorum.members.len()).filter(|node| nodes.contains(node)) {
            let shards = self.shards(node).await?;
            for &Shard { slot, .. } in &shards {
                scans.extend([false, true].map(|sides| Scan { node, slot, sides, cursor: 0 }));
            }
            masters.push((node, shards));
        }
        self.masters = masters;
        Ok(scans)
    }

    async fn read(&self, scan: Scan) -> Result<(u64, Vec<Info>)> {
        let (context, deadline) = (&self.context, self.context.deadline());
        let member = &context.quorum.members[scan.node];
        let (suffix, kind) =
            if scan.sides { (format!("{MARK}*"), "zset") } else { (String::new(), "string") };
        let command = (Command::new("SCAN", scan.slot).arg(scan.cursor))
            .with("MATCH", [&self.pattern, suffix.as_bytes()].concat())
            .with("COUNT", 1000)
            .with("TYPE", kind);
        let (cursor, found): (u64, Vec<Vec<u8>>) =
            decode(member.ask(&command, deadline, &Doubt::default()).await?)?;
        let locks = Vec::from_iter(found.iter().map(|key| self.lock_at(key, scan, deadline)));
        let locks = join_all(locks).await.into_iter().filter_map(Result::transpose);
        Ok((cursor, locks.collect::<Result<_>>()?))
    }

    /// The lock that `key` leads to, unless another key or node reports it.
    async fn lock_at(&self, key: &[u8], scan: Scan, deadline: Moment) -> Result<Option<Info>> {
        let (lock, side) = side_of(key).unwrap_or((key, Upto::Lock));
        let prefix = &self.context.settings.prefix;
        let keys = lock.strip_prefix(&prefix[..]).and_then(|name| Keys::new(prefix, name).ok());
        let leads = if scan.sides {
            matches!(side, Upto::Holders | Upto::Queue)
        } else {
            side == Upto::Lock
        };
        let Some(keys) = keys.filter(|_| leads) else { return Ok(None) };

        let member = &self.context.quorum.members[scan.node];
        if self.shows_itself(member, &keys, deadline).await? == scan.sides {
            return Ok(None);
        }
        let (first, info) = Box::pin(look(&self.context, &Arc::new(keys))).await?;
        let wanted = match (info.kind, side) {
            (Kind::Free, _) | (Kind::Foreign, Upto::Holders) => false,
            (Kind::Foreign, _) => info.waiters > 0 || (self.foreign && info.ttl.is_some()),
            (_, side) => side != Upto::Queue,
        };
        Ok((wanted && first >= Some(scan.node)).then_some(info))
    }

    /// Whether the key alone makes it worth a look.
    async fn shows_itself(&self, member: &Member, keys: &Keys, deadline: Moment) -> Result<bool> {
        let start = Command::new("GETRANGE", keys.slot).arg(keys.lock()).arg(0).arg(OURS.len() - 1);
        let mut retry = member.retry(deadline);
        loop {
            match member.send(&start, deadline, &Doubt::default()).await {
                Ok(Value::BulkString(start)) if start == OURS => return Ok(true),
                Ok(_) => break,
                // It is not a string.
                Err(fault) if fault.cause == Cause::Refused => return Ok(false),
                Err(fault) => retry.after(fault).await?,
            }
        }
        let ttl = || Command::new("PTTL", keys.slot).arg(keys.lock());
        Ok(self.foreign
            && decode::<i64>(member.ask(&ttl(), deadline, &Doubt::default()).await?)? >= 0)
    }
}
