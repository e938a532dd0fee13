//! Set pieces for overload: a client neither makes it worse nor gives up what it could keep.

use super::*;
use crate::executor::one_in;
use crate::model::cluster::slot_of;

const TTL: Duration = ms(3000);

fn renewed(name: &str, ttl: Duration) -> Ask {
    Ask { renew: true, ..Ask::new(name, ttl, ms(0)) }
}

/// Takes that many renewed locks, evenly over `span`.
async fn keep(client: &Client, count: u32, span: Duration) -> Vec<Held> {
    let take = async |number: u32| {
        sleep(span * number / count).await;
        must(client.acquire(&renewed(&format!("n{number}"), TTL))).await
    };
    join_all((0..count).map(take)).await
}

fn expect_kept<'a>(locks: impl IntoIterator<Item = &'a Held>) {
    let lost = locks.into_iter().filter(|held| held.remaining().is_none()).count();
    ensure!(lost == 0, Promise::Progress, "{lost} leases were lost that could have been kept");
}

fn connections_made() -> usize {
    world(|world| world.connections.len())
}

/// The longest that server 0 is behind with its requests during `span`.
async fn worst_backlog(span: Duration) -> Duration {
    let (end, mut worst) = (now() + span, ms(0));
    while now() < end {
        worst = worst.max(world(|world| world.machines[0].busy_until).saturating_sub(now()));
        sleep(ms(10)).await;
    }
    worst
}

/// 600 locks need 202 requests a second, and would take 600.
pub async fn no_lease_is_lost_while_there_is_capacity() {
    let span = in_turn(&[ms(0), ms(1000)]);
    let (kind, speed) =
        in_turn(&[(Kind::Single, 350), (Kind::Quorum(3), 350), (Kind::Single, 500)]);
    let deployment = near(kind, "");
    let locks = keep(&warm(deployment.client()).await, 600, span).await;
    let before = connections_made();
    deployment.limit_speed(speed);
    let backlog = worst_backlog(4 * TTL).await;
    expect_kept(&locks);
    ensure!(backlog < ms(1000), Promise::Cost, "other calls wait {backlog:.1?} behind renewals");
    ensure!(connections_made() == before, Promise::Cost, "a slow connection was replaced");
}

/// The server has time for 300 of them.
pub async fn too_many_leases_are_not_all_lost() {
    let deployment = near(Kind::Single, "");
    let locks = keep(&warm(deployment.client()).await, 600, ms(1000)).await;
    deployment.limit_speed(100);
    sleep(5 * TTL).await;
    let kept = locks.iter().filter(|held| held.remaining().is_some()).count();
    ensure!(kept >= 150, Promise::Progress, "only {kept} leases were kept");
}

pub async fn renewals_fill_a_distant_link() {
    let deployment = Deployment::new(Kind::Single, ms(100), "");
    let locks = keep(&warm(deployment.client()).await, 1500, ms(0)).await;
    sleep(2 * TTL).await;
    expect_kept(&locks);
}

pub async fn a_renewal_that_outlasts_the_timeout_counts() {
    let deployment = near(Kind::Single, "");
    let held = must(deployment.client().acquire(&renewed("a", ms(12_000)))).await;
    sleep(ms(5000)).await;
    let before = requests();
    fault!("a round trip now takes longer than the timeout");
    world(|world| world.machines[0].latency = ms(1300));
    sleep(ms(40_000)).await;
    expect_kept([&held]);
    ensure!(requests() - before <= 11, Promise::Cost, "slow renewals were repeated");
}

pub async fn a_silent_server_holds_up_no_renewal_on_another() {
    let deployment = near(pick(&[Kind::Cluster, Kind::Quorum(3)]), "");
    let locks = keep(&warm(deployment.client()).await, 400, ms(500)).await;
    deployment.freeze(0, 3 * TTL);
    sleep(2 * TTL).await;
    let layout = server(1, |server| server.cluster.clone());
    let is_elsewhere = |held: &&Held| {
        let slot = slot_of(held.ask.names[0].as_bytes());
        layout.as_ref().is_none_or(|layout| layout.shard_of(slot) != 0)
    };
    expect_kept(locks.iter().filter(is_elsewhere));
}

