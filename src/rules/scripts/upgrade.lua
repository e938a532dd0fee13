-- Makes a share exclusive, once it is the only one. Until then it waits before all others.
-- arg: id, entry, ttl, mark (as in downgrade.lua), guard?, and wait? with ticket 0.
-- Replies as acquire.lua does, or gone, or deadlock if another share waits to upgrade.
local barred = barred_for()
if barred then return {'barred', 'left', barred} end
if not lock.is_held_by(arg.id) then return unless_replica({'gone'}) end

local me, fence = parse(arg.entry), next_fence()
if lock.limit then
  if lock.shares > lock.permits_of(arg.id) then
    local served, first = serve({caller = me.entry}), first_waiter()
    if first and first.upgrade and first.id ~= arg.id then return {'deadlock'} end
    return arg.wait and queued(me, join(me), served) or unless_replica({'busy'})
  end
  lock.put(arg.id, lock.time_left(arg.id))
  call('DEL', key.holders)
end
call('ZADD', key.holders, 2, arg.mark)
lock.lengthen(arg.id, arg.ttl)
local served = leave(me)
put_fence(fence)
return {'granted', 'fence', fence, 'queued', 1, 'front', served.front or false}
