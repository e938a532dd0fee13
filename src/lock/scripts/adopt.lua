-- ARGV: a fresh id, token, the longest ttl.
-- Replies {the hold's id, ms left, limit or -1 if exclusive}, or nil.
if limit then
  id = token
  return mine() and {id, time_left(), limit}
end
if held ~= token then return false end

local left = time_left()
if left < 0 then left = tonumber(ARGV[3]) end
if string.find(token, '^redlock:%x+:%d+@') then
  id = token
else
  id = call('ZRANGEBYSCORE', holders, 0, 0)[1] or id
  put_receipt(left + 1)
end
return {id, left, -1}
