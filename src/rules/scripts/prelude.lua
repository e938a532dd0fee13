-- Opens every script but release_plain.lua.
-- A script gets only as many of these keys as it needs, because Cluster delays
-- one whose keys a migration has split.
local key = {
  lock = KEYS[1], holders = KEYS[2], notes = KEYS[3], queue = KEYS[4],
  pulse = KEYS[5], turn = KEYS[6], fence = KEYS[7],
}
-- Arguments come in pairs of a name and a value. So do replies, after an outcome.
local arg = {}
for i = 1, #ARGV, 2 do arg[ARGV[i]] = ARGV[i + 1] end
local call = redis.call

local function int(n) return string.format('%.0f', math.floor(tonumber(n))) end

-- Not every server's Lua gives nil for no match.
local function match(text, pattern)
  local found = string.match(text, pattern)
  return found
end

local function score_at(set, rank)
  local score = call('ZRANGE', set, rank, rank, 'WITHSCORES')[2]
  return score and tonumber(score)
end

-- Scores in `holders` and `pulse` are deadlines, and each set expires at its
-- last one. That gives a clock without TIME, which some services refuse.
local function clock(set)
  local last = score_at(set, -1)
  return last and math.floor(last) - call('PTTL', set) or 0, last
end

-- The server's own time in ticks since 1970; nil if it refuses to tell.
local TICKS_PER_MS = 100
local function ticks_now()
  local time = redis.pcall('TIME')
  return time[1] and time[1] * 100000 + math.floor(time[2] / 10)
end

-- A replica may be behind, so its "no" proves nothing. A write that removes nothing finds it out.
local function unless_replica(reply)
  local refusal = redis.pcall('ZREMRANGEBYRANK', key.holders or key.lock, 1, 0)
  if type(refusal) == 'table' and string.find(refusal.err or '', 'READONLY You', 1, true) then
    return {err = 'READONLY this server is a replica'}
  end
  return reply
end

