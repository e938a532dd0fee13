//! Faults outside the guarantees. Each gives two holders, which the ledger must see.
//!
//! Fences are checked first, so each also shows that the later holder's is the higher.

use super::*;
use crate::deployment::replica_of;
use crate::model::Role;

fn fenced() -> Ask {
    Ask { fence: true, ..Ask::new("a", ms(10_000), ms(20_000)) }
}

async fn hold(deployment: &Deployment) -> Held {
    must(deployment.client().acquire(&fenced())).await
}

async fn contend(deployment: &Deployment, _held: Held) {
    let _ = deployment.client().acquire(&fenced()).await;
}

pub async fn an_empty_restart() {
    let deployment = near(in_turn(&[Kind::Single, Kind::Quorum(3)]), "");
    let held = hold(&deployment).await;
    for node in 0..=deployment.servers / 2 {
        // For longer than the servers' clocks differ.
        deployment.restart(node, false, ms(300)).await;
    }
    contend(&deployment, held).await;
}

pub async fn a_failover_without_replicas() {
    let deployment = near(in_turn(&[Kind::Sentinel, Kind::Cluster]), "");
    let master = master_of_a(&deployment);
    world(|world| world.machines[master + 1].lags_until = LONG);
    let held = hold(&deployment).await;
    deployment.fail_over((master, master + 1), in_turn(&[true, false])).await;
    contend(&deployment, held).await;
}

pub async fn an_empty_master_that_its_replica_copies() {
    let deployment = near(Kind::Sentinel, "replicas=1");
    let held = hold(&deployment).await;
    deployment.restart(0, false, ms(100)).await;
    world(|world| world.set_role(1, replica_of(0)));
    contend(&deployment, held).await;
}

pub async fn a_replicas_clock_ahead() {
    let deployment = near(Kind::Sentinel, "replicas=1");
    world(|world| world.machines[1].clock.origin += ms(2000));
    let held = hold(&deployment).await;
    deployment.fail_over((0, 1), true).await;
    contend(&deployment, held).await;
}

pub async fn an_eviction() {
    let deployment = near(Kind::Single, "");
    let held = hold(&deployment).await;
    fault!("the lock's key is evicted");
    server(0, |server| server.keys.put(b"a", None));
    contend(&deployment, held).await;
}

pub async fn a_proxy_before_two_masters() {
    let deployment = near(Kind::Proxied, "");
    world(|world| world.set_role(1, Role::Master));
    let held = hold(&deployment).await;
    world(|world| world.proxied = 1);
    contend(&deployment, held).await;
}
