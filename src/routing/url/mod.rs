//! The URL that configures a client.
//!
//! No standard parser takes several hosts, or a password typed with reserved
//! characters. Errors quote no value, since any part may be a stray piece of one.

mod address_map;
mod options;
mod pasted;
mod values;

pub use address_map::AddressMap;
use options::{MISJOINED, OPTIONS, has_option_after};
use values::{bad, number, read_host, secret, text};

use super::settings::{MAX_NODES, Settings};
use crate::error::Result;
use crate::host::{Address, Tls};

const MAX_URL: usize = 16 * 1024;

/// Deliberately not `Debug`.
#[derive(Clone, Default, PartialEq)]
pub struct Login {
    pub username: Option<String>,
    pub password: Option<String>,
    /// Holds the password, and is read for each login.
    pub file: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Scheme {
    Single,
    Sentinel { master: String },
    Cluster,
    Quorum,
}

pub struct Config {
    pub scheme: Scheme,
    /// The listed hosts, each with the login for the Redis that it is or leads to.
    pub hosts: Vec<(Address, Login)>,
    pub sentinel_login: Login,
    pub db: u32,
    pub tls: Option<Tls>,
    pub address_map: AddressMap,
    pub settings: Settings,
}

impl Config {
    pub fn parse(url: &str) -> Result<Self> {
        let url = url.trim();
        // Docker's --env-file leaves the quotes on.
        let unquoted = |quote| url.strip_prefix(quote)?.strip_suffix(quote);
        let url = ['"', '\''].into_iter().find_map(unquoted).unwrap_or(url);
        if url.is_empty() || url.len() > MAX_URL {
            return Err(bad("it is empty or over 16 KiB; write it as redis://host:port"));
        }
        // With an @ among its options, all before that would pass for a login.
        if let Some(refusal) = pasted::refuse_symfony(url).filter(|_| url.contains("?host[")) {
            return Err(refusal);
        }
        Self::from_url(url).or_else(|error| match pasted::from_dotnet(url) {
            Some(ours) => Self::from_url(&ours?),
            None => Err(pasted::refuse_symfony(url).unwrap_or(error)),
        })
    }

    fn from_url(url: &str) -> Result<Self> {
        let (scheme, rest) = split_scheme(url);
        // It would pass for a login, and the password might be sent without TLS.
        if rest == url && ["redis://", "rediss://"].iter().any(|scheme| url.contains(scheme)) {
            return Err(bad(
                "there is text before the scheme; give only the URL, with rediss:// for --tls",
            ));
        }
        let (body, query) = split_query(rest);
        // As part of a socket's path or a master's name, it would be shown in errors.
        if body.to_ascii_lowercase().contains("password=") {
            return Err(bad(
                "options follow a ?, and only later ones an &; write an = in a password as %3D",
            ));
        }
        let parsed = Self::from_parts(&scheme, body, query);
        if parsed.is_err() && query.contains('@') {
            return Err(bad(format_args!(
                "it cannot be read; if the password contains ?, write that as %3F. The options are {OPTIONS}"
            )));
        }
        let is_misjoined = has_option_after(body, &['&'], OPTIONS)
            || has_option_after(query, &['?', ',', ';'], OPTIONS);
        parsed.map_err(|error| if is_misjoined { bad(MISJOINED) } else { error })
    }

    fn from_parts(scheme: &str, body: &str, query: &str) -> Result<Self> {
        let (protocol, variant) = scheme.split_once(['+', '-']).unwrap_or((scheme, ""));
        let secure = matches!(protocol, "rediss" | "valkeys" | "tls" | "ssl");
        let known = secure || matches!(protocol, "redis" | "valkey" | "tcp");
        let socket = scheme == "unix" || (known && !secure && matches!(variant, "unix" | "socket"));
        let mut config = Self {
            scheme: match variant {
                _ if socket => Scheme::Single,
                "" if known => Scheme::Single,
                "cluster" if known => Scheme::Cluster,
                "quorum" if known => Scheme::Quorum,
                "sentinel" if known => Scheme::Sentinel { master: String::new() },
                _ => {
                    return Err(bad(
                        "unknown scheme; use redis, redis+sentinel, redis+cluster, redis+quorum \
                         (each with rediss for TLS) or unix",
                    ));
                }
            },
            hosts: Vec::new(),
            sentinel_login: Login::default(),
            db: 0,
            tls: secure.then(Tls::default),
            address_map: AddressMap::default(),
            settings: Settings::default(),
        };
        let mut seen = Vec::new();
        if socket {
            config.read_socket(body)?;
        } else {
            let path = config.read_hosts(body)?;
            config.read_path(path, &mut seen)?;
        }
        config.read_options(query, seen)?;
        config.check()?;
        Ok(config)
    }

    fn read_socket(&mut self, body: &str) -> Result<()> {
        let (login, path) = match body.rsplit_once("@/").filter(|_| !body.starts_with('/')) {
            Some((login, _)) => (read_login(login)?, &body[login.len() + 1..]),
            None => (Login::default(), body),
        };
        if !path.starts_with('/') || path.len() == 1 {
            return Err(bad("a socket needs an absolute path, as in unix:///run/redis.sock"));
        }
        self.hosts.push((Address::Unix(text(path)?), login));
        Ok(())
    }

