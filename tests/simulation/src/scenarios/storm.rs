//! Random callers under random faults, and then without them.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::{LocalBoxFuture, join_all, join3};

use crate::client::{Client, Reception};
use crate::deployment::{Deployment, Kind};
use crate::executor::{about, ms, now, one_in, pick, sleep, within};
use crate::history::{self, Promise};
use crate::network::Mishap::{self, *};
use crate::poller;
use crate::workload::{Habit, LONGEST_TTL, Workload};
use crate::world::{later, server, world};

/// The longest that a request is held up, or a server or a client frozen, in ms.
const LONGEST_FAULT: u64 = 3000;
/// How many turns each caller takes at most, with faults and after them.
const TURNS: [usize; 2] = [400, 60];

struct Storm {
    deployment: Deployment,
    workload: Rc<Workload>,
    callers_each: usize,
    raging: Rc<Cell<bool>>,
    timeout: Duration,
    guarded: bool,
    replicated: bool,
    /// Ttls are long, and no fault excuses a lock that is left to expire.
    tidy: bool,
}

fn some_of<T: Copy>(all: &[T]) -> Vec<T> {
    all.iter().copied().filter(|_| !one_in(3)).collect()
}

/// With so few names, most acquires have to wait.
fn few() -> u32 {
    fastrand::u32(1..=6)
}

pub async fn single() {
    storm(Kind::Single, few()).await;
}

pub async fn proxied() {
    storm(Kind::Proxied, few()).await;
}

pub async fn sentinel() {
    storm(Kind::Sentinel, few()).await;
}

pub async fn cluster() {
    storm(Kind::Cluster, few()).await;
}

pub async fn quorum() {
    storm(Kind::Quorum(pick(&[3, 3, 5])), few()).await;
}

pub async fn sparse() {
    storm(super::any_ordered_kind(), 200).await;
}

async fn storm(kind: Kind, names: u32) {
    let is_alone = matches!(kind, Kind::Single | Kind::Quorum(_));
    let tidy = is_alone && one_in(4);
    let (guarded, replicated) = (is_alone && !tidy && one_in(2), !is_alone && one_in(2));
    let (latency, timeout) =
        (about(0, 4) + ms(1) / 20, if tidy { 2000 } else { pick(&[500, 2000]) });
    let mut options = format!("timeout={timeout}ms");
    options += if guarded { "&restart_guard=2s" } else { "" };
    options += if replicated { "&replicas=1" } else { "" };
    options += if one_in(6) { "&mixed=true" } else { "" };
    options += if one_in(3) { "&release=background" } else { "" };
    let deployment = Deployment::new(kind, latency, &options);
    let denies_channels = one_in(8);
    for node in 0..deployment.servers {
        server(node, |server| server.denies_channels = denies_channels);
    }

    let mut habits = some_of(Habit::ALL);
    let mut mishaps =
        some_of(&[SlowRequest, SlowReply, LostRequest, LostReply, LateRequest, ProxyError]);
    habits.retain(|&habit| habit != Habit::Limit || deployment.voters() == 1 && one_in(2));
    if tidy {
        // A late extension lengthens a lock that at-least has kept, up to its ttl.
        habits.retain(|habit| ![Habit::Overstay, Habit::HandOver, Habit::AtLeast].contains(habit));
        mishaps.retain(|&mishap| mishap != SlowRequest);
    } else if one_in(4) {
        // No client can guard against the repeat of a shortening that was answered.
        habits.retain(|&habit| habit != Habit::Shorten);
        mishaps.push(Doubled);
    }
    note!("{habits:?} {mishaps:?}, channels denied: {denies_channels}, tidy: {tidy}");
    let shortest_ttl = 40 + 40 * latency.as_millis() as u64;
    let workload = Rc::new(Workload {
        clients: Vec::from_iter((0..fastrand::u32(1..=6)).map(|_| deployment.client())).into(),
        names: (0..names).map(|name| format!("n{name}")).collect(),
        habits,
        ttls: if tidy { (30_000, 40_000) } else { (shortest_ttl, LONGEST_TTL) },
        calm: false.into(),
    });
    let (callers_each, raging, timeout) = (pick(&[1, 1, 2, 4]), Rc::default(), ms(timeout));
    let storm =
        Storm { deployment, workload, callers_each, raging, timeout, guarded, replicated, tidy };
    storm.run(mishaps).await;
}

