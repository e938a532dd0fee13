//! Checks of one server: whether it answers, and whether it keeps what it is given.

use std::time::{Duration, Instant};

use redis::{InfoDict, cmd};
use redlock::Error;
use redlock::probe::{Node, Probe};

use super::report::Finding;
use crate::output::brief;

const PINGS: usize = 5;
const SLOW: Duration = Duration::from_millis(50);
/// The first version with `SET PXAT`.
const OLDEST: [u32; 2] = [6, 2];

pub fn unreachable(error: &Error) -> Finding {
    let message = error.to_string();
    let cure = if message.contains("UnknownIssuer") {
        "put tls_ca=<file> in the URL, with the CA that signed the server's certificate"
    } else if message.contains("CertificateRequired") {
        "put tls_cert=<file> and tls_key=<file> in the URL"
    } else {
        "check that Redis is up, and the URL's address, login and scheme (rediss:// for TLS)"
    };
    Finding::fail(message, cure)
}

pub fn reach(probe: &Probe, node: &Node) -> Finding {
    let mut times = Vec::new();
    for _ in 0..PINGS {
        let sent = Instant::now();
        match node.query::<()>(&cmd("PING")) {
            // Locks do not need PING, and a denial is a round trip too.
            Err(fault) if !fault.is_denial() => return unreachable(&fault.error),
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
    node: &Node,
    info: Option<&InfoDict>,
) -> Vec<(&'static str, Finding)> {
    let Some(info) = info else {
        let message = "INFO is denied, so eviction, replicas and persistence were not checked";
        return vec![("server", Finding::warn(message, "allow +info for this user"))];
    };
    let role = role(probe, info);
    if role.is_failure() {
        return vec![("server", role)];
    }
    vec![
        ("server", role),
        ("eviction", eviction(info)),
        ("replicas", replicas(probe, info)),
        ("persistence", persistence(probe, node, info)),
    ]
}

fn text(info: &InfoDict, field: &str) -> String {
    info.get(field).unwrap_or_default()
}

fn role(probe: &Probe, info: &InfoDict) -> Finding {
    let mode = info.get("server_mode").unwrap_or_else(|| text(info, "redis_mode"));
    let version = text(info, "redis_version");
    let product = match info.get::<String>("valkey_version") {
        Some(version) => format!("Valkey {version}"),
        None => format!("Redis {version}"),
    };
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
    } else if version.split('.').map_while(|part| part.parse::<u32>().ok()).lt(OLDEST) {
        Finding::fail(format!("{product} is too old"), "upgrade to Redis 6.2 or later")
    } else {
        Finding::ok(format!("{product}, a master"))
    }
}

fn eviction(info: &InfoDict) -> Finding {
    let cure = "set maxmemory-policy noeviction, or keep locks on a server that is not a cache";
    match (text(info, "maxmemory_policy").as_str(), info.get::<u64>("maxmemory")) {
        ("noeviction", _) => Finding::ok("maxmemory-policy is noeviction"),
        ("", _) => Finding::warn("the server does not tell its maxmemory-policy", cure),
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

fn replicas(probe: &Probe, info: &InfoDict) -> Finding {
    let (awaited, linked) = (probe.replicas(), info.get("connected_slaves").unwrap_or(0));
    let is_online = |n: &u32| text(info, &format!("slave{n}")).contains("state=online");
    let online = (0..linked).filter(is_online).count() as u32;
    if awaited > online {
        Finding::fail(
            format!("the URL has replicas={awaited}, but the number online is {online}"),
            "bring the replicas back, or lower replicas in the URL",
        )
    } else if awaited < linked {
        Finding::warn(
            format!("locks wait for {awaited} of {linked} replicas, so a failover can lose one"),
            format!("put replicas={linked} in the URL, or check fences where the work is stored"),
        )
    } else if linked == 0 {
        Finding::ok("it has none")
    } else {
        Finding::ok(format!("locks wait for {awaited} of {linked} replicas"))
    }
}

fn persistence(probe: &Probe, node: &Node, info: &InfoDict) -> Finding {
    if let Some(guard) = probe.restart_guard() {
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
        let reply = node.query::<(String, String)>(cmd("CONFIG").arg("GET").arg(name));
        reply.ok().map(|(_, value)| value)
    };
    let risk = match (text(info, "aof_enabled") == "1").then(|| setting("appendfsync")) {
        None => "appendonly is off, so a restart forgets held locks".to_owned(),
        Some(None) => "appendfsync cannot be read, so a power cut may forget held locks".to_owned(),
        Some(Some(sync)) if sync == "always" => {
            return Finding::ok("every write is synced to disk");
        }
        Some(Some(sync)) => {
            format!("appendfsync is {sync}, so a power cut forgets the latest locks")
        }
    };
    Finding::warn(
        risk,
        "put restart_guard=<longest ttl> in the URL, or set appendonly yes and appendfsync always",
    )
}
