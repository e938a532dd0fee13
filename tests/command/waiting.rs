//! What a wait says, and what it waits for.

use redlock::Options;
use testkit::{Config, Server, eventually};

use crate::support::*;

/// With stderr on stdout, so that its lines can be read as they come.
fn start(url: &str, line: &str) -> Running {
    Running::start(bash(url, &format!("exec redlock {line} 2>&1")))
}

#[test]
fn verbose_says_whom_it_waits_for_and_each_new_place() {
    let server = Server::start();
    let url = server.url();
    let held = hold(&url, "a", &Options::new().label("deploy 81"));
    let mut first = Running::start(run_script(&url, "-w 1m a", "echo in; read _"));
    eventually("one waits", || waiters(&url, "a") == 1);
    let mut second = start(&url, "run --verbose -w 1m a -- true");
    let line = second.line();
    assert!(line.contains("'deploy 81'") && line.ends_with("place 2 in the queue"), "{line}");

    held.release().unwrap();
    assert_eq!(first.line(), "in");
    eventually("it is first", || second.line().ends_with("place 1 in the queue"));
    first.send("");
    assert!(second.end().code(0).out.contains("acquired after"));
    assert_eq!(first.end().code(0).err, "");
}

#[test]
fn a_wait_covers_a_redis_that_is_not_up_yet_but_not_a_refusal() {
    let server = Server::start();
    server.kill();
    finish(redlock(&server.url(), "run a -- true")).code(69);
    finish(redlock(&server.url(), "run -w 300ms a -- true")).code(69).says("cannot connect");
    let mut early = start(&server.url(), "run -v -w 1m a -- echo ran");
    assert!(early.line().contains("cannot connect"));
    server.restart();
    assert!(early.end().code(0).out.ends_with("ran\n"));

    let locked = Config::new().password("secret").start();
    Running::start(redlock(&locked.address(), "acquire -w forever a")).end().code(69);
}

#[test]
fn a_run_inside_a_run_of_its_name_is_warned_and_otherwise_waits_as_any_does() {
    let server = Server::start();
    for inner in ["-w 1s a", "a", "b -- redlock run -w 1s a"] {
        let nested = format!("run a -- redlock run {inner} -- true");
        let err = finish(redlock(&server.url(), &nested)).code(75).says("busy").err;
        assert_eq!(err.matches("waits for itself").count(), 1, "{inner}: {err}");
    }
    let _other = hold(&server.url(), "c", &Options::new().shared());
    for line in
        ["run a -- redlock run -w 500ms b c -- true", "run -s a -- redlock run -s a -- true"]
    {
        // This test's process is an ancestor too, so the shell leaves it first.
        let script = format!("(redlock {line} 2>&1 &) | cat");
        assert!(!finish(bash(&server.url(), &script)).out.contains("itself"), "{line}");
    }
}
