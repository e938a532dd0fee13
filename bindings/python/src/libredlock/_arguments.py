"""From Python's values to the library's. The library checks their ranges."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from . import _host
from ._errors import InvalidError
from ._native import NULL, Pointer, ffi, lib

if TYPE_CHECKING:
    from datetime import timedelta

Text: TypeAlias = str | bytes
Duration: TypeAlias = "float | timedelta"

# Past every limit, and within 64 bits even as milliseconds.
_FAR = 10**12
_INFINITY = float("inf")
_NO_LIMIT = -1


class Options(TypedDict, total=False):
    """The keywords of an acquire. docs/locks.md explains them."""

    renew: bool
    max_hold: Duration | None
    at_least: Duration | None
    fence: bool
    shared: bool
    limit: int | None
    permits: int | None
    flexible_limit: bool
    also: Iterable[Text] | None
    token: Text | None
    owner: Text | None
    label: Text | None


def encode(what: str, value: object) -> bytes:
    if isinstance(value, str):
        try:
            return value.encode("utf-8", "surrogateescape")
        except UnicodeEncodeError:
            raise InvalidError(f"the {what} has half of a surrogate pair; pass whole characters, or bytes") from None
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    raise InvalidError(f"the {what} must be str or bytes, not {type(value).__name__}")


def c_string(what: str, value: object) -> bytes:
    raw = encode(what, value)
    if b"\0" in raw:
        raise InvalidError(f"the {what} has a NUL character; remove it")
    return raw


def integer(what: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise InvalidError(f"the {what} must be an int, not {type(value).__name__}")
    return max(-_FAR, min(operator.index(value), _FAR))


def flag(what: str, value: object) -> bool:
    """Text from a setting, such as "false", would count as true."""
    if value not in (True, False, None):
        raise InvalidError(f"{what} must be True or False, not {type(value).__name__}")
    return bool(value)


def _seconds(what: str, value: Any) -> float:
    if hasattr(value, "total_seconds"):
        return float(value.total_seconds())
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        raise InvalidError(f"the {what} must be a number of seconds or a timedelta, not {type(value).__name__}")
    return integer(what, value) if isinstance(value, int) else float(value)


def milliseconds(what: str, value: Any) -> int:
    if type(value) in (int, float) and 0 <= value < _FAR:
        return int(value * 1000 + 0.5)
    seconds = _seconds(what, value)
    if not abs(seconds) < _INFINITY:
        raise InvalidError(f"the {what} is {seconds}; it must be a finite number of seconds")
    return round(max(-_FAR, min(seconds, _FAR)) * 1000)


def wait_milliseconds(value: Duration | None) -> int:
    if value is None or value == _INFINITY:
        return _NO_LIMIT
    if (wait := milliseconds("wait", value)) < 0:
        raise InvalidError(f"the wait is {value}; it must be 0 or more seconds, or None for no limit")
    return wait


def _own(owner: bytes) -> bytes:
    """An owner that no other task, greenlet or thread can name."""
    from hashlib import sha256

    # The padding lets the library refuse one that is too long, as it does an empty one.
    return owner and (sha256(owner).digest() + b"%d" % _host.caller_number()).ljust(len(owner))


def check_keywords(options: Options) -> None:
    if unknown := options.keys() - Options.__optional_keys__:
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"a lock has no option {min(unknown)!r}; it takes ttl, wait, {known}")


def native_options(options: Options) -> Pointer:
    if not options:
        return NULL
    check_keywords(options)
    made = ffi.gc(lib.redlock_options_new(), lib.redlock_options_free)
    value: Any
    for key, value in options.items():
        if value is None:
            continue
        setter = getattr(lib, f"redlock_options_{key}")
        match key:
            case "max_hold" | "at_least":
                setter(made, milliseconds(key, value))
            case "limit" | "permits":
                setter(made, integer(key, value))
            case "token" | "label" | "owner":
                raw = _own(encode(key, value)) if key == "owner" else encode(key, value)
                setter(made, raw, len(raw))
            case "also":
                if isinstance(value, str | bytes) or not isinstance(value, Iterable):
                    raise InvalidError("also must be a list of names; write also=[name] for one")
                for name in value:
                    raw = encode("name", name)
                    setter(made, raw, len(raw))
            case _:
                if flag(key, value):
                    setter(made)
    return made
