-- What is known of a hold besides its id, as one line in `notes`:
--   <id> <when it was granted, or -> <its own limit> <label> [@<pid@host>] [k<ms>] [u]
-- @ names its adopter, and u says that no process keeps it. k says how much later than
-- its lease its at-least time ends, or earlier if negative. The key lasts for both.

-- A hold that has no note gets an empty one, with no `line`.
local function note_of(id)
  local from, to = '[' .. id .. ' ', '(' .. id .. '!'
  local found = key.notes and redis.pcall('ZRANGE', key.notes, from, to, 'BYLEX', 'LIMIT', 0, 1) or {}
  -- Redis 6.0 has only this form, which users' ACLs need not allow.
  local line = (found.err and call('ZRANGEBYLEX', key.notes, from, to, 'LIMIT', 0, 1) or found)[1]
  if not line then return {id = id} end
  local since, limit, label, rest = string.match(line, '^%S+ (%S+) (%d+) (%S*)(.*)')
  return {
    id = id, line = line, since = tonumber(since), limit = tonumber(limit), label = label,
    adopter = match(rest, ' @(%S+)'), kept = tonumber(match(rest, ' k(%S+)') or ''),
    unattended = string.find(rest, ' u'),
  }
end

local function drop_note(note)
  if note.line then call('ZREM', key.notes, note.line) end
end

-- The lock must exist. A note that has nothing to say is not written.
local function put_note(note)
  local rest = (note.adopter and ' @' .. note.adopter or '') .. (note.kept and ' k' .. int(note.kept) or '')
    .. (note.unattended and ' u' or '')
  local line = (note.limit or rest ~= '') and table.concat(
    {note.id, note.since and int(note.since) or '-', int(note.limit or 0), (note.label or '') .. rest}, ' ')
  if not line or line == note.line then return end
  call('ZADD', key.notes, 0, line)
  drop_note(note)
  call('PEXPIRE', key.notes, math.max(call('PTTL', key.lock), 1))
end

-- What remains of its lease and of its at-least time, when the hold has `left` ms to go.
local function times_in(note, left)
  return left - math.max(note.kept or 0, 0), note.kept and left + math.min(note.kept, 0) or 0
end

-- The "pid@host" that has the hold.
local function process_of(note) return note.adopter or match(note.id, 'redlock:%x+:(%d+@%S*)$') end

