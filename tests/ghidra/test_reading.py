"""The tools that only read, against what binutils and the source say."""

import json
import re

import pytest

from ghidra.lab import RUNNING, Sample, objdump

OWN = ["price", "total", "unseal", "weigh", "admit", "main"]


def instructions(sample, function):
    listing = objdump(sample.path, f"--disassemble={function}", "--insn-width=16")
    return re.findall(r"^ +([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", listing, re.MULTILINE)


def calls(sample, function, callee):
    return [
        f"0x{at}" for at, _, text in instructions(sample, function) if re.search(f"call .*<{callee}", text)
    ]


def test_the_tools_are_listed_compactly(lab):
    tools = [tool for name, tool in lab.tools().items() if name.startswith("ghidra__")]
    assert len(tools) == 21
    assert len(json.dumps(tools, separators=(",", ":"))) < 11_000


def test_the_first_decompilation_does_not_wait_for_analysis(lab):
    sample = Sample(lab, strip=True)
    early = sample.code("admit")
    assert RUNNING in early
    assert 'strcmp(param_1,"open sesame")' in early and 'puts("go away")' in early

    assert " main(" in sample.code("main")

    assert set(map(sample.symbols.get, OWN)) <= set(sample.names())
    assert sample.state() == "analyzed" and sample.names()[sample.symbols["main"]] == "main"
    assert sample.code("admit") == early.split("\n", 1)[1]


def test_nameless_things_read_as_on_the_native_engine_and_strings_stay(lab):
    sample = Sample(lab, strip=True)
    sample.path.write_bytes(sample.path.read_bytes().replace(b"open sesame", b"FUN_001234 "))
    price, total, sold = (sample.symbols[name] for name in ("price", "total", "sold"))
    sample.analysed()
    for tool in ("native__decompile", "decompile", "disassemble"):
        answer = sample.text(tool, at=[hex(price), f"FUN_{total:08x}"])
        assert f"sub_{price:x}" in answer and f"data_{sold:x}" in answer
        assert not re.search("FUN_|DAT_|LAB_", answer)
    assert sample.names()[price] == f"sub_{price:x}"
    assert sample.items("xrefs", at=f"sub_{price:x}")[0]["from_label"].startswith(f"sub_{total:x}+")
    assert '"FUN_001234 "' in sample.code("admit")


def test_a_stripped_class_has_the_names_of_the_native_engine(lab):
    zoo = Sample(lab, flags=("-O0",), strip=True, source="classes.cpp")
    assert f"// {zoo.at('_ZN4Duck5noiseEv')} Duck::virtual_0x8" in zoo.text(
        "decompile", at="Duck::virtual_0x8"
    )
    assert zoo.names()[zoo.symbols["_ZN4Duck5noiseEv"]] == "Duck::virtual_0x8"
    assert "Duck::vtable" in zoo.code("_ZN4DuckC1Ev")
    zoo.text("adopt")
    assert "virtual_0x" not in zoo.text("native__annotations")


def test_position_independent_x86_finds_its_strings_before_analysis(lab):
    sample = Sample(lab, "x86", strip=True)
    early = sample.code("admit")
    sample.delete()
    assert RUNNING in early and 'strcmp(param_1,"open sesame")' in early


def test_waiting_for_analysis_reports_progress(lab):
    seen, arguments = [], {"binary": Sample(lab).binary, "wait": True}
    params = {"name": "ghidra__import", "arguments": arguments, "_meta": {"progressToken": 1}}
    lab.request("tools/call", params, seen=seen.append)
    assert any("analysing" in notice["params"]["message"] for notice in seen)


def test_functions_are_at_the_addresses_of_the_file(kiosk):
    names = kiosk.names()
    assert [names[kiosk.symbols[name]] for name in OWN] == OWN
    page = kiosk.json("functions", filter="^(price|total)$", limit=1)
    assert (page["items"][0]["name"], page["total"], page["next_offset"]) == ("price", 2, 1)


def test_function_gives_variables_and_neighbours(kiosk):
    [total] = kiosk.items("function", at="total+4")
    assert total["address"] == kiosk.at("total")
    assert [other["name"] for other in total["callers"] + total["callees"]] == ["main", "price"]
    assert [variable["storage"] for variable in total["variables"] if variable["parameter"]] == ["RDI:8"]


def test_decompile_takes_a_list_and_gives_windows(kiosk):
    whole = kiosk.json("decompile", at=["price", kiosk.at("total"), "sold"])
    assert "0x1337c0de" in whole["functions"][0]["code"] and "price(" in whole["functions"][1]["code"]
    assert "no function" in whole["functions"][2]["error"]
    lines, offset = [], 0
    while offset is not None:
        window = kiosk.json("decompile", at="price", offset=offset, limit=5)
        lines += window["functions"][0]["code"].splitlines()
        offset = window["next_offset"]
    assert lines == whole["functions"][0]["code"].splitlines()


def test_disassembly_has_the_instructions_of_objdump(kiosk):
    expected = [(f"0x{at}", code.replace(" ", "")) for at, code, _ in instructions(kiosk, "admit")]
    assert [(row["address"], row["bytes"]) for row in kiosk.items("disassemble", at="admit")] == expected
    assert [row["address"] for row in kiosk.items("disassemble", at=expected[1][0], count=2)] == [
        at for at, _ in expected[1:3]
    ]
    assert '"open sesame"' in kiosk.text("disassemble", at="admit")


