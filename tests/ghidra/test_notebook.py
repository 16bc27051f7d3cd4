"""The notebook shows in Ghidra's output, and undo takes it out."""

import pytest

from ghidra.lab import RUNNING, File, Sample

ORDER = "struct order { int item; int count; struct order *next; };"


@pytest.fixture(scope="module")
def stripped(lab):
    return Sample(lab, strip=True).analysed()


def test_one_rename_shows_in_every_engine_at_one_address(lab):
    stripped = Sample(lab, strip=True)
    address = stripped.at("total")
    stripped.edit({"op": "rename", "at": address, "name": "add_up_orders"})
    for engine in ("native", "r2", "angr", "ghidra"):
        lab.require(engine)
        rows = stripped.items(f"{engine}__functions", filter="add_up_orders")
        assert [(row["address"], row["name"]) for row in rows] == [(address, "add_up_orders")], engine
    assert "add_up_orders(" in stripped.code("main")


def shown(sample):
    functions = [sample.at(name) for name in ("price", "total", "admit", "main")]
    return sample.text("decompile", at=functions) + sample.text("disassemble", at=functions)


EDITS = {
    "global": ([{"op": "rename", "at": "sold", "name": "卖出 total"}], ["卖出_total = "]),
    "comment": ([{"op": "comment", "at": "total", "text": "逐项求和"}], ["/* 逐项求和 */"]),
    "prototype": (
        [
            {"op": "types", "text": ORDER},
            {"op": "prototype", "at": "total", "text": "uint32_t f(struct order *o)"},
        ],
        ["uint32_t sub_", "o->count", "o = o->next"],
    ),
    "data": ([{"op": "data", "at": "sold", "type": "short[2]", "name": "halves"}], ["halves"]),
    "variables": (
        [
            {"op": "variable", "at": "total", "engine": "ghidra", "variable": "iVar2", "name": "sum"},
            {"op": "variable", "at": "admit", "engine": "ghidra", "variable": "param_1", "name": "word"},
            {"op": "variable", "at": "price", "engine": "ghidra", "variable": "param_2", "type": "int32_t"},
        ],
        ["sum = sum + ", "strcmp(word,", "int32_t param_2"],
    ),
    "undefine": ([{"op": "undefine", "at": "weigh"}], ["func_0x"]),
}


@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_shows_and_undo_leaves_no_trace(stripped, kind):
    edits, expected = EDITS[kind]
    before = shown(stripped)
    stripped.edit(*(edit | ({"at": stripped.at(edit["at"])} if "at" in edit else {}) for edit in edits))
    after = shown(stripped)
    stripped.undo()
    assert [text for text in expected if text in before or text not in after] == [], after
    assert "Note:" not in after
    assert shown(stripped) == before


def test_a_patch_shows_in_code_and_in_emulation(stripped):
    def admits():
        return stripped.json("emulate", at=stripped.at("admit"), args=[{"text": "no"}])

    before = shown(stripped)
    stripped.text("native__patch", at=stripped.at("admit"), op="return", value=7)
    assert "return 7;" in stripped.code("admit") and "sesame" not in stripped.code("admit")
    assert admits()["result"] == "0x7"
    stripped.undo()
    assert shown(stripped) == before
    assert admits()["detail"] == "puts"


def test_types_keep_their_layout_and_follow_a_change(stripped):
    header = """typedef enum { OFF, ON = 5 } mode; union word { int whole; char parts[4]; };
        typedef struct __attribute__((packed)) frame { char tag; unsigned low : 3, high : 9; union word word;
        mode mode; int (*hook)(struct frame *); %s char rest[]; } frame;"""
    stripped.edit({"op": "types", "text": header % ""})
    frame = stripped.text("types", name="/notebook/tags/frame")
    for part in ("(19 bytes)", "+0x1 uint low:3", "+0x1 uint high:9", "+0x3 word word", "+0x13 char[0] rest"):
        assert part in frame
    assert "ON = 5" in stripped.text("types", name="mode")
    stripped.edit({"op": "types", "text": header % "long more;"})
    assert "(27 bytes)" in stripped.text("types", name="/notebook/tags/frame")
    stripped.undo()
    stripped.undo()
    assert "no type" in stripped.error("types", name="frame")


