"""The examples of docs/python.md, and the package as pip installs it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import CHECKOUT, PATIENCE, Server, examples, output, running, until

USUAL_URL = "redis://127.0.0.1:6379"
RECIPE = "# tasks.py"


def test_the_examples_print_what_they_say(server: Server, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    source = "".join(example for example in examples() if not example.startswith(RECIPE))
    printed = output(server, source.replace(USUAL_URL, server.url))
    assert printed.splitlines() == re.findall("# prints: (.*)", source)


def test_the_celery_task_runs_once_at_a_time_and_none_is_dropped(server: Server, tmp_path: Path) -> None:
    [recipe] = [example for example in examples() if example.startswith(RECIPE)]
    (tmp_path / "tasks.py").write_text(recipe.replace(USUAL_URL, server.url))
    (tmp_path / "reports.py").write_text(f"""
import celery.signals, redis
notes = redis.Redis.from_url({server.url!r}, socket_timeout=None)
celery.signals.task_retry.connect(lambda **_: notes.incr("retries"), weak=False)
def render(shop_id):
    notes.rpush("log", "begin")
    notes.blpop("go")
    notes.rpush("log", "end")
""")
    send = "import tasks; tasks.build_report.delay(7); tasks.build_report.delay(shop_id=7)"
    subprocess.run([sys.executable, "-c", send], cwd=tmp_path, check=True, timeout=PATIENCE)
    command = "-m celery -A tasks worker --pool prefork --concurrency 2 --without-mingle --without-gossip"
    with running(sys.executable, *command.split(), cwd=tmp_path) as worker:
        try:
            until(lambda: server.redis.exists("retries"))
            server.redis.rpush("go", *"11")
            until(lambda: server.redis.llen("log") == 4)
        finally:
            server.redis.rpush("go", *"11")
            worker.terminate()
            worker.wait(PATIENCE)
    assert server.redis.lrange("log", 0, -1) == [b"begin", b"end"] * 2


def test_the_installed_package_locks_with_its_own_library_and_has_types(server: Server, tmp_path: Path) -> None:
    """`make test-install` lets pip build the library too."""
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    environment["WHEEL_LIBRARY"] = environment.pop("REDLOCK_LIBRARY")
    install = "-m pip install --quiet --no-index --no-deps --no-build-isolation --target site"
    for arguments in [*install.split(), CHECKOUT], [CHECKOUT / "tests/packages/lock.py", server.url]:
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
    assert done.stdout == b"holding order:42\n"
    assert (tmp_path / "site/libredlock/py.typed").exists()
