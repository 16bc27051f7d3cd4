"""native__identify, against the symbols that stripping removed."""

import pytest

from harness.tools import FileTools
from programs.build import build, symbols

FLAGS = ["-static", "-O0", "-fno-builtin", "-w"]
EVERYWHERE = {
    *("strlen", "strcmp", "strncmp", "memcpy", "strcpy", "atoi", "malloc", "puts", "printf", "sprintf"),
    *("scanf", "fgets", "fopen", "read", "open", "socket", "connect", "send", "sendto", "fork", "ptrace"),
    *("exit", "stdin", "stdout", "stderr"),
}


def customer(gateway, toolchain, name):
    binary = gateway.add(build("customer.c", toolchain, FLAGS, strip=True), f"{name}-{toolchain}")
    return FileTools(gateway, "native", binary)


@pytest.mark.parametrize("toolchain", ["x86-64", "x86", "aarch64", "thumb", "mips", "powerpc", "riscv64"])
def test_names_are_those_of_the_symbols(gateway, toolchain):
    truth = symbols(build("customer.c", toolchain, FLAGS))
    answer = customer(gateway, toolchain, "customer").json("identify", dry_run=True)
    named = {row["name"]: int(row["address"], 16) for row in answer["named"]}
    assert set(named) >= EVERYWHERE and "note" not in answer
    starts = set(truth.values())
    # A function that start-up code picks by processor is called through a stub, which has no symbol.
    for name, address in ((name, address) for name, address in named.items() if address in starts):
        assert address == truth.get(f"__isoc99_{name}", truth.get(name)), name


def test_the_names_bring_prototypes_and_are_one_undo_step(gateway):
    sealed = FileTools(
        gateway, "native", gateway.add(build("sealed.c", "x86-64", ["-O1", "-static"], strip=True), "bare")
    )
    assert "native__identify" in sealed.text("triage")
    assert "fgets(" not in sealed.text("decompile", at="main")
    assert " fgets" in sealed.text("identify")
    code = sealed.text("decompile", at="main")
    assert "fgets(" in code and "stdin)" in code and "strlen(" in code
    assert "native__identify" not in sealed.text("triage")
    assert sealed.text("identify").startswith("Nothing more")
    sealed.text("history", action="undo")
    assert sealed.items("annotations") == []


def test_a_dynamic_program_is_refused(gateway):
    dynamic = FileTools(gateway, "native", gateway.add(build("sealed.c"), "dynamic"))
    assert "static" in dynamic.error("identify")


def test_the_names_outlive_a_rebuild(gateway):
    rebuilt = customer(gateway, "x86-64", "rebuilt")
    # Content of its own, and so a notebook of its own.
    rebuilt.path.write_bytes(rebuilt.path.read_bytes() + b"first")
    rebuilt.text("identify")
    rebuilt.path.write_bytes(rebuilt.path.read_bytes() + b"again")
    assert "earlier file at this path has" in rebuilt.text("triage")
