//! Opening a connection to one server, and logging in.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::{Cmd, Value};

use super::connection::{Answer, Connection};
use super::fault::{Cause, Fault, Reply};
use super::node::{Listener, Request};
use super::password;
use super::url::Login;
use super::wait::Waits;
use crate::error::quoted;
use crate::host::{Address, Host, Moment, Tls, locked};

/// How often a connection that is in use looks at its password file.
const REREAD: Duration = Duration::from_millis(250);
/// A connection that has not been used for this long may have been closed unseen.
const QUIET: Duration = Duration::from_millis(10);

/// How to talk to the servers of one node.
#[derive(Clone)]
pub struct Access {
    pub host: Arc<dyn Host>,
    pub login: Login,
    pub db: u32,
    pub tls: Option<Tls>,
    pub replicas: u32,
    pub timeout: Duration,
    /// Sentinels may name a server that is no longer the master, so each reply is checked.
    pub check_role: bool,
    /// Until when requests may run although a stall of this process has used up their time.
    pub reprieve: Arc<Mutex<Moment>>,
}

pub struct Endpoint {
    pub address: Address,
    pub access: Access,
    /// A read of the password file has begun, and none has ended since.
    reading_password: AtomicBool,
}

/// A connection that has logged in.
pub struct Link {
    pub connection: Connection,
    pub waits: Waits,
    /// What makes this server tell its role, if that is checked.
    role: Option<Cmd>,
    freshness: Mutex<Freshness>,
}

struct Freshness {
    used_at: Moment,
    password: Option<Vec<u8>>,
    password_read_at: Moment,
}

impl Link {
    pub fn used_at(&self) -> Moment {
        locked(&self.freshness).used_at
    }

    /// Until when a `WAIT` may keep it from answering, if one does now.
    pub fn blocked_until(&self, now: Moment) -> Option<Moment> {
        self.waits.blocked_until(&self.connection, now)
    }
}

impl Endpoint {
    pub fn new(address: Address, access: Access) -> Self {
        Self { address, access, reading_password: AtomicBool::new(false) }
    }

    pub fn fault(&self, cause: Cause, what: impl std::fmt::Display) -> Fault {
        Fault::new(cause, format!("Redis at {}: {what}", self.address))
    }

    /// With `prove`, the server has answered by the time it returns. Otherwise it may
    /// yet turn the connection away.
    pub async fn connect(
        &self,
        prove: bool,
        listener: Option<Arc<dyn Listener>>,
    ) -> Result<Link, Fault> {
        let Access { host, db, tls, check_role, .. } = &self.access;
        let password = self.password().await?;
        let stream =
            host.connect(&self.address, tls.as_ref()).await.map_err(|error| {
                match error.kind() {
                    ErrorKind::InvalidData => {
                        self.fault(Cause::Misconfigured, format_args!("TLS failed: {error}"))
                    }
                    _ => self.fault(Cause::Unreachable, format_args!("cannot connect: {error}")),
                }
            })?;
        let for_requests = listener.is_none();
        let connection = Connection::new(&**host, &self.address, stream, tls.is_some(), listener);

        let auth = password.as_deref().map(|password| self.auth(password));
        let select = (*db != 0 && for_requests).then(|| redis::cmd("SELECT").arg(db).clone());
        let mut role = (*check_role && for_requests).then(|| redis::cmd("ROLE"));
        let silent = for_requests && auth.is_none() && select.is_none() && role.is_none();
        // TLS 1.3 refuses a client only after the handshake.
        let ping = (silent && (prove || tls.is_some())).then(|| redis::cmd("PING"));
        let [logged_in, selected, told_role, pinged] =
            connection.send([&auth, &select, &role, &ping].map(Option::as_ref));

        logged_in.get().await.map_err(|fault| self.login_fault(fault, password.as_deref()))?;
        selected.get().await.map_err(|fault| {
            let Fault { cause, text, reply } = self.unsent(fault);
            Fault { cause, text: format!("cannot select database {db}: {text}"), reply }
        })?;
        match pinged.get().await {
            Err(fault) if fault.reply.is_none() || fault.cause == Cause::Full => {
                return Err(self.unsent(fault));
            }
            _ => {}
        }
        let mut told_role = told_role.get().await;
        let denied = |reply: &Reply| reply.as_ref().is_err_and(|fault| fault.cause.is_denial());
        if denied(&told_role) {
            // ROLE is among the dangerous commands, but no ACL can forbid HELLO.
            told_role = connection.ask(role.insert(redis::cmd("HELLO"))).await;
            role.take_if(|_| denied(&told_role));
        }
        if role.is_some() {
            self.confirm_role(told_role).map_err(|fault| self.unsent(fault))?;
        }
        let now = host.now();
        let freshness = Freshness { used_at: now, password, password_read_at: now };
        Ok(Link { connection, waits: Waits::default(), role, freshness: Mutex::new(freshness) })
    }

    pub fn too_slow_to_connect(&self) -> Fault {
        let timed_out =
            |what: &str| self.fault(Cause::Unreachable, format_args!("timed out {what}"));
        match (&self.access.login.file, &self.access.tls) {
            (Some(path), _) if self.reading_password.load(Relaxed) => {
                timed_out(&format!("reading its password_file {}", quoted(path.as_bytes())))
                    .with_hint("the file's mount may hang")
            }
            // A server without TLS may wait for the handshake to end in a newline.
            (_, Some(_)) => timed_out("connecting")
                .with_hint("if it has no TLS, write redis:// in place of rediss://"),
            (_, None) => timed_out("connecting"),
        }
    }

