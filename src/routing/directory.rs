//! Finds and follows the master of a slot, under Sentinel or in a Cluster.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, Shared, select};
use tokio::sync::oneshot;

use super::cluster::{self, Cluster, Layout};
use super::endpoint::Access;
use super::fault::{Cause, Fault, Reply};
use super::node::{Listener, Node, Request, Shard};
use super::sentinel::Sentinel;
use super::server::Server;
use super::url::{AddressMap, Config};
use crate::host::{Address, Limit, Moment, locked};

/// How long a request waits before asking whether its master has been replaced,
/// and for the answer to that.
const PATIENCE: Duration = Duration::from_millis(300);
/// The least time between two discoveries.
const REST: Duration = Duration::from_millis(50);
/// A deposed master goes on taking writes for a while, so the sentinels are
/// asked again after this long, errors or not.
const SENTINEL_TRUST: Duration = Duration::from_millis(500);
const MAX_REDIRECTS: usize = 5;
const SILENT: &str = "timed out asking the listed hosts for the master";

pub enum Source {
    Sentinel(Sentinel),
    Cluster(Cluster),
}

type Discovery = Shared<oneshot::Receiver<Result<(), Fault>>>;

/// Slots in a row, and their master.
#[derive(Clone)]
struct Run {
    slots: RangeInclusive<u16>,
    server: Arc<Server>,
    /// The last slot of that master's first run. Tools move the lowest slots first.
    shard: u16,
}

#[derive(Default)]
struct Map {
    /// Sorted by slot.
    masters: Vec<Run>,
    servers: Vec<Arc<Server>>,
    trusted_until: Moment,
    /// When the latest discovery began.
    asked_at: Moment,
    /// The one that is under way, and whether the host has been asked to finish it.
    discovery: Option<(Discovery, bool)>,
    /// The last one took so long that waiting for the next is no use.
    slow: bool,
    /// The Cluster has a master whose address it does not know.
    incomplete: bool,
}

pub struct Directory {
    this: Weak<Self>,
    source: Source,
    access: Access,
    listed: Vec<Address>,
    address_map: AddressMap,
    map: Mutex<Map>,
}

