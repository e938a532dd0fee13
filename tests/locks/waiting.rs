//! The queue: order, hand-off, dead waiters and the cost of waiting.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use redlock::ErrorKind::Unavailable;
use testkit::{Config, Process, Then};

use crate::*;

fn subscribed(server: &Server, clients: usize) {
    eventually("the waiters subscribe", || {
        server.info("pubsub_channels") == Some(clients.to_string())
    });
}

fn calls(server: &Server, command: &str) -> u32 {
    let stats = server.info(&format!("cmdstat_{command}")).unwrap();
    stats.split(['=', ',']).nth(1).unwrap().parse().unwrap()
}

/// Releases `holder`, and checks that each waiter in turn gets the lock.
fn served_in_order(mut holder: Lock, waiters: Vec<JoinHandle<Result<Lock>>>) {
    for waiter in waiters {
        holder.release().unwrap();
        eventually("the next in line acquires", || waiter.is_finished());
        holder = outcome(waiter);
    }
    holder.release().unwrap();
}

#[test]
fn waiters_are_served_in_order_across_clients_and_leave_no_keys() {
    let (server, client) = start();
    let clients = [client, open(server.url()), open(server.url())];
    let holder = take(&clients[0], "a").unwrap();
    let waiters = (0..9).map(|n| enqueue(&clients[n * n % 3], "a", Options::new())).collect();
    assert!(server.keys().iter().all(|key| key.starts_with('a') && pttl(&server, key) > 0));
    served_in_order(holder, waiters);
    assert!(server.keys().is_empty());
}

#[test]
fn a_release_wakes_at_most_the_next_two_waiters_and_nobody_can_slip_in() {
    let (server, client) = start();
    let holder = take(&client, "a").unwrap();
    let waiters: Vec<_> =
        (0..3).map(|_| enqueue(&open(server.url()), "a", Options::new())).collect();
    holder.release().unwrap();
    busy(take(&client, "a"));
    // One has the lock, and the other asks to be handed it next, unless it has only just joined.
    assert!((1..=2).contains(&calls(&server, "publish")));
    waiters.into_iter().for_each(|waiter| drop(outcome(waiter)));
}

#[test]
fn a_waiter_that_times_out_leaves_the_queue() {
    let (server, client) = start();
    let holder = take(&open(server.url()), "a").unwrap();
    let patient = enqueue(&client, "a", Options::new());
    let started = Instant::now();
    busy(client.acquire("a", LONG, ms(300)));
    let (counters, elapsed) = (client.counters(), started.elapsed());
    assert!(elapsed >= ms(300) && counters.waited <= elapsed);
    eventually("one waiter is left", || client.inspect("a").unwrap().waiters == 1);
    served_in_order(holder, vec![patient]);
    let counters = client.counters();
    assert_eq!((counters.acquired, counters.busy, counters.waited.is_zero()), (1, 1, false));
}

#[test]
fn a_cancelled_acquire_leaves_the_queue_and_frees_the_names_it_had() {
    let (server, client) = start();
    let holder = take(&client, "b").unwrap();
    let patient = enqueue(&client, "b", Options::new());
    let mut acquiring = client.start_acquire("a", LONG, LONG, &Options::new().also("b")).unwrap();
    drive(&mut acquiring, &client, "b", 2);
    assert!(server.exists("a"));
    drop(acquiring);
    eventually("it has left", || !server.exists("a") && client.inspect("b").unwrap().waiters == 1);
    served_in_order(holder, vec![patient]);
}

#[test]
fn a_foreign_release_is_noticed_and_the_order_kept() {
    let (server, client) = start();
    server.run(("SET", "a", "theirs"));
    let first = enqueue(&client, "a", Options::new());
    let second = enqueue(&open(server.url()), "a", Options::new());
    server.run(("DEL", "a"));
    served_in_order(outcome(first), vec![second]);
}

