"""Servers and child processes for the tests."""

import contextlib
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from os import environ
from pathlib import Path

import redis

CHECKOUT = Path(__file__).resolve().parents[3]
PATIENCE = 90


def until(condition: Callable[[], object], sleep: Callable[[float], object] = time.sleep) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came to hold"
        sleep(0.01)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def running(*command: object, **options: object) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen([str(word) for word in command], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@dataclass
class Server:
    process: subprocess.Popen[str]
    port: int
    socket: str

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}"

    def __post_init__(self) -> None:
        self.redis = redis.Redis(unix_socket_path=self.socket, socket_timeout=PATIENCE)


@contextlib.contextmanager
def redis_server(*settings: object) -> Iterator[Server]:
    """It tries another port if someone took the one that was free."""
    for _ in range(10):
        with tempfile.TemporaryDirectory() as folder:
            port, path, config = free_port(), Path(folder, "socket"), Path(folder, "redis.conf")
            config.write_text(f'bind 127.0.0.1\nport {port}\nunixsocket {path}\ndir {folder}\nsave ""\n')
            program = environ.get("REDIS_SERVER", "redis-server")
            words = [str(word).format(free=free_port()) for word in settings]
            with running(program, config, *words, stdout=subprocess.PIPE) as process:
                if any(
                    "ready to accept" in line.lower() or "sentinel id is" in line.lower() for line in process.stdout
                ):
                    yield Server(process, port, str(path))
                    return
    raise AssertionError("Redis did not start")


def child(server: Server, source: str) -> contextlib.AbstractContextManager[subprocess.Popen[str]]:
    """Runs a program that has `url`."""
    program = f"url = {server.url!r}\n{textwrap.dedent(source)}"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return running(sys.executable, "-u", "-c", program, **pipes)


def output(server: Server, source: str) -> str:
    """What a program prints. It must succeed with nothing on its standard error."""
    with child(server, source) as process:
        printed, errors = process.communicate(timeout=PATIENCE)
    assert (errors, process.returncode) == ("", 0)
    return printed


def examples() -> list[str]:
    guide = (CHECKOUT / "docs/python.md").read_text()
    return [block.partition("```")[0] for block in guide.split("```python\n")[1:]]
