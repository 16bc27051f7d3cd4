"""The names that a stripped C++ program's type information gives."""

from harness.tools import FileTools
from programs.build import build, symbols


def test_tables_and_methods_are_shown_and_accepted_by_name(gateway):
    truth = symbols(build("classes.cpp", flags=["-O0"]))
    zoo = FileTools(gateway, "native", gateway.add(build("classes.cpp", flags=["-O0"], strip=True), "zoo"))
    method = zoo.json("decompile", at="Duck::virtual_0x8")["functions"][0]
    assert int(method["address"], 16) == truth["_ZN4Duck5noiseEv"]
    slots = zoo.text("read", at="Duck::vtable", format="pointer", count=3)
    assert all(
        name in slots for name in ("zoo::Bird::virtual_0x0", "Duck::virtual_0x8", "zoo::Bird::virtual_0x10")
    )
    assert "&Duck::vtable" in zoo.text("decompile", at=truth["_ZN4DuckC1Ev"])
    rows = zoo.items("symbols", filter="_ZTV4Duck")
    assert [(int(row["address"], 16), row["source"]) for row in rows] == [(truth["_ZTV4Duck"], "rtti")]
