"""The table of fences, on each driver and on Django."""

import contextlib
import itertools
import os
import sqlite3
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import django.conf
import django.db
import psycopg
import psycopg2
import pymysql
import pytest

from libredlock import Client, FenceTable, InvalidError, Lock, LostError
from support import CHECKOUT, Server, until

Connect = Callable[[], Any]


@pytest.fixture(scope="module")
def drivers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, Connect]]:
    script, pipes = CHECKOUT / "tests/fences/database.sh", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([script, "postgresql"], text=True, **pipes) as postgresql,
        subprocess.Popen([script, "mariadb"], text=True, **pipes) as mariadb,
    ):
        folder, socket = os.path.dirname(postgresql.stdout.readline()), mariadb.stdout.readline().strip()
        with pymysql.connect(unix_socket=socket, user="root") as admin:
            admin.cursor().execute("CREATE DATABASE shop")
        file = tmp_path_factory.mktemp("fences") / "shop.db"
        pymysql.install_as_MySQLdb()
        django.conf.settings.configure(
            DATABASES={
                "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": file},
                "pg": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "HOST": folder, "USER": "root"},
                "my": {"ENGINE": "django.db.backends.mysql", "NAME": "shop", "HOST": socket, "USER": "root"},
            }
        )
        django.setup()
        pg, my = f"host={folder} user=root dbname=postgres", {"unix_socket": socket, "user": "root", "database": "shop"}
        yield {
            "sqlite3": lambda: sqlite3.connect(file),
            "psycopg2": lambda: psycopg2.connect(pg),
            "psycopg": lambda: psycopg.connect(pg, row_factory=psycopg.rows.dict_row),
            "psycopg-autocommit": lambda: psycopg.connect(pg, autocommit=True),
            "pymysql": lambda: pymysql.connect(**my, cursorclass=pymysql.cursors.DictCursor),
            "django-sqlite": lambda: django.db.connection,
            "django-postgresql": lambda: django.db.connections["pg"],
            "django-mysql": lambda: django.db.connections["my"],
        }


class Shop:
    def __init__(self, connect: Connect) -> None:
        self.connect, self.db = connect, connect()
        self.fences = FenceTable(self.db)

    def run(self, sql: str) -> list[Any]:
        cursor = self.db.cursor()
        cursor.execute(sql)
        rows = cursor.fetchall() if cursor.description else []
        return list(itertools.chain(*(row.values() if isinstance(row, dict) else row for row in rows)))

    def committed(self, sql: str) -> list[Any]:
        """As a new connection sees it, if the driver makes one."""
        other = Shop(self.connect)
        with contextlib.closing(other.db):
            values = other.run(sql)
            other.db.commit()
            return values

    def sell(self, lock: Lock, *statements: str, **options: int) -> None:
        with self.fences.transaction(lock, **options):
            for sql in ("INSERT INTO sales VALUES (1)", *statements):
                self.run(sql)

    def sales(self) -> int:
        return self.committed("SELECT count(*) FROM sales")[0]


PLAIN = ["sqlite3", "psycopg2", "psycopg", "psycopg-autocommit", "pymysql"]
DJANGO = ["django-sqlite", "django-postgresql", "django-mysql"]


@pytest.fixture(params=PLAIN + DJANGO)
def shop(request: pytest.FixtureRequest, drivers: dict[str, Connect]) -> Iterator[Shop]:
    made = Shop(drivers[request.param])
    for sql in "DROP TABLE IF EXISTS redlock_fences", "DROP TABLE IF EXISTS sales", "CREATE TABLE sales (n INT)":
        made.committed(sql)
    made.fences.create()
    made.fences.create()
    with contextlib.closing(made.db):
        yield made


@pytest.fixture
def lock(client: Client) -> Lock:
    return client.acquire("a", ttl=600, fence=True, also=["b"])


def test_a_stale_holder_is_refused_once_a_later_one_has_committed(
    shop: Shop, lock: Lock, client: Client, server: Server
) -> None:
    shop.sell(lock)
    shop.sell(lock)
    server.redis.delete("b")
    shop.sell(client.acquire("b", ttl=600, fence=True))
    assert lock.held
    with pytest.raises(LostError, match="'b' is lost"):
        shop.sell(lock)
    assert shop.sales() == 3


def test_the_row_is_the_one_that_other_languages_use(shop: Shop, server: Server) -> None:
    with Client(f"{server.url}?prefix=shop:&timeout=30s").lock("order:42", ttl=600, fence=True) as lock:
        shop.sell(lock)
    digest = "23897f4f5dca59d60dad786c1f908d488e48930a2cfa1c29740c61a95bd54262"
    assert shop.committed("SELECT digest, fence FROM redlock_fences") == [digest, lock.fence]


