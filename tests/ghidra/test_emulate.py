"""Emulated calls give what the program prints when it runs."""

import subprocess

import pytest

from ghidra.lab import Sample


@pytest.fixture(scope="module")
def printed(kiosk):
    """The results of `weigh` and `unseal` in `main`."""
    _, weight, plain = subprocess.run([kiosk.path], capture_output=True, text=True).stdout.split(" ", 2)
    return hex(int(weight)), plain.strip().encode()


@pytest.mark.parametrize("toolchain", ["x86-64", "x86", "aarch64", "thumb", "mingw64"])
def test_arguments_follow_the_calling_convention(lab, kiosk, printed, toolchain):
    flags = ("-O1",) if toolchain == "mingw64" else ("-O1", "-fno-pie", "-no-pie")
    sample = kiosk if toolchain == "x86-64" else Sample(lab, toolchain, flags)
    weighed = sample.json("emulate", at="weigh", args=[1, "2", "0x3", *range(4, 11)])
    assert (weighed["stop"], weighed["result"], weighed["strays"]) == ("returned", printed[0], [])
    unsealed = sample.json("emulate", at="unseal", args=[{"size": 8}, "sealed", 0x5A])
    assert (unsealed["stop"], bytes.fromhex(unsealed["buffers"][0]["bytes"])) == ("returned", printed[1])
    code = sample.text("decompile", at="admit")
    assert "strcmp(" in code and '"open sesame"' in code
    if sample is not kiosk:
        sample.delete()


def test_stepping_shows_registers_and_memory(kiosk):
    listing = [row["address"] for row in kiosk.items("disassemble", at="unseal")]
    start = kiosk.json("emulate", at="unseal", args=[{"size": 4}, {"hex": "41 42 00"}, 0], steps=0)
    assert (start["stop"], start["pc"], start["steps"]) == ("steps", listing[0], 0)
    session = start["session"]

    step = kiosk.json("emulate", session=session, steps=1, read=["rdx", "*rsi,2", "sealed,1"])
    assert (step["pc"], step["registers"]["RDX"]) == (listing[1], "0x0")
    assert [dump["bytes"] for dump in step["memory"]] == ["4142", "35"]
    assert (
        kiosk.json("emulate", session=session, registers={"rdx": 0x20}, until=listing[3])["pc"] == listing[3]
    )
    assert "|ac..|" in kiosk.text("emulate", session=session)


def test_steps_in_one_batch_keep_their_order(lab, kiosk):
    session = {"binary": kiosk.binary, "session": kiosk.json("emulate", at="spin", steps=0)["session"]}
    calls = [{"name": "ghidra__emulate", "arguments": session | {"steps": 1}}] * 40
    results = lab.json("gateway__call", calls=calls)["results"]
    assert [row["result"]["steps"] for row in results] == list(range(1, 41))


def test_the_step_limit_ends_an_endless_loop(kiosk):
    state = kiosk.json("emulate", at="spin", steps=300)
    assert (state["stop"], state["steps"]) == ("steps", 300)


def test_the_caller_answers_an_unknown_import(kiosk):
    state = kiosk.json("emulate", at="lucky")
    assert (state["stop"], state["detail"]) == ("import", "rand")
    assert kiosk.json("emulate", session=state["session"], returns=41)["result"] == "0x2a"


def test_a_wild_pointer_is_reported(kiosk):
    assert "read of unmapped 0x123450" in kiosk.text("emulate", at="total", args=["0x123450"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "Give `at`"),
        ({"session": "e0"}, "no emulation"),
        ({"at": "admit", "args": ["some words"]}, '{"text"'),
        ({"at": "admit", "args": [{"size": 2**40}]}, "1 MB"),
        ({"at": "admit", "registers": {"r99": 1}}, "no register r99"),
    ],
)
def test_bad_input_is_explained(kiosk, arguments, cause):
    assert cause in kiosk.error("emulate", **arguments)
