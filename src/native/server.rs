//! One server: its connections, made on demand and replaced when they fail.

use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use redis::{Cmd, Value};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::connection::{Connection, Endpoint};
use super::listener::Listener;
use crate::lock::guard;
use crate::lock::host::{Fault, FaultKind, Reply};
use crate::lock::lobby::Lobby;

/// `WAIT` blocks its connection, so each write that needs it borrows one.
const MAX_SPARES: usize = 128;

/// A connection that all callers share, from the moment that one asks for it.
struct Dial {
    started: Instant,
    connection: Shared<BoxFuture<'static, Result<Arc<Connection>, Fault>>>,
}

/// A command on its way to one server.
#[derive(Clone, Copy)]
pub struct Exchange<'a> {
    pub command: &'a Cmd,
    pub deadline: Instant,
    pub replicate_if: Option<fn(&Value) -> bool>,
    pub asking: bool,
}

pub struct Server {
    pub endpoint: Arc<Endpoint>,
    shared: Mutex<Option<Arc<Dial>>>,
    spares: Mutex<Vec<Connection>>,
    spare_permits: Semaphore,
    listener: Listener,
}

impl Server {
    pub fn new(endpoint: Endpoint) -> Arc<Self> {
        Arc::new(Self {
            endpoint: Arc::new(endpoint),
            shared: Mutex::default(),
            spares: Mutex::default(),
            spare_permits: Semaphore::new(MAX_SPARES),
            listener: Listener::default(),
        })
    }

    pub fn listen(&self, lobby: &Arc<Lobby>) {
        self.listener.start(&self.endpoint, lobby);
    }

    /// Sends a command that needs no replica, within the client's timeout.
    pub async fn query(&self, command: &Cmd) -> Reply {
        let deadline = Instant::now() + self.endpoint.access.timeout;
        self.send(Exchange { command, deadline, replicate_if: None, asking: false }).await
    }

    pub async fn send(&self, exchange: Exchange<'_>) -> Reply {
        let (mut dial, mut sent) = (None, false);
        let work = async {
            match exchange.replicate_if.filter(|_| self.endpoint.access.replicas > 0) {
                Some(test) => Box::pin(self.send_replicated(exchange, test, &mut sent)).await,
                None => {
                    let connection = self.connect(&mut dial).await?;
                    sent = true;
                    connection.send(&self.endpoint, exchange.command, exchange.asking).await
                }
            }
        };
        let reply = timeout_at(exchange.deadline, work).await.unwrap_or_else(|_| {
            Err(match sent {
                true => self.endpoint.fault(FaultKind::TimedOut, "timed out waiting for a reply"),
                false => self.endpoint.fault(FaultKind::Unreachable, "timed out connecting"),
            })
        });
        if reply.as_ref().is_err_and(spoils_connection) {
            dial.inspect(|dial| self.discard(dial));
            guard(&self.spares).clear();
        }
        reply
    }

    /// Leaves in `used` the dial that it relies on.
    async fn connect(&self, used: &mut Option<Arc<Dial>>) -> Result<Arc<Connection>, Fault> {
        loop {
            let dial = used.insert(guard(&self.shared).get_or_insert_with(|| self.dial()).clone());
            match dial.connection.peek() {
                Some(Ok(connection)) if connection.is_open().await => return Ok(connection.clone()),
                // An older one was left by a cancelled call, and its news is stale.
                None if dial.started.elapsed() < self.endpoint.access.timeout => {
                    return dial.connection.clone().await;
                }
                _ => self.discard(dial),
            }
        }
    }

    fn dial(&self) -> Arc<Dial> {
        let endpoint = self.endpoint.clone();
        let connection = async move { endpoint.connect().await.map(Arc::new) };
        Arc::new(Dial { started: Instant::now(), connection: connection.boxed().shared() })
    }

    /// Requests that are under way keep the connection until they end.
    fn discard(&self, dial: &Arc<Dial>) {
        guard(&self.shared).take_if(|current| Arc::ptr_eq(current, dial));
    }

    async fn send_replicated(
        &self,
        exchange: Exchange<'_>,
        test: fn(&Value) -> bool,
        sent: &mut bool,
    ) -> Reply {
        let _permit = self.spare_permits.acquire().await;
        let connection = loop {
            let spare = guard(&self.spares).pop();
            match spare {
                Some(spare) if spare.is_open().await => break spare,
                Some(_) => {}
                None => break self.endpoint.connect().await?,
            }
        };
        *sent = true;
        let mut reply = connection.send(&self.endpoint, exchange.command, exchange.asking).await;
        if reply.as_ref().is_ok_and(test) {
            // Half of the time left, so that its answer comes before the deadline.
            let millis =
                exchange.deadline.duration_since(Instant::now()).as_millis() as u64 / 2 + 1;
            let needed = self.endpoint.access.replicas;
            let too_few = |what| Err(self.endpoint.fault(FaultKind::Unreplicated, what));
            match connection
                .send(&self.endpoint, redis::cmd("WAIT").arg(needed).arg(millis), false)
                .await
            {
                Ok(Value::Int(count)) if count >= needed.into() => {}
                Ok(Value::Int(count)) => {
                    reply = too_few(format!(
                        "only {count} of the {needed} replicas needed confirmed within {millis} ms"
                    ))
                }
                Err(fault) if fault.kind == FaultKind::Dropped => return Err(fault),
                other => {
                    reply = too_few(format!(
                        "WAIT for the replicas failed: {}",
                        other.err().map_or(String::new(), |fault| fault.text)
                    ))
                }
            }
        }
        guard(&self.spares).push(connection);
        reply
    }
}

/// A silent connection may be dead, and after READONLY the address may lead to a new master.
fn spoils_connection(fault: &Fault) -> bool {
    fault.says("READONLY") || !matches!(fault.kind, FaultKind::Rejected | FaultKind::Unreplicated)
}
