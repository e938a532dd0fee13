//! `status`, `list` and `unlock`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use redlock::{Client, ErrorKind, Options};
use serde_json::json;
use testkit::{Proxy, Replicated, Server, eventually};

use crate::support::*;

/// The words of each row below the header, without the times.
fn rows(table: &str) -> Vec<String> {
    let row = |line: &str| {
        let mut words: Vec<_> = line.split_whitespace().collect();
        words.drain(1..3);
        words.join(" ")
    };
    table.lines().skip(1).take_while(|line| !line.is_empty()).map(row).collect()
}

#[test]
fn status_shows_the_holder_kind_time_and_waiters() {
    let server = Server::start();
    let (url, pid) = (server.url(), std::process::id());
    let host = gethostname::gethostname().into_string().unwrap();
    let _held = hold(&url, "job", &Options::new());
    let waiter = Running::start(redlock(&url, "run --wait 1m job -- true"));
    eventually("it waits", || waiters(&url, "job") == 1);

    let shown = finish(redlock(&url, "status --json job")).code(0).json().remove(0);
    let ttl = shown["ttl_ms"].as_u64().unwrap();
    assert!((30_000..=60_000).contains(&ttl));
    let waited = shown["queue"][0]["waited_ms"].as_u64().unwrap();
    assert!(waited <= 60_000 - ttl + 1);
    let expected = json!({
        "name": "job", "name_hex": "6a6f62", "kind": "exclusive", "ttl_ms": ttl, "limit": null,
        "permits": 0, "waiters": 1,
        "holders": [{"host": host, "pid": pid, "ttl_ms": ttl, "label": null, "held_ms": null,
            "permits": 1, "state": "holding"}],
        "queue": [{"host": host, "pid": waiter.pid().as_raw(), "label": null, "mode": "exclusive",
            "waited_ms": waited}],
    });
    assert_eq!(shown, expected);

    let table = |line| rows(&finish(redlock(&url, line)).code(0).out);
    let _permits = [(); 2].map(|()| hold(&url, "pool", &Options::new().limit(3)));
    assert_eq!(table("status job"), [format!("exclusive 1 {pid}@{host} - job")]);
    assert_eq!(table("status pool"), vec![format!("shared:2/3 0 {pid}@{host} - pool"); 2]);
    assert_eq!(table("list po"), [format!("shared:2/3 0 {pid}@{host},+1 - pool")]);
    assert_eq!(table("status none"), ["free 0 - - none"]);
    let _two = hold(&url, "big", &Options::new().limit(3).permits(2));
    assert_eq!(table("status big"), [format!("shared:2/3 0 {pid}@{host}*2 - big")]);
}

#[test]
fn a_sorted_list_puts_the_locks_that_need_attention_first() {
    let server = Server::start();
    let (url, client) = (server.url(), Client::open(&server.url()).unwrap());
    let _unlabelled = hold(&url, "a", &Options::new());
    let _held = ["d", "b", "c"].map(|name| {
        let lock = hold(&url, name, &Options::new().label(""));
        let held = || client.inspect(name).unwrap().holders[0].held;
        eventually("it is older than the next", || held() > Some(Duration::from_millis(200)));
        lock
    });
    let wait = |name| Running::start(redlock(&url, &format!("run -w 1m {name} -- true")));
    let _waiters = ["c", "c", "a"].map(wait);
    eventually("they wait", || waiters(&url, "c") + waiters(&url, "a") == 3);
    for (flags, expected) in
        [("waiters", "cabd"), ("held", "dbca"), ("Waiters --top 2", "ca"), ("held --top 1", "d")]
    {
        let locks = finish(redlock(&url, &format!("list --json --sort {flags}"))).code(0).json();
        let names = String::from_iter(locks.iter().map(|lock| lock["name"].as_str().unwrap()));
        assert_eq!(names, expected, "{flags}");
    }
    finish(redlock(&url, "list --top 3")).code(64).says("--sort");
    finish(redlock(&url, "list --sort held --top 0")).code(64);
}

