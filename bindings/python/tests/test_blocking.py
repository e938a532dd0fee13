"""Blocks, arguments, the decorator, owners and logging."""

import gc
import logging
import math
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest

from libredlock import BusyError, Client, InvalidError, LostError
from support import Server, until


def test_a_block_is_refused_when_busy_and_releases_at_its_end(client: Client, server: Server) -> None:
    with client.lock("a", ttl=600):
        with pytest.raises(BusyError), client.lock("a", ttl=600):
            pytest.fail("the block ran")
        assert server.redis.exists("a")
    assert not server.redis.exists("a")


def test_a_loss_is_raised_at_the_end_unless_the_block_failed(client: Client, server: Server) -> None:
    with pytest.raises(LostError), client.lock("a", ttl=600):
        server.redis.delete("a")
    with pytest.raises(ZeroDivisionError), client.lock("a", ttl=600):
        _ = server.redis.delete("a") / 0


def test_what_lock_gives_takes_nothing_until_its_one_block(client: Client, server: Server) -> None:
    block = client.lock("a", ttl=600, shared=True)
    assert not server.redis.exists("a")
    with block, pytest.raises(InvalidError, match="one block"), block:
        pytest.fail("the block ran")


def test_a_dropped_lock_stays_held(client: Client, server: Server) -> None:
    assert client.acquire("a", ttl=600)
    gc.collect()
    assert server.redis.exists("a")


def test_locks_that_ended_are_not_kept(client: Client, server: Server) -> None:
    with client.lock("released", ttl=600) as lock:
        released = weakref.ref(lock)
    lock = client.acquire("lost", ttl=600)
    server.redis.delete("lost")
    with pytest.raises(LostError):
        lock.check()
    lost = weakref.ref(lock)
    del lock
    gc.collect()
    assert released() is None
    until(lambda: client.acquire("more", ttl=600, shared=True) and lost() is None, sleep=lambda _: gc.collect(0))


@pytest.mark.parametrize("ttl", [600, 600.0, timedelta(minutes=10), Decimal(600)])
def test_a_time_is_seconds_or_a_timedelta(client: Client, server: Server, ttl: object) -> None:
    with client.lock(b"a\xff", ttl=ttl, wait=math.inf) as lock:
        assert 480_000 < server.redis.pttl(b"a\xff") <= 600_000
        assert client.inspect(lock.name).kind == "exclusive"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"name": 42}, "str or bytes, not int"),
        ({"name": "\ud800"}, "surrogate"),
        ({"ttl": "10"}, "seconds or a timedelta, not str"),
        ({"ttl": None}, "not NoneType"),
        ({"ttl": True}, "not bool"),
        ({"ttl": math.inf}, "finite"),
        ({"ttl": 10**400}, "366 days"),
        ({"wait": math.nan}, "finite"),
        ({"wait": -0.001}, "None for no limit"),
        ({"limit": 2.5}, "must be an int"),
        ({"limit": 2**64 + 1}, "limit must be"),
        ({"also": "bc"}, "list of names"),
    ],
)
def test_a_wrong_argument_is_refused_with_its_cause(client: Client, arguments: dict, cause: str) -> None:
    with pytest.raises(InvalidError, match=cause):
        client.acquire(**{"name": "a", "ttl": 600, **arguments})


def test_other_misuse_is_explained(client: Client, server: Server) -> None:
    with pytest.raises(TypeError, match=r"no option 'timeout'.*ttl, wait, renew"):
        client.acquire("a", ttl=600, timeout=None)
    with pytest.raises(InvalidError, match="NUL"):
        Client(f"{server.url}\0?prefix=p")
    with pytest.raises(InvalidError, match="both its host and its pid"):
        client.force_release("a", pid=1)
    with client.lock("a", ttl=600) as lock, pytest.raises(TypeError, match="adopt"):
        pickle.dumps(lock)


def test_a_decorator_names_its_lock_however_the_arguments_are_passed(client: Client, server: Server) -> None:
    @client.locked("{{shop}}:{order.id}:{step}", ttl=600, also=iter(["x"]))
    def ship(order: object, step: str = "pack") -> list[bytes]:
        return sorted(server.redis.keys())

    order = SimpleNamespace(id=7)
    assert ship(order) == ship(step="pack", order=order) == [b"x", b"{shop}:7:pack"]
    assert client.locked(lambda a, b: f"sum:{a + b}", ttl=600)(lambda a, b: server.redis.keys())(1, 2) == [b"sum:3"]
    assert ship.__name__ == "ship"


def test_a_decorator_refuses_what_it_would_not_protect(client: Client) -> None:
    async def coroutine() -> None: ...

    for name, function, cause in [
        ("a", coroutine, "asyncio.Client"),
        ("a", lambda: (yield), "generator"),
        ("{oder}", lambda order: None, "none of the parameters"),
        ("{}", lambda order: None, "none of the parameters"),
    ]:
        with pytest.raises(InvalidError, match=cause):
            client.locked(name, ttl=600)(function)
    with pytest.raises(InvalidError, match="address"):
        client.locked("{order}", ttl=600)(lambda order: None)(object())


def test_an_owner_lets_in_no_other_thread_even_with_a_reused_identifier(client: Client) -> None:
    def in_a_new_thread() -> object:
        with ThreadPoolExecutor() as pool:
            return pool.submit(client.acquire, "a", ttl=600, owner="me").result()

    assert [bool(in_a_new_thread()) for _ in range(3)] == [True, False, False]


def test_a_loss_is_a_warning_with_its_event(client: Client, server: Server, caplog: pytest.LogCaptureFixture) -> None:
    lock = client.acquire("100%s\n", ttl=600, label="job")
    server.redis.flushall()
    with pytest.raises(LostError):
        lock.release()
    [record] = [record for record in caplog.records if record.redlock.label == "job"]
    assert (record.name, record.levelno, record.redlock.kind) == ("libredlock", logging.WARNING, "lost")
    assert record.getMessage().startswith(r"lost '100%s\n' after ")


def test_a_block_that_has_run_does_not_fail_for_a_redis_that_is_away(server: Server) -> None:
    client = Client(server.url + "?timeout=3s")
    with client.lock("a", ttl=600):
        server.process.kill()
        server.process.wait()
    assert client.counters().errors == 1
