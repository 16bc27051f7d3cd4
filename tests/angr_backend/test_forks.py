"""No path and no code is lost in silence."""

import re
import subprocess

import pytest

from angr_backend.helpers import Sample

SOLVED = {"stdout_contains": "Solved"}


@pytest.fixture(scope="module")
def forks(gateway):
    return Sample(gateway, "forks.c", flags=["-O2"])


def test_a_merge_keeps_both_sides_registers(gateway):
    thumb = Sample(gateway, "forks.c", "thumb", ["-O2"])
    assert thumb.solve(**SOLVED, args=["threaded"], verify=True)["stdin"].strip() == b"vm"


@pytest.mark.parametrize("puzzle", ["paged", "overlaid", "counted"])
def test_a_merge_keeps_both_sides_memory(forks, tmp_path, puzzle):
    assert forks.run(forks.solve(**SOLVED, args=[puzzle]), tmp_path) == b"token: Solved\n"


def test_a_search_that_narrowed_an_address_is_not_exhausted(forks, tmp_path):
    assert b"Solved" in forks.run({"argv[1]": "scattered", "stdin": b"hi"}, tmp_path)
    answer = forks.json("solve", **SOLVED, args=["scattered"])
    assert answer["status"] == "incomplete"
    assert answer["search"]["dropped"][0]["label"].startswith("scattered")


@pytest.mark.parametrize("args", [None, ["paged"]])
def test_text_that_matches_in_the_prompt(forks, args):
    shown = forks.text("solve", stdout_contains="ok", args=args, verify=True)
    assert "before any input was read" in shown and "longer text" in shown
    assert "accepts" not in shown and "Solved (" not in shown


def test_threaded_code_keeps_its_operations_and_comes_with_a_warning(forks):
    answer = forks.json("decompile", at="interpret")
    assert re.search(r"\^=? (90|0x5a)", answer["functions"][0]["code"])
    assert "native__decompile" in answer["notes"][0]
    assert "notes" not in forks.json("decompile", at=["main", "overlaid"])


def test_a_call_that_is_left_out_is_named(forks):
    listing = subprocess.check_output(["objdump", "--disassemble=foreign", forks.path], text=True)
    last_call = re.findall(r"(\w+):.*\tcall", listing)[-1]
    answer = forks.json("decompile", at="foreign")
    assert "after" not in answer["functions"][0]["code"]
    assert re.search(f"code is missing.* at 0x{last_call}\\. Use native__decompile", answer["notes"][0])
