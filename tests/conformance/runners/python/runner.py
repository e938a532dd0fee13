"""Usage: runner.py [async]. The conformance suite's runner for Python. docs/conformance.md has the protocol.

Both clients have the same methods, so one coroutine serves them. The blocking one never suspends it.
"""

import inspect
import logging
import signal
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import asdict
from typing import Any
from urllib.parse import quote_from_bytes, unquote_to_bytes

import libredlock

ASYNC = sys.argv[1:] == ["async"]
TEXTS = {"url", "name", "prefix", "token", "owner", "label", "host"}
FLAGS = {"renew", "fence", "shared", "flexible_limit", "foreign", "cancellable"}
TIMES = {"ttl", "wait", "max_hold", "at_least"}
NUMBERS = {"limit", "permits", "pid", "lock"}

Fields = dict[str, Any]


class UnsupportedError(Exception):
    pass


class Interrupt(BaseException):
    """As KeyboardInterrupt."""


def put(first: str, fields: Fields) -> None:
    def escape(value: object) -> str:
        if isinstance(value, float):
            return f"{value * 1000:.3f}".removesuffix(".000")
        text = "" if value is None else str(value)
        return quote_from_bytes(text.encode("utf-8", "surrogateescape"))

    print(first, *(f"{key}={escape(value)}" for key, value in fields.items()), flush=True)


def parse(words: list[str]) -> Fields:
    options: Fields = {}
    for word in words:
        key, escaped = word.split("=")
        value = unquote_to_bytes(escaped).decode("utf-8", "surrogateescape")
        if key in TEXTS:
            options[key] = value
        elif key in FLAGS:
            options[key] = True
        elif key in TIMES:
            options[key] = None if value == "forever" else int(value) / 1000
        elif key in NUMBERS:
            options[key] = int(value)
        elif key == "also":
            options.setdefault(key, []).append(value)
        else:
            raise UnsupportedError
    return options


async def result(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def describe(lock: Any) -> Fields:
    for key in lock.keys:
        put("key", asdict(key))
    return {field: getattr(lock, field) for field in ("name", "token", "fence", "remaining", "kind")}


def summary(info: libredlock.Info) -> Fields:
    return {field: getattr(info, field) for field in ("name", "kind", "ttl", "limit", "permits", "waiters")}


class Runner(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.client: Any = None
        self.locks: list[Any] = []
        self.events: list[libredlock.Event] = []
        # While a call may be cancelled, it says whether that has already succeeded.
        self.has_succeeded: Callable[[], bool] | None = None

    def emit(self, record: logging.LogRecord) -> None:
        self.events.append(vars(record)["redlock"])

    def interrupt(self, *_: object) -> None:
        """Python may run a handler after a call's success. The call then counts as not cancelled."""
        if self.has_succeeded and not self.has_succeeded():
            self.has_succeeded = None
            raise Interrupt

    def progress(self, lock: Any) -> object:
        return lock.kind if lock else self.client.counters().acquired

    async def on_client(self, verb: str, options: Fields) -> Fields:
        match verb:
            case "open":
                self.client = (libredlock.asyncio.Client if ASYNC else libredlock.Client)(**options)
            case "acquire" | "adopt":
                lock = await result(getattr(self.client, verb)(**options))
                self.has_succeeded = None
                if lock is None:
                    raise libredlock.BusyError
                self.locks.append(lock)
                return {**describe(lock), "lock": len(self.locks) - 1}
            case "inspect":
                info = await result(self.client.inspect(**options))
                for holder in info.holders:
                    put("holder", asdict(holder))
                for waiter in info.queue:
                    put("waiter", asdict(waiter))
                return summary(info)
            case "list":
                walk = self.client.list(**options)
                for info in [info async for info in walk] if isinstance(walk, AsyncIterator) else walk:
                    put("found", summary(info))
            case "force":
                return {"freed": int(await result(self.client.force_release(**options)))}
            case "counters":
                return asdict(self.client.counters())
            case "observe":
                logging.getLogger("libredlock").addHandler(self)
                logging.getLogger("libredlock").setLevel(logging.DEBUG)
            case "events":
                while self.events:
                    put("event", asdict(self.events.pop(0)))
            case _:
                raise UnsupportedError
        return {}

    async def on_lock(self, verb: str, lock: Any, options: Fields) -> Fields:
        match verb:
            case "describe":
                return describe(lock)
            case "valid":
                lock.assert_held()
            case "check" | "extend" | "upgrade" | "downgrade" | "detach" | "release":
                if await result(getattr(lock, verb)(**options)) is False:
                    raise libredlock.BusyError
            case "watch" if ASYNC:
                raise await lock.lost()
            case _:
                raise UnsupportedError
        return {}

    async def obey(self, verb: str, *words: str) -> Fields:
        options = parse(list(words))
        lock = self.locks[options.pop("lock")] if "lock" in options else None
        try:
            if options.pop("cancellable", False):
                before = self.progress(lock)
                self.has_succeeded = lambda: self.progress(lock) != before
            return await (self.on_lock(verb, lock, options) if lock else self.on_client(verb, options))
        finally:
            self.has_succeeded = None

    async def serve(self, cancellation: type[BaseException]) -> None:
        for line in sys.stdin:
            try:
                put("ok", await self.obey(*line.split()))
            except (libredlock.RedlockError, UnsupportedError) as error:
                put(type(error).__name__.removesuffix("Error").lower(), {"message": str(error)})
            except cancellation:
                put("cancelled", {})


async def serve_in_a_task(runner: Runner) -> None:
    """All commands share the task, as an owner's must."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def cancel(call: object) -> None:
        if call is not None and call is runner.has_succeeded:
            task.cancel()

    signal.signal(signal.SIGUSR2, lambda *_: loop.call_soon_threadsafe(cancel, runner.has_succeeded))
    await runner.serve(asyncio.CancelledError)


def finish(never_suspended: Coroutine[None, None, None]) -> None:
    try:
        never_suspended.send(None)
    except StopIteration:
        return
    raise AssertionError("the blocking client suspended its caller")


if ASYNC:
    import asyncio

    asyncio.run(serve_in_a_task(Runner()))
else:
    blocking = Runner()
    signal.signal(signal.SIGUSR2, blocking.interrupt)
    finish(blocking.serve(Interrupt))
