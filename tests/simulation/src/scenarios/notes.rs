//! Set pieces for what Redis knows of a holder, and so tells an operator.

use super::*;
use crate::executor::one_in;
use crate::ledger::Mode;
use crate::rules::inspect::HolderState;

async fn expect_holder(operator: &Client, pid: usize, state: HolderState) {
    let holders = must(operator.inspect("a")).await.holders;
    let is_right = holders.iter().map(|it| (it.pid as usize, it.state)).eq([(pid, state)]);
    ensure!(is_right, Promise::Answer, "inspection shows {holders:?}, not c{pid} {state:?}");
}

fn any_hold(ttl: Duration) -> Ask {
    let mode = pick(&[Mode::Exclusive, Mode::Shared]);
    let token = (mode == Mode::Exclusive && one_in(2)).then(|| "mine".into());
    Ask { mode, token, label: one_in(2).then(|| "job".into()), ..Ask::new("a", ttl, ms(0)) }
}

pub async fn an_adopter_is_the_holder_that_operators_see() {
    let deployment = near(any_kind(), "");
    let [first, second, operator] = [(); 3].map(|()| deployment.client());
    let detached = must(first.acquire(&any_hold(ms(2000)))).await;
    detached.detach();
    let adopted = must(second.adopt(&detached, true)).await;
    drop(detached);
    sleep(about(0, 10_000)).await;

    expect_holder(&operator, second.pid, HolderState::Holding).await;
    let freed = must(operator.force_release("a", first.pid)).await;
    ensure!(!freed, Promise::Answer, "the adopter's lock was freed in the name of c{}", first.pid);
    must(adopted.check()).await;
    let freed = must(operator.force_release("a", second.pid)).await;
    ensure!(freed, Promise::Answer, "the adopter's lock was not freed");
}

pub async fn a_name_that_only_at_least_keeps_is_shown_as_that() {
    let deployment = near(any_kind(), "");
    let (client, operator) = (deployment.client(), deployment.client());
    let ask = Ask { at_least: Some(ms(20_000)), renew: true, ..any_hold(ms(1000)) };
    let held = must(client.acquire(&ask)).await;
    sleep(about(0, 5000)).await;
    expect_holder(&operator, client.pid, HolderState::Holding).await;
    if one_in(2) {
        must(held.release()).await;
    } else {
        client.kill();
        sleep(ms(1100)).await;
    }
    sleep(ms(10)).await;
    expect_holder(&operator, client.pid, HolderState::AtLeast).await;
}
