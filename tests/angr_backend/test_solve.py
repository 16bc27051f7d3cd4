"""The ways to describe a goal and an input, and what `solve` says when it fails."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from angr_backend.helpers import Sample, settled_workers, workers
from harness import wait_until

SOLVED = {"stdout_contains": "Solved"}


@pytest.mark.parametrize("puzzle", ["numbers", "parsed", "serial", "tally", "dice", "sized"])
def test_puzzles(puzzles, tmp_path, puzzle):
    longest = 8 if puzzle == "serial" else None
    assert puzzles.run(puzzles.solve(**SOLVED, args=[puzzle], max_length=longest), tmp_path) == b"Solved\n"


def test_the_text_shows_input_and_hex(puzzles):
    shown = puzzles.text("solve", **SOLVED, args=["numbers"], verify=True)
    line = f"-4242,104242 {0xDEADBEEF ^ 0x1234:x}\n"
    assert f'stdin: "{line[:-1]}\\n"\n  hex: {line.encode().hex()}' in shown
    assert "the real program accepts it" in shown


def test_a_functions_arguments(puzzles):
    expected = {"argument 1": b"-17", "argument 2": b"%d" % (2**20 - 17), "argument 3": b"third"}
    assert puzzles.solve(function="combine", returns=77) == expected
    assert puzzles.solve(function="combine", args=[-17, "?long", "third"], returns=77) == {
        "argument 2": expected["argument 2"]
    }
    assert (
        puzzles.json("solve", function="combine", args=["1", "?long", "?"], returns=77)["status"]
        == "exhausted"
    )


def test_length_charset_and_prefix(puzzles):
    wrong = {"stdout_contains": "Wrong", "args": ["tally"]}
    assert re.fullmatch(
        rb"Q_[7-9]{3}\n", puzzles.solve(**wrong, length=5, charset="[7-9]", prefix="Q_")["stdin"]
    )
    failure = puzzles.text("solve", **SOLVED, args=["tally"], length=5)
    assert "No input found" in failure and "without `length`" in failure


def test_skip_and_hooks(puzzles):
    patient = SOLVED | {"args": ["patient"]}
    skipped = puzzles.json("solve", **patient, skip="dawdle", verify=True)
    assert (skipped["inputs"][0]["text"], skipped["verified"]) == ("p", True)
    assert puzzles.solve(**patient, hooks=[{"at": "dawdle", "returns": 5}])["stdin"] == b"p"
    assert not puzzles.json("solve", **patient, hooks=[{"at": "dawdle", "returns": 6}])["found"]
    code = puzzles.items("native__disassemble", at="patient")
    call = next(row for row in code if row["text"].startswith("call"))
    in_place = {"at": call["address"], "length": len(call["bytes"]) // 2}
    assert puzzles.solve(**patient, hooks=[in_place | {"python": "state.regs.rax = 5"}])["stdin"] == b"p"
    assert "NameError" in puzzles.error("solve", **patient, hooks=[in_place | {"python": "oops"}])


def test_an_answer_that_rests_on_more_than_the_input(puzzles):
    punctual = SOLVED | {"args": ["punctual"], "verify": True}
    answer = puzzles.json("solve", **punctual)
    assert (answer["found"], answer["verified"]) == (True, False)
    assert answer["verification"]["stdout"] == "Wrong\n"
    assert re.search("guess.*time", answer["notes"][0])


def test_verify_sees_that_an_address_is_not_reached(puzzles):
    hooks = [{"at": "time", "returns": 86400}]
    answer = puzzles.json("solve", find="getchar", args=["punctual"], hooks=hooks, verify=True)
    assert (answer["found"], answer["verified"]) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give a goal"),
        ({"find": "tallly"}, 'Did you mean "tally"'),
        ({"find": "tally+2"}, "inside the instruction"),
        ({"find": "ballast"}, "not code"),
        ({"find": "tally", "avoid": "tally"}, "both"),
        ({"find": "tally", "skip": "tally+1"}, "not the start of a function"),
        ({"find": "tally", "charset": "printabel"}, "printable"),
        ({"find": "tally", "length": 2, "prefix": "flag{"}, "prefix"),
        ({"find": "tally", "length": 10**9}, "4096"),
        ({"find": "tally", "args": ["A" * 20_000]}, "16384 bytes"),
        ({"find": "tally", "args": ["x"] * 65}, "64 items"),
        ({"find": "tally", "timeout": -1}, "seconds"),
        ({"find": "tally", "hooks": [{"at": "dawdle"}]}, "either"),
    ],
)
def test_bad_arguments(puzzles, arguments, message):
    assert message in puzzles.error("solve", **arguments)


def test_an_explosion_ends_at_the_deadline_while_other_calls_go_on(gateway, puzzles, gauge):
    puzzles.text("functions"), gauge.text("functions")
    idle = settled_workers(gateway)
    with ThreadPoolExecutor() as pool:
        search = pool.submit(puzzles.json, "solve", **SOLVED, args=["thicket"], timeout=5)
        wait_until(lambda: len(workers(gateway)) > len(idle))
        assert gauge.json("script", code="6 * 7")["value"] == "42"
        assert puzzles.json("script", code="6 * 7")["value"] == "42"
        assert not search.done()
    answer = search.result()
    assert (answer["found"], answer["status"]) == (False, "timeout")
    assert answer["search"]["waiting"] > 1
    assert answer["search"]["forks"][0]["label"].startswith("thicket+")
    assert any("`length`" in note for note in answer["notes"])
    wait_until(lambda: workers(gateway) == idle)


def test_an_explosion_ends_at_the_memory_cap(start_gateway):
    puzzles = Sample(start_gateway("[backends.angr]\nmemory_mb = 230\n"), "puzzles.c")
    shown = puzzles.text("solve", **SOLVED, args=["thicket"], timeout=250)
    assert "stopped at the memory cap" in shown
    assert re.search(r"Paths multiplied at: 0x\w+ thicket\+", shown)
    assert "memory_mb" in shown
    assert puzzles.solve(**SOLVED, args=["dice"], verify=True)
