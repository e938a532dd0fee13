"""The locks that this process holds or is taking, and their end at its exit.

Each lock is kept here until it is released, detached or lost. So `if client.acquire(...):` holds its
lock, and the garbage collector never frees a held one, which would block whatever it interrupted.
"""

from __future__ import annotations

import _thread
import atexit
import os
import sys
import time
import weakref
from typing import TYPE_CHECKING

from . import _host
from ._native import NULL, Pointer, lib

if TYPE_CHECKING:
    from ._base import BaseClient, BaseLock

_EXIT_PATIENCE = 2.0
_FEW = 64

_locks: set[BaseLock] = set()
# The number of locks at which the lost ones are next swept out; 0 before this process's first lock.
_sweep_at = 0

# The acquires and adoptions that are under way.
takes: set[object] = set()
# The calls of those whose callers are suspended. Only the thread that pops one may use it.
parked: dict[object, Pointer] = {}

clients: weakref.WeakSet[BaseClient] = weakref.WeakSet()

discard = _locks.discard


def add(lock: BaseLock) -> None:
    global _sweep_at
    if len(_locks) >= _sweep_at:
        if not _sweep_at:
            _hook_workers_exit()
        _locks.difference_update([held for held in _locks.copy() if not held.remaining])
        _sweep_at = 2 * len(_locks) + _FEW
    _locks.add(lock)


def _cancel_takes(deadline: float) -> None:
    """A call that a thread is inside ends by itself, after its slice."""
    _host.exiting_thread = _thread.get_ident()
    while True:
        for take in takes.copy():
            if call := parked.pop(take, None):
                lib.redlock_call_free(call)
                takes.discard(take)
        if not takes or time.monotonic() > deadline:
            return
        _host.original("time", "sleep")(0.001)


def _release_all() -> None:
    deadline = time.monotonic() + _EXIT_PATIENCE
    # First, or a release would hand its lock to a waiter of this process.
    _cancel_takes(deadline - _EXIT_PATIENCE / 2)
    locks = _locks.copy()
    for call in [lock._release_in_background() for lock in locks]:
        lib.redlock_call_wait(call, max(0, int((deadline - time.monotonic()) * 1000)), NULL, NULL)
    for lock in locks:
        # If its release has not even begun, freeing the handle would wait for another.
        lib.redlock_lock_detach(lock._handle)
    for client in list(clients):
        client._flush()


def _hook_workers_exit() -> None:
    """The workers of multiprocessing run finalizers of their own instead of atexit's."""
    util = sys.modules.get("multiprocessing.util")
    if util and util.process.parent_process():
        util.Finalize(None, _release_all_if_alone, exitpriority=-100)


def _release_all_if_alone() -> None:
    """Those finalizers run before the threads are joined, which may still count on their locks."""
    import threading

    if all(thread.daemon or thread is threading.current_thread() for thread in threading.enumerate()):
        _release_all()


def _leave_to_parent() -> None:
    global _sweep_at
    _sweep_at = 0
    _locks.clear()
    takes.clear()
    _host.exiting_thread = None


atexit.register(_release_all)
os.register_at_fork(after_in_child=_leave_to_parent)
