"""The reading tools, against the compiler's symbols and binutils."""

import json
import re
import subprocess

import pytest

from programs.build import build
from r2.helpers import addresses, objdump, raw

KINDS = {
    "pie": ("x86-64", ["-pie"]),
    "fixed": ("x86-64", ["-no-pie"]),
    "object": ("x86-64", ["-c"]),
    "thumb": ("thumb", []),
    "aarch64": ("aarch64", []),
    "mips": ("mips", []),
    "pe": ("mingw64", []),
    "pe32": ("mingw32", []),
    "mach-o": ("macos-arm64", []),
}


@pytest.mark.parametrize("kind", KINDS)
def test_addresses_bytes_and_names_are_the_native_engines(gateway, add, kind):
    binary, symbols = add(*KINDS[kind])
    own = gateway.items("r2__disassemble", binary=binary, at="main")
    native = gateway.items("native__disassemble", binary=binary, at="main")
    assert [(row["address"], row["bytes"]) for row in own] == [(r["address"], r["bytes"]) for r in native]
    if "-c" not in KINDS[kind][1]:
        assert int(own[0]["address"], 16) == symbols["main"]
    assert "announce" in " ".join(row["text"] for row in own)
    assert gateway.json("r2__info", binary=binary)["main"] == own[0]["address"]
    listed = gateway.items("r2__functions", binary=binary, filter="^main$")
    assert [row["address"] for row in listed] == [own[0]["address"]]
    assert "decode" in gateway.text("r2__decompile", binary=binary, at="main")
    rounds, scratch = gateway.items("r2__hexdump", binary=binary, at=["rounds", "scratch"], count=4)
    assert rounds["hex"] == ("00000003" if kind == "mips" else "03000000")
    assert scratch["hex"] == "00000000"


def test_raw_code_lies_where_it_was_loaded(gateway):
    # push {r4, lr}; bl +2; pop {r4, pc}; movs r0, #42; bx lr
    (gateway.workspace / "firmware").write_bytes(bytes.fromhex("10b5 00f001f8 10bd 2a20 7047"))
    assert "native__load" in gateway.error("r2__info", binary="firmware")
    for base in (0x8000000, 0x1000):
        gateway.text("native__load", binary="firmware", arch="thumb", base=hex(base))
        rows = gateway.items("r2__disassemble", binary="firmware", at=hex(base))
        assert addresses(rows) == [base, base + 2, base + 6]
        assert addresses(gateway.items("r2__functions", binary="firmware")) == [base, base + 8]
        assert gateway.json("r2__emulate", binary="firmware", at=hex(base + 8))["result"] == "0x2a"


def test_a_file_that_only_radare2_reads(gateway):
    types, functions, exports = "01 05 01 60 00 01 7f", "03 02 01 00", "07 0a 01 06 616e73776572 00 00"
    code = "0a 09 01 07 00 41 28 41 02 6a 0b"
    module = bytes.fromhex(f"0061736d 01000000 {types} {functions} {exports} {code}")
    (gateway.workspace / "answer.wasm").write_bytes(module)
    assert gateway.json("r2__info", binary="answer.wasm")["arch"] == "wasm"
    [function] = gateway.items("r2__functions", binary="answer.wasm", filter="answer")
    for at in ("answer", function["name"], function["address"]):
        rows = gateway.items("r2__disassemble", binary="answer.wasm", at=at)
        assert [row["bytes"] for row in rows] == ["4128", "4102", "6a", "0b"]
    assert "answer" in gateway.text("r2__decompile", binary="answer.wasm", at="answer")
    assert gateway.items("r2__search", binary="answer.wasm", pattern="answer")
    assert "not mapped" in gateway.error("r2__hexdump", binary="answer.wasm", at="0x9999999")


def test_radare2_relocates_an_object_that_only_it_reads(gateway, add):
    binary, _ = add("mingw64", ["-c"])
    assert "call sym.imp.puts" in gateway.text("r2__disassemble", binary=binary, at="announce")


