//! Set pieces for contention: the time between holders, and what a crowd costs.

use std::cell::Cell;
use std::rc::Rc;

use futures_util::future::join;

use super::*;
use crate::executor::one_in;
use crate::ledger::Mode;
use crate::poller;

/// Each caller takes `a` until `end`. Says how many turns there were.
async fn contend(callers: &[Client], hold: Duration, pause: Duration, end: Duration) -> u32 {
    let turns = Rc::new(Cell::new(0));
    let start = |client: &Client| {
        let turns = turns.clone();
        client.spawn(async move |client| {
            while now() < end {
                let held = must(client.acquire(&Ask::new("a", ms(10_000), FOREVER))).await;
                turns.update(|turns| turns + u32::from(now() < end));
                sleep(if now() < end { hold } else { ms(0) }).await;
                must(held.release()).await;
                sleep(pause).await;
            }
        })
    };
    join_all(callers.iter().map(start)).await;
    turns.get()
}

pub async fn a_hand_over_takes_one_round_trip() {
    let (deployment, round_trip) = (Deployment::new(any_ordered_kind(), ms(1), ""), ms(2));
    // Under Sentinel, only a client's own release hands over.
    let count = if deployment.kind == Kind::Sentinel { 1 } else { pick(&[1, 16]) };
    let mut callers = clients(&deployment, count).await;
    callers.resize(16, callers[0].clone());
    // With the longer hold, a waiter joined too long ago for that to count as asking.
    let (hold, span) = (pick(&[ms(2), ms(10)]), ms(1000));
    let idle = span / contend(&callers, hold, ms(5), now() + span).await - hold;
    ensure!(idle < round_trip * 5 / 4, Promise::Progress, "the lock idles {idle:.1?} a turn");
}

/// How many requests a turn takes, from when all stand in the queue until the last is served.
async fn cost_of_a_turn(count: usize, hold: Duration) -> f64 {
    let callers = clients(&near(Kind::Single, ""), count).await;
    let settled = now() + ms(500);
    let end = settled + (hold + ms(1)) * 5 * count as u32 / 4;
    let measure = async {
        let totals = || history::count(|totals| *totals);
        sleep(settled - now()).await;
        let before = totals();
        sleep(end - now()).await;
        (totals().requests - before.requests) as f64
            / (totals().acquisitions - before.acquisitions) as f64
    };
    join(measure, contend(&callers, hold, ms(0), end)).await.0
}

pub async fn a_turn_takes_two_requests_in_a_quick_queue() {
    let cost = cost_of_a_turn(16, ms(1)).await;
    ensure!(cost < 2.2, Promise::Cost, "a turn takes {cost:.1} requests");
}

pub async fn a_long_queue_costs_a_request_a_second_for_each_waiter() {
    let (count, hold) = (500, ms(5));
    let seconds_waited = ((hold + ms(1)) * count as u32).as_secs_f64();
    let cost = cost_of_a_turn(count, hold).await;
    ensure!(cost < 4.5 + seconds_waited, Promise::Cost, "a turn takes {cost:.1} requests");
}

pub async fn idle_waiters_rest_on_names_of_their_own() {
    let (deployment, count) = (near(any_ordered_kind(), ""), 20);
    let (holder, mut turns) = (deployment.client(), Vec::new());
    for name in (0..count).map(|number| format!("n{number}")) {
        let (held, ask) = (take(&holder, &name).await, Ask::new(&name, LONG, LONG));
        turns.push((held, deployment.client().spawn(async move |it| cycle(&it, &ask).await)));
    }
    sleep(ms(2000)).await;
    let before = requests();
    sleep(ms(5000)).await;
    let sent = requests() - before;
    ensure!(sent <= 6 * count, Promise::Cost, "{count} idle waiters send {sent} requests in 5 s");

    // Resting delays neither a release nor an expiry that comes sooner than they were told.
    for (held, waiter) in turns {
        let ttl = pick(&[ms(0), ms(400)]);
        if ttl.is_zero() {
            must(held.release()).await
        } else {
            must(held.extend(ttl)).await
        }
        in_time(ttl + ms(20), "a resting waiter's turn", waiter).await;
    }
}

/// While the slot moves, a waiter may win by `SET NX` and so leave its entry in the queue.
pub async fn turns_go_on_after_a_slot_moves() {
    let deployment = near(Kind::Cluster, "");
    let callers = clients(&deployment, 16).await;
    let (last_turn, is_over) = (Rc::new(Cell::new(now())), Rc::new(Cell::new(false)));
    let take_turns = |client: &Client| {
        let (last_turn, is_over) = (last_turn.clone(), is_over.clone());
        client.spawn(async move |client| {
            while !is_over.get() {
                let held = must(client.acquire(&Ask::new("a", ms(10_000), FOREVER))).await;
                last_turn.set(now());
                sleep(ms(10)).await;
                must(held.release()).await;
            }
        })
    };
    let all = join_all(callers.iter().map(take_turns));
    sleep(ms(300)).await;
    // Other keys in the slot keep it moving for about a second.
    let ballast = Ask {
        names: Vec::from_iter((0..15).map(|n| format!("{{a}}{n}"))),
        ..Ask::new("", LONG, ms(0))
    };
    let _ballast = must(deployment.client().acquire(&ballast)).await;
    deployment.migrate("a").await;
    sleep(ms(1000)).await;
    for _ in 0..10 {
        let idle = now() - last_turn.get();
        ensure!(idle < ms(300), Promise::Progress, "nobody has had the lock for {idle:.1?}");
        sleep(ms(100)).await;
    }
    is_over.set(true);
    all.await;
}

