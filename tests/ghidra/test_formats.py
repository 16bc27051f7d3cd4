"""Files that need more than a default import, and processors that only Ghidra knows."""

import os

import pytest

from ghidra.lab import File, Sample
from programs.build import build

# 68000, by its manual. Pure functions take arguments on the stack and return in D0.
M68K = bytes.fromhex(
    "48780015"  # 8000 pea 21
    "61000006"  # 8004 bsr.w 800c
    "588f4e75"  # 8008 addq.l #4,sp; rts
    "202f0004"  # 800c move.l 4(sp),d0
    "6a027000"  # 8010 bpl.s 8014; moveq #0,d0
    "d0804e75"  # 8014 add.l d0,d0; rts
)


@pytest.fixture(scope="module")
def m68k(lab):
    raw = File(lab, M68K + b"\0hello from the rom\0" + os.urandom(4).hex().encode())
    assert "language and base" in raw.error("functions")
    assert raw.state() == "failed"
    return raw.analysed(language="68000:be:32:default", base="0x8000")


def test_every_tool_works_on_a_processor_that_only_ghidra_knows(m68k):
    assert "Cannot load" in m68k.error("native__functions")
    assert sorted(m68k.names()) == [0x8000, 0x800C]
    assert "sub_800c(0x15)" in m68k.text("decompile", at="0x8000")
    assert m68k.items("function", at="FUN_0000800c")[0]["callers"][0]["address"] == "0x8000"
    assert m68k.items("disassemble", at=0x8014, count=1)[0]["text"].startswith("add.l")
    assert "INT_ADD" in m68k.text("pcode", at="800ch", form="raw")
    assert [(row["from"], row["kind"]) for row in m68k.items("xrefs", at="0x800c")] == [("0x8004", "call")]
    assert [block["address"] for block in m68k.items("blocks", at="0x800c")] == ["0x800c", "0x8012", "0x8014"]
    assert m68k.items("callgraph", at="0x8000")[0]["edges"][0]["address"] == "0x800c"
    assert m68k.items("strings", filter="rom")[0]["address"] == "0x8019"
    assert m68k.items("symbols", kind="exports")[0]["address"] == "0x8000"
    assert m68k.json("types")["next_offset"] is None
    assert [hit["address"] for hit in m68k.items("search", kind="bytes", pattern="4e75")] == [
        "0x800a",
        "0x8016",
    ]
    assert m68k.items("read", at="0x8000", count=len(M68K))[0]["bytes"] == M68K.hex()
    assert m68k.json("emulate", at="0x8000")["result"] == hex(42)
    assert m68k.json("emulate", at="0x800c", args=[-3])["result"] == "0x0"


def test_each_further_address_space_has_a_range_of_its_own(lab):
    # AVR: ldi r24,42; sts 0x200,r24; ret
    avr = File(lab, bytes.fromhex("8ae2809300020895")).analysed(language="avr8:LE:16:default")
    [write] = avr.items("xrefs", at="0x0", direction="from")
    assert write["kind"] == "write" and int(write["to"], 16) >> 32 > 0 and write["to"].endswith("00000200")
    assert [row["from"] for row in avr.items("xrefs", at=write["to"])] == ["0x2"]


def test_raw_code_is_loaded_as_the_notebook_says(lab):
    # Thumb: adds r0,#5; bx lr
    raw = File(lab, bytes.fromhex("05307047"))
    raw.text("native__load", arch="thumb", base="0x8000000")
    raw.edit({"op": "rename", "at": "0x8000000", "name": "add_five"})
    assert "param_1 + 5" in raw.text("decompile", at="add_five")
    assert raw.names() == {0x8000000: "add_five"}


def test_a_search_finds_what_lies_across_a_megabyte(lab):
    raw = File(lab, b"\xc3".ljust((1 << 20) - 3, b"\0") + b"needle" + bytes(99) + b"needle")
    raw.text("native__load", arch="x86-64", base="0x100000")
    hits = [int(hit["address"], 16) for hit in raw.items("search", kind="text", pattern="needle")]
    raw.delete()
    assert hits == [0x200000 - 3, 0x200000 + 102]


def test_an_object_file_has_the_addresses_of_the_native_engine(lab):
    sample = Sample(lab, flags=("-O1", "-c"))
    native = {int(row["address"], 16): row["name"] for row in sample.items("native__functions")}
    assert "price" in native.values() and native.items() <= sample.names().items()
    assert 'strcmp(param_1,"open sesame")' in sample.text("decompile", at="admit")


@pytest.mark.parametrize("toolchain", ["mingw64", "msvc32"])
def test_a_coff_object_has_them_too(lab, toolchain):
    coff = File(lab, build("linkage.c", toolchain, ["-c", "-O1", "-ffunction-sections"]).read_bytes())
    native = {row["name"]: int(row["address"], 16) for row in coff.items("native__functions")}
    names = coff.analysed().names()
    assert [names[native[name]].lstrip("_") for name in ("main", "square")] == ["main", "square"]
    coff.edit({"op": "rename", "at": "square", "name": "squared"})
    assert coff.names()[native["square"]] == "squared"


def test_a_rebased_program_still_takes_the_addresses_of_the_file(lab):
    sample = Sample(lab, strip=True).analysed(base="0x100000")
    sample.edit({"op": "rename", "at": sample.at("price"), "name": "cost"})
    moved = f"FUN_{sample.symbols['total'] + 0x100000:08x}"
    code = sample.text("decompile", at=moved)
    assert "0x100000 higher" in code and "cost(" in code
    assert f"// {sample.at('total')} sub_{sample.symbols['total']:x}" in code
