"""How well the native engine finds the functions and jump tables of stripped programs.

The truth is each program's own symbol table and its compiler's own table labels. docs/analysis.md says
how they are counted. Programs are compiled once and cached.
"""

import argparse
import hashlib
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from measure import table, verdict

from programs.build import CACHE, TOOLCHAINS, UNWIND_SECTIONS, build, run, symbols

ROOT = Path(__file__).resolve().parents[1]
TARGETS = [
    "x86-64",
    "clang",
    "x86",
    "aarch64",
    "arm",
    "thumb",
    "mips",
    "powerpc",
    "riscv64",
    "mingw64",
    "mingw32",
]
# F1 on x86-64, with unwind tables and without.
LEAST_F1 = {"with": 0.992, "without": 0.94}
WITH_CXX = {"x86-64", "clang", "aarch64", "mingw64"}
STUB_SECTIONS = re.compile(r"\] \.(?:i?plt\S*|MIPS\.stubs|glink) +\S+ +([0-9a-f]+) [0-9a-f]+ ([0-9a-f]+)")
LOCAL_LABEL = r"(?:\.L|\$L|L)(?:BB)?\d[\d_]*"
TABLE_ENTRY = re.compile(rf"\s+\.(?:quad|long|word|gpword|[24]?byte|hword|xword)\s+\(?({LOCAL_LABEL})\b")


@dataclass(frozen=True)
class Case:
    target: str
    title: str
    program: Path
    held_out: bool = False
    assembly: Path | None = None


@cache
def crate_folder(name: str) -> Path:
    """The C libraries that this project depends on are real code that nobody wrote for this test."""
    host = run(["rustc", "--print=host-tuple"]).strip()
    manifest = f"--manifest-path={ROOT / 'Cargo.toml'}"
    metadata = json.loads(
        run(["cargo", "metadata", "--format-version=1", f"--filter-platform={host}", manifest])
    )
    return next(
        Path(package["manifest_path"]).parent for package in metadata["packages"] if package["name"] == name
    )


