"""What the blocking client and the asyncio one share: each request, and all that sends nothing."""

from __future__ import annotations

import _thread
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, NoReturn, TypeVar

from . import _held, _host
from ._arguments import Duration, Options, Text, c_string, encode, flag, integer, milliseconds, native_options
from ._arguments import wait_milliseconds as waiting
from ._calls import Call, nothing
from ._errors import InvalidError, LostError, RedlockError
from ._native import NULL, Function, Pointer, create, ffi, invoke, lib, text

if TYPE_CHECKING:
    from ._records import Counters, Info, Key, Kind

L = TypeVar("L", bound="BaseLock")

_LOCK = ffi.typeof("redlock_lock **")
_ONLY_FOR_A_BLOCK = (
    "what lock() gives holds nothing until its `with` or `async with`, whose `as` gives the lock; "
    "use acquire() to get a lock or None, and locked() to decorate a function"
)


class BaseLock:
    _detached = False
    _last_release: Pointer = None
    # A weak reference to the block that is to release it.
    _block: object = None

    def __init__(self, client: BaseClient, handle: Pointer) -> None:
        # In this order, so that the client is freed last: see free_client.
        self._handle, self._client = handle, client

    def __repr__(self) -> str:
        return f"<libredlock lock {self.name!r}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a lock cannot be pickled or copied; detach() it, and adopt() it by its name and token")

    @property
    def name(self) -> str:
        """Of several names, the first that was given."""
        return text(lib.redlock_lock_name, self._handle) or ""

    @property
    def token(self) -> str:
        """The secret that adopts this lock."""
        return text(lib.redlock_lock_token, self._handle) or ""

    @property
    def fence(self) -> int | None:
        """A number that rises with each holder, if `fence=True` asked for one."""
        return int(lib.redlock_lock_fence(self._handle)) or None

    @property
    def keys(self) -> tuple[Key, ...]:
        """Each name's whole Redis key with its present fence, sorted by key."""
        from ._records import read_keys

        return read_keys(self._handle)

    @property
    def kind(self) -> Kind:
        """Whether it is now exclusive or shared, which does not say that it is held."""
        from ._records import KINDS

        return KINDS[lib.redlock_lock_kind(self._handle)]

    @property
    def remaining(self) -> float:
        """For how many seconds it may still be relied on; 0 once it is lost or released."""
        return int(lib.redlock_lock_remaining_ms(self._handle)) / 1000

    @property
    def held(self) -> bool:
        """It sends nothing, so a loop can ask."""
        return self._loss() is None

    def assert_held(self) -> None:
        """Raises LostError with the reason, if it is lost or released. It sends nothing."""
        if loss := self._loss():
            raise loss

    def detach(self) -> None:
        """Stops renewal, and lets the lock outlive its block and its process. The handle still works."""
        self._detached = True
        lib.redlock_lock_detach(self._handle)
        _held.discard(self)

    def _loss(self) -> LostError | None:
        try:
            invoke(lib.redlock_lock_valid, self._handle)
        except LostError as loss:
            self._client._log.deliver()
            return loss
        return None

    def _call(self, start: Function, *arguments: int) -> Call[None]:
        return Call(self._client._log, nothing, start, self._handle, *arguments)

    def _check(self) -> Call[None]:
        return self._call(lib.redlock_check_start)

    def _extend(self, ttl: Duration) -> Call[None]:
        return self._call(lib.redlock_extend_start, milliseconds("ttl", ttl))

    def _upgrade(self, wait: Duration | None) -> Call[None]:
        return self._call(lib.redlock_upgrade_start, waiting(wait))

    def _downgrade(self) -> Call[None]:
        return self._call(lib.redlock_downgrade_start)

    def _abandon(self) -> None:
        """Releases for a caller that was interrupted, unless that has begun."""
        if self._last_release is None:
            self._release_in_background()

    def _release_in_background(self) -> Pointer:
        """Gives the call, which the lock keeps, since freeing it would cancel it."""
        made = ffi.new("redlock_call **")
        lib.redlock_release_start(self._handle, made, NULL)
        self._last_release = call = ffi.gc(made[0], lib.redlock_call_free)
        # Nobody reads this queue. If it cannot be made, one poll starts the release all the same.
        events = ffi.new("redlock_events **")
        if lib.redlock_events_new(events, NULL) or lib.redlock_call_notify(call, events[0], 0, NULL):
            lib.redlock_call_wait(call, 0, NULL, NULL)
        lib.redlock_events_free(events[0])
        return call


class Release(Call[None]):
    def __init__(self, lock: BaseLock) -> None:
        self._lock = lock
        Call.__init__(self, lock._client._log, nothing, lib.redlock_release_start, lock._handle)

    def result(self) -> None:
        _held.discard(self._lock)

    def abandon(self, why: BaseException) -> None:
        if isinstance(why, LostError):
            _held.discard(self._lock)
        elif not isinstance(why, RedlockError):
            _held.add(self._lock)
            self._lock._release_in_background()


