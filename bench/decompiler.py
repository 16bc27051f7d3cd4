"""The native decompiler beside the Ghidra backend: how much sooner it answers, and how alike."""

import argparse
import os
import random
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import duration, seconds, table, verdict

from harness import Gateway
from programs.build import build

BASH = Path("/usr/bin/bash")
# An ordinary function, and one of the largest.
FIRST_IN_BASH = ("parse_and_execute", "main")
SOONER, SHARE_OF_TIME, DECOMPILED, AGREEING = 100, 1 / 3, 0.995, 0.95
BATCH = 20

TOKEN = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    r"""|operator(?:\(\)|[ ._]?(?:new|delete)(?:\[\]|__)?|[^\w\s(]+)?|~?[\w.$@]+|\S""",
    re.DOTALL,
)
# What looks like a call and is none: C's keywords and the decompiler's own operators.
NOT_CALLS = re.compile(
    r"if|while|for|switch|return|sizeof|else|do|case|(CONCAT|SUB|ZEXT|SEXT|S?CARRY|SBORROW)\d+"
)
# Ghidra shows one with neither its name nor its arguments, so only its presence is compared.
SYSTEM_CALL = re.compile(r"sys_\w+|syscall|swi|CallSupervisor")


@dataclass(frozen=True)
class Said:
    """What one function's C says: each callee with a number of arguments, and the string literals."""

    calls: frozenset[tuple[str, int]]
    literals: frozenset[str]

    def names(self) -> set[str]:
        return {name for name, _ in self.calls}

    def covers(self, other: "Said") -> bool:
        """Whether it has all of the other's literals and calls, each with at least as many arguments."""
        fewest = {name: min(count for same, count in other.calls if same == name) for name in other.names()}
        return other.literals <= self.literals and all(
            any(same == name and count >= least for same, count in self.calls)
            for name, least in fewest.items()
        )


def plain_name(name: str) -> str:
    """The same for both engines, which spell made-up names, thunks, strings and operators differently."""
    name = re.sub(r"^(thunk_|j_|basic_)", "", name)
    if SYSTEM_CALL.fullmatch(name):
        return "syscall"
    if made_up := re.fullmatch(r"(?:FUN_|sub_|func_0x)0*([0-9a-f]+)", name):
        return made_up[1]
    return (
        "operator"
        if name.startswith("operator")
        else re.sub(r"@.*|\W", "", name.replace(".", "_")).strip("_")
    )


def callee(token: str) -> str | None:
    return plain_name(token) if re.match(r"~?[A-Za-z_.]", token) and not NOT_CALLS.fullmatch(token) else None


def calls_in(tokens: list[str]) -> Iterator[tuple[str, int]]:
    open_calls: list[tuple[str | None, int, int]] = []
    for at, token in enumerate(tokens):
        if token == "(":
            open_calls.append((callee(tokens[at - 1]), at, 1))
        elif token == "," and open_calls:
            name, start, count = open_calls.pop()
            open_calls.append((name, start, count + 1))
        elif token == ")" and open_calls:
            name, start, count = open_calls.pop()
            # `undefined1 (*pointer) [16]` declares, and calls nothing.
            if name and tokens[at + 1] not in "[(":
                yield name, 0 if at == start + 1 or name == "syscall" else count


def without_templates(code: str) -> str:
    """A comparison has a space before it, and a template's arguments do not."""
    code = re.sub(r"\{lambda\([^{}]*\)#\d+\}", "lambda", code)
    while (shorter := re.sub(r"(?<=\w)(?<!operator)<(?![<=])[^<>;]*>", "", code)) != code:
        code = shorter
    return code


def read(code: str) -> Said:
    literals = frozenset(token for token in TOKEN.findall(code) if token.startswith('"'))
    bare = TOKEN.sub(
        lambda found: "0" if found[0][0] in "\"'" else "" if found[0][:2] in ("/*", "//") else found[0], code
    )
    tokens = TOKEN.findall("{" + without_templates(bare).partition("{")[2])
    return Said(frozenset(calls_in(tokens)), literals)


def decompile(gateway: Gateway, engine: str, binary: str, addresses: list[str]) -> dict[str, str]:
    """The functions that decompile, by address. It keeps every core busy."""

    def batch(start: int) -> list[dict[str, str]]:
        try:
            answer = gateway.json(f"{engine}__decompile", binary=binary, at=addresses[start : start + BATCH])
        except AssertionError:
            # The call fails if all of its functions do.
            return []
        return list(answer["functions"])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        batches = pool.map(batch, range(0, len(addresses), BATCH))
        return {
            found["address"]: found["code"] for batch in batches for found in batch if "error" not in found
        }


