# shellcheck shell=bash
# The defects that defects.sh plants: a name, the promise that must break, the scenarios to run,
# a file under src, a piece of its text, and what replaces the part between « and ».
# The piece must be in the file exactly once. In Rust, the marked part must be an expression.

# A late reply, and clocks that drift.
defect 'an acquire counted from its reply' Exclusion a_late_reply rules/acquire.rs \
    'valid_until = «sent» + validity' 'now'
defect 'a hand-over counted from its message' Exclusion a_late_reply rules/acquire.rs \
    'valid_until = «since» + validity' 'now'
defect 'a hand-over counted from after its waiter joined' Exclusion a_late_reply rules/waiters/mod.rs \
    '0 => Some(«self.began»)' 'self.began + Duration::from_millis(200)'
defect 'an extension counted from its reply' Exclusion a_late_reply rules/lease/mod.rs \
    '«sent» + validity(dependable' 'self.claim.context.host.now()'
defect 'a renewal counted from its reply' Exclusion a_late_reply rules/lease/renewal.rs \
    'valid_until: «sent» + validity' 'host.now()'
defect 'an adoption counted from its reply' Exclusion a_late_reply rules/adopt.rs \
    'valid_until = «sent» + validity' 'context.host.now()'
defect 'no allowance for drift' Exclusion a_late_reply rules/want.rs \
    '«ttl / 100 + Duration::from_millis(2)»' 'Duration::ZERO'
defect 'a lost lease that a late reply revives' NoRevival a_lease_that_ran_out rules/lease/mod.rs \
    'Ok(true) if «state.is_held()»' 'state.phase = LeasePhase::Held; true'

# A request that runs late, or twice.
defect 'a repeated acquire that shortens' Exclusion a_repeated_request rules/scripts/acquire.lua \
    '«lock.lengthen(arg.id, arg.ttl, arg.at_least)»' 'lock.keep(note_of(arg.id), tonumber(arg.ttl), 0)'
defect 'a repeated extension that shortens' Exclusion a_repeated_request rules/scripts/extend.lua \
    '«lock.lengthen(arg.id, arg.ttl, arg.at_least)»' 'lock.keep(note_of(arg.id), tonumber(arg.ttl), 0)'
defect 'a repeated plain extension that shortens' Exclusion a_repeated_request rules/scripts/extend_plain.lua \
    "«math.max(tonumber(arg.ttl), call('PTTL', key.lock))»" 'arg.ttl'
defect 'a repeated upgrade that shortens' Exclusion a_repeated_request rules/scripts/upgrade.lua \
    '«lock.lengthen(arg.id, arg.ttl)»' 'lock.keep(note_of(arg.id), tonumber(arg.ttl), 0)'
defect 'a hand-over to an id that was given up' Answer a_given_up_id rules/acquire.rs \
    '«self.expect_hand_over(&next, now)»' ''
defect "a proxy's error taken for a refusal" Exclusion a_proxys_error_leaves_a routing/fault.rs \
    'Self::Unknown          => («true»,' 'false'

# replicas
defect 'a SET that no replica confirms' Exclusion what_no_replica rules/claim/bid.rs \
    'replicate_if(|reply| «*reply == Value::Okay»)' 'false'
defect 'an acquire or an upgrade that no replica confirms' Exclusion what_no_replica rules/claim/bid.rs \
    '«outcome(reply) == "granted"»' 'false'
defect 'an extension or a renewal that no replica confirms' Exclusion what_no_replica rules/claim/confirm.rs \
    '«*reply == Value::Int(1)»' 'false'
defect 'an adoption that no replica confirms' Exclusion what_no_replica rules/adopt.rs \
    '«outcome(reply) == "found"»' 'false'
defect 'an adoption that gives WAIT nothing to wait for' Exclusion what_no_replica rules/scripts/adopt.lua \
    '«lock.keep(note, lease, at_least)»' ''
defect 'a hand-over that no replica confirms' Exclusion what_no_replica rules/acquire.rs \
    '«settings.replicas», ' '0'
defect 'several names that last as long as the last' 'Exclusion|Answer' what_no_replica rules/hold.rs \
    'Ok(«least.min(handle.remaining()?)»)' 'handle.remaining()?'

# A deposed master, and a quorum's minority.
defect 'a deposed master that is believed' Exclusion what_a_deposed routing/endpoint.rs \
    '«Err(self.fault(Cause::Deposed, "the sentinels name it, but it is not a master"))»' 'Ok(())'
