//! Checks of one server: whether it answers, and whether it keeps what it is given.

use std::time::{Duration, Instant};

use redis::{InfoDict, cmd};
use redlock::probe::{Node, Probe};

use super::attempt::{Attempt, Obstacle, UPTIME, WAIT};
use super::clocks;
use super::report::Finding;
use crate::output::brief;

const USE_FENCES: &str = "check fences where the work is stored";
const PINGS: usize = 5;
const SLOW: Duration = Duration::from_millis(50);
/// The first version with `SET PXAT`.
const OLDEST: [u32; 2] = [6, 2];
/// Their `redis_version` says little about what they can do.
const OTHER_PRODUCTS: [&str; 3] = ["Valkey", "Kvrocks", "Dragonfly"];

pub fn unverified() -> Finding {
    Finding::warn(
        "with tls_insecure, whoever is on the way can pose as the server and read the password",
        "if you can get the server's certificate or its authority's, put it in tls_ca instead",
    )
}

pub fn reach(probe: &Probe, node: &Node) -> Finding {
    let mut times = Vec::new();
    for _ in 0..PINGS {
        let sent = Instant::now();
        match node.query::<()>(&cmd("PING")) {
            // Locks do not need PING, and a denial is a round trip too.
            Err(fault) if !fault.denied => return Finding::unreachable(&fault.error),
            _ => times.push(sent.elapsed()),
        }
    }
    times.sort();
    let median = times[PINGS / 2];
    let message = format!("a round trip takes {:.2} ms", median.as_secs_f64() * 1000.0);
    if median < SLOW.min(probe.timeout() / 4) {
        return Finding::ok(message);
    }
    Finding::warn(
        message,
        "use a nearer server, or keep the URL's timeout and every ttl far above this",
    )
}

pub fn sentinel(node: &Node, master: &str) -> Finding {
    match node.query::<String>(cmd("SENTINEL").arg("CKQUORUM").arg(master)) {
        Ok(_) => Finding::ok("it sees enough sentinels for a failover"),
        Err(fault) => Finding::warn(
            fault.cause,
            "start the missing sentinels, and check the URL's master name and sentinel_password",
        ),
    }
}

pub fn info(node: &Node) -> Option<InfoDict> {
    node.query(&cmd("INFO")).ok()
}

pub fn examine(
    probe: &Probe,
    attempt: Attempt<'_>,
    info: Option<&InfoDict>,
) -> Vec<(&'static str, Finding)> {
    let Some(info) = info else {
        let (why, cure) = match attempt.direct("INFO") {
            Err(Obstacle::Acl(_)) => ("is denied", "allow +info for this user"),
            _ => ("is not available", "if this is a proxy, run doctor on each server behind it"),
        };
        let message =
            format!("INFO {why}, so eviction, replicas, persistence and clocks were not checked");
        return vec![("server", Finding::warn(message, cure))];
    };
    let role = role(probe, info);
    if role.is_failure() {
        return vec![("server", role)];
    }
    let mut findings = vec![
        ("server", role),
        ("eviction", eviction(info)),
        ("replicas", replicas(probe, attempt, info)),
        ("persistence", persistence(probe, attempt, info)),
    ];
    findings
        .extend(clocks::of_replicas(probe, attempt.node, info).map(|finding| ("clock", finding)));
    findings
}

fn text(info: &InfoDict, field: &str) -> String {
    info.get(field).unwrap_or_default()
}

fn role(probe: &Probe, info: &InfoDict) -> Finding {
    let mode = info.get("server_mode").unwrap_or_else(|| text(info, "redis_mode"));
    let version = text(info, "redis_version");
    let other = OTHER_PRODUCTS.iter().find_map(|name| {
        Some(format!("{name} {}", info.get::<String>(&format!("{}_version", name.to_lowercase()))?))
    });
    if mode == "sentinel" {
        Finding::fail("it is a sentinel", "write the URL as redis+sentinel://host:port/master-name")
    } else if mode == "cluster" && !probe.is_cluster() {
        Finding::fail("it is part of a Cluster", "write the URL as redis+cluster://host:port")
    } else if text(info, "role") == "slave" {
        let master = format!("{}:{}", text(info, "master_host"), text(info, "master_port"));
        Finding::fail(
            format!("it is a replica of {master}"),
            "name only masters in the URL, or free this server with REPLICAOF NO ONE",
        )
    } else if text(info, "role") == "active-replica" {
        Finding::fail(
            "it is an active replica: one of several masters, each of which can grant the same lock",
            "keep locks on a server with one master, as with active-replica no",
        )
    } else if let Some(product) = other {
        Finding::ok(format!("{product}, a master"))
    } else if version.split('.').map_while(|part| part.parse::<u32>().ok()).lt(OLDEST) {
        Finding::warn(
            format!("Redis {version} is too old for fences, and locks are not tested on it"),
            "upgrade to Redis 6.2 or later",
        )
    } else {
        Finding::ok(format!("Redis {version}, a master"))
    }
}