#[test]
fn labels_and_the_queue_are_shown_in_order_and_harmlessly() {
    let server = Server::start();
    let url = server.url();
    let labelled = |line: &str, label: &[u8]| {
        let mut command = with(redlock(&url, "run --wait 1m --label"), OsStr::from_bytes(label));
        command.args(line.split(' ')).args(["--", "sh", "-c", "echo ready; read x"]);
        command
    };
    let mut holder = Running::start(labelled("job", "发布 81\x1b[2J\n".as_bytes()));
    holder.line();
    let reader = Running::start(labelled("--shared job", b"report\r"));
    eventually("one waits", || waiters(&url, "job") == 1);
    let writer = Running::start(labelled("job", b"\xff"));
    eventually("two wait", || waiters(&url, "job") == 2);

    for line in ["status --json job", "list --json"] {
        let shown = finish(redlock(&url, line)).code(0).json().remove(0);
        assert_eq!(shown["holders"][0]["label"], "发布 81\x1b[2J\n");
        let waiter = |at: usize| ["pid", "mode", "label"].map(|it| shown["queue"][at][it].clone());
        assert_eq!(waiter(0), [json!(reader.pid().as_raw()), json!("shared"), json!("report\r")]);
        assert_eq!(
            waiter(1),
            [json!(writer.pid().as_raw()), json!("exclusive"), json!("\u{fffd}")]
        );
    }
    let [status, list] = ["status job", "list"].map(|line| finish(redlock(&url, line)).code(0).out);
    for table in [&status, &list] {
        assert!(table.contains(r"$'发布 81\x1b[2J\x0a'"), "{table}");
        assert!(!table.contains(|c: char| c.is_control() && c != '\n'));
    }
    let queue: Vec<_> = status.lines().skip_while(|line| !line.starts_with("QUEUE")).collect();
    assert!(queue[1].contains(" shared ") && queue[1].ends_with(r"$'report\x0d'"), "{status}");
    assert!(queue[2].contains(" exclusive ") && queue[2].ends_with(r"$'\xff'"), "{status}");
    finish(labelled("other", &[b'a'; 257])).code(64).says("256");
}

#[test]
fn the_time_held_is_known_for_every_run() {
    let server = Server::start();
    for kind in ["", "--shared", "--limit 3 --permits 2"] {
        let (arguments, started) = (format!("{kind} job"), Instant::now());
        let script = "sleep 0.2; redlock status --json job";
        let shown = finish(run_script(&server.url(), &arguments, script)).code(0).json().remove(0);
        let held = shown["holders"][0]["held_ms"].as_u64().unwrap();
        assert!((199..=started.elapsed().as_millis()).contains(&held.into()), "{kind}: {held}");
        assert!(shown["holders"][0]["label"].is_null());
    }
    assert_eq!(server.keys(), [""; 0]);
}

#[test]
fn unlock_with_a_holder_frees_nobody_else() {
    let server = Server::start();
    let (url, host) = (server.url(), gethostname::gethostname().into_string().unwrap());
    let unlock = |holder: &str, name: &str| {
        finish(redlock(&url, &format!("unlock --force --holder {holder} {name}")))
    };
    let us = format!("{}@{host}", std::process::id());
    let [alone, share] = [("job", Options::new()), ("pool", Options::new().shared())]
        .map(|(name, options)| hold(&url, name, &options));
    let mut other = Running::start(run_script(&url, "--shared pool", "echo ready; read x"));
    other.line();
    let them = format!("{}@{host}", other.pid());

    unlock(&them, "job").code(1).says(&format!("job is held by {us}"));
    unlock(&them, "free").code(1).says("does not hold free");
    for malformed in ["4242", "web-1", "@web-1", "x@web-1", "4242@"] {
        let ended = unlock(malformed, "job").code(64);
        assert!(ended.err.to_uppercase().contains("PID@HOST"), "{ended:?}");
    }
    alone.check().unwrap();

    unlock(&them, "pool").code(0);
    share.check().unwrap();
    other.send("");
    other.end().code(76);
    assert_eq!(unlock(&us, "job").code(0).out, format!("freed job from {us}\n"));
    assert!(!server.exists("job"));
}

