-- Undoes one upgrade, granted or waiting. Each leaves a mark in `holders`, and the hold
-- is shared again once it has none. So a late downgrade cannot undo a later upgrade.
-- arg: id, entry, mark ("<limit> <permits> <random>"). Replies as release.lua does.
local held = lock.is_held_by(arg.id)
if held and not lock.limit then
  call('ZREM', key.holders, arg.mark)
  if not lock.mark() then
    local limit, permits = string.match(arg.mark, '^(%d+) (%d+)')
    lock.add_share(arg.id, tonumber(permits), tonumber(limit), math.max(lock.time_left(arg.id), 1))
  end
end
local served = leave(parse(arg.entry))
local reply = {'left', 'held', held and 1 or 0, 'more', served.more or false, 'front', served.front or false}
return held and reply or unless_replica(reply)
