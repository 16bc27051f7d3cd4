"""The notebook's edits in decompiled code, and workers that fail."""

import contextlib
import os
import re
import select
import shutil
import signal
import threading
from pathlib import Path

import psutil
import pytest

from harness import Gateway, executable, wait_until
from programs.build import build


@pytest.fixture
def ledger(gateway, request):
    """A copy with a notebook of its own."""
    name = request.node.name
    (gateway.workspace / name).write_bytes(build("ledger.c", "x86-64", ["-O2"]).read_bytes() + name.encode())
    return name


def code(gateway, binary, at):
    return gateway.json("native__decompile", binary=binary, at=at)["functions"][0]["code"]


def annotate(gateway, binary, *edits):
    gateway.text("native__annotate", binary=binary, edits=edits)


def workers(gateway):
    def is_worker(process):
        with contextlib.suppress(psutil.Error):
            return process.cmdline()[1:] == ["decompiler-worker"] and not process.children()

    return [process for process in gateway.descendants("native") if is_worker(process)]


def freeze(worker):
    worker.suspend()
    threads = [psutil.Process(thread.id) for thread in worker.threads()]
    wait_until(lambda: all(thread.status() == psutil.STATUS_STOPPED for thread in threads))


def is_recomputed(gateway, binary, at):
    def bytes_written():
        return sum(worker.io_counters().write_chars for worker in workers(gateway))

    before = bytes_written()
    code(gateway, binary, at)
    return bytes_written() != before


def test_names_comments_and_undo(gateway, ledger):
    before = code(gateway, ledger, "checked")
    (call,) = gateway.items("native__xrefs", binary=ledger, at="give_up")
    annotate(
        gateway,
        ledger,
        {"op": "rename", "at": "give_up", "name": 'Fehler<"größe">&'},
        {"op": "comment", "at": "checked", "text": "Validates.\nTwice */ over."},
        {"op": "comment", "at": call["from"], "text": "the only way out"},
    )
    after = code(gateway, ledger, "checked")
    assert after.startswith("// Validates.\n// Twice */ over.\nint checked(")
    assert re.search(r'// the only way out\n +Fehler<"größe">&\("negative amount', after)
    gateway.text("native__history", binary=ledger, action="undo")
    assert code(gateway, ledger, "checked") == before


def test_types_prototypes_and_globals(gateway, ledger):
    struct = "struct client { int id; int rank; char name[24]; struct client *%s; };"
    annotate(
        gateway,
        ledger,
        {"op": "types", "text": struct % "link"},
        {"op": "prototype", "at": "members", "type": "int f(struct client *head)"},
        {"op": "prototype", "at": "report", "type": "int f(char *who, int sum, double rate)"},
        {"op": "data", "at": "visits", "type": "unsigned"},
    )
    assert re.search(r"members\(client \*head\).*head->link", code(gateway, ledger, "members"), re.DOTALL)
    main = code(gateway, ledger, "main")
    assert "report(*argv,visits,2.5)" in main
    annotate(gateway, ledger, {"op": "types", "text": struct % "successor"})
    assert "head->successor" in code(gateway, ledger, "members")


def test_variables_keep_their_names_when_others_change_type(gateway, ledger):
    def edit(variable, **changes):
        return {"op": "variable", "at": "copy_given", "engine": "native", "variable": variable, **changes}

    before = code(gateway, ledger, "copy_given")
    buffer, result = re.search(r"(\w+) = puts\((\w+)\)", before).group(2, 1)
    annotate(gateway, ledger, edit(buffer, name="line"), edit("param_2", name="halves", type="unsigned long"))
    annotate(gateway, ledger, edit(result, type="unsigned"), edit("missing", name="never"))
    after = code(gateway, ledger, "copy_given")
    assert "ulong halves" in after
    assert f"uint {result};" in after
    assert f"{result} = puts(line)" in after
    assert "the notebook edits missing, which is no variable here" in after


def test_a_patch_shows_and_only_what_an_edit_affects_is_recomputed(gateway, ledger):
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


@pytest.fixture
def frozen(start_gateway):
    """A gateway whose only worker will never answer, that worker, and a program."""
    gateway = start_gateway()
    binary = gateway.add(build("ledger.c", "x86-64", ["-O2"]))
    code(gateway, binary, "greet")
    (worker,) = workers(gateway)
    freeze(worker)
    return gateway, worker, binary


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


def has_input(process):
    pipe = os.open(f"/proc/{process.pid}/fd/0", os.O_RDONLY | os.O_NONBLOCK)
    try:
        return bool(select.select([pipe], [], [], 0)[0])
    finally:
        os.close(pipe)


def test_an_edit_stays_with_its_variable_when_the_names_shift(gateway, request):
    binary = request.node.name
    (gateway.workspace / binary).write_bytes(build("passing.c", "x86-64", ["-O2"]).read_bytes() + b"edited")

    def result_of(callee):
        return re.search(rf"(\w+) = (\(.*\))?{callee}\(", code(gateway, binary, "main"))[1]

    before = result_of("scale_twice")
    retype = {"op": "prototype", "at": "scale_twice", "type": "float f(double x)"}
    annotate(gateway, binary, retype)
    assert result_of("scale_twice") != before
    gateway.text("native__history", binary=binary, action="undo")

    edit = {"op": "variable", "at": "main", "engine": "native"}
    annotate(gateway, binary, retype, edit | {"variable": before, "name": "scaled"})
    assert result_of("scale_twice") == "scaled"
    annotate(gateway, binary, edit | {"variable": "scaled", "remove": True})
    assert "scaled" not in code(gateway, binary, "main")


def test_workers_start_after_the_executable_is_replaced(tmp_path, monkeypatch):
    copy = Path(shutil.copy(executable(), tmp_path))
    monkeypatch.setenv("REGATE_BIN", str(copy))
    with Gateway() as upgraded:
        binary = upgraded.add(build("ledger.c", "x86-64", ["-O2"]))
        upgraded.text("native__functions", binary=binary)
        copy.unlink()
        assert "welcome back" in code(upgraded, binary, "greet")