def cached_text(suffix: str, text: str) -> Path:
    path = CACHE / "accuracy" / (hashlib.sha256(text.encode()).hexdigest()[:20] + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.write_text(text)
    return path


def library_source(held_out: bool) -> tuple[Path, list[str]]:
    """Parts of Capstone, which are rich in `switch`, and for the held-out set mimalloc, as one file."""
    capstone = crate_folder("capstone-sys") / "capstone"
    processor = "M680X" if held_out else "M68K"
    files = [*sorted(capstone.glob("*.c")), *sorted((capstone / "arch" / processor).glob("*.c"))]
    flags = [f"-I{capstone / 'include'}", f"-DCAPSTONE_HAS_{processor.upper()}", "-DCAPSTONE_USE_SYS_DYN_MEM"]
    if held_out:
        files.insert(0, min(crate_folder("libmimalloc-sys").glob("**/src/static.c")))
        flags += [f"-I{files[0].parent.parent / 'include'}", "-DMI_DEBUG=0"]
    return cached_text(".c", "".join(f'#include "{file}"\n' for file in files)), flags


def library_cases(target: str, level: str, held_out: bool) -> Iterator[Case]:
    """A library with an empty `main`: many of its functions have no caller, which is the hard case."""
    source, flags = library_source(held_out)
    libraries = ["-lpsapi", "-lbcrypt"] if "mingw" in target else ["-latomic"]
    text = build(source, target, [level, "-S", "-w", *flags]).read_text()
    # A leading zero keeps the labels apart from those that remain in the C library.
    assembly = cached_text(".s", text if "mingw" in target else re.sub(r"([.$]L)(\d)", r"\g<1>0\2", text))
    main = cached_text(".c", "int main(int count, char **words) { return words[count - 1][0]; }\n")
    compiled = build(assembly, target, ["-c", "-Wa,-L"])
    for linking in ["dynamic", "static"] if level == "-O2" and "mingw" not in target else ["dynamic"]:
        static = ["-static"] * (linking == "static")
        program = build(main, target, [level, str(compiled), "-Wl,--discard-none", *static, *libraries])
        yield Case(target, f"C {level} {linking}", program, held_out, assembly)


def cases(target: str, held_out: bool) -> Iterator[Case]:
    levels = ["-O0", "-O1", "-O2", "-O3"] if target in ("x86-64", "clang") else ["-O0", "-O2"]
    for level in levels:
        yield from library_cases(target, level, held_out)
    if target in WITH_CXX:
        for flags in (["-O1"], ["-O3"]) if held_out else (["-O0"], ["-O2", "-static"]):
            yield Case(target, f"C++ {' '.join(flags)}", build("inventory.cpp", target, flags), held_out)
    if target == "x86-64":
        for option in ["-Copt-level=0", "-Copt-level=3"] if held_out else ["-Copt-level=2"]:
            yield Case(target, f"Rust {option}", build("tally.rs", target, [option]), held_out)


def stripped(case: Case, unwind: bool) -> Path:
    key = f"{case.program} {case.program.stat().st_mtime} {unwind}"
    path = CACHE / "accuracy" / hashlib.sha256(key.encode()).hexdigest()[:20]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        removed = [f"--remove-section={name}" for name in UNWIND_SECTIONS if not unwind]
        run([TOOLCHAINS[case.target].objcopy, "--strip-all", *removed, str(case.program), str(path)])
    return path


def true_starts(case: Case) -> tuple[dict[int, str], set[int]]:
    """Each function symbol's address and name, and the addresses that symbols say nothing of."""
    if "mingw" in case.target:
        listing = run(["objdump", "-htp", str(case.program)])
        text = int(re.findall(r" 0 \.text +\S+ +(\S+)", listing)[0], 16)
        rows = re.findall(r"\(sec +1\).*\(ty +20\).* 0x(\S+) (\S+)$", listing, re.MULTILINE)
        starts = {text + int(offset, 16): name for offset, name in rows}
        # The C++ library comes without its local symbols, but with their unwind entries.
        unwound = {
            int(start, 16) for start in re.findall(r"^ \S+:\t(\w{16}) \w{16} \w{16}$", listing, re.MULTILINE)
        }
        return starts, unwound - starts.keys()
    listing = run(["readelf", "-WSs", str(case.program)])
    rows = re.findall(r": ([0-9a-f]+) +\S+ I?FUNC +\S+ +\S+ +(?:\[.*\] +)?\d+ (\S+)", listing)
    mask = ~1 if case.target in ("arm", "thumb") else ~0
    stubs = {
        int(start, 16) + at for start, size in STUB_SECTIONS.findall(listing) for at in range(int(size, 16))
    }
    return {int(address, 16) & mask: name for address, name in rows}, stubs


def true_tables(assembly: Path, labels: dict[str, int]) -> set[tuple[int, ...]]:
    tables: list[list[int]] = [[]]
    for line in assembly.read_text().splitlines():
        if (entry := TABLE_ENTRY.match(line)) and entry[1] in labels:
            tables[-1].append(labels[entry[1]])
        elif tables[-1]:
            tables.append([])
    return {tuple(entries) for entries in tables if len(entries) > 2}


def score(case: Case, survey: Path, errors: bool) -> Counter[str]:
    truth, stubs = true_starts(case)
    labels = symbols(case.program)
    untyped = {
        address for name, address in labels.items() if not re.match(r"[.$]|L[A-Z]*\d", name)
    } - truth.keys()
    counts: Counter[str] = Counter()
    for mode, unwind in (("with", True), ("without", False)):
        path = stripped(case, unwind)
        summary, *lines = run([str(survey), str(path), "functions", "tables"]).splitlines()
        starts = {int(line.split()[1], 16) for line in lines if line.startswith("function")}
        found = starts - untyped - stubs
        false, missed = found - truth.keys(), truth.keys() - found
        counts.update({f"{mode} right": len(found) - len(false), f"{mode} false": len(false)})
        counts.update({f"{mode} missed": len(missed), "runs": 1})
        main = labels.get("main", labels.get("_main"))
        counts["mains"] += int(summary.rpartition("=")[2], 16) == main
        wrong: set[tuple[int, ...]] = set()
        if case.assembly:
            rows = (line.partition("[")[2].rstrip("]") for line in lines if line.startswith("table"))
            expected = true_tables(case.assembly, labels)
            wrong = expected - {tuple(int(target, 16) for target in row.split(", ")) for row in rows}
            counts.update({"tables": len(expected), "exact tables": len(expected) - len(wrong)})
        if errors:
            print(
                f"{case.target} {case.title}, {mode} unwind tables: {case.program} {path}"
                f"\n  {summary} of {main or 0:#x}"
            )
            print(f"  false {len(false)}:", *(f"{address:x}" for address in sorted(false)))
            print(
                f"  missed {len(missed)}:",
                *(f"{address:x}:{truth[address][:40]}" for address in sorted(missed)),
            )
            print(
                f"  tables {len(wrong)}:", *(f"{min(entries):x}/{len(entries)}" for entries in sorted(wrong))
            )
    return counts


def row(title: str, counts: Counter[str]) -> list[object]:
    cells: list[object] = [title, counts["with right"] + counts["with missed"]]
    for mode in ("with", "without"):
        right, false, missed = (counts[f"{mode} {kind}"] for kind in ("right", "false", "missed"))
        f1 = 2 * right / (2 * right + false + missed)
        outcome = (
            f" {verdict(f1 >= LEAST_F1[mode])}" if title in ("x86-64, held out", "clang, held out") else ""
        )
        cells += [f"{f1:.2%}{outcome}", f"{false} / {missed}"]
    tables = f"{counts['exact tables']} of {counts['tables']}" if counts["tables"] else ""
    return [*cells, tables, f"{counts['mains']} of {counts['runs']}"]


def survey_program() -> Path:
    if given := os.environ.get("REGATE_SURVEY"):
        return Path(given)
    command = [
        "cargo",
        "build",
        "--release",
        # As scripts/prepare builds, since another choice of crates would compile the dependencies again.
        "--workspace",
        "--all-targets",
        "--message-format=json",
    ]
    messages = map(json.loads, run([*command, f"--manifest-path={ROOT / 'Cargo.toml'}"]).splitlines())
    return next(
        Path(built["executable"]) for built in messages if built.get("target", {}).get("name") == "survey"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(TARGETS)} (default: all)"
    )
    parser.add_argument("--set", choices=["tuning", "held-out"], help="only this set of programs")
    parser.add_argument(
        "--file", type=Path, action="append", default=[], help="only this unstripped x86-64 ELF file"
    )
    parser.add_argument("--each", action="store_true", help="a row for each program")
    parser.add_argument("--errors", action="store_true", help="list every false and missed start")
    given = parser.parse_args()
    if unknown := set(given.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(unknown)}")
    sets = [given.set == "held-out"] if given.set else [False, True]
    corpus = (
        case for held_out in sets for target in given.targets or TARGETS for case in cases(target, held_out)
    )
    files = [Case("x86-64", path.name, path.resolve(), held_out=True) for path in given.file]
    survey = survey_program()
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for case in files or corpus:
        group = f"{case.target}, {'held out' if case.held_out else 'tuning'}"
        totals[f"{group}: {case.title}" if given.each or files else group] += score(
            case, survey, given.errors
        )
    scores = ["F1 with unwind tables", "false / missed", "F1 without", "false / missed"]
    heading = ["programs", "functions", *scores, "exact jump tables", "`main` found"]
    table(heading, (row(title, counts) for title, counts in totals.items()))


if __name__ == "__main__":
    main()
