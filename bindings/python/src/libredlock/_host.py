"""Who is calling: a task, a greenlet or a thread. Nothing here imports asyncio or gevent first."""

import _thread
import itertools
import sys
import weakref
from typing import Any

from ._native import Pointer, lib

_numbers = itertools.count()
_callers: weakref.WeakKeyDictionary[object, int] = weakref.WeakKeyDictionary()
_this_thread = _thread._local()
# The thread that runs the exit, once that has begun.
exiting_thread: int | None = None


def original(module: str, name: str) -> Any:
    """A function of the standard library, as it was before gevent patched it."""
    monkey = sys.modules.get("gevent.monkey")
    return monkey.get_original(module, name) if monkey else getattr(sys.modules[module], name)


def _loop() -> Any:
    events = sys.modules.get("asyncio.events")
    return events and events._get_running_loop()


def hub() -> Any:
    """This thread's gevent hub, if it has one."""
    hubs = sys.modules.get("gevent._hub_local")
    return hubs and hubs.get_hub_if_exists()


def _coroutine() -> object:
    if _loop() and (task := sys.modules["asyncio"].current_task()):
        return task
    greenlets = sys.modules.get("greenlet")
    current = greenlets and greenlets.getcurrent()
    return current if current and current.parent is not None else None


def caller_number() -> int:
    """Unlike an id() or a thread's identifier, it is never used again."""
    if (coroutine := _coroutine()) is not None:
        return _callers.setdefault(coroutine, next(_numbers))
    number: int = _this_thread.__dict__.setdefault("number", next(_numbers))
    return number


def free_client(client: Pointer, free: Any = lib.redlock_client_free, ending: Any = sys.is_finalizing) -> None:
    """Freeing waits for the clean-ups of cancelled calls, which an event loop must not.

    The defaults outlive this module's globals at the interpreter's end.
    """
    if ending() or exiting_thread or not (_loop() or hub() is not None):
        free(client)
        return
    try:
        original("_thread", "start_new_thread")(free, (client,))
    except RuntimeError:  # The process is exiting, or has no thread to spare.
        free(client)
