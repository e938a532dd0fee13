"""Distributed locks on Redis: fair, renewable and fenced."""

from typing import TYPE_CHECKING

from ._arguments import Options
from ._blocking import Client, Lock
from ._errors import BusyError, InternalError, InvalidError, LostError, RedlockError, UnavailableError

if TYPE_CHECKING:
    from . import asyncio as asyncio
    from ._fences import FenceTable
    from ._records import Counters, Event, EventKind, Holder, HolderState, Info, Key, Kind, Waiter

__all__ = [
    "BusyError",
    "Client",
    "Counters",
    "Event",
    "EventKind",
    "FenceTable",
    "Holder",
    "HolderState",
    "Info",
    "InternalError",
    "InvalidError",
    "Key",
    "Kind",
    "Lock",
    "LostError",
    "Options",
    "RedlockError",
    "UnavailableError",
    "Waiter",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Loads the rest on first use: asyncio and dataclasses take longer to import than we do."""
        from importlib import import_module

        if name == "asyncio":
            return import_module(".asyncio", __name__)
        if name in __all__:
            return getattr(import_module("._fences" if name == "FenceTable" else "._records", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
