"""The client for asyncio. No call blocks the loop, and a cancelled task holds nothing."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import sys
import weakref
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec, TypeVar

from ._arguments import Duration, Options, Text
from ._base import BaseClient, BaseLock, Block, Release
from ._calls import Call, Events
from ._errors import BusyError, InvalidError, LostError, RedlockError, UnavailableError
from ._naming import finished, reusable, terms
from ._native import lib

if TYPE_CHECKING:
    from contextlib import AbstractAsyncContextManager

    from typing_extensions import Unpack

    from ._records import Info

__all__ = ["Client", "Lock"]

P = ParamSpec("P")
T = TypeVar("T")

_queues: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, Events] = weakref.WeakKeyDictionary()


def _events(loop: asyncio.AbstractEventLoop) -> Events:
    if (events := _queues.get(loop)) is None:
        events = _queues[loop] = Events()
        loop.add_reader(events.fd, events.dispatch)
    return events


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


async def _run(call: Call[T]) -> T:
    try:
        loop = asyncio.get_running_loop()
        events, done = _events(loop), loop.create_future()
        tag = events.expect(call, functools.partial(_wake, done))
        try:
            await done
        finally:
            del events.awaited[tag]
        # Only the task itself collects the result, so no cancellation can come between the two.
        call.wait(0)
        result = call.result()
        # Not in a `finally`: an interruption here must abandon the result too.
        call.close()
        return result
    except BaseException as why:
        call.abandon(why)
        call.close()
        raise


class _Interruption:
    """Cancels the present task when a lock is lost, as asyncio.timeout() does when its time is up."""

    def __init__(self, lock: Lock) -> None:
        task = asyncio.current_task()
        if task is None:
            raise InvalidError("`async with` needs a task, which a loss can cancel")
        self._lock, self._fired = lock, False
        self._task: asyncio.Task[Any] | None = task
        self._earlier = task.cancelling() if sys.version_info >= (3, 11) else 0
        self._events = _events(task.get_loop())
        self._tag = self._events.subscribe(lib.redlock_lock_notify, lock._handle, self._fire)
        task.add_done_callback(self._forget)

    def _forget(self, _task: object) -> None:
        """A task that ends inside the block keeps it alive through its exception, and so its lock renewed."""
        self._task = None

    def _fire(self) -> None:
        self._fired = not self._lock._detached and self._task is not None and self._task.cancel()

    def end(self) -> bool:
        """Whether the task was cancelled by the loss, and by nothing else."""
        del self._events.awaited[self._tag]
        if self._task is None:
            return False
        self._task.remove_done_callback(self._forget)
        if sys.version_info >= (3, 11):
            return self._fired and self._task.uncancel() <= self._earlier
        return self._fired


class Lock(BaseLock):
    """An acquired lock. `async with lock:` is interrupted by its loss, and releases it at the block's end."""

    _interruption: _Interruption | None = None
    _waiters: tuple[asyncio.Future[None], ...] = ()

    async def __aenter__(self) -> Lock:
        self.assert_held()
        if self._interruption:
            raise InvalidError("this lock is already in an `async with`; to re-enter, acquire it again with an owner")
        self._interruption = _Interruption(self)
        return self

    async def __aexit__(self, _kind: object, failure: BaseException | None, _traceback: object) -> None:
        interruption, self._interruption = self._interruption, None
        interrupted = interruption and interruption.end() and isinstance(failure, asyncio.CancelledError)
        loss = self._loss() if interrupted else None
        try:
            if not self._detached:
                await self.release()
        except UnavailableError:
            pass  # The work has run, and the release is retried in the background.
        except RedlockError:
            if failure is None:
                raise
        except BaseException:
            self._abandon()
            raise
        if loss:
            raise loss from failure

    async def release(self) -> None:
        """Frees the lock and wakes the next waiter. Raises LostError if it did not last until now."""
        try:
            await _run(Release(self))
        finally:
            for waiter in self._waiters:
                waiter.get_loop().call_soon_threadsafe(_wake, waiter)

    async def lost(self) -> LostError:
        """Waits until the lock is lost or released, and gives the reason."""
        loop = asyncio.get_running_loop()
        events, ended = _events(loop), loop.create_future()
        if loss := self._loss():
            return loss
        tag = events.subscribe(lib.redlock_lock_notify, self._handle, functools.partial(_wake, ended))
        self._waiters += (ended,)
        try:
            await ended
        finally:
            del events.awaited[tag]
            self._waiters = tuple(waiter for waiter in self._waiters if waiter is not ended)
        # A release that was cancelled may not have begun yet.
        return self._loss() or LostError(f"lock {self.name!r} is being released")

    async def extend(self, ttl: Duration) -> None:
        """Makes the lock last `ttl` from now, and renewals ask for the same."""
        await _run(self._extend(ttl))

    async def check(self) -> None:
        """Like assert_held(), and Redis confirms that it has the token."""
        await _run(self._check())

    async def upgrade(self, *, wait: Duration | None = 0) -> bool:
        """Makes a share exclusive once it is the only one. If others remain, it gives False and stays."""
        with contextlib.suppress(BusyError):
            await _run(self._upgrade(wait))
            return True
        return False

    async def downgrade(self) -> None:
        """Makes an exclusive hold a share, with no gap."""
        await _run(self._downgrade())


