//! Each fault that a promise names, crossed with each way to gain validity and each sort of hold.
//!
//! A scenario needs 45 seeds for the cases, times the number of its own choices.

use futures_util::future::join;

use super::case::{Case, FOR_GOOD, TTL, Way};
use super::*;
use crate::executor::{Pid, one_in};
use crate::network::Mishap;

/// Holds up what goes out to those servers and what comes back, each for that long.
fn cut(pid: Pid, nodes: std::ops::Range<usize>, spans: [Duration; 2]) {
    fault!("c{pid} is cut off from s{nodes:?}, out and back: {spans:.0?}");
    let ends = spans.map(|span| now() + span);
    world(|world| world.cuts.extend(nodes.map(|node| ((pid, node), ends))));
}

fn guarded() -> Deployment {
    near(in_turn(&[Kind::Single, Kind::Quorum(3)]), &format!("restart_guard={}s", TTL.as_secs()))
}

pub async fn a_late_reply_adds_no_time() {
    let deployment = near(in_turn(&[Kind::Single, Kind::Sentinel, Kind::Quorum(3)]), "");
    let mut case = Case::new(&deployment).prepare().await;
    // Any later, and a waiter would ask again. A renewal has yet to fall due.
    let lateness = ms(if case.way == Way::Renewal { 600 } else { 200 });
    cut(case.holder.pid, 0..deployment.servers, [ms(0), lateness]);
    case.must_gain().await;
    case.contend().await;
}

pub async fn a_repeated_request_takes_no_time_away() {
    use Mishap::*;
    let mut case = Case::new(&near(Kind::Single, "")).prepare().await;
    let mishap = in_turn(&[LostReply, LateRequest, ProxyError, Doubled]);
    world(|world| world.next_mishap = Some((mishap, ms(2500))));
    case.must_gain().await;
    must(case.holds.last().expect("it has gained").extend(2 * TTL)).await;
    sleep(ms(3000)).await;
    case.contend().await;
}

pub async fn what_no_replica_has_does_not_count() {
    let deployment = near(in_turn(&[Kind::Sentinel, Kind::Cluster]), "replicas=1");
    let (mut case, master) = (Case::new(&deployment).prepare().await, master_of_a(&deployment));
    world(|world| world.machines[master + 1].lags_until = now() + FOR_GOOD);
    let gained = case.gain().await;
    deployment.fail_over((master, master + 1), one_in(2)).await;
    case.contend().await;
    case.expect(gained, false);
}

/// The sentinels still name it, and it takes writes.
pub async fn what_a_deposed_master_says_does_not_count() {
    let deployment = near(Kind::Sentinel, "");
    let mut case = Case::new(&deployment).prepare().await;
    case.rival = Client::open("s1:6379");
    let meanwhile = async {
        let gained = case.gain().await;
        case.contend().await;
        case.expect(gained, false);
    };
    join(deployment.switch_over((0, 1), true, FOR_GOOD), meanwhile).await;
}

pub async fn what_only_a_minority_has_does_not_count() {
    let mut case = Case::new(&near(Kind::Quorum(3), "")).prepare().await;
    cut(case.holder.pid, 1..3, [FOR_GOOD; 2]);
    let gained = case.gain().await;
    case.contend().await;
    case.expect(gained, false);
}

/// The slot migrates, or its master hands over to its replica, while the request is under way.
pub async fn a_cluster_that_changes_takes_no_time_away() {
    let deployment = near(Kind::Cluster, "");
    let (mut case, master) = (Case::new(&deployment).prepare().await, master_of_a(&deployment));
    let change = async {
        match in_turn(&[true, false]) {
            true => deployment.migrate("a").await,
            false => deployment.switch_over((master, master + 1), false, ms(100)).await,
        }
    };
    let gain = async {
        sleep(about(0, 100)).await;
        case.must_gain().await;
    };
    join(change, gain).await;
    case.contend().await;
}

pub async fn a_restart_guard_outlasts_what_was_lost() {
    let deployment = guarded();
    let mut case = Case::new(&deployment).prepare().await;
    case.must_gain().await;
    for node in 0..deployment.servers {
        deployment.restart(node, false, about(1, 100)).await;
    }
    case.contend().await;
}

/// The servers come back from a dump, which lacks what the rival took after it.
pub async fn a_restart_guard_bars_every_new_lock() {
    let deployment = guarded();
    // A waiter that had been subscribed would be taken for dead after the restart.
    (0..deployment.servers).for_each(|node| server(node, |server| server.denies_channels = true));
    let mut case = Case::new(&deployment).prepare().await;
    let dumps = Vec::from_iter((0..deployment.servers).map(|n| server(n, |it| it.keys.clone())));
    case.intrude().await;
    for (node, dump) in dumps.into_iter().enumerate() {
        deployment.restart(node, false, ms(1)).await;
        server(node, |server| server.keys = dump);
    }
    let gained = case.gain().await;
    case.expect(gained, case.way.lengthens());
    case.contend().await;
}

/// One server's clock is ahead, and the rival's fence comes from the others.
pub async fn fences_rise_although_clocks_differ() {
    let deployment = near(in_turn(&[Kind::Cluster, Kind::Quorum(3)]), "");
    let (is_quorum, fast) = (deployment.voters() > 1, master_of_a(&deployment));
    for node in fast..=fast + usize::from(!is_quorum) {
        world(|world| world.machines[node].clock.origin += ms(30_000));
    }
    let mut case = Case::new(&deployment);
    case.ask.fence = true;
    let mut case = case.prepare().await;
    if is_quorum {
        cut(case.holder.pid, 2..3, [ms(1000); 2]);
        cut(case.rival.pid, 0..1, [FOR_GOOD; 2]);
    }
    case.must_gain().await;
    case.contend().await;
}

/// The keys are evicted and the rival takes the names, even with the same token.
pub async fn a_successors_lock_is_not_mistaken_for_ones_own() {
    let mut case = Case::new(&near(Kind::Single, "")).prepare().await;
    if case.way == Way::Adoption && case.ask.token.is_some() {
        // To adopt is to say that whoever has this token is oneself.
        case.ask.token = Some("2".into());
    }
    fault!("every key is evicted");
    server(0, |server| server.keys = Default::default());
    case.holds.iter().for_each(|held| held.belief.withdraw());
    case.intrude().await;
    let gained = case.gain().await;
    case.expect(gained, false);
    for held in &case.holds {
        ensure!(held.remaining().is_none(), Promise::Answer, "the holder has not learnt of it");
        let _ = held.release().await;
    }
    sleep(ms(500)).await;
    for held in &case.rivals_holds {
        must(held.check()).await;
    }
}

/// Redis has extended it in time, but says so too late.
pub async fn a_lease_that_ran_out_stays_lost() {
    let deployment = near(in_turn(&[Kind::Single, Kind::Quorum(3)]), "");
    let client = deployment.client();
    let held = must(client.acquire(&Ask::new("a", ms(1000), ms(0)))).await;
    must(held.extend(ms(1000))).await;
    sleep(ms(900)).await;
    cut(client.pid, 0..deployment.servers, [ms(0), ms(300)]);
    let look = async {
        sleep(ms(200)).await;
        held.remaining()
    };
    join(must_fail(ErrorKind::Lost, held.extend(LONG)), look).await;
}
