"""Lock classes for redis-py: `client.lock(name, lock_class=Lock)`, and AsyncLock for redis.asyncio.

Acquiring and releasing go through libredlock, for its queue. The rest is redis-py's own code on
the same key, so the locks outlive their process, and `lock.local.token` may be passed on.
"""

import asyncio
import contextlib
import functools
import threading
import weakref
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import redis.asyncio.lock
import redis.exceptions
import redis.lock

from . import _blocking
from . import asyncio as _asyncio
from ._arguments import encode, flag
from ._errors import InvalidError, LostError, UnavailableError
from ._redis_settings import url_of

__all__ = ["AsyncLock", "Lock"]

_SHORTEST_TTL, _LONGEST_TTL = 0.01, 366 * 86400


@functools.lru_cache(maxsize=64)
def _shared_client(kind: type, url: str) -> Any:
    return kind(url)


class _ThreadToken(threading.local):
    token: bytes | None = None


class _TaskToken(threading.local):
    """A task that acquired sees its own token, and so cannot free its successor's lock.

    Any other sees the thread's latest, as in redis-py, since tasks hand locks to each other.
    """

    def __init__(self) -> None:
        self._latest: bytes | None = None
        self._own: weakref.WeakKeyDictionary[object, bytes] = weakref.WeakKeyDictionary()

    def _task(self) -> object:
        return asyncio._get_running_loop() and asyncio.current_task()

    @property
    def token(self) -> bytes | None:
        task = self._task()
        return self._own.get(task, self._latest) if task else self._latest

    @token.setter
    def token(self, token: bytes | None) -> None:
        if token is not None:
            self._latest = token
            if task := self._task():
                self._own[task] = token
            return
        ended = self.token
        self._own = weakref.WeakKeyDictionary({task: own for task, own in self._own.items() if own != ended})
        if self._latest == ended:
            self._latest = None


class _DropIn:
    #: Turn it on while other hosts still use redis-py's lock, so that they get their turns.
    mixed: ClassVar[bool] = False
    #: A libredlock URL, to use in place of the Redis client's settings.
    url: ClassVar[str | None] = None

    redis: Any
    name: Any
    local: Any
    timeout: Any
    blocking: bool
    blocking_timeout: Any
    # The latest acquire's token and handle, which spare its release a round trip.
    _latest: tuple[bytes, Any] | None = None

    def _open(self, kind: type) -> Any:
        if flag("mixed", self.mixed) and self.url:
            raise InvalidError("the lock class has both `url` and `mixed`; put mixed=true in the URL instead")
        return _shared_client(kind, self.url or url_of(self.redis, self.mixed))

    def _encode(self, value: Any) -> bytes:
        return bytes(self.redis.get_encoder().encode(value))

    def _terms(self, blocking: bool | None, blocking_timeout: float | None, token: Any) -> dict[str, Any]:
        blocks = self.blocking if blocking is None else blocking
        wait = self.blocking_timeout if blocking_timeout is None else blocking_timeout
        ttl = min(self.timeout or _LONGEST_TTL, _LONGEST_TTL)
        return {
            "name": self._encode(self.name),
            "ttl": max(ttl, _SHORTEST_TTL) if ttl > 0 else ttl,
            "wait": 0 if not blocks else None if wait is None or wait > _LONGEST_TTL else max(wait, 0),
            "token": None if token is None else self._encode(token),
        }

    def _keep(self, lock: _blocking.Lock | _asyncio.Lock | None) -> bool:
        if lock is None:
            return False
        lock.detach()
        self.local.token = token = encode("token", lock.token)
        self._latest = token, lock
        return True

    def _take_handle(self, token: bytes) -> Any:
        """None if the token came from elsewhere, or only Redis knows whether it still holds."""
        latest, self._latest = self._latest, None
        return latest[1] if latest and latest[0] == token and latest[1].held else None

    @contextlib.contextmanager
    def _their_errors(self) -> Iterator[None]:
        try:
            yield
        except UnavailableError as outage:
            raise redis.exceptions.ConnectionError(str(outage)) from outage
        except LostError as loss:
            message = "Cannot release a lock that's no longer owned"
            raise redis.exceptions.LockNotOwnedError(message, lock_name=self.name) from loss


class Lock(_DropIn, redis.lock.Lock):
    """redis-py's lock, with waiters that are served in order and woken at once."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._client: _blocking.Client = self._open(_blocking.Client)
        if self.thread_local:
            self.local = _ThreadToken()

    def acquire(
        self,
        sleep: float | None = None,
        blocking: bool | None = None,
        blocking_timeout: float | None = None,
        token: str | bytes | None = None,
    ) -> bool:
        with self._their_errors():
            return self._keep(self._client.acquire(**self._terms(blocking, blocking_timeout, token)))

    def do_release(self, expected_token: str | bytes) -> None:
        token = self._encode(expected_token)
        with self._their_errors():
            (self._take_handle(token) or self._client.adopt(self._encode(self.name), token)).release()

    def do_extend(self, additional_time: float, replace_ttl: bool) -> Literal[True]:
        self._latest = None
        return super().do_extend(additional_time, replace_ttl)

    def do_reacquire(self) -> Literal[True]:
        self._latest = None
        return super().do_reacquire()


class AsyncLock(_DropIn, redis.asyncio.lock.Lock):
    """Lock's twin for redis.asyncio."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._client: _asyncio.Client = self._open(_asyncio.Client)
        if self.thread_local:
            self.local = _TaskToken()

    async def acquire(
        self,
        blocking: bool | None = None,
        blocking_timeout: float | None = None,
        token: str | bytes | None = None,
        *,
        sleep: float | None = None,
    ) -> bool:
        with self._their_errors():
            return self._keep(await self._client.acquire(**self._terms(blocking, blocking_timeout, token)))

    async def do_release(self, expected_token: str | bytes) -> None:
        token = self._encode(expected_token)
        with self._their_errors():
            await (self._take_handle(token) or await self._client.adopt(self._encode(self.name), token)).release()

    async def do_extend(self, additional_time: float, replace_ttl: bool) -> Literal[True]:
        self._latest = None
        return await super().do_extend(additional_time, replace_ttl)

    async def do_reacquire(self) -> Literal[True]:
        self._latest = None
        return await super().do_reacquire()
