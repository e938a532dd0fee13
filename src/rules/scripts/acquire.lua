-- arg: id, token?, entry, ttl, at_least?, unattended?, guard?; and for a caller that waits: wait,
-- ticket?, after?, resting?, and request? (its number, if the next release may hand it the lock).
-- Replies granted (fence, queued, front), busy (more: worth repeating), queued (see queue.lua),
-- differs (limit) or barred (left).
local barred = barred_for()
if barred then return {'barred', 'left', barred} end
local me, fence = parse(arg.entry), next_fence()

local function granted(was_queued, front)
  put_fence(fence)
  return {'granted', 'fence', fence, 'queued', was_queued, 'front', front or false}
end

-- Turns this caller's reservation into its hold, if it has one.
local function claim()
  if not is_reserved_for(me) then return end
  -- Release 1.0 reserves one permit, however many were asked for.
  if me.limit then lock.drop(me.reservation) end
  if me.limit and not fits(me) then return end
  grant(me, arg)
  -- A late repeat of this waiter's own request may have queued it again.
  call('ZREM', key.queue, me.entry)
  -- Each reader lets in two more, so a crowd enters in a few rounds of short scripts.
  return granted(true, serve({changed = true, room = 2}).front)
end

if lock.is_held_by(arg.id, arg.token) then
  -- It was handed the lock, or this is a repeat.
  lock.lengthen(arg.id, arg.ttl, arg.at_least)
  local front = score_at(key.queue, 0)
  return granted(front ~= nil, front and math.floor(front))
end
local reply = claim()
if reply then return reply end
if lock.limit and me.limit and not limit_with(me) then return unless_replica({'differs', 'limit', lock.limit}) end

local place, served
if not fits(me) or call('EXISTS', key.queue) == 1 then
  place = arg.wait and join(me)
  -- Behind an exclusive holder nobody can enter. Those near the front clear out the dead.
  local is_shut = lock.value and not lock.limit and not is_reservation(lock.value)
  local tidies = place and not place.added and place.rank > 0 and place.rank < 16
  served = (tidies or not is_shut) and serve({caller = me.entry}) or nil
  reply = claim()
  if reply then return reply end
  if place then return queued(me, place, served) end
  if not served or served.front or not fits(me) then
    return unless_replica({'busy', 'more', served and served.more or false})
  end
end
grant(me, arg)
return granted(false)
