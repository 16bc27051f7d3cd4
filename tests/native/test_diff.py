import shutil

import pytest

from programs.build import build, symbols


@pytest.fixture
def builds(sample):
    def both(toolchain="x86-64", level="-O1"):
        # Else a new variable changes the code that reaches the others.
        anchors = ["-fno-section-anchors"]
        return (
            sample("two_builds.c", toolchain, [level, *anchors, *more], strip=True)
            for more in ([], ["-DFIXED"])
        )

    return both


@pytest.mark.parametrize("toolchain", ["x86-64", "x86", "aarch64", "thumb", "mingw64"])
def test_finds_exactly_what_changed_between_stripped_builds(gateway, builds, toolchain):
    old, new = builds(toolchain)
    everything = ["changed", "added", "removed", "identical"]
    rows = gateway.items("native__diff", binary=new.binary, old=old.binary, show=everything)
    status = {
        tuple(row[side] and row[side]["address"] for side in ("old", "new")): row["status"] for row in rows
    }
    for name, expected in {
        "valid_account": "changed",
        "set_limit": "changed",
        "main": "changed",
        "transfer": "identical",
        "total": "identical",
    }.items():
        assert status[old.at(name), new.at(name)] == expected, name
    assert (status[old.at("backdoor"), None], status[None, new.at("audit")]) == ("removed", "added")


def test_the_instruction_diff_shows_the_one_changed_check(gateway, builds):
    old, new = builds()
    lines = gateway.items("native__diff", binary=new.binary, old=old.binary, at=new.at("valid_account"))
    changes = [(line["change"], line["text"]) for line in lines if line["change"] != " "]
    assert changes == [("-", "cmp edi, 0x10"), ("+", "cmp edi, 0xf")]
    same = gateway.text("native__diff", binary=new.binary, old=old.binary, at=new.at("transfer"))
    assert "differ only in addresses" in same


def test_a_long_diff_leaves_out_changes_of_register(gateway, sample):
    old, new = (sample("crowded.c", flags=["-O2", "-shared", "-fPIC", *more]) for more in ([], ["-DFIXED"]))

    def changes(**more):
        lines = gateway.items("native__diff", binary=new.binary, old=old.binary, at="churn", **more)
        return [line["text"] for line in lines if line["change"] != " "]

    assert any("5151" in text for text in changes())
    assert 3 * len(changes()) < len(changes(exact=True))


def test_a_rebuild_over_the_same_path_loses_no_work(start_gateway):
    gateway = start_gateway()
    before, after = (symbols(build("two_builds.c", flags=flags)) for flags in (["-O1"], ["-O1", "-DFIXED"]))
    binary = gateway.add(build("two_builds.c", flags=["-O1"], strip=True))
    [call] = gateway.items("native__xrefs", binary=binary, at=before["total"])
    edits = [
        {"op": "rename", "at": before[name], "name": f"my_{name}"}
        for name in ("transfer", "valid_account", "transfers", "backdoor", "total")
    ]
    gateway.text(
        "native__annotate",
        binary=binary,
        edits=[*edits, {"op": "comment", "at": call["from"], "text": "总和"}],
    )

    shutil.copy(build("two_builds.c", flags=["-O1", "-DFIXED"], strip=True), gateway.workspace / binary)
    gateway.restart()
    assert "earlier file at this path has 6 annotations" in gateway.text("native__triage", binary=binary)
    gateway.text(
        "native__annotate", binary=binary, edits=[{"op": "rename", "at": after["total"], "name": "newer"}]
    )
    answer = gateway.text("native__diff", binary=binary, carry=True)
    assert "carried 4 annotations" in answer and "name at my_backdoor" in answer

    rows = gateway.items("native__symbols", binary=binary, filter="^(my_|newer)")
    expected = {f"my_{name}": hex(after[name]) for name in ("transfer", "valid_account", "transfers")}
    assert {row["name"]: row["address"] for row in rows} == expected | {"newer": hex(after["total"])}
    assert "newer; 总和" in gateway.text("native__disassemble", binary=binary, at="my_transfer")