impl Directory {
    pub fn new(source: Source, access: Access, config: &Config) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            source,
            access,
            listed: config.hosts.iter().map(|(address, _)| address.clone()).collect(),
            address_map: config.address_map.clone(),
            map: Mutex::default(),
        })
    }

    fn run_of(&self, slot: u16) -> Option<Run> {
        let masters = &locked(&self.map).masters;
        let run = masters.get(masters.partition_point(|run| *run.slots.end() < slot))?;
        run.slots.contains(&slot).then(|| run.clone())
    }

    /// The master of `slot`, as far as is known.
    fn known(&self, slot: u16) -> Option<Arc<Server>> {
        self.run_of(slot).map(|run| run.server)
    }

    /// Each known master, with one of its slots.
    pub fn masters(&self) -> Vec<(u16, Arc<Server>)> {
        let map = locked(&self.map);
        let firsts = map.masters.iter().filter(|run| run.shard == *run.slots.end());
        firsts.map(|run| (run.shard, run.server.clone())).collect()
    }

    fn server(&self, announced: Address) -> Arc<Server> {
        let (address, servers) =
            (self.address_map.resolve(announced), &mut locked(&self.map).servers);
        let known = servers.iter().find(|server| server.endpoint.address == address).cloned();
        known.unwrap_or_else(|| {
            let server = Server::new(address, self.access.clone());
            servers.push(server.clone());
            server
        })
    }

    fn distrust(&self) {
        let mut map = locked(&self.map);
        map.trusted_until = map.trusted_until.min(map.asked_at + REST);
    }

    async fn discover(self: Arc<Self>) -> Result<(), Fault> {
        let host = &*self.access.host;
        let (layout, trust): (Result<Layout, _>, _) = match &self.source {
            Source::Sentinel(sentinel) => {
                let master = sentinel.discover(host).await;
                (master.map(|master| vec![(0..=u16::MAX, Some(master))]), SENTINEL_TRUST)
            }
            Source::Cluster(cluster) => {
                (cluster.discover(host, |address| self.server(address)).await, Duration::MAX)
            }
        };
        let incomplete = layout.iter().flatten().any(|(_, address)| address.is_none());
        let masters = layout.map(|layout| self.runs(layout));
        let (mut map, now) = (locked(&self.map), host.now());
        (map.discovery, map.slow) = (None, now > map.asked_at + PATIENCE);
        if masters.is_err() && !map.masters.is_empty() {
            // The last known master is the best guess.
            (map.asked_at, map.trusted_until) = (now, now + SENTINEL_TRUST);
        }
        (map.masters, map.incomplete) = (masters?, incomplete);
        map.trusted_until = map.asked_at.saturating_add(trust);
        map.servers.retain(|server| Arc::strong_count(server) > 1);
        Ok(())
    }

    fn runs(&self, layout: Layout) -> Vec<Run> {
        let sorted = BTreeMap::from_iter(layout.into_iter().map(|run| (*run.0.start(), run)));
        let mut runs: Vec<Run> = Vec::new();
        for (slots, address) in sorted.into_values() {
            let Some(server) = address.map(|address| self.server(address)) else { continue };
            let first = runs.iter().find(|run| Arc::ptr_eq(&run.server, &server));
            runs.push(Run { shard: first.map_or(*slots.end(), |run| run.shard), slots, server });
        }
        runs
    }

    /// The discovery that is under way, or else a new one.
    fn discovery(&self, map: &mut Map) -> Discovery {
        let (discovery, _) = map.discovery.get_or_insert_with(|| {
            map.asked_at = self.access.host.now();
            let this = self.this.upgrade().expect("it is in use");
            (self.access.host.start(this.discover()).shared(), false)
        });
        discovery.clone()
    }

    /// A discovery that outlasts `limit` is finished in the background.
    async fn outcome(&self, discovery: Discovery, limit: Moment) -> Result<(), Fault> {
        let outcome = self.access.host.by(limit, discovery).await.and_then(Result::ok);
        if outcome.is_none()
            && let Some((discovery, finishing @ false)) = &mut locked(&self.map).discovery
        {
            *finishing = true;
            self.access.host.finish(Box::pin(discovery.clone().map(drop)));
        }
        outcome.unwrap_or_else(|| Err(Fault::new(Cause::Unreachable, SILENT)))
    }

    /// Brings the map up to date. Once there is one, a slow discovery is not waited for.
    async fn refresh(&self, deadline: Moment) -> Result<(), Fault> {
        let now = self.access.host.now();
        let (discovery, first, limit) = {
            let map = &mut *locked(&self.map);
            if now < map.trusted_until {
                return Ok(());
            }
            let discovery = self.discovery(map);
            let patience = if map.slow { now } else { map.asked_at + PATIENCE };
            let half = now + deadline.saturating_sub(now) / 2;
            let first = map.masters.is_empty();
            (discovery, first, if first { deadline } else { patience.min(half) })
        };
        self.outcome(discovery, limit)
            .await
            .or_else(|fault| if first { Err(fault) } else { Ok(()) })
    }

    /// The masters that there are now, with no guess.
    async fn survey(&self, deadline: Moment) -> Result<Vec<Shard>, Fault> {
        if let Source::Cluster(_) = self.source {
            // One that is under way may have had its answer before this call.
            let earlier = locked(&self.map).discovery.clone();
            if let Some((discovery, _)) = earlier {
                let _ = self.outcome(discovery, deadline).await;
            }
            let discovery = self.discovery(&mut locked(&self.map));
            self.outcome(discovery, deadline).await?;
        } else {
            self.refresh(deadline).await?;
        }
        if locked(&self.map).incomplete {
            let what = "the Cluster names no address for one of its masters; \
                set cluster-announce-hostname on each";
            return Err(Fault::new(Cause::Misconfigured, what));
        }
        let shard = |(slot, server): (u16, Arc<Server>)| Shard {
            slot,
            address: Some(server.endpoint.address.clone()),
        };
        Ok(self.masters().into_iter().map(shard).collect())
    }

    async fn locate(&self, slot: u16, deadline: Moment) -> Result<Arc<Server>, Fault> {
        self.refresh(deadline).await?;
        self.known(slot).ok_or_else(|| {
            self.distrust();
            Fault::new(Cause::Moving, format!("no master serves Cluster slot {slot}"))
        })
    }

    /// Returns once `slot` has another master than `server`.
    async fn replaced(&self, slot: u16, server: &Arc<Server>, deadline: Moment) {
        loop {
            self.access.host.sleep(PATIENCE).await;
            self.distrust();
            if self.locate(slot, deadline).await.is_ok_and(|master| !Arc::ptr_eq(&master, server)) {
                return;
            }
        }
    }

    async fn route(&self, request: Request<'_>) -> Reply {
        let (slot, host) = (request.slot, &self.access.host);
        let mut limit = Limit::new(host.now(), request.deadline);
        let mut master = self.locate(slot, limit.end).await;
        if limit.excuse(host.now()) {
            *locked(&self.access.reprieve) = limit.end;
            master = self.locate(slot, limit.end).await;
        }
        let (master, deadline) = (master.map_err(|fault| fault.after(&limit))?, limit.end);
        let request = Request { deadline, ..request };
        let (reply, replaced) =
            (self.follow(master.clone(), request), self.replaced(slot, &master, deadline));
        let fault = match select(pin!(reply), pin!(replaced)).await {
            Either::Left((Ok(value), _)) => return Ok(value),
            Either::Left((Err(fault), _)) => fault,
            Either::Right(_) => {
                let what = "it was replaced as master before it replied";
                return Err(master.endpoint.fault(Cause::Dropped, what));
            }
        };
        if fault.cause.verdict().stale {
            self.distrust();
        }
        Err(match fault.cause {
            // Here these pass, since another master is looked for.
            Cause::Unreachable | Cause::ReadOnly => Fault { cause: Cause::Moving, ..fault },
            _ => fault,
        })
    }

    /// Sends, and follows a Cluster's redirections, none of which ran the command.
    async fn follow(&self, mut server: Arc<Server>, request: Request<'_>) -> Reply {
        const HINT: &str = "if this announced address cannot be reached from here, \
            put address_map=ANNOUNCED=REAL in the URL";
        let mut asking = false;
        for _ in 0..MAX_REDIRECTS {
            let fault = match server.exchange(request, asking).await {
                Err(fault) if matches!(fault.cause, Cause::Moved | Cause::Ask) => fault,
                Err(fault)
                    if fault.cause == Cause::Unreachable
                        && !self.listed.contains(&server.endpoint.address) =>
                {
                    return Err(fault.with_hint(HINT));
                }
                reply => return reply,
            };
            asking = fault.cause == Cause::Ask;
            if !asking {
                self.distrust();
            }
            let Some(address) = cluster::redirect(&fault, &server.endpoint) else { break };
            server = self.server(address);
        }
        Err(server
            .endpoint
            .fault(Cause::Moving, "the Cluster's nodes disagree on who has the slot"))
    }
}

impl Node for Directory {
    fn send<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Reply> {
        Box::pin(self.route(request))
    }

    fn listen(&self, slot: u16, listener: Arc<dyn Listener>, seen: bool) {
        if let Some(server) = self.known(slot) {
            server.listen(slot, listener, seen);
        }
    }

    fn shards(&self, deadline: Moment) -> BoxFuture<'_, Result<Vec<Shard>, Fault>> {
        Box::pin(self.survey(deadline))
    }

    fn shard_of(&self, slot: u16) -> u16 {
        self.run_of(slot).map_or(0, |run| run.shard)
    }
}
