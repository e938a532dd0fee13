//! Tries every command that locks need, in a form that changes nothing.
//!
//! Redis checks rights before a Cluster's redirection, so any key serves on any node.

use redis::cmd;
use redlock::probe::{Node, Probe};

use super::report::Finding;

/// Stands for the trial key, which does not exist.
const KEY: &str = "KEY";

/// Commands, and what happens without them.
struct Need {
    commands: &'static [&'static str],
    /// What is lost, if locks work without them.
    only_for: Option<&'static str>,
}

const LOCKS: Need = Need {
    commands: &[
        "eval return 1 KEY",
        "evalsha 0 1 KEY",
        "get KEY",
        "set KEY 0 XX",
        "del KEY",
        "exists KEY",
        "pttl KEY",
        "pexpire KEY 1",
        "zadd KEY XX 0 0",
        "zcard KEY",
        "zrange KEY 0 0",
        "zrangebyscore KEY 0 0",
        "zrank KEY 0",
        "zrem KEY 0",
        "zremrangebyrank KEY 0 0",
        "zremrangebyscore KEY 0 0",
        "zscore KEY 0",
    ],
    only_for: None,
};
const REPLICAS: Need = Need { commands: &["wait 0 1"], only_for: None };
const RESTART_GUARD: Need = Need { commands: &["info server"], only_for: None };
const CLUSTER: Need = Need { commands: &["asking"], only_for: Some("locks fail while slots move") };
const FENCES: Need = Need { commands: &["time"], only_for: Some("fences do not work") };
const INSPECTION: Need = Need {
    commands: &["scan 0 COUNT 1", "type KEY", "getrange KEY 0 0"],
    only_for: Some("status and list do not work"),
};
const WAKING: Need = Need {
    // SUBSCRIBE is the last use of the connection, which takes no other command after it.
    commands: &[
        "pubsub numsub redlock:doctor",
        "publish redlock:doctor 0",
        "subscribe redlock:doctor",
    ],
    only_for: Some("waiters poll instead of being woken"),
};

/// `name` is the trial lock's, and `shown` the name that it stands in for.
pub fn check(probe: &Probe, node: &Node, name: &[u8], shown: &str) -> Vec<Finding> {
    let key = [probe.prefix(), name].concat();
    let needs = [
        Some(LOCKS),
        (probe.replicas() > 0).then_some(REPLICAS),
        probe.restart_guard().map(|_| RESTART_GUARD),
        probe.is_cluster().then_some(CLUSTER),
        Some(FENCES),
        Some(INSPECTION),
    ];
    let mut findings: Vec<_> =
        needs.iter().flatten().filter_map(|need| try_out(node, need, &key, shown)).collect();
    let is_allowed = |need| try_out(node, need, &key, shown).is_none();
    if !findings.iter().any(Finding::is_failure) && is_allowed(&FENCES) {
        findings.extend(time_in_scripts(node));
    }
    findings.extend(try_out(node, &WAKING, &key, shown));
    if findings.is_empty() {
        findings.push(Finding::ok("this user has every right that locks need"));
    }
    findings
}

fn try_out(node: &Node, need: &Need, key: &[u8], shown: &str) -> Option<Finding> {
    let (mut rules, mut disabled) = (Vec::new(), Vec::new());
    for line in need.commands {
        let mut command = redis::Cmd::new();
        for word in line.split(' ') {
            command.arg(if word == KEY { key } else { word.as_bytes() });
        }
        let name = line.split(' ').next().unwrap_or_default();
        let Err(fault) = node.query::<()>(&command) else { continue };
        let rule = if !fault.answered {
            return Some(super::server::unreachable(&fault.error));
        } else if !fault.is_denial() {
            continue;
        } else if fault.cause.contains("unknown command") {
            disabled.push(name);
            continue;
        } else if fault.cause.contains("to run the") {
            format!("+{name}")
        } else if line.contains(KEY) {
            "~<key>*".to_owned()
        } else {
            "&redlock:*".to_owned()
        };
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }

    let (message, cure) = if !disabled.is_empty() {
        let cure = "remove them from rename-command in the server's configuration";
        (format!("the server has disabled {}", disabled.join(", ")), cure.to_owned())
    } else if rules.iter().any(|rule| rule.starts_with('~')) {
        // Reported once, for the commands that every lock needs.
        need.only_for.is_none().then_some(())?;
        let cure = format!(
            "ACL SETUSER <user> {}, where <key> is the URL's prefix and the lock's name; \
             or check one of your own names with --name",
            rules.join(" ")
        );
        (format!("the ACL denies the keys of a lock named {shown}"), cure)
    } else if !rules.is_empty() {
        (
            format!("the ACL lacks {}", rules.join(" ")),
            format!("ACL SETUSER <user> {}", rules.join(" ")),
        )
    } else {
        return None;
    };
    Some(match need.only_for {
        Some(effect) => Finding::warn(format!("{message}, so {effect}"), cure),
        None => Finding::fail(message, cure),
    })
}

/// Some hosted services allow `TIME`, but not in a script.
fn time_in_scripts(node: &Node) -> Option<Finding> {
    let fault = node.query::<()>(cmd("EVAL").arg("return redis.call('TIME')").arg(0)).err()?;
    let message = format!("scripts cannot call TIME, so fences do not work ({})", fault.cause);
    Some(Finding::warn(message, "do without fences, or use another service"))
}