class _Take(Call[L]):
    """An acquire or an adoption."""

    _lock: L | None = None

    def __init__(self, client: BaseClient, kind: type[L], start: Function, *arguments: object) -> None:
        self._client, self._kind, self._start, self._place = client, kind, start, ffi.new(_LOCK)
        client._log.listen()
        Call.__init__(self, client._log, nothing, start, client._handle, *arguments)  # type: ignore[arg-type]

    def admit(self) -> None:
        # Before the test, so that an exit either waits for this call or is seen by it.
        _held.takes.add(self)
        self.pointer = self.pointer or _held.parked.pop(self, NULL)
        if _host.exiting_thread and (_host.exiting_thread != _thread.get_ident() or not self.pointer):
            # It ends a daemon thread with no traceback.
            raise SystemExit("the process is exiting, and takes no more locks")

    def park(self) -> None:
        _held.parked[self], self.pointer = self.pointer, NULL

    def close(self) -> None:
        pointer, self.pointer = self.pointer or _held.parked.pop(self, NULL), NULL
        lib.redlock_call_free(pointer)
        _held.takes.discard(self)

    def result(self) -> L:
        # The place is emptied first, so that no interruption leaves the handle with two owners.
        handle, self._place[0] = self._place[0], NULL
        self._lock = lock = self._kind(self._client, ffi.gc(handle, lib.redlock_lock_free))
        _held.add(lock)
        return lock

    def abandon(self, why: BaseException) -> None:
        # The handler of a signal that comes during the last slice raises after the lock is collected.
        lock = self.result() if self._place[0] else self._lock
        if lock is not None and self._start == lib.redlock_adopt_start:
            lock.detach()
        elif lock is not None:
            lock._abandon()


class Block(Generic[L]):
    """An acquire that waits for its `with`."""

    _lock: L

    def __init__(self, acquire: Callable[..., Call[L]], *arguments: object) -> None:
        self._unused = [(acquire, arguments)]

    def _begin(self) -> Call[L]:
        """Only once, or two blocks that share it could release each other's lock."""
        try:
            acquire, arguments = self._unused.pop()
        except IndexError:
            raise InvalidError("what lock() gives serves one block; call lock() again for each") from None
        return acquire(*arguments)

    def _keep(self, lock: L) -> L:
        # A signal's handler can raise before the first line of the block's end. Renewal then stops when this
        # object goes. A release could come too soon: a generator's block may be collected before its `finally` runs.
        handle, detach = lock._handle, lib.redlock_lock_detach
        self._lock, lock._block = lock, weakref.ref(self, lambda _: detach(handle))
        return lock

    def _ended(self) -> None:
        self._lock._block = None

    if not TYPE_CHECKING:  # A type checker goes on refusing these.

        def _refuse(self, *_: object, **__: object) -> NoReturn:
            raise TypeError(_ONLY_FOR_A_BLOCK)

        __bool__ = __call__ = __await__ = _refuse

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(f"no attribute {name!r}: {_ONLY_FOR_A_BLOCK}")


def _take_info(call: Pointer) -> Info:
    from ._records import read_info

    return read_info(ffi.gc(lib.redlock_call_info(call), lib.redlock_info_free))


def _take_next_info(call: Pointer) -> Info | None:
    from ._records import read_info

    info = lib.redlock_call_info(call)
    return read_info(ffi.gc(info, lib.redlock_info_free)) if info else None


class BaseClient:
    def __init__(self, url: str) -> None:
        """Checks the URL. The client connects on first use, and again whenever it must."""
        from ._log import Log

        self._handle = create("client", c_string("URL", url), free=_host.free_client)
        self._log = Log(self._handle)
        _held.clients.add(self)

    def _flush(self) -> None:
        """Waits for the releases and clean-ups that are under way, and logs how they went."""
        lib.redlock_client_flush(self._handle)
        self._log.deliver()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a client cannot be pickled or copied; pass its URL, and make another")

    def counters(self) -> Counters:
        """This client's totals in this process."""
        from ._records import read_counters

        return read_counters(self._handle)

    def _acquire(self, kind: type[L], name: Text, ttl: Duration, wait: Duration | None, options: Options) -> Call[L]:
        raw = encode("name", name)
        ttl_ms, wait_ms = milliseconds("ttl", ttl), waiting(wait)
        take = _Take(self, kind, lib.redlock_acquire_start, raw, len(raw), ttl_ms, wait_ms, native_options(options))
        take.is_lasting = bool(options.get("at_least"))
        return take

    def _adopt(self, kind: type[L], name: Text, token: Text, options: Options) -> Call[L]:
        raw, secret = encode("name", name), encode("token", token)
        return _Take(self, kind, lib.redlock_adopt_start, raw, len(raw), secret, len(secret), native_options(options))

    def _inspect(self, name: Text) -> Call[Info]:
        raw = encode("name", name)
        return Call(self._log, _take_info, lib.redlock_inspect_start, self._handle, raw, len(raw))

    def _walk(self, prefix: Text, foreign: bool) -> Pointer:
        raw = encode("prefix", prefix)
        return create("list", self._handle, raw, len(raw), flag("foreign", foreign))

    def _step(self, walk: Pointer) -> Call[Info | None]:
        return Call(self._log, _take_next_info, lib.redlock_list_next_start, walk)

    def _force_release(self, name: Text, foreign: bool, host: str | None, pid: int | None) -> Call[bool]:
        raw = encode("name", name)
        whom: tuple[object, ...]
        if host is None and pid is None:
            start, whom = lib.redlock_force_release_start, (flag("foreign", foreign),)
        elif host is None or pid is None or foreign:
            raise InvalidError("to free one holder, give both its host and its pid, and leave out foreign")
        else:
            start, whom = lib.redlock_force_release_holder_start, (integer("pid", pid), c_string("host", host))
        return Call(self._log, lib.redlock_call_was_held, start, self._handle, raw, len(raw), *whom)