fn eviction(info: &InfoDict) -> Finding {
    let cure = "set maxmemory-policy noeviction, or keep locks on a server that is not a cache";
    match (text(info, "maxmemory_policy").as_str(), info.get::<u64>("maxmemory")) {
        ("noeviction", _) => Finding::ok("maxmemory-policy is noeviction"),
        ("", _) => Finding::warn(
            "the server does not tell its maxmemory-policy",
            "make sure that it never evicts keys",
        ),
        (policy, Some(0)) => Finding::warn(
            format!("maxmemory-policy {policy} will delete held locks once maxmemory is set"),
            cure,
        ),
        // Every lock has a ttl, so the volatile policies take them too.
        (policy, _) => Finding::fail(
            format!("maxmemory-policy {policy} deletes held locks when memory is full"),
            cure,
        ),
    }
}

fn replicas(probe: &Probe, attempt: Attempt<'_>, info: &InfoDict) -> Finding {
    let (awaited, linked) = (probe.replicas(), info.get("connected_slaves").unwrap_or(0));
    let is_online = |n: &u32| text(info, &format!("slave{n}")).contains("state=online");
    let online = (0..linked).filter(is_online).count() as u32;
    if awaited > online {
        Finding::fail(
            format!("the URL has replicas={awaited}, but the number online is {online}"),
            "bring the replicas back, or lower replicas in the URL",
        )
    } else if awaited < linked {
        let cure = match attempt.direct(WAIT) {
            Ok(()) => format!("put replicas={linked} in the URL, or {USE_FENCES}"),
            Err(Obstacle::Acl(rule)) => {
                format!("allow {rule} and put replicas={linked} in the URL, or {USE_FENCES}")
            }
            Err(_) => format!("{USE_FENCES}, since there is no WAIT here"),
        };
        Finding::warn(
            format!("locks wait for {awaited} of {linked} replicas, so a failover can lose one"),
            cure,
        )
    } else if linked == 0 {
        Finding::ok("it has none")
    } else {
        Finding::ok(format!("locks wait for {awaited} of {linked} replicas"))
    }
}

fn persistence(probe: &Probe, attempt: Attempt<'_>, info: &InfoDict) -> Finding {
    let can_guard = info.contains_key(&"uptime_in_seconds") && attempt.scripted(UPTIME).is_ok();
    if let Some(guard) = probe.restart_guard().filter(|_| can_guard) {
        // As the acquire counts it: the seconds may be one ahead of the truth.
        let seconds = info.get("uptime_in_seconds").unwrap_or(0_u64).saturating_sub(1);
        return match guard.saturating_sub(Duration::from_secs(seconds)) {
            Duration::ZERO => Finding::ok("restart_guard covers a restart"),
            left => Finding::warn(
                format!("it has just started, so restart_guard refuses locks for {}", brief(left)),
                "wait that long",
            ),
        };
    }
    let setting = |name: &str| {
        let reply = attempt.node.query::<(String, String)>(cmd("CONFIG").arg("GET").arg(name));
        reply.ok().map(|(_, value)| value)
    };
    let has_aof = info.contains_key(&"aof_enabled");
    let risk = match (text(info, "aof_enabled") == "1").then(|| setting("appendfsync")) {
        None if !has_aof => "it does not tell whether a restart forgets held locks".to_owned(),
        None => "appendonly is off, so a restart forgets held locks".to_owned(),
        Some(None) => "appendfsync cannot be read, so a power cut may forget held locks".to_owned(),
        Some(Some(sync)) if sync == "always" => {
            return Finding::ok("every write is synced to disk");
        }
        Some(Some(sync)) => {
            format!("appendfsync is {sync}, so a power cut forgets the latest locks")
        }
    };
    let cures = [
        can_guard.then_some("put restart_guard=<longest ttl> in the URL"),
        Some(if has_aof {
            "set appendonly yes and appendfsync always"
        } else {
            "have it sync every write to disk"
        }),
        (!can_guard).then_some(USE_FENCES),
    ];
    Finding::warn(risk, cures.into_iter().flatten().collect::<Vec<_>>().join(", or "))
}
