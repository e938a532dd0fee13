//! `acquire`, `extend` and `release`.

use std::time::Duration;

use nix::sys::signal::Signal;
use redlock::{Client, HolderState, Options};
use serde_json::Value;
use testkit::{Quorum, Server, eventually};

use crate::support::*;

fn acquire(url: &str, arguments: &str) -> String {
    finish(redlock(url, &format!("acquire {arguments}"))).code(0).out.trim_end().to_owned()
}

fn with_token(url: &str, line: &str, token: &str) -> Ended {
    let mut command = redlock(url, line);
    command.env("REDLOCK_TOKEN", token);
    finish(command)
}

fn status(url: &str, name: &str) -> Value {
    finish(redlock(url, &format!("status --json {name}"))).code(0).json().remove(0)
}

#[test]
fn a_lock_lasts_from_acquire_through_extend_to_release() {
    let (server, quorum) = (Server::start(), Quorum::start(3));
    for (url, kind) in [(server.url(), ""), (server.url(), "--limit 1"), (quorum.url(), "")] {
        let token = acquire(&url, &format!("--ttl 1m --label 'v2' {kind} deploy"));
        finish(redlock(&url, "acquire deploy")).code(75).says("taken by `redlock acquire`");
        // As it may come out of a file.
        with_token(&url, "extend --ttl 1h deploy", &format!("{token}\r\n")).code(0);
        let holder = status(&url, "deploy")["holders"][0].take();
        assert!(holder["ttl_ms"].as_u64() > Some(3_000_000), "{holder}");
        assert_eq!((&holder["state"], &holder["label"]), (&"unattended".into(), &"'v2'".into()));
        let table = finish(redlock(&url, "status deploy")).code(0).out;
        let (row, taker) = (table.lines().nth(1).unwrap(), token.rsplit(':').next().unwrap());
        assert!(row.contains(" unattended") && !row.contains('@'), "{table}");
        assert!(table.contains(&format!("--holder {taker}")), "{table}");
        finish(redlock(&url, &format!("release --token {token} deploy"))).code(0);
        assert_eq!(status(&url, "deploy")["kind"], "free");
    }
    assert_eq!(server.keys(), [""; 0]);
}

#[test]
fn without_a_ttl_acquire_says_how_soon_the_lock_ends() {
    let server = Server::start();
    let ended = |line| finish(redlock(&server.url(), line));
    let warned = ended("acquire a").code(0).says("ends in 30 s, and nothing renews it");
    assert_eq!((warned.out.lines().count(), warned.err.lines().count()), (1, 1));
    assert!((20_000..=30_000).contains(&server.query::<i64>(("PTTL", "a"))));
    assert!(ended("acquire --help").out.contains("[default: 30s]"));
    for (line, code) in [("acquire --ttl 30s b", 0), ("run c -- true", 0), ("acquire -q a", 75)] {
        assert_eq!(ended(line).code(code).err, "", "{line}");
    }
}

#[test]
fn json_has_the_token_and_a_rising_fence() {
    let url = &Server::start();
    let fences = [(); 2].map(|()| {
        let receipt: Value = serde_json::from_str(&acquire(&url.url(), "--json a")).unwrap();
        with_token(&url.url(), "release a", receipt["token"].as_str().unwrap()).code(0);
        receipt["fence"].as_u64().unwrap()
    });
    assert!(fences[0] < fences[1]);
}

#[test]
fn a_wrong_or_expired_token_changes_nothing() {
    let server = Server::start();
    let url = server.url();
    let expired = [acquire(&url, "--ttl 1s a"), acquire(&url, "--ttl 1s --at-least 1h kept")];
    eventually("both ttls end", || status(&url, "kept")["holders"][0]["state"] == "at-least");
    let _next = hold(&url, "a", &Options::new());
    let before = ["a", "kept"].map(|name| server.query::<i64>(("PTTL", name)));
    for (name, token) in [("a", &*expired[0]), ("kept", &expired[1]), ("a", "wrong")] {
        with_token(&url, &format!("extend --ttl 5h {name}"), token).code(76).says("is not held");
        with_token(&url, &format!("release {name}"), token).code(76);
    }
    for (name, before) in ["a", "kept"].into_iter().zip(before) {
        assert!((before - 50_000..=before).contains(&server.query(("PTTL", name))), "{name}");
    }
    with_token(&url, "release a", "").code(64).says("REDLOCK_TOKEN or --token");
}

