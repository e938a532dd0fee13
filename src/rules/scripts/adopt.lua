-- arg: id (a fresh one), token, adopter, unattended?, longest (ttl), guard?.
-- Replies found (id, left, at_least, shared, limit, permits, label, mark), gone, or barred (left):
-- a snapshot may have brought back a released lock. The limit and the permits of an
-- upgraded hold are those of the share that it was.
local barred = barred_for()
if barred then return {'barred', 'left', barred} end

local id = arg.token
if not lock.limit and lock.value == arg.token then
  id = lock.receipt() or (string.find(id, '^redlock:%x+:%d+@%S*$') and id)
  if not id then
    id = arg.id
    lock.put_receipt(id, arg.token, arg.longest)
  end
end
if not lock.is_held_by(id, arg.token) then return unless_replica({'gone'}) end

local note, left = note_of(id), lock.time_left(id)
if left < 0 then left = tonumber(arg.longest) end
local lease, at_least = times_in(note, left)
-- A process takes over all the time that is left. A later step of a pipeline stands in for the first.
if not arg.unattended then lease = left end
if lease <= 0 then return unless_replica({'gone'}) end
-- Written again, since the replicas may not have the expiry that we report.
lock.keep(note, lease, at_least)
local mark = lock.mark()
local limit, permits = string.match(mark or '0 1', '^(%d+) (%d+)')
return {
  'found', 'id', id, 'left', lease, 'at_least', arg.unattended and math.max(at_least, 0) or 0,
  'shared', lock.limit and 1 or 0, 'limit', lock.limit or tonumber(limit or 0),
  'permits', lock.limit and lock.permits_of(id) or tonumber(permits or 1),
  'label', note.label or false, 'mark', mark or false,
}
