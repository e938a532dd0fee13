"""The client whose calls block their thread, or under gevent their greenlet."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NoReturn, ParamSpec, TypeVar

from . import _host
from ._arguments import Duration, Options, Text
from ._base import BaseClient, BaseLock, Block, Release
from ._calls import Call, Events
from ._errors import BusyError, RedlockError, UnavailableError

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from typing_extensions import Unpack

    from ._records import Info

P = ParamSpec("P")
T = TypeVar("T")

# Signal handlers run between two slices of a wait.
_SLICE_MS = 50


def _await_end(call: Call[T]) -> None:
    """Collects nothing, so the handler of a signal that comes meanwhile can still undo a success."""
    import selectors

    events = Events()
    events.expect(call, lambda: None)
    with selectors.PollSelector() as selector:
        selector.register(events.fd, selectors.EVENT_READ)
        while not selector.select(_SLICE_MS / 1000):
            pass


def _run(call: Call[T]) -> T:
    try:
        if "gevent" in sys.modules and (hub := _host.hub()) is not None:
            from ._gevent import await_end

            await_end(hub, call)
        elif call.is_lasting:
            _await_end(call)
        while not call.wait(_SLICE_MS):
            pass
        result = call.result()
        # Not in a `finally`: an interruption here must abandon the result too.
        call.close()
        return result
    except BaseException as why:
        call.abandon(why)
        call.close()
        raise


class Lock(BaseLock):
    """An acquired lock, which threads may share. `with lock:` releases it at the block's end."""

    def __enter__(self) -> Lock:
        self.assert_held()
        return self

    def __exit__(self, _kind: object, failure: BaseException | None, _traceback: object) -> None:
        try:
            if not self._detached:
                self.release()
        except UnavailableError:
            pass  # The work has run, and the release is retried in the background.
        except RedlockError:
            if failure is None:
                raise
        except BaseException:
            self._abandon()
            raise

    def release(self) -> None:
        """Frees the lock and wakes the next waiter. Raises LostError if it did not last until now."""
        _run(Release(self))

    def extend(self, ttl: Duration) -> None:
        """Makes the lock last `ttl` from now, and renewals ask for the same."""
        _run(self._extend(ttl))

    def check(self) -> None:
        """Like assert_held(), and Redis confirms that it has the token."""
        _run(self._check())

    def upgrade(self, *, wait: Duration | None = 0) -> bool:
        """Makes a share exclusive once it is the only one. If others remain, it gives False and stays."""
        try:
            _run(self._upgrade(wait))
        except BusyError:
            return False
        return True

    def downgrade(self) -> None:
        """Makes an exclusive hold a share, with no gap."""
        _run(self._downgrade())


class _Block(Block[Lock]):
    def __enter__(self) -> Lock:
        call = self._begin()
        try:
            return self._keep(_run(call))
        except BaseException as why:
            call.abandon(why)
            raise

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> None:
        self._lock.__exit__(kind, failure, traceback)
        self._ended()

    if not TYPE_CHECKING:

        def __aenter__(self, *_: object) -> NoReturn:
            raise TypeError("this client blocks; write `with`, or for `async with` use libredlock.asyncio.Client")

        __aexit__ = __aenter__


class Client(BaseClient):
    """The way to one Redis deployment. Share it: it is safe across threads, greenlets and fork.

    Times are seconds or timedeltas. A wait of 0 tries once, and None has no limit.
    """

    def acquire(
        self, name: Text, *, ttl: Duration, wait: Duration | None = 0, **options: Unpack[Options]
    ) -> Lock | None:
        """Takes a lock, or gives None if it is still busy after the wait."""
        try:
            return _run(self._acquire(Lock, name, ttl, wait, options))
        except BusyError:
            return None

    def lock(
        self, name: Text, *, ttl: Duration, wait: Duration | None = 0, **options: Unpack[Options]
    ) -> AbstractContextManager[Lock]:
        """Holds a lock for one `with` block. Its start raises BusyError, and its end LostError."""
        return _Block(self._acquire, Lock, name, ttl, wait, options)

    def locked(
        self, name: str | Callable[..., Text], *, ttl: Duration, wait: Duration | None = 0, **options: Unpack[Options]
    ) -> Callable[[Callable[P, T]], Callable[P, T]]:
        """Decorates a function to run inside lock(). The name is a format of its arguments, or a function of them."""
        from ._naming import finished, reusable, terms

        options = reusable(options)

        def decorate(function: Callable[P, T]) -> Callable[P, T]:
            terms_of = terms(name, options, function, awaited=False)

            @functools.wraps(function)
            def run(*arguments: P.args, **keywords: P.kwargs) -> T:
                its_name, its_options = terms_of(arguments, keywords)
                with self.lock(its_name, ttl=ttl, wait=wait, **its_options):
                    return finished(function(*arguments, **keywords))

            return run

        return decorate

    def adopt(self, name: Text, token: Text, *, renew: bool = False, max_hold: Duration | None = None) -> Lock:
        """Takes over a lock that was detached. Raises LostError if the token does not hold the name."""
        return _run(self._adopt(Lock, name, token, {"renew": renew, "max_hold": max_hold}))

    def inspect(self, name: Text) -> Info:
        """Says who holds a name, and who waits for it."""
        return _run(self._inspect(name))

    def list(self, prefix: Text = "", *, foreign: bool = False) -> Iterator[Info]:
        """Walks the held locks under a prefix, in no order and now and then twice."""
        walk = self._walk(prefix, foreign)
        while info := _run(self._step(walk)):
            yield info

    def force_release(
        self, name: Text, *, foreign: bool = False, host: str | None = None, pid: int | None = None
    ) -> bool:
        """Frees a name whoever holds it, or only what one process holds. Says whether there was anything."""
        return _run(self._force_release(name, foreign, host, pid))
