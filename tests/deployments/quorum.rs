//! Independent servers, by the Redlock algorithm.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Instant;

use redlock::{Client, ErrorKind, Options};
use testkit::{Config, PATIENCE, Proxy, Quorum, Server, eventually, quorum_url};

use crate::common::*;
use crate::features;

fn occupy(servers: &[Server], name: &str) {
    for server in servers {
        server.run(("SET", name, "foreign", "EX", LONG.as_secs()));
    }
}

fn await_everywhere(servers: &[Server], name: &str) {
    eventually("every server has the lock", || servers.iter().all(|server| server.exists(name)));
}

fn behind_proxies(quorum: &Quorum, query: &str) -> (Vec<Proxy>, Client) {
    let proxies: Vec<Proxy> = quorum.servers.iter().map(Proxy::start).collect();
    let client = open(quorum_url(proxies.iter().map(Proxy::address)) + query);
    (proxies, client)
}

#[test]
fn every_feature_but_order_and_limits_works() {
    let quorum = Quorum::start(3);
    features::all_but_order_and_limits_work(&quorum.url());
}

#[test]
fn the_same_features_work_with_two_of_five_down() {
    let quorum = Quorum::start(5);
    quorum.servers[0].kill();
    quorum.servers[3].freeze();
    // All three that are left must answer, on a busy machine too.
    features::all_but_order_and_limits_work(&(quorum.url() + "?timeout=4s"));
}

#[test]
fn a_limit_is_refused() {
    let quorum = Quorum::start(3);
    let result =
        open(quorum.url()).acquire_with("job", LONG, ONCE, &Options::new().shared().limit(2));
    assert_mentions(&fails(result, ErrorKind::Invalid), "limit");
}

#[test]
fn each_server_may_have_its_own_credentials() {
    let servers = [
        Config::new().password("first").start(),
        Config::new().password("unused").line("user app on >s@cond +@all ~* &*").start(),
        Config::new().password("third").start(),
    ];
    let [first, second, third] = servers.each_ref().map(Server::address);
    let _lock = take(
        &open(format!("redis+quorum://:first@{first},app:s%40cond@{second},:third@{third}")),
        "job",
    );
    await_everywhere(&servers, "job");
}

#[test]
fn a_server_listed_twice_is_refused() {
    let quorum = Quorum::start(2);
    let [twice, other] = [0, 1].map(|index| quorum.servers[index].address());
    let result = Client::open(&quorum_url([twice.clone(), other, twice]));
    assert_mentions(&fails(result, ErrorKind::Invalid), "same server");
}

#[test]
fn a_server_under_two_addresses_does_not_make_a_majority() {
    let quorum = Quorum::start(2);
    let alias = Proxy::start(&quorum.servers[0]);
    let client = open(quorum_url([
        quorum.servers[0].address(),
        alias.address(),
        quorum.servers[1].address(),
    ]));
    occupy(&quorum.servers[1..], "job");
    for options in [Options::new(), Options::new().fence(), Options::new().shared()] {
        assert!(client.acquire_with("job", LONG, ONCE, &options).is_err());
        await_gone([&quorum.servers[0]], "job");
    }
}

#[test]
fn a_majority_wins_and_a_minority_is_rolled_back() {
    let quorum = Quorum::start(5);
    let client = open(quorum.url());
    occupy(&quorum.servers[..2], "won");
    take(&client, "won").release().unwrap();
    await_gone(&quorum.servers[2..], "won");
    assert!(quorum.servers[..2].iter().all(|server| server.exists("won")));

    occupy(&quorum.servers[..3], "missed");
    assert_busy(&client, "missed");
    await_gone(&quorum.servers[3..], "missed");
}

#[test]
fn half_is_not_a_majority() {
    let quorum = Quorum::start(4);
    occupy(&quorum.servers[..2], "job");
    assert_busy(&open(quorum.url()), "job");
}

