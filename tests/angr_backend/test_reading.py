"""`functions`, `cfg`, `decompile`, `dependencies` and `values`."""

import hashlib
import json
import re
import subprocess

import pytest

from angr_backend.helpers import Sample


def instructions(sample, function):
    """objdump's, as address and text."""
    listing = subprocess.check_output(
        ["objdump", "-Mintel", "--no-show-raw-insn", f"--disassemble={function}", sample.path], text=True
    )
    return [(f"0x{address}", text) for address, text in re.findall(r"(?m)^ +(\w+):\t(.*)", listing)]


def address_of(sample, function, fragment):
    return next(address for address, text in instructions(sample, function) if fragment in text)


@pytest.mark.parametrize("scan", [False, True])
def test_functions(gauge, scan):
    listed = {row["name"]: row["address"] for row in gauge.items("functions", scan=scan)}
    for name in ("main", "scale", "describe", "count_to_ten"):
        assert listed[name] == gauge.at(name)
    assert [row["name"] for row in gauge.items("functions", filter="^BUCK")] == ["bucket"]


def test_cfg_has_every_instruction_and_case(gauge):
    blocks = gauge.items("cfg", at="describe")
    spans = [range(int(block["address"], 16), int(block["address"], 16) + block["size"]) for block in blocks]
    assert all(
        sum(int(address, 16) in span for span in spans) == 1 for address, _ in instructions(gauge, "describe")
    )
    edges = [edge for block in blocks for edge in block["edges"]]
    assert sum(edge["kind"] == "switch" for edge in edges) == 7
    called = {edge["name"] for edge in edges if edge["kind"] == "call"}
    assert called == {"puts", "scale", "printf", "bucket", "count_to_ten", "putchar"}


@pytest.mark.parametrize(
    ("toolchain", "flags"),
    [("x86-64", []), ("thumb", ["-O2"]), ("x86-64", ["-O2", "-c"])],
    ids=["x86-64", "thumb", "object"],
)
def test_decompile(gateway, toolchain, flags):
    sample = Sample(gateway, "gauge.c", toolchain, flags)
    describe, scale = sample.json("decompile", at=["describe", "scale"])["functions"]
    assert scale["address"] == sample.items("native__functions", filter="^scale$")[0]["address"]
    assert re.search(r"1234|0x4d2", scale["code"]) and "calibration" in scale["code"]
    assert 'puts("three")' in describe["code"] and "::" not in describe["code"]
    assert re.search(r"putchar\(57\)|putc\(57, stdout\)", describe["code"])
    assert {"3", "4", "5", "6", "7", "9"} <= set(re.findall(r"case (\d):", describe["code"]))


def test_a_call_that_angr_has_no_prototype_for_shows_its_arguments(gauge):
    assert re.search(r"__overflow\(\w+, (119|0x77)\)", gauge.text("decompile", at="flush_letter"))


def test_a_library_with_very_many_relocations(gateway, tmp_path):
    source = tmp_path / "pointers.c"
    source.write_text(
        'int puts(const char *); int greet(void) { return puts("hello"); }\n'
        "static int target; int *pointers[] = {[0 ... 100000] = &target};"
    )
    library = Sample(gateway, source, flags=["-shared", "-fPIC"])
    assert 'puts("hello")' in library.text("decompile", at="greet")
    assert library.json("script", code="len(project.loader.main_object.relocs)")["value"] == "0"


def test_errors(gauge):
    assert "in no function" in gauge.error("decompile", at="calibration")
    assert "no register" in gauge.error("dependencies", at="mix", register="r99")
    assert "No instruction" in gauge.error("dependencies", at="mix+2")


def test_a_slice_holds_what_flows_into_the_value(gauge):
    end = {"at": address_of(gauge, "mix", "ret"), "register": "%EAX"}
    multiply, add, unrelated, branch = (
        address_of(gauge, "mix", each) for each in ("0x1111", "0x3333", "0x2222", "jle")
    )
    data = {row["address"] for row in gauge.items("dependencies", **end)}
    assert {multiply, add} <= data and not {unrelated, branch, gauge.at("mix")} & data
    control = {row["address"] for row in gauge.items("dependencies", **end, control=True)}
    assert branch in control and unrelated not in control


def test_reaching_definitions(gauge):
    code = instructions(gauge, "mix")
    after_multiply = code[[address for address, _ in code].index(address_of(gauge, "mix", "0x1111")) + 1][0]
    [row] = gauge.items("dependencies", at=code[-3][0], mode="definitions")
    assert [read["from"] for read in row["reads"]] == [[after_multiply, address_of(gauge, "mix", "0x3333")]]


def test_a_calls_arguments_are_followed(gauge):
    rows = gauge.items("dependencies", at=address_of(gauge, "main", "<printf"))
    assert address_of(gauge, "main", "<add_reading>") in {row["address"] for row in rows}


def test_values(gauge):
    def bounds(values):
        return int(values["low"], 16), int(values["high"], 16)

    assert bounds(gauge.json("values", at="bucket")["returns"]) == (100, 115)
    loop = gauge.json("values", at="count_to_ten")
    assert bounds(loop["returns"]) == (0, 9)
    increment = address_of(gauge, "count_to_ten", "add ")
    assert [bounds(row) for row in loop["items"] if row["address"] == increment] == [(1, 10)]
    assert gauge.json("values", at="scale")["returns"] is None


def test_ghidras_jump_targets_are_followed(gateway, gauge):
    """The file is what the Ghidra backend leaves, for a jump that no engine can resolve."""
    code = instructions(gauge, "hop")
    jump = next(address for address, text in code if re.match(r"(notrack )?jmp +r", text))
    function = {
        "address": gauge.at("hop"),
        "ranges": [[gauge.at("hop"), gauge.at("main")]],
        "thumb": False,
        "no_return": False,
    }
    seeds = {
        "functions": [function],
        "jumps": [{"from": jump, "targets": [gauge.at("hop_near"), gauge.at("hop_far")]}],
    }

    def targets():
        return {edge.get("to") for edge in gauge.items("cfg", at="hop")[0]["edges"]}

    assert gauge.at("hop_far") not in targets()
    path = gateway.state / "seeds" / f"{hashlib.sha256(gauge.path.read_bytes()).hexdigest()}-0.json"
    path.write_text(json.dumps(seeds))
    assert targets() == {gauge.at("hop_near"), gauge.at("hop_far")}
    path.unlink()
