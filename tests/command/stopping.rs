//! `run`: nothing in the command's group outlives the lock.

use nix::sys::signal::{Signal::*, kill};
use testkit::{Proxy, Server, eventually};

use crate::support::*;

/// Notes SIGTERM and goes on, with a child that ignores it.
const STUBBORN: &str = "trap '' TERM; sleep 60 & trap 'echo term' TERM; echo $$ $!
    while :; do wait; done";
/// Long enough that a busy machine keeps within the margin, a tenth of it.
const TTL: &str = "--ttl 5s job";

#[test]
fn a_holder_that_is_cut_off_is_dead_before_its_key_expires() {
    let server = Server::start();
    let proxy = Proxy::start(&server);
    let mut job = Running::start(run_script(&proxy.url(), TTL, STUBBORN));
    let pids = job.pids();
    proxy.partition();
    assert_eq!(job.line(), "term");
    eventually("the group is dead", || pids.iter().all(|&pid| kill(pid, None).is_err()));
    assert!(server.exists("job"));
    job.end().code(76).says("not renewed");
    assert!(are_dead(&pids));
}

#[test]
fn a_short_outage_is_sat_out() {
    let server = Server::start();
    let proxy = Proxy::start(&server);
    let mut job = Running::start(run_script(&proxy.url(), TTL, "echo ready; read line"));
    job.line();
    proxy.drop_request("EVALSHA", testkit::Then::Silence);
    eventually("a renewal is lost", || proxy.pending_faults() == 0);
    eventually("the next one works", || server.query::<i64>(("PTTL", "job")) > 4000);
    job.send("");
    job.end().code(0);
}

#[test]
fn a_stolen_lock_stops_the_group_and_stays_the_thiefs() {
    let server = Server::start();
    let mut job = Running::start(run_script(&server.url(), "--ttl 3s other job", STUBBORN));
    let pids = job.pids();
    server.run(("SET", "job", "thief"));
    assert_eq!(job.end().code(76).says("the command was stopped").out, "term\n");
    assert!(are_dead(&pids));
    assert_eq!(server.get("job").unwrap(), b"thief");
    assert!(!server.exists("other"));
}

#[test]
fn timeout_stays_in_the_group_where_the_manual_says_so() {
    let server = Server::start();
    let work = "sh -c 'echo $$; exec sleep 60'";
    for script in [format!("exec timeout 1h {work}"), format!("timeout --foreground 1h {work}; :")]
    {
        let mut job = Running::start(run_script(&server.url(), "--ttl 1h job", &script));
        let pids = job.pids();
        job.signal(SIGKILL);
        eventually("the work is dead", || are_dead(&pids));
        server.run(("DEL", "job"));
    }
}

#[test]
fn a_loss_that_shows_only_at_the_release_is_reported() {
    let server = Server::start();
    for url in [server.url(), format!("redis://{}?release=background", server.address())] {
        finish(redlock(&url, "run job -- redlock unlock --force job")).code(76).says("job");
    }
}

#[test]
fn a_release_that_cannot_reach_redis_keeps_the_commands_status() {
    let server = Server::start();
    let mut job = Running::start(run_script(&server.url(), "job", "echo ready; read x; exit 7"));
    job.line();
    server.kill();
    job.send("");
    job.end().code(7).says("left to expire");
}

#[test]
fn what_the_command_leaves_behind_is_stopped_before_the_release() {
    let server = Server::start();
    let script = "trap '' TERM; sleep 60 & echo $!; exit 3";
    let mut job = Running::start(run_script(&server.url(), TTL, script));
    let pids = job.pids();
    eventually("the lock is released", || !server.exists("job"));
    assert!(are_dead(&pids));
    job.end().code(3);
}

#[test]
fn the_whole_group_dies_when_redlock_is_killed() {
    let server = Server::start();
    let mut job = Running::start(run_script(&server.url(), "--ttl 1h job", STUBBORN));
    let pids = job.pids();
    job.signal(SIGKILL);
    eventually("the group is dead", || are_dead(&pids));
}

#[test]
#[cfg(target_os = "linux")]
fn the_command_dies_when_both_redlock_processes_are_killed() {
    let server = Server::start();
    let script = "echo $$ $(pgrep -P $PPID -x redlock); exec sleep 60";
    let mut job = Running::start(run_script(&server.url(), "--ttl 1h job", script));
    let pids = job.pids();
    kill(pids[1], SIGKILL).unwrap();
    job.signal(SIGKILL);
    eventually("the command is dead", || are_dead(&pids));
}

#[test]
fn the_group_is_dead_before_the_key_expires_while_redlock_is_frozen() {
    let server = Server::start();
    let mut job = Running::start(run_script(&server.url(), TTL, STUBBORN));
    let pids = job.pids();
    job.signal(SIGSTOP);
    eventually("the lease nears its end", || server.query::<i64>(("PTTL", "job")) < 700);
    eventually("the group is dead", || are_dead(&pids));
    assert!(server.exists("job"));
    job.signal(SIGCONT);
    job.end().code(76);
}

#[test]
fn the_command_is_guarded_if_redlock_freezes_while_starting_it() {
    let server = Server::start();
    let mut command = run_script(&server.url(), TTL, "exec sleep 60");
    // The search for `sh` draws the start out.
    command.env("PATH", "x:".repeat(60_000) + &std::env::var("PATH").unwrap());
    let job = Running::start(command);
    let mut pids = Vec::new();
    eventually("the guard and the command exist", || {
        pids = children(job.pid());
        pids.len() == 2
    });
    job.signal(SIGSTOP);
    eventually("the lease nears its end", || server.query::<i64>(("PTTL", "job")) < 700);
    eventually("both are dead", || are_dead(&pids));
    job.signal(SIGCONT);
    job.end().code(76);
}

#[test]
fn the_command_runs_if_the_guard_was_killed_during_the_wait() {
    let server = Server::start();
    let held = hold(&server.url(), "job", &redlock::Options::new());
    let job = Running::start(run_script(&server.url(), "--wait 1h job", "echo ran"));
    eventually("it waits", || waiters(&server.url(), "job") == 1);
    let guard = children(job.pid());
    kill(guard[0], SIGKILL).unwrap();
    eventually("the guard is dead", || are_dead(&guard));
    held.release().unwrap();
    assert_eq!(job.end().code(0).out, "ran\n");
}

#[test]
fn a_command_that_is_paused_alone_keeps_its_lock() {
    let server = Server::start();
    let mut job = Running::start(run_script(&server.url(), "--ttl 3s job", "echo $$; read x"));
    let command = job.pids()[0];
    kill(command, SIGSTOP).unwrap();
    let left = || server.query::<i64>(("PTTL", "job"));
    eventually("time passes", || left() < 2500);
    eventually("it is renewed", || left() > 2500);
    kill(command, SIGCONT).unwrap();
    job.send("");
    job.end().code(0);
}