#[test]
fn a_read_only_replica_is_never_believed() {
    let pair = Replicated::start(1);
    let _held = hold(&(pair.master.url() + "?replicas=1"), "job", &Options::new());
    let replica = pair.replicas[0].url();
    for name in ["job", "free"] {
        for line in ["status", "unlock --force", "unlock --force --holder 1@a"] {
            finish(redlock(&replica, &format!("{line} {name}"))).code(69).says("replica");
        }
        let adopted = Client::open(&replica).unwrap().adopt(name, "token", &Options::new());
        assert_eq!(adopted.unwrap_err().kind(), ErrorKind::Unavailable);
    }
    for line in ["list", "list nothing"] {
        finish(redlock(&replica, line)).code(69).says("replica");
    }
}

#[test]
fn list_runs_no_script_for_each_key_of_a_cache() {
    let server = Server::start();
    let fill = "for n = 1, 100000 do redis.call('SET', 'cache:' .. n, n, 'PX', 600000) end";
    server.run(("EVAL", fill, 0));
    let _held =
        [("a", Options::new()), ("b", Options::new().token("t")), ("c", Options::new().shared())]
            .map(|(name, options)| hold(&server.url(), name, &options));
    server.run(("CONFIG", "RESETSTAT"));
    let listed = finish(redlock(&server.url(), "list --json")).code(0).json();
    let names: BTreeSet<_> = listed.iter().map(|lock| lock["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["a", "b", "c"].into());
    let scripts = server.info("cmdstat_evalsha").unwrap();
    assert!(scripts.starts_with("calls=4,"), "one for each lock, and one for the role: {scripts}");
}

#[test]
fn no_value_or_token_is_shown_and_keys_is_never_used() {
    let server = Server::start();
    let held = hold(&server.url(), "job", &Options::new());
    let token = String::from_utf8(held.token().to_vec()).unwrap();
    server.run(("SET", "session", "hunter2", "PX", 60_000));
    server.run(("HSET", "table", "hunter2", "hunter2"));
    let lines = ["status session", "status table", "status job", "list", "list --foreign"];
    for (line, format) in lines.into_iter().flat_map(|line| [(line, ""), (line, "--json")]) {
        let out = finish(redlock(&server.url(), &format!("{line} {format}"))).code(0).out;
        assert!(!out.contains("hunter2") && !out.contains(token.split(':').nth(1).unwrap()));
        assert_eq!(out.contains("foreign"), !["status job", "list"].contains(&line), "{out}");
    }
    assert_eq!(server.info("cmdstat_keys"), None);
}

#[test]
fn any_name_is_harmless_in_a_table_and_exact_in_json() {
    let server = Server::start();
    let odd =
        ["订单", "two words", "it's", "a\\n", "$(id)*", "\x1b[2J\r\n", "\u{9b}\u{202e}", "é'\\"];
    let names: BTreeSet<&[u8]> =
        odd.map(str::as_bytes).into_iter().chain([&b"\xff\xfe1"[..]]).collect();
    let _held: Vec<_> =
        names.iter().map(|name| hold(&server.url(), name, &Options::new())).collect();
    let expected: BTreeSet<_> = names.iter().map(hex::encode).collect();

    let listed = finish(redlock(&server.url(), "list --json")).code(0).json();
    assert_eq!(listed.len(), names.len());
    for lock in listed {
        let bytes = hex::decode(lock["name_hex"].as_str().unwrap()).unwrap();
        assert!(names.contains(&&bytes[..]));
        assert_eq!(lock["name"].as_str(), str::from_utf8(&bytes).ok());
    }

    let table = finish(redlock(&server.url(), "list")).code(0).out;
    assert!(!table.contains(|c: char| c == '\u{202e}' || (c.is_control() && c != '\n')));
    assert!(table.contains(" 订单\n"));
    let pasted = table.lines().skip(1).map(|row| {
        let name = row.split_once('@').unwrap().1.split_once(" - ").unwrap().1;
        let status = finish(bash(&server.url(), &format!("redlock status --json {name}")));
        status.json()[0]["name_hex"].as_str().unwrap().to_owned()
    });
    assert_eq!(pasted.collect::<BTreeSet<_>>(), expected);
}

#[test]
fn hex_reaches_a_name_that_no_argument_can_hold() {
    let server = Server::start();
    let _held = hold(&server.url(), b"a\0b", &Options::new());
    let unlock = |name| finish(with(redlock(&server.url(), "unlock --force --hex"), name));
    unlock("a0b").code(64).says("two digits");
    assert_eq!(unlock("610062").code(0).out, "freed $'a\\x00b'\n");
    assert_eq!(server.keys(), [""; 0]);
}

#[test]
fn a_prefix_is_text_and_not_a_pattern() {
    let server = Server::start();
    let _held = ["a*1", "ab"].map(|name| hold(&server.url(), name, &Options::new()));
    let listed = finish(redlock(&server.url(), "list --json a*")).code(0).json();
    assert_eq!(listed.iter().map(|lock| &lock["name"]).collect::<Vec<_>>(), ["a*1"]);
    assert_eq!(finish(redlock(&server.url(), "list --json ab*")).code(0).says("without *").out, "");
    assert_eq!(finish(redlock(&server.url(), "list b")).code(0).err, "");
}

#[test]
fn list_streams_and_stops_quietly_when_its_reader_does() {
    const LOCKS: usize = 20_000;
    let server = Server::start();
    let client = Client::open(&server.url()).unwrap();
    let model = client.acquire("model", MINUTE, Duration::ZERO).unwrap();
    let copy = "for n = 1, ARGV[2] do redis.call('SET', 'job:' .. n, ARGV[1], 'PX', 60000) end";
    server.run(("EVAL", copy, 0, model.token(), LOCKS));
    let proxy = Proxy::start(&server);
    let ended = finish(bash(&proxy.url(), "redlock list | head -n 3")).code(0);
    assert_eq!((ended.out.lines().count(), &*ended.err), (3, ""));
    assert!(proxy.requests() < LOCKS / 2, "{} requests", proxy.requests());
}

#[test]
fn closed_pipes_are_quiet_and_a_full_disk_is_an_error() {
    let server = Server::start();
    for line in ["status a", "list", "doctor", "completions bash", "--help"] {
        let mut command = redlock(&server.url(), line);
        command.stdout(std::io::pipe().unwrap().1);
        assert_eq!(finish(command).code(0).err, "");
    }
    let mut command = redlock(&server.url(), "status a");
    command.stdout(File::create("/dev/full").unwrap());
    finish(command).code(74).says("cannot write");
}

#[test]
fn unlock_needs_force_and_lets_the_next_waiter_in() {
    let server = Server::start();
    let url = server.url();
    let _held = hold(&url, "job", &Options::new());
    let waiter = Running::start(redlock(&url, "run --wait 1m job -- echo ran"));
    eventually("it waits", || waiters(&url, "job") == 1);
    finish(redlock(&url, "unlock job")).code(64).says("--force");
    assert_eq!(finish(redlock(&url, "unlock --force job")).code(0).out, "freed job\n");
    assert_eq!(waiter.end().code(0).out, "ran\n");
    assert_eq!(finish(redlock(&url, "unlock --force job")).code(0).out, "job was not held\n");
}

#[test]
fn unlock_refuses_other_data_unless_told_again() {
    let server = Server::start();
    server.run(("SET", "data", "precious"));
    finish(redlock(&server.url(), "unlock --force data")).code(64).says("add --foreign");
    assert!(server.exists("data"));
    finish(redlock(&server.url(), "unlock --force --foreign data")).code(0);
    assert!(!server.exists("data"));
}
