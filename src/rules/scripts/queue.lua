-- The queue: entries, scored by ticket. A ticket is the time at which its waiter joined,
-- unless the last one is higher or the server does not tell the time.
local RESERVE_MS, HAND_OVER_MS = 750, 100
-- A waiter asks again within 250 ms, or within 1 s if its ticket has the fraction RESTING.
-- The first must be told of an expiry that comes sooner.
local SOON_MS, RESTING, RESTING_SOON_MS = 300, 0.25, 1100
-- One script looks at no more entries than this.
local MAX_STEPS = 128

-- With no arg.ticket it joins at the end, and behind ticket arg.after. A waiter that was
-- dropped as dead, or whose queue was lost, comes back with its ticket and so keeps its place.
local function join(waiter)
  local heard = is_heard(waiter.client)
  put_pulse(waiter.client, heard)
  local ticket = math.floor(tonumber(arg.ticket or call('ZSCORE', key.queue, waiter.entry)
    or math.max((score_at(key.queue, -1) or 0) + 1, (arg.after or 0) + 1, ticks_now() or 0)))
  local added = call('ZADD', key.queue, int(ticket) .. (arg.resting and '.25' or ''), waiter.entry) == 1
  call('PEXPIRE', key.queue, PULSE_MS)
  return {ticket = ticket, rank = call('ZRANK', key.queue, waiter.entry), added = added, heard = heard}
end

-- Release 1.1 lets a waiter sleep with no pulse until it is called up, and marks its ticket so.
local function call_up_sleepers()
  local front = call('ZRANGE', key.queue, 0, MAX_STEPS - 1, 'WITHSCORES')
  for i = 1, #front, 2 do
    if front[i + 1] % 1 == 0.5 then
      local sleeper = parse(front[i])
      call('ZADD', key.queue, int(front[i + 1]) .. '.25', sleeper.entry)
      if is_heard(sleeper.client) then put_pulse(sleeper.client, true) end
      wake(sleeper)
    end
  end
end

local function first_waiter()
  local first = call('ZRANGE', key.queue, 0, 0, 'WITHSCORES')
  if not first[1] then return nil end
  if first[2] % 1 == 0.5 then call_up_sleepers() end
  local waiter = parse(first[1])
  waiter.ticket, waiter.resting = math.floor(first[2]), first[2] % 1 >= RESTING
  return waiter
end

-- A waiter is handed the lock only if it has just asked for that, since one that has frozen
-- since would cost its whole ttl. Joining counts as its request 0. A later request is in
-- `turn` or in arg.heir, as "<request> <ttl> <entry>". Gives the request and the ttl.
local function request_of(waiter, turn)
  for _, line in ipairs({arg.heir or '', turn or ''}) do
    local request, ttl, entry = string.match(line, '^(%d+) (%d+) (.*)')
    if entry == waiter.entry then return request, ttl end
  end
  if waiter.just_joined then return '0', waiter.ttl end
end

-- Whether the first waiter, which cannot enter yet, should ask again now.
local function needs_waking(waiter, how, moved, last_in)
  if waiter.upgrade and lock.shares == lock.permits_of(waiter.id) then return true end
  -- The next in line asks to be handed the lock, unless its own client will hand it on.
  local must_ask = waiter.takes_hand_over and not waiter.just_joined and waiter.client ~= last_in.client
  if moved and (waiter.resting or must_ask) then return true end
  local left = (moved or how.changed) and (last_in.ttl or opens_in(waiter))
  return left and left >= 0 and left < (waiter.resting and RESTING_SOON_MS or SOON_MS)
end

-- Lets in as many from the front as fit, up to `how.room` permits, and drops the dead.
-- The entry `how.caller` is the one that asks: it gets a reservation, and no message.
-- `how.changed` says that the lock's expiry may have changed, and `how.moved` the queue's front.
-- Returns the ticket now at the `front`, whether it let `others` in, whether it `handed` the lock
-- to the entry of that name, and whether there is `more` to do.
local function serve(how)
  local promised = lock.value and match(lock.value, '^redlock:next:%S+ (%S+)')
  if promised and not is_alive(promised) then lock.free() end
  local result, room, moved, last_in = {}, how.room or 64, how.moved, {}
  local now, turn
  for _ = 1, MAX_STEPS do
    local waiter = first_waiter()
    result.front = waiter and waiter.ticket
    if not waiter then
      if not (lock.value and is_reservation(lock.value)) then call('DEL', key.pulse, key.turn) end
      return result
    end
    if waiter.ttl then now = now or ticks_now() end
    waiter.just_joined = waiter.ttl and now and math.abs(now - waiter.ticket) < HAND_OVER_MS * TICKS_PER_MS
      and is_heard(waiter.client)
    local is_caller = waiter.entry == how.caller
    local is_present = (is_caller or waiter.just_joined or is_alive(waiter.client))
      and (not waiter.upgrade or (lock.limit and lock.time_left(waiter.id) > 0))
    -- `turn` says "gap" while a free lock is left to clients that do not queue.
    if not lock.value and turn == nil then turn = call('GET', key.turn) end

    if not is_present then
      -- After a Cluster has changed, it may be listening on another node. It then comes back.
      wake(waiter)
    elseif waiter.upgrade or room <= 0 or turn == 'gap' or not fits(waiter) then
      if not is_caller and room > 0 and needs_waking(waiter, how, moved, last_in) then wake(waiter) end
      return result
    else
      local request, ttl
      if not is_caller then request, ttl = request_of(waiter, turn) end
      if request then grant(waiter, {ttl = ttl}) else occupy(waiter, waiter.reservation, RESERVE_MS) end
      if not is_caller then wake(waiter, request) end
      result.handed, result.others = request and waiter.entry, result.others or not is_caller
      room = room - waiter.permits
      last_in = {client = waiter.client, ttl = not waiter.limit and tonumber(ttl or RESERVE_MS)}
    end
    call('ZREM', key.queue, waiter.entry)
    moved = true
  end
  result.more = true
  return result
end

-- Takes a waiter out of the queue, and lets others in.
local function leave(waiter, caller)
  local rank = call('ZRANK', key.queue, waiter.entry)
  if rank then call('ZREM', key.queue, waiter.entry) end
  return serve({caller = caller, changed = true, moved = rank == 0})
end

-- The reply to a bid that has to wait. `served` is nil if the queue was left alone.
local function queued(waiter, place, served)
  local rank = served and (call('ZRANK', key.queue, waiter.entry) or 0) or place.rank
  if rank == 0 and arg.request and place.heard and lock.value and call('GET', key.turn) ~= 'gap' then
    call('SET', key.turn, arg.request .. ' ' .. arg.ttl .. ' ' .. waiter.entry, 'PX', HAND_OVER_MS)
  end
  return {
    'queued', 'ticket', place.ticket, 'rank', rank, 'added', place.added, 'heard', place.heard,
    'opens_in', served and served.more and 0 or opens_in(waiter),
    'ours', (not lock.value or lock.is_ours()) and 1 or 0,
    'stalled', served and (served.others or served.more) or false,
  }
end

