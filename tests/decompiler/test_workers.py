"""The decompiler's workers: when they are asked, and what happens when they fail."""

import os
import select
import shutil
import signal
import threading
from pathlib import Path

import psutil
import pytest

from decompiler.helpers import annotate, code
from harness import Gateway, executable, wait_until
from harness.gateway import living
from programs.build import build


def workers(gateway):
    def is_worker(process):
        return process.cmdline()[1:] == ["decompiler-worker"] and not process.children()

    return living(gateway.descendants("native"), is_worker)


def freeze(worker):
    worker.suspend()
    threads = [psutil.Process(thread.id) for thread in worker.threads()]
    wait_until(lambda: all(thread.status() == psutil.STATUS_STOPPED for thread in threads))


def has_input(process):
    pipe = os.open(f"/proc/{process.pid}/fd/0", os.O_RDONLY | os.O_NONBLOCK)
    try:
        return bool(select.select([pipe], [], [], 0)[0])
    finally:
        os.close(pipe)


def is_recomputed(gateway, binary, at):
    def bytes_written():
        return sum(worker.io_counters().write_chars for worker in workers(gateway))

    before = bytes_written()
    code(gateway, binary, at)
    return bytes_written() != before


@pytest.fixture
def frozen(start_gateway):
    """A gateway whose only worker will never answer, that worker, and a program."""
    gateway = start_gateway()
    binary = gateway.add(build("ledger.c", "x86-64", ["-O2"]))
    code(gateway, binary, "greet")
    (worker,) = workers(gateway)
    freeze(worker)
    return gateway, worker, binary


def test_a_patch_shows_and_only_what_an_edit_affects_is_recomputed(gateway):
    ledger = gateway.add(build("ledger.c", "x86-64", ["-O2"]))
    for function in ["checked", "members", "weigh"]:
        assert is_recomputed(gateway, ledger, function)
    annotate(gateway, ledger, {"op": "rename", "at": "give_up", "name": "fail"})
    annotate(gateway, ledger, {"op": "comment", "at": "members", "text": "counts"})
    assert [is_recomputed(gateway, ledger, name) for name in ["checked", "members", "weigh"]] == [
        True,
        False,
        False,
    ]
    gateway.text("native__patch", binary=ledger, at="weigh", bytes="b8 2a 00 00 00 c3", overrun=True)
    assert [is_recomputed(gateway, ledger, name) for name in ["checked", "members", "weigh"]] == [
        False,
        False,
        True,
    ]
    assert "return 0x2a;" in code(gateway, ledger, "weigh")


def test_a_function_that_takes_too_long_fails_alone(frozen):
    gateway, _, ledger = frozen
    answer = gateway.json("native__decompile", binary=ledger, at=["fee", "checked"], timeout=5)
    (failed,) = [function for function in answer["functions"] if "error" in function]
    assert "no answer in 5 s" in failed["error"]
    assert "ghidra__decompile" in failed["error"]
    assert all(function["code"] for function in answer["functions"] if function is not failed)
    assert "param_1" in code(gateway, ledger, failed["name"])


def test_a_crash_names_another_engine(frozen):
    gateway, worker, binary = frozen
    messages = []
    waiting = threading.Thread(
        target=lambda: messages.append(gateway.error("native__decompile", binary=binary, at="fee"))
    )
    waiting.start()
    wait_until(lambda: has_input(worker))
    worker.send_signal(signal.SIGKILL)
    waiting.join()
    assert "The decompiler died" in messages[0]
    assert "ghidra__decompile" in messages[0]
    assert "switch" in code(gateway, binary, "fee")


def test_workers_start_after_the_executable_is_replaced(tmp_path, monkeypatch):
    copy = Path(shutil.copy(executable(), tmp_path))
    monkeypatch.setenv("REGATE_BIN", str(copy))
    with Gateway() as upgraded:
        binary = upgraded.add(build("ledger.c", "x86-64", ["-O2"]))
        upgraded.text("native__functions", binary=binary)
        copy.unlink()
        assert "welcome back" in code(upgraded, binary, "greet")
