//! `doctor`, on deployments with one thing wrong.

use std::collections::BTreeSet;
use std::time::Duration;

use testkit::{
    Certificates, Cluster, Config, Port, Proxy, Quorum, Replicated, Sentinel, Server, quorum_url,
};

use crate::support::*;

/// Each finding as `level check server: message; cure`.
pub struct Findings(pub Vec<String>);

#[track_caller]
pub fn doctor(url: &str, code: i32) -> Findings {
    examine(url, "", Some(code))
}

#[track_caller]
fn examine(url: &str, arguments: &str, code: Option<i32>) -> Findings {
    let ended = finish(redlock(url, &format!("doctor --json {arguments}")));
    assert!(code.is_none() || code == ended.status.code(), "{ended:#?}");
    let line = |finding: serde_json::Value| {
        assert_eq!(finding["cure"].is_null(), finding["level"] == "ok");
        let [level, check, server, message, cure] = ["level", "check", "server", "message", "cure"]
            .map(|field| finding[field].as_str().unwrap_or("-").to_owned());
        format!("{level} {check} {server}: {message}; {cure}")
    };
    Findings(ended.json().into_iter().map(line).collect())
}

impl Findings {
    pub fn count(&self, start: &str, text: &str) -> usize {
        self.0.iter().filter(|line| line.starts_with(start) && line.contains(text)).count()
    }

    #[track_caller]
    pub fn has(self, start: &str, text: &str) -> Self {
        assert!(self.count(start, text) > 0, "no {start:?} with {text:?} in {:#?}", self.0);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert_eq!(self.count("", text), 0, "{text:?} in {:#?}", self.0);
        self
    }
}

/// A URL for a user with these ACL rules.
pub fn user(server: &Server, rules: &str) -> String {
    let command = format!("ACL SETUSER app reset resetchannels on >secret {rules}");
    server.run(command.split(' ').collect::<Vec<_>>());
    format!("redis://app:secret@{}", server.address())
}

#[test]
fn a_sound_server_passes_and_is_left_as_it_was() {
    let server = Config::new().line("appendonly yes").line("appendfsync always").start();
    server.run(("SET", "doctor", "mine"));
    let findings = doctor(&server.url(), 0);
    for check in ["server", "eviction", "replicas", "persistence", "acl", "lock", "exclusion"] {
        assert_eq!(findings.count(&format!("ok {check} "), ""), 1, "{:#?}", findings.0);
    }
    assert_eq!(server.keys(), ["doctor"]);
}

#[test]
fn a_server_that_is_down_locked_or_slow_is_reported() {
    let port = Port::reserve();
    doctor(&port.address(), 69).has("fail reach", "cannot connect");
    let server = Config::new().password("secret").start();
    doctor(&server.address(), 69).has("fail reach", "needs a password");
    let proxy = Proxy::start(&server);
    proxy.delay(Duration::from_millis(26));
    doctor(&proxy.url(), 0).has("warn reach", "round trip");
}

#[test]
fn every_policy_that_evicts_is_reported() {
    let server = Server::start();
    for policy in ["allkeys-lru", "volatile-ttl"] {
        server.run(("CONFIG", "SET", "maxmemory-policy", policy));
        server.run(("CONFIG", "SET", "maxmemory", "0"));
        doctor(&server.url(), 0).has("warn eviction", policy);
        server.run(("CONFIG", "SET", "maxmemory", "1gb"));
        doctor(&server.url(), 1).has("fail eviction", "set maxmemory-policy noeviction");
    }
    let text = finish(redlock(&server.url(), "doctor")).code(1).out;
    assert!(text.contains("fix: set maxmemory-policy") && text.contains("failures: 1,"), "{text}");
}

#[test]
fn a_restart_that_nothing_guards_is_reported() {
    let server = Server::start();
    doctor(&server.url(), 0).has("warn persistence", "appendonly is off");
    doctor(&format!("{}?restart_guard=1h", server.url()), 1)
        .has("warn persistence", "just started");
    server.run(("CONFIG", "SET", "appendonly", "yes"));
    doctor(&server.url(), 0).has("warn persistence", "everysec");
    let url = format!("{}?restart_guard=1s", server.url());
    testkit::eventually("the guard has passed", || {
        examine(&url, "", None).count("ok persistence", "restart_guard") == 1
    });
}

