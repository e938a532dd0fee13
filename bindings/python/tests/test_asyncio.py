"""Tasks, their cancellation, and a loss inside `async with`."""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable

import pytest

import libredlock
from libredlock import LostError
from libredlock.asyncio import Client
from support import PATIENCE, Server, until


async def eventually(condition: Callable[[], object]) -> None:
    await asyncio.to_thread(until, condition)


def test_tasks_take_turns_on_one_thread_and_in_one_loop_after_another(locks: Client) -> None:
    count, threads = [0], threading.active_count()

    @locks.locked("{name}", ttl=600, wait=None)
    async def add(name: str) -> None:
        seen = count[0]
        await asyncio.sleep(0)
        assert threading.active_count() <= threads
        count[0] = seen + 1

    async def main() -> None:
        await asyncio.gather(*(add("a") for _ in range(50)))

    asyncio.run(main())
    asyncio.run(main())
    assert count == [100]


def test_the_loop_runs_while_redis_is_silent(locks: Client, server: Server) -> None:
    async def main() -> None:
        lock = await locks.acquire("a", ttl=600)
        server.process.send_signal(signal.SIGSTOP)
        calls = asyncio.gather(locks.acquire("b", ttl=600), locks.inspect("c"), lock.release())
        await asyncio.sleep(0.05)
        server.process.send_signal(signal.SIGCONT)
        assert (await calls)[0].held

    asyncio.run(main())


def test_a_task_that_is_cancelled_at_any_step_holds_nothing(locks: Client, server: Server) -> None:
    async def hold() -> None:
        async with locks.lock("a", ttl=600, wait=None, renew=True):
            await asyncio.sleep(0)

    async def main() -> None:
        for steps in range(60):
            task = asyncio.create_task(hold())
            for _ in range(steps % 12):
                await asyncio.sleep(0.0002 * (steps // 12))
            # Again and again, so that the release is cancelled too.
            while task.cancel():  # noqa: ASYNC110
                await asyncio.sleep(0)
            await eventually(lambda: not server.redis.exists("a"))

    asyncio.run(main())


def test_a_loss_interrupts_its_block_and_no_other(locks: Client, server: Server) -> None:
    async def outlive(lock: libredlock.asyncio.Lock) -> None:
        async with locks.lock("inner", ttl=600):
            await lock.extend(0.2)
            await asyncio.sleep(PATIENCE)
        pytest.fail("the block went on")

    async def main() -> None:
        async with locks.lock("outer", ttl=600):
            with pytest.raises(LostError, match='"lost"'):
                async with locks.lock("lost", ttl=600) as lock:
                    await outlive(lock)
            await asyncio.sleep(0.01)
            assert server.redis.exists("inner") == 0
            assert sys.version_info < (3, 11) or asyncio.current_task().cancelling() == 0

    asyncio.run(main())


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python 3.10 does not count cancellations")
def test_a_cancellation_that_comes_with_a_loss_is_not_swallowed(locks: Client) -> None:
    async def work() -> None:
        async with locks.lock("a", ttl=600) as lock:
            try:
                await lock.extend(0.2)
                await asyncio.sleep(PATIENCE)
            finally:
                asyncio.current_task().cancel()
                await asyncio.sleep(0)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(work())


def test_waiting_for_a_loss_ends_at_the_release(locks: Client) -> None:
    async def main() -> LostError:
        async with locks.lock("a", ttl=600) as lock:
            watcher = asyncio.create_task(lock.lost())
            await asyncio.sleep(0)
            assert not watcher.done()
        return await asyncio.wait_for(watcher, PATIENCE)

    assert "released" in str(asyncio.run(main()))


def test_an_owner_lets_in_no_other_task(locks: Client) -> None:
    async def main() -> None:
        async with locks.lock("a", ttl=600, owner="me"), locks.lock("a", ttl=600, owner="me"):
            assert await asyncio.create_task(locks.acquire("a", ttl=600, owner="me")) is None

    asyncio.run(main())


def test_a_block_that_has_run_does_not_fail_for_a_redis_that_is_away(server: Server) -> None:
    locks = Client(server.url + "?timeout=3s")

    async def main() -> None:
        async with locks.lock("a", ttl=600):
            server.process.kill()
            server.process.wait()

    asyncio.run(main())
    assert locks.counters().errors == 1
