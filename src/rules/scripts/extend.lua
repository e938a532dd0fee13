-- arg: id, token?, ttl, at_least?. Replies 1 if held.
if not lock.is_held_by(arg.id, arg.token) then return unless_replica(0) end
lock.lengthen(arg.id, arg.ttl, arg.at_least)
return 1
