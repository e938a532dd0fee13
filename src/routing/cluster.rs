//! Asks a Cluster which master has which slots, and reads its redirections.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use redis::{Value, from_redis_value, from_redis_value_ref};

use super::endpoint::Endpoint;
use super::fault::{Cause, Fault};
use super::server::Server;
use crate::host::{Address, Host, locked};

/// How long a silent node is given before the next is asked as well.
const STAGGER: Duration = Duration::from_millis(50);

/// Which master has which slots, if its address is known.
pub type Layout = Vec<(RangeInclusive<u16>, Option<Address>)>;

pub struct Cluster {
    seeds: Vec<Address>,
    /// The seeds and every node last heard of, in the order to ask them.
    nodes: Mutex<Vec<Address>>,
}

impl Cluster {
    pub fn new(seeds: Vec<Address>) -> Self {
        Self { nodes: Mutex::new(seeds.clone()), seeds }
    }

    pub async fn discover(
        &self,
        host: &(dyn Host + 'static),
        server: impl Fn(Address) -> Arc<Server>,
    ) -> Result<Layout, Fault> {
        let mut unasked = locked(&self.nodes).clone().into_iter();
        let (mut requests, mut faults) = (FuturesUnordered::new(), Vec::new());
        let (layout, mut members) = loop {
            if let Some(address) = unasked.next() {
                // The next discovery starts elsewhere, in case this node is out of date.
                locked(&self.nodes).rotate_left(1);
                // As a job, so that a silent node's request still times out and reconnects.
                requests.push(host.start(ask(server(address))));
            }
            match host.by(host.now() + STAGGER, requests.next()).await {
                Some(Some(Ok(Ok(found)))) => break found,
                Some(Some(Ok(Err(fault)))) => faults.push(fault),
                Some(None) => return Err(Fault::of_all("no node described the Cluster", faults)),
                _ => {}
            }
        };
        members.extend(self.seeds.iter().cloned());
        let mut nodes = locked(&self.nodes);
        nodes.retain(|node| members.contains(node));
        for member in members {
            if !nodes.contains(&member) {
                nodes.push(member);
            }
        }
        Ok(layout)
    }
}

/// The layout, and the address of every master and replica.
async fn ask(server: Arc<Server>) -> Result<(Layout, Vec<Address>), Fault> {
    let endpoint = &server.endpoint;
    let not_a_cluster =
        || endpoint.fault(Cause::Misconfigured, "it is not part of a Cluster; use a redis:// URL");
    let reply = server.query(redis::cmd("CLUSTER").arg("SLOTS")).await.map_err(|fault| {
        let disabled = fault.reply.as_ref().is_some_and(|reply| reply.contains("support disabled"));
        if disabled { not_a_cluster() } else { fault }
    })?;
    let ranges: Vec<Vec<Value>> = from_redis_value(reply).map_err(|_| not_a_cluster())?;
    let member = |node: &Value| match node.as_sequence()? {
        [host, port, ..] => {
            let host: Option<String> = from_redis_value_ref(host).ok()?;
            address(&host.unwrap_or_default(), from_redis_value_ref(port).ok()?, endpoint)
        }
        _ => None,
    };
    let (mut layout, mut members) = (Vec::new(), Vec::new());
    for range in &ranges {
        if let [Value::Int(first), Value::Int(last), nodes @ ..] = &range[..] {
            let slots = *first as u16..=*last as u16;
            layout.push((slots, nodes.first().and_then(member)));
            members.extend(nodes.iter().filter_map(member));
        }
    }
    if layout.iter().all(|(_, master)| master.is_none()) {
        return Err(endpoint.fault(Cause::Moving, "its Cluster has no slots assigned"));
    }
    Ok((layout, members))
}

/// Where a MOVED or ASK reply points.
pub fn redirect(fault: &Fault, from: &Endpoint) -> Option<Address> {
    let (host, port) = fault.reply.as_ref()?.rsplit(' ').next()?.rsplit_once(':')?;
    address(host, port.parse().ok()?, from)
}

/// A node that names no host is on the one that was asked, and `?` is not known.
fn address(host: &str, port: u16, asked: &Endpoint) -> Option<Address> {
    match (host, &asked.address) {
        ("?", _) => None,
        ("", Address::Tcp(same, _)) => Some(Address::Tcp(same.clone(), port)),
        _ => Some(Address::Tcp(host.to_owned(), port)),
    }
}