#[test]
fn busy_is_told_apart_from_too_few_answers() {
    let quorum = Quorum::start(5);
    let client = open(quorum.url() + "?timeout=500ms");
    occupy(&quorum.servers, "held");
    quorum.servers[0].kill();
    quorum.servers[1].kill();
    assert_busy(&client, "held");
    quorum.servers[2].freeze();
    unavailable(&client, "held");
    unavailable(&client, "free");
    await_gone(&quorum.servers[3..], "free");
}

#[test]
fn a_lock_is_lost_with_its_majority_but_not_with_silence() {
    let quorum = Quorum::start(3);
    let lock = take(&open(quorum.url() + "?timeout=500ms"), "job");
    await_everywhere(&quorum.servers, "job");
    quorum.servers[0].run(("DEL", "job"));
    lock.extend(LONG).unwrap();

    quorum.servers[1].freeze();
    fails(lock.extend(LONG * 2), ErrorKind::Unavailable);
    assert!(lock.valid().is_ok() && lock.remaining() < LONG);
    quorum.servers[1].thaw();

    quorum.servers[1].run(("DEL", "job"));
    fails(lock.extend(LONG), ErrorKind::Lost);
    fails(lock.valid(), ErrorKind::Lost);
}

#[test]
fn the_time_spent_voting_counts_against_the_ttl() {
    let quorum = Quorum::start(3);
    let (proxies, client) = behind_proxies(&quorum, "");
    take(&client, "warm").release().unwrap();
    let delay = SECOND / 10;
    proxies[1..].iter().for_each(|proxy| proxy.delay(delay));
    assert!(take(&client, "job").remaining() < LONG - LONG / 100 - delay * 2);
    assert!(client.acquire("brief", delay, ONCE).is_err());
}

#[test]
fn a_late_grant_on_a_slow_server_is_cleaned_up() {
    let quorum = Quorum::start(3);
    let (proxies, client) = behind_proxies(&quorum, "");
    let warm = take(&client, "warm");
    await_everywhere(&quorum.servers, "warm");
    warm.release().unwrap();
    let slow = &quorum.servers[2];
    await_gone([slow], "warm");

    occupy(&quorum.servers[..2], "refused");
    for name in ["released", "refused"] {
        let writes = || slow.info("rdb_changes_since_last_save");
        let (before, request) = (writes(), proxies[2].hold_request(name));
        assert_eq!(client.acquire(name, LONG, ONCE).is_ok(), name == "released");
        request.deliver();
        eventually("the slow server has granted it", || writes() != before);
        await_gone([slow], name);
    }
}

#[test]
fn a_silent_server_costs_no_wait_and_no_pile_of_sockets() {
    let quorum = Quorum::start(5);
    let timeout = SECOND * 120;
    let (proxies, client) = behind_proxies(&quorum, &format!("?timeout={}s", timeout.as_secs()));
    take(&client, "warm").release().unwrap();
    quorum.servers[0].freeze();
    let cycles = (0..300).map(|number| {
        let start = Instant::now();
        take(&client, format!("job:{number}")).release().unwrap();
        start.elapsed()
    });
    // The shortest wait for a server is 50 ms, and a busy machine does not slow every cycle.
    let cycles: Vec<_> = cycles.collect();
    assert!(cycles.iter().all(|&cycle| cycle < timeout), "{cycles:?}");
    assert!(cycles.iter().any(|&cycle| cycle < SECOND / 20), "{cycles:?}");
    assert!(proxies[0].accepted() <= 2, "{} connections", proxies[0].accepted());

    quorum.servers[0].thaw();
    eventually("the server is used again, and holds nothing else", || {
        client.acquire("after", LONG, ONCE).is_ok_and(|_lock| quorum.servers[0].keys() == ["after"])
    });
}

