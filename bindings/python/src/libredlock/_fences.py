"""The table of fences. docs/fences.md has its format and its steps."""

import contextlib
import hashlib
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, NoReturn

from ._arguments import encode
from ._base import BaseLock
from ._databases import MYSQL, database_of, lacks_savepoint, lacks_table, lost_race
from ._errors import InvalidError, LostError
from ._records import Kind

_TRIES = 10
_SHOWN = 120
# A passed fence that is further ahead of our clock is a mistake, and would refuse every later holder.
_SECONDS_AHEAD = 86_400
# Its loss shows that the transaction was ended, even if another has begun since.
_SAVEPOINT = "SAVEPOINT redlock_fenced"
_ENDED = (
    "the block ended the fenced transaction or hid its failure, so part of it may have been committed "
    "unprotected; it must not commit, roll back, hide a database error or, on MySQL, alter tables"
)


class _Row(NamedTuple):
    key: str
    digest: str
    fence: int

    def refusal(self, stored: int) -> LostError:
        return LostError(
            f"lock {self.key[:_SHOWN]!r} is lost: its fence is {_dated(self.fence)}, and a later holder has committed "
            f"with {_dated(stored)}. Acquire it again. If new holders are refused too, Redis's clock has gone back: "
            "set it right, and wait for the second time, or stop the holders and delete the row of redlock_fences "
            f"whose digest is {self.digest}"
        )


def _dated(fence: int) -> str:
    return f"{fence} ({time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime(fence // 10**6))} UTC)"


def _rows(lock: BaseLock, passed: int | None) -> list[_Row]:
    """In the order of their keys, which every holder shares, so that none can deadlock."""

    def unfit(problem: str) -> InvalidError:
        return InvalidError(f"lock {lock.name[:_SHOWN]!r} {problem}")

    if lock.kind is not Kind.EXCLUSIVE:
        raise unfit("is shared, and its holders would refuse each other; upgrade() it first")
    if passed is not None and (type(passed) is not int or passed <= 0):
        raise unfit(f"cannot have the fence {passed!r}; pass the int that the one who acquired it was given")
    if passed is not None and passed // 10**6 > time.time() + _SECONDS_AHEAD:
        raise unfit(
            f"cannot have the fence {passed}, which is over a day ahead of this host's clock; "
            "pass the int that the one who acquired it was given, or set the clocks right"
        )
    rows = []
    for key in lock.keys:
        if key.fence and passed:
            raise unfit("has a fence of its own; pass one only for an adopted lock")
        if not (fence := key.fence or passed):
            raise unfit("has no fence; acquire it with fence=True, or if it is adopted, pass the fence that it had")
        rows.append(_Row(key.key, hashlib.sha256(encode("key", key.key)).hexdigest(), fence))
    return rows


class _Transaction(AbstractContextManager[None]):
    """Unlike contextmanager's it is no decorator, which would commit before a generator or a coroutine had run."""

    def __init__(self, steps: AbstractContextManager[None]) -> None:
        self._steps = steps

    def __enter__(self) -> None:
        self._steps.__enter__()

    def __exit__(self, *failure: Any) -> bool | None:
        return self._steps.__exit__(*failure)

    def __call__(self, _function: object) -> NoReturn:
        raise TypeError("transaction() is not a decorator; write `with fences.transaction(lock):` inside the function")


class FenceTable:
    """Keeps a stale holder out of PostgreSQL, MySQL, MariaDB or SQLite, by the table redlock_fences."""

    def __init__(self, connection: Any) -> None:
        """Takes a DB-API connection, or Django's. It sends nothing."""
        self._database = database_of(connection)

    def create(self) -> None:
        """Creates the table, unless it exists. In an open transaction, it is part of that."""
        database = self._database
        is_open, is_mysql = database.is_open(), database.dialect is MYSQL
        if is_open and is_mysql:
            raise InvalidError("creating redlock_fences would make MySQL commit the open transaction; do it outside")
        with contextlib.nullcontext() if is_open or is_mysql else database.atomic():
            database.execute(database.dialect.create)

    def transaction(self, lock: BaseLock, *, fence: int | None = None) -> AbstractContextManager[None]:
        """Begins a transaction, raises the lock's fence, runs the block and commits.

        Only what is read inside the block is protected. If a later holder has committed, or the lock
        is lost, the block does not run, and it raises LostError. An adopted lock needs its `fence`.
        """
        return _Transaction(self._steps(lock, fence))

    @contextlib.contextmanager
    def _steps(self, lock: BaseLock, fence: int | None) -> Iterator[None]:
        lock.assert_held()
        rows, database = _rows(lock, fence), self._database
        if database.is_open():
            raise InvalidError(
                "a transaction is already open, and may have read stale data; commit it or roll it back first"
            )
        with self._begin(lock, rows):
            database.execute(_SAVEPOINT)
            # Only now: during a pause before the raise, a later holder's row may have been pruned.
            lock.assert_held()
            yield
            if database.is_doomed():
                raise InvalidError(_ENDED)
            try:
                database.execute(f"RELEASE {_SAVEPOINT}")
            except Exception as failure:
                if lacks_savepoint(failure):
                    raise InvalidError(_ENDED) from failure
                raise

    def _begin(self, lock: BaseLock, rows: list[_Row]) -> contextlib.ExitStack:
        """Gives an open transaction that has raised the fence."""
        tries = 1
        while True:
            try:
                with contextlib.ExitStack() as attempt:
                    attempt.enter_context(self._database.atomic())
                    self._raise(rows)
                    return attempt.pop_all()
            except Exception as failure:
                if lacks_table(failure):
                    raise InvalidError(
                        "this database has no table redlock_fences; call create() once, as in a migration"
                    ) from failure
                if tries == _TRIES or not lost_race(failure):
                    raise
            tries += 1
            lock.assert_held()

    def _raise(self, rows: list[_Row]) -> None:
        # The rows hold only hex digits and integers, so they need no parameters, whose style each driver chooses.
        database, dialect = self._database, self._database.dialect
        values = ", ".join(f"('{row.digest}', {row.fence}, {dialect.now})" for row in rows)
        changed = database.execute(
            f"INSERT INTO redlock_fences (digest, fence, raised_at) VALUES {values} {dialect.conflict}"
        )
        if dialect is not MYSQL and changed == len(rows):
            return
        fences = database.fences(dialect.read.format(", ".join(f"'{row.digest}'" for row in rows)))
        for row in rows:
            stored = fences.get(row.digest, 0)
            if stored > row.fence:
                raise row.refusal(stored)
            if stored < row.fence:
                raise InvalidError(f"redlock_fences did not keep the fence {row.fence}; give it create()'s columns")