impl Storm {
    async fn run(&self, mishaps: Vec<Mishap>) {
        world(|world| (world.mishaps, world.odds) = (mishaps, pick(&[15, 40, 150])));
        self.raging.set(true);
        let mut callers = self.start_all(TURNS[0]);
        let end = about(3000, 20_000);
        if self.tidy {
            sleep(end).await;
        } else {
            let clients = self.strike_clients(end, &mut callers);
            join3(clients, self.strike_servers(end), self.poll(end)).await;
        }
        world(|world| world.mishaps.clear());
        self.raging.set(false);
        note!("the faults end");
        later(now() + ms(LONGEST_FAULT), |world| world.close_all(|connection| connection.silent));
        self.await_all(callers).await;
        self.expect_all_free().await;

        note!("all is calm");
        self.workload.calm.set(true);
        self.await_all(self.start_all(TURNS[1])).await;
        self.expect_all_free().await;

        let (requests, calls) = history::count(|totals| (totals.requests, totals.calls));
        let each = requests / calls.max(100) / self.deployment.voters() as u64;
        ensure!(each <= 30, Promise::Cost, "a call took {each} requests on average");
    }

    fn start(&self, client: &Client, turns: usize) -> Vec<LocalBoxFuture<'static, Option<()>>> {
        if self.workload.habits.contains(&Habit::Cancel) {
            client.reception.set(Reception::Fickle);
        }
        let caller = |_| {
            let (workload, raging) = (self.workload.clone(), self.raging.clone());
            client.spawn(async move |client| {
                for _ in 0..turns {
                    sleep(about(0, 100)).await;
                    if raging.get() || workload.calm.get() {
                        workload.turn(&client).await;
                    }
                }
            })
        };
        (0..self.callers_each).map(caller).collect()
    }

    fn start_all(&self, turns: usize) -> Vec<LocalBoxFuture<'static, Option<()>>> {
        self.workload.clients.borrow().iter().flat_map(|client| self.start(client, turns)).collect()
    }

    /// By then what the faults left has arrived, been cleaned up or expired.
    fn recovery(&self) -> Duration {
        let guard = if self.guarded { LONGEST_TTL + 2000 } else { 0 };
        ms(LONGEST_FAULT + LONGEST_TTL + guard) + 2 * self.timeout
    }

    /// While anyone waits, someone must be served.
    async fn await_all(&self, callers: Vec<LocalBoxFuture<'static, Option<()>>>) {
        let (mut all, bound) = (join_all(callers), self.recovery() + ms(4 * LONGEST_TTL));
        let calls = || history::count(|totals| totals.calls);
        loop {
            let before = calls();
            if within(bound, &mut all).await.is_some() {
                return;
            }
            ensure!(calls() > before, Promise::Progress, "nobody was served for {bound:?}");
        }
    }

    async fn expect_all_free(&self) {
        sleep(self.recovery()).await;
        for node in 0..self.deployment.servers {
            for name in &self.workload.names {
                let is_free = server(node, |server| server.keys.get(name.as_bytes()).is_none());
                ensure!(is_free, Promise::NothingLeft, "s{node} still has the lock {name}");
            }
        }
    }

    /// No restart guard would protect another library's lock.
    async fn poll(&self, end: Duration) {
        while self.deployment.kind == Kind::Single && !self.guarded && now() < end {
            poller::take_turn(&pick(&self.workload.names), about(1, 20)).await;
            sleep(about(10, 2000)).await;
        }
    }

    /// As an operator would. An adopter's lock still names the process that acquired it.
    async fn free_locks_of(&self, dead: &Client) {
        let has = |habit| self.workload.habits.contains(&habit);
        if !has(Habit::HandOver) && !has(Habit::AtLeast) {
            let operator = self.deployment.client();
            let _ = operator.force_release(&pick(&self.workload.names), dead.pid).await;
        }
    }

    async fn strike_clients(
        &self,
        end: Duration,
        callers: &mut Vec<LocalBoxFuture<'static, Option<()>>>,
    ) {
        let pace = pick(&[300, 1500, 5000]);
        while now() < end {
            sleep(about(10, pace)).await;
            let index = fastrand::usize(..self.workload.clients.borrow().len());
            let client = self.workload.clients.borrow()[index].clone();
            let (pid, node, span) =
                (client.pid, self.deployment.any_server(), about(5, LONGEST_FAULT));
            match fastrand::u32(..7) {
                0 | 1 => client.freeze(span),
                2 => {
                    client.kill();
                    let next = self.deployment.client();
                    callers.extend(self.start(&next, TURNS[0]));
                    self.workload.clients.borrow_mut()[index] = next;
                    self.free_locks_of(&client).await;
                }
                3 => {
                    fault!("the connections of c{pid} are reset");
                    world(|world| world.close_all(|connection| connection.pid == pid));
                }
                4 => {
                    fault!("a NAT forgets the connections of c{pid}");
                    world(|world| world.forget(pid));
                }
                _ => {
                    let nodes = pick(&[node..node + 1, 0..self.deployment.servers]);
                    let ways = pick(&[[true, true], [true, false], [false, true]]);
                    fault!(
                        "c{pid} is cut off from s{nodes:?} for {span:.1?}, out and back: {ways:?}"
                    );
                    let ends = ways.map(|is_cut| if is_cut { now() + span } else { ms(0) });
                    world(|world| world.cuts.extend(nodes.map(|node| ((pid, node), ends))));
                }
            }
        }
    }

    /// One at a time, so that a failover finds the replica that the last one left.
    async fn strike_servers(&self, end: Duration) {
        let Self { deployment, .. } = self;
        while now() < end {
            sleep(about(100, 3000)).await;
            let (node, span) = (deployment.any_server(), about(5, LONGEST_FAULT));
            match (fastrand::u32(..8), deployment.kind) {
                (0, _) => deployment.freeze(node, span),
                (1, _) => {
                    fault!("s{node} forgets its scripts, and takes no more clients for {span:.1?}");
                    server(node, |server| server.scripts.clear());
                    world(|w| w.machines[node].max_clients = Some(w.machines[node].clients));
                    later(now() + span, move |world| world.machines[node].max_clients = None);
                }
                (2..5, Kind::Single | Kind::Quorum(_)) => {
                    deployment.restart(node, !self.guarded || one_in(3), span / 4).await
                }
                (_, Kind::Single | Kind::Quorum(_)) => {}
                (2, _) => {
                    let (_, replica) = deployment.any_pair();
                    deployment.freeze(replica, span);
                }
                (3, Kind::Sentinel) => deployment.restart(fastrand::usize(2..5), true, span).await,
                (3..6, Kind::Cluster) => deployment.migrate(&pick(&self.workload.names)).await,
                (_, kind) => {
                    if self.replicated && kind != Kind::Proxied && !one_in(3) {
                        deployment.fail_over(deployment.any_pair(), one_in(2)).await;
                    } else {
                        let writable = kind == Kind::Sentinel && one_in(2);
                        deployment.switch_over(deployment.any_pair(), writable, span / 3).await;
                    }
                    // A `WAIT` that outlasts two changes of role would count another history's writes.
                    sleep(self.timeout).await;
                }
            }
        }
    }
}
