-- What a waiter asks for, whether the lock has room for it, and letting it in.

-- An entry is "<mode> <client> <number> +<flags> [=<label>] <id>". The mode is "x" for
-- exclusive, else the limit of a shared hold. Release 1.0 writes no flags.
local function parse(entry)
  local mode, client, number, flags = string.match(entry, '^(%S+) (%S+) (%d+) (%S+)')
  if string.sub(flags, 1, 1) ~= '+' then flags = '' end
  return {
    entry = entry, client = client, number = number, id = match(entry, ' (redlock:%S+)$') or '',
    reservation = 'redlock:next:' .. entry,
    limit = mode ~= 'x' and tonumber(mode),
    permits = tonumber(match(flags, 'p(%d+)') or 1),
    flexible = string.find(flags, 'f'),
    upgrade = string.find(flags, 'u'),
    takes_hand_over = string.find(flags, 'h'),
    ttl = match(flags, 'h(%d+)'),
  }
end

local function is_reservation(id) return string.find(id, '^redlock:next:') end

local function is_reserved_for(waiter)
  if lock.limit then return lock.time_left(waiter.reservation) > 0 end
  return lock.value == waiter.reservation
end

-- A limit of 0 is none, and so above all others.
local function is_below(limit, other) return limit > 0 and (other == 0 or limit < other) end

-- Calls `visit` with each share's note, and gives the first for which that is true. A share
-- that has no note of its own limit is taken to have the lock's.
local function find_share(visit)
  local PAGE = 64
  for from = lock.expired, lock.expired + lock.shares - 1, PAGE do
    for _, share in ipairs(call('ZRANGE', key.holders, int(from), int(from + PAGE - 1))) do
      local note = is_id(share) and note_of(share)
      if note then note.limit = note.limit or tonumber(match(share, '^redlock:next:(%d+)') or lock.limit) end
      if note and visit(note) then return note end
    end
  end
end

-- The lock's limit is never above any holder's own. This raises it to the lowest of those.
-- The holder that keeps it down is remembered, so the search is repeated only when that leaves.
local function raise_limit()
  local function keeps_it_down(note) return not is_below(lock.limit, note.limit or lock.limit) end
  local memo = note_of('lowest')
  if memo.line and lock.time_left(memo.label) > 0 and keeps_it_down(note_of(memo.label)) then return end
  local lowest, passed = 0, 0
  local low = find_share(function(note)
    if keeps_it_down(note) then return true end
    if is_below(note.limit, lowest) then lowest = note.limit end
    passed = passed + 1
  end)
  if not low then return lock.set_limit(lowest, 1) end
  if passed == 0 or is_reservation(low.id) then return end
  memo.limit, memo.label = 0, low.id
  put_note(memo)
end

local function has_room(waiter, limit) return limit == 0 or lock.shares + waiter.permits <= limit end

-- The limit that the lock would have with this waiter in it; nil if theirs must not differ.
local function limit_with(waiter)
  if not lock.limit then return waiter.limit end
  if is_below(lock.limit, waiter.limit) and not (waiter.flexible and has_room(waiter, lock.limit)) then
    raise_limit()
  end
  if waiter.limit == lock.limit then return lock.limit end
  return waiter.flexible and (is_below(waiter.limit, lock.limit) and waiter.limit or lock.limit)
end

local function fits(waiter)
  if not lock.value then return true end
  local limit = lock.limit and waiter.limit and limit_with(waiter)
  return limit and has_room(waiter, limit)
end

-- Milliseconds until an expiry may let a waiter in; -1 for never.
local function opens_in(waiter)
  if not lock.value then return math.max(call('PTTL', key.turn), 0) end
  if lock.limit and (waiter.upgrade or (lock.limit > 0 and waiter.limit)) then
    return math.max(score_at(key.holders, lock.expired) - lock.now, 0)
  end
  return call('PTTL', key.lock)
end

-- Gives a waiter that fits its place in the lock, as `id`: its own, or its reservation.
local function occupy(waiter, id, ttl)
  if not waiter.limit then return lock.put(id, ttl) end
  local limit = limit_with(waiter)
  if lock.limit and is_below(limit, lock.limit) then
    -- The present holders' limits are noted, so that the lock's can rise to them again.
    find_share(function(note)
      if not (note.line or is_reservation(note.id)) then put_note(note) end
    end)
  end
  lock.add_share(id, waiter.permits, limit, ttl)
end

-- `hold` has its ttl, and may have a token, at_least and unattended.
local function grant(waiter, hold)
  local lease, at_least = tonumber(hold.ttl), tonumber(hold.at_least or 0)
  local ttl, label = math.max(lease, at_least), match(waiter.entry, ' =(%S*) ')
  occupy(waiter, hold.token or waiter.id, ttl)
  if hold.token then lock.put_receipt(waiter.id, hold.token, ttl) end
  if not (label or waiter.flexible or at_least > 0 or hold.unattended) then return end
  local now = label and ticks_now()
  put_note({
    id = waiter.id, line = note_of(waiter.id).line, since = now and now / TICKS_PER_MS,
    limit = waiter.limit or 0, label = label, kept = at_least > 0 and at_least - lease,
    unattended = hold.unattended,
  })
end