#[test]
fn waiting_works_without_pubsub_hello_or_time() {
    let renamed = ["SUBSCRIBE", "PUBLISH", "PUBSUB", "HELLO", "TIME"]
        .map(|name| format!(r#"rename-command {name} """#));
    let missing = renamed.iter().fold(Config::new(), Config::line).start();
    let denied = Server::start();
    denied.run(("ACL", "SETUSER", "app", "on", ">pw", "~*", "resetchannels", "+@all"));
    for client in [open(missing.url()), open(format!("redis://app:pw@{}", denied.address()))] {
        let holder = take(&client, "a").unwrap();
        served_in_order(
            holder,
            [Options::new(), Options::new().limit(1)]
                .map(|options| enqueue(&client, "a", options))
                .into(),
        );
    }
}

#[test]
fn a_release_before_the_subscription_or_a_lost_one_still_hands_over() {
    let (server, proxy, client) = start_proxied("20s");
    proxy.drop_request("SUBSCRIBE", Then::Silence);
    let holder = take(&open(server.url()), "a").unwrap();
    served_in_order(holder, vec![enqueue(&client, "a", Options::new())]);
}

#[test]
fn waiters_keep_their_order_through_a_lost_queue() {
    let (server, client) = start();
    let holder = take(&client, "a").unwrap();
    let clients = [open(server.url()), open(server.url())];
    let waiters = (0..6).map(|n| enqueue(&clients[n % 2], "a", Options::new())).collect();
    server.run(("DEL", &server.keys()[1..]));
    server.run(("CLIENT", "KILL", "TYPE", "pubsub"));
    eventually("all come back", || client.inspect("a").unwrap().waiters == 6);
    subscribed(&server, 2);
    served_in_order(holder, waiters);
}

#[test]
fn a_waiter_sits_out_a_restart_but_reports_an_outage_at_its_deadline() {
    let (server, client) = start();
    take(&client, "a").unwrap().detach();
    let patient = enqueue(&client, "a", Options::new());
    let hasty = thread::scope(|scope| {
        let hasty = scope.spawn(|| client.acquire("a", LONG, ms(3000)));
        eventually("both wait", || client.inspect("a").unwrap().waiters == 2);
        server.kill();
        hasty.join().unwrap()
    });
    fails(hasty, Unavailable, "Redis at");
    server.restart();
    outcome(patient).release().unwrap();
}

#[test]
fn many_waiters_cost_at_most_five_requests_a_second() {
    let (server, proxy, client) = start_proxied("20s");
    let direct = open(server.url());
    let holder = take(&direct, "a").unwrap();
    thread::scope(|scope| {
        for _ in 0..200 {
            scope.spawn(|| client.acquire("a", LONG, LONG).unwrap().release().unwrap());
        }
        eventually("all wait", || direct.inspect("a").unwrap().waiters == 200);
        subscribed(&server, 1);
        let (started, before) = (Instant::now(), proxy.requests());
        eventually("they keep asking", || proxy.requests() >= before + 12);
        assert!(started.elapsed() >= ms(2000), "12 requests in {:?}", started.elapsed());
        holder.release().unwrap();
    });
}

#[test]
fn threads_never_overlap() {
    let (server, client) = start();
    let (clients, inside) = ([client, open(server.url())], AtomicBool::new(false));
    thread::scope(|scope| {
        for client in clients.iter().cycle().take(8) {
            scope.spawn(|| {
                for _ in 0..50 {
                    let lock = client.acquire("a", LONG, LONG).unwrap();
                    assert!(!inside.swap(true, SeqCst));
                    thread::yield_now();
                    inside.store(false, SeqCst);
                    lock.release().unwrap();
                }
            });
        }
    });
}

/// Fills the queue from other processes, each of which runs `test` again with
/// `WAIT_AT` set, and there becomes twenty waiters.
fn waiting_processes(test: &str) -> (Server, Client, Lock, Vec<Process>) {
    if let Ok(url) = std::env::var("WAIT_AT") {
        let client = open(url);
        thread::scope(|scope| {
            (0..20).for_each(|_| drop(scope.spawn(|| client.acquire("a", LONG, LONG))))
        });
        std::process::exit(0);
    }
    let (server, client) = start();
    let holder = take(&client, "a").unwrap();
    let spawn = |_| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", test]).env("WAIT_AT", server.url()).stdout(Stdio::null());
        Process::spawn(command)
    };
    let processes = (0..5).map(spawn).collect();
    eventually("all wait", || client.inspect("a").unwrap().waiters == 100);
    let pulse = server.keys().into_iter().find(|key| key.contains(":pulse:")).unwrap();
    eventually("Redis knows that all listen", || {
        let pulses: Vec<(String, f64)> = server.query(("ZRANGE", &pulse, 0, -1, "WITHSCORES"));
        pulses.iter().filter(|(_, deadline)| deadline.fract() > 0.0).count() == 5
    });
    // One that has only just joined would be handed the lock.
    eventually("all have waited for a while", || {
        client.inspect("a").unwrap().queue.iter().all(|waiter| waiter.waited > Some(ms(100)))
    });
    (server, client, holder, processes)
}

#[test]
fn one_release_passes_over_all_killed_waiters() {
    let (server, client, holder, processes) =
        waiting_processes("waiting::one_release_passes_over_all_killed_waiters");
    let live = enqueue(&client, "a", Options::new());
    drop(processes);
    subscribed(&server, 1);
    // A monitoring tool's subscription must not make them look alive.
    let mut monitor = server.connect().unwrap();
    let mut monitor = monitor.as_pubsub();
    monitor.psubscribe("*").unwrap();
    holder.release().unwrap();
    let info = client.inspect("a").unwrap();
    assert_eq!((info.waiters, info.holders[0].pid), (0, std::process::id()));
    outcome(live).release().unwrap();
}

#[test]
fn frozen_waiters_cost_a_few_reservations_in_all_and_come_back() {
    let (server, client, holder, mut processes) =
        waiting_processes("waiting::frozen_waiters_cost_a_few_reservations_in_all_and_come_back");
    let live = enqueue(&client, "a", Options::new());
    processes.iter_mut().for_each(Process::freeze);
    server.run(("CONFIG", "RESETSTAT"));
    holder.release().unwrap();
    let lock = outcome(live);
    // Three reservations for the frozen at most, and then the live one's, and its grant.
    let reservations = calls(&server, "set");
    assert!(reservations <= 5, "{reservations}");
    processes.iter_mut().for_each(Process::thaw);
    eventually("all wait again", || client.inspect("a").unwrap().waiters == 100);
    lock.release().unwrap();
    eventually("all are served", || !processes.iter_mut().any(Process::is_running));
}

#[test]
#[ignore = "it takes a minute; `make soak` runs it"]
fn all_waiters_give_up_together_once_redis_has_been_away_for_a_minute() {
    let (server, client) = start();
    take(&client, "job").unwrap().detach();
    let wait = || client.acquire("job", LONG, Duration::MAX);
    thread::scope(|scope| {
        let waiters = [(); 3].map(|()| scope.spawn(wait));
        eventually("they queue", || client.inspect("job").unwrap().waiters == 3);
        let killed = std::time::Instant::now();
        server.kill();
        for waiter in waiters {
            fails(waiter.join().unwrap(), ErrorKind::Unavailable, "cannot connect");
            assert_eq!(killed.elapsed().as_secs() / 60, 1);
        }
    });
}

#[test]
fn many_threads_of_one_client_are_all_served_without_pubsub() {
    let server = Server::start();
    server.run(("ACL", "SETUSER", "default", "resetchannels"));
    let client = open(server.url());
    thread::scope(|scope| {
        for _ in 0..32 {
            // At 750 ms a turn, as when a reservation had to run out, half would be told busy.
            scope.spawn(|| {
                client.acquire("a", LONG, ms(12_000)).map(|_| thread::sleep(ms(1))).unwrap()
            });
        }
    });
}

#[test]
fn a_waiter_stands_in_for_an_undriven_call_of_its_own_client() {
    let (server, client) = start();
    let held = take(&open(server.url()), "job").unwrap();
    let _undriven = park(&client, "job", &Options::new().fence());
    let waiter = client.clone();
    let waiter = thread::spawn(move || waiter.acquire("job", LONG, ms(4900)));
    eventually("both wait", || client.inspect("job").unwrap().waiters == 2);
    held.release().unwrap();
    drop(outcome(waiter));
}