    /// Returns what follows the hosts.
    fn read_hosts<'a>(&mut self, body: &'a str) -> Result<&'a str> {
        let after_login = body.rfind('@').map_or(0, |at| at + 1);
        let end = body[after_login..].find('/').map_or(body.len(), |slash| after_login + slash);
        let port = if matches!(self.scheme, Scheme::Sentinel { .. }) { 26379 } else { 6379 };
        // Only a quorum's hosts have logins of their own, so only there can a comma end one.
        let starts_with_host = body
            .split_once(',')
            .is_some_and(|(first, _)| read_address(first.trim(), port).is_some());
        let own_logins =
            self.scheme == Scheme::Quorum && (starts_with_host || body.matches('@').count() > 1);
        let start = if own_logins { 0 } else { after_login };
        let shared = read_login(body[..start].strip_suffix('@').unwrap_or_default())?;
        for host in body[start..end].split(',').map(str::trim) {
            let (login, host) = match host.rsplit_once('@') {
                Some((login, host)) => (read_login(login)?, host),
                None => (shared.clone(), host),
            };
            let address = read_address(host.trim(), port).ok_or_else(|| {
                bad(format_args!(
                    "host {} is not host[:port] with a port from 1 to 65535; put an IPv6 address in [], \
                     put the password before an @, and write a comma in it as %2C",
                    self.hosts.len() + 1
                ))
            })?;
            self.hosts.push((address, login));
        }
        Ok(&body[end..])
    }

    fn read_path(&mut self, path: &str, seen: &mut Vec<String>) -> Result<()> {
        let mut parts = path.split('/').map(str::trim).filter(|part| !part.is_empty());
        if let Scheme::Sentinel { master } = &mut self.scheme {
            self.settings.sentinel = true;
            let name = parts.next().ok_or_else(|| {
                bad("the master's name is missing, as in redis+sentinel://host:26379/mymaster")
            })?;
            *master = text(name)?;
        }
        if let Some(db) = parts.next() {
            self.db = number("the database", db)?;
            seen.push("db".into());
        }
        parts
            .next()
            .map_or(Ok(()), |_| Err(bad("the path goes on after the database; options follow a ?")))
    }

    fn check(&mut self) -> Result<()> {
        let both = |login: &Login| login.password.is_some() && login.file.is_some();
        if both(&self.sentinel_login) || self.hosts.iter().all(|(_, login)| both(login)) {
            return Err(bad("it gives both a password and a password_file; keep one"));
        }
        if self.tls.as_ref().is_some_and(|tls| tls.insecure && tls.ca.is_some()) {
            return Err(bad("tls_insecure would leave tls_ca unused; keep one"));
        }
        // In a quorum the file is for the hosts that have no password of their own.
        for (_, login) in self.hosts.iter_mut().filter(|(_, login)| both(login)) {
            login.file = None;
        }
        let count = self.hosts.len();
        match self.scheme {
            Scheme::Single if count > 1 => Err(bad(
                "several hosts need the scheme redis+sentinel, redis+cluster or redis+quorum",
            )),
            Scheme::Quorum if !(3..=MAX_NODES).contains(&count) => {
                Err(bad(format_args!("a quorum needs 3 to {MAX_NODES} servers, not {count}")))
            }
            Scheme::Quorum => {
                self.settings.nodes = count;
                let twice = (1..count).find(|&at| {
                    self.hosts[..at].iter().any(|(other, _)| *other == self.hosts[at].0)
                });
                twice.map_or(Ok(()), |at| {
                    Err(bad(format_args!(
                        "host {} is the same server as an earlier one; list each once",
                        at + 1
                    )))
                })
            }
            _ => Ok(()),
        }
    }
}

/// With no scheme, a path is a socket and anything else is a host.
fn split_scheme(url: &str) -> (String, &str) {
    let is_scheme =
        |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "+-".contains(c));
    match url.split_once(':').filter(|(scheme, _)| is_scheme(scheme)) {
        Some((scheme, rest)) if rest.starts_with('/') => {
            (scheme.to_ascii_lowercase(), rest.strip_prefix("//").unwrap_or(rest))
        }
        _ if url.starts_with('/') => ("unix".into(), url),
        _ => ("redis".into(), url),
    }
}

/// The query starts at the first `?` that cannot be part of a password.
fn split_query(rest: &str) -> (&str, &str) {
    let starts_query = |after: &str| {
        let name = after.split_once('=').map_or("", |(name, _)| name.trim());
        !after.contains('@')
            || (!name.is_empty()
                && name.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c)))
    };
    let at = rest.match_indices('?').map(|(at, _)| at).find(|at| starts_query(&rest[at + 1..]));
    at.map_or((rest, ""), |at| (&rest[..at], &rest[at + 1..]))
}

/// One word alone is the password, as for redis-cli.
fn read_login(login: &str) -> Result<Login> {
    let (username, password) = login.split_once(':').unwrap_or(("", login));
    Ok(Login { username: secret(username)?, password: secret(password)?, file: None })
}

fn read_address(address: &str, default_port: u16) -> Option<Address> {
    read_host(address, default_port).map(|(host, port)| Address::Tcp(host, port))
}

#[cfg(test)]
mod tests;
