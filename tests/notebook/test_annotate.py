"""Edits, and how the other native tools show them."""

import json
import shutil

import pytest

from notebook.session import Session
from programs.build import PROGRAMS

HEADER = (PROGRAMS / "locked.h").read_text()
UNICODE = "密钥 🔑 e\u0301 \u05d0\u05d1 '; DROP TABLE entries; --"


@pytest.fixture
def session(gateway):
    return Session(gateway)


def annotate_everything(session):
    at = session.at
    session.edit(
        {"op": "rename", "at": at("check"), "name": "检查"},
        {"op": "comment", "at": "检查", "text": UNICODE + "\0\r\n\x1b[2J"},
        {"op": "bookmark", "at": "检查+4"},
        {"op": "tag", "at": "检查", "name": "crypto", "text": "compares"},
        {"op": "note", "name": "Plan", "text": "First line\nSecond line"},
        {"op": "types", "text": HEADER},
        {"op": "data", "at": at("root"), "type": "struct account", "name": "root"},
        {"op": "prototype", "at": at("gate"), "text": "void gate(_Bool accepted);"},
        {"op": "variable", "at": "检查", "engine": "ghidra", "variable": "param_1", "name": "password"},
        {"op": "undefine", "at": at("deny")},
    )
    session.json("patch", at="检查", op="return", value=1)


def test_a_prototype_names_a_function_that_has_no_name(session):
    check, gate = session.at("check"), session.at("gate")
    session.edit({"op": "prototype", "at": check, "text": "int accepts(char *word)"})
    session.edit({"op": "prototype", "at": check, "text": "int other(char *word)"})
    session.edit({"op": "prototype", "at": gate, "text": "void accepts(int)"})
    listed = session.text("functions")
    assert listed.count("accepts") == 1 and "other" not in listed
    assert "accepts(char *word)" in session.text("decompile", at=check)


def test_a_rename_and_a_comment_show_in_every_tool_until_undone(session):
    check = session.at("check")
    views = [
        ("functions", {}),
        ("function", {"at": "main"}),
        ("disassemble", {"at": "main"}),
        ("xrefs", {"at": "strcmp"}),
        ("strings", {"filter": "swordfish"}),
        ("callgraph", {"at": "main"}),
        ("annotations", {}),
    ]
    session.edit(
        {"op": "rename", "at": check, "name": "检查"}, {"op": "comment", "at": "检查", "text": UNICODE}
    )
    for tool, arguments in views:
        assert "检查" in session.text(tool, **arguments), tool
    assert UNICODE in session.text("disassemble", at="检查")
    session.json("history", action="undo")
    for tool, arguments in views:
        assert "检查" not in session.text(tool, **arguments), tool


def test_edits_follow_the_content_and_not_the_path(session):
    session.edit({"op": "rename", "at": session.at("check"), "name": "verify"})
    moved = session.path.rename(session.path.with_name("moved"))
    session.path.write_bytes(moved.read_bytes() + b"other")
    assert session.entries() == []
    session.binary = str(moved)
    assert [entry["name"] for entry in session.entries()] == ["verify"]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"op": "rename", "at": "0xdead0000", "name": "x"}, "is not mapped"),
        ({"op": "rename", "at": "main", "name": "first"}, "already the name of"),
        ({"op": "rename", "at": "main", "name": "a\nb"}, "control character"),
        ({"op": "rename", "at": "main", "name": "0x1000"}, "would read as another address"),
        ({"op": "rename", "at": "main"}, "needs `name`"),
        ({"op": "comment", "at": "main", "name": "misplaced"}, "takes no `name`"),
        ({"op": "comment", "at": "main", "remove": True}, "no comment there"),
        ({"op": "types", "text": "struct a {\nwidget_t w; };"}, "`widget_t` is unknown"),
        ({"op": "types", "text": "just some words"}, "defines no type"),
        ({"op": "data", "at": ".data", "type": "char[1 << 30]"}, "past mapped memory"),
        ({"op": "prototype", "at": "main+4", "text": "int f(void)"}, "not where a function starts"),
        ({"op": "prototype", "at": "main", "text": "int"}, "not a function"),
        ({"op": "function", "at": ".data"}, "not in an executable part"),
        ({"op": "variable", "at": "main", "variable": "v", "name": "n"}, "needs `engine`"),
    ],
)
def test_a_refused_batch_names_the_edit_and_stores_nothing(session, edit, cause):
    first = {"op": "rename", "at": session.at("check"), "name": "first"}
    message = session.error("annotate", edits=[first, edit])
    assert "edits[1]" in message and cause in message
    assert session.json("annotations")["revision"] == 0


