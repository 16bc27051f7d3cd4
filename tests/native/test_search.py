import random
import re

import pytest

from programs.build import build


@pytest.fixture
def search(gateway, beacon):
    def run(kind, pattern, binary=beacon.binary, **options):
        return gateway.items("native__search", binary=binary, kind=kind, pattern=pattern, **options)

    return run


def test_bytes_with_wildcards(search, beacon):
    for pattern in ("32 3f ?? 36 3? 5a", "323F..36355A", r"\x32\x3f\x36\x36\x35\x5a"):
        [hit] = search("bytes", pattern)
        assert (hit["address"], hit["place"]) == (beacon.at("sealed"), "sealed")
        assert hit["file_offset"] == beacon.path.read_bytes().index(bytes.fromhex("323f3636355a"))


def test_text_in_both_encodings_and_regexes(search, beacon):
    assert [hit["address"] for hit in search("text", "widemarker", ignore_case=True)] == [
        beacon.at("wide_marker")
    ]
    assert search("text", "widemarker") == []
    assert [hit["text"] for hit in search("text", "größe")] == ['"größe"']
    assert [hit["text"] for hit in search("regex", r"https?://\w+")] == ['"http://beacon.example/gate.php"']


def test_a_file_of_any_kind_can_be_searched(gateway, search):
    (gateway.workspace / "blob").write_bytes(b"\x01\x02aaaa")
    assert [hit["file_offset"] for hit in search("bytes", "61 61", binary="blob")] == [2, 3, 4]


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64", "thumb", "mips", "powerpc", "riscv64"])
def test_constants_in_code_and_data(search, sample, toolchain):
    binary = sample(toolchain=toolchain).binary
    for pattern in ("0xedb88320", "EDB88320h", str(0xEDB88320), str(0xEDB88320 - 2**32)):
        assert "checksum" in {
            hit["place"].split("+")[0] for hit in search("constant", pattern, binary=binary)
        }
    assert "settings+0x8" in [hit["place"] for hit in search("constant", "0x1337", binary=binary)]


def test_instructions_alone_and_in_sequence(search):
    [hit] = search("instruction", r"XOR .*,0x5a")
    assert hit["place"].startswith("unseal+")
    assert [found["place"] for found in search("instruction", hit["text"])] == [hit["place"]]
    assert [found["place"] for found in search("instruction", "xor .*0x5a; add")] == [hit["place"]]
    assert search("instruction", "xor .*0x5a; ret") == []


def test_bad_patterns_are_explained(gateway, beacon):
    cases = [("bytes", "4", "odd"), ("bytes", "zz", "not hex"), ("bytes", "?? ??", "all wildcards")]
    cases += [
        ("regex", "(", "kind=text"),
        ("constant", "many", "a number"),
        ("instruction", "(", "not valid"),
    ]
    for kind, pattern, expected in cases:
        assert expected in gateway.error("native__search", binary=beacon.binary, kind=kind, pattern=pattern)


def test_searches_all_decompiled_code(gateway):
    binary = gateway.add(build("ledger.c", "x86-64", ["-O2"]), "searched")

    def places(pattern):
        hits = gateway.items("native__search", binary=binary, kind="code", pattern=pattern)
        return [hit["place"].split("+")[0] for hit in hits]

    assert sorted(places(r"= weigh\(.*\)")) == ["fee", "weigh_more"]
    assert places("exit(3)") == ["give_up"]
    assert places("srand(") == ["copy_given"]


def test_any_spelling_of_a_constant_finds_that_constant(gateway, search, tmp_path):
    chance = random.Random(1)
    values = [chance.getrandbits(bits) | 1 << bits - 1 for bits in (20, 31, 32, 48, 64) for _ in range(6)]
    # Hex that could pass for decimal.
    values += [int(str(chance.randrange(10**5, 10**7)), 16) for _ in range(6)]
    source = tmp_path / "constants.c"
    source.write_text("".join(f"unsigned long v{value:x} = {value}u;" for value in values) + "int main() {}")
    binary = gateway.add(build(source))
    for value in values:
        spellings = [f"{value}", f" +{value}\r\n", f"{value:_}", f"{value}UL", f"{value:#_b}", f"#{value:#x}"]
        spellings += [f"{value:#X}ull", f"{value:X}h", f"{value:017x}", f"-{2**64 - value:#x}"]
        for pattern in spellings:
            assert f"v{value:x}" in [hit["place"] for hit in search("constant", pattern, binary)], pattern


def test_a_constant_that_is_not_found_says_how_it_was_read(gateway, beacon):
    assert "0x777" in gateway.text("native__search", binary=beacon.binary, kind="constant", pattern="0777")


def test_any_byte_pattern_finds_what_a_regex_finds(gateway, search):
    chance = random.Random(2)
    # Few distinct bytes make hits overlap. These mean something in a regex, or are not UTF-8.
    content = bytes(chance.choices(b"\x00\n.\\\x5d\xff\xf0", k=600))
    (gateway.workspace / "noise").write_bytes(content)
    for _ in range(100):
        start = chance.randrange(len(content) - 6)
        digits = content[start : start + chance.randint(2, 6)].hex()
        kept = chance.randrange(len(digits))
        masked = "".join(
            digit if at == kept or chance.random() < 0.7 else "?" for at, digit in enumerate(digits)
        )
        hits = re.finditer(f"(?={masked.replace('?', '.')})", content.hex())
        expected = [hit.start() // 2 for hit in hits if hit.start() % 2 == 0]
        pattern = chance.choice(["", " ", ", ", "\r\n"]).join(re.findall("..", masked))
        assert [hit["file_offset"] for hit in search("bytes", pattern, "noise")] == expected, pattern
