RULE = 'rule beacon : net { meta: description = "Calls home" strings: $url = "gate.php" condition: $url }\n'


def test_gives_addresses(gateway, beacon):
    rules = (
        RULE
        + 'import "elf" rule is_elf { condition: elf.machine == elf.EM_X86_64 } rule no { condition: false }'
    )
    matched = {row["rule"]: row for row in gateway.items("native__yara", binary=beacon.binary, rules=rules)}
    assert matched.keys() == {"beacon", "is_elf"}
    [match] = matched["beacon"]["matches"]
    # The linker maps a PIE's read-only data at its offset in the file.
    offset = beacon.path.read_bytes().index(b"gate.php")
    assert (match["file_offset"], match["address"]) == (offset, hex(offset))


def test_rule_files_folders_and_includes(gateway, beacon, tmp_path):
    folder = gateway.workspace / "rules"
    folder.mkdir()
    (folder / "b.yar").write_bytes(b"\xef\xbb\xbf" + RULE.replace("\n", "\r\n").encode())
    (folder / "a.yara").write_text('include "b.yar"\n/*\ninclude "gone"\n*/ rule both { condition: beacon }')
    for rules in ("rules", "rules/a.yara"):
        matched = gateway.items("native__yara", binary=beacon.binary, rules=rules)
        assert {row["rule"] for row in matched} == {"beacon", "both"}
    (tmp_path / "outside.yar").write_text(RULE)
    escape = f'include "{tmp_path}/outside.yar"\n'
    assert "outside the workspace" in gateway.error("native__yara", binary=beacon.binary, rules=escape)
    assert "rules:2" in gateway.error(
        "native__yara", binary=beacon.binary, rules="rule a {\n condition: $x }"
    )
