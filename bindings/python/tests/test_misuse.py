"""What would otherwise run with no lock, or with the wrong one."""

import asyncio
import contextlib
import functools
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator

import pytest

from libredlock import Client, FenceTable, InvalidError
from libredlock.asyncio import Client as AsyncClient
from support import Server


def wrapped(function: Callable) -> Callable:
    return functools.wraps(function)(lambda *arguments: function(*arguments))


async def coroutine() -> None:
    pytest.fail("the work ran")


def generator() -> Iterator[None]:
    yield pytest.fail("the work ran")


async def async_generator() -> AsyncIterator[None]:
    yield pytest.fail("the work ran")


@pytest.mark.parametrize(
    "function",
    [
        *map(wrapped, [coroutine, generator, async_generator]),
        contextlib.contextmanager(generator),
        contextlib.asynccontextmanager(async_generator),
    ],
)
def test_a_decorator_refuses_a_result_that_works_later(
    client: Client, locks: AsyncClient, server: Server, function: Callable
) -> None:
    @locks.locked("a", ttl=600)
    async def returns_it() -> object:
        return function()

    for call in client.locked("a", ttl=600)(function), lambda: asyncio.run(returns_it()):
        with pytest.raises(InvalidError, match="after the lock is released"):
            call()
        assert not server.redis.exists("a")


def test_a_task_that_a_decorated_function_returns_does_not_run(client: Client) -> None:
    tasks = []

    @client.locked("a", ttl=600)
    def start() -> object:
        tasks.append(asyncio.ensure_future(coroutine()))
        return tasks[0]

    async def main() -> None:
        with pytest.raises(InvalidError, match=r"asyncio\.Client"):
            start()
        await asyncio.wait(tasks)

    asyncio.run(main())
    assert tasks[0].cancelled()


def test_a_wrapper_that_finishes_the_work_is_locked(client: Client, locks: AsyncClient, server: Server) -> None:
    async def look() -> list[bytes]:
        return server.redis.keys()

    assert asyncio.run(locks.locked("a", ttl=600)(wrapped(look))()) == [b"a"]
    assert client.locked("b", ttl=600)(functools.wraps(look)(lambda: asyncio.run(look())))() == [b"b"]


def test_a_decorator_formats_every_text(client: Client, locks: AsyncClient, server: Server) -> None:
    options = {"ttl": 600, "also": ["n:{b}", b"{raw}"], "owner": "o{a}", "label": "l{a}", "token": "t{b}"}

    def look(a: int, b: int) -> object:
        taken = server.redis.exists("n:1", "n:2", "{raw}")
        return taken, client.inspect("n:1").holders[0].label, server.redis.get("n:2")

    async def look_later(a: int, b: int) -> object:
        return look(a, b)

    expected = 3, "l1", b"t2"
    assert client.locked("n:{a}", **options)(look)(1, 2) == expected
    assert asyncio.run(locks.locked("n:{a}", **options)(look_later)(1, 2)) == expected
    with client.lock("a", ttl=600, owner="o1"):
        assert client.locked("a", ttl=600, owner="o{a}")(lambda a: a)(1) == 1
    with pytest.raises(InvalidError, match="none of the parameters"):
        client.locked("a", ttl=600, also=["{c}"])(look)


def test_a_fenced_transaction_is_no_decorator(client: Client) -> None:
    with contextlib.closing(sqlite3.connect(":memory:")) as db, client.lock("a", ttl=600, fence=True) as lock:
        transaction = FenceTable(db).transaction(lock)
        with pytest.raises(TypeError, match="inside the function"):
            transaction(generator)


def test_what_lock_gives_names_the_cure_for_any_other_use(client: Client, locks: AsyncClient) -> None:
    async def misuse(block: object) -> None:
        for use in bool, lambda block: block(print):
            with pytest.raises(TypeError, match=r"acquire\(\).*locked\(\)"):
                use(block)
        with pytest.raises(TypeError, match=r"acquire\(\)"):
            await block
        with pytest.raises(AttributeError, match=r"'release'.*acquire\(\)"):
            block.release()

    async def main() -> None:
        await misuse(client.lock("a", ttl=600))
        await misuse(locks.lock("a", ttl=600))
        with pytest.raises(TypeError, match="`async with`"), locks.lock("a", ttl=600):
            pytest.fail("the block ran")
        with pytest.raises(TypeError, match=r"asyncio\.Client"):
            async with client.lock("a", ttl=600):
                pytest.fail("the block ran")

    asyncio.run(main())


@pytest.mark.parametrize("flag", ["renew", "fence", "shared", "flexible_limit"])
def test_an_option_that_is_on_or_off_takes_no_text(client: Client, flag: str) -> None:
    with pytest.raises(InvalidError, match=f"{flag} must be True or False"):
        client.acquire("a", ttl=600, **{flag: "false"})


def test_foreign_takes_no_text(client: Client, server: Server) -> None:
    server.redis.set("a", "data")
    for call in lambda: client.force_release("a", foreign="false"), lambda: list(client.list(foreign="false")):
        with pytest.raises(InvalidError, match="foreign must be True or False"):
            call()
    assert server.redis.exists("a")
