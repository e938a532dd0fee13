"""The URL that leads to where a redis-py client leads."""

import ssl
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, urlencode

import redis.asyncio.sentinel
import redis.sentinel

from ._errors import InvalidError

_LONGEST_TIMEOUT = 366 * 86400
_TLS_FILES = {"ssl_ca_certs": "tls_ca", "ssl_certfile": "tls_cert", "ssl_keyfile": "tls_key"}
_SCHEMES: dict[object, str] = {
    kind: scheme
    for family, sentinel in ((redis, redis.sentinel), (redis.asyncio, redis.asyncio.sentinel))
    for kind, scheme in (
        (family.Connection, "redis"),
        (family.SSLConnection, "rediss"),
        (family.UnixDomainSocketConnection, "unix"),
        (sentinel.SentinelManagedConnection, "redis"),
        (sentinel.SentinelManagedSSLConnection, "rediss"),
    )
}

Settings = Mapping[str, Any]


def _refusal(setting: str) -> InvalidError:
    return InvalidError(
        f"libredlock cannot carry over the Redis client's {setting}; "
        "set `url` on the lock class to a libredlock URL of the same server and database"
    )


def _scheme(connection_class: Any) -> str:
    if connection_class not in _SCHEMES:
        raise _refusal(f"connection_class, {connection_class.__name__}")
    return _SCHEMES[connection_class]


def _addresses(servers: Iterable[tuple[str, int]]) -> str:
    return ",".join(sorted(f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in servers))


def _server(settings: Settings) -> tuple[str, int]:
    return settings.get("host", "localhost"), settings.get("port", 6379)


def _tls(settings: Settings) -> dict[str, Any]:
    given = {key: value for key, value in settings.items() if key.startswith("ssl_")}
    verifies = given.pop("ssl_cert_reqs", "required") not in (None, "none", ssl.CERT_NONE)
    if not given.pop("ssl_check_hostname", True) and verifies:
        raise _refusal("ssl_check_hostname=False")
    options = {ours: given.pop(theirs, None) for theirs, ours in _TLS_FILES.items()}
    # Without a file of its own, the key is in the certificate's.
    options["tls_key"] = options["tls_key"] or options["tls_cert"]
    for key, value in given.items():
        if value:
            raise _refusal(key)
    return options if verifies else {**options, "tls_ca": None, "tls_insecure": "true"}


def _options(scheme: str, settings: Settings) -> dict[str, Any]:
    for key in ("credential_provider", "redis_connect_func"):
        if settings.get(key):
            raise _refusal(key)
    timeout = max(settings.get("socket_timeout") or 0, settings.get("socket_connect_timeout") or 0)
    return {
        "db": int(settings.get("db") or 0),
        "username": settings.get("username"),
        "password": settings.get("password"),
        "timeout": timeout and f"{max(1, round(min(timeout, _LONGEST_TIMEOUT) * 1000))}ms",
        **(_tls(settings) if scheme == "rediss" else {}),
    }


def _cluster(client: Any) -> tuple[str, dict[str, Any]]:
    nodes = client.nodes_manager
    if nodes.address_remap:
        raise _refusal("address_remap")
    # The blocking client puts a function of its own in the place of the user's.
    settings = {**nodes.connection_kwargs, "redis_connect_func": getattr(client, "user_on_connect_func", None)}
    scheme = "rediss" if settings.get("ssl") else _scheme(settings.get("connection_class", redis.Connection))
    servers = _addresses((node.host, node.port) for node in list(nodes.startup_nodes.values()))
    return f"{scheme}+cluster://{servers}", _options(scheme, settings)


def _sentinel(pool: Any) -> tuple[str, dict[str, Any]]:
    manager, scheme = pool.sentinel_manager, _scheme(pool.connection_class)
    if not pool.is_master:
        raise InvalidError("a replica takes no lock; use the client that master_for() gives")
    if getattr(manager, "_force_master_ip", None):
        raise _refusal("force_master_ip")
    pools = [sentinel.connection_pool for sentinel in manager.sentinels]
    if any(_scheme(each.connection_class) != scheme for each in pools):
        raise _refusal("ssl, which differs between the sentinels and the master")
    login = _options("redis", manager.sentinel_kwargs)
    options = _options(scheme, pool.connection_kwargs)
    options |= {"sentinel_username": login["username"], "sentinel_password": login["password"]}
    servers = _addresses(_server(each.connection_kwargs) for each in pools)
    return f"{scheme}+sentinel://{servers}/{quote(pool.service_name, safe='')}", options


def _single(pool: Any) -> tuple[str, dict[str, Any]]:
    settings, scheme = pool.connection_kwargs, _scheme(pool.connection_class)
    place = quote(str(settings["path"])) if scheme == "unix" else _addresses([_server(settings)])
    return f"{scheme}://{place}", _options(scheme, settings)


def url_of(client: Any, mixed: bool) -> str:
    if hasattr(client, "nodes_manager"):
        place, options = _cluster(client)
    elif hasattr(client.connection_pool, "sentinel_manager"):
        place, options = _sentinel(client.connection_pool)
    else:
        place, options = _single(client.connection_pool)
    options["mixed"] = mixed and "true"
    return f"{place}?{urlencode({key: value for key, value in options.items() if value}, quote_via=quote)}"
