//! What follows the `?` in a URL.

use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::values::{bad, duration, flag, number, path, secret, text};
use super::{AddressMap, Config, Scheme};
use crate::error::Result;
use crate::host::Address;
use crate::routing::settings::MIN_TTL;

pub const OPTIONS: &str = "timeout, prefix, replicas, restart_guard, mixed, release, db, username, \
    password, password_file, sentinel_username, sentinel_password, sentinel_password_file, address_map, \
    tls_ca, tls_cert, tls_key, tls_server_name, tls_insecure";

pub const MISJOINED: &str =
    "the first option follows a ?, and each later one an &; write a ? in a value as %3F";

/// Whether one of `names` is given as an option right after one of `marks`.
pub fn has_option_after(text: &str, marks: &[char], names: &str) -> bool {
    let mut found = text.split(marks).skip(1).filter_map(|rest| Some(rest.split_once('=')?.0));
    found.any(|found| names.split(", ").any(|name| name.eq_ignore_ascii_case(found.trim())))
}

/// Our name and value for an option as Predis, phpredis, Symfony, redis-py or go-redis write it.
fn in_our_words<'a>(name: &'a str, value: &'a str) -> (&'a str, &'a str) {
    match (name, value.to_ascii_lowercase().trim_start_matches("cert_")) {
        ("database" | "dbindex", _) => ("db", value),
        ("user", _) => ("username", value),
        ("auth" | "pass", _) => ("password", value),
        ("ssl", _) => ("tls", value),
        ("ssl_ca_certs", _) => ("tls_ca", value),
        ("ssl_certfile", _) => ("tls_cert", value),
        ("ssl_keyfile", _) => ("tls_key", value),
        ("skip_verify", _) => ("tls_insecure", value),
        ("ssl_cert_reqs", "none") => ("tls_insecure", "true"),
        ("ssl_cert_reqs", "required") => ("tls_insecure", "false"),
        _ => (name, value),
    }
}

impl Config {
    /// `seen` names the options that the rest of the URL has given.
    pub(super) fn read_options(&mut self, query: &str, mut seen: Vec<String>) -> Result<()> {
        for option in query.split('&').filter(|option| !option.trim().is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let name = name.trim().to_ascii_lowercase().replace('-', "_");
            let (name, value) = in_our_words(&name, value.trim());
            self.read_option(name, value, &seen)?;
            seen.push(name.to_owned());
        }
        Ok(())
    }

    fn read_option(&mut self, name: &str, value: &str, seen: &[String]) -> Result<()> {
        let sentinel = matches!(self.scheme, Scheme::Sentinel { .. });
        let twice = || Err(bad(format_args!("{name} is given twice")));
        match (name, &mut self.tls) {
            _ if seen.iter().any(|other| other == name) => return twice(),
            ("timeout", _) => {
                self.settings.timeout = duration(name, value, Duration::from_millis(1))?
            }
            ("restart_guard", _) => {
                self.settings.restart_guard = Some(duration(name, value, MIN_TTL)?)
            }
            // It would change every key unnoticed. Older options cannot be refused here, since
            // released programs may have such a prefix.
            ("prefix", _) if has_option_after(value, &['?', ',', ';'], "release") => {
                return Err(bad(MISJOINED));
            }
            ("prefix", _) => self.settings.prefix = percent_decode_str(value).collect(),
            ("replicas", _) => self.settings.replicas = number(name, value)?,
            ("mixed", _) => self.settings.mixed = flag(name, value)?,
            ("release", _) => {
                self.settings.background_release = match value.to_ascii_lowercase().as_str() {
                    "wait" => false,
                    "background" => true,
                    _ => return Err(bad("release must be wait or background")),
                }
            }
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
            ("password_file", _) => {
                let path = path(name, value)?;
                self.hosts.iter_mut().for_each(|(_, login)| login.file = Some(path.clone()));
            }
            ("address_map", _) if sentinel || self.scheme == Scheme::Cluster => {
                self.address_map = AddressMap::parse(&text(value)?)?
            }
            ("address_map", _) => {
                return Err(bad("address_map needs the scheme redis+sentinel or redis+cluster"));
            }
            ("sentinel_password_file", _) if sentinel => {
                self.sentinel_login.file = Some(path(name, value)?)
            }
            ("sentinel_username", _) if sentinel => self.sentinel_login.username = secret(value)?,
            ("sentinel_password", _) if sentinel => self.sentinel_login.password = secret(value)?,
            ("sentinel_username" | "sentinel_password" | "sentinel_password_file", _) => {
                return Err(bad(format_args!("{name} needs the scheme redis+sentinel")));
            }
            ("tls", tls) => match (flag("ssl", value)?, &tls, &self.hosts[0].0) {
                (true, None, Address::Tcp(..)) => *tls = Some(Default::default()),
                (true, Some(_), _) | (false, None, _) => {}
                _ => {
                    return Err(bad(
                        "ssl contradicts the scheme; write rediss for TLS, and no ssl",
                    ));
                }
            },
            ("tls_insecure", Some(tls)) => tls.insecure = flag(name, value)?,
            ("tls_ca", Some(tls)) => tls.ca = Some(text(value)?),
            ("tls_cert", Some(tls)) => tls.cert = Some(text(value)?),
            ("tls_key", Some(tls)) => tls.key = Some(text(value)?),
            ("tls_server_name", Some(tls)) => tls.server_name = Some(text(value)?),
            ("tls_ca" | "tls_cert" | "tls_key" | "tls_server_name" | "tls_insecure", None) => {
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
}