#[test]
fn replicas_are_compared_with_the_url() {
    let pair = Replicated::start(1);
    doctor(&pair.url(), 0).has("warn replicas", "put replicas=1");
    doctor(&format!("{}?replicas=1", pair.url()), 0).has("ok replicas", "1 of 1");
    doctor(&format!("{}?replicas=2&timeout=1s", pair.url()), 1).has("fail replicas", "online is 1");
    doctor(&pair.replicas[0].url(), 1).has("fail server", "replica of");
}

#[test]
fn each_replicas_clock_is_compared_with_its_masters() {
    // All are far from this machine's clock, which does not matter.
    let [master, level, ahead, behind] = [60, 60, 62, 58]
        .map(|seconds| Config::new().password("secret").clock_ahead(seconds).start());
    [&level, &ahead, &behind].iter().for_each(|replica| replica.follow(&master));
    let about = |level: &str, replica: &Server| {
        format!("{level} clock {}: the clock of replica {}", master.address(), replica.address())
    };
    doctor(&master.url(), 0)
        .has(&about("ok", &level), "within")
        .has(&about("warn", &ahead), "s ahead")
        .has(&about("warn", &behind), "s behind");
    level.run(("ACL", "SETUSER", "default", "-time"));
    doctor(&master.url(), 0).has(&about("warn", &level), "could not be compared");
}

#[test]
fn the_clocks_of_a_clusters_masters_are_compared() {
    let cluster = Cluster::start_with_each(0, |node| Config::new().clock_ahead([60, 60, 62][node]));
    let findings = doctor(&cluster.url(), 0).has("ok clock", "within");
    findings.has("warn clock", "s ahead, so moving a slot");
}

/// What scripts call, and what clients send on one server.
fn commands_in_use() -> BTreeSet<String> {
    let mut commands = BTreeSet::from(["eval", "evalsha", "subscribe", "scan"].map(String::from));
    for script in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/rules/scripts")).unwrap()
    {
        let source = std::fs::read_to_string(script.unwrap().path()).unwrap().to_lowercase();
        let calls = source.split("call('").skip(1);
        commands.extend(calls.map(|call| call.split('\'').next().unwrap().to_owned()));
    }
    // Only Redis 6.0 is asked for that one, where ZRANGE has no BYLEX.
    assert!(commands.remove("zrangebylex"));
    commands
}

#[test]
fn it_asks_for_no_command_that_locks_do_not_use() {
    let rules = Vec::from_iter(commands_in_use().iter().map(|command| format!("+{command}")));
    let server = Server::start();
    doctor(&user(&server, &format!("~* &* {}", rules.join(" "))), 0).has("ok acl", "");
}

#[test]
fn denying_any_command_that_a_script_calls_is_reported() {
    let server = Server::start();
    for command in commands_in_use() {
        let findings = examine(&user(&server, &format!("~* &* +@all -{command}")), "", None);
        let named =
            findings.0.iter().any(|line| line.split(' ').any(|word| word == format!("+{command}")));
        assert!(named, "{command}: {:#?}", findings.0);
    }
}

#[test]
fn the_rights_that_it_asks_for_are_enough() {
    let server = Server::start();
    let mut rules = "~jobs:* +info".to_owned();
    // A channel's denial shows only once its command is allowed.
    for _ in 0..2 {
        let findings = examine(&user(&server, &rules), "--name jobs:a", None);
        for (_, cure) in findings.0.iter().filter_map(|line| line.split_once("SETUSER <user>")) {
            rules += cure;
        }
    }
    let url = user(&server, &rules);
    examine(&url, "--name jobs:a", Some(0)).has("ok acl", "");
    finish(redlock(&url, "run --fence --shared jobs:a -- redlock list jobs:")).code(0);
    doctor(&url, 1).has("fail acl", "--name");
    let exact = user(&server, "~jobs:a &* +@all");
    examine(&exact, "--name jobs:a", Some(1)).has("fail acl", "~<key>*");
}

