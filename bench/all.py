"""Runs every benchmark, and sums up the targets. Exits with 1 if one is missed, and with 2 if a run fails."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from measure import MET, MISSED, table

ROOT = Path(__file__).resolve().parents[1]
# Each is given to Python.
RUNS = {
    "gateway": "bench/gateway.py",
    "native": "bench/native.py",
    "accuracy": "bench/accuracy.py --set held-out",
    "notebook": "bench/notebook.py",
    "diff": "bench/diff.py",
    "r2": "bench/r2.py",
    "angr_speed": "bench/angr_speed.py",
    "ghidra": "bench/ghidra.py",
    "decompiler": "bench/decompiler.py",
    "code mode": "-m pytest -q -n0 -s tests/codemode/test_tasks.py",
    "tools": "bench/tools.py",
    "soak": "bench/soak.py --seconds 240",
}


def verdicts(output: list[str]) -> Iterator[list[str]]:
    """The row, the column and the text of each table cell that ends in a verdict."""
    heading: list[str] = []
    for line in output:
        cells = (
            [cell.strip() for cell in line.strip().strip("|").split(" | ")] if line.startswith("|") else []
        )
        heading = heading or cells if cells else []
        for column, cell in zip(heading, cells, strict=False):
            if cell.endswith((f" {MET}", f" {MISSED}")) or cell in (MET, MISSED):
                yield [cells[0], column, cell]


def run(arguments: str) -> tuple[bool, list[str]]:
    """Whether it ran to its end, and what it printed meanwhile."""
    output = []
    command = [sys.executable, "-u", *arguments.split()]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            output.append(line)
    return process.returncode == 0, output


def main() -> int:
    runs, missed, any_failed = [], [], False
    for name, arguments in RUNS.items():
        print(f"\n## {name}\n", flush=True)
        start = time.monotonic()
        has_ended, output = run(arguments)
        found = list(verdicts(output))
        misses = [[name, *verdict] for verdict in found if verdict[-1].endswith(MISSED)]
        took = f"{time.monotonic() - start:.0f} s"
        runs.append(
            [name, took if has_ended else f"FAILED after {took}", len(found) - len(misses), len(misses)]
        )
        missed += misses
        any_failed |= not has_ended
    print("\n## Summary\n")
    table(["benchmark", "run", "targets met", "missed"], runs)
    if missed:
        table(["missed in", "row", "column", ""], missed)
    return 2 if any_failed else int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
