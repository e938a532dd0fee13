"""Requests to Redis that are under way. A client drives one in slices, or through an event queue."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from ._native import NULL, Function, Pointer, create, failure, ffi, invoke, lib

if TYPE_CHECKING:
    from ._log import Log

T = TypeVar("T")

_PENDING: int = lib.REDLOCK_PENDING
_CALL, _ERROR = ffi.typeof("redlock_call **"), ffi.typeof("redlock_error **")


class Call(Generic[T]):
    """Whoever makes one calls wait() until it is done, then result(), abandon() if anything raised, and close()."""

    # Where the library stores the handle, for a call that gives one.
    _place: Pointer = NULL
    # Whether a release would not undo its success.
    is_lasting = False

    def __init__(self, log: Log, read: Callable[[Pointer], T], start: Function, *arguments: object) -> None:
        self._log, self._read = log, read
        made, self._error = ffi.new(_CALL), ffi.new(_ERROR)
        if status := start(*arguments, made, self._error):
            raise failure(status, self._error[0])
        self.pointer: Pointer = made[0]

    def admit(self) -> None:
        """Comes before each use of `pointer`. It raises if the process's exit forbids the call."""

    def wait(self, milliseconds: int) -> bool:
        """Whether it has succeeded by then. It raises a failure."""
        self.admit()
        status = lib.redlock_call_wait(self.pointer, milliseconds, self._place, self._error)
        if status == _PENDING:
            return False
        if self._log.observer:
            self._log.deliver()
        if status:
            raise failure(status, self._error[0])
        return True

    def park(self) -> None:
        """The caller is about to be suspended until the call is done."""

    def result(self) -> T:
        return self._read(self.pointer)

    def abandon(self, why: BaseException) -> None:
        """The caller gets no result, because the call failed or was interrupted."""

    def close(self) -> None:
        """Cancels the call, unless wait() has seen its end."""
        pointer, self.pointer = self.pointer, NULL
        lib.redlock_call_free(pointer)


def nothing(_call: Pointer) -> None:
    """Reads the result of a call that has none."""


class Events:
    """The library's notices for one event loop, behind one descriptor."""

    def __init__(self) -> None:
        self._handle = create("events")
        self._tags = itertools.count()
        self._tag = ffi.new("uint64_t *")
        self.fd: int = lib.redlock_events_fd(self._handle)
        self.awaited: dict[int, Callable[[], object]] = {}

    def subscribe(self, notify: Function, subject: Pointer, callback: Callable[[], object]) -> int:
        """Gives a tag, which the subscriber takes out of `awaited` in the end."""
        tag = next(self._tags)
        invoke(notify, subject, self._handle, tag)
        self.awaited[tag] = callback
        return tag

    def expect(self, call: Call[T], callback: Callable[[], object]) -> int:
        """Subscribes to a call's end, and leaves the call to the library's thread."""
        call.admit()
        tag = self.subscribe(lib.redlock_call_notify, call.pointer, callback)
        call.park()
        return tag

    def dispatch(self) -> None:
        while lib.redlock_events_next(self._handle, self._tag):
            if callback := self.awaited.get(self._tag[0]):
                callback()