pub async fn a_node_that_comes_back_joins_an_open_renewal() {
    let deployment = near(Kind::Quorum(3), "");
    let held = must(warm(deployment.client()).await.acquire(&renewed("a", TTL))).await;
    sleep(ms(500)).await;
    deployment.freeze(0, 2 * TTL);
    deployment.restart(1, true, about(600, 1800)).await;
    sleep(TTL).await;
    expect_kept([&held]);
}

/// Their requests outnumber what the server can do within a timeout.
pub async fn callers_that_time_out_do_not_bury_a_slow_server() {
    let deployment = near(Kind::Single, "");
    let client = warm(deployment.client()).await;
    let (before, end) = (connections_made(), now() + ms(20_000));
    deployment.limit_speed(50);
    let caller = |_| {
        client.spawn(async move |client| {
            sleep(about(0, 2000)).await;
            while now() < end {
                let _ = client.inspect("a").await;
            }
        })
    };
    let callers = join_all((0..200).map(caller));
    let (backlog, _) = futures_util::future::join(worst_backlog(end - now()), callers).await;
    ensure!(backlog < ms(9000), Promise::Cost, "the server is {backlog:.1?} behind");
    ensure!(connections_made() == before, Promise::Cost, "a slow connection was replaced");
}

pub async fn a_stall_of_our_own_fails_no_call() {
    let deployment = Deployment::new(pick(&[Kind::Single, Kind::Cluster]), ms(5), "");
    let client = if one_in(2) { warm(deployment.client()).await } else { deployment.client() };
    let call = client.spawn(async |client| must(client.inspect("a")).await);
    sleep(about(1, 9)).await;
    client.freeze(about(2100, 10_000));
    call.await;
}

pub async fn a_password_file_that_hangs_costs_no_lock() {
    let deployment = near(Kind::Single, "password_file=/secret");
    server(0, |server| server.passwords = vec![b"p"[..].into()]);
    world(|world| world.password_file = b"p".into());
    let held = must(deployment.client().acquire(&renewed("a", TTL))).await;
    fault!("the password file hangs");
    world(|world| world.password_file_hangs_until = now() + 3 * TTL);
    must_fail(ErrorKind::Unavailable, deployment.client().acquire(&renewed("b", TTL))).await;
    sleep(3 * TTL).await;
    expect_kept([&held]);
    take(&deployment.client(), "b").await;
}

pub async fn writes_for_replicas_share_few_connections() {
    let deployment = Deployment::new(Kind::Proxied, ms(10), "replicas=1");
    let client = warm(deployment.client()).await;
    let locks = in_time(ms(600), "300 acquires", keep(&client, 300, ms(300))).await;
    sleep(TTL).await;
    expect_kept(&locks);
    drop(locks);
    let made = connections_made();
    ensure!(made <= 5, Promise::Cost, "{made} connections were made");
    sleep(ms(5000)).await;
    let open = world(|world| world.machines[0].clients);
    ensure!(open <= 2, Promise::Cost, "{open} connections stay open");
}

/// The model's speed counts requests, so its backlog shows how many are under way.
pub async fn long_names_are_sent_a_few_at_a_time() {
    let deployment = near(Kind::Single, "");
    let client = warm(deployment.client()).await;
    let held = must(client.acquire(&renewed("a", TTL))).await;
    deployment.limit_speed(20);
    let names = (0..100).map(|number| format!("{number:02}").repeat(32 * 1024)).collect();
    let ask = Ask { names, fence: true, ..Ask::new("", LONG, ms(0)) };
    let call = must_fail(ErrorKind::Unavailable, client.acquire(&ask));
    let (backlog, ()) = futures_util::future::join(worst_backlog(3 * TTL), call).await;
    expect_kept([&held]);
    ensure!(backlog < ms(1000), Promise::Cost, "the server is {backlog:.1?} behind");
}
