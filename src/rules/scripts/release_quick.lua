-- The release of a plain lock that nobody waits for ends here, before the other files cost it anything.
if arg.plain and call('EXISTS', key.holders, key.queue) == 0 and redis.pcall('GET', key.lock) == arg.id then
  return call('DEL', key.lock)
end

