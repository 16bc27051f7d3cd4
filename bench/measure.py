"""What the benchmarks share. Importing it puts the test harness on the path."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from harness import CACHE, Gateway

MET, MISSED = "met", "MISSED"
LARGE_LIBRARY = min(Path("/usr/lib").glob("*/libLLVM-*.so.1"))
GHIDRA = Path(os.environ.get("GHIDRA_INSTALL_DIR") or CACHE / "ghidra")
# radare2's programs come from PATH, or from where scripts/install-radare2 put them.
WITH_RADARE2 = os.environ | {"PATH": f"{os.environ['PATH']}:{CACHE / 'radare2' / 'bin'}"}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], rounds: int = 5) -> float:
    return statistics.median(seconds(work) for _ in range(rounds))


def duration(value: float) -> str:
    return f"{value:.1f} s" if value >= 1 else f"{value * 1000:.{0 if value >= 0.02 else 2}f} ms"


def run_radare2(*command: str | Path) -> str:
    return subprocess.run(command, env=WITH_RADARE2, capture_output=True, text=True, check=True).stdout


def ghidra_java(gateway: Gateway) -> str:
    """The Java that its Ghidra is running on."""
    return gateway.processes("java", "ghidra")[0].exe()


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def verdict(is_met: bool) -> str:
    """End a table's cell with it, and all.py counts it as a target."""
    return MET if is_met else MISSED
