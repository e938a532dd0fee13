from collections.abc import Iterator

import pytest

import libredlock
from support import Server, redis_server


@pytest.fixture
def server() -> Iterator[Server]:
    with redis_server() as started:
        yield started


@pytest.fixture
def client(server: Server) -> libredlock.Client:
    return libredlock.Client(f"{server.url}?timeout=30s")


@pytest.fixture
def locks(server: Server) -> libredlock.asyncio.Client:
    return libredlock.asyncio.Client(f"{server.url}?timeout=30s")
