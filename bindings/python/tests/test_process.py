"""Signals, the GIL, gevent, fork, exit and importing, each in a process of its own."""

import signal

import pytest

from libredlock import Client
from support import PATIENCE, Server, child, output, until

PRELUDE = """
        import os, sys, libredlock
        client = libredlock.Client(url + "?timeout=1h")
"""


@pytest.mark.parametrize(
    "wait",
    [
        'client.acquire("a", ttl=600, wait=None)',
        '__import__("asyncio").run(libredlock.asyncio.Client(url).acquire("a", ttl=600, wait=None))',
    ],
)
def test_ctrl_c_ends_a_wait_and_leaves_the_queue(client: Client, server: Server, wait: str) -> None:
    source = f"""{PRELUDE}
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
            input()
    """
    with client.lock("a", ttl=600), child(server, source) as process:
        until(lambda: client.inspect("a").waiters)
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
        until(lambda: not client.inspect("a").waiters)


def test_a_handler_that_raises_just_after_the_grant_leaves_nothing_held(client: Client, server: Server) -> None:
    # A log record is delivered between the grant and the return, where a signal's handler can run too.
    source = f"""{PRELUDE}
        import logging
        def interrupt(record):
            if record.redlock.kind == "acquired":
                raise KeyboardInterrupt
        logging.basicConfig(level=logging.DEBUG)
        logging.getLogger("libredlock").addFilter(interrupt)
        try:
            client.acquire("a", ttl=600, renew=True)
        except KeyboardInterrupt:
            print("interrupted")
            input()
    """
    with child(server, source) as process:
        assert process.stdout.readline() == "interrupted\n"
        until(lambda: not server.redis.exists("a"))


def test_ctrl_c_just_before_the_grant_leaves_no_at_least_time(client: Client, server: Server) -> None:
    source = f"""{PRELUDE}
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            client.acquire("a", ttl=600, at_least=600, wait=None)
        except KeyboardInterrupt:
            print("interrupted")
            input()
    """
    lock = client.acquire("a", ttl=600)
    with child(server, source) as process:
        until(lambda: client.inspect("a").waiters)
        process.send_signal(signal.SIGINT)
        lock.release()
        assert process.stdout.readline() == "interrupted\n"
        assert client.acquire("a", ttl=600, wait=PATIENCE)


@pytest.mark.parametrize("use", ["block()", "asyncio.run(async_block())"])
def test_a_handler_that_raises_anywhere_in_a_block_leaves_nothing_renewed(server: Server, use: str) -> None:
    # Handlers run as a function starts. This raises at each such place in turn.
    source = f"""{PRELUDE}
        import asyncio, gc, itertools
        locks = libredlock.asyncio.Client(url + "?timeout=1h")
        class Timeout(BaseException):
            pass
        def block():
            with client.lock(str(place), ttl=1, renew=True):
                pass
        async def async_block():
            async with locks.lock(str(place), ttl=1, renew=True):
                pass
        def interrupt(frame, *_):
            global left
            module, function = frame.f_globals["__name__"], frame.f_code.co_name
            if module.startswith("libredlock") and function not in ("dispatch", "_wake"):
                left -= 1
                if not left:
                    raise Timeout
        for place in itertools.count(1):
            left = place
            sys.settrace(interrupt)
            try:
                {use}
            except (Timeout, libredlock.LostError):
                pass
            sys.settrace(None)
            if left > 0:
                break
        gc.collect()
        print(place)
        input()
    """
    with child(server, source) as process:
        assert int(process.stdout.readline()) > 20
        until(lambda: not server.redis.keys())


def test_a_wait_lets_threads_run_and_a_renewal_needs_no_gil(server: Server) -> None:
    source = f"""{PRELUDE}
        import ctypes, threading
        with client.lock("a", ttl=3, renew=True):
            waiter = threading.Thread(target=lambda: print(client.acquire("a", ttl=600, wait=None).name))
            waiter.start()
            while not client.inspect("a").waiters:
                pass
            ctypes.PyDLL(None).sleep(4)
        waiter.join()
    """
    assert output(server, source) == "a\n"


@pytest.mark.parametrize("patch", ["", "import gevent.monkey; gevent.monkey.patch_all()"])
def test_greenlets_wait_beside_each_other_also_after_a_fork(server: Server, patch: str) -> None:
    source = f"""
        {patch}{PRELUDE}
        import gevent, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def take(name):
            with client.lock(name, ttl=600, wait=None, owner="me"):
                print(name)
        def await_waiters(name, count):
            while client.inspect(name).waiters != count:
                gevent.sleep(0.01)
        def play(name):
            with client.lock(name, ttl=600, owner="me"):
                killed, served = gevent.spawn(take, name), gevent.spawn(take, name)
                await_waiters(name, 2)
                killed.kill()
                await_waiters(name, 1)
            served.get()
        play("parent")
        if not (pid := gevent.fork()):
            play("child")
            sys.exit()
        assert os.waitpid(pid, 0)[1] == 0
    """
    assert output(server, source) == "parent\nchild\n"


