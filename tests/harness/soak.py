"""Many clients on many binaries while backends and workers are killed, stopped and starved."""

import contextlib
import hashlib
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import psutil

from .client import LEGACY, MODERN, Client, Json, text_of
from .gateway import Gateway, is_alive, wait_until

MARKER = b"self-remove"
RECOVERY_SECONDS = 180
# The right answer when a fault hit the command or the traced program itself.
STRUCK = re.compile(r"\[exit code 137]|\[timed out|killed by SIGKILL]|killed at the timeout]")


@dataclass
class Sample:
    """Each has a string and a hash of its own, by which an answer to another call would show."""

    name: str
    marker: str
    sha256: str


@dataclass
class Outcome:
    answers: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    # By binary: the titles of the notes whose writing was acknowledged.
    edits: dict[str, set[str]] = field(default_factory=dict)
    # The gateway's resident bytes and descriptors, once a second.
    usage: list[tuple[int, int]] = field(default_factory=list)
    slowest: float = 0


class Soak:
    """`program` holds MARKER. Every requirement but flat usage is asserted here."""

    def __init__(
        self, gateway: Gateway, program: Path, binaries: int, engines: Sequence[str], seed: int
    ) -> None:
        self.gateway, self.engines, self.seed = gateway, engines, seed
        self.samples = []
        for number in range(binaries):
            marker = f"marker-{number:04}"
            content = program.read_bytes().replace(MARKER, marker.encode())
            (gateway.workspace / f"b{number}").write_bytes(content)
            self.samples.append(Sample(f"b{number}", marker, hashlib.sha256(content).hexdigest()))
        self.outcome = Outcome(edits={sample.name: set() for sample in self.samples})
        self.over = threading.Event()
        self.seen: set[psutil.Process] = set()

    def questions(self, sample: Sample, token: str) -> list[tuple[int, str, Json, str]]:
        """Each call's weight, its arguments, and what a right answer holds."""
        binary: Json = {"binary": sample.name}
        note = {"op": "note", "name": token, "text": token}
        calls: list[tuple[int, str, Json, str]] = [
            (20, "native__strings", binary | {"filter": "^marker"}, sample.marker),
            (20, "native__triage", binary, sample.sha256),
            (20, "native__annotate", binary | {"edits": [note]}, token),
            (5, "native__decompile", binary | {"at": "phone_home"}, "gate.php"),
            (10, "shell__exec", {"command": f"echo {token}"}, token),
            (5, "r2__disassemble", binary | {"at": "phone_home"}, "gate.php"),
            (1, "debug__trace", binary | {"at": "puts"}, "hello"),
            (1, "frida__start", binary | {"hook": "puts", "script": f"'{token}'"}, token),
            (
                2,
                "gateway__execute",
                {"code": f"tools.native__triage({{binary: '{sample.name}'}})"},
                sample.sha256,
            ),
            (1, "ghidra__strings", binary | {"filter": "^marker"}, sample.marker),
            (1, "angr__cfg", binary | {"at": "dispatch"}, "0x"),
        ]
        # A cold start of these takes seconds, so they share two binaries.
        slow = ("ghidra", "angr") if sample not in self.samples[:2] else ()
        return [
            call
            for call in calls
            if (engine := call[1].split("__")[0]) in (*self.engines, "gateway") and engine not in slow
        ]

    def ask(self, number: int) -> None:
        seeded = random.Random(f"{self.seed} {number}")
        client: Client = self.gateway.client(LEGACY if number % 4 == 0 else MODERN)
        while not self.over.is_set():
            sample, token = seeded.choice(self.samples), f"t{seeded.getrandbits(64):x}"
            calls = self.questions(sample, token)
            [(_, tool, arguments, expected)] = seeded.choices(calls, [call[0] for call in calls])
            started = time.monotonic()
            result = client.call(tool, **arguments)
            self.outcome.slowest = max(self.outcome.slowest, time.monotonic() - started)
            if result.get("isError") or STRUCK.search(text_of(result)):
                assert "hit a bug" not in text_of(result), text_of(result)
                self.outcome.errors[f"{tool}: {text_of(result)[:60]}"] += 1
                self.over.wait(0.05)
                continue
            assert expected in text_of(result), f"{tool} {arguments} got: {text_of(result)}"
            self.outcome.answers[tool] += 1
            if tool == "native__annotate":
                self.outcome.edits[sample.name].add(token)

    def starve(self, victim: psutil.Process) -> None:
        for _ in range(10):
            victim.suspend()
            time.sleep(0.09)
            victim.resume()
            time.sleep(0.01)

    def disturb(self, interval: float, hangs: bool) -> None:
        seeded = random.Random(self.seed)
        faults: dict[str, Callable[[psutil.Process], None]] = {
            "kill": psutil.Process.kill,
            "starve": self.starve,
        }
        if hangs:
            faults["stop"] = psutil.Process.suspend
        while not self.over.wait(seeded.uniform(0, 2 * interval)):
            family = self.gateway.descendants()
            self.seen.update(family)
            # A short run may draw too few faults to meet the rare kind by chance.
            untried = [name for name in faults if not self.outcome.faults[name]]
            [fault] = untried[:1] or seeded.choices(list(faults), [4, 4, 1][: len(faults)])
            with contextlib.suppress(psutil.NoSuchProcess):
                faults[fault](seeded.choice(family))
                self.outcome.faults[fault] += 1

    def check_recovery(self) -> None:
        """Errors are right during a fault, so only this shows an engine that never came back."""
        for _, tool, arguments, expected in self.questions(self.samples[0], "recovered"):
            wait_until(partial(self.is_answered, tool, arguments, expected), RECOVERY_SECONDS)

    def is_answered(self, tool: str, arguments: Json, expected: str) -> bool:
        result = self.gateway.call(tool, **arguments)
        return not result.get("isError") and expected in text_of(result)

    def run(self, clients: int, seconds: int, interval: float, hangs: bool) -> Outcome:
        process = psutil.Process(self.gateway.process.pid)
        with ThreadPoolExecutor(clients + 1) as pool:
            work = [pool.submit(self.ask, number) for number in range(clients)]
            work.append(pool.submit(self.disturb, interval, hangs))
            try:
                while len(self.outcome.usage) < seconds and not any(part.done() for part in work):
                    time.sleep(1)
                    self.outcome.usage.append((process.memory_info().rss, process.num_fds()))
            finally:
                self.over.set()
            for part in work:
                part.result()
        assert self.gateway.process.poll() is None
        self.check_recovery()

        self.gateway.restart()
        wait_until(lambda: not any(map(is_alive, self.seen)))
        for binary, titles in self.outcome.edits.items():
            stored = {
                row["title"]
                for row in self.gateway.items("native__annotations", binary=binary, limit=100_000)
            }
            assert titles <= stored, f"{binary} lost {titles - stored}"
        return self.outcome
