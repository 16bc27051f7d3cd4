"""How many functions `native__diff` pairs rightly between two stripped builds, and how fast beside radiff2.

Give pairs of files that still have their symbols: OLD NEW [OLD NEW ...]. By default it takes two releases of
Lua from conda-forge.
"""

import argparse
import subprocess
from collections import Counter
from functools import partial
from pathlib import Path

from measure import duration, run_radare2, seconds, table, verdict

from harness import CACHE, Gateway

RIGHT, SOONER = 0.97, 10


def functions(path: Path) -> dict[str, int]:
    """Those whose name is theirs alone."""
    listing = subprocess.run(["llvm-nm", path], capture_output=True, text=True, check=True).stdout
    rows = [row for row in map(str.split, listing.splitlines()) if len(row) == 3 and row[1] in "tT"]
    counts = Counter(name for _, _, name in rows)
    return {name: int(address, 16) for address, _, name in rows if counts[name] == 1}


def compare(old: Path, new: Path, with_radiff: bool, explain: bool) -> list[object]:
    with Gateway() as gateway:
        for name, path in (("old", old), ("new", new)):
            subprocess.run(["llvm-objcopy", "--strip-all", path, gateway.workspace / name], check=True)
        ours = seconds(partial(gateway.text, "native__diff", binary="new", old="old"))
        rows = gateway.items("native__diff", binary="new", old="old", show=["changed", "identical"])
        radiff = partial(run_radare2, "radiff2", "-AC", gateway.workspace / "old", gateway.workspace / "new")
        theirs = seconds(radiff) if with_radiff else None
    paired = {int(row["old"]["address"], 16): int(row["new"]["address"], 16) for row in rows}
    before, after = functions(old), functions(new)
    common = before.keys() & after.keys()
    wrong = sorted(name for name in common if paired.get(before[name]) != after[name])
    # A library's exported names survive stripping, and give their pairs away.
    exported = subprocess.run(
        ["llvm-nm", "-Dj", old], capture_output=True, text=True, check=True
    ).stdout.split()
    hidden = common - {name.split("@")[0] for name in exported}
    if explain:
        names = {address: name for name, address in after.items()}
        print(*(f"{name} -> {names.get(paired.get(before[name], 0))}" for name in wrong), sep="\n")
    right = 1 - len(wrong) / len(common)
    return [
        f"{old.name}, {old.stat().st_size >> 10} KB",
        len(common),
        sum(row["status"] == "changed" for row in rows),
        f"{right:.1%} {verdict(right >= RIGHT)}",
        f"{1 - len(hidden.intersection(wrong)) / len(hidden):.1%} of {len(hidden)}",
        duration(ours),
        f"{duration(theirs)} ({theirs / ours:.0f}x) {verdict(theirs >= SOONER * ours)}"
        if theirs
        else "not run",
    ]


def lua(version: str) -> Path:
    prefix = CACHE / f"lua-{version}"
    if not prefix.exists():
        create = ["micromamba", "create", "--quiet", "--yes", "--no-deps", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", prefix, f"lua={version}"], check=True)
    return prefix / "lib" / "liblua.so"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--no-radiff", action="store_true")
    parser.add_argument(
        "--explain", action="store_true", help="list the functions that are not paired rightly"
    )
    given = parser.parse_args()
    files = given.files or [lua("5.4.6"), lua("5.4.8")]
    pairs = zip(files[::2], files[1::2], strict=True)
    rows = [compare(old, new, not given.no_radiff, given.explain) for old, new in pairs]
    scores = [f"right ({RIGHT:.0%})", "of those without a name"]
    table(["program", "in both", "changed", *scores, "cold", f"radiff2 -AC ({SOONER}x)"], rows)


if __name__ == "__main__":
    main()
