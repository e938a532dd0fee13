"""Waiting for a call in a greenlet, while the hub runs the others."""

import os
import weakref
from typing import Any

import gevent
from gevent.event import Event

from ._calls import Call, Events

_READABLE = 1


class _Watch:
    """Its watcher runs only while a call waits, so that an idle hub can still end."""

    def __init__(self, hub: Any) -> None:
        self.events = Events()
        self.watcher = hub.loop.io(self.events.fd, _READABLE)


_watches: weakref.WeakKeyDictionary[object, _Watch] = weakref.WeakKeyDictionary()


def await_end(hub: Any, call: Call[Any]) -> None:
    """Returns at once in the hub itself, which cannot switch."""
    if gevent.getcurrent() is hub:
        return
    watch = _watches.get(hub) or _watches.setdefault(hub, _Watch(hub))
    events, done = watch.events, Event()
    tag = events.expect(call, done.set)
    try:
        if not watch.watcher.active:
            watch.watcher.start(events.dispatch)
        done.wait()
    finally:
        del events.awaited[tag]
        if not events.awaited:
            watch.watcher.stop()


def _leave_to_parent() -> None:
    """A greenlet that was waiting at the fork wakes, and learns that its call is the parent's."""
    for watch in _watches.values():
        watch.watcher.stop()
        for wake in list(watch.events.awaited.values()):
            wake()
    _watches.clear()


os.register_at_fork(after_in_child=_leave_to_parent)
