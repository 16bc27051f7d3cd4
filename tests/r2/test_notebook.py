"""Edits made with the native tools show in radare2, survive its death and vanish on undo."""

import base64
import json

import pytest

from r2.helpers import addresses, annotate, kill_workers, raw, undo

AWKWARD = "a; !touch hit `touch hit` $(x) @ 0 | b > c ~d 'e' \"f\" 密"


def views(gateway, binary, at):
    return [
        gateway.text("r2__decompile", binary=binary, at=at),
        gateway.text("r2__disassemble", binary=binary, at=at),
    ]


def test_edits_appear_survive_and_vanish(gateway, add):
    binary, symbols = add()
    decode, main = hex(symbols["decode"]), hex(symbols["main"])

    def shown():
        listing = raw(gateway, binary, f"af @ {decode}; pdf @ {decode}")
        return [*views(gateway, binary, decode), listing], views(gateway, binary, main)

    before = shown()
    annotate(
        gateway,
        binary,
        {
            "op": "types",
            "text": "struct blob { char tag; long size; int parts[3]; }; enum mode { FAST = 4 };",
        },
        {"op": "rename", "at": decode, "name": "unscramble"},
        {"op": "rename", "at": "scratch", "name": "plain_copy"},
        {"op": "comment", "at": f"{decode}+1", "text": "xor loop"},
        {"op": "prototype", "at": decode, "text": "long f(struct blob *input, enum mode how)"},
        {
            "op": "variable",
            "at": decode,
            "engine": "r2",
            "variable": "var_4h",
            "name": "done",
            "type": "short",
        },
    )
    for _ in range(2):
        inside, callers = shown()
        for text in inside:
            assert "long unscramble (struct blob *input, enum mode how)" in text
            assert "xor loop" in text and "plain_copy" in text and "[done]" in text
        assert "short done;" in inside[0]
        assert all("unscramble" in text and "decode" not in text for text in callers)
        assert addresses(gateway.items("r2__functions", binary=binary, filter="unscramble")) == [
            int(decode, 16)
        ]
        assert raw(gateway, binary, "tk struct.blob.size; te mode 4").split() == ["long,8,0", "FAST"]
        kill_workers(gateway)
    shown()
    undo(gateway, binary)
    assert shown() == before
    assert gateway.items("r2__functions", binary=binary, filter="unscramble") == []
    assert "blob" not in raw(gateway, binary, "ts")


def test_names_and_comments_can_change_again(gateway, add):
    binary, symbols = add()
    first, second = hex(symbols["decode"]), hex(symbols["mix"])
    raw(gateway, binary, "s main")
    for names, comment in [(("one", "two"), "early"), (("three", "one"), "late")]:
        annotate(
            gateway,
            binary,
            *(
                {"op": "rename", "at": at, "name": name}
                for at, name in zip((first, second), names, strict=True)
            ),
            {"op": "comment", "at": "main", "text": comment},
        )
        rows = gateway.items("r2__disassemble", binary=binary, at="main")
        calls = [row["text"].split()[1] for row in rows if row["text"].startswith("call")]
        assert (tuple(calls[1:3]), rows[0]["comment"]) == (names, comment)
    assert raw(gateway, binary, "?v one; s").split() == [second, hex(symbols["main"])]


def test_a_patch_shows_everywhere_until_undone(gateway, add):
    binary, _ = add()
    original = (gateway.workspace / binary).read_bytes()

    def seen():
        return [
            gateway.items("r2__hexdump", binary=binary, at="announce", count=6)[0]["hex"] == "b839050000c3",
            all("0x539" in text for text in views(gateway, binary, "announce")),
            raw(gateway, binary, "p8 6 @ sym.announce").strip() == "b839050000c3",
            gateway.json("r2__emulate", binary=binary, at="announce").get("result") == "0x539",
            bool(gateway.items("r2__search", binary=binary, kind="bytes", pattern="b839050000c3")),
        ]

    assert not any(seen())
    gateway.text("native__patch", binary=binary, at="announce", bytes="b8 39 05 00 00 c3", overrun=True)
    assert all(seen())
    kill_workers(gateway)
    assert all(seen())
    undo(gateway, binary)
    assert not any(seen())
    assert (gateway.workspace / binary).read_bytes() == original


def test_function_definitions(gateway, add):
    binary, symbols = add()
    inner, mix = symbols["forever"] + 4, symbols["mix"]

    def listed():
        found = addresses(gateway.items("r2__functions", binary=binary))
        return inner in found, mix in found

    assert listed() == (False, True)
    annotate(gateway, binary, {"op": "function", "at": hex(inner)}, {"op": "undefine", "at": hex(mix)})
    assert listed() == (True, False)
    assert gateway.json("r2__decompile", binary=binary, at=hex(inner))["functions"][0]["address"] == hex(
        inner
    )
    assert inner in json.loads(raw(gateway, binary, "aflqj"))
    undo(gateway, binary)
    assert listed() == (False, True)


@pytest.mark.parametrize("name", [AWKWARD, "rax", "std::vector<int>::at", "x" * 900])
def test_any_name_stays_text(gateway, add, name):
    binary, symbols = add()
    annotate(gateway, binary, {"op": "rename", "at": "decode", "name": name})
    code, listing = views(gateway, binary, "main")
    assert f" {name} ()" in code and f"call {name}" in listing
    [function] = gateway.json("r2__decompile", binary=binary, at=name)["functions"]
    assert (function["address"], function["name"]) == (hex(symbols["decode"]), name)
    assert raw(gateway, binary, "?e ready") == "ready\n"
    assert not list(gateway.folder.rglob("hit"))


def test_any_comment_stays_text(gateway, add):
    binary, _ = add()
    rows = gateway.items("native__disassemble", binary=binary, at="decode")
    comments = {row["address"]: f"{AWKWARD} {number}." for number, row in enumerate(rows)}
    long = "first line\n!touch hit\n" + "long " * 2000
    edits = [{"op": "comment", "at": at, "text": text} for at, text in [*comments.items(), ("main", long)]]
    annotate(gateway, binary, *edits)
    for text in views(gateway, binary, "decode"):
        assert all(comment in text for comment in comments.values())
    [instruction] = json.loads(raw(gateway, binary, "pdj 1 @ main"))
    assert base64.b64decode(instruction["comment"]).decode().strip() == long.strip()
    assert not list(gateway.folder.rglob("hit"))


@pytest.mark.parametrize("name", ["-d", "two words; !touch hit", "malloc:512"])
def test_any_file_name_stays_text(gateway, add, name):
    binary, symbols = add(name=name)
    assert gateway.json("r2__info", binary=binary)["main"] == hex(symbols["main"])
    assert not list(gateway.folder.rglob("hit"))


def test_an_edit_of_an_unknown_variable_is_reported(gateway, add):
    binary, _ = add()
    edit = {"op": "variable", "at": "decode", "engine": "r2", "variable": "local_99", "name": "lost"}
    annotate(gateway, binary, edit)
    assert '"local_99", but radare2 has no such' in gateway.text("r2__decompile", binary=binary, at="decode")
