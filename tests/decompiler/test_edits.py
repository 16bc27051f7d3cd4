"""The notebook's edits in decompiled code."""

import re

import pytest

from decompiler.helpers import annotate, code
from programs.build import build


@pytest.fixture
def ledger(gateway, request):
    """A copy with a notebook of its own."""
    name = request.node.name
    (gateway.workspace / name).write_bytes(build("ledger.c", "x86-64", ["-O2"]).read_bytes() + name.encode())
    return name


def test_names_comments_and_undo(gateway, ledger):
    before = code(gateway, ledger, "checked")
    (call,) = gateway.items("native__xrefs", binary=ledger, at="give_up")
    annotate(
        gateway,
        ledger,
        {"op": "rename", "at": "give_up", "name": 'Fehler<"größe">&'},
        {"op": "comment", "at": "checked", "text": "Validates.\nTwice */ over."},
        {"op": "comment", "at": call["from"], "text": "the only way out"},
    )
    after = code(gateway, ledger, "checked")
    assert after.startswith("// Validates.\n// Twice */ over.\nint checked(")
    assert re.search(r'// the only way out\n +Fehler<"größe">&\("negative amount', after)
    gateway.text("native__history", binary=ledger, action="undo")
    assert code(gateway, ledger, "checked") == before


def test_types_prototypes_and_globals(gateway, ledger):
    struct = "struct client { int id; int rank; char name[24]; struct client *%s; };"
    annotate(
        gateway,
        ledger,
        {"op": "types", "text": struct % "link"},
        {"op": "prototype", "at": "members", "type": "int f(struct client *head)"},
        {"op": "prototype", "at": "report", "type": "int f(char *who, int sum, double rate)"},
        {"op": "data", "at": "visits", "type": "unsigned"},
    )
    assert re.search(r"members\(client \*head\).*head->link", code(gateway, ledger, "members"), re.DOTALL)
    main = code(gateway, ledger, "main")
    assert "report(*argv,visits,2.5)" in main
    annotate(gateway, ledger, {"op": "types", "text": struct % "successor"})
    assert "head->successor" in code(gateway, ledger, "members")


def test_variables_keep_their_names_when_others_change_type(gateway, ledger):
    def edit(variable, **changes):
        return {"op": "variable", "at": "copy_given", "engine": "native", "variable": variable, **changes}

    before = code(gateway, ledger, "copy_given")
    buffer, result = re.search(r"(\w+) = puts\((\w+)\)", before).group(2, 1)
    annotate(gateway, ledger, edit(buffer, name="line"), edit("param_2", name="halves", type="unsigned long"))
    annotate(gateway, ledger, edit(result, type="unsigned"), edit("missing", name="never"))
    after = code(gateway, ledger, "copy_given")
    assert "ulong halves" in after
    assert f"uint {result};" in after
    assert f"{result} = puts(line)" in after
    assert "the notebook edits missing, which is no variable here" in after


def test_an_edit_stays_with_its_variable_when_the_names_shift(gateway, request):
    binary = request.node.name
    (gateway.workspace / binary).write_bytes(build("passing.c", "x86-64", ["-O2"]).read_bytes() + b"edited")

    def result_of(callee):
        return re.search(rf"(\w+) = (\(.*\))?{callee}\(", code(gateway, binary, "main"))[1]

    before = result_of("scale_twice")
    retype = {"op": "prototype", "at": "scale_twice", "type": "float f(double x)"}
    annotate(gateway, binary, retype)
    assert result_of("scale_twice") != before
    gateway.text("native__history", binary=binary, action="undo")

    edit = {"op": "variable", "at": "main", "engine": "native"}
    annotate(gateway, binary, retype, edit | {"variable": before, "name": "scaled"})
    assert result_of("scale_twice") == "scaled"
    annotate(gateway, binary, edit | {"variable": "scaled", "remove": True})
    assert "scaled" not in code(gateway, binary, "main")
