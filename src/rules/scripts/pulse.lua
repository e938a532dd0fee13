-- Which waiting clients are alive. `pulse` holds each one's deadline, plus 0.5 if it is subscribed.
local PULSE_MS = 1500

-- Pub/sub may be denied, which gives nil. Waiters then poll.
local function subscribers(client) return redis.pcall('PUBSUB', 'NUMSUB', 'redlock:' .. client)[2] end
local function is_heard(client) return (subscribers(client) or 0) > 0 end

-- With `request`, the message says that it was handed the lock, and under which id.
local function wake(waiter, request)
  local handed = request and ' ' .. request .. ' ' .. waiter.id or ''
  redis.pcall('PUBLISH', 'redlock:' .. waiter.client, waiter.number .. handed)
end

local function put_pulse(client, heard)
  local now = clock(key.pulse)
  local is_new = call('ZADD', key.pulse, int(now + PULSE_MS) .. (heard and '.5' or ''), client) == 1
  call('PEXPIRE', key.pulse, PULSE_MS)
  if not is_new then return end
  for _, dead in ipairs(call('ZRANGEBYSCORE', key.pulse, '-inf', int(now), 'LIMIT', 0, 4)) do
    call('ZREM', key.pulse, dead)
  end
end

-- A frozen client's pulse runs out; a killed one's subscription ends at once.
local function is_alive(client)
  local deadline = tonumber(call('ZSCORE', key.pulse, client) or -1)
  return deadline >= 0 and deadline >= clock(key.pulse) and (deadline % 1 == 0 or subscribers(client) ~= 0)
end