def test_edits_show_before_the_analysis_ends_and_after(lab):
    sample = Sample(lab, strip=True)
    sample.edit(
        {"op": "types", "text": ORDER},
        {"op": "prototype", "at": sample.at("total"), "text": "int f(struct order *basket)"},
        {"op": "prototype", "at": "puts", "text": "void f(unsigned char *line)"},
        {"op": "rename", "at": sample.at("price"), "name": "cost"},
    )
    early = sample.text("decompile", at=[sample.at("total"), sample.at("admit")])
    late = sample.analysed().text("decompile", at=[sample.at("total"), sample.at("admit")])
    assert RUNNING in early and RUNNING not in late
    for code in (early, late):
        assert "cost(basket->item,basket->count)" in code and 'puts((uchar *)"go away")' in code


def test_undo_works_after_a_script_has_saved_on_top(lab):
    sample = Sample(lab).analysed()
    before = sample.code("total")
    sample.edit(
        {"op": "rename", "at": "total", "name": "add_up"},
        {"op": "comment", "at": "total", "text": "sums"},
        {"op": "prototype", "at": "total", "text": "long f(char *text)"},
        {"op": "data", "at": "sold", "type": "char[4]"},
    )
    code = """println(getFunctionAt(currentAddress).getName());
        getGlobalFunctions("spin").get(0).setName("whirl", SourceType.USER_DEFINED);"""
    assert sample.json("script", code=code, at="add_up") == {
        "output": "add_up\n",
        "changed": True,
        "notes": [],
    }
    sample.undo()
    assert sample.code("total") == before
    assert sample.names()[sample.symbols["spin"]] == "whirl"


def test_an_export_opens_in_ghidra_with_the_notebook_in_it(lab, stripped):
    total = stripped.at("total")
    stripped.edit(
        {"op": "rename", "at": total, "name": "add_up"},
        {"op": "bookmark", "at": total, "text": "look here"},
        {"op": "variable", "at": total, "engine": "ghidra", "variable": "iVar2", "name": "sum"},
    )
    assert stripped.json("export", path="out/for-gui")["path"] == "out/for-gui.gzf"
    assert "already exists" in stripped.error("export", path="out/for-gui.gzf")
    assert "outside the workspace" in stripped.error("export", path="../escape")
    stripped.undo()

    # The loader behind the GUI's File > Import File takes it.
    opened = File(lab, (lab.workspace / "out/for-gui.gzf").read_bytes())
    code = opened.text("decompile", at=total)
    assert "add_up(" in code and "sum = sum + " in code
    assert (
        opened.text("script", code="println(getBookmarks(currentAddress)[0].getComment());", at=total)
        == "look here"
    )


def test_what_only_ghidra_found_is_adopted_and_offered_to_angr(lab):
    sample = Sample(lab, strip=True).analysed()
    # The native engine takes what follows `_start` for padding, so only this script makes it a function.
    [start] = [row for row in sample.items("native__functions") if row["address"] == sample.at("_start")]
    hidden = hex(sample.symbols["_start"] + start["size"])
    code = 'disassemble(currentAddress); createFunction(currentAddress, "slide");'
    sample.text("script", code=code, at=hidden)
    lab.require("angr")
    assert hidden in [row["address"] for row in sample.items("angr__functions")]

    assert hidden in sample.json("adopt", dry_run=True)["functions"]
    assert sample.items("native__functions", filter="slide") == []
    sample.text("adopt")
    assert [row["address"] for row in sample.items("native__functions", filter="slide")] == [hidden]
    assert "nothing" in sample.text("adopt")
    sample.undo()
    assert sample.items("native__functions", filter="slide") == []


def test_an_edit_from_before_the_analysis_is_not_stored_with_it(lab):
    sample = Sample(lab, strip=True)
    sample.edit({"op": "prototype", "at": sample.at("admit"), "text": "_Noreturn void f(void)"})
    assert "does not return" in sample.analysed().code("main")
    sample.undo()
    assert "does not return" not in sample.code("main")
