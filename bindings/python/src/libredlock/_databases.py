"""What the table of fences needs of a database: its SQL, and a connection's transactions."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from ._errors import InvalidError


@dataclass(frozen=True)
class Dialect:
    """The SQL of docs/fences.md."""

    create: str
    now: str
    conflict: str = (
        "ON CONFLICT (digest) DO UPDATE SET fence = excluded.fence, raised_at = excluded.raised_at "
        "WHERE redlock_fences.fence <= excluded.fence"
    )
    read: str = "SELECT digest, fence FROM redlock_fences WHERE digest IN ({})"


POSTGRESQL = Dialect(
    # IF NOT EXISTS does not cover a table that another session is creating.
    create="DO $$ BEGIN CREATE TABLE IF NOT EXISTS redlock_fences "
    '(digest TEXT COLLATE "C" PRIMARY KEY, fence BIGINT NOT NULL, raised_at BIGINT NOT NULL); '
    "EXCEPTION WHEN unique_violation OR duplicate_table OR duplicate_object THEN NULL; END $$",
    now="EXTRACT(EPOCH FROM now())",
)
MYSQL = Dialect(
    create="CREATE TABLE IF NOT EXISTS redlock_fences "
    "(digest CHAR(64) CHARACTER SET ascii PRIMARY KEY, fence BIGINT NOT NULL, raised_at BIGINT NOT NULL) ENGINE=InnoDB",
    now="UNIX_TIMESTAMP()",
    conflict="ON DUPLICATE KEY UPDATE fence = GREATEST(fence, VALUES(fence)), raised_at = VALUES(raised_at)",
    # MySQL would scan a small table, and lock other names' rows.
    read="SELECT digest, fence FROM redlock_fences FORCE INDEX (PRIMARY) WHERE digest IN ({}) FOR UPDATE",
)
SQLITE = Dialect(
    create="CREATE TABLE IF NOT EXISTS redlock_fences "
    "(digest TEXT PRIMARY KEY, fence INTEGER NOT NULL, raised_at INTEGER NOT NULL) WITHOUT ROWID",
    now="strftime('%s', 'now')",
)

_VENDORS = {"postgresql": POSTGRESQL, "mysql": MYSQL, "sqlite": SQLITE}
_DRIVERS = {"psycopg": POSTGRESQL, "psycopg2": POSTGRESQL, "pymysql": MYSQL, "MySQLdb": MYSQL, "sqlite3": SQLITE}
_MYSQL_IN_TRANSACTION = 1568


def _code(failure: BaseException) -> object:
    """PostgreSQL's SQLSTATE, MySQL's number or SQLite's message."""
    original = failure.__cause__ or failure  # Django wraps the driver's.
    return getattr(original, "pgcode", None) or (
        getattr(original, "sqlstate", None) if hasattr(original, "diag") else next(iter(original.args), None)
    )


def lost_race(failure: BaseException) -> bool:
    """A serialization failure, a deadlock, or MariaDB's "record has changed since last read"."""
    return _code(failure) in ("40001", "40P01", 1213, 1020)


def lacks_table(failure: BaseException) -> bool:
    return _code(failure) in ("42P01", 1146, "no such table: redlock_fences")


def lacks_savepoint(failure: BaseException) -> bool:
    """The transaction has ended, or has failed and can only be rolled back."""
    return _code(failure) in ("3B001", "25P01", "25P02", 1305) or str(failure).startswith("no such savepoint")


class Database:
    """A DB-API connection."""

    def __init__(self, connection: Any, dialect: Dialect) -> None:
        self.connection, self.dialect = connection, dialect

    def execute(self, sql: str) -> int:
        with contextlib.closing(self.connection.cursor()) as cursor:
            cursor.execute(sql)
            return int(cursor.rowcount)

    def fences(self, sql: str) -> dict[str, int]:
        with contextlib.closing(self.connection.cursor()) as cursor:
            cursor.execute(sql)
            rows = [tuple(row.values() if isinstance(row, Mapping) else row) for row in cursor.fetchall()]
        return {digest.decode() if isinstance(digest, bytes) else digest: int(fence) for digest, fence in rows}

    def is_open(self) -> bool:
        if self.dialect is SQLITE:
            return bool(self.connection.in_transaction)
        if self.dialect is POSTGRESQL:
            # A broken connection's status is 4, and it will say so itself.
            return self.connection.info.transaction_status in (1, 2, 3)
        # MySQL's drivers do not notice a transaction that a read began. This fails inside one.
        try:
            self.execute("SET TRANSACTION READ WRITE")
        except Exception as failure:
            if _code(failure) != _MYSQL_IN_TRANSACTION:
                raise
            return True
        return False

    def is_doomed(self) -> bool:
        """Whether a framework means to roll the transaction back."""
        return False

    def atomic(self) -> AbstractContextManager[object]:
        return self._transaction()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        # Without autocommit, psycopg begins by itself, and must be the one to end.
        is_implicit = self.dialect is POSTGRESQL and not self.connection.autocommit
        if not is_implicit:
            self.execute("BEGIN")
        try:
            yield
            self.connection.commit() if is_implicit else self.execute("COMMIT")
        except BaseException:
            # It fails only if the transaction or the connection is already gone.
            with contextlib.suppress(Exception):
                self.connection.rollback() if is_implicit else self.execute("ROLLBACK")
            raise


class _Django(Database):
    def is_open(self) -> bool:
        return bool(self.connection.in_atomic_block or not self.connection.get_autocommit())

    def is_doomed(self) -> bool:
        return bool(self.connection.needs_rollback)

    def atomic(self) -> AbstractContextManager[object]:
        from django.db import transaction

        block: AbstractContextManager[object] = transaction.atomic(using=self.connection.alias)
        return block


def database_of(connection: Any) -> Database:
    if hasattr(connection, "in_atomic_block") and connection.vendor in _VENDORS:
        return _Django(connection, _VENDORS[connection.vendor])
    for kind in type(connection).__mro__:
        dialect = _DRIVERS.get(kind.__module__.partition(".")[0])
        if dialect and hasattr(connection, "commit") and not inspect.iscoroutinefunction(connection.commit):
            return Database(connection, dialect)
    raise InvalidError(
        f"the table of fences cannot use a {type(connection).__name__}; give it a blocking connection of "
        f"{', '.join(_DRIVERS)}, or Django's to PostgreSQL, MySQL or SQLite"
    )
