//! What a run may be. Its seed picks the scenario, and everything in it.

mod background;
mod case;
mod controls;
mod crowds;
mod kinds;
mod notes;
mod offers;
mod overload;
mod queue;
mod routing;
mod rules;
mod snapshots;
mod storm;
mod validity;

use std::time::Duration;

use futures_util::future::{LocalBoxFuture, join_all};

use crate::ask::{Ask, FOREVER};
use crate::client::Client;
use crate::deployment::{Deployment, Kind};
use crate::error::{ErrorKind, Result};
use crate::executor::{about, in_turn, ms, now, pick, sleep};
use crate::held::Held;
use crate::history::{self, Promise};
use crate::world::{server, world};

/// No scenario asks for a longer ttl.
const LONG: Duration = ms(60_000);
/// How long a fence's key lasts.
const FENCE_TTL: Duration = ms(60_000);

pub struct Scenario {
    pub name: &'static str,
    /// `make test-simulation` runs it with the seeds from 1 to this.
    pub seeds: u64,
    run: fn() -> LocalBoxFuture<'static, ()>,
}

/// Lists each module's scenarios, as `name * seeds`.
macro_rules! scenarios {
    ($($module:ident: $($name:ident * $seeds:literal),+;)+) => {
        &[$($(Scenario {
            name: concat!(stringify!($module), "::", stringify!($name)),
            seeds: $seeds,
            run: || Box::pin($module::$name()),
        }),+),+]
    };
}

pub const STORMS: &[Scenario] = scenarios! {
    storm:
        single * 4,
        proxied * 4,
        sentinel * 4,
        cluster * 4,
        quorum * 4,
        sparse * 2;
};

pub const CASES: &[Scenario] = scenarios! {
    rules:
        callers_without_channels_are_served_at_once * 4,
        waiters_give_up_together_after_a_minute * 4,
        an_owner_starts_afresh_after_a_loss * 4,
        a_re_entry_beside_a_shortening_succeeds * 2,
        a_lost_handle_spares_its_adopter * 4,
        an_owners_waiters_enter_together * 4,
        many_names_take_few_round_trips * 4,
        a_slow_server_takes_requests_in_order_of_arrival * 1,
        a_frozen_minority_costs_little * 4;
    validity:
        a_late_reply_adds_no_time * 135,
        a_repeated_request_takes_no_time_away * 180,
        what_no_replica_has_does_not_count * 90,
        what_a_deposed_master_says_does_not_count * 45,
        what_only_a_minority_has_does_not_count * 45,
        a_cluster_that_changes_takes_no_time_away * 90,
        a_restart_guard_outlasts_what_was_lost * 90,
        a_restart_guard_bars_every_new_lock * 90,
        fences_rise_although_clocks_differ * 90,
        a_successors_lock_is_not_mistaken_for_ones_own * 45,
        a_lease_that_ran_out_stays_lost * 6;
    offers:
        a_cancelled_acquire_leaves_nothing_held * 24,
        a_cancelled_upgrade_is_a_share_again * 8,
        a_cancelled_adoption_leaves_the_lock_alone * 8;
    background:
        a_release_waits_for_no_reply * 32,
        a_waiter_is_woken_although_the_releaser_blocks * 4,
        a_client_never_finds_the_lock_that_it_released * 96,
        an_acquire_on_another_connection_does_not_overtake * 4,
        a_lock_that_was_gone_is_counted_and_its_successor_spared * 12,
        a_lease_that_ran_out_is_reported_by_its_release * 4,
        a_release_that_finds_redis_away_is_counted_and_made_up_for * 2,
        closing_finishes_a_release_that_must_be_repeated * 16;
    snapshots:
        a_copy_is_not_handed_the_lock_of_the_other * 12,
        copies_take_turns_and_never_share_a_token * 6;
    queue:
        a_lock_passes_quickly_in_order_and_cheaply * 4,
        a_rebuilt_queue_keeps_its_order * 60,
        a_dead_waiter_or_holder_costs_little * 16;
    crowds:
        a_hand_over_takes_one_round_trip * 1,
        a_turn_takes_two_requests_in_a_quick_queue * 1,
        a_long_queue_costs_a_request_a_second_for_each_waiter * 1,
        idle_waiters_rest_on_names_of_their_own * 1,
        turns_go_on_after_a_slot_moves * 6,
        a_crowd_is_served_after_a_cluster_changes * 2,
        a_try_passes_any_number_of_dead_waiters * 1,
        idle_readers_cost_little_and_enter_in_short_scripts * 1,
        a_frozen_heir_is_not_handed_the_lock * 8,
        a_frozen_crowd_is_passed_together * 1,
        pollers_get_turns_in_a_mixed_fleet * 1;
    kinds:
        at_least_outlasts_a_release_and_a_crash * 16,
        at_least_starts_only_with_the_last_name * 2,
        an_upgrade_and_a_downgrade_leave_no_gap * 4,
        one_of_two_upgrades_is_busy_at_once * 4,
        many_permits_are_not_starved_by_few * 4,
        limits_differ_only_by_consent * 4,
        expired_permits_hide_no_free_ones * 2,
        a_limit_rises_once_every_holder_is_replaced * 2,
        a_limit_leaves_with_its_holder * 4,
        inspection_shows_labels_and_the_queue * 4,
        a_forced_release_frees_only_its_holder * 8;
    notes:
        an_adopter_is_the_holder_that_operators_see * 8,
        a_name_that_only_at_least_keeps_is_shown_as_that * 8;
    routing:
        a_proxys_error_leaves_a_shortening_in_doubt * 4,
        a_proxys_error_leaves_no_lock_and_ends_no_wait * 4,
        a_given_up_id_is_not_handed_the_lock * 4,
        a_deposed_master_is_not_believed * 4,
        a_cluster_that_is_down_but_allows_reads_is_ridden_out * 2,
        a_forgotten_connection_is_replaced * 4,
        slow_sentinels_are_heard * 4,
        a_switch_over_behind_a_proxy_is_ridden_out * 4,
        a_shortage_of_connections_fails_no_call * 4,
        a_lock_survives_a_new_password * 4;
    overload:
        no_lease_is_lost_while_there_is_capacity * 6,
        too_many_leases_are_not_all_lost * 1,
        renewals_fill_a_distant_link * 1,
        a_renewal_that_outlasts_the_timeout_counts * 2,
        a_silent_server_holds_up_no_renewal_on_another * 3,
        a_node_that_comes_back_joins_an_open_renewal * 3,
        callers_that_time_out_do_not_bury_a_slow_server * 1,
        a_stall_of_our_own_fails_no_call * 8,
        a_password_file_that_hangs_costs_no_lock * 1,
        writes_for_replicas_share_few_connections * 1,
        long_names_are_sent_a_few_at_a_time * 1;
    controls:
        an_empty_restart * 2,
        a_failover_without_replicas * 4,
        an_empty_master_that_its_replica_copies * 1,
        an_eviction * 1,
        a_replicas_clock_ahead * 2,
        a_proxy_before_two_masters * 2;
};

