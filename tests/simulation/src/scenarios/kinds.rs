//! Set pieces for the kinds of lock, and for what operators see and do.

use futures_util::future::join;

use super::*;
use crate::executor::one_in;
use crate::ledger::Mode;

fn reader() -> Ask {
    Ask { mode: Mode::Shared, ..Ask::new("a", LONG, LONG) }
}

fn permits(permits: u32, limit: u32) -> Ask {
    Ask { mode: Mode::Limited { limit, permits }, ..Ask::new("a", LONG, LONG) }
}

pub async fn at_least_outlasts_a_release_and_a_crash() {
    let (deployment, span) = (near(any_kind(), ""), ms(20_000));
    let ask = Ask { at_least: Some(span), renew: one_in(2), ..Ask::new("a", ms(1000), ms(0)) };
    let client = deployment.client();
    let held = must(client.acquire(&ask)).await;
    let end = now() + span;
    sleep(about(0, 800)).await;
    match fastrand::u32(..4) {
        0 => must(held.release()).await,
        1 => must(held.extend(ms(100))).await,
        2 => client.kill(),
        _ => {}
    }
    drop(held);
    // The ledger sees that it is no sooner.
    let next = Ask::new("a", LONG, LONG);
    in_time(end + ms(300) - now(), "the next run", cycle(&deployment.client(), &next)).await;
}

pub async fn at_least_starts_only_with_the_last_name() {
    let deployment = near(any_kind(), "");
    let (_obstacle, client) = (take(&deployment.client(), "z").await, deployment.client());
    let names = vec!["a".into(), "z".into()];
    let ask = Ask { names, at_least: Some(LONG), ..Ask::new("", ms(1000), LONG) };
    let _waiter = client.spawn(async move |client| drop(client.acquire(&ask).await));
    sleep(about(100, 2000)).await;
    client.kill();
    let next = Ask::new("a", LONG, LONG);
    in_time(ms(1300), "the wait for the first name", cycle(&deployment.client(), &next)).await;
}

pub async fn an_upgrade_and_a_downgrade_leave_no_gap() {
    let deployment = near(any_ordered_kind(), "");
    let mine = must(deployment.client().acquire(&Ask { fence: one_in(2), ..reader() })).await;
    let other = must(deployment.client().acquire(&reader())).await;
    let writer =
        deployment.client().spawn(async |client| cycle(&client, &Ask::new("a", LONG, LONG)).await);
    must_fail(ErrorKind::Busy, mine.upgrade(about(0, 500))).await;
    must(mine.check()).await;

    let leaving = async {
        sleep(about(20, 3000)).await;
        must(other.release()).await;
        now()
    };
    let (_, left) = join(must(mine.upgrade(LONG)), leaving).await;
    ensure!(now() < left + ms(20), Promise::Progress, "the upgrade came {:.1?} late", now() - left);
    must(mine.downgrade()).await;
    sleep(ms(500)).await;
    must(mine.check()).await;
    must(mine.release()).await;
    in_time(ms(20), "the writer's wait", writer).await;
}

pub async fn one_of_two_upgrades_is_busy_at_once() {
    let (deployment, mut holds) = (near(any_kind(), ""), Vec::new());
    for _ in 0..2 {
        holds.push(must(deployment.client().acquire(&reader())).await);
    }
    let upgrade = async |held: &Held| {
        sleep(about(0, 20)).await;
        let upgraded = held.upgrade(LONG).await.is_ok();
        must(held.release()).await;
        upgraded
    };
    let upgraded = in_time(ms(500), "two upgrades", join_all(holds.iter().map(upgrade))).await;
    // In a quorum each may come first on some servers.
    let is_one = upgraded[0] != upgraded[1] || deployment.voters() > 1 && !upgraded[0];
    ensure!(is_one, Promise::Answer, "two upgrades gave {upgraded:?}");
}

pub async fn many_permits_are_not_starved_by_few() {
    let (deployment, end) = (near(any_ordered_kind(), ""), ms(1500));
    let small = async move |client: Client| {
        while now() < end {
            let held = must(client.acquire(&permits(1, 4))).await;
            sleep(about(10, 30)).await;
            must(held.release()).await;
        }
    };
    let small = join_all((0..6).map(|_| deployment.client().spawn(small)));
    sleep(ms(300)).await;
    let large = permits(fastrand::u32(2..=4), 4);
    in_time(ms(150), "taking many permits", cycle(&deployment.client(), &large)).await;
    small.await;
}

pub async fn limits_differ_only_by_consent() {
    let client = near(any_ordered_kind(), "").client();
    let old = must(client.acquire(&flexible(1, 2))).await;
    must_fail(ErrorKind::Invalid, client.acquire(&permits(1, 4))).await;
    let mut new = vec![must(client.acquire(&flexible(1, 4))).await];
    must_fail(ErrorKind::Busy, client.acquire(&flexible(1, 4))).await;
    must(old.release()).await;
    for _ in 0..3 {
        new.push(must(client.acquire(&flexible(1, 4))).await);
    }
    must_fail(ErrorKind::Busy, client.acquire(&flexible(1, 4))).await;
}