#[test]
fn disabled_scripting_is_reported() {
    let server = Config::new().line("rename-command EVAL \"\"").start();
    doctor(&server.url(), 1).has("fail acl", "disabled eval");
}

#[test]
fn a_quorum_whose_nodes_are_not_independent_is_reported() {
    let quorum = Quorum::start(3);
    let [a, b, c] = &quorum.servers[..] else { unreachable!() };
    doctor(&quorum.url(), 0).has("warn quorum", "one host");
    let alias = Proxy::start(a);
    doctor(&quorum_url([a.address(), b.address(), alias.address()]), 1)
        .has("fail quorum", "same server");
    c.follow(a);
    doctor(&quorum.url(), 1).has("fail quorum", "copies of one master");
    c.kill();
    doctor(&quorum.url(), 1).has(&format!("fail reach {}", c.address()), "").has("ok lock", "");
}

#[test]
fn every_master_of_a_cluster_is_checked() {
    let cluster = Cluster::start(0);
    let masters = cluster.masters();
    assert_eq!(doctor(&cluster.url(), 0).count("ok acl", ""), masters.len());
    masters[2].run(("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu"));
    doctor(&cluster.url(), 0).has(&format!("warn eviction {}", masters[2].address()), "lfu");
    doctor(&masters[0].url(), 1).has("fail server", "redis+cluster://");
}

#[test]
fn sentinels_and_their_master_are_checked() {
    let sentinel = Sentinel::start(1);
    let findings = doctor(&sentinel.url(), 0);
    assert_eq!(findings.count("ok sentinel", ""), 3, "{:#?}", findings.0);
    findings.has(&format!("warn replicas {}", sentinel.master().address()), "failover");
    doctor(&sentinel.sentinels[0].url(), 1).has("fail server", "redis+sentinel://");
    sentinel.sentinels[1].kill();
    doctor(&sentinel.url(), 0).has("warn sentinel", "cannot connect");
}

#[test]
fn a_server_is_checked_over_tls() {
    let certificates = Certificates::generate();
    let server = Config::new().tls(&certificates).line("tls-auth-clients yes").start();
    let trusting = format!("{}?tls_ca={}", server.url(), certificates.ca());
    let (cert, key) = (certificates.client_cert(), certificates.client_key());
    doctor(&format!("{trusting}&tls_cert={cert}&tls_key={key}"), 0)
        .has("ok acl", "")
        .has("ok lock", "")
        .never_says("tls_insecure");
    doctor(&server.url(), 69).has("fail reach", "tls_ca");
    doctor(&trusting, 69).has("fail reach", "tls_cert");
    doctor(&format!("{}?tls_insecure=true&tls_cert={cert}&tls_key={key}", server.url()), 0)
        .has("warn tls", "tls_insecure")
        .has("ok lock", "");
    doctor(&server.address(), 69).has("fail reach", "rediss://");
}

#[test]
fn a_server_without_time_is_reported_and_lacks_only_fences() {
    let server = Config::new().line("rename-command TIME \"\"").start();
    doctor(&server.url(), 0).has("warn acl", "fences do not work").has("ok lock", "");
    finish(redlock(&server.url(), "run --limit 2 job -- true")).code(0);
    finish(redlock(&server.url(), "run --fence job -- true")).code(69);
    assert_eq!(server.keys(), [""; 0]);
}

#[test]
fn time_that_only_scripts_cannot_call_is_reported() {
    // Scripts may not call ROLE, and it answers when it is sent directly.
    let swap = "rename-command TIME \"\"\nrename-command ROLE TIME";
    let server = Config::new().line(swap).start();
    for url in [server.url(), user(&server, "~* &* +@all -scan")] {
        doctor(&url, 0).has("warn acl", "scripts cannot call TIME").has("ok lock", "");
    }
}
