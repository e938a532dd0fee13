"""The Python worker: worker.py LIBRARY URL. driver/worker.go has the protocol."""

import asyncio
import logging
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager

import redis
import redis.asyncio
import redis.utils

import libredlock

TTL = 10
now = time.monotonic_ns

library, url = sys.argv[1:]
lock: Callable[[str], AbstractContextManager[object]]
async_lock: Callable[[str], AbstractAsyncContextManager[object]]

if library == "redis-py":
    assert redis.utils.HIREDIS_AVAILABLE, "redis-py is measured with hiredis"
    theirs, their_async = redis.Redis.from_url(url), redis.asyncio.Redis.from_url(url)
    lock, async_lock = (lambda name: theirs.lock(name, TTL)), (lambda name: their_async.lock(name, TTL))
else:
    if library == "libredlock-logging":
        logging.basicConfig()
    ours, our_async = libredlock.Client(url), libredlock.asyncio.Client(url)
    lock, async_lock = (
        lambda name: ours.lock(name, ttl=TTL, wait=None),
        lambda name: our_async.lock(name, ttl=TTL, wait=None),
    )
loop = asyncio.new_event_loop()


def cycles(callers: int, span: int, limit: int) -> list[int]:
    """One caller blocks, and more are asyncio tasks."""
    start = now()

    async def task(name: str) -> int:
        done = 0
        while done < limit and now() - start < span:
            async with async_lock(name):
                done += 1
        return done

    async def tasks() -> int:
        return sum(await asyncio.gather(*(task(f"python:{caller}") for caller in range(callers))))

    if callers > 1:
        return [loop.run_until_complete(tasks()), now() - start]
    done = 0
    while done < limit and now() - start < span:
        with lock("python:0"):
            done += 1
    while "release=background" in url and ours.inspect("python:0").kind is not libredlock.Kind.FREE:
        pass
    return [done, now() - start]


def contend(start: int, end: int, hold: int, pause: int, _callers: int) -> list[int]:
    moments = []
    time.sleep(max(0, start - now()) / 1e9)
    while (asked := now()) < end:
        with lock("contended"):
            got = now()
            time.sleep(hold / 1e9)
            moments += [asked, got, now()]
        time.sleep(pause / 1e9)
    return moments


def importing() -> list[int]:
    """The time that a new interpreter takes to import the package."""
    program = "from time import monotonic_ns as now; start = now(); import libredlock; print(now() - start)"
    return [int(subprocess.check_output([sys.executable, "-c", program]))]


commands: dict[str, Callable[..., list[int]]] = {"cycles": cycles, "contend": contend, "importing": importing}
print(flush=True)
for line in sys.stdin:
    verb, *words = line.split()
    print(*commands[verb](*map(int, words)), flush=True)
