"""redis-py's lock classes, and django-redis's cache.lock()."""

import asyncio
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import redis
import redis.asyncio
from redis.exceptions import LockError, LockNotOwnedError

from libredlock import Client, InvalidError
from libredlock.redis_py import AsyncLock, Lock
from support import PATIENCE, Server, examples, output, redis_server, until


def connect(server: Server, family: object = redis, **settings: object) -> redis.Redis:
    return family.Redis(host="127.0.0.1", port=server.port, socket_timeout=30, **settings)


def assert_exclusion(connection: redis.Redis) -> None:
    ours, theirs = connection.lock("é", timeout=600, lock_class=Lock), connection.lock("é", timeout=600)
    for holder, rival in (ours, theirs), (theirs, ours):
        with holder:
            assert connection.get("é") == holder.local.token
            assert not rival.acquire(blocking=False)
    assert not ours.locked()


async def assert_async_exclusion(connection: redis.asyncio.Redis) -> None:
    async with connection, connection.lock("é", timeout=600, lock_class=AsyncLock) as ours:
        assert await ours.owned()
        assert not await connection.lock("é").acquire(blocking=False)


def test_old_and_new_exclude_each_other_with_the_clients_settings(server: Server) -> None:
    password = "p@ss/?&=%41 ,#"
    server.redis.execute_command("ACL", "SETUSER", "app", "on", f">{password}", "~*", "&*", "+@all")
    server.redis.config_set("requirepass", "another")
    settings = {"db": 3, "username": "app", "password": password, "encoding": "latin-1"}
    assert_exclusion(connect(server, **settings))
    assert_exclusion(redis.Redis(unix_socket_path=server.socket, **settings))
    asyncio.run(assert_async_exclusion(connect(server, redis.asyncio, **settings)))