def test_a_stripped_optimised_function_is_whole_and_no_more(gateway, add):
    binary, symbols = add(flags=["-O2"], source="branches.c", strip=True)
    for function in ("choose", "forward"):
        expected = objdump(build("branches.c", flags=["-O2"]), function)
        found = addresses(gateway.items("r2__disassemble", binary=binary, at=hex(symbols[function])))
        native = addresses(gateway.items("native__disassemble", binary=binary, at=hex(symbols[function])))
        assert found == native and set(found) <= set(expected)
    # pdc by itself drops the branch that prints this.
    answer = gateway.json("r2__decompile", binary=binary, at=hex(symbols["forward"]))
    assert answer["decompiler"] == "pdc"
    code = answer["functions"][0]["code"]
    assert "small %d" in code and "likely" not in code and "(0x0, 0x0" not in code


def test_pdc_remarks_on_strings_but_on_no_value_that_it_guessed(gateway, add):
    binary, _ = add(flags=["-O1"])
    code = gateway.text("r2__decompile", binary=binary, at=["main", "mix", "announce"])
    assert '"decoding finished"' in code
    assert not re.search(r"//.*(\]=|\(0x)|= rip", code)


def test_pdc_keeps_a_computed_tail_call(gateway):
    binary = gateway.add(build("passing.c", flags=["-O2"]), "passing")
    assert re.search(r"(jmp|goto) \S*r\w+", gateway.text("r2__decompile", binary=binary, at="visit"))


def test_nameless_functions_read_as_on_the_native_engine(gateway, add):
    binary, symbols = add(strip=True)
    name = f"sub_{symbols['decode']:x}"
    for backend in ("native", "r2"):
        assert addresses(gateway.items(f"{backend}__functions", binary=binary, filter=name)) == [
            symbols["decode"]
        ]


def test_a_stripped_class_has_the_names_of_the_native_engine(gateway, add):
    binary, symbols = add(flags=["-O0"], source="classes.cpp", strip=True)
    for tool in ("r2__disassemble", "r2__decompile"):
        assert "Duck::vtable" in gateway.text(tool, binary=binary, at=symbols["ZN4DuckC1Ev"])
        assert "Duck::virtual_0x8" in gateway.text(tool, binary=binary, at=hex(symbols["ZN4Duck5noiseEv"]))


def test_a_question_does_not_depend_on_earlier_ones(gateway, add):
    binary, _ = add()
    first = gateway.text("r2__decompile", binary=binary, at="decode")
    gateway.text("r2__decompile", binary=binary, at=["main", "mix", "announce"])
    gateway.text("r2__emulate", binary=binary, at="forever", steps=100)
    assert (
        gateway.text("r2__decompile", binary=binary, at="fcn." + first.split("// 0x")[1].split()[0]) == first
    )
    assert gateway.items("r2__hexdump", binary=binary, at="scratch", count=1)[0]["hex"] == "00"


def test_deeper_analysis_finds_more_and_reaches_raw_commands(gateway, add):
    binary, symbols = add(strip=True)
    quick = gateway.json("r2__analyze", binary=binary, level="aa")
    full = gateway.json("r2__analyze", binary=binary)
    assert full["level"] == "aaa" and full["functions"] >= quick["functions"]
    listed = addresses(gateway.items("r2__functions", binary=binary))
    assert {symbols[name] for name in ("main", "mix", "decode", "announce")} <= set(listed)
    assert sorted(json.loads(raw(gateway, binary, "aflqj"))) == listed


@pytest.mark.parametrize("analysed", [False, True])
def test_xrefs(gateway, add, analysed):
    binary, symbols = add()
    if analysed:
        gateway.text("r2__analyze", binary=binary)
    for at, caller in [("decode", "main"), ("puts", "announce"), ("str.decoding_finished", "announce")]:
        [row] = gateway.items("r2__xrefs", binary=binary, at=at)
        assert (int(row["function"], 16), row["found_by"]) == (symbols[caller], "both")
    rows = gateway.items("r2__xrefs", binary=binary, at="main", direction="from")
    calls = {int(row["to"], 16) for row in rows if row["kind"] == "call"}
    assert calls == {symbols[name] for name in ("forever", "decode", "mix", "announce")}


