"""32 clients on 20 binaries while backends and workers are killed, stopped and starved at random."""

import argparse
import statistics

from measure import duration, table, verdict

from harness import Gateway
from harness.soak import Soak
from programs.build import build

# Memory and descriptors count as flat up to this growth.
FLAT = 1.1


def growth(early: float, late: float) -> str:
    return f"{early:.3g} and {late:.3g}, flat: {verdict(late <= FLAT * early)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--without", nargs="*", default=[], help="backends to leave alone")
    given = parser.parse_args()
    with Gateway() as gateway:
        ready = [name for name, status in gateway.backends().items() if status["state"] == "ready"]
        engines = [name for name in ready if name not in given.without]
        soak = Soak(gateway, build("beacon.c", flags=["-O1"]), 20, engines, given.seed)
        outcome = soak.run(clients=32, seconds=given.seconds, interval=2, hangs=True)

    fifth = max(1, len(outcome.usage) // 5)
    early, late = outcome.usage[fifth : 2 * fifth], outcome.usage[-fifth:]
    memory = [statistics.median(size for size, _ in part) / 2**20 for part in (early, late)]
    descriptors = [statistics.median(count for _, count in part) for part in (early, late)]
    rows: list[list[object]] = [
        ["right answers", ", ".join(f"{count} {tool}" for tool, count in outcome.answers.most_common())],
        ["errors that named a fault", outcome.errors.total()],
        ["faults", ", ".join(f"{count} {fault}" for fault, count in outcome.faults.most_common())],
        ["acknowledged edits, all kept", sum(map(len, outcome.edits.values()))],
        ["slowest call", duration(outcome.slowest)],
        ["gateway's MB, second fifth and last", growth(*memory)],
        ["gateway's descriptors, the same", growth(*descriptors)],
    ]
    table([f"{given.seconds} s", ""], rows)
    table(["error", "times"], outcome.errors.most_common(15))


if __name__ == "__main__":
    main()
