"""The short, seeded form of bench/soak.py."""

import statistics

from harness.soak import Soak
from programs.build import build

ENGINES = ["native", "shell", "r2", "debug", "frida"]
# So that a stopped process is given up on within the test's time.
IMPATIENT = "".join(f"[backends.{name}]\nhang_seconds = 2\ntimeout_seconds = 5\n" for name in ENGINES)


def test_a_short_storm_loses_nothing_and_leaves_nothing(start_gateway):
    gateway = start_gateway(IMPATIENT + "[scripts]\ntimeout_seconds = 5")
    soak = Soak(gateway, build("beacon.c", flags=["-O1"]), 20, ENGINES, seed=1)
    outcome = soak.run(clients=32, seconds=20, interval=0.3, hangs=True)
    assert outcome.faults.keys() == {"kill", "stop", "starve"}
    assert all(outcome.answers[tool] for tool in ("native__annotate", "shell__exec"))
    early, late = outcome.usage[5:10], outcome.usage[-5:]
    assert statistics.median(size for size, _ in late) <= 1.5 * max(size for size, _ in early)
    assert max(count for _, count in late) <= max(count for _, count in early) + 32
