"""How soon Ghidra answers: through regate, and after its own headless import and analysis."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import GHIDRA, duration, ghidra_java, median_seconds, seconds, table, verdict

from harness import Gateway, wait_until

BASH = Path("/usr/bin/bash")
SMALL = Path("/usr/bin/true")
TARGET = 5


def headless_analysis(java: str) -> None:
    """What support/analyzeHeadless runs, without its search for a JDK."""
    with tempfile.TemporaryDirectory() as home:
        options = ["-Djava.system.class.loader=ghidra.GhidraClassLoader", "-Djava.awt.headless=true"]
        options += ["-Xshare:off", "-Xmx2G", "-XX:ParallelGCThreads=2", "-XX:CICompilerCount=2"]
        options += [f"-D{name}={home}" for name in ("user.home", "java.io.tmpdir", "application.cachedir")]
        launcher = ["-cp", f"{GHIDRA}/Ghidra/Framework/Utility/lib/Utility.jar", "ghidra.Ghidra"]
        work = ["ghidra.app.util.headless.AnalyzeHeadless", home, "project", "-import", str(BASH)]
        ran = subprocess.run([java, *options, *launcher, *work], capture_output=True, text=True, check=True)
        assert "Analysis succeeded" in ran.stdout, ran.stdout


def main() -> None:
    if not GHIDRA.is_dir():
        sys.exit("Ghidra is not installed: set GHIDRA_INSTALL_DIR.")
    with Gateway() as gateway:
        gateway.require("ghidra")
        bash, small = gateway.add(BASH), gateway.add(SMALL)

        def decompile(binary: str, at: str) -> str:
            return gateway.text("ghidra__decompile", binary=binary, at=at)

        def forget_bash() -> None:
            gateway.text("ghidra__programs", delete=bash)

        first = partial(decompile, bash, "parse_and_execute")
        first_ever = seconds(first)
        java = ghidra_java(gateway)
        forget_bash()
        gateway.restart()
        cold = seconds(first)
        forget_bash()

        functions = gateway.items("ghidra__functions", binary=small)
        addresses = iter([row["address"] for row in functions if row["size"] > 30])
        decompile(small, next(addresses))
        idle = median_seconds(lambda: decompile(small, next(addresses)))
        warm = seconds(first)
        wait_until(lambda: '"import"' not in gateway.text("ghidra__programs"), 60)
        busy = median_seconds(lambda: decompile(small, next(addresses)))
        assert "analyzing" in gateway.text("ghidra__programs")
        gateway.text("ghidra__import", binary=bash, wait=True)
        gateway.restart()
        reopened = seconds(first)

    full = seconds(partial(headless_analysis, java))
    cases = [
        ("first use of regate: compiles the worker, starts the JVM", first_ever),
        ("never seen, starts the JVM", cold),
        ("never seen, JVM running", warm),
        ("analysed before a restart, starts the JVM", reopened),
    ]
    table(
        ["first decompilation in bash", "time", "sooner", f"target {TARGET}x"],
        [("Ghidra's headless import and analysis", duration(full), "", "")]
        + [
            (name, duration(time), f"{full / time:.1f}x", verdict(full / time >= TARGET))
            for name, time in cases
        ],
    )
    table(
        ["a function not decompiled before", "median"],
        [("idle JVM", duration(idle)), ("while bash is analysed", duration(busy))],
    )


if __name__ == "__main__":
    main()