def test_search(gateway, add):
    binary, symbols = add()

    def search(kind, pattern):
        return gateway.items("r2__search", binary=binary, kind=kind, pattern=pattern)

    [hit] = search("text", "decoding finished")
    assert gateway.items("r2__hexdump", binary=binary, at=hit["address"], count=8)[0]["text"] == "decoding"
    assert search("text", "; !echo `x` | y") == []
    starts = {symbols[name] for name in ("main", "mix", "decode")}
    assert starts <= set(addresses(search("bytes", "55 48 ?? E?")))
    assert starts <= set(addresses(search("instruction", "PUSH  rbp ;mov rbp,rsp")))
    assert "not assembly" in gateway.error("r2__search", binary=binary, kind="instruction", pattern="`id`")
    gadget = search("gadgets", "pop rbp;ret")[0]
    assert gadget["text"] == "pop rbp; ret"
    assert gateway.items("r2__hexdump", binary=binary, at=gadget["address"], count=2)[0]["hex"] == "5dc3"
    assert search("all_gadgets", "jmp rax$") and not search("gadgets", "jmp rax$")


def test_gadgets_are_found_across_the_slices_that_processes_share(gateway):
    code = bytearray(b"\x06" * 0x19000)
    code[0] = 0xC3
    # pop rax, rcx or rdx; pop rdi; ret
    places = {"rax": 0x7FFE, "rcx": 0xFFFF, "rdx": 0x18000}
    for number, offset in enumerate(places.values()):
        code[offset : offset + 3] = [0x58 + number, 0x5F, 0xC3]
    (gateway.workspace / "sparse").write_bytes(code)
    gateway.text("native__load", binary="sparse", arch="x86-64", base="0x400000")
    found = gateway.items("r2__search", binary="sparse", kind="gadgets", pattern="pop rdi; ret$")
    expected = {"pop rdi; ret": 0x407FFF} | {
        f"pop {name}; pop rdi; ret": 0x400000 + at for name, at in places.items()
    }
    assert {row["text"]: int(row["address"], 16) for row in found} == expected


def test_info_agrees_with_readelf(gateway, add):
    binary, _ = add(flags=["-fstack-protector-all"])
    header = subprocess.check_output(["readelf", "-h", gateway.workspace / binary], text=True)
    info = gateway.json("r2__info", binary=binary)
    assert info["entries"] == [header.split("Entry point address:")[1].split()[0]]
    assert (info["libraries"], info["properties"]["canary"]) == (["libc.so.6"], True)


def test_errors_name_the_cause(gateway, add):
    binary, _ = add()
    assert '"decode"' in gateway.error("r2__decompile", binary=binary, at="decoed")
    assert "in no function" in gateway.error("r2__decompile", binary=binary, at="rounds")
    assert "not mapped" in gateway.error("r2__hexdump", binary=binary, at="0x99999999")
    assert "nothing is mapped" in gateway.text(
        "r2__hexdump", binary=binary, at="scratch", count=65536, limit=1
    )


def test_the_tool_list_is_small(gateway):
    tools = [tool for name, tool in gateway.tools().items() if name.startswith("r2__")]
    assert len(tools) == 11 and len(json.dumps(tools, separators=(",", ":"))) < 6500


def test_limits_count_all_addresses_together(gateway, add):
    binary, _ = add()
    assert "must come to" in gateway.error("r2__hexdump", binary=binary, at=["main"] * 1000, count=1 << 20)
    assert "must come to" in gateway.error(
        "r2__disassemble", binary=binary, at=["main"] * 1000, count=100_000
    )
