//! Set pieces for routing: proxies, stale connections and layouts, and passwords.

use super::*;
use crate::executor::one_in;
use crate::network::Mishap;

const TIMEOUT: Duration = ms(2000);

fn proxy_fails_next(late: Duration) {
    world(|world| world.next_mishap = Some((Mishap::ProxyError, late)));
}

async fn expect_held(deployment: &Deployment, name: &str) {
    must_fail(ErrorKind::Busy, deployment.client().acquire(&Ask::new(name, LONG, ms(0)))).await;
}

/// The ledger does the checking.
pub async fn a_proxys_error_leaves_a_shortening_in_doubt() {
    let deployment = near(Kind::Single, "");
    let held = take(&deployment.client(), "a").await;
    must(held.extend(ms(30_000))).await;
    proxy_fails_next(about(100, 900));
    let _ = held.extend(ms(1000)).await;
    let _ = held.extend(ms(30_000)).await;
    cycle(&deployment.client(), &Ask::new("a", LONG, FOREVER)).await;
}

pub async fn a_proxys_error_leaves_no_lock_and_ends_no_wait() {
    let deployment = near(Kind::Single, "");
    let (client, other) = (warm(deployment.client()).await, deployment.client());
    proxy_fails_next(about(10, 1500));
    drop(client.acquire(&Ask::new("a", LONG, ms(0))).await);
    sleep(2 * TIMEOUT).await;
    let held = take(&other, "a").await;

    let waiter = client.spawn(async |client| cycle(&client, &Ask::new("a", LONG, LONG)).await);
    for _ in 0..20 {
        sleep(about(50, 300)).await;
        proxy_fails_next(about(10, 100));
    }
    sleep(ms(500)).await;
    must(held.release()).await;
    in_time(ms(500), "the wait", waiter).await;
}

/// A grant comes too late to use. Its id is given up, and a late request queues it again.
pub async fn a_given_up_id_is_not_handed_the_lock() {
    let deployment = near(Kind::Single, "timeout=6s");
    let (client, other) = (warm(deployment.client()).await, warm(deployment.client()).await);
    let (first, ask) = (take(&other, "a").await, Ask::new("a", ms(1000), LONG));
    let waiter =
        client.spawn(async move |client| must(must(client.acquire(&ask)).await.check()).await);
    sleep(ms(400)).await;
    world(|world| world.cuts.insert((client.pid, 0), [ms(0), now() + ms(20)]));
    must(first.release()).await;
    world(|world| world.next_mishap = Some((Mishap::SlowReply, ms(1600))));
    sleep(ms(1100)).await;
    let sibling = client.spawn(async |client| {
        let held = take(&client, "a").await;
        sleep(ms(350)).await;
        must(held.release()).await;
    });
    sleep(ms(300)).await;
    world(|world| world.next_mishap = Some((Mishap::LateRequest, ms(300))));
    futures_util::future::join(sibling, waiter).await;
}

pub async fn a_deposed_master_is_not_believed() {
    let deployment = near(Kind::Sentinel, "");
    let (holder, old_client) = (deployment.client(), warm(deployment.client()).await);
    let before = take(&holder, "a").await;
    let switching = deployment.switch_over((0, 1), !one_in(3), about(1000, 8000));
    let meanwhile = async {
        // One that is told of the new master some other way.
        let _held = take(&Client::open("s1:6379"), "b").await;
        for client in [old_client, deployment.client()] {
            // Unavailable will do, and the ledger judges a grant.
            let _ = client.acquire(&Ask::new("b", LONG, ms(0))).await;
        }
        let is_lost = before.check().await.is_err_and(|error| error.kind() == ErrorKind::Lost);
        ensure!(!is_lost, Promise::Answer, "a lock that is held is called lost");
    };
    futures_util::future::join(switching, meanwhile).await;
    sleep(ms(1000)).await;
    must(before.release()).await;
}

pub async fn a_cluster_that_is_down_but_allows_reads_is_ridden_out() {
    let deployment = near(Kind::Cluster, "");
    let holder = deployment.client();
    let (awaited, released) = (take(&holder, "a").await, take(&holder, "b").await);
    let ask = Ask::new("a", LONG, ms(15_000));
    let waiter = deployment.client().spawn(async move |client| cycle(&client, &ask).await);
    let set_down = |down: bool| {
        for node in 0..deployment.servers {
            server(node, |s| s.cluster.iter_mut().for_each(|view| view.reads_only = down));
        }
    };
    sleep(about(10, 500)).await;
    fault!("the Cluster is down for a second");
    set_down(true);
    let outage = async {
        sleep(ms(1000)).await;
        set_down(false);
    };
    futures_util::future::join(must(released.release()), outage).await;
    must(awaited.release()).await;
    in_time(ms(300), "the wait", waiter).await;
}

