//! The URL that configures a client.
//!
//! No standard parser takes several hosts, or a password typed with reserved
//! characters. Errors quote no value, since any part may be a stray piece of one.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::tls::Tls;
use crate::lock::error::{Error, Result};
use crate::lock::locker::{DEFAULT_TIMEOUT, MAX_NODES, Settings};
use crate::lock::options::{MAX_TTL, MIN_TTL};

const OPTIONS: &str = "timeout, prefix, replicas, restart_guard, db, username, password, \
    sentinel_username, sentinel_password, tls_ca, tls_cert, tls_key and tls_server_name";
const MAX_URL: usize = 16 * 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp(host, port) => write!(f, "{host}:{port}"),
            Self::Unix(path) => write!(f, "{}", path.display()),
        }
    }
}

/// Deliberately not `Debug`.
#[derive(Clone, Default, PartialEq)]
pub struct Login {
    pub username: Option<String>,
    pub password: Option<String>,
}

impl Login {
    /// A user that needs no password still has to log in.
    pub fn password_to_send(&self) -> Option<&str> {
        self.password.as_deref().or(self.username.as_ref().map(|_| ""))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Deployment {
    Single,
    Sentinel { master: String },
    Cluster,
    Quorum,
}

pub struct Config {
    pub deployment: Deployment,
    /// The listed hosts, each with the login for the Redis that it is or leads to.
    pub hosts: Vec<(Address, Login)>,
    pub sentinel_login: Login,
    pub db: u32,
    pub tls: Option<Tls>,
    pub replicas: u32,
    pub settings: Settings,
}

fn bad(cause: impl fmt::Display) -> Error {
    Error::invalid(format!("bad Redis URL: {cause}"))
}

impl Config {
    pub fn parse(url: &str) -> Result<Self> {
        let url = url.trim();
        if url.is_empty() || url.len() > MAX_URL {
            return Err(bad("it is empty or over 16 KiB; write it as redis://host:port"));
        }
        let (scheme, rest) = split_scheme(url);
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
        parsed
    }

    fn from_parts(scheme: &str, body: &str, query: &str) -> Result<Self> {
        let (protocol, variant) = scheme.split_once(['+', '-']).unwrap_or((scheme, ""));
        let secure = matches!(protocol, "rediss" | "valkeys");
        let mut config = Self {
            deployment: match (protocol, variant) {
                ("unix", "") | ("redis" | "valkey", "unix") => Deployment::Single,
                ("redis" | "valkey" | "rediss" | "valkeys", "") => Deployment::Single,
                ("redis" | "valkey" | "rediss" | "valkeys", "cluster") => Deployment::Cluster,
                ("redis" | "valkey" | "rediss" | "valkeys", "quorum") => Deployment::Quorum,
                ("redis" | "valkey" | "rediss" | "valkeys", "sentinel") => {
                    Deployment::Sentinel { master: String::new() }
                }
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
            replicas: 0,
            settings: Settings {
                nodes: 1,
                prefix: Vec::new(),
                timeout: DEFAULT_TIMEOUT,
                restart_guard: None,
            },
        };
        let mut seen = Vec::new();
        if protocol == "unix" || variant == "unix" {
            config.read_socket(body)?;
        } else {
            let path = config.read_hosts(body)?;
            config.read_path(path, &mut seen)?;
        }
        for option in query.split('&').filter(|option| !option.trim().is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let name = name.trim().to_ascii_lowercase().replace('-', "_");
            config.read_option(&name, value.trim(), &seen)?;
            seen.push(name);
        }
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
        self.hosts.push((Address::Unix(text(path)?.into()), login));
        Ok(())
    }

    /// Returns what follows the hosts.
    fn read_hosts<'a>(&mut self, body: &'a str) -> Result<&'a str> {
        let after_login = body.rfind('@').map_or(0, |at| at + 1);
        let end = body[after_login..].find('/').map_or(body.len(), |slash| after_login + slash);
        let port =
            if matches!(self.deployment, Deployment::Sentinel { .. }) { 26379 } else { 6379 };
        // Only a quorum's hosts have logins of their own, so only there can a comma end one.
        let starts_with_host = body
            .split_once(',')
            .is_some_and(|(first, _)| read_address(first.trim(), port).is_some());
        let own_logins = self.deployment == Deployment::Quorum
            && (starts_with_host || body.matches('@').count() > 1);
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
        if let Deployment::Sentinel { master } = &mut self.deployment {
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

    fn read_option(&mut self, name: &str, value: &str, seen: &[String]) -> Result<()> {
        let sentinel = matches!(self.deployment, Deployment::Sentinel { .. });
        let twice = || Err(bad(format_args!("{name} is given twice")));
        match (name, &mut self.tls) {
            _ if seen.iter().any(|other| other == name) => return twice(),
            ("timeout", _) => {
                self.settings.timeout = duration(name, value, Duration::from_millis(1))?
            }
            ("restart_guard", _) => {
                self.settings.restart_guard = Some(duration(name, value, MIN_TTL)?)
            }
            ("prefix", _) => self.settings.prefix = percent_decode_str(value).collect(),
            ("replicas", _) => self.replicas = number(name, value)?,
            ("db", _) => self.db = number(name, value)?,
            ("username" | "password", _) => {
                let fields = self.hosts.iter_mut().map(|(_, login)| {
                    if name == "username" { &mut login.username } else { &mut login.password }
                });
                // In a quorum it is for the hosts that have none of their own.
                let unset: Vec<_> = fields.filter(|field| field.is_none()).collect();
                if unset.is_empty() {
                    return twice();
                }
                for field in unset {
                    *field = secret(value)?;
                }
            }
            ("sentinel_username", _) if sentinel => self.sentinel_login.username = secret(value)?,
            ("sentinel_password", _) if sentinel => self.sentinel_login.password = secret(value)?,
            ("sentinel_username" | "sentinel_password", _) => {
                return Err(bad(format_args!("{name} needs the scheme redis+sentinel")));
            }
            ("tls_ca", Some(tls)) => tls.ca = Some(text(value)?.into()),
            ("tls_cert", Some(tls)) => tls.cert = Some(text(value)?.into()),
            ("tls_key", Some(tls)) => tls.key = Some(text(value)?.into()),
            ("tls_server_name", Some(tls)) => tls.server_name = Some(text(value)?),
            ("tls_ca" | "tls_cert" | "tls_key" | "tls_server_name", None) => {
                return Err(bad(format_args!("{name} needs TLS; write rediss in place of redis")));
            }
            _ if seen.iter().any(|other| other.ends_with("password")) => {
                return Err(bad(format_args!(
                    "an unknown option follows a password; write an & in it as %26. The options are {OPTIONS}"
                )));
            }
            _ => {
                return Err(bad(format_args!(
                    "unknown option {name:?}; the options are {OPTIONS}"
                )));
            }
        }
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        let count = self.hosts.len();
        match self.deployment {
            Deployment::Single if count > 1 => Err(bad(
                "several hosts need the scheme redis+sentinel, redis+cluster or redis+quorum",
            )),
            Deployment::Cluster if self.db != 0 => Err(bad("a Cluster has only database 0")),
            Deployment::Quorum if !(3..=MAX_NODES).contains(&count) => {
                Err(bad(format_args!("a quorum needs 3 to {MAX_NODES} servers, not {count}")))
            }
            Deployment::Quorum => {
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
    Ok(Login { username: secret(username)?, password: secret(password)? })
}

fn read_address(address: &str, default_port: u16) -> Option<Address> {
    let (host, port) = match address.strip_prefix('[') {
        Some(rest) => {
            let (host, port) = rest.split_once(']')?;
            (host.parse::<Ipv6Addr>().ok()?.to_string(), port)
        }
        None => {
            let (host, port) = address.split_at(address.find(':').unwrap_or(address.len()));
            let valid = !host.is_empty()
                && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
            (valid.then(|| host.to_ascii_lowercase())?, port)
        }
    };
    let port = if port.is_empty() { default_port } else { port.strip_prefix(':')?.parse().ok()? };
    (port > 0).then_some(Address::Tcp(host, port))
}

fn text(encoded: &str) -> Result<String> {
    let decoded = percent_decode_str(encoded).decode_utf8();
    Ok(decoded.map_err(|_| bad("a %-escape is not UTF-8; write a literal % as %25"))?.into_owned())
}

fn secret(encoded: &str) -> Result<Option<String>> {
    Ok(Some(text(encoded)?).filter(|text| !text.is_empty()))
}

fn number(what: &str, value: &str) -> Result<u32> {
    value.parse().map_err(|_| bad(format_args!("{what} must be a whole number, 0 or more")))
}

fn duration(name: &str, value: &str, least: Duration) -> Result<Duration> {
    // To the parser, a capital M is months.
    let parsed = humantime::parse_duration(&text(value)?.to_ascii_lowercase()).ok();
    parsed.filter(|duration| (least..=MAX_TTL).contains(duration)).ok_or_else(|| {
        bad(format_args!(
            "{name} must be a duration with a unit, such as 500ms or 2s, from {least:?} to 366 days"
        ))
    })
}

#[cfg(test)]
#[path = "url_tests.rs"]
mod tests;
