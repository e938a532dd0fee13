"""Values for django-redis's CLIENT_CLASS, whose `cache.lock()` gives libredlock.redis_py.Lock.

The options LOCK_MIXED and LOCK_URL set that class's `mixed` and `url` for one cache.
"""

import functools
from typing import Any

import django_redis.client

from .redis_py import Lock

__all__ = ["DefaultClient", "HerdClient", "SentinelClient", "ShardClient"]


@functools.cache
def _lock_class(mixed: bool, url: str | None) -> type[Lock]:
    return type("Lock", (Lock,), {"mixed": mixed, "url": url})


class DefaultClient(django_redis.client.DefaultClient):
    def lock(
        self,
        key: str,
        version: int | None = None,
        timeout: float | None = None,
        sleep: float = 0.1,
        blocking: bool = True,
        blocking_timeout: float | None = None,
        client: Any = None,
        thread_local: bool = True,
    ) -> Lock:
        kind = _lock_class(self._options.get("LOCK_MIXED", Lock.mixed), self._options.get("LOCK_URL", Lock.url))
        return kind(
            self.get_client(write=True) if client is None else client,
            self.make_key(key, version=version),
            timeout=timeout,
            sleep=sleep,
            blocking=blocking,
            blocking_timeout=blocking_timeout,
            thread_local=thread_local,
        )


class HerdClient(django_redis.client.HerdClient, DefaultClient):
    pass


class SentinelClient(django_redis.client.SentinelClient, DefaultClient):
    pass


class ShardClient(django_redis.client.ShardClient, DefaultClient):
    """Its lock() picks the server, and then calls ours."""
