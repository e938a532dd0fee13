-- Changes nothing, and gives away no token and no foreign value.
-- arg: from (the first share to report).
-- Replies free, exclusive, shared or foreign (left, limit, waiters, queue, holders, permits, next).
-- A waiter is {"pid@host", mode, label, ms waited}, and a holder
-- {"pid@host", ms left, label, ms held, permits, state}.
local PAGE, SHOWN_WAITERS = 250, 100
local left, now = call('PTTL', key.lock), ticks_now()

local function label_in(entry) return match(entry, ' =(%S*) ') or false end

local function holder(id, time_left, permits)
  local note = note_of(id)
  local held = now and note.since and math.max(math.floor(now / TICKS_PER_MS) - note.since, 0)
  local state = string.find(id, '^redlock:next:') and 'reserved'
    or note.kept and times_in(note, time_left) <= 0 and 'at_least'
    or note.unattended and 'unattended' or 'holding'
  return {process_of(note) or '', time_left, label_in(id) or note.label or false, held or false, permits, state}
end

-- A hold's further permits are "2 <id>", "3 <id>" and so on, up to 1000.
local function permits_of(id)
  local count, step = 1, call('ZSCORE', key.holders, '2 ' .. id) and 512 or 0
  while step >= 1 do
    if call('ZSCORE', key.holders, int(count + step) .. ' ' .. id) then count = count + step end
    step = step / 2
  end
  return count
end

local queue, entries = {}, call('ZRANGE', key.queue, 0, SHOWN_WAITERS - 1, 'WITHSCORES')
for i = 1, #entries, 2 do
  local entry, ticket = entries[i], tonumber(entries[i + 1])
  -- Only a ticket with the flag t is a time, and only if the server told the time then.
  local is_timed = now and string.find(entry, '^%S+ %S+ %d+ %+t') and ticket > now / 2
  local waited = is_timed and math.max(math.floor((now - ticket) / TICKS_PER_MS), 0)
  queue[#queue + 1] = {process_of({id = entry}) or '', match(entry, '^%S+'), label_in(entry), waited or false}
end

local kind, holders, permits, next_share = 'free', {}, 0, false
local value = call('TYPE', key.lock).ok == 'string' and call('GETRANGE', key.lock, 0, 2047) or ''
local limit = match(value, '^redlock:shared:(%d+)$')
if limit then
  local shares, time = call('ZRANGE', key.holders, arg.from, int(arg.from + PAGE - 1), 'WITHSCORES'), clock(key.holders)
  for i = 1, #shares, 2 do
    local time_left = shares[i + 1] - time
    if time_left > 0 then
      permits = permits + 1
      if not string.find(shares[i], '^%d+ ') then
        holders[#holders + 1] = holder(shares[i], time_left, permits_of(shares[i]))
      end
    end
  end
  kind, next_share = 'shared', #shares == PAGE * 2 and arg.from + PAGE
elseif left ~= -2 then
  local id = call('ZRANGEBYSCORE', key.holders, 0, 0)[1]
  if not (id and value ~= '' and call('ZSCORE', key.holders, redis.sha1hex(call('GET', key.lock)))) then
    id = match(value, '^redlock:.*')
  end
  kind = id and process_of({id = id}) and 'exclusive' or 'foreign'
  if kind == 'exclusive' then holders[1] = holder(id, left, 1) end
end
return unless_replica({
  kind, 'left', left, 'limit', tonumber(limit or 0), 'waiters', call('ZCARD', key.queue),
  'queue', queue, 'holders', holders, 'permits', permits, 'next', next_share,
})
