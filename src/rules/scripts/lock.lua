-- Reads and writes who holds the lock. arg.id names a hold, and is always ours and
-- unique. arg.token is the lock's value, if that is not the id. With arg.alone a share
-- does not count: on a quorum, an upgrade may have reached only some of the nodes.

-- `value` is false when it is free, and '' for a key that is not a string.
-- While it is shared it has a `limit` (0 for none), and the `now` and the `last` deadline
-- of its shares' clock. The first `expired` members of `holders` are over, and `shares` are not.
local lock = {value = redis.pcall('GET', key.lock) or false}
if type(lock.value) == 'table' then
  lock.value = string.find(lock.value.err, 'WRONGTYPE', 1, true) and '' or call('GET', key.lock)
end

-- Clears a few expired shares, and says how many remain.
local function sweep()
  local SWEPT = 128
  local expired = call('ZRANGEBYSCORE', key.holders, '-inf', int(lock.now), 'LIMIT', 0, SWEPT)
  for _, id in ipairs(expired) do
    call('ZREM', key.holders, id)
    drop_note(note_of(id))
  end
  if #expired < SWEPT then return 0 end
  local live = call('ZRANGEBYSCORE', key.holders, '(' .. int(lock.now), '+inf', 'LIMIT', 0, 1)[1]
  return live and call('ZRANK', key.holders, live) or call('ZCARD', key.holders)
end

do
  local limit = lock.value and key.holders and match(lock.value, '^redlock:shared:(%d+)$')
  if limit then
    lock.now, lock.last = clock(key.holders)
    -- Only the scripts that admit others need the count to be right.
    lock.expired = key.queue and sweep() or 0
    lock.shares = call('ZCARD', key.holders) - lock.expired
    -- With no record of its shares, it is busy for everyone until it expires.
    lock.limit = lock.shares > 0 and tonumber(limit) or nil
  end
end

-- Many callers may supply the same token, so a receipt in `holders` says whose
-- it is. Its digest of the token keeps it from vouching for a later value.
function lock.receipt()
  local id = key.holders and call('ZRANGEBYSCORE', key.holders, 0, 0)[1]
  return id and call('ZSCORE', key.holders, redis.sha1hex(lock.value)) and id
end

-- The mark of an upgrade in force: "<limit> <permits> <random>", of the share that it was.
function lock.mark() return not lock.limit and call('ZRANGEBYSCORE', key.holders, 2, 2)[1] end

function lock.put_receipt(id, token, ttl)
  call('DEL', key.holders)
  call('ZADD', key.holders, 0, id, 1, redis.sha1hex(token))
  call('PEXPIRE', key.holders, int(ttl))
end

function lock.time_left(id)
  if lock.limit then return (call('ZSCORE', key.holders, id) or lock.now) - lock.now end
  return call('PTTL', key.lock)
end

function lock.is_held_by(id, token)
  if lock.limit then return not arg.alone and lock.time_left(id) > 0 end
  return lock.value == (token or id) and (lock.receipt() or lock.value) == id
end

-- Ours is a lock whose release will wake the next waiter.
function lock.is_ours()
  return string.find(lock.value, '^redlock:%x+:%d+@') or string.find(lock.value, '^redlock:shared:%d+$')
    or string.find(lock.value, '^redlock:next:') or lock.receipt()
end

function lock.put(value, ttl)
  lock.value, lock.limit = value, nil
  call('SET', key.lock, value, 'PX', int(ttl))
end

function lock.free()
  call('DEL', key.lock, key.holders, key.notes)
  lock.value, lock.limit = false, nil
end

-- Each permit is a share: the first is the hold's id, and the others are "<n> <id>".
local function permit(id, n) return n == 1 and id or int(n) .. ' ' .. id end
local function is_id(share) return not string.find(share, '^%d+ ') end

function lock.permits_of(id)
  local count = 1
  while lock.limit > 1 and call('ZSCORE', key.holders, permit(id, count + 1)) do count = count + 1 end
  return count
end

-- The clock loses whatever time passes between its reading and PEXPIRE, so it
-- is read again just before.
function lock.expire_with_last_share()
  local before, last = lock.last, score_at(key.holders, -1)
  local left = int(math.max(1, before and last - before + call('PTTL', key.holders) or last))
  lock.last = last
  if last ~= before then call('PEXPIRE', key.holders, left) end
  call('PEXPIRE', key.lock, left)
  if key.notes then call('PEXPIRE', key.notes, left) end
end

-- Makes it shared, if it is not.
function lock.set_limit(limit, ttl)
  local shared = lock.limit
  lock.put('redlock:shared:' .. int(limit), math.max(ttl, shared and call('PTTL', key.lock) or 0))
  lock.limit = limit
  if shared then return end
  lock.now, lock.last, lock.shares, lock.expired = 0, nil, 0, 0
  call('DEL', key.holders)
end

local function put_permits(id, permits, ttl)
  for n = 1, permits do call('ZADD', key.holders, int(lock.now + ttl), permit(id, n)) end
  lock.expire_with_last_share()
end

function lock.add_share(id, permits, limit, ttl)
  if limit ~= lock.limit then lock.set_limit(limit, ttl) end
  lock.shares = lock.shares + permits
  put_permits(id, permits, ttl)
end

function lock.drop(id)
  if not lock.limit then return lock.free() end
  for n = lock.permits_of(id), 1, -1 do
    lock.shares = lock.shares - call('ZREM', key.holders, permit(id, n))
  end
  if lock.shares <= 0 or score_at(key.holders, -1) <= lock.now then return lock.free() end
  drop_note(note_of(id))
  lock.expire_with_last_share()
end

-- Keeps a hold for its lease and for its at-least time, both in ms from now.
-- It always writes, so that a WAIT that follows has something to wait for.
function lock.keep(note, lease, at_least)
  local ttl = math.max(lease, at_least, 1)
  if lock.limit then
    -- A server that is out of memory lets a script go on once it has written.
    call('ZREMRANGEBYRANK', key.holders, 1, 0)
    put_permits(note.id, lock.permits_of(note.id), ttl)
  else
    call('PEXPIRE', key.lock, int(ttl))
    if key.holders then call('PEXPIRE', key.holders, int(ttl)) end
    if key.notes then call('PEXPIRE', key.notes, int(ttl)) end
  end
  if not key.notes then return end
  note.kept = at_least > 0 and at_least - lease or nil
  -- An adopter says so each time, since a migration may have kept it from renewing its note.
  if arg.adopter and not arg.unattended then note.adopter = arg.adopter end
  note.unattended = arg.unattended
  if not note.limit and (note.kept or note.adopter or note.unattended) then
    note.limit = lock.limit or tonumber(match(lock.mark() or '0', '^%d+'))
  end
  put_note(note)
end

-- Never shortens either time, so a late repeat of a request does no harm.
function lock.lengthen(id, lease, at_least)
  local note = note_of(id)
  local lease_left, at_least_left = times_in(note, lock.time_left(id))
  lock.keep(note, math.max(tonumber(lease), lease_left), math.max(tonumber(at_least or 0), at_least_left))
end

