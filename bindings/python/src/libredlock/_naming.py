"""The name of a decorated function's lock, made from its arguments."""

import inspect
import re
import string
from collections.abc import Callable
from typing import Any

from ._arguments import Options, Text, check_keywords
from ._errors import InvalidError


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


def namer(name: str | Callable[..., Text], function: Callable[..., object], awaited: bool) -> Callable[..., Text]:
    """Refuses a function that would run after its lock is released, and a field that it lacks."""
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidError("a generator runs after its call has returned; use lock() inside it")
    if inspect.iscoroutinefunction(function) != awaited:
        raise InvalidError("lock an `async def` with libredlock.asyncio.Client, and a `def` with libredlock.Client")
    if callable(name):
        return name
    template, signature, formatter = name, inspect.signature(function), _Formatter()
    for _, field, _, _ in formatter.parse(template):
        if field is not None and re.split(r"[.\[]", field)[0] not in signature.parameters:
            raise InvalidError(
                f"the name's field {{{field}}} is none of the parameters {signature}; write {{{{ and }}}} for braces"
            )

    def make(*arguments: object, **keywords: object) -> str:
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        return formatter.vformat(template, (), bound.arguments)

    return make


def reusable(options: Options) -> Options:
    """An iterator of names would be empty from the function's second call on."""
    check_keywords(options)
    also = options.get("also")
    return {**options, "also": tuple(also)} if also is not None and hasattr(also, "__next__") else options
