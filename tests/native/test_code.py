"""Disassembly, references and graphs."""

import re

import pytest

from programs.build import run

EVERY_ARCHITECTURE = [
    "x86-64",
    "x86",
    "aarch64",
    "arm",
    "thumb",
    "mips",
    "powerpc",
    "riscv64",
    "mingw64",
    "mingw32",
]


def test_a_function_has_objdumps_instructions_with_names_and_strings_beside_them(gateway, beacon, stripped):
    listing = run(["objdump", "-w", "--disassemble=phone_home", beacon.path])
    expected = [
        (f"0x{at}", code.replace(" ", "")) for at, code in re.findall(r"^ +(\w+):\t(.+?)\t", listing, re.M)
    ]
    rows = gateway.items("native__disassemble", binary=stripped.binary, at=stripped.at("phone_home"))
    assert len(expected) > 10 and [(row["address"], row["bytes"]) for row in rows] == expected
    comments = [row.get("comment") for row in rows]
    assert '"http://beacon.example/gate.php"' in comments and "connect" in comments


def test_every_way_to_write_an_address_gives_the_same_function(gateway, sample):
    program = sample(flags=["-O1", "-no-pie"])
    main = program.addresses["main"]
    spellings = [main, f"{main:#x}", f"{main:x}h", f"{main:08x}", "main", "main+0x4", "sym.main"]
    spellings += [f"sub_{main:X}", f"FUN_{main:08x}", f"fcn.{main:08x}"]
    for at in (spellings, str(spellings).replace("'", '"')):
        rows = gateway.items("native__function", binary=program.binary, at=at)
        assert [row["address"] for row in rows] == [hex(main)] * len(spellings)


def test_a_wrong_address_gets_the_likely_cause(gateway, beacon):
    def error(at):
        return gateway.error("native__function", binary=beacon.binary, at=at)

    assert 'Did you mean "phone_home"' in error("phone_hoem")
    assert f"own address is {beacon.at('main')}" in error(beacon.addresses["main"] + 0x100000)
    assert "both as hex" in error("1000")
    assert "in no function (it is in .data)" in error("settings")


def test_ranges_counts_and_loose_bytes(gateway, beacon):
    rows = gateway.items("native__disassemble", binary=beacon.binary, at="main")
    part = {"binary": beacon.binary, "at": rows[1]["address"]}
    for bound in ({"count": 3}, {"end": rows[4]["address"]}):
        shown = gateway.items("native__disassemble", **part, **bound)
        assert [row["text"] for row in shown] == [row["text"] for row in rows[1:4]]
    loose = gateway.items("native__disassemble", bytes=r"\x31\xc0\xeb\xfc", arch="x86", at="0x1000")
    assert [row["text"] for row in loose] == ["xor eax, eax", "jmp 0x1000"]


@pytest.mark.parametrize("toolchain", EVERY_ARCHITECTURE)
def test_references_and_call_paths_in_a_stripped_program(gateway, sample, toolchain):
    program = sample(toolchain=toolchain, strip=True)

    def users(at):
        rows = gateway.items("native__xrefs", binary=program.binary, at=at)
        return {row["function"] for row in rows if row["kind"] != "pointer"}

    assert users("system") == {program.at("run_command")}
    assert users(program.at("unseal")) == {program.at("main")}
    [url] = gateway.items("native__strings", binary=program.binary, filter="gate.php")
    assert users(url["address"]) == {program.at("phone_home")}
    [found] = gateway.items("native__callgraph", binary=program.binary, at="main", to="system")
    expected = [program.at(name) for name in ("main", "dispatch", "phone_home", "run_command")]
    assert [step["address"] for step in found["path"][:-1]] == expected


def test_references_from_a_function_and_into_a_variable(gateway, beacon):
    rows = gateway.items("native__xrefs", binary=beacon.binary, at="run_command", direction="from")
    assert [(row["kind"], row["to_label"]) for row in rows] == [("call", "system")]
    rows = gateway.items("native__xrefs", binary=beacon.binary, at="settings")
    assert {(row["kind"], row["to_label"]) for row in rows} == {
        ("read", "settings+0x4"),
        ("read", "settings+0xc"),
    }


def test_function_gives_its_surroundings_in_one_answer(gateway, beacon):
    home, checksum = gateway.items("native__function", binary=beacon.binary, at=["phone_home", "checksum"])
    assert [node["name"] for node in home["callers"]] == ["dispatch"]
    assert [node["name"] for node in home["callees"]] == ["puts", "socket", "connect", "run_command"]
    assert "http://beacon.example/gate.php" in [string["text"] for string in home["strings"]]
    assert (home["complexity"], home["loops"], checksum["loops"]) == (1, 0, 2)
    assert "0xedb88320 (CRC-32)" in checksum["constants"]


def test_cfg_follows_a_jump_table(gateway, stripped):
    arguments = {"binary": stripped.binary, "at": stripped.at("dispatch")}
    blocks = gateway.items("native__cfg", **arguments)
    edges = [(block["address"], edge) for block in blocks for edge in block["edges"]]
    assert sum(edge["kind"] == "switch" for _, edge in edges) == 6
    assert {edge["to"] for _, edge in edges} == {block["address"] for block in blocks[1:]}
    chart = gateway.text("native__cfg", **arguments, format="mermaid")
    assert chart.startswith("flowchart TD") and chart.count("-->") == len(edges)


def test_callgraph_by_depth_and_direction(gateway, beacon):
    def graph(**arguments):
        return gateway.text("native__callgraph", binary=beacon.binary, **arguments)

    assert "dispatch" in graph(depth=1) and "phone_home" not in graph(depth=1)
    assert "phone_home" in graph(depth=2)
    assert graph(at="system", direction="callers").splitlines() == [
        "system <- run_command",
        "run_command <- phone_home",
    ]
    assert "None found" in graph(at="unseal", to="system")


def test_a_name_stays_text_in_mermaid(gateway, sample):
    program = sample(flags=["-O1", "-g0"])
    edit = {"op": "rename", "at": "unseal", "name": 'x"] --> y["<img>'}
    gateway.text("native__annotate", binary=program.binary, edits=[edit])
    chart = gateway.text("native__callgraph", binary=program.binary, depth=1, format="mermaid")
    assert '["x#34;] --#62; y[#34;#60;img#62;"]' in chart
