-- arg: id, token?, ttl, at_least?. Replies 1 if held.
if not lock.is_held_by(arg.id, arg.token) then return unless_replica(0) end
lock.keep(note_of(arg.id), tonumber(arg.ttl), tonumber(arg.at_least or 0))
serve({changed = true})
return 1
