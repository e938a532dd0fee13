-- The renewal of a plain lock ends here, before the other files cost it anything.
if not (key.holders or arg.token or arg.at_least) and redis.pcall('GET', key.lock) == arg.id then
  return call('PEXPIRE', key.lock, int(math.max(tonumber(arg.ttl), call('PTTL', key.lock))))
end

