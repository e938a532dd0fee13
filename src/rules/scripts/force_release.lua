-- arg: foreign? (to remove a key that is not recognisably a lock), or holder? ("pid@host",
-- to free only its hold or shares) with from (the deadline at which to go on).
-- Replies done (freed, next: where to go on looking) or refused.
local PAGE = 1000
if not lock.value then return unless_replica({'done'}) end
local function is_theirs(id) return string.lower(process_of(note_of(id)) or '') == arg.holder end

local freed, next_share = 0, false
if not arg.holder then
  if not arg.foreign and not lock.is_ours() then return {'refused'} end
  freed = 1
  lock.free()
elseif lock.limit then
  -- By deadline, since ranks shift while others renew and leave.
  local last = call('ZRANGEBYSCORE', key.holders, arg.from, '+inf', 'WITHSCORES', 'LIMIT', PAGE, 1)[2]
  local shares = call('ZRANGEBYSCORE', key.holders, arg.from, last or '+inf')
  next_share = last and '(' .. last or false
  for _, id in ipairs(shares) do
    if lock.limit and is_id(id) and lock.time_left(id) > 0 and is_theirs(id) then
      freed = freed + 1
      lock.drop(id)
    end
    if freed == 64 then
      next_share = arg.from
      break
    end
  end
elseif is_theirs(lock.receipt() or match(lock.value, '^redlock:.*') or '') then
  freed = 1
  lock.free()
end
if freed > 0 then serve({changed = true}) end
return unless_replica({'done', 'freed', freed, 'next', next_share})
