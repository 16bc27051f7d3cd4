"""Crashes, restarts, neighbours and limits."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from ghidra.lab import RUNNING, File, Sample, jvm, processes
from harness import wait_until

RENAME = 'getFunctionAt(currentAddress).setName("by_script", SourceType.USER_DEFINED);'


def large(lab):
    """With the C library in it, so that its analysis outlasts any test."""
    return Sample(lab, flags=("-O1", "-static"), strip=True)


def is_analysing(lab, sample):
    [row] = [row for row in lab.items("ghidra__programs") if row["binary"] == sample.binary]
    return row["state"] == "analyzing" and '"import"' not in row["detail"]


def is_serving(lab, method):
    """The worker names a request's thread after its method."""
    with suppress(OSError):
        return any(
            name.read_text().strip() == method for name in Path(f"/proc/{jvm(lab).pid}").glob("task/*/comm")
        )


@pytest.fixture(scope="module")
def edited(lab):
    """A program with an edit in the notebook, and one that only Ghidra has."""
    sample = Sample(lab)
    sample.edit({"op": "rename", "at": "total", "name": "by_notebook"})
    sample.text("script", code=RENAME, at="price")
    return sample


def assert_nothing_is_lost(sample):
    code = sample.code("total")
    assert "by_notebook(" in code and "by_script(" in code and RUNNING not in code


def test_killing_the_jvm_at_any_stage_loses_nothing(lab, edited):
    others = {name: backend["pid"] for name, backend in lab.backends().items()}
    sample = large(lab)
    sample.edit({"op": "rename", "at": sample.at("admit"), "name": "gatekeeper"})

    def kill():
        jvm(lab).kill()
        assert edited.items("native__functions", filter="by_notebook")

    # During the import.
    params = {"name": "ghidra__decompile", "arguments": {"binary": sample.binary, "at": "gatekeeper"}}
    with ThreadPoolExecutor() as pool:
        call = pool.submit(lab.request, "tools/call", params)
        wait_until(lambda: list(lab.state.glob(f"ghidra/scratch-*/handover*/input-{sample.binary}")))
        kill()
        assert "Ghidra died" in call.result()["content"][0]["text"]
    assert "gatekeeper(" in sample.code("admit")

    # During the analysis.
    wait_until(lambda: is_analysing(lab, sample), 120)
    kill()
    assert_nothing_is_lost(edited)

    # During a decompilation, which waits for a decompiler that is stopped.
    for decompiler in processes(lab, "decompile"):
        decompiler.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(edited.error, "decompile", at="main")
        wait_until(lambda: is_serving(lab, "decompile"))
        assert not call.done()
        kill()
        assert "Ghidra died" in call.result()
    assert_nothing_is_lost(edited)
    assert {name: backend["pid"] for name, backend in lab.backends().items()} == others


def test_a_warm_decompilation_answers_while_another_binary_is_analysed(lab, edited):
    sample = large(lab)
    assert sample.json("import")["state"] == "analyzing"
    wait_until(lambda: is_analysing(lab, sample), 120)
    assert '"open sesame"' in edited.code("admit")
    assert sample.state() == "analyzing"
    sample.delete()
    assert sample.state() is None


def test_deleting_a_program_during_its_import_stops_its_analysis(lab):
    sample = large(lab)
    sample.json("import")
    wait_until(lambda: list(lab.state.glob(f"ghidra/scratch-*/handover*/input-{sample.binary}")))
    sample.delete()
    wait_until(lambda: not list(lab.state.glob(f"ghidra/scratch-*/handover*/input-{sample.binary}")), 20)
    assert sample.state() is None


def test_a_damaged_or_half_stored_program_heals(lab):
    sample = Sample(lab).analysed()
    folder = lab.state / "ghidra/programs" / sample.json("import")["sha256"]
    [program] = folder.glob("*.gzf")
    for damage in (
        lambda: program.write_bytes(program.read_bytes()[:1000]),
        program.with_suffix(".json").unlink,
    ):
        damage()
        program.with_suffix(".gzf.lock").write_text("left by a process that was killed")
        assert sample.names()[sample.symbols["price"]] == "price"
        assert sample.state() == "analyzed"


def test_a_restart_analyses_nothing_again_and_the_limits_hold(lab, edited):
    stored = {file: file.stat().st_mtime_ns for file in lab.state.glob("ghidra/programs/*/*.gzf")}
    usual = lab.config.read_text()
    lab.config.write_text(
        "[backends.ghidra]\nmemory_mb = 900\nidle_seconds = 8\nanalysis_timeout_seconds = 0\n"
    )
    try:
        lab.restart(signal.SIGKILL)
        assert edited.state() == "analyzed"
        assert "ghidra__decompile" in lab.tools() and processes(lab) == []
        assert_nothing_is_lost(edited)
        assert "-Xmx900m" in jvm(lab).cmdline()
        assert stored == {file: file.stat().st_mtime_ns for file in stored}

        hurried = Sample(lab)
        assert hurried.json("import", wait=True)["state"] == "partial"
        code = hurried.code("admit")
        assert "ran out of time" in code and "open sesame" in code
        wait_until(lambda: not processes(lab), 60)
    finally:
        lab.config.write_text(usual)
        lab.restart()


def test_a_killed_compiler_is_not_blamed_on_ghidras_version(install, start_gateway):
    gateway = start_gateway()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(gateway.error, "ghidra__api", query="Function")
        wait_until(lambda: processes(gateway, "javac"))[0].kill()
    assert "javac died" in call.result() and "next call" in call.result()


def test_a_huge_program_is_analysed_only_when_asked(lab):
    # Each calls the next: mov rax, 0 for 60 KB; call; ret
    function = (b"\x48\xb8" + bytes(8)) * 6000 + bytes.fromhex("e801000000c3")
    huge = File(lab, function * 440 + b"\xb8\x2a\0\0\0\xc3")
    huge.text("native__load", arch="x86-64", base="0x10000000")
    last = 0x10000000 + 440 * len(function)
    assert "up to 24.0 MB of code" in huge.error("functions")
    code = huge.text("decompile", at=hex(last))
    assert "return 0x2a" in code and "Only ghidra__import" in code and huge.state() is None
    assert huge.json("import")["state"] == "analyzing"
    huge.delete()


def test_a_missing_ghidra_is_explained(start_gateway, tmp_path):
    gateway = start_gateway(env={"GHIDRA_INSTALL_DIR": str(tmp_path)})
    assert "holds no Ghidra" in gateway.text("gateway__status")
    assert not [name for name in gateway.tools() if name.startswith("ghidra__")]