def test_tls_settings_are_carried_over(tmp_path: Path) -> None:
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(["openssl", *request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    files = ["--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert]
    with redis_server("--tls-port", "{free}", *files) as server:
        server.port = int(server.redis.config_get("tls-port")["tls-port"])
        login = {"ssl": True, "ssl_certfile": str(cert), "ssl_keyfile": str(key)}
        assert_exclusion(connect(server, **login, ssl_ca_certs=str(cert)))
        assert_exclusion(connect(server, **login, ssl_cert_reqs="none", ssl_check_hostname=False))
        with pytest.raises(redis.ConnectionError, match="certificate"):
            connect(server, **login).lock("a", lock_class=Lock).acquire()


def test_a_clusters_clients_are_followed() -> None:
    with redis_server("--cluster-enabled", "yes", "--cluster-port", "{free}") as server:
        server.redis.execute_command("CLUSTER", "ADDSLOTS", *range(16384))
        until(lambda: server.redis.cluster("INFO")["cluster_state"] == "ok")
        address = {"host": "127.0.0.1", "port": server.port, "socket_timeout": 30}
        assert_exclusion(redis.RedisCluster(**address))
        asyncio.run(assert_async_exclusion(redis.asyncio.RedisCluster(**address)))
        with pytest.raises(InvalidError, match="address_remap"):
            redis.RedisCluster(**address, address_remap=lambda same: same).lock("a", lock_class=Lock)


def test_sentinels_clients_are_followed(server: Server) -> None:
    watching = ["--sentinel", "monitor", "main", "127.0.0.1", server.port, 1, "--requirepass", "theirs"]
    with redis_server(*watching) as sentinel:
        settings = {"sentinels": [("127.0.0.1", sentinel.port)], "sentinel_kwargs": {"password": "theirs"}, "db": 2}
        assert_exclusion(redis.Sentinel(**settings, socket_timeout=30).master_for("main"))
        asyncio.run(assert_async_exclusion(redis.asyncio.Sentinel(**settings, socket_timeout=30).master_for("main")))
        with pytest.raises(InvalidError, match="master_for"):
            redis.Sentinel(**settings).slave_for("main").lock("a", lock_class=Lock)


@pytest.mark.parametrize(
    "setting",
    [
        {"credential_provider": redis.UsernamePasswordCredentialProvider("app", "hunter2")},
        {"redis_connect_func": print},
        {"ssl_ca_data": "hunter2"},
        {"ssl_password": "hunter2"},
        {"ssl_check_hostname": False},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_what_cannot_be_carried_over_is_refused_by_name(server: Server, setting: dict) -> None:
    with pytest.raises(InvalidError, match=next(iter(setting))) as refusal:
        connect(server, ssl=True, **setting).lock("a", lock_class=Lock)
    assert "hunter2" not in str(refusal.value)


def test_a_url_stands_in_for_a_connection_class(server: Server) -> None:
    pool = redis.ConnectionPool(type("Mine", (redis.Connection,), {}), host="127.0.0.1", port=server.port)
    with pytest.raises(InvalidError, match="connection_class, Mine"):
        Lock(redis.Redis(connection_pool=pool), "a")
    with type("Pointed", (Lock,), {"url": server.url})(redis.Redis(connection_pool=pool), "a") as lock:
        assert lock.owned()


def test_a_waiter_queues_and_is_woken_whatever_its_sleep(client: Client, server: Server) -> None:
    lock = connect(server).lock("a", timeout=600, sleep=3600, blocking_timeout=PATIENCE, lock_class=Lock)
    with ThreadPoolExecutor() as pool:
        with lock:
            waiter = pool.submit(lock.acquire)
            until(lambda: client.inspect("a").waiters)
        assert waiter.result()


def test_a_lock_outlives_its_process_and_is_released_by_its_token(server: Server) -> None:
    source = """
        import redis, libredlock.redis_py
        lock = redis.Redis.from_url(url, socket_timeout=30).lock("a", 600, lock_class=libredlock.redis_py.Lock)
        lock.acquire()
        print(lock.local.token.decode(), end="")
    """
    lock = connect(server).lock("a", timeout=600, lock_class=Lock)
    with pytest.raises(LockError, match="already unlocked"):
        lock.release()
    lock.local.token = token = output(server, source).encode()
    lock.extend(600)
    assert server.redis.ttl("a") > 1000
    lock.release()
    assert not server.redis.exists("a")
    lock.local.token = token
    with pytest.raises(LockNotOwnedError):
        lock.release()


def test_a_stale_task_spares_its_successor_and_any_task_may_release(server: Server) -> None:
    async def main() -> None:
        async with connect(server, redis.asyncio) as connection:
            lock = connection.lock("a", timeout=600, lock_class=AsyncLock)
            await lock.acquire()
            server.redis.delete("a")
            assert await asyncio.create_task(lock.acquire())
            with pytest.raises(LockNotOwnedError):
                await lock.release()
            assert server.redis.exists("a")
            await asyncio.create_task(lock.release())
            assert not server.redis.exists("a")

    asyncio.run(main())


def test_an_outage_is_redis_pys_connection_error(server: Server) -> None:
    lock = connect(server).lock("a", timeout=600, lock_class=Lock)
    server.redis.config_set("maxmemory", 1)
    with pytest.raises(redis.ConnectionError):
        lock.acquire()


@pytest.mark.parametrize("kind", ["DefaultClient", "HerdClient", "ShardClient"])
def test_the_guides_setting_gives_django_redis_our_lock_on_its_own_key(server: Server, kind: str) -> None:
    [settings] = [example for example in examples() if example.startswith("CACHES")]
    source = settings.replace("redis://127.0.0.1:6379", server.url).replace("DefaultClient", kind)
    source += """
import django.conf, libredlock.redis_py
stock = {**CACHES["default"], "OPTIONS": {}}
django.conf.settings.configure(CACHES={**CACHES, "stock": stock})
from django.core.cache import cache, caches
with cache.lock("a", timeout=600) as lock:
    print(isinstance(lock, libredlock.redis_py.Lock), lock.mixed, lock.name)
    print(caches["stock"].lock("a").acquire(blocking=False))
"""
    assert output(server, source) == "True True :1:a\nFalse\n"


def test_a_huge_timeout_is_the_longest_that_there_is(server: Server) -> None:
    with connect(server).lock("a", timeout=10**8, blocking_timeout=10**12, lock_class=Lock):
        assert 365 < server.redis.ttl("a") / 86400 <= 366


def test_mixed_takes_no_text(server: Server) -> None:
    with pytest.raises(InvalidError, match="mixed must be True or False"):
        connect(server).lock("a", lock_class=type("Lock", (Lock,), {"mixed": "false"}))
