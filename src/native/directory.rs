//! Finds and follows the master of a slot, under Sentinel or in a Cluster.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::time::{Instant, sleep, timeout_at};

use super::cluster::{self, Cluster};
use super::connection::{Access, Endpoint, Task};
use super::sentinel::Sentinel;
use super::server::{Exchange, Server};
use super::system::now;
use super::url::Address;
use crate::lock::guard;
use crate::lock::host::{Fault, FaultKind, Moment, Reply};

/// How long a request waits before asking whether its master has been replaced,
/// and for the answer to that.
const PATIENCE: Duration = Duration::from_millis(300);
/// The least time between two discoveries.
const REST: Duration = Duration::from_millis(50);
/// A deposed master goes on taking writes for a while, so the sentinels are
/// asked again after this long, errors or not.
const SENTINEL_TRUST: Duration = Duration::from_millis(500);
const MAX_REDIRECTS: usize = 5;

/// Which master has which slots.
pub type Layout = Vec<(RangeInclusive<u16>, Address)>;

pub enum Source {
    Sentinel(Sentinel),
    Cluster(Cluster),
}

#[derive(Default)]
struct Map {
    /// Sorted by slot.
    masters: Vec<(RangeInclusive<u16>, Arc<Server>)>,
    servers: BTreeMap<Address, Arc<Server>>,
    trusted_until: Moment,
    asked_at: Moment,
}

pub struct Directory {
    access: Access,
    map: Mutex<Map>,
    /// Locked for a discovery, so that callers share one.
    source: tokio::sync::Mutex<Source>,
}

impl Directory {
    pub fn new(source: Source, access: Access) -> Self {
        Self { access, map: Mutex::default(), source: source.into() }
    }

    /// The master of `slot`, as far as is known.
    pub fn known(&self, slot: u16) -> Option<Arc<Server>> {
        let masters = &guard(&self.map).masters;
        let (slots, server) =
            masters.get(masters.partition_point(|(slots, _)| *slots.end() < slot))?;
        slots.contains(&slot).then(|| server.clone())
    }

    /// Each known master, with one of its slots.
    pub fn masters(&self) -> Vec<(u16, Arc<Server>)> {
        let map = guard(&self.map);
        let by_address = map
            .masters
            .iter()
            .map(|(slots, server)| (&server.endpoint.address, (*slots.start(), server.clone())));
        by_address.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    pub fn server(&self, address: Address) -> Arc<Server> {
        let new = |address: &Address| {
            Server::new(Endpoint { address: address.clone(), access: self.access.clone() })
        };
        guard(&self.map).servers.entry(address).or_insert_with_key(new).clone()
    }

    fn distrust(&self) {
        let mut map = guard(&self.map);
        map.trusted_until = map.trusted_until.min(map.asked_at + REST);
    }

    fn is_trusted(&self) -> bool {
        now() < guard(&self.map).trusted_until
    }

    async fn discover(self: Arc<Self>) -> Result<(), Fault> {
        let mut source = self.source.lock().await;
        if self.is_trusted() {
            return Ok(());
        }
        let asked_at = now();
        let (layout, trust) = match &mut *source {
            Source::Sentinel(sentinel) => (sentinel.discover().await?, SENTINEL_TRUST),
            Source::Cluster(cluster) => {
                (cluster.discover(|address| self.server(address)).await?, Duration::MAX)
            }
        };
        let mut masters: Vec<_> =
            layout.into_iter().map(|(slots, address)| (slots, self.server(address))).collect();
        masters.sort_by_key(|(slots, _)| *slots.start());
        let mut map = guard(&self.map);
        (map.masters, map.asked_at, map.trusted_until) =
            (masters, asked_at, asked_at.saturating_add(trust));
        map.servers.retain(|_, server| Arc::strong_count(server) > 1);
        Ok(())
    }

    async fn locate(self: &Arc<Self>, slot: u16, deadline: Instant) -> Result<Arc<Server>, Fault> {
        if !self.is_trusted() {
            let first = guard(&self.map).masters.is_empty();
            let start = Instant::now();
            let deadline = if first {
                deadline
            } else {
                start + PATIENCE.min(deadline.duration_since(start) / 2)
            };
            let silent = || {
                Fault::new(
                    FaultKind::Unreachable,
                    "timed out asking the listed hosts for the master",
                )
            };
            // A task, since this call's owner may stop driving it while others wait their turn.
            let mut discovery = Task(tokio::spawn(self.clone().discover()));
            let outcome = timeout_at(deadline, &mut discovery.0).await.ok().and_then(Result::ok);
            match outcome.unwrap_or_else(|| Err(silent())) {
                Ok(()) => {}
                Err(fault) if first => return Err(fault),
                // The last known master is the best guess.
                Err(_) => {
                    let mut map = guard(&self.map);
                    map.asked_at = now();
                    map.trusted_until = map.asked_at + SENTINEL_TRUST;
                }
            }
        }
        self.known(slot).ok_or_else(|| {
            self.distrust();
            Fault::new(FaultKind::Moving, format!("no master serves Cluster slot {slot}"))
        })
    }

    /// Returns once `slot` has another master than `server`.
    async fn replaced(self: &Arc<Self>, slot: u16, server: &Arc<Server>, deadline: Instant) {
        loop {
            sleep(PATIENCE).await;
            self.distrust();
            if self.locate(slot, deadline).await.is_ok_and(|master| !Arc::ptr_eq(&master, server)) {
                return;
            }
        }
    }

    pub async fn send(self: &Arc<Self>, slot: u16, exchange: Exchange<'_>) -> Reply {
        let master = self.locate(slot, exchange.deadline).await?;
        let (request, replaced) = (
            self.follow(master.clone(), exchange),
            self.replaced(slot, &master, exchange.deadline),
        );
        let fault = match select(pin!(request), pin!(replaced)).await {
            Either::Left((Ok(value), _)) => return Ok(value),
            Either::Left((Err(fault), _)) => fault,
            Either::Right(_) => {
                return Err(master
                    .endpoint
                    .fault(FaultKind::Dropped, "it was replaced as master before it replied"));
            }
        };
        if fault.kind != FaultKind::Rejected || fault.says("CLUSTERDOWN") || fault.says("READONLY")
        {
            self.distrust();
        }
        let failing_over = fault.kind == FaultKind::Unreachable || fault.says("READONLY");
        Err(if failing_over { Fault { kind: FaultKind::Moving, ..fault } } else { fault })
    }

    /// Sends, and follows a Cluster's redirections, none of which ran the command.
    async fn follow(&self, mut server: Arc<Server>, mut exchange: Exchange<'_>) -> Reply {
        for _ in 0..MAX_REDIRECTS {
            let reply = server.send(exchange).await;
            let redirect =
                reply.as_ref().err().and_then(|fault| cluster::redirect(fault, &server.endpoint));
            let Some((address, asking)) = redirect else { return reply };
            if !asking {
                self.distrust();
            }
            (server, exchange.asking) = (self.server(address), asking);
        }
        Err(server
            .endpoint
            .fault(FaultKind::Moving, "the Cluster's nodes disagree on who has the slot"))
    }
}