#[test]
fn split_votes_resolve() {
    let quorum = Quorum::start(3);
    let inside = AtomicBool::new(false);
    thread::scope(|scope| {
        for nearest in 0..3 {
            // Each client reaches another server first, so the votes split three ways.
            let (proxies, client) = behind_proxies(&quorum, "");
            for (index, proxy) in proxies.iter().enumerate() {
                proxy.delay(SECOND / 200 * u32::from(index != nearest));
            }
            let inside = &inside;
            scope.spawn(move || {
                let _proxies = proxies;
                for _ in 0..10 {
                    let lock = client.acquire("job", LONG, PATIENCE).unwrap();
                    assert!(!inside.swap(true, SeqCst));
                    thread::sleep(SECOND / 500);
                    inside.store(false, SeqCst);
                    lock.release().unwrap();
                }
                await_quiet(&_proxies);
            });
        }
    });
}

/// Lets the last releases through, before the proxies go.
fn await_quiet(proxies: &[Proxy]) {
    eventually("the client has gone quiet", || {
        let requests = || proxies.iter().map(Proxy::requests).sum::<usize>();
        let before = requests();
        thread::sleep(SECOND / 10);
        requests() == before
    });
}

#[test]
fn fences_rise_across_changing_majorities() {
    let quorum = Quorum::start(3);
    let client = open(quorum.url());
    let mut last = next_fence(&client, "job");
    for round in 0..6 {
        // One voter's clock is far ahead; in the next round, that one does not vote.
        let (absent, ahead) = (round % 3, &quorum.servers[(round + 1) % 3]);
        await_gone(&quorum.servers, "job");
        eventually("the server has a fence", || !ahead.keys().is_empty());
        occupy(&quorum.servers[absent..=absent], "job");
        if round % 2 == 0 {
            ahead.run(("SET", side_key(ahead, "fence"), last + 3_600_000_000, "KEEPTTL"));
        }
        let fence = next_fence(&client, "job");
        assert!(fence > last, "round {round}: {fence} after {last}");
        last = fence;
        quorum.servers[absent].run(("DEL", "job"));
    }
}

#[test]
fn a_waiter_gives_back_a_grant_that_comes_after_its_vote_was_lost() {
    let quorum = Quorum::start(3);
    let (proxies, client) = behind_proxies(&quorum, "?timeout=20s");
    let lock = take(&client, "job");
    await_everywhere(&quorum.servers, "job");
    let first = queue_for(&client, "job");
    // Only the first waiter asks again on a timer, and it no longer gets the third server.
    let third = &quorum.servers[2];
    let late = proxies[2].hold_request("second");
    let second = thread::scope(|scope| {
        let options = Options::new().token("second");
        let client = &client;
        let second = scope.spawn(move || client.acquire_with("job", LONG, LONG, &options));
        eventually("both have queued", || client.inspect("job").unwrap().waiters == 2);
        third.run("FLUSHALL");
        third.run(("CONFIG", "RESETSTAT"));
        late.deliver();
        eventually("the grant is given back", || {
            third.info("cmdstat_set").is_some()
                && third.get("job").is_none_or(|value| value != b"second")
        });
        lock.release().unwrap();
        first.join().unwrap().unwrap().release().unwrap();
        second.join().unwrap()
    });
    second.unwrap().release().unwrap();
}

#[test]
fn a_distant_server_gets_to_decide_a_split_vote() {
    let quorum = Quorum::start(3);
    let (proxies, client) = behind_proxies(&quorum, "");
    proxies[2].delay(SECOND / 20);
    occupy(&quorum.servers[1..2], "job");
    client.acquire("job", LONG, PATIENCE).unwrap().release().unwrap();
}

#[test]
fn an_adopter_releases_on_a_server_that_was_slow_to_answer_it() {
    let quorum = Quorum::start(3);
    let lock = take(&open(quorum.url()), "job");
    await_everywhere(&quorum.servers, "job");
    let (proxies, client) = behind_proxies(&quorum, "");
    proxies[2].delay(SECOND / 10);
    client.adopt("job", lock.token(), &Options::new()).unwrap().release().unwrap();
    await_gone(&quorum.servers, "job");
}
