-- The uncontended release, kept short for speed.
-- KEYS: lock, and optionally queue. ARGV: token.
-- Replies 1 if released, 0 if not held, 2 if release.lua must serve waiters.
if KEYS[2] and redis.call('EXISTS', KEYS[2]) == 1 then return 2 end
local held = redis.pcall('GET', KEYS[1])
if held == ARGV[1] then return redis.call('DEL', KEYS[1]) end
-- A key of another type is not held; any other error is the caller's to see.
if type(held) == 'table' and not string.find(held.err, 'WRONGTYPE', 1, true) then return held end
return 0