def test_reading_and_a_dry_run_write_nothing(session):
    files = set((session.gateway.state / "notebooks").iterdir())
    tried = session.json("annotate", edits=[{"op": "comment", "at": "main", "text": "x"}], dry_run=True)
    assert [change["text"] for change in tried["changes"]] == ["x"]
    assert session.json("patch", at="main", op="nop", dry_run=True)["changed"] == 1
    assert session.entries() == session.items("history") == session.items("types") == []
    assert set((session.gateway.state / "notebooks").iterdir()) == files


def test_analysis_follows_definitions(session):
    def starts():
        return {function["address"] for function in session.items("functions")}

    before, deny = starts(), session.at("deny")
    inner = session.items("disassemble", at=session.at("gate"))[2]["address"]
    [secret] = session.items("strings", filter="swordfish")
    session.edit(
        {"op": "undefine", "at": deny},
        {"op": "function", "at": inner, "name": "inner"},
        {"op": "undefine", "at": secret["address"]},
    )
    assert starts() == before - {deny} | {inner}
    assert session.items("strings", filter="swordfish") == []
    session.json("history", action="undo")
    assert starts() == before and session.items("strings", filter="swordfish") == [secret]


@pytest.mark.parametrize("toolchain", ["x86-64", "x86", "aarch64", "powerpc", "mingw64"])
def test_memory_reads_as_the_type_that_the_compiler_wrote(gateway, toolchain):
    session = Session(gateway, toolchain)
    header = gateway.add(PROGRAMS / "locked.h")
    session.edit({"op": "types", "file": header}, {"op": "data", "at": session.at("root"), "type": "account"})
    assert {row["path"]: row["value"] for row in session.items("read", at=session.at("root"))} | {
        "motto": 0
    } == {
        "id": 1,
        "name": "root",
        "level": 3,
        "active": 1,
        "rights": 3,
        "motto": 0,
        "balance": [1.5, -2],
        "next": session.at("guest"),
    }
    shown = session.text("read", at=session.at("root"))
    assert "rights = READ | WRITE" in shown and '-> "hi"' in shown
    assert "level = -2" in session.text("read", at=session.at("guest"), type="struct account")


def test_types_are_read_back_and_what_uses_them_follows(session):
    guest = session.at("guest")
    session.edit(
        {"op": "types", "text": "typedef struct { short a; } in_t; struct out { char c; in_t in; };"},
        {"op": "data", "at": guest, "type": "struct out"},
    )
    revision = session.edit({"op": "types", "text": "typedef struct { int a; } in_t;"})["revision"]
    outer = session.items("types", name="out")[0]
    assert (outer["size"], [field["offset"] for field in outer["fields"]]) == (8, [0, 4])
    assert session.items("annotations", at=guest)[0]["size"] == 8
    assert [found["name"] for found in session.items("types", since=revision - 1)] == ["struct in_t"]
    assert "the data at" in session.error("annotate", edits=[{"op": "types", "name": "out", "remove": True}])


