//! A process uses a client, is snapshotted, and is restored twice.

use futures_util::future::join;

use super::*;

/// They have the same pid, and have drawn and counted the same until now.
async fn copies(deployment: &Deployment) -> [Client; 2] {
    let (entropy, mut copies) = (fastrand::u64(..), Vec::new());
    for _ in 0..2 {
        let copy = Client::open_as(&deployment.url, Some(77), entropy);
        cycle(&copy, &Ask::new("before", LONG, LONG)).await;
        copies.push(copy);
    }
    copies.iter().for_each(Client::restore);
    [copies.remove(0), copies.remove(0)]
}

fn each_ordered_kind() -> Deployment {
    near(in_turn(&[Kind::Single, Kind::Sentinel, Kind::Cluster]), "")
}

pub async fn a_copy_is_not_handed_the_lock_of_the_other() {
    let deployment = each_ordered_kind();
    let (holder, [one, other]) = (deployment.client(), copies(&deployment).await);
    // These two names are on one master of the Cluster.
    let (released, kept) = (take(&holder, "a").await, take(&holder, "d").await);
    let wait_for = |copy: &Client, name, wait| {
        copy.spawn(async move |copy| copy.acquire(&Ask::new(name, LONG, wait)).await)
    };
    // Only a client that has waited before is subscribed in time for a hand-over.
    join(wait_for(&one, "a", ms(50)), wait_for(&other, "d", ms(50))).await;
    let (served, waiting) = (wait_for(&one, "a", ms(2000)), wait_for(&other, "d", ms(2000)));
    sleep(about(20, 60)).await;
    must(released.release()).await;
    let _held = must(async { served.await.expect("nobody is killed") }).await;
    must_fail(ErrorKind::Busy, async { waiting.await.expect("nobody is killed") }).await;
    must(kept.check()).await;
}

pub async fn copies_take_turns_and_never_share_a_token() {
    let deployment = each_ordered_kind();
    let turns = async |copy: Client| {
        let mut tokens = Vec::new();
        for _ in 0..5 {
            let held = must(copy.acquire(&Ask::new("a", LONG, LONG))).await;
            tokens.push(held.hold.token().to_vec());
            sleep(about(5, 20)).await;
            must(held.release()).await;
        }
        tokens
    };
    let both = join_all(copies(&deployment).await.map(|copy| copy.spawn(turns)));
    let tokens = in_time(ms(2000), "ten turns", both).await.into_iter().flatten().flatten();
    let distinct = std::collections::BTreeSet::from_iter(tokens).len();
    ensure!(distinct == 10, Promise::Answer, "ten holds had {distinct} tokens");
}