impl Scenario {
    /// A control leaves the guarantees, and passes only if the check for exclusion fails.
    pub fn is_control(&self) -> bool {
        self.name.starts_with("controls::")
    }

    /// Whatever happened, in the end Redis is empty and the clients are silent.
    pub async fn run(&self) {
        (self.run)().await;
        sleep(LONG + FENCE_TTL).await;
        let before = requests();
        sleep(LONG).await;
        ensure!(requests() == before, Promise::Cost, "a client that has no lock still sends");
        for node in 0..world(|world| world.machines.len()) {
            for key in server(node, |server| server.keys.names()) {
                fail!(Promise::NothingLeft, "s{node} still has {}", key.escape_ascii());
            }
        }
    }
}

fn near(kind: Kind, options: &str) -> Deployment {
    Deployment::new(kind, about(0, 1) + ms(1) / 20, options)
}

fn any_kind() -> Kind {
    pick(&[Kind::Single, Kind::Sentinel, Kind::Cluster, Kind::Quorum(3)])
}

/// One that keeps its waiters in order.
fn any_ordered_kind() -> Kind {
    pick(&[Kind::Single, Kind::Sentinel, Kind::Cluster])
}

/// The master of the name `a`, whose replica is the next server.
fn master_of_a(deployment: &Deployment) -> usize {
    if deployment.kind == Kind::Cluster { 4 } else { 0 }
}

/// The output of a call that has no excuse to fail.
async fn must<T>(call: impl Future<Output = Result<T>>) -> T {
    match call.await {
        Ok(output) => output,
        Err(error) => {
            fail!(Promise::Answer, "a call that should succeed fails: {error}");
            std::future::pending().await
        }
    }
}

async fn must_fail<T>(kind: ErrorKind, call: impl Future<Output = Result<T>>) {
    let found = call.await.err().map(|error| error.kind());
    ensure!(found == Some(kind), Promise::Answer, "a call gives {found:?} instead of {kind:?}");
}

async fn in_time<T>(limit: Duration, what: &str, work: impl Future<Output = T>) -> T {
    let (began, output) = (now(), work.await);
    let took = now() - began;
    ensure!(took <= limit, Promise::Progress, "{what} took {took:.1?}, not {limit:.1?} or less");
    output
}

/// Takes a free name for a long time.
async fn take(client: &Client, name: &str) -> Held {
    must(client.acquire(&Ask::new(name, LONG, ms(0)))).await
}

async fn cycle(client: &Client, ask: &Ask) {
    must(must(client.acquire(ask)).await.release()).await;
}

/// Leaves the client connected, and the scripts loaded.
async fn warm(client: Client) -> Client {
    cycle(&client, &Ask::new(&format!("warm{}", client.pid), LONG, LONG)).await;
    client
}

/// Leaves both connected, and `client` subscribed in time for a hand-over.
async fn subscribe(client: &Client, other: &Client) {
    // A name on the same master of a Cluster as `a`.
    let ask = Ask::new("d", ms(1000), ms(50));
    let held = must(other.acquire(&ask)).await;
    must_fail(ErrorKind::Busy, client.acquire(&ask)).await;
    must(held.release()).await;
}

async fn clients(deployment: &Deployment, count: usize) -> Vec<Client> {
    join_all((0..count).map(|_| warm(deployment.client()))).await
}

fn requests() -> u64 {
    history::count(|totals| totals.requests)
}
