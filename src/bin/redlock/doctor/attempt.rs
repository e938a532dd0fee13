//! Whether a server takes a command, found out by sending it in a form that changes nothing.
//!
//! Redis checks rights before a Cluster's redirection, so any key serves on any node.

use redis::{Cmd, cmd};
use redlock::Error;
use redlock::probe::{Failed, Node};

/// In a command's line, it stands for the trial key, which does not exist.
const KEY: &str = "KEY";
pub const WAIT: &str = "WAIT 0 1";
pub const UPTIME: &str = "INFO server";
/// How servers and proxies say that they have no such command.
const NO_SUCH: [&str; 4] = ["unknown command", "unsupported", "not supported", "not allowed"];

/// Why a command cannot be used.
pub enum Obstacle {
    /// The ACL lacks this rule.
    Acl(String),
    /// The server, or a proxy, does not have it.
    Missing,
    /// Scripts cannot call it, in the server's words.
    NotInScripts(String),
    Unreachable(Error),
}

/// A server, and the key to try commands on.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub node: &'a Node,
    pub key: &'a [u8],
}

impl Attempt<'_> {
    /// For a command that clients send themselves.
    pub fn direct(self, line: &str) -> Result<(), Obstacle> {
        let mut command = Cmd::new();
        for word in line.split(' ') {
            command.arg(if word == KEY { self.key } else { word.as_bytes() });
        }
        let Err(failed) = self.node.query::<()>(&command) else { return Ok(()) };
        let Some(refusal) = failed.refusal.map(|words| words.to_lowercase()) else {
            // twemproxy hangs up on a command that it does not know.
            return match self.is_up().then(|| self.node.query::<()>(&command)) {
                Some(Ok(())) => Ok(()),
                Some(Err(_)) => Err(Obstacle::Missing),
                None => Err(Obstacle::Unreachable(failed.error)),
            };
        };
        if refusal.starts_with("noperm") {
            Err(Obstacle::Acl(match line.contains(KEY) {
                _ if refusal.contains("to run the") => format!("+{}", name(line).to_lowercase()),
                true => "~<key>*".to_owned(),
                false => "&redlock:*".to_owned(),
            }))
        } else if NO_SUCH.iter().any(|words| refusal.contains(words)) {
            Err(Obstacle::Missing)
        } else {
            Ok(())
        }
    }

    /// For a command that scripts call. Proxies refuse some that scripts can call,
    /// and hosted services allow some that scripts cannot.
    pub fn scripted(self, line: &str) -> Result<(), Obstacle> {
        // Only the direct denial says, in every version, which rule is missing.
        if let Err(obstacle @ (Obstacle::Acl(_) | Obstacle::Unreachable(_))) = self.direct(line) {
            return Err(obstacle);
        }
        let quoted = |word| if word == KEY { "KEYS[1]".to_owned() } else { format!("'{word}'") };
        let script = format!(
            "local reply = redis.pcall({}) return type(reply) == 'table' and reply.err or ''",
            line.split(' ').map(quoted).collect::<Vec<_>>().join(", ")
        );
        // Some services refuse a script that has no key. One that does not run at all
        // says nothing about this command.
        match self.node.query::<String>(cmd("EVAL").arg(script).arg(1).arg(self.key)) {
            Ok(cause) if !cause.is_empty() && !cause.contains("READONLY") => {
                Err(Obstacle::NotInScripts(cause))
            }
            _ => Ok(()),
        }
    }

    fn is_up(self) -> bool {
        !matches!(self.node.query::<()>(&cmd("PING")), Err(Failed { refusal: None, .. }))
    }
}

/// The command in a line.
pub fn name(line: &str) -> &str {
    line.split(' ').next().unwrap_or_default()
}