def difference(ours: Said, theirs: Said) -> str | None:
    if ours.names() != theirs.names():
        return "names"
    if ours.literals != theirs.literals:
        return "literals"
    return "argument counts" if ours.calls != theirs.calls else None


def first_answer(function: str) -> float:
    """From a gateway that has never decompiled anything."""
    with Gateway() as gateway:
        gateway.require("native")
        return seconds(partial(gateway.text, "native__decompile", binary=gateway.add(BASH), at=function))


def compare(gateway: Gateway, path: Path, options: argparse.Namespace) -> tuple[list[str], list[list[str]]]:
    """One row about agreement, and rows about speed."""
    binary = gateway.add(path, f"{len(list(gateway.workspace.iterdir()))}-{path.name}")
    first = seconds(partial(gateway.text, "native__decompile", binary=binary, at="entry"))
    rows = gateway.items("native__functions", binary=binary)
    addresses = [row["address"] for row in rows if not {"thunk", "import"} & {*row.get("flags", [])}]
    sample = sorted(random.Random(1).sample(addresses, min(options.sample or len(addresses), len(addresses))))
    ours: dict[str, str] = {}
    theirs: dict[str, str] = {}
    native_time = first + seconds(lambda: ours.update(decompile(gateway, "native", binary, sample)))
    analysis = seconds(partial(gateway.text, "ghidra__import", binary=binary, wait=True))
    known = {row["address"] for row in gateway.items("ghidra__functions", binary=binary)}
    shared = [address for address in sample if address in known]
    ghidra_time = analysis + seconds(lambda: theirs.update(decompile(gateway, "ghidra", binary, shared)))

    both = sorted(ours.keys() & theirs.keys())
    said = [(read(ours[address]), read(theirs[address])) for address in both]
    differences = [difference(*pair) for pair in said]
    for address, kind in zip(both, differences, strict=True):
        if options.keep and kind:
            (options.keep / f"{binary}-{address}.c").write_text(
                f"// {kind}\n{ours[address]}\n\n{theirs[address]}\n"
            )
    decompiled, agreeing = len(ours) / len(sample), differences.count(None) / len(both)
    agreement = [
        f"{path.name}, {len(sample)} functions",
        f"{decompiled:.1%} {verdict(decompiled >= DECOMPILED)}",
    ]
    agreement += [str(len(both)), f"{agreeing:.1%} {verdict(agreeing >= AGREEING)}"]
    agreement += [str(differences.count(kind)) for kind in ("names", "literals", "argument counts")]
    agreement += [f"{sum(ours.covers(theirs) for ours, theirs in said) / len(both):.1%}"]
    if path != BASH or options.sample:
        return agreement, []
    speed = []
    for name in FIRST_IN_BASH:
        wait = first_answer(name)
        sooner = analysis / wait
        target = f"{SOONER}x {verdict(sooner >= SOONER)}"
        speed.append([f"first: {name}", duration(wait), duration(analysis), f"{sooner:.0f}x sooner", target])
    share = native_time / ghidra_time
    times = [duration(native_time), duration(ghidra_time), f"{share:.2f} of the time"]
    return agreement, [*speed, ["all functions", *times, f"1/3 {verdict(share < SHARE_OF_TIME)}"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "programs", nargs="*", type=Path, help="default: bash, a C++ program, a PE and an AArch64 program"
    )
    parser.add_argument(
        "--sample", type=int, help="functions of each program; speed is measured only on all of bash"
    )
    parser.add_argument(
        "--keep", type=Path, help="an existing folder for both versions of each function that differs"
    )
    options = parser.parse_args()
    programs = options.programs or [
        BASH,
        build("inventory.cpp", "x86-64", ["-O2"]),
        build("ledger.c", "mingw64", ["-O2"], strip=True),
        build("routines.c", "aarch64", ["-O2", "-static"], strip=True),
    ]
    with Gateway() as gateway:
        gateway.require("native")
        gateway.require("ghidra")
        # Compiling the Ghidra backend's worker is no part of Ghidra's time.
        gateway.text("ghidra__decompile", binary=gateway.add(Path("/usr/bin/true")), at="entry")
        gateway.text("ghidra__import", binary="true", wait=True)
        results = [compare(gateway, path, options) for path in programs]
    if speed := [row for _, rows in results for row in rows]:
        table(["never-seen bash", "native", "Ghidra, with import and analysis", "ratio", "target"], speed)
    heading = [
        "program",
        "decompile (99.5%)",
        "in both",
        "agree (95%)",
        "differ in names",
        "literals",
        "argument counts",
        "native says at least as much",
    ]
    table(heading, [row for row, _ in results])


if __name__ == "__main__":
    main()
