//! Shared holds, semaphores, several names and re-entry.

use crate::*;

fn shared() -> Options {
    Options::new().shared()
}

#[test]
fn readers_behind_a_writer_that_gives_up_go_in() {
    let (_server, client) = start();
    let _reader = take_with(&client, "a", &shared()).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| busy(client.acquire("a", LONG, ms(1500))));
        eventually("the writer waits", || client.inspect("a").unwrap().waiters == 1);
        client.acquire_with("a", LONG, LONG, &shared()).unwrap().release().unwrap();
    });
}

#[test]
fn opposite_orders_do_not_deadlock() {
    let (_server, client) = start();
    thread::scope(|scope| {
        for (first, second) in [("a", "b"), ("b", "a"), ("b", "c"), ("c", "a")] {
            let (client, options) = (&client, Options::new().also(second));
            scope.spawn(move || {
                (0..25).for_each(|_| {
                    client.acquire_with(first, LONG, LONG, &options).unwrap().release().unwrap()
                })
            });
        }
    });
}

#[test]
fn an_earlier_name_is_valid_on_return_after_a_wait_longer_than_its_ttl() {
    let (server, client) = start();
    client.acquire("b", ms(2500), NO_WAIT).unwrap().detach();
    let lock = client.acquire_with("a", ms(1500), LONG, &Options::new().also("b")).unwrap();
    lock.check().unwrap();
    expires(&server, "a");
}

#[test]
fn each_of_several_names_is_adopted_by_itself() {
    for options in [Options::new(), Options::new().shared()] {
        let (server, client) = start();
        let lock = take_with(&client, "b", &options.also("a").fence()).unwrap();
        lock.detach();
        let adopt = |name| client.adopt(name, lock.token(), &Options::new()).unwrap();
        assert_eq!(adopt("b").fence(), None);
        assert!(server.exists("a") && !server.exists("b"));
        adopt("a").release().unwrap();
        assert!(!server.exists("a"));
    }
}

#[test]
fn each_handle_of_an_owner_decides_only_its_own_renewal() {
    let (_server, client) = start();
    let (me, ttl) = (Options::new().owner("me"), ms(1500));
    let enter = |name, options: Options| client.acquire_with(name, ttl, NO_WAIT, &options).unwrap();
    let (renewed, expiring) = (enter("a", me.clone().renew()), enter("b", me.clone()));
    enter("a", me.clone()).detach();
    enter("b", me.clone().renew()).release().unwrap();
    eventually("the one expires", || expiring.valid().is_err());
    eventually("the other is renewed on", || client.counters().renewed >= 4);
    renewed.release().unwrap();
}

#[test]
fn a_re_entered_lock_stays_for_as_long_as_one_handle_is_detached() {
    let (server, client) = start();
    let enter =
        |name| [(); 2].map(|()| take_with(&client, name, &Options::new().owner("me")).unwrap());
    let [outer, inner] = enter("kept");
    outer.detach();
    drop(outer);
    inner.release().unwrap();
    drop(inner);

    let [outer, inner] = enter("freed");
    inner.detach();
    inner.release().unwrap();
    drop(outer);
    assert_eq!(server.keys(), ["kept"]);
}

#[test]
fn an_acquire_that_nobody_drives_renews_no_name_long_past_its_wait() {
    let (server, _proxy, client) = start_proxied("2s");
    let _b = take(&client, "b").unwrap();
    let mut parked =
        client.start_acquire("a", ms(1000), ms(2000), &Options::new().also("b")).unwrap();
    drive(&mut parked, &client, "b", 1);
    expires(&server, "a");
}

#[test]
fn a_cancelled_acquire_frees_a_name_whose_released_handle_is_still_around() {
    let (server, client) = start();
    let me = Options::new().owner("me");
    let (outer, _b) = (take_with(&client, "a", &me).unwrap(), take(&client, "b").unwrap());
    let parked = park(&client, "b", &me.also("a"));
    outer.release().unwrap();
    assert!(server.exists("a"));
    drop(parked);
    eventually("it is freed", || !server.exists("a"));
}

#[test]
fn an_owner_with_two_shares_re_enters_whichever_is_left() {
    for first_to_go in 0..2 {
        let (_server, client) = start();
        let me = Options::new().owner("me").shared();
        let writer = take(&client, "a").unwrap();
        let parked = [(); 2].map(|()| park(&client, "a", &me));
        writer.release().unwrap();
        let mut shares = Vec::from(parked.map(|mut call| call.wait(LONG).unwrap().unwrap()));
        drop(shares.remove(first_to_go));
        let writer = enqueue(&client, "a", Options::new());
        assert_eq!(take_with(&client, "a", &me).unwrap().token(), shares[0].token());
        drop(shares);
        drop(outcome(writer));
    }
}

#[test]
fn two_waiters_of_one_owner_enter_together() {
    let (_server, client) = start();
    let holder = take(&client, "a").unwrap();
    let first = enqueue(&client, "a", Options::new().owner("me"));
    let mut second = client.start_acquire("a", LONG, LONG, &Options::new().owner("me")).unwrap();
    assert!(second.wait(ms(50)).unwrap().is_none());
    holder.release().unwrap();
    let first = outcome(first);
    assert_eq!(second.wait(LONG / 2).unwrap().unwrap().token(), first.token());
}
