//! Asks a Cluster which master has which slots, and reads its redirections.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use redis::{Value, from_redis_value, from_redis_value_ref};
use tokio::time::timeout;

use super::connection::Endpoint;
use super::directory::Layout;
use super::server::Server;
use super::url::Address;
use crate::lock::host::{Fault, FaultKind};

/// How long a silent node is given before the next is asked as well.
const STAGGER: Duration = Duration::from_millis(50);

pub struct Cluster {
    seeds: Vec<Address>,
    /// The seeds and every node last heard of, in the order to ask them.
    nodes: Vec<Address>,
}

impl Cluster {
    pub fn new(seeds: Vec<Address>) -> Self {
        Self { nodes: seeds.clone(), seeds }
    }

    pub async fn discover(
        &mut self,
        server: impl Fn(Address) -> Arc<Server>,
    ) -> Result<Layout, Fault> {
        let mut unasked = self.nodes.clone().into_iter();
        let (mut requests, mut faults) = (FuturesUnordered::new(), Vec::new());
        let (layout, mut members) = loop {
            if let Some(address) = unasked.next() {
                // The next discovery starts elsewhere, in case this node is out of date.
                self.nodes.rotate_left(1);
                // As a task, so that a silent node's request still times out and reconnects.
                requests.push(tokio::spawn(ask(server(address))));
            }
            match timeout(STAGGER, requests.next()).await {
                Ok(Some(Ok(Ok(found)))) => break found,
                Ok(Some(Ok(Err(fault)))) => faults.push(fault),
                Ok(None) => return Err(Fault::all("no node described the Cluster", faults)),
                _ => {}
            }
        };
        members.extend(self.seeds.iter().cloned());
        members.sort();
        members.dedup();
        self.nodes.retain(|node| members.binary_search(node).is_ok());
        members.retain(|member| !self.nodes.contains(member));
        self.nodes.extend(members);
        Ok(layout)
    }
}

/// The layout, and the address of every master and replica.
async fn ask(server: Arc<Server>) -> Result<(Layout, Vec<Address>), Fault> {
    let endpoint = &server.endpoint;
    let not_a_cluster = || {
        endpoint.fault(FaultKind::Misconfigured, "it is not part of a Cluster; use a redis:// URL")
    };
    let reply = server.query(redis::cmd("CLUSTER").arg("SLOTS")).await;
    let reply = reply.map_err(|fault| {
        if fault.says("cluster support disabled") { not_a_cluster() } else { fault }
    })?;
    let ranges: Vec<Vec<Value>> = from_redis_value(reply).map_err(|_| not_a_cluster())?;
    let member = |node: &Value| match node.as_sequence()? {
        [host, port, ..] => {
            let host: Option<String> = from_redis_value_ref(host).ok()?;
            Some(address(&host.unwrap_or_default(), from_redis_value_ref(port).ok()?, endpoint))
        }
        _ => None,
    };
    let (mut layout, mut members) = (Vec::new(), Vec::new());
    for range in &ranges {
        if let [Value::Int(first), Value::Int(last), nodes @ ..] = &range[..] {
            layout.extend(
                nodes.first().and_then(member).map(|master| (*first as u16..=*last as u16, master)),
            );
            members.extend(nodes.iter().filter_map(member));
        }
    }
    if layout.is_empty() {
        return Err(endpoint.fault(FaultKind::Moving, "its Cluster has no slots assigned"));
    }
    Ok((layout, members))
}

/// Where a MOVED or ASK reply points, and whether it is an ASK.
pub fn redirect(fault: &Fault, from: &Endpoint) -> Option<(Address, bool)> {
    let mut words = fault.text.rsplit(' ');
    let (target, _slot, code) = (words.next()?, words.next()?, words.next()?);
    let (host, port) =
        target.rsplit_once(':').filter(|_| fault.says(code) && matches!(code, "MOVED" | "ASK"))?;
    Some((address(host, port.parse().ok()?, from), code == "ASK"))
}

/// A node that names no host is on the one that was asked.
fn address(host: &str, port: u16, asked: &Endpoint) -> Address {
    match &asked.address {
        Address::Tcp(same, _) if host.is_empty() => Address::Tcp(same.clone(), port),
        _ => Address::Tcp(host.to_owned(), port),
    }
}