    /// A user that needs no password still has to log in.
    async fn password(&self) -> Result<Option<Vec<u8>>, Fault> {
        let Login { username, password, file } = &self.access.login;
        let Some(path) = file else {
            return Ok(password.as_deref().or(username.as_ref().map(|_| "")).map(Vec::from));
        };
        self.reading_password.store(true, Relaxed);
        let read = password::read(&*self.access.host, path).await;
        self.reading_password.store(false, Relaxed);
        // It may be in the middle of being replaced. The path is not shown, since a
        // password may have been typed in its place.
        read.map(Some).map_err(|why| {
            self.fault(Cause::TurnedAway, format_args!("cannot read its password_file: {why}"))
        })
    }

    fn auth(&self, password: &[u8]) -> Cmd {
        redis::cmd("AUTH").arg(&self.access.login.username).arg(password).clone()
    }

    /// A fault while logging in leaves no doubt about the request that was to follow.
    fn unsent(&self, fault: Fault) -> Fault {
        let cause = match fault.cause {
            Cause::Garbled => Cause::Unreachable,
            Cause::Deposed => Cause::Moving,
            cause if cause.verdict().in_doubt => Cause::TurnedAway,
            cause => cause,
        };
        Fault { cause, ..fault }
    }

    /// Keeps none of the server's own words, which may quote the password.
    fn login_fault(&self, fault: Fault, sent: Option<&[u8]>) -> Fault {
        const WRONG: &str =
            "authentication failed: the username or password is wrong, or the server expects none";
        match (fault.cause, &self.access.login.file) {
            _ if fault.reply.is_none() => self.unsent(fault),
            (Cause::Full, _) => self.fault(Cause::Full, "max number of clients reached"),
            (_, Some(path)) => self
                .fault(Cause::TurnedAway, WRONG)
                .with_hint(&password::advice(path, sent.unwrap_or_default())),
            (_, None) => self.fault(Cause::Misconfigured, WRONG),
        }
    }

    /// Takes the reply to `ROLE` or to `HELLO`.
    fn confirm_role(&self, reply: Reply) -> Result<(), Fault> {
        match role_in(&reply?) {
            Some(b"master") => Ok(()),
            _ => Err(self.fault(Cause::Deposed, "the sentinels name it, but it is not a master")),
        }
    }

    /// Puts a command in line at once. `asking` follows a Cluster's ASK redirection.
    pub fn send<'a>(
        self: &'a Arc<Self>,
        link: &'a Arc<Link>,
        request: Request<'_>,
        asking: bool,
    ) -> impl Future<Output = Reply> + use<'a> {
        self.log_in_again(link);
        let asking = asking.then(|| redis::cmd("ASKING"));
        let commands = [asking.as_ref(), Some(request.command), link.role.as_ref()];
        let [_, reply, role] = match request.on_sent {
            Some(_) => link.connection.send_at_once(commands),
            None => link.connection.send(commands),
        };
        request.on_sent.inspect(|on_sent| on_sent());
        self.receive(link, reply, role)
    }

    async fn receive(&self, link: &Link, reply: Answer, role: Answer) -> Reply {
        let value = reply.get().await.map_err(|fault| match fault.cause {
            // Its token has expired, and the file may have the next.
            Cause::NoPassword if self.access.login.file.is_some() => {
                Fault { cause: Cause::TurnedAway, ..fault }
            }
            _ => fault,
        })?;
        if link.role.is_some() {
            // Whatever kept the role from being told, the command has run.
            let deposed = |fault| Fault { cause: Cause::Deposed, ..fault };
            self.confirm_role(role.get().await).map_err(deposed)?;
        }
        Ok(value)
    }

    /// Whether it is time for `link` to look at its password file again. It says so once.
    pub fn is_time_to_reread(&self, link: &Link) -> bool {
        self.access.login.file.is_some() && {
            let (mut freshness, now) = (locked(&link.freshness), self.access.host.now());
            let is_due = now >= freshness.password_read_at + REREAD;
            if is_due {
                freshness.password_read_at = now;
            }
            is_due
        }
    }

    /// The password in the file, if it is not the one that `link` logged in with.
    pub async fn new_password(&self, link: &Link) -> Option<Vec<u8>> {
        let password = self.password().await.ok()??;
        (locked(&link.freshness).password.as_ref() != Some(&password)).then_some(password)
    }

    /// No request waits for it. A refused password leaves the connection as it was, and
    /// is tried again later.
    fn log_in_again(self: &Arc<Self>, link: &Arc<Link>) {
        if !self.is_time_to_reread(link) {
            return;
        }
        let (this, link) = (self.clone(), link.clone());
        self.access.host.finish(Box::pin(async move {
            let log_in = async {
                let password = this.new_password(&link).await?;
                link.connection.ask(&this.auth(&password)).await.ok()?;
                locked(&link.freshness).password.replace(password)
            };
            let Access { host, timeout, .. } = &this.access;
            host.by(host.now() + *timeout, log_in).await;
        }));
    }

    /// Finding out now spares a request whose fate could not be known.
    pub async fn is_open(&self, link: &Link) -> bool {
        let now = self.access.host.now();
        if now > link.used_at() + QUIET {
            self.access.host.catch_up().await;
        }
        // Marked only now, so that a request that came meanwhile has looked too.
        locked(&link.freshness).used_at = now;
        link.connection.is_open()
    }
}

/// `ROLE` gives the role first, and `HELLO` gives fields and their values. Any other word
/// may be `master` too, such as the host name of a replica's master.
fn role_in(reply: &Value) -> Option<&[u8]> {
    let words = reply.as_sequence()?;
    let field = words.chunks(2).find_map(|pair| match pair {
        [Value::BulkString(field), value] if field == b"role" => Some(value),
        _ => None,
    });
    match field.or(words.first())? {
        Value::BulkString(role) => Some(role),
        _ => None,
    }
}
