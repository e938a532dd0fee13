//! Renewal, and the notice of loss.

use std::mem::ManuallyDrop;
use std::sync::mpsc::TryRecvError;
use std::time::Instant;

use redlock::ErrorKind::Lost;
use testkit::{PATIENCE, Then};

use crate::*;

/// Short enough to pass several times, and long enough for a busy machine.
const TTL: Duration = Duration::from_millis(1500);

fn renewed(client: &Client, name: &str, options: Options) -> Lock {
    client.acquire_with(name, TTL, NO_WAIT, &options.renew()).unwrap()
}

#[test]
fn every_kind_is_renewed_until_release() {
    let (server, client) = start();
    let options = [Options::new().also("x"), Options::new().token("1"), Options::new().shared()];
    let locks: Vec<_> = ["a", "b", "c"]
        .iter()
        .zip(options)
        .map(|(name, options)| renewed(&client, name, options))
        .collect();
    eventually("more than a ttl of renewals", || client.counters().renewed >= 16);
    for lock in locks {
        let lost = lock.lost();
        lock.release().unwrap();
        assert_eq!(lost.try_recv().unwrap_err(), TryRecvError::Disconnected);
    }
    assert!(server.keys().is_empty());
}

#[test]
fn renewal_rides_out_a_lost_request_and_a_reconnect() {
    let (_server, proxy, client) = start_proxied("20s");
    let lock = client.acquire_with("the-name", TTL * 2, NO_WAIT, &Options::new().renew()).unwrap();
    proxy.drop_request("the-name", Then::Silence);
    eventually("a renewal after the lost one", || client.counters().renewed >= 1);
    proxy.cut();
    eventually("more than a ttl of renewals", || client.counters().renewed >= 3);
    assert_eq!((proxy.pending_faults(), client.counters().lost), (0, 0));
    lock.release().unwrap();
}

#[test]
fn a_holder_that_is_cut_off_hears_before_anyone_else_acquires() {
    let (server, proxy, client) = start_proxied("20s");
    let lock = client.acquire_with("a", TTL * 2, NO_WAIT, &Options::new().renew()).unwrap();
    let lost = lock.lost();
    proxy.partition();
    let next = open(server.url()).acquire("a", LONG, LONG).unwrap();
    fails::<()>(Err(lost.try_recv().unwrap()), Lost, "is not held");
    proxy.heal();
    fails(lock.release(), Lost, "is not held");
    next.check().unwrap();
    assert_eq!(client.counters().lost, 1);
}

#[test]
fn every_mix_of_options_reports_its_expiry_and_leaves_the_client_working() {
    let (server, client) = start();
    let choices: [fn(Options, &str) -> Options; 5] = [
        |options, name| options.also(format!("{name}b")).also(format!("{name}c")),
        |options, _| options.max_hold(TTL + ms(500)),
        |options, _| options.owner("me"),
        |options, _| options.shared(),
        |options, _| options.fence(),
    ];
    let locks = (0..64).map(|mix| {
        let (name, chosen) = (mix.to_string(), (0..5).filter(|bit| mix >> bit & 1 == 1));
        let options = chosen.fold(Options::new(), |options, bit| choices[bit](options, &name));
        let lock = client.acquire_with(&name, TTL, NO_WAIT, &options).unwrap();
        if mix >= 32 {
            lock.detach();
        }
        // A deadlock must fail this test, not hang it in a lock's drop.
        (lock.lost(), ManuallyDrop::new(lock))
    });
    for (lost, lock) in locks.collect::<Vec<_>>() {
        assert_eq!(lost.recv_timeout(PATIENCE).unwrap().kind(), Lost);
        drop(ManuallyDrop::into_inner(lock));
    }
    eventually("only fences are left", || server.keys().iter().all(|key| key.contains(":fence:")));
    take(&client, "a").unwrap().release().unwrap();
}

#[test]
fn max_hold_ends_renewal() {
    let (server, client) = start();
    let started = Instant::now();
    let lock = renewed(&client, "a", Options::new().max_hold(ms(2500)));
    let limit = Instant::now() + ms(2500);
    eventually("the lease ends", || {
        let (now, left) = (Instant::now(), lock.remaining());
        assert!(left.is_zero() || now + left <= limit);
        left.is_zero()
    });
    assert!(started.elapsed() > ms(2400));
    expires(&server, "a");
}

#[test]
fn renewal_resumes_when_a_lock_that_was_to_outlast_max_hold_is_shortened() {
    let (_server, client) = start();
    let lock = renewed(&client, "a", Options::new().max_hold(ms(8000)));
    lock.extend(ms(8500)).unwrap();
    eventually("a renewal finds nothing to do", || lock.remaining() < ms(5200));
    let before = client.counters().renewed;
    lock.extend(TTL).unwrap();
    eventually("it is renewed again", || client.counters().renewed > before);
}

#[test]
fn no_renewal_outlives_a_release_that_races_it() {
    let (server, client) = start();
    for round in 0..100 {
        // A ttl this short may also be lost; either way it must end.
        if let Ok(lock) = client.acquire_with("a", ms(15), LONG, &Options::new().renew()) {
            thread::sleep(Duration::from_micros(round * 80));
            drop(lock);
        }
    }
    eventually("nothing is left", || server.keys().is_empty());
}