def test_a_variable_is_known_by_the_name_that_it_shows_now(session):
    variable = {"op": "variable", "at": "main", "engine": "r2"}
    session.edit(variable | {"variable": "var_8h", "name": "count"})
    session.edit(variable | {"variable": "count", "type": "uint32_t"})
    [entry] = session.entries()
    assert (entry["variable"], entry["name"], entry["type"]) == ("var_8h", "count", "uint32_t")


def test_annotations_are_filtered_by_kind_place_text_and_revision(session):
    annotate_everything(session)

    def kinds(**arguments):
        return sorted(entry["kind"] for entry in session.items("annotations", **arguments))

    assert kinds(kind=["tag", "note"]) == ["note", "tag", "tag"]
    assert kinds(at=session.at("root")) == ["data", "name"]
    assert kinds(filter="second LINE") == ["note"]
    assert session.items("annotations", kind="comment")[0]["text"] == UNICODE + "\0\r\n\x1b[2J"
    assert "\x1b" not in session.text("annotations")
    session.edit({"op": "note", "name": "Plan", "remove": True})
    changes = session.items("annotations", since=1)
    assert [(entry["kind"], "removed" in entry) for entry in changes] == [("note", True), ("patch", False)]


@pytest.mark.parametrize("tool", ["annotations", "types"])
def test_a_bad_query_names_its_argument(session, tool):
    for name, value in [
        ("since", -1),
        ("since", "x"),
        ("since", 99),
        ("filter", [1, 2]),
        ("filter", "x" * 5000),
    ]:
        assert f"`{name}`" in session.error(tool, **{name: value})


def test_history_moves_over_every_kind_of_edit(session):
    session.json("history", action="checkpoint", name="empty")
    annotate_everything(session)
    full = session.entries()
    assert len({entry["kind"] for entry in full}) == 10
    session.json("history", action="rollback", name="empty")
    assert session.entries() == []
    for action in ("undo", "undo", "undo", "redo", "redo"):
        session.json("history", action=action)
    assert session.entries() == full
    actions = [revision["action"] for revision in session.items("history", limit=3)]
    assert actions == ["redo", "redo", "undo", "undo", "undo", "rollback", "edit", "edit"]
    assert 'Did you mean "empty"' in session.error("history", action="rollback", name="emty")
    assert "already marks" in session.error("history", action="checkpoint", name="empty")


def test_an_exported_notebook_imports_on_another_machine(session, start_gateway):
    annotate_everything(session)
    exported = session.gateway.workspace / session.json("export", format="notebook")["path"]
    entries, document = session.entries(), json.loads(exported.read_text())
    session.gateway = start_gateway()
    session.gateway.add(session.path, session.binary)
    edit = {"op": "import", "file": "notes.json"}
    file = session.gateway.workspace / "notes.json"
    for change, cause in [({"sha256": "00"}, "another binary"), ({"version": 2}, "newer regate")]:
        file.write_text(json.dumps(document | change))
        assert cause in session.error("annotate", edits=[edit])
    file.write_text(json.dumps(document, indent=2), encoding="utf-8-sig", newline="\r\n")
    session.edit(edit)
    assert session.entries() == entries
    shutil.copy(exported, file)
    assert session.edit(edit)["changed"] == 0


def test_export_overwrites_nothing_unasked_and_never_the_binary(session):
    original = session.path.read_bytes()
    session.json("patch", at="main", op="nop")
    taken = session.path.with_name("taken")
    taken.write_text("mine")
    assert "already exists" in session.error("export", format="binary", path=str(taken))
    assert "never written" in session.error("export", format="binary", path=session.binary, overwrite=True)
    assert "outside the workspace" in session.error("export", format="notebook", path="../notes.json")
    assert (taken.read_text(), session.path.read_bytes()) == ("mine", original)


def test_the_tools_are_compact(gateway):
    names = ["annotate", "annotations", "types", "patch", "history", "export"]
    tools = [gateway.tools()[f"native__{name}"] for name in names]
    assert len(json.dumps(tools, separators=(",", ":"))) < 6000
