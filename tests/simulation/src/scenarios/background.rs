//! `release=background`: a release that returns once its request is sent.

use super::*;
use crate::ledger::Mode;
use crate::network::Mishap;

/// One way.
const LATENCY: Duration = ms(5);

fn each_kind(options: &str) -> Deployment {
    let kind = in_turn(&[Kind::Single, Kind::Sentinel, Kind::Cluster, Kind::Quorum(3)]);
    Deployment::new(kind, LATENCY, &format!("release=background{options}"))
}

fn each_ask() -> Ask {
    let plain = Ask::new("a", LONG, ms(0));
    in_turn(&[
        plain.clone(),
        Ask { token: Some("1".into()), ..plain.clone() },
        Ask { mode: Mode::Shared, ..plain.clone() },
        Ask { names: vec!["a".into(), "d".into()], ..plain },
    ])
}

/// A hold whose release is not the client's first.
async fn warm_hold(client: &Client, ask: &Ask) -> Held {
    cycle(client, ask).await;
    sleep(ms(100)).await;
    must(client.acquire(ask)).await
}

fn forget_scripts(deployment: &Deployment) {
    fault!("the servers forget their scripts");
    (0..deployment.servers).for_each(|node| server(node, |server| server.scripts.clear()));
}

pub async fn a_release_waits_for_no_reply() {
    let (deployment, ask) = (each_kind(""), each_ask());
    let client = deployment.client();
    let held = match in_turn(&[true, false]) {
        true => warm_hold(&client, &ask).await,
        false => must(client.acquire(&ask)).await,
    };
    let before = requests();
    in_time(ms(1), "the release", must(held.release())).await;
    // Nothing more of the process runs.
    client.kill();
    sleep(ms(100)).await;
    let each = (requests() - before) / deployment.voters() as u64;
    // Under Sentinel, each is followed by one for the server's role.
    ensure!(each <= 2 * ask.names.len() as u64, Promise::Cost, "it took {each} requests");
    take(&deployment.client(), "a").await;
}

pub async fn a_waiter_is_woken_although_the_releaser_blocks() {
    let deployment = each_kind("");
    let (client, other) = (deployment.client(), deployment.client());
    subscribe(&other, &client).await;
    let held = warm_hold(&client, &Ask::new("a", LONG, ms(0))).await;
    let waiter = other.spawn(async |it| must(it.acquire(&Ask::new("a", LONG, LONG))).await);
    // So long that the waiter rests, and would not ask again for a while.
    sleep(ms(2400)).await;
    must(held.release()).await;
    client.freeze(ms(5000));
    in_time(LATENCY * 6, "the waiter's turn", waiter).await;
}

pub async fn a_client_never_finds_the_lock_that_it_released() {
    let (deployment, ask) = (each_kind(""), each_ask());
    let client = deployment.client();
    let held = warm_hold(&client, &ask).await;
    // Either way the release needs a second request, which the next call would overtake.
    match in_turn(&[None, Some(Mishap::ProxyError)]) {
        None => forget_scripts(&deployment),
        Some(mishap) => world(|world| world.next_mishap = Some((mishap, ms(500)))),
    }
    must(held.release()).await;
    match in_turn(&["acquire", "inspect", "adopt"]) {
        "acquire" => must(take(&client, "a").await.release()).await,
        "inspect" => {
            let is_free = must(client.inspect("a")).await.holders.is_empty();
            ensure!(is_free, Promise::Answer, "inspection shows the released lock");
        }
        _ => must_fail(ErrorKind::Lost, client.adopt(&held, false)).await,
    }
}

pub async fn an_acquire_on_another_connection_does_not_overtake() {
    let kind = in_turn(&[Kind::Sentinel, Kind::Cluster]);
    let client = Deployment::new(kind, LATENCY, "release=background&replicas=1").client();
    let held = warm_hold(&client, &Ask::new("a", LONG, ms(0))).await;
    let delay = in_turn(&[ms(100), client.timeout * 3 / 4]);
    world(|world| world.next_mishap = Some((Mishap::SlowRequest, delay)));
    must(held.release()).await;
    take(&client, "a").await;
}

pub async fn a_lock_that_was_gone_is_counted_and_its_successor_spared() {
    let (deployment, ask) = (each_kind(""), Ask { names: vec!["a".into()], ..each_ask() });
    let (client, other) = (deployment.client(), deployment.client());
    let held = warm_hold(&client, &ask).await;
    must(other.force_release("a", client.pid)).await;
    let next = must(other.acquire(&ask)).await;
    must(held.release()).await;
    sleep(ms(100)).await;
    let lost = client.counters().lost;
    ensure!(lost == 1, Promise::Answer, "{lost} losses are counted");
    must(next.check()).await;
}

pub async fn a_lease_that_ran_out_is_reported_by_its_release() {
    let client = each_kind("").client();
    let held = must(client.acquire(&Ask::new("a", ms(500), ms(0)))).await;
    sleep(ms(600)).await;
    must_fail(ErrorKind::Lost, held.release()).await;
    sleep(ms(100)).await;
    let lost = client.counters().lost;
    ensure!(lost == 1, Promise::Answer, "{lost} losses are counted");
}

pub async fn a_release_that_finds_redis_away_is_counted_and_made_up_for() {
    let deployment = near(Kind::Single, "release=background&timeout=500ms");
    let client = deployment.client();
    let held = warm_hold(&client, &Ask::new("a", LONG, ms(0))).await;
    let release = async {
        sleep(ms(50)).await;
        in_time(ms(10), "the release", must(held.release())).await;
    };
    futures_util::future::join(deployment.restart(0, true, ms(1000)), release).await;
    sleep(ms(500)).await;
    let errors = client.counters().errors;
    ensure!(errors == 1, Promise::Answer, "{errors} errors are counted");
    take(&deployment.client(), "a").await;
}

pub async fn closing_finishes_a_release_that_must_be_repeated() {
    let (deployment, ask) = (each_kind(""), each_ask());
    let client = deployment.client();
    let held = warm_hold(&client, &ask).await;
    forget_scripts(&deployment);
    must(held.release()).await;
    client.exit().await;
    client.kill();
    take(&deployment.client(), "a").await;
}