defect "a deposed master's hand-over that is believed" Exclusion what_a_deposed routing/url/mod.rs \
    'settings.sentinel = «true»' 'false'
defect 'a minority that counts as a majority' Exclusion what_only_a_minority rules/votes.rs \
    '«self.nodes / 2 + 1»' '(self.nodes / 2).max(1)'

# restart_guard
defect 'a restart guard that bars nothing' Exclusion a_restart_guard_outlasts rules/scripts/restart.lua \
    'if «uptime < tonumber(arg.guard)»' 'false'
defect 'a restart guard that ends early' Exclusion a_restart_guard_outlasts rules/scripts/restart.lua \
    "'uptime_in_seconds:(%-?%d+)') «- 1»" '+ 1'
defect 'a SET that passes the restart guard' Exclusion a_restart_guard_outlasts rules/claim/bid.rs \
    '«settings.restart_guard.is_none()»' 'true'
defect 'a hand-over that passes the restart guard' Answer a_restart_guard_bars rules/acquire.rs \
    '«settings.restart_guard»)' 'None::<Duration>'
defect 'an upgrade that passes the restart guard' Exclusion a_restart_guard_bars rules/scripts/upgrade.lua \
    '«barred_for()»' 'nil'
defect 'an adoption that passes the restart guard' Answer a_restart_guard_bars rules/scripts/adopt.lua \
    '«barred_for()»' 'nil'

# Fences
defect 'a fence that ignores the clock' Fences a_restart_guard_outlasts rules/scripts/fence.lua \
    '«time[1] * 1000000 + time[2]»' '0'
defect 'a fence that ignores the last one' Fences fences_rise rules/scripts/fence.lua \
    "«call('GET', key.fence) or 0»" '0'
defect 'a fence that a quorum does not store' Fences fences_rise rules/hold.rs \
    'several || «self.context.settings.nodes > 1»' 'false'
defect 'a fence that several names do not store' Fences fences_rise rules/hold.rs \
    'unwrap_or(0);
            if «several»' 'false'
defect "an upgrade's fence that a quorum does not store" Fences fences_rise rules/lease/conversion.rs \
    'if fence && «context.settings.nodes > 1»' 'false'
defect 'an upgrade that keeps its old fence' Fences a_late_reply rules/lease/conversion.rs \
    'state.fence = «grant.fence»' 'state.fence'
defect 'a hand-over with no fence' Fences a_late_reply rules/claim/terms.rs \
    '&& «!self.fence»' 'true'

# Somebody else's lock, even with the same token.
defect 'a release with no id check' 'Exclusion|Answer' a_successors_lock rules/scripts/release_plain.lua \
    "«redis.pcall('GET', lock) == token»" 'true'
defect 'an extension with no id check' Answer a_successors_lock rules/scripts/extend_plain.lua \
    "«redis.pcall('GET', key.lock) == arg.id»" 'true'
defect "a caller's token taken for proof" 'Exclusion|Answer' a_successors_lock rules/scripts/lock.lua \
    '«(lock.receipt() or lock.value) == id»' 'true'
defect "a hand-over that drops the caller's token" Answer a_repeated_request rules/claim/terms.rs \
    '«self.token.as_ref().is_none_or(|token| token == id)»' 'true'
defect 'an upgrade of a share that is gone' 'Exclusion|Answer' a_successors_lock rules/scripts/upgrade.lua \
    '«not lock.is_held_by(arg.id)»' 'false'
defect 'a check that always says yes' Answer a_forced_release rules/scripts/check.lua \
    '«lock.is_held_by(arg.id, arg.token)»' 'true'
defect "a copy that takes the other's hand-over" Exclusion snapshots:: rules/waiters/mod.rs \
    '|bequest| «bequest.id == id»' 'true'
defect 'an adopted lock that names its first holder' Answer an_adopter_is rules/scripts/notes.lua \
    'return «note.adopter or »match' ''

# Kinds of hold
defect 'a semaphore that admits one too many' Exclusion many_permits rules/scripts/waiter.lua \
    'lock.shares + waiter.permits <= «limit»' 'limit + 1'
defect 'expired permits that hide free ones' Answer expired_permits rules/scripts/lock.lua \
    'if «#expired < SWEPT» then' 'true'