def test_pcode_comes_raw_or_simplified(kiosk):
    raw, high = kiosk.text("pcode", at="price", form="raw"), kiosk.text("pcode", at="price")
    assert re.search(r"INT_XOR .*0x1337c0de", raw) and re.search(r"INT_XOR .*0x1337c0de", high)
    assert "POPCOUNT" in raw and "POPCOUNT" not in high


def test_xrefs_of_functions_imports_and_data(kiosk):
    def sources(at, kind):
        return [row["from"] for row in kiosk.items("xrefs", at=at) if row["kind"] == kind]

    assert sources("price", "call") == calls(kiosk, "total", "price")
    assert sources("puts", "call") == calls(kiosk, "admit", "puts")
    assert [row["function"] for row in kiosk.items("xrefs", at="sold")] == [kiosk.at("total")]
    assert kiosk.at("sealed") in [row["to"] for row in kiosk.items("xrefs", at="main", direction="from")]


def test_blocks_follow_a_switch(kiosk):
    blocks = kiosk.items("blocks", at="price")
    assert max(len(block["successors"]) for block in blocks) == 6
    assert sum(block["size"] for block in blocks) == kiosk.symbols["total"] - kiosk.symbols["price"]


def test_callgraph_goes_both_ways(kiosk):
    def graph(**arguments):
        nodes = kiosk.items("callgraph", **arguments)
        return {node["name"]: {edge["name"] for edge in node["edges"]} for node in nodes}

    assert graph(at="main", depth=1) == {"main": {"unseal", "printf", "total", "weigh", "admit"}}
    assert graph(at="price", direction="callers") == {"price": {"total"}, "total": {"main"}}


def test_strings_and_read_agree_with_the_file(kiosk):
    [row] = kiosk.items("strings", filter="sesame")
    assert int(row["address"], 16) == kiosk.path.read_bytes().index(b"open sesame")
    assert kiosk.items("read", at=row["address"], count=4)[0]["bytes"] == b"open".hex()
    assert "no bytes in the file" in kiosk.error("read", at="sold")


def test_symbols_by_kind(kiosk):
    def named(kind):
        return {row["name"]: row["address"] for row in kiosk.items("symbols", kind=kind)}

    stub = re.search(r"^0*([0-9a-f]+) <puts@plt>:", objdump(kiosk.path, "-d"), re.MULTILINE)[1]
    assert named("imports")["puts"] == f"0x{stub}"
    assert named("exports")["main"] == kiosk.at("main")
    assert named("all")["sold"] == kiosk.at("sold")
    assert named("blocks")[".text"] == kiosk.at("_start")


def test_types_are_listed_and_shown(kiosk):
    assert "struct Elf64_Sym (24 bytes)" in kiosk.text("types", filter="Sym")
    assert "+0x8 qword st_value" in kiosk.text("types", name="struct Elf64_Sym")
    assert "Elf64_Sym" in kiosk.error("types", name="Elf64_Sim")


def test_search_by_each_kind(kiosk):
    def found(kind, pattern):
        return [int(hit["address"], 16) for hit in kiosk.items("search", kind=kind, pattern=pattern)]

    [xor] = [int(at, 16) for at, _, text in instructions(kiosk, "price") if "0x1337c0de" in text]
    assert found("constant", "0x1337C0DE") == found("instruction", "xor eax, 0x1337") == [xor]
    assert found("bytes", "35 de ?? 37 13") == [xor]
    assert found("text", "sesame") == [kiosk.path.read_bytes().index(b"sesame")]


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("decompile", {"at": "pryce"}, 'Did you mean "price"'),
        ("decompile", {"at": "0x7777777"}, "not mapped"),
        ("disassemble", {"at": "main", "count": 0}, "`count`"),
        ("search", {"kind": "bytes", "pattern": "zz"}, "not hex"),
        ("import", {"language": "vax"}, "Choose from"),
        ("import", {"loader": "pe"}, "cannot load"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(kiosk, tool, arguments, cause):
    assert cause in kiosk.error(tool, **arguments)
    assert RUNNING not in kiosk.code("price")


def test_analysis_is_told_what_it_would_get_wrong(lab):
    ledger = Sample(lab, flags=["-O2"], strip=True, source="ledger.c").analysed()
    assert re.search(r"\(param_1,param_2,param_3\);", ledger.code("weigh_more"))
    assert '"rw"' in ledger.code("stamp")
    inventory = Sample(lab, flags=["-O2"], source="inventory.cpp").analysed()
    assert re.search(r"_M_dispose\([^)]", inventory.code("main"))
    assert "_M_dispose()" not in inventory.code("main")


def test_a_pe_s_guessed_signatures_give_way(lab):
    ledger = Sample(lab, toolchain="mingw64", flags=["-O2"], strip=True, source="ledger.c").analysed()
    assert '"rw"' in ledger.code("stamp")


def test_data_that_start_up_code_writes_is_not_taken_for_zero(lab):
    flags = ["-O2", "-static", "-nostdlib", "-fPIC", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    settled = Sample(lab, toolchain="aarch64", flags=flags, strip=True, source="settled.c").analysed()
    assert "0x2a" in settled.code("answer")