pub async fn a_forgotten_connection_is_replaced() {
    let kind = any_kind();
    let deployment =
        near(kind, if kind == Kind::Sentinel && one_in(2) { "replicas=1" } else { "" });
    let (client, other) = (warm(deployment.client()).await, deployment.client());
    let forget = async || {
        sleep(about(1000, 10_000)).await;
        fault!("a NAT forgets the connections of c{}", client.pid);
        world(|world| world.forget(client.pid));
    };
    forget().await;
    let held = must(client.acquire(&Ask::new("a", LONG, pick(&[ms(0), ms(10_000)])))).await;
    forget().await;
    must(held.release()).await;

    // Its subscription too, which the server goes on seeing.
    for round in 0..2 {
        let held = must(other.acquire(&Ask::new("a", LONG, LONG))).await;
        let waiter = client.spawn(async |client| cycle(&client, &Ask::new("a", LONG, LONG)).await);
        sleep(ms(8000) + about(0, 250)).await;
        must(held.release()).await;
        in_time(ms(30), &format!("hand-over {round}"), waiter).await;
        forget().await;
    }
}

pub async fn slow_sentinels_are_heard() {
    let deployment = near(Kind::Sentinel, "");
    world(|world| world.machines[2..].iter_mut().for_each(|sentinel| sentinel.latency = ms(155)));
    let client = warm(deployment.client()).await;
    deployment.fail_over((0, 1), true).await;
    in_time(ms(3000), "finding the new master", cycle(&client, &Ask::new("a", LONG, LONG))).await;
}

pub async fn a_switch_over_behind_a_proxy_is_ridden_out() {
    let deployment = near(Kind::Proxied, "");
    let client = warm(deployment.client()).await;
    let held = take(&client, "a").await;
    let switching = deployment.switch_over((0, 1), false, about(10, 1000));
    let (ask, release) = (Ask::new("b", LONG, ms(0)), must(held.release()));
    futures_util::future::join3(switching, cycle(&client, &ask), release).await;
    take(&deployment.client(), "a").await;
}

pub async fn a_shortage_of_connections_fails_no_call() {
    let deployment = near(Kind::Sentinel, pick(&["", "replicas=1"]));
    let client = warm(deployment.client()).await;
    fault!("no more connections can be made");
    let at_server = one_in(2);
    world(|world| match at_server {
        true => world.machines[0].max_clients = Some(world.machines[0].clients),
        false => world.out_of_descriptors = true,
    });
    let caller = |number: u32| {
        client.spawn(async move |client| {
            for _ in 0..3 {
                cycle(&client, &Ask::new(&format!("n{}", number % 8), LONG, LONG)).await;
            }
        })
    };
    in_time(ms(5000), "96 acquires", join_all((0..32).map(caller))).await;
}

pub async fn a_lock_survives_a_new_password() {
    let deployment = near(pick(&[Kind::Single, Kind::Quorum(3)]), "password_file=/secret");
    let accept = |passwords: &[u32]| {
        let passwords = Vec::from_iter(passwords.iter().map(|n| format!("p{n}").as_bytes().into()));
        (0..deployment.servers).for_each(|node| server(node, |s| s.passwords = passwords.clone()));
    };
    let write =
        |password: u32| world(|world| world.password_file = format!("p{password}\n").into());
    accept(&[0]);
    write(0);
    let ask = Ask { renew: true, ..Ask::new("a", ms(3000), LONG) };
    let held = must(deployment.client().acquire(&ask)).await;
    let waiter = deployment.client().spawn(async move |client| cycle(&client, &ask).await);
    for old in 0..3 {
        sleep(about(500, 3000)).await;
        fault!("password {old} is replaced");
        accept(&[old, old + 1]);
        write(old + 1);
        sleep(about(0, 2000)).await;
        accept(&[old + 1]);
        if one_in(2) {
            world(|world| world.close_all(|_| true));
        }
    }
    sleep(ms(4000)).await;
    expect_held(&deployment, "a").await;
    must(held.release()).await;
    in_time(ms(300), "the wait", waiter).await;
}
