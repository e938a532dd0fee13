//! Calls that are cancelled just as they succeed: Redis has granted them, and the offer is dropped.

use super::*;
use crate::client::Reception;
use crate::ledger::Mode;

fn each_kind() -> Deployment {
    near(in_turn(&[Kind::Single, Kind::Sentinel, Kind::Cluster, Kind::Quorum(3)]), "")
}

/// Returns once the client has had time to undo the call.
async fn cancel<T>(client: &Client, call: impl Future<Output = Result<T>>) {
    client.reception.set(Reception::Cancelling);
    let was_offered = call.await.is_err_and(|error| error.to_string() == Reception::CANCELLED);
    ensure!(was_offered, Promise::Answer, "a call that should succeed makes no offer");
    client.reception.set(Reception::Prompt);
    sleep(ms(100)).await;
}

pub async fn a_cancelled_acquire_leaves_nothing_held() {
    let deployment = each_kind();
    let plain = Ask { at_least: Some(LONG), ..Ask::new("a", ms(1000), LONG) };
    let ask = in_turn(&[
        plain.clone(),
        Ask { mode: Mode::Shared, renew: true, ..plain.clone() },
        Ask { names: vec!["a".into(), "b".into()], token: Some("1".into()), ..plain },
    ]);
    let (client, other) = (deployment.client(), deployment.client());
    subscribe(&client, &other).await;
    if in_turn(&[false, true]) {
        let first = take(&other, "a").await;
        drop(other.spawn(async move |_| {
            sleep(ms(30)).await;
            must(first.release()).await;
        }));
    }
    cancel(&client, client.acquire(&ask)).await;
    for name in &ask.names {
        let is_free = other.acquire(&Ask::new(name, LONG, ms(0))).await.is_ok();
        ensure!(is_free, Promise::NothingLeft, "{name} stays taken");
    }
}

pub async fn a_cancelled_upgrade_is_a_share_again() {
    let deployment = each_kind();
    let reader = Ask { mode: Mode::Shared, fence: true, ..Ask::new("a", LONG, ms(0)) };
    let client = deployment.client();
    let held = must(client.acquire(&reader)).await;
    let fence = held.hold.fence();
    cancel(&client, held.upgrade(in_turn(&[ms(0), LONG]))).await;
    let is_as_before =
        held.hold.kind() == crate::rules::inspect::Kind::Shared && held.hold.fence() == fence;
    ensure!(is_as_before, Promise::Answer, "the handle has changed");
    cycle(&deployment.client(), &reader).await;
    must(held.check()).await;
    must(held.upgrade(LONG)).await;
}

pub async fn a_cancelled_adoption_leaves_the_lock_alone() {
    let deployment = each_kind();
    let mode = in_turn(&[Mode::Exclusive, Mode::Shared]);
    let first = must(deployment.client().acquire(&Ask { mode, ..Ask::new("a", LONG, LONG) })).await;
    first.detach();
    let client = deployment.client();
    cancel(&client, client.adopt(&first, true)).await;
    must_fail(ErrorKind::Busy, deployment.client().acquire(&Ask::new("a", LONG, ms(0)))).await;
    must(must(client.adopt(&first, false)).await.release()).await;
}
