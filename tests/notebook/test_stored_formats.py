"""What the first version stored must open in every later one."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

STORED = Path(__file__).parent / "format-1"
EXPORT = json.loads((STORED / "export.json").read_text())
ROM = bytes.fromhex("554889e585ff7405b8010000005dc3").ljust(256, b"\0")


@pytest.mark.parametrize("source", ["notebook", "export"])
def test_format_1_opens_and_means_the_same(start_gateway, source):
    gateway = start_gateway()

    def call(tool, **arguments):
        return gateway.json(f"native__{tool}", binary="rom", **arguments)

    (gateway.workspace / "rom").write_bytes(ROM)
    if source == "export":
        call("annotate", edits=[{"op": "import", "file": gateway.add(STORED / "export.json", "old.json")}])
    else:
        with closing(sqlite3.connect(gateway.state / "notebooks" / f"{EXPORT['sha256']}.sqlite")) as file:
            file.executescript((STORED / "notebook.sql").read_text())

    exported = gateway.workspace / call("export", format="notebook")["path"]
    assert json.loads(exported.read_text())["entries"] == EXPORT["entries"]
    sizes = {row["name"]: row["size"] for row in call("types")["items"]}
    assert (sizes["struct item"], sizes["table_t"], sizes["enum mode"]) == (14, 48, 1)
    assert call("disassemble", at="check+6", count=1)["items"][0]["text"] == "nop"

    if source == "notebook":
        assert "undone" in json.dumps(call("history", action="redo"))
        call("history", action="rollback", name="clean")
        assert call("disassemble", at="check+6", count=1)["items"][0]["text"].startswith("je")
