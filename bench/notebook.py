"""How much a large notebook slows queries: `python bench/notebook.py [BINARY]`."""

import statistics
import sys
from collections.abc import Callable
from functools import partial
from itertools import count, islice
from pathlib import Path

from measure import seconds, table, verdict

from harness import Gateway
from harness.client import Json

ANNOTATIONS = 50_000
BATCH = 10_000
REPEATS = 60
RESTARTS = 9
TARGET = 2


def annotate(gateway: Gateway, binary: str, functions: list[Json]) -> None:
    """A name and a tag for every function, and comments on instructions for the rest."""
    edits: list[Json] = []
    for function in functions:
        at = function["address"]
        edits += [{"op": "rename", "at": at, "name": f"named_{at}"}, {"op": "tag", "at": at, "name": "seen"}]
    listings = (gateway.items("native__disassemble", binary=binary, at=f["address"]) for f in functions)
    rows = (row for listing in listings for row in listing)
    for row in islice(rows, ANNOTATIONS - len(edits)):
        edits.append({"op": "comment", "at": row["address"], "text": f"a remark on {row['address']}"})
    for start in range(0, len(edits), BATCH):
        gateway.json("native__annotate", binary=binary, edits=edits[start : start + BATCH])
    assert gateway.json("native__annotations", binary=binary, limit=0)["total"] == ANNOTATIONS


def compare(work: Callable[[str], object], repeats: int, before: Callable[[], None]) -> list[str]:
    """The two copies take turns, so that noise falls on both."""
    pairs = []
    for _ in range(repeats):
        before()
        pairs.append([seconds(partial(work, binary)) * 1000 for binary in ("plain", "annotated")])
    plain, annotated = (statistics.median(times) for times in zip(*pairs, strict=True))
    ratio = annotated / plain
    return [f"{plain:.2f}", f"{annotated:.2f}", f"{ratio:.2f} {verdict(ratio <= TARGET)}"]


def main() -> None:
    source = Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/bin/bash")
    with Gateway() as gateway:
        for name in ("plain", "annotated"):
            (gateway.workspace / name).write_bytes(source.read_bytes() + name.encode())
        functions = gateway.items("native__functions", binary="annotated", limit=100_000)
        annotate(gateway, "annotated", functions)
        # A mid-sized function, each of whose instructions has a comment.
        at = next(function["address"] for function in functions if 400 < function["size"] < 800)
        numbers = count()

        def query(tool: str, **arguments: object) -> Callable[[str], object]:
            return lambda binary: gateway.text(f"native__{tool}", binary=binary, **arguments)

        def edit_and_list(binary: str) -> None:
            query("annotate", edits=[{"op": "comment", "at": at, "text": str(next(numbers))}])(binary)
            query("functions")(binary)

        works = {
            "functions": query("functions"),
            "functions, filtered": query("functions", filter="no_such_name"),
            "function": query("function", at=at),
            "disassemble": query("disassemble", at=at),
            "xrefs": query("xrefs", at="strlen"),
            "strings": query("strings"),
            "callgraph": query("callgraph", at=at),
            "read": query("read", at=at),
            "triage": query("triage"),
            "one edit, then functions": edit_and_list,
        }
        rows = [[title, *compare(work, REPEATS, lambda: None)] for title, work in works.items()]
        restarted = compare(query("functions"), RESTARTS, gateway.restart)
    rows.append(["functions, first call after a restart", *restarted])
    table(
        [f"{source.name}, median ms", "no annotations", f"{ANNOTATIONS:,}", f"ratio (at most {TARGET})"], rows
    )


if __name__ == "__main__":
    main()
