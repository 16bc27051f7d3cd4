import random
from pathlib import Path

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


# Text that holds what looks like an include, or like the start or end of a comment. %d makes a name unique.
DECOYS = [
    '// every rules/*.yar, and a lone "\n',
    '// include "gone.yar"\n',
    '/* é\ninclude "gone.yar"\n*/',
    'private rule decoy%d { strings: $a = "Accept: */*" condition: $a }',
    r'private rule decoy%d { strings: $a = "\" include \"gone.yar\" \\" condition: $a }',
    r'private rule decoy%d { strings: $a = /include "gone.yar"\/*x/ condition: $a }',
    'private rule decoy%d { meta: a = """\n/* \\"\n""" condition: true }',
    'private rule decoy%d { strings: $a = { 90 /* " */ 90 } condition: $a }',
]


def write_rule_tree(chance, workspace, path, names):
    """Each rule uses the one before it, so the files compile only in the order of their includes."""
    parts = []
    for _ in range(chance.randint(2, 5)):
        parts.append(chance.choice(DECOYS).replace("%d", str(chance.getrandbits(60))))
        if len(path.parts) < 5 and chance.random() < 0.4:
            child = f"d{chance.getrandbits(30)}/r.yar"
            write_rule_tree(chance, workspace, path.parent / child, names)
            spelling = chance.choice(
                [child, f"./{child}", child.replace("/", "\\"), f"../{path.parent.name}/{child}"]
            )
            parts.append("include" + chance.choice(["", " ", "\t", "\n"]) + f'"{spelling}"')
        else:
            parts.append(f"rule r{len(names)} {{ condition: {names[-1] if names else 'true'} }}")
            names.append(f"r{len(names)}")
    text = "".join(part + chance.choice([" ", "\n", "\n\n\t"]) for part in parts)
    (workspace / path).parent.mkdir(parents=True, exist_ok=True)
    (workspace / path).write_text(
        text, chance.choice(["utf-8", "utf-8-sig"]), newline=chance.choice(["\n", "\r\n"])
    )


def test_any_tree_of_includes_gives_every_rule_in_order(gateway, beacon):
    for seed in range(40):
        root, names = Path(f"tree{seed}/r.yar"), []
        write_rule_tree(random.Random(seed), gateway.workspace, root, names)
        matched = gateway.items("native__yara", binary=beacon.binary, rules=str(root))
        assert [row["rule"] for row in matched] == names, seed


def test_a_fault_among_includes_is_placed(gateway, beacon):
    def error(rules):
        return gateway.error("native__yara", binary=beacon.binary, rules=rules)

    (gateway.workspace / "good.yar").write_text('include "good.yar"\n' + RULE)
    assert "rules:4:" in error(
        'rule a { condition: true }\ninclude\n"good.yar"\nrule b { condition: nothing }'
    )
    (gateway.workspace / "index.yar").write_text('include "gone.yar"')
    assert all(name in error(' include "index.yar"') for name in ('"index.yar"', '"gone.yar"'))
    for depth in range(200):
        (gateway.workspace / f"{depth}.inc").write_text(f'include "{depth + 1}.inc"')
    assert "nest over 100 deep" in error("0.inc")
