//! One logged-in connection to one server.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use redis::aio::{MultiplexedConnection, PubSub};
use redis::{AsyncConnectionConfig, Cmd, RedisConnectionInfo, Value};
use tokio::task::JoinHandle;

use super::runtime::catch_up;
use super::socket::{self, Stream};
use super::system::now;
use super::tls::Tls;
use super::url::{Address, Login};
use crate::lock::host::{Fault, FaultKind, Reply};

/// A connection that has been quiet for this long may have been closed unseen.
const QUIET_MS: u64 = 10;

/// A task that ends with its owner.
pub struct Task<T>(pub JoinHandle<T>);

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// How to talk to the servers of one node.
#[derive(Clone)]
pub struct Access {
    pub login: Login,
    pub db: u32,
    pub tls: Option<Tls>,
    pub replicas: u32,
    pub timeout: Duration,
}

#[derive(Clone)]
pub struct Endpoint {
    pub address: Address,
    pub access: Access,
}

impl Endpoint {
    pub fn fault(&self, kind: FaultKind, what: impl std::fmt::Display) -> Fault {
        Fault::new(kind, format!("Redis at {}: {what}", self.address))
    }

    async fn open(&self) -> Result<Stream, Fault> {
        socket::open(&self.address, self.access.tls.as_ref()).await.map_err(|error| {
            match error.kind() {
                io::ErrorKind::InvalidData => {
                    self.fault(FaultKind::Misconfigured, format_args!("TLS failed: {error}"))
                }
                _ => self.fault(FaultKind::Unreachable, format_args!("cannot connect: {error}")),
            }
        })
    }

    /// Logs in with commands of its own, since the crate reports every refusal
    /// there as a wrong password.
    pub async fn connect(&self) -> Result<Connection, Fault> {
        let info = RedisConnectionInfo::default().set_skip_set_lib_name();
        let config =
            AsyncConnectionConfig::new().set_response_timeout(None).set_pipeline_buffer_size(1024);
        let connected =
            MultiplexedConnection::new_with_config(&info, self.open().await?, config).await;
        let (redis, driver) =
            connected.map_err(|error| self.fault(FaultKind::Unreachable, error))?;
        let connection = Connection {
            redis,
            driver: Task(tokio::spawn(driver)),
            heard_at_ms: AtomicU64::new(now_ms()),
        };

        let Access { login, db, tls, .. } = &self.access;
        if let Some(password) = login.password_to_send() {
            let reply = connection
                .send(self, redis::cmd("AUTH").arg(&login.username).arg(password), false)
                .await;
            reply.map_err(|fault| self.login_fault(fault))?;
        } else if tls.is_some() {
            // TLS 1.3 refuses a client only after the handshake. Any answer will do.
            match connection.send(self, &redis::cmd("PING"), false).await {
                Err(fault) if fault.kind == FaultKind::Dropped => {
                    return Err(self.login_fault(fault));
                }
                _ => {}
            }
        }
        if *db != 0 {
            let reply = connection.send(self, redis::cmd("SELECT").arg(db), false).await;
            reply.map_err(|fault| Fault {
                kind: if fault.kind == FaultKind::Dropped {
                    FaultKind::Unreachable
                } else {
                    fault.kind
                },
                text: format!("cannot select database {db}: {}", fault.text),
            })?;
        }
        Ok(connection)
    }

    /// Keeps none of the server's own words, which may quote the password.
    fn login_fault(&self, fault: Fault) -> Fault {
        const FULL: &str = "max number of clients";
        match fault.kind {
            FaultKind::Dropped if self.access.tls.is_some() => Fault::new(
                FaultKind::Unreachable,
                format!("{}; if it asks for a client certificate, check tls_cert and tls_key", fault.text),
            ),
            FaultKind::Dropped => Fault { kind: FaultKind::Unreachable, ..fault },
            _ if fault.says(FULL) => self.fault(FaultKind::Rejected, FULL),
            _ => self.fault(
                FaultKind::Misconfigured,
                "authentication failed: the username or password is wrong, or the server expects none",
            ),
        }
    }

    /// Why it fails does not matter: waiters poll, and their requests report it.
    pub async fn connect_pubsub(&self) -> Option<PubSub> {
        let login = &self.access.login;
        let mut info = RedisConnectionInfo::default().set_skip_set_lib_name();
        if let Some(username) = &login.username {
            info = info.set_username(username);
        }
        if let Some(password) = login.password_to_send() {
            info = info.set_password(password);
        }
        PubSub::new(&info, self.open().await.ok()?).await.ok()
    }
}

fn now_ms() -> u64 {
    now().as_millis() as u64
}

pub struct Connection {
    redis: MultiplexedConnection,
    driver: Task<()>,
    heard_at_ms: AtomicU64,
}

impl Connection {
    /// Finding out now spares a request whose fate could not be known.
    pub async fn is_open(&self) -> bool {
        if now_ms() > self.heard_at_ms.load(Relaxed) + QUIET_MS {
            catch_up().await;
        }
        !self.driver.0.is_finished()
    }

    /// `asking` follows a Cluster's ASK redirection.
    pub async fn send(&self, endpoint: &Endpoint, command: &Cmd, asking: bool) -> Reply {
        let mut redis = self.redis.clone();
        let reply = if asking {
            let mut both = redis::pipe();
            both.cmd("ASKING").add_command(command.clone());
            redis
                .send_packed_commands(&both, 1, 1)
                .await
                .map(|mut replies| replies.pop().unwrap_or(Value::Nil))
        } else {
            redis.send_packed_command(command).await
        };
        self.heard_at_ms.store(now_ms(), Relaxed);
        match reply {
            Ok(Value::ServerError(error)) => Err(endpoint.fault(
                FaultKind::Rejected,
                format_args!("{} {}", error.code(), error.details().unwrap_or_default()),
            )),
            Ok(value) => Ok(value),
            // The parser's own message would quote what it read.
            Err(error) if error.kind() == redis::ErrorKind::Parse => {
                Err(endpoint.fault(FaultKind::Dropped, "it does not answer as Redis does"))
            }
            Err(error) => {
                Err(endpoint
                    .fault(FaultKind::Dropped, format_args!("the connection broke: {error}")))
            }
        }
    }
}