#[test]
fn at_least_survives_an_extension_and_a_release_and_is_shown_as_that() {
    let server = Server::start();
    let url = server.url();
    for (name, ttl) in [("shorter", "1m"), ("longer", "2h")] {
        let token = acquire(&url, &format!("--ttl 5m --at-least 1h {name}"));
        with_token(&url, &format!("extend --ttl {ttl} {name}"), &token).code(0);
        with_token(&url, &format!("release {name}"), &token).code(0);
        assert!((3_000_000..=3_600_100).contains(&server.query::<i64>(("PTTL", name))));
        assert_eq!(status(&url, name)["holders"][0]["state"], "at-least");
        finish(redlock(&url, &format!("run {name} -- true"))).code(75).says("only by its at-least");
        with_token(&url, &format!("release {name}"), &token).code(76);
    }
}

#[test]
fn a_token_that_cannot_be_written_leaves_nothing_held() {
    let server = Server::start();
    let closed_pipe = "exec 3> >(true); wait $!; redlock acquire --at-least 1h a >&3";
    let others = [">/dev/full", ">&-", "1</dev/null"].map(|it| format!("redlock acquire a {it}"));
    for script in others.iter().map(String::as_str).chain([closed_pipe]) {
        finish(bash(&server.url(), script)).code(74).says("the lock was given back");
        assert_eq!(server.keys(), [""; 0], "{script}");
    }
}

#[test]
fn a_signal_ends_the_wait_and_leaves_nothing() {
    let server = Server::start();
    let held = hold(&server.url(), "a", &Options::new());
    let waiting = Running::start(redlock(&server.url(), "acquire -w forever --at-least 1h a"));
    eventually("it waits", || waiters(&server.url(), "a") == 1);
    waiting.signal(Signal::SIGTERM);
    assert_eq!(waiting.end().code(143).out, "");
    held.release().unwrap();
    assert_eq!(server.keys(), [""; 0]);
}

#[test]
fn a_process_that_adopts_or_renews_the_lock_is_shown_as_its_holder() {
    let server = Server::start();
    let (url, client) = (server.url(), Client::open(&server.url()).unwrap());
    let holder = |name| client.inspect(name).unwrap().holders.remove(0);
    let adopted = client.adopt("a", acquire(&url, "a"), &Options::new()).unwrap();
    let own = hold(&url, "b", &Options::new().label(""));
    with_token(&url, "extend --ttl 2m b", str::from_utf8(own.token()).unwrap()).code(0);
    own.extend(Duration::from_secs(300)).unwrap();
    for holder in [holder("a"), holder("b")] {
        assert_eq!((holder.pid, holder.state), (std::process::id(), HolderState::Holding));
    }
    adopted.release().unwrap();
}

#[test]
fn a_command_cannot_change_the_lock_of_the_run_that_it_is_inside() {
    let server = Server::start();
    for step in ["extend --ttl 10ms", "release"] {
        let line = format!("run a -- redlock {step} a");
        finish(redlock(&server.url(), &line)).code(64).says("which renews and releases it");
    }
}

#[test]
fn other_words_and_a_misplaced_token_are_explained() {
    let url = testkit::Port::reserve().address();
    for (line, tip) in [
        ("lock a", "write acquire NAME"),
        ("renew a", "write extend"),
        ("unlock --token t a", "write release NAME"),
        ("release --force a", "unlock --force NAME"),
        ("release a redlock:5ec2e7:1@host", "after --token"),
    ] {
        assert!(!finish(redlock(&url, line)).code(64).says(tip).err.contains("5ec2e7"));
    }
}

#[test]
fn the_recipes_last_step_releases_its_own_lock_even_after_a_failure() {
    let recipe = include_str!("../../docs/command.md").split("```bash\n# Step 1").nth(1).unwrap();
    let steps = Vec::from_iter(recipe.split("```").next().unwrap().split("# Step"));
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let step = |run: &str, number: usize| {
        let mut command = bash(&server.url(), &format!("# {}", steps[number - 1]));
        command.current_dir(folder.path()).env("RUN_ID", run);
        (finish(command).status.code().unwrap(), server.exists("deploy"))
    };
    // There is no backup.sh in the folder yet, so the work fails. Run 2 never got the lock.
    let failing = [step("1", 1), step("1", 2), step("2", 3), step("1", 3)];
    assert_eq!(failing, [(0, true), (127, true), (0, true), (0, false)]);
    std::os::unix::fs::symlink("/bin/true", folder.path().join("backup.sh")).unwrap();
    assert_eq!([1, 2, 3].map(|number| step("3", number)), [(0, true), (0, true), (0, false)]);
}
