"""Crashes, a full disk and a notebook from the future."""

import http.client
import os
import random
import signal
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest

from harness.client import RpcError
from notebook.session import Session

ROUNDS = 200
CLIENTS = 4


def batch(session, name):
    """Edits of three kinds, each of which carries the batch's name."""
    return [
        {"op": "tag", "at": session.at("check"), "name": name},
        {"op": "note", "name": name, "text": name * 20},
        {"op": "variable", "at": session.at("main"), "engine": "r2", "variable": name, "name": name},
    ]


def stored_batches(session, **arguments):
    """Fails if any is half applied."""
    names = {"tag": set(), "note": set(), "variable": set()}
    for entry in session.items("annotations", limit=100_000, **arguments):
        names[entry["kind"]].add(entry.get("tag") or entry.get("title") or entry["name"])
    assert names["tag"] == names["note"] == names["variable"]
    return names["tag"]


def notebook_file(state):
    [path] = (state / "notebooks").glob("*.sqlite")
    return path


def check_integrity(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.timeout(900)
def test_kill_9_during_writes_loses_no_acknowledged_edit_and_splits_no_batch(start_gateway):
    gateway, chance, numbers = start_gateway(wait=False), random.Random(4), count()
    session, acknowledged, torn, revision = Session(gateway), set(), 0, 0

    def write(client, answered):
        with suppress(OSError, http.client.HTTPException, RpcError):
            while True:
                name = f"b{next(numbers)}"
                answer = client.call("native__annotate", binary=session.binary, edits=batch(session, name))
                if answer.get("isError"):
                    return
                acknowledged.add(name)
                answered.set()

    with ThreadPoolExecutor(CLIENTS) as pool:
        for _ in range(ROUNDS):
            before, answered, backend = set(acknowledged), threading.Event(), gateway.pid("native")
            writers = [pool.submit(write, gateway.client(), answered) for _ in range(CLIENTS)]
            assert answered.wait(60)
            time.sleep(chance.uniform(0, 0.04))
            os.kill(backend, signal.SIGKILL)
            gateway.process.kill()
            gateway.process.wait()
            for writer in writers:
                writer.result()
            torn += any((gateway.state / "notebooks").glob("*-journal"))
            gateway.start()
            assert acknowledged - before <= stored_batches(session, since=revision)
            revision = session.json("history", limit=0)["revision"]
    stored = stored_batches(session)
    assert acknowledged <= stored and len(stored) == revision
    assert torn >= ROUNDS // 20, "hardly any kill fell inside a transaction"
    check_integrity(notebook_file(gateway.state))


def test_two_gateways_write_one_notebook_at_once(start_gateway):
    first = start_gateway()
    session, second = Session(first), start_gateway()
    second.stop()
    second.state, second.workspace = first.state, first.workspace
    second.start()

    def write(number):
        gateway = (first, second)[number % 2]
        return gateway.json("native__annotate", binary=session.binary, edits=batch(session, f"b{number}"))[
            "revision"
        ]

    with ThreadPoolExecutor(CLIENTS) as pool:
        assert sorted(pool.map(write, range(60))) == list(range(1, 61))
    assert len(stored_batches(session)) == 60


@pytest.fixture
def gateway_on_small_disk(start_gateway, tmp_path):
    """Its notebooks are on a file system of 256 KB, which only it and its children have mounted."""
    if subprocess.run(["unshare", "-Urm", "mount", "-t", "tmpfs", "small", tmp_path]).returncode:
        pytest.skip("NOT TESTED: a full disk needs unprivileged user namespaces (`unshare -Urm`)")
    script = """
        for argument; do [ "$previous" = --state ] && disk="$argument/notebooks"; previous=$argument; done
        mkdir -p "$disk" && mount -t tmpfs -o size=256k small "$disk" && exec "$@"
    """
    return start_gateway(launcher=["unshare", "-Urm", "sh", "-c", script, "sh"])


def test_a_full_disk_gives_a_clear_error_and_damages_nothing(gateway_on_small_disk):
    gateway = gateway_on_small_disk
    session, state = Session(gateway), Path(f"/proc/{gateway.process.pid}/root{gateway.state}")
    ballast = state / "notebooks" / "ballast"

    def fill():
        with pytest.raises(OSError, match="No space"):
            ballast.write_bytes(bytes(1 << 20))

    fill()
    assert "is full" in session.error("annotate", edits=batch(session, "lost"))
    ballast.unlink()
    session.edit(*batch(session, "kept"))
    before = notebook_file(state).read_bytes()
    # This one fills the disk in the middle of its transaction.
    assert "is full" in session.error("annotate", edits=[{"op": "note", "text": "x" * 500_000}])
    fill()
    for tool, arguments in [("patch", {"at": "main", "op": "nop"}), ("history", {"action": "undo"})]:
        assert "is full" in session.error(tool, **arguments)
    gateway.kill_backend("native")
    assert stored_batches(session) == {"kept"} and notebook_file(state).read_bytes() == before
    ballast.unlink()
    session.edit(*batch(session, "later"))
    assert stored_batches(session) == {"kept", "later"}


def test_a_notebook_from_a_newer_version_is_refused_and_left_alone(start_gateway):
    session = Session(start_gateway())
    session.edit(*batch(session, "kept"))
    path = notebook_file(session.gateway.state)

    def set_version(version):
        with closing(sqlite3.connect(path)) as database:
            database.execute(f"PRAGMA user_version = {version}")

    set_version(2)
    before = path.read_bytes()
    for _ in range(2):
        for tool, arguments in [("annotations", {}), ("annotate", {"edits": batch(session, "lost")})]:
            assert "from a newer version of regate" in session.error(tool, **arguments)
        session.gateway.restart()
    assert path.read_bytes() == before
    assert Session(session.gateway).entries() == []
    set_version(1)
    assert stored_batches(session) == {"kept"}