defect 'at-least for the first of several names' Progress at_least_starts rules/names.rs \
    'if «want.names.len() == 1» {' 'true'
defect 'waiters that are not recalled after a lost reply' Order a_rebuilt_queue rules/acquire.rs \
    '(«may_have_missed_it» && settings' 'false'
defect 'a dropped waiter that is not told' Progress a_crowd_is_served rules/scripts/queue.lua \
    'It then comes back.
      «wake(waiter)»' ''
defect 'a shortening under way taken for unanswered' Answer a_re_entry_beside rules/lease/mod.rs \
    'state.dependable(ttl)) == «ttl» {' 'dependable.min(Ttl::nearest(Duration::ZERO, &self.claim.context.settings))'
defect 'a limit that never rises' Answer a_limit_leaves rules/scripts/waiter.lua \
    'if not low then return «lock.set_limit(lowest, 1)»' 'nil'
defect 'a limit that rises too far' 'Exclusion|Answer' a_limit_leaves rules/scripts/waiter.lua \
    'lock.set_limit(«lowest», 1)' '0'
defect 'a limit that rises too soon' Exclusion limits_differ rules/scripts/waiter.lua \
    'if «keeps_it_down(note)» then return true' 'note.limit == lock.limit and (function() note.limit = 0 end)()'
defect 'an upgrade beside another share' 'Exclusion|Answer' an_upgrade_and rules/scripts/upgrade.lua \
    '«lock.shares > lock.permits_of(arg.id)»' 'false'
defect 'a release that ignores at-least' Exclusion at_least_outlasts rules/scripts/release.lua \
    '«held and arg.at_least»' 'false'
defect 'a grant that ignores at-least' Exclusion at_least_outlasts rules/scripts/waiter.lua \
    'label = «math.max(lease, at_least)»' 'lease'

# Cancellation and deadlines
defect 'an at-least that outlives its cancelled acquire' NothingLeft a_cancelled_acquire rules/hold.rs \
    'let hold = «monitor.count(gathered)»' 'monitor.count(gathered).map(|hold| hold.opened(now, at_least))'
defect 'a cancelled upgrade that stays exclusive' Answer a_cancelled_upgrade rules/lease/conversion.rs \
    '«Ok(Some(grant))»' 'take_upgrade(handle, grant).map(|()| None)'
defect 'a cancelled adoption that releases' 'Exclusion|Answer' a_cancelled_adoption rules/adopt.rs \
    '«Ok(Offer::new(move || found.claim(&context, keys, &token, unattended, sent)))»' \
    'let claim = found.claim(&context, keys, &token, unattended, sent); Ok(Offer::new(move || claim))'
defect 'a cancelled call that is not cleaned up' NothingLeft a_cancelled_acquire rules/claim/state.rs \
    '«Duty::CleanUp(self.nodes)»' 'Duty::Nothing'
defect 'a request that outlives its deadline' Deadline what_only_a_minority routing/server.rs \
    'Limit::new(now, «deadline.max(connecting.end)»)' 'deadline + timeout'
defect 'a loss that nobody is told of' Deadline storm:: rules/lease/state.rs \
    '«self.watchers > 0»' 'false'

# The queue
defect 'a lost wake-up' Progress a_lock_passes rules/scripts/pulse.lua \
    "«redis.pcall('PUBLISH',»" 'type('
defect 'a queue with no expiry' NothingLeft a_lock_passes rules/scripts/queue.lua \
    "«call('PEXPIRE', key.queue, PULSE_MS)»" ''
defect 'a waiter that forgets its ticket' Order a_rebuilt_queue rules/scripts/queue.lua \
    'tonumber(«arg.ticket or »call' ''
defect 'a killed waiter that is taken for alive' Progress a_dead_waiter rules/scripts/pulse.lua \
    '«subscribers(client) ~= 0»' 'true'
defect 'a hand-over to a waiter that asked long ago' Progress a_frozen_heir rules/scripts/queue.lua \
    '«< HAND_OVER_MS * TICKS_PER_MS»' '>= 0'
defect 'a resting waiter that is not told of an expiry' Progress idle_waiters_rest rules/scripts/queue.lua \
    '«waiter.resting and RESTING_SOON_MS or »SOON_MS' ''
defect 'an entry left in the queue while its slot moves' Progress turns_go_on rules/claim/release.rs \
    '«migrating && state.crowded»' 'false'

