//! Asks the sentinels who the master is.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use futures_util::stream::{FuturesUnordered, StreamExt};
use redis::from_redis_value;
use tokio::time::timeout;

use super::directory::Layout;
use super::server::Server;
use super::url::Address;
use crate::lock::host::{Fault, FaultKind};

/// After the first answer, how long to wait for each further one.
const STRAGGLE: Duration = Duration::from_millis(50);

pub struct Sentinel {
    sentinels: Vec<Arc<Server>>,
    name: String,
    /// The master, and the number of the failover that chose it.
    latest: Option<(u64, Address)>,
}

impl Sentinel {
    pub fn new(sentinels: Vec<Arc<Server>>, name: String) -> Self {
        Self { sentinels, name, latest: None }
    }

    /// A sentinel that is cut off names the old master, so the latest failover wins.
    pub async fn discover(&mut self) -> Result<Layout, Fault> {
        // As tasks, so that a silent sentinel's request still times out and reconnects.
        let spawn = |sentinel: &Arc<Server>| tokio::spawn(ask(sentinel.clone(), self.name.clone()));
        let mut requests: FuturesUnordered<_> = self.sentinels.iter().map(spawn).collect();
        let (mut answers, mut faults) = (Vec::new(), Vec::new());
        let majority = self.sentinels.len() / 2 + 1;
        while answers.len() < majority {
            let patience = if answers.is_empty() { Duration::MAX } else { STRAGGLE };
            match timeout(patience, requests.next()).await {
                Ok(Some(Ok(Ok(answer)))) => answers.push(answer),
                Ok(Some(Ok(Err(fault)))) => faults.push(fault),
                _ => break,
            }
        }
        // Only a majority can turn the count back, as rebuilt sentinels do.
        if (1..majority).contains(&answers.len()) {
            answers.splice(..0, self.latest.clone());
        }
        let Some(latest) = answers.into_iter().max_by_key(|(epoch, _)| *epoch) else {
            return Err(Fault::all("no sentinel named the master", faults));
        };
        Ok(vec![(0..=u16::MAX, self.latest.insert(latest).1.clone())])
    }
}

async fn ask(sentinel: Arc<Server>, name: String) -> Result<(u64, Address), Fault> {
    let query =
        async |what: &str| sentinel.query(redis::cmd("SENTINEL").arg(what).arg(&name)).await;
    // The state has the epoch, but names the promoted replica only later.
    let (state, address) = join(query("MASTER"), query("GET-MASTER-ADDR-BY-NAME")).await;
    let misconfigured = |what: &str| sentinel.endpoint.fault(FaultKind::Misconfigured, what);
    let address = address.map_err(|fault| match fault.kind {
        _ if fault.says("NOAUTH") => {
            misconfigured("this sentinel needs a password; give sentinel_password in the URL")
        }
        _ if fault.says("unknown command") => {
            misconfigured("it is not a sentinel; sentinels usually use port 26379")
        }
        FaultKind::Misconfigured => Fault {
            text: format!("{} (sentinels use sentinel_username and sentinel_password)", fault.text),
            ..fault
        },
        _ => fault,
    })?;
    let (host, port) = from_redis_value(address)
        .map_err(|_| misconfigured(&format!("it knows no master named {name:?}")))?;
    let state: Option<HashMap<String, String>> =
        state.ok().and_then(|state| from_redis_value(state).ok());
    let epoch = state.and_then(|state| state.get("config-epoch")?.parse().ok());
    Ok((epoch.unwrap_or(0), Address::Tcp(host, port)))
}
