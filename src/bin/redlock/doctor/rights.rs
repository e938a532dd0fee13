//! Tries every command that locks need, the way that they use it.

use redlock::probe::Probe;

use super::attempt::{Attempt, Obstacle, UPTIME, WAIT, name};
use super::report::Finding;

/// Commands, and what happens without them.
struct Need {
    /// Those that scripts call.
    scripted: &'static [&'static str],
    /// Those that clients send themselves.
    direct: &'static [&'static str],
    without: Without,
}

enum Without {
    /// Locks do not work.
    Nothing,
    /// Locks do not work with this option in the URL.
    Option(&'static str),
    /// Locks work, with this loss.
    Loss(&'static str),
}

// A test holds these lists to the scripts, in both directions.
const LOCKS: Need = Need {
    scripted: &[
        "GET KEY",
        "DEL KEY",
        "EXISTS KEY",
        "PTTL KEY",
        "PEXPIRE KEY 1",
        "ZADD KEY XX 0 0",
        "ZCARD KEY",
        "ZRANGE KEY 0 0",
        "ZRANGEBYSCORE KEY 0 0",
        "ZRANK KEY 0",
        "ZREM KEY 0",
        "ZREMRANGEBYRANK KEY 0 0",
        "ZSCORE KEY 0",
    ],
    direct: &[
        "EVAL return 1 KEY",
        "EVALSHA 0000000000000000000000000000000000000000 1 KEY",
        "SET KEY 0 XX",
    ],
    without: Without::Nothing,
};
const REPLICAS: Need =
    Need { scripted: &[], direct: &[WAIT], without: Without::Option("replicas") };
const RESTART_GUARD: Need =
    Need { scripted: &[UPTIME], direct: &[], without: Without::Option("restart_guard") };
const CLUSTER: Need = Need {
    scripted: &[],
    direct: &["ASKING"],
    without: Without::Loss("locks fail while slots move"),
};
const FENCES: Need = Need {
    scripted: &["TIME"],
    direct: &[],
    without: Without::Loss("fences do not work, and the times held and waited are not shown"),
};
const STATUS: Need = Need {
    scripted: &["TYPE KEY", "GETRANGE KEY 0 0"],
    direct: &[],
    without: Without::Loss("status and list do not work"),
};
const LIST: Need = Need {
    scripted: &[],
    direct: &["SCAN 0 COUNT 1"],
    without: Without::Loss("list does not work"),
};
const WAKING: Need = Need {
    scripted: &["PUBSUB NUMSUB redlock:doctor", "PUBLISH redlock:doctor 0"],
    // The last use of the connection, which takes no other command after it.
    direct: &["SUBSCRIBE redlock:doctor"],
    without: Without::Loss("waiters poll instead of being woken"),
};

/// `shown` is the name that the trial key stands in for.
pub fn check(probe: &Probe, attempt: Attempt<'_>, shown: &str) -> Vec<Finding> {
    let needs = [
        Some(LOCKS),
        (probe.replicas() > 0).then_some(REPLICAS),
        probe.restart_guard().map(|_| RESTART_GUARD),
        probe.is_cluster().then_some(CLUSTER),
        Some(FENCES),
        Some(STATUS),
        Some(LIST),
        Some(WAKING),
    ];
    let mut findings: Vec<_> =
        needs.iter().flatten().filter_map(|need| try_out(attempt, need, shown)).collect();
    if findings.is_empty() {
        findings.push(Finding::ok("this user has every right that locks need"));
    }
    findings
}

fn try_out(attempt: Attempt<'_>, need: &Need, shown: &str) -> Option<Finding> {
    let scripted = need.scripted.iter().map(|line| (line, attempt.scripted(line)));
    let direct = need.direct.iter().map(|line| (line, attempt.direct(line)));
    let (mut rules, mut lacks) = (Vec::new(), Vec::new());
    for (line, outcome) in scripted.chain(direct) {
        match outcome {
            Err(Obstacle::Unreachable(error)) => return Some(Finding::unreachable(&error)),
            Err(Obstacle::Acl(rule)) if !rules.contains(&rule) => rules.push(rule),
            Err(Obstacle::Missing) => lacks
                .push(format!("the server or a proxy has disabled {}", name(line).to_lowercase())),
            Err(Obstacle::NotInScripts(cause)) => {
                lacks.push(format!("scripts cannot call {} ({cause})", name(line)))
            }
            _ => {}
        }
    }

    let grant = format!("ACL SETUSER <user> {}", rules.join(" "));
    let (message, cure) = if !lacks.is_empty() {
        let elsewhere = "use a server that has it, with no proxy or rename-command in the way";
        let cure = match need.without {
            Without::Nothing => elsewhere.to_owned(),
            Without::Option(option) => format!("take {option} out of the URL, or {elsewhere}"),
            Without::Loss(_) => format!("accept that, or {elsewhere}"),
        };
        (lacks.join(", and "), cure)
    } else if rules.iter().any(|rule| rule.starts_with('~')) {
        // Reported once, for the commands that every lock needs.
        matches!(need.without, Without::Nothing).then_some(())?;
        let cure = format!(
            "{grant}, where <key> is the URL's prefix and the lock's name; \
             or check one of your own names with --name"
        );
        (format!("the ACL denies the keys of a lock named {shown}"), cure)
    } else if !rules.is_empty() {
        (format!("the ACL lacks {}", rules.join(" ")), grant)
    } else {
        return None;
    };
    Some(match need.without {
        Without::Loss(loss) => Finding::warn(format!("{message}, so {loss}"), cure),
        _ => Finding::fail(message, cure),
    })
}