class _Block(Block[Lock]):
    async def __aenter__(self) -> Lock:
        call = self._begin()
        try:
            return await self._keep(await _run(call)).__aenter__()
        except BaseException as why:
            call.abandon(why)
            raise

    async def __aexit__(self, kind: object, failure: BaseException | None, traceback: object) -> None:
        await self._lock.__aexit__(kind, failure, traceback)
        self._ended()

    if not TYPE_CHECKING:

        def __enter__(self, *_: object) -> NoReturn:
            raise TypeError("this client is for asyncio; write `async with`, or for `with` use libredlock.Client")

        __exit__ = __enter__


class Client(BaseClient):
    """libredlock.Client with coroutines. Any number of loops may share it."""

    async def acquire(
        self, name: Text, *, ttl: Duration, wait: Duration | None = 0, **options: Unpack[Options]
    ) -> Lock | None:
        """Takes a lock, or gives None if it is still busy after the wait."""
        try:
            return await _run(self._acquire(Lock, name, ttl, wait, options))
        except BusyError:
            return None

    def lock(
        self, name: Text, *, ttl: Duration, wait: Duration | None = 0, **options: Unpack[Options]
    ) -> AbstractAsyncContextManager[Lock]:
        """Holds a lock for one `async with` block. Its start raises BusyError. A loss ends it with LostError."""
        return _Block(self._acquire, Lock, name, ttl, wait, options)

    def locked(
        self, name: str | Callable[..., Text], *, ttl: Duration, wait: Duration | None = 0, **options: Unpack[Options]
    ) -> Callable[[Callable[P, Coroutine[Any, Any, T]]], Callable[P, Coroutine[Any, Any, T]]]:
        """Decorates an `async def` to run inside lock(). The name is a format or a function of its arguments."""
        options = reusable(options)

        def decorate(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
            terms_of = terms(name, options, function, awaited=True)

            @functools.wraps(function)
            async def run(*arguments: P.args, **keywords: P.kwargs) -> T:
                its_name, its_options = terms_of(arguments, keywords)
                async with self.lock(its_name, ttl=ttl, wait=wait, **its_options):
                    return finished(await function(*arguments, **keywords))

            return run

        return decorate

    async def adopt(self, name: Text, token: Text, *, renew: bool = False, max_hold: Duration | None = None) -> Lock:
        """Takes over a lock that was detached. Raises LostError if the token does not hold the name."""
        return await _run(self._adopt(Lock, name, token, {"renew": renew, "max_hold": max_hold}))

    async def inspect(self, name: Text) -> Info:
        """Says who holds a name, and who waits for it."""
        return await _run(self._inspect(name))

    async def list(self, prefix: Text = "", *, foreign: bool = False) -> AsyncIterator[Info]:
        """Walks the held locks under a prefix, in no order and now and then twice."""
        walk = self._walk(prefix, foreign)
        while info := await _run(self._step(walk)):
            yield info

    async def force_release(
        self, name: Text, *, foreign: bool = False, host: str | None = None, pid: int | None = None
    ) -> bool:
        """Frees a name whoever holds it, or only what one process holds. Says whether there was anything."""
        return await _run(self._force_release(name, foreign, host, pid))
