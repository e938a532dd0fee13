"""The shared library, and its conventions for errors, objects and text."""

import os
import sys
from typing import Any, TypeAlias

from ._abi import ffi as ffi
from ._errors import BusyError, InternalError, InvalidError, LostError, RedlockError, UnavailableError

Pointer: TypeAlias = Any
Function: TypeAlias = Any


def _load() -> Any:
    bundled = "libredlock.1.dylib" if sys.platform == "darwin" else "libredlock.so.1"
    path = os.environ.get("REDLOCK_LIBRARY") or os.path.join(os.path.dirname(__file__), bundled)
    cure = "install this machine's wheel, and unset REDLOCK_LIBRARY or set it to a library of that release"
    try:
        library = ffi.dlopen(path)
    except OSError as failure:
        raise ImportError(f"{failure}; {cure}") from None
    if library.redlock_abi_version() < library.REDLOCK_ABI_VERSION:
        raise ImportError(f"{path} is older than this package; {cure}")
    return library


lib = _load()
NULL: Pointer = ffi.NULL

_ERRORS: dict[int, type[RedlockError]] = {
    lib.REDLOCK_BUSY: BusyError,
    lib.REDLOCK_LOST: LostError,
    lib.REDLOCK_UNAVAILABLE: UnavailableError,
    lib.REDLOCK_INVALID: InvalidError,
}


def failure(status: int, error: Pointer) -> RedlockError:
    """The exception for a status. It frees the library's error."""
    message = ffi.string(lib.redlock_error_message(error)).decode()
    lib.redlock_error_free(error)
    return _ERRORS.get(status, InternalError)(message)


def invoke(function: Function, *arguments: object) -> None:
    """Calls a function whose last parameter is the place for its error."""
    error = ffi.new("redlock_error **")
    if status := function(*arguments, error):
        raise failure(status, error[0])


def create(kind: str, *arguments: object, free: Function = None) -> Pointer:
    """Calls redlock_KIND_new. The object is freed when Python drops it."""
    made = ffi.new(f"redlock_{kind} **")
    invoke(getattr(lib, f"redlock_{kind}_new"), *arguments, made)
    return ffi.gc(made[0], free or getattr(lib, f"redlock_{kind}_free"))


def decode(raw: bytes) -> str:
    """Bytes that are not UTF-8 survive the way back, as in a file's name."""
    return raw.decode("utf-8", "surrogateescape")


def text(function: Function, *arguments: object) -> str | None:
    """Calls a function that gives a pointer, or NULL, and stores a length."""
    length = ffi.new("size_t *")
    start = function(*arguments, length)
    return decode(ffi.unpack(start, length[0])) if start else None