/// The new master sees none of their subscriptions, and so takes them all for dead.
pub async fn a_crowd_is_served_after_a_cluster_changes() {
    // At two round trips each, the turns themselves take 300 ms.
    let deployment = Deployment::new(Kind::Cluster, ms(1) / 4, "");
    let (held, clients) = (take(&deployment.client(), "a").await, clients(&deployment, 300).await);
    let wait = |client: &Client| {
        client.spawn(async |client| cycle(&client, &Ask::new("a", LONG, FOREVER)).await)
    };
    let waiters = join_all(clients.iter().map(wait));
    sleep(about(1500, 2500)).await;
    if one_in(2) {
        deployment.migrate("a").await;
    } else {
        let switch =
            |shard: usize| deployment.switch_over((2 * shard, 2 * shard + 1), false, ms(10));
        join_all((0..deployment.servers / 2).map(switch)).await;
    }
    must(held.release()).await;
    in_time(ms(800), "serving 300 waiters", waiters).await;
}

pub async fn a_try_passes_any_number_of_dead_waiters() {
    let deployment = near(Kind::Single, "");
    let (held, crowd) = (take(&deployment.client(), "a").await, deployment.client());
    let wait = |_| crowd.spawn(async |client| cycle(&client, &Ask::new("a", LONG, LONG)).await);
    let _waiters = Vec::from_iter((0..400).map(wait));
    sleep(ms(300)).await;
    crowd.kill();
    must(held.extend(ms(200))).await;
    sleep(ms(300)).await;
    take(&deployment.client(), "a").await;
}

pub async fn idle_readers_cost_little_and_enter_in_short_scripts() {
    let deployment = near(Kind::Single, "");
    let (writer, count) = (take(&deployment.client(), "a").await, 1000);
    let clients = clients(&deployment, pick(&[4, count])).await;
    let ask = Ask { mode: Mode::Shared, ..Ask::new("a", LONG, FOREVER) };
    let read = |client: &Client| {
        let ask = ask.clone();
        client.spawn(async move |client| must(client.acquire(&ask)).await)
    };
    let readers = join_all(clients.iter().cycle().take(count).map(read));
    sleep(ms(2000)).await;
    let before = requests();
    sleep(ms(4000)).await;
    // All asking every 250 ms would be 4000.
    let rate = (requests() - before) / 4;
    ensure!(rate < 1100, Promise::Cost, "{count} idle waiters send {rate} requests a second");
    must(writer.release()).await;
    drop(in_time(ms(500), "letting the readers in", readers).await);
    sleep(ms(1000)).await;
    let steps = world(|world| world.longest_request).div_duration_f64(crate::model::STEP);
    ensure!(steps < 2000.0, Promise::Cost, "one script took {steps} steps");
}

/// One that is handed the lock costs its whole ttl, so its request for that must be recent.
pub async fn a_frozen_heir_is_not_handed_the_lock() {
    let deployment = near(any_ordered_kind(), "");
    let (held, clients) = (take(&deployment.client(), "a").await, clients(&deployment, 2).await);
    let mut waiters = Vec::new();
    for client in &clients {
        waiters.push(client.spawn(async |client| cycle(&client, &Ask::new("a", LONG, LONG)).await));
        sleep(about(20, 600)).await;
    }
    clients[0].freeze(ms(10_000));
    sleep(ms(110)).await;
    must(held.release()).await;
    in_time(ms(1750), "passing a frozen waiter", waiters.remove(1)).await;
}

/// However many they are, they cost one pulse, and a moment for whoever is behind to notice.
pub async fn a_frozen_crowd_is_passed_together() {
    let deployment = near(Kind::Single, "");
    let (count, limit) = (pick(&[40, 200, 1200]), ms(1900));
    let (held, clients) =
        (take(&deployment.client(), "a").await, clients(&deployment, count).await);
    let mode = pick(&[Mode::Exclusive, Mode::Shared]);
    let wait = |client: &Client, mode| {
        let ask = Ask { mode, ..Ask::new("a", LONG, FOREVER) };
        client.spawn(async move |client| cycle(&client, &ask).await)
    };
    let _frozen = Vec::from_iter(clients.iter().map(|client| wait(client, mode)));
    sleep(about(500, 1500)).await;
    let live = wait(&deployment.client(), Mode::Exclusive);
    sleep(about(20, 1500)).await;
    clients.iter().for_each(|client| client.freeze(ms(30_000)));
    sleep(ms(110)).await;
    must(held.release()).await;
    in_time(limit, "passing the frozen waiters", live).await;
}

pub async fn pollers_get_turns_in_a_mixed_fleet() {
    let (deployment, span, hold) = (near(Kind::Single, "mixed=true"), ms(10_000), ms(20));
    let mut callers = clients(&deployment, if one_in(3) { 1 } else { 3 }).await;
    callers.resize(3, callers[0].clone());
    let end = now() + span;
    let poll = async |_| {
        while now() < end {
            let served = poller::take_turn("a", hold).await;
            ensure!(served, Promise::Progress, "a poller ran out of tries");
            sleep(ms(10)).await;
        }
    };
    let (turns, _) = join(contend(&callers, hold, ms(10), end), join_all((0..2).map(poll))).await;
    let share = (hold * turns).div_duration_f64(span);
    ensure!(share >= 0.35, Promise::Progress, "the new hosts hold only {share:.2} of the time");
}