def test_a_block_that_fails_is_rolled_back_and_one_that_commits_is_reported(shop: Shop, lock: Lock) -> None:
    with pytest.raises(Exception, match="nowhere"):
        shop.sell(lock, "SELECT * FROM nowhere")
    assert shop.sales() == 0
    with pytest.raises(InvalidError, match="ended the fenced transaction"):
        shop.sell(lock, "COMMIT", "BEGIN", "INSERT INTO sales VALUES (2)")
    assert shop.sales() == 1


def test_a_missing_table_is_explained(shop: Shop, lock: Lock) -> None:
    shop.committed("DROP TABLE redlock_fences")
    with pytest.raises(InvalidError, match="call create"):
        shop.sell(lock)


@pytest.mark.parametrize("shop", ["psycopg2", "psycopg", "pymysql"], indirect=True)
def test_a_transaction_that_a_read_began_is_refused(shop: Shop, lock: Lock) -> None:
    shop.run("SELECT * FROM sales")
    with pytest.raises(InvalidError, match="already open"):
        shop.sell(lock)


@pytest.mark.parametrize("shop", DJANGO, indirect=True)
def test_django_knows_of_the_transaction(shop: Shop, lock: Lock) -> None:
    transaction, alias, calls = django.db.transaction, shop.db.alias, []
    with transaction.atomic(alias), pytest.raises(InvalidError, match="already open"):
        shop.sell(lock)
    with shop.fences.transaction(lock), transaction.atomic(alias):
        transaction.on_commit(lambda: calls.append("committed"), alias)
        calls.append("worked")
    assert calls == ["worked", "committed"]
    with pytest.raises(InvalidError, match="hid its failure"), shop.fences.transaction(lock):
        transaction.set_rollback(True, alias)


@pytest.mark.parametrize("shop", ["psycopg2", "psycopg"], indirect=True)
def test_a_hidden_error_is_not_taken_for_a_commit(shop: Shop, lock: Lock) -> None:
    with pytest.raises(InvalidError, match="hid its failure"), shop.fences.transaction(lock):  # noqa: SIM117
        with contextlib.suppress(psycopg.Error, psycopg2.Error):
            shop.run("SELECT 1 / 0")


@pytest.mark.parametrize("shop", ["psycopg2", "psycopg"], indirect=True)
def test_a_raise_that_loses_a_race_begins_again(shop: Shop, lock: Lock) -> None:
    strict = Shop(shop.connect)
    strict.run("SET default_transaction_isolation = serializable")
    strict.db.commit()
    with contextlib.closing(strict.db), ThreadPoolExecutor() as pool:
        with shop.fences.transaction(lock):
            sale = pool.submit(strict.sell, lock)
            until(lambda: shop.committed("SELECT pid FROM pg_locks WHERE NOT granted"))
        sale.result()
    assert shop.sales() == 1


@pytest.mark.parametrize("shop", ["sqlite3"], indirect=True)
def test_only_an_exclusive_held_lock_with_one_fence_is_taken(shop: Shop, lock: Lock, client: Client) -> None:
    adopted, hour = client.adopt("a", lock.token), 3600 * 10**6
    for unfit, options, cause in [
        (client.acquire("shared", ttl=600, shared=True, fence=True), {}, "is shared"),
        (adopted, {}, "has no fence"),
        (adopted, {"fence": "1); DROP TABLE sales"}, "cannot have the fence"),
        (adopted, {"fence": lock.fence + 25 * hour}, "over a day ahead"),
        (adopted, {"fence": 2**63}, "over a day ahead"),
        (lock, {"fence": 1}, "of its own"),
    ]:
        with pytest.raises(InvalidError, match=cause):
            shop.sell(unfit, **options)
    shop.sell(adopted, fence=lock.fence)
    shop.sell(adopted, fence=lock.fence + 23 * hour)
    lock.release()
    with pytest.raises(LostError):
        shop.sell(lock)
    assert shop.sales() == 2


@pytest.mark.parametrize("shop", ["sqlite3"], indirect=True)
def test_the_lease_is_checked_after_the_raise(shop: Shop, lock: Lock) -> None:
    shop.db.set_trace_callback(lambda sql: "INSERT INTO redlock_fences" in sql and lock.release())
    with pytest.raises(LostError):
        shop.sell(lock)
    assert shop.sales() == 0


def test_another_kind_of_connection_is_refused(tmp_path: Path) -> None:
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as db, pytest.raises(InvalidError, match="a Cursor"):
        FenceTable(db.cursor())
