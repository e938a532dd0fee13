//! Set pieces for the rules: owners, handles, and work that must be done together.

use super::*;
use crate::executor::one_in;

pub async fn callers_without_channels_are_served_at_once() {
    let deployment = near(any_ordered_kind(), "");
    (0..deployment.servers).for_each(|node| server(node, |server| server.denies_channels = true));
    let client = deployment.client();
    let caller = async |client: Client| {
        let held = must(client.acquire(&Ask::new("a", ms(10_000), ms(6000)))).await;
        sleep(ms(1)).await;
        must(held.release()).await;
    };
    in_time(ms(1000), "serving 32 callers", join_all((0..32).map(|_| client.spawn(caller)))).await;
}

pub async fn waiters_give_up_together_after_a_minute() {
    let deployment = near(Kind::Single, "");
    let (_held, client) = (take(&deployment.client(), "a").await, deployment.client());
    let waiter = async |client: Client| {
        must_fail(ErrorKind::Unavailable, client.acquire(&Ask::new("a", LONG, FOREVER))).await;
        now()
    };
    let waiters = join_all((0..pick(&[3, 40, 400])).map(|_| client.spawn(waiter)));
    sleep(about(500, 5000)).await;
    fault!("s0 dies");
    world(|world| world.crash(0));
    let died = now();
    let ends = in_time(ms(63_000), "giving up", waiters).await;
    let first = ends.into_iter().flatten().min().unwrap_or(died) - died;
    ensure!(first > ms(59_000), Promise::Answer, "a waiter gave up after only {first:.1?}");
}

pub async fn an_owner_starts_afresh_after_a_loss() {
    let client = near(any_kind(), "").client();
    let ask = Ask { owner: Some("worker".into()), ..Ask::new("job", ms(200), ms(0)) };
    let mut handles: Vec<Held> = Vec::new();
    for _ in 0..6 {
        let held = must(client.acquire(&ask)).await;
        for old in &handles {
            must_fail(ErrorKind::Lost, old.check()).await;
        }
        handles.push(held);
        sleep(ms(500)).await;
    }
}

pub async fn a_re_entry_beside_a_shortening_succeeds() {
    let client = near(Kind::Single, "").client();
    let ask = Ask { owner: Some("worker".into()), ..Ask::new("job", LONG, ms(0)) };
    let outer = must(client.acquire(&ask)).await;
    // The first loads the script.
    must(outer.extend(ms(30_000))).await;
    drop(must(client.acquire(&ask)).await);
    futures_util::future::join(must(outer.extend(ms(10_000))), must(client.acquire(&ask))).await;
}

pub async fn a_lost_handle_spares_its_adopter() {
    let deployment = near(any_kind(), "");
    let first = must(deployment.client().acquire(&Ask::new("a", ms(300), ms(0)))).await;
    first.detach();
    let adopted = must(deployment.client().adopt(&first, false)).await;
    must(adopted.extend(ms(30_000))).await;
    sleep(ms(500)).await;
    must_fail(ErrorKind::Lost, first.release()).await;
    drop(first);
    sleep(ms(500)).await;
    must_fail(ErrorKind::Busy, deployment.client().acquire(&Ask::new("a", LONG, ms(0)))).await;
    must(adopted.check()).await;
}

pub async fn an_owners_waiters_enter_together() {
    let deployment = near(any_kind(), "");
    let (held, client) = (take(&deployment.client(), "a").await, deployment.client());
    let waiter = async |client: Client| {
        sleep(about(0, 50)).await;
        must(client.acquire(&Ask { owner: Some("me".into()), ..Ask::new("a", LONG, ms(5000)) }))
            .await
    };
    let waiters = join_all((0..fastrand::u32(2..6)).map(|_| client.spawn(waiter)));
    sleep(ms(200)).await;
    must(held.release()).await;
    for held in in_time(ms(100), "entering", waiters).await.into_iter().flatten() {
        must(held.release()).await;
    }
    in_time(ms(100), "the next acquire", cycle(&client, &Ask::new("a", LONG, LONG))).await;
}

pub async fn many_names_take_few_round_trips() {
    let (deployment, round_trip) = (Deployment::new(any_kind(), ms(12), ""), ms(27));
    let (client, other) = (warm(deployment.client()).await, deployment.client());
    let names = Vec::from_iter((0..pick(&[100, 100, 1000])).map(|n| format!("n{n}")));
    let ask = Ask { names, fence: one_in(2), ..Ask::new("", LONG, pick(&[ms(0), ms(100)])) };
    let held = in_time(20 * round_trip, "acquiring", must(client.acquire(&ask))).await;
    in_time(10 * round_trip, "extending", must(held.extend(LONG))).await;
    in_time(10 * round_trip, "releasing", must(held.release())).await;

    let obstacle = take(&other, &pick(&ask.names)).await;
    must_fail(ErrorKind::Busy, client.acquire(&ask)).await;
    must(obstacle.release()).await;
    sleep(5 * round_trip).await;
    drop(must(other.acquire(&Ask { wait: ms(0), ..ask.clone() })).await);
    sleep(10 * round_trip).await;
    cycle(&client, &Ask { wait: ms(0), ..ask }).await;
}

/// A control of the model, on which the cases of overload rest.
pub async fn a_slow_server_takes_requests_in_order_of_arrival() {
    let deployment = near(Kind::Single, "");
    let clients = clients(&deployment, 4).await;
    deployment.limit_speed(100);
    let began = now();
    let caller = async |place: u32| {
        sleep(ms(2) * place).await;
        let held = take(&pick(&clients), &format!("n{place}")).await;
        let (took, due) = (now() - began, ms(10) * (place + 1));
        let is_on_time = (due..due + ms(5)).contains(&took);
        ensure!(is_on_time, Promise::Answer, "request {place} is answered after {took:.1?}");
        held
    };
    join_all((0..20).map(caller)).await;
}

pub async fn a_frozen_minority_costs_little() {
    let deployment = near(Kind::Quorum(pick(&[3, 5])), "");
    let ask = Ask { fence: one_in(2), ..Ask::new("a", ms(5000), pick(&[ms(0), LONG])) };
    let script = async || {
        let client = deployment.client();
        cycle(&client, &ask).await;
        client.exit().await;
    };
    let began = now();
    script().await;
    let healthy = now() - began;
    sleep(ms(100)).await;
    deployment.freeze(deployment.any_server(), ms(10_000));
    in_time(healthy + ms(100), "a short process", script()).await;
}
