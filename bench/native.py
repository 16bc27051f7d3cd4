"""The native engine through the gateway: cold and warm, on a small and a large file, beside radare2."""

import argparse
import re
import statistics
from functools import partial
from pathlib import Path

from measure import LARGE_LIBRARY, duration, median_seconds, run_radare2, seconds, table, verdict

from harness import Gateway

MB = 1 << 20


def peak_memory(gateway: Gateway) -> int:
    status = Path(f"/proc/{gateway.pid('native')}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024


def cold_start(path: Path, rounds: int) -> tuple[float, int, int]:
    """A new gateway's first answer, which needs the whole analysis; then bytes of code, and of memory."""
    times = []
    for _ in range(rounds):
        with Gateway() as gateway:
            binary = gateway.add(path)
            times.append(seconds(partial(gateway.text, "native__functions", binary=binary)))
            memory = peak_memory(gateway)
            sections = gateway.items("native__sections", binary=binary)
    return statistics.median(times), sum(row["size"] for row in sections if "x" in row["permissions"]), memory


def warm_query(path: Path) -> float:
    with Gateway() as gateway:
        return median_seconds(partial(gateway.text, "native__functions", binary=gateway.add(path)), 21)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("small", nargs="?", type=Path, default=Path("/usr/bin/bash"))
    parser.add_argument("large", nargs="?", type=Path, default=LARGE_LIBRARY)
    parser.add_argument("--no-radare2", action="store_true")
    given = parser.parse_args()
    small, large = given.small, given.large

    (small_time, small_code, _), (large_time, large_code, memory) = cold_start(small, 7), cold_start(large, 3)
    warm_time = warm_query(small)
    growth = (large_time / large_code) / (small_time / small_code)
    footprint, warm = memory / large.stat().st_size, small_time / warm_time
    rows = [
        [
            f"{large.name} ({large.stat().st_size // MB} MB), for each MB of code",
            f"{duration(large_time)} for {large_code // MB} MB",
            f"{growth:.2f}x {small.name}'s",
            f"at most 2x: {verdict(growth <= 2)}",
        ],
        [
            "its peak memory",
            f"{memory // MB} MB",
            f"{footprint:.1f}x the file",
            f"under 8x: {verdict(footprint < 8)}",
        ],
        [
            "warm `functions`",
            duration(warm_time),
            f"1/{warm:.0f} of cold",
            f"1/20: {verdict(warm > 20)}",
        ],
    ]
    if not given.no_radare2:
        peer = seconds(partial(run_radare2, "r2", "-N", "-q", "-c", "aaa", small))
        ratio = f"{peer / small_time:.0f}x `aaa` ({duration(peer)})"
        rows.insert(
            0,
            [
                f"{small.name}, cold",
                duration(small_time),
                ratio,
                f"100x: {verdict(peer >= 100 * small_time)}",
            ],
        )
    table(["analysis", "measured", "ratio", "target"], rows)


if __name__ == "__main__":
    main()