# Releases in the background
defect 'a release that returns before it is sent' Answer a_release_waits_for_no routing/endpoint.rs \
    'Some(_) => «link.connection.send_at_once(commands)»,' 'link.connection.send(commands)'
defect 'a release in the background that waits' Progress a_release_waits_for_no rules/claim/release.rs \
    'SeqCst) == «1 << node» {' 'u32::MAX'
defect 'a first release that needs a second request' Answer a_release_waits_for_no rules/claim/release.rs \
    '«full.with_flag("plain", is_plain).teaching()»' 'full'
defect 'a quick release that overlooks waiters' Progress a_waiter_is_woken rules/scripts/release_quick.lua \
    "«call('EXISTS', key.holders, key.queue) == 0»" 'true'
defect 'a quick release with no id check' 'Exclusion|Answer' a_lock_that_was_gone rules/scripts/release_quick.lua \
    "«redis.pcall('GET', key.lock) == arg.id»" 'true'
defect 'an acquire that overtakes its own release' Answer a_client_never_finds rules/acquire.rs \
    '|_| «is_refused» &&' 'false'
defect 'an adoption that overtakes its own release' Answer a_client_never_finds rules/adopt.rs \
    '«context.deadline_after_releases(keys).await»;' 'context.deadline()'
defect 'a loss that a release keeps to itself' Answer a_lock_that_was_gone rules/lease/release.rs \
    'Ok(false)) && «was_held» {' 'false'
defect 'a loss that is counted twice' Answer a_lease_that_ran_out_is_reported rules/lease/release.rs \
    '(now, «state.is_held()»);' 'true'
defect 'a client that closes before its releases end' Answer closing_finishes rules/locker.rs \
    'end_of(0..=«u16::MAX»)' '0'

# Overload, and routing
defect 'renewals with no pacing' 'Progress|Cost' no_lease_is_lost rules/pacer.rs \
    'self.under_way < «self.window(now)»' 'usize::MAX'
defect 'first renewals that are all sent twice' Progress no_lease_is_lost rules/lease/renewal.rs \
    '«lengthen.request(claim, form, split).teaching()»' 'lengthen.request(claim, form, split)'
defect 'a window that never grows' 'Progress' renewals_fill rules/pacer.rs \
    '        MIN_WINDOW + «self.answered»
    }' '0'
defect 'renewals that ignore urgency' 'Progress' too_many_leases rules/pacer.rs \
    'let next = «savable.or(self.waiting.last_key_value())»' 'self.waiting.first_key_value()'
defect 'one window for all servers' 'Progress' a_silent_server rules/lease/renewal.rs \
    '&**host, «member.target(keys.slot)»' '(0, 0)'
defect 'a renewal that ends at the timeout' 'Progress' a_renewal_that_outlasts rules/lease/renewal.rs \
    'send_now(&command, «deadline»' 'self.context().deadline()'
defect 'a failed node that is not asked again' 'Progress' a_node_that_comes_back rules/lease/renewal.rs \
    'Err(fault) if «locked(&self.progress).decided»' 'true'
defect 'a slow connection that is thrown away' 'Cost' callers_that_time_out routing/server.rs \
    '«ended >= now + timeout / 2 && self.pool.is_silent(&link, heard)»' 'true'
defect 'requests that pile up behind abandoned ones' 'Cost' callers_that_time_out routing/connection.rs \
    'self.unanswered.len() >= «BACKLOG»' 'usize::MAX'
defect 'a stall that is blamed on the server' 'Answer' a_stall_of_our_own host.rs \
    'let moves = «late > STALL»' 'false'
defect 'spare connections that stay open' 'Cost' writes_for_replicas routing/pool.rs \
    '«std::mem::take(&mut is_first)»' 'true'
defect 'no bound on bytes' 'Progress|Cost' long_names rules/member.rs \
    'match «command.size()» {' '0'
defect 'a replica of a host called master' 'Exclusion' a_deposed_master_is_not routing/endpoint.rs \
    'match «field.or(words.first())»? {' 'words.get(usize::from(words.len() == 5))'
defect 'a Cluster that is down taken for a refusal' 'Answer' a_cluster_that_is_down routing/fault.rs \
    '«by_code(text)».or_else(wrapped)' \
    'text.contains("while the cluster is down").then_some(Cause::Refused).or(by_code(text))'
