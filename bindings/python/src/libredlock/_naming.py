"""A decorated function: its lock's names, made from its arguments, and the work that it may not leave for later."""

import contextlib
import inspect
import re
import string
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterable
from typing import Any, TypeVar, cast

from ._arguments import Options, Text, check_keywords
from ._errors import InvalidError

T = TypeVar("T")

_TEXTS = ("owner", "label", "token")
# The last is what contextmanager and asynccontextmanager give. Other context managers, such as files, are plain values.
_LAZY = (Generator, AsyncGenerator, contextlib._GeneratorContextManagerBase)


class _Formatter(string.Formatter):
    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        value, key = super().get_field(field_name, args, kwargs)
        kind: Any = type(value)
        if kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__:
            raise InvalidError(
                f"{{{field_name}}} would put an address in the lock's name, which differs in each process; "
                f"use an attribute, such as {{{field_name}.id}}"
            )
        return value, key


def _check_kind(function: Callable[..., object], awaited: bool) -> None:
    """What a wrapper does with the function behind it shows only in its result, which finished() checks."""
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidError("a generator runs after its call has returned; use lock() inside it")
    judged = inspect.unwrap(function, stop=inspect.iscoroutinefunction) if awaited else function
    if inspect.iscoroutinefunction(judged) != awaited:
        raise InvalidError(
            "lock an `async def` with libredlock.asyncio.Client, and a `def` with libredlock.Client; "
            "in a generator or a context manager, use lock()"
        )


def _check_fields(template: str, signature: inspect.Signature) -> None:
    for _, field, _, _ in _Formatter().parse(template):
        if field is not None and re.split(r"[.\[]", field)[0] not in signature.parameters:
            raise InvalidError(
                f"the field {{{field}}} is none of the parameters {signature}; write {{{{ and }}}} for braces"
            )


def terms(
    name: str | Callable[..., Text], options: Options, function: Callable[..., object], awaited: bool
) -> Callable[[tuple[object, ...], dict[str, object]], tuple[Text, Options]]:
    """Gives what makes one call's name and options. Each str among them is a format of the parameters."""
    _check_kind(function, awaited)
    also = given if isinstance(given := options.get("also"), tuple) else ()
    texts = {key: value for key, value in options.items() if key in _TEXTS}
    signature, formatter = inspect.signature(function), _Formatter()
    templates = [each for each in (name, *also, *texts.values()) if isinstance(each, str)]
    for template in templates:
        _check_fields(template, signature)

    def make(arguments: tuple[object, ...], keywords: dict[str, object]) -> tuple[Text, Options]:
        if templates:
            bound = signature.bind(*arguments, **keywords)
            bound.apply_defaults()

        def fill(value: Any) -> Any:
            if callable(value):
                return value(*arguments, **keywords)
            return formatter.vformat(value, (), bound.arguments) if isinstance(value, str) else value

        filled = {**options, **{key: fill(value) for key, value in texts.items()}}
        if also:
            filled["also"] = [fill(each) for each in also]
        return fill(name), cast(Options, filled)

    return make


def reusable(options: Options) -> Options:
    """An iterator of names would be empty from the function's second call on."""
    check_keywords(options)
    also: object = options.get("also")
    is_names = isinstance(also, Iterable) and not isinstance(also, str | bytes)
    return {**options, "also": tuple(cast(Iterable[Text], also))} if is_names else options


def finished(result: T) -> T:
    """Refuses a result whose work is still to come."""
    if inspect.isawaitable(result):
        if isinstance(result, Coroutine):
            result.close()
        elif cancel := getattr(result, "cancel", None):
            cancel()
        cure = "await it in an `async def`, and lock that with libredlock.asyncio.Client"
    elif isinstance(result, _LAZY):
        cure = "use lock() inside it"
    else:
        return result
    raise InvalidError(
        f"the function's result, of type {type(result).__name__}, would run after the lock is released; {cure}"
    )
