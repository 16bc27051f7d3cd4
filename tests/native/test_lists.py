"""The lists, against binutils."""

import re

import pytest

from programs.build import run


def test_functions_have_the_addresses_and_sizes_of_their_symbols(gateway, beacon, stripped):
    lines = [line.split() for line in run(["nm", "-S", beacon.path]).splitlines()]
    expected = {(hex(int(f[0], 16)), int(f[1], 16)): f[3] for f in lines if len(f) == 4 and f[2] == "T"}
    named = {
        (row["address"], row["size"]): row["name"]
        for row in gateway.items("native__functions", binary=beacon.binary)
    }
    found = {
        (row["address"], row["size"]) for row in gateway.items("native__functions", binary=stripped.binary)
    }
    assert len(expected) > 6 and expected.items() <= named.items() and expected.keys() <= found


def test_pages_join_up_and_fit_the_answer(gateway):
    binary = gateway.add("/usr/bin/bash")
    whole = gateway.json("native__functions", binary=binary, limit=100_000)
    assert whole["next_offset"] is None and whole["total"] == len(whole["items"]) > 2000
    seen, offset = [], 0
    while offset is not None:
        text = gateway.text("native__functions", binary=binary, offset=offset, limit=100_000)
        assert len(text) <= 16_000
        seen += re.findall(r"^0x\w+", text, re.MULTILINE)
        offset = int(more[1]) if (more := re.search(r"offset=(\d+)", text)) else None
    assert seen == [row["address"] for row in whole["items"]]
    largest = gateway.json("native__functions", binary=binary, sort="size", limit=1)["items"][0]
    assert largest["size"] == max(row["size"] for row in whole["items"])


def test_mangled_names_are_shown_readable_and_found_either_way(gateway, sample):
    program = sample("inventory.cpp")
    rows = gateway.items("native__symbols", binary=program.binary, filter="^_ZN")
    symbol = next(row for row in rows if row["kind"] == "function" and "<" not in row["demangled"])
    assert symbol["demangled"] == run(["c++filt", symbol["name"]]).strip()
    for at in (symbol["name"], symbol["demangled"]):
        function = gateway.json("native__function", binary=program.binary, at=at)["items"][0]
        assert (function["address"], function["name"]) == (
            symbol["address"],
            symbol["demangled"].split("(")[0],
        )


@pytest.mark.parametrize("toolchain", ["x86-64", "x86", "aarch64", "thumb", "mingw64"])
def test_strings_of_each_encoding_name_their_users(gateway, sample, toolchain):
    program = sample(toolchain=toolchain, strip=True)
    strings = {row["text"]: row for row in gateway.items("native__strings", binary=program.binary)}
    for text, encoding in {"größe": "utf8", "WideMarker": "utf16", "list-files": "ascii"}.items():
        assert strings[text]["encoding"] == encoding
        assert [user["address"] for user in strings[text]["functions"]] == [program.at("dispatch")], text


def test_imports_and_exports_are_the_dynamic_symbols(gateway, sample):
    library = sample(flags=["-O1", "-shared", "-fPIC"])
    lines = [line.split() for line in run(["nm", "-D", library.path]).splitlines()]
    imports = {row["name"]: row for row in gateway.items("native__imports", binary=library.binary)}
    assert imports.keys() == {fields[1].split("@")[0] for fields in lines if len(fields) == 2}
    assert (imports["system"]["uses"], imports["system"]["capability"]) == (1, "execution")
    exports = {row["name"]: row["address"] for row in gateway.items("native__exports", binary=library.binary)}
    assert exports == {fields[2]: hex(int(fields[0], 16)) for fields in lines if len(fields) == 3}
    network = gateway.items("native__imports", binary=library.binary, filter="network")
    assert {row["name"] for row in network} == {"socket", "connect"}


def test_sections_are_objdumps(gateway, beacon):
    listed = re.findall(r"^ +\d+ (\S+) +(\w+) +(\w+)", run(["objdump", "-h", beacon.path]), re.MULTILINE)
    rows = gateway.items("native__sections", binary=beacon.binary)
    found = {(row["name"], row["size"], int(row["address"] or "0", 16)) for row in rows}
    assert len(listed) > 10 and {(name, int(size, 16), int(at, 16)) for name, size, at in listed} <= found


@pytest.mark.parametrize("toolchain", ["x86-64", "mips"])
def test_read_shows_memory_in_each_format(gateway, sample, toolchain):
    program = sample(toolchain=toolchain)

    def read(at, **options):
        return gateway.items("native__read", binary=program.binary, at=at, **options)

    assert [row["value"] for row in read("settings", format="i32")] == [-7, 60, 0x1337, 0]
    assert read("sealed")[0]["value"] == bytes(letter ^ 0x5A for letter in b"hello\0").hex()
    assert read("wide_marker", format="utf16")[0]["value"] == "WideMarker"
    pointers = read("commands", format="pointer")
    assert '"list-files"' in pointers[1]["label"]
    texts = [row["value"] for row in read([row["value"] for row in pointers], format="string")]
    assert texts == ["sleep-now", "list-files", "self-remove"]
    assert read(1, in_file=True, count=3)[0]["value"] == b"ELF".hex()
    assert "over 1 MB" in gateway.error("native__read", binary=program.binary, at="main", count=2**62)