pub async fn expired_permits_hide_no_free_ones() {
    let (client, each) = (near(Kind::Single, "").client(), in_turn(&[900, 10]));
    let _lasting = must(client.acquire(&permits(1, 1000))).await;
    for _ in 0..900 / each {
        must(client.acquire(&Ask { ttl: ms(1000), ..permits(each, 1000) })).await.detach();
    }
    sleep(ms(1100)).await;
    cycle(&client, &Ask { wait: ms(0), ..permits(900, 1000) }).await;
}

fn flexible(count: u32, limit: u32) -> Ask {
    Ask { flexible: true, wait: ms(0), ..permits(count, limit) }
}

pub async fn a_limit_rises_once_every_holder_is_replaced() {
    let (client, each) = (near(Kind::Single, "").client(), in_turn(&[100, 1]));
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for _ in 0..1000 / each {
        old.push(must(client.acquire(&flexible(each, 1000))).await);
    }
    let last = old.pop().expect("there are several");
    // With the latest deadline, it is the last that a search finds.
    must(last.extend(2 * LONG)).await;
    for held in old {
        must(held.release()).await;
        new.push(must(client.acquire(&flexible(each, 2000))).await);
    }
    must_fail(ErrorKind::Busy, client.acquire(&flexible(1, 2000))).await;
    // Only the first refusal searches for the old holder.
    world(|world| world.longest_request = ms(0));
    must_fail(ErrorKind::Busy, client.acquire(&flexible(1, 2000))).await;
    let steps = world(|world| world.longest_request).div_duration_f64(crate::model::STEP);
    ensure!(steps < 100.0, Promise::Cost, "a second refusal took {steps} steps");
    must(last.release()).await;
    for count in [each, 1000] {
        new.push(must(client.acquire(&flexible(count, 2000))).await);
    }
    must_fail(ErrorKind::Busy, client.acquire(&flexible(1, 2000))).await;
}

pub async fn a_limit_leaves_with_its_holder() {
    let client = near(any_ordered_kind(), "").client();
    let low = must(client.acquire(&Ask { ttl: ms(500), ..flexible(1, 2) })).await;
    let mut holds = vec![must(client.acquire(&flexible(1, 5))).await];
    if in_turn(&[true, false]) {
        must(low.release()).await
    } else {
        sleep(ms(600)).await
    }
    let next = Ask { flexible: in_turn(&[true, false]), ..flexible(1, 5) };
    for _ in 0..4 {
        holds.push(must(client.acquire(&next)).await);
    }
    must_fail(ErrorKind::Busy, client.acquire(&next)).await;
}

pub async fn inspection_shows_labels_and_the_queue() {
    let deployment = near(any_ordered_kind(), "");
    let labelled = |pid| Ask { label: Some(format!("job {pid}")), ..Ask::new("a", LONG, LONG) };
    let (holder, mut pids) = (deployment.client(), Vec::new());
    let (held, since) = (must(holder.acquire(&labelled(holder.pid))).await, now());
    for client in (0..fastrand::u32(1..8)).map(|_| deployment.client()) {
        pids.push(client.pid);
        drop(client.spawn(async move |client| cycle(&client, &labelled(client.pid)).await));
        sleep(about(30, 1000)).await;
    }
    let info = must(holder.inspect("a")).await;
    let expected = |pid: usize| (pid as u32, Some(format!("job {pid}").into_bytes()));
    let holders = info.holders.iter().map(|holder| (holder.pid, holder.label.clone()));
    let queue = info.queue.iter().map(|waiter| (waiter.pid, waiter.label.clone()));
    let is_right = holders.eq([expected(holder.pid)])
        && queue.eq(pids.into_iter().map(expected))
        && info.holders[0].held.is_some_and(|held| held.abs_diff(now() - since) < ms(50));
    ensure!(is_right, Promise::Answer, "inspection shows {info:?}");
    must(held.release()).await;
}

pub async fn a_forced_release_frees_only_its_holder() {
    let (deployment, mut holds) = (near(any_kind(), ""), Vec::new());
    let (operator, clients) = (deployment.client(), [(); 3].map(|()| deployment.client()));
    let (ask, count) = pick(&[(reader(), 3), (Ask::new("a", LONG, LONG), 1)]);
    for client in &clients[..count] {
        holds.push(must(client.acquire(&ask)).await);
    }
    let writer =
        deployment.client().spawn(async |client| cycle(&client, &Ask::new("a", LONG, LONG)).await);
    let freed = must(operator.force_release("a", operator.pid)).await;
    ensure!(!freed, Promise::Answer, "one that holds nothing was freed");
    for (index, client) in clients[..count].iter().enumerate() {
        sleep(about(20, 500)).await;
        for held in &holds[index..] {
            must(held.check()).await;
        }
        let freed = must(operator.force_release("a", client.pid)).await;
        ensure!(freed, Promise::Answer, "c{} was not freed", client.pid);
        must_fail(ErrorKind::Lost, holds[index].check()).await;
    }
    in_time(ms(300), "the writer's wait", writer).await;
}
