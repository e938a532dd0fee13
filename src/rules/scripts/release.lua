-- Removes every trace of a hold: the lock, its reservation, its entry.
-- arg: id, token?, entry; at_least? (ms for which the lock must stay), gap? (ms for which
-- waiters must leave it free), heir? (a waiter of this client to hand it to, written as
-- in `turn`), and successor? (an entry that takes over its place, with ticket?).
-- With plain?, release_quick.lua may reply 1. Otherwise it replies left (held, handed: to the heir, more, front).
local me, held = parse(arg.entry), lock.is_held_by(arg.id, arg.token)
if held and arg.at_least then
  lock.keep(note_of(arg.id), 0, math.min(tonumber(arg.at_least), lock.time_left(arg.id)))
elseif held then
  lock.drop(arg.id)
  if arg.gap and not lock.value and call('EXISTS', key.queue) == 1 then
    call('SET', key.turn, 'gap', 'PX', arg.gap)
  end
end
if is_reserved_for(me) then lock.drop(me.reservation) end
if arg.successor then join(parse(arg.successor)) end
local served = leave(me, arg.successor)
local reply = {
  'left', 'held', held and 1 or 0, 'more', served.more or false, 'front', served.front or false,
  'handed', arg.heir ~= nil and served.handed == match(arg.heir, '^%d+ %d+ (.*)'),
}
return held and reply or unless_replica(reply)