def test_a_forked_child_locks_and_logs_and_leaves_its_parents_locks_alone(server: Server) -> None:
    source = f"""{PRELUDE}
        import asyncio, logging, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        logging.basicConfig(stream=sys.stdout, format="%(message).12s")
        logging.getLogger("libredlock").setLevel(logging.DEBUG)
        locks = libredlock.asyncio.Client(url + "?timeout=1h")
        asyncio.run(locks.inspect("a"))
        lock = client.acquire("a", ttl=600, renew=True, owner="me")
        if not (pid := os.fork()):
            print(lock.held, asyncio.run(locks.inspect("a")).kind)
            logging.disable()
            print(client.acquire("a", ttl=600, owner="me"))
            logging.disable(logging.NOTSET)
            client.acquire("b", ttl=600)
            sys.exit()
        assert os.waitpid(pid, 0)[1] == 0
        lock.check()
        print(client.inspect("b").kind)
    """
    in_the_child = "False exclusive\nNone\nacquired 'b'\nreleased 'b'\n"
    assert output(server, source) == f"acquired 'a'\n{in_the_child}free\nreleased 'a'\n"


@pytest.mark.parametrize("ending", ["pass", "sys.exit(3)", "raise KeyboardInterrupt"])
def test_an_exit_releases_all_but_the_detached(server: Server, ending: str) -> None:
    source = f"""{PRELUDE}
        import asyncio
        client.acquire("held", ttl=600, renew=True)
        asyncio.run(libredlock.asyncio.Client(url + "?timeout=1h").acquire("awaited", ttl=600))
        client.acquire("detached", ttl=600).detach()
        print("took them")
        {ending}
    """
    with child(server, source) as process:
        assert process.communicate(timeout=PATIENCE)[0] == "took them\n"
    until(lambda: server.redis.keys() == [b"detached"])


@pytest.mark.parametrize(
    "waiter",
    [
        "threading.Thread(target=lambda: take(client), daemon=True).start()",
        "threading.Thread(target=lambda: asyncio.run(take(locks)), daemon=True).start()",
        "import gevent; gevent.spawn(take, client)",
    ],
)
def test_an_exit_hands_no_lock_to_its_own_waiter(server: Server, waiter: str) -> None:
    source = f"""{PRELUDE}
        import asyncio, threading
        locks = libredlock.asyncio.Client(url + "?timeout=1h")
        def take(client):
            return client.acquire("a", ttl=600, wait=None)
        take(client)
        {waiter}
        while not client.inspect("a").waiters:
            pass
    """
    assert output(server, source) == ""
    until(lambda: not server.redis.exists("a"))


def test_after_the_exits_release_only_its_own_thread_may_lock(server: Server) -> None:
    source = f"""
        import atexit, threading
        def late():
            exiting.set()
            thread.join()
            with client.lock("b", ttl=600) as lock:
                print(lock.name)
        atexit.register(late){PRELUDE}
        exiting = threading.Event()
        thread = threading.Thread(target=lambda: exiting.wait() and print(client.acquire("a", ttl=600)), daemon=True)
        thread.start()
    """
    assert output(server, source) == "b\n"


def test_the_end_of_a_multiprocessing_worker_releases_its_locks(server: Server) -> None:
    source = f"""{PRELUDE}
        import multiprocessing
        worker = multiprocessing.get_context("fork").Process(target=lambda: print(client.acquire("a", ttl=600).name))
        worker.start()
        worker.join()
    """
    assert output(server, source) == "a\n"
    until(lambda: not server.redis.exists("a"))


def test_the_end_of_a_multiprocessing_worker_finishes_its_releases(server: Server) -> None:
    source = """
        import libredlock, multiprocessing, redis
        def work():
            client = libredlock.Client(url + "?release=background&timeout=1h")
            client.acquire("a", ttl=600).release()
            lock = client.acquire("a", ttl=600)
            # The release needs a second request, and the first is not answered yet.
            redis.from_url(url).pipeline(transaction=False).script_flush().client_pause(300).execute()
            lock.release()
            locks.append(lock)
        locks = []
        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start()
        worker.join()
    """
    assert output(server, source) == ""
    assert not server.redis.exists("a")


def test_an_exit_does_not_hang_on_a_silent_redis(server: Server) -> None:
    source = f"""{PRELUDE}
        locks = [client.acquire(str(name), ttl=600, renew=True) for name in range(500)]
        print("holding")
        input()
    """
    with child(server, source) as process:
        assert process.stdout.readline() == "holding\n"
        server.process.send_signal(signal.SIGSTOP)
        assert process.communicate("\n", timeout=PATIENCE) == ("", "")
        assert process.returncode == 0


def test_importing_loads_nothing_heavy(server: Server) -> None:
    source = """
        import sys, libredlock
        print({"asyncio", "cffi", "dataclasses", "gevent", "logging", "pycparser", "redis"} & set(sys.modules))
        print(all(getattr(libredlock, name) for name in libredlock.__all__))
    """
    assert output(server, source) == "set()\nTrue\n"
