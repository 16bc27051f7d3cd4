"""Compiles the programs of this folder for tests and benchmarks, once for each content and flags.

Import `build`, or run `build.py [--strip] [--no-unwind] TOOLCHAIN SOURCE [FLAG...]`, which prints the path.
"""

import argparse
import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "regate" / "programs"
UNWIND_SECTIONS = (".eh_frame", ".eh_frame_hdr", ".ARM.exidx", ".pdata", ".xdata")


@dataclass(frozen=True)
class Toolchain:
    c: str
    cxx: str
    objcopy: str = "llvm-objcopy"
    flags: tuple[str, ...] = ()
    suffix: str = ""
    # The command that runs this toolchain's programs; None if nothing here can.
    runner: tuple[str, ...] | None = None


def gnu(triple: str, qemu: str, *flags: str) -> Toolchain:
    runner = (f"qemu-{qemu}", "-L", f"/usr/{triple}")
    return Toolchain(f"{triple}-gcc", f"{triple}-g++", f"{triple}-objcopy", flags, runner=runner)


def mingw(triple: str) -> Toolchain:
    return Toolchain(f"{triple}-gcc", f"{triple}-g++", f"{triple}-objcopy", suffix=".exe")


def msvc(cpu: str) -> Toolchain:
    """Microsoft's ABI and a PDB, with no C runtime: the program starts at `main`."""
    link = "-Wl,-entry:main,-subsystem:console,-debug,-pdbaltpath:%_PDB%"
    flags = (f"--target={cpu}-pc-windows-msvc", "-fuse-ld=lld", "-nostdlib", "-g", "-gcodeview", link)
    return Toolchain("clang", "clang++", flags=flags, suffix=".exe")


def macos(cpu: str) -> Toolchain:
    """There is no SDK: programs include no header, and import what `libSystem.tbd` lists."""
    link = (
        "-fuse-ld=lld",
        "-nostdlib",
        "-Wl,-platform_version,macos,11.0,11.0",
        "-Wl,-undefined,dynamic_lookup",
    )
    return Toolchain("clang", "clang++", flags=(f"--target={cpu}-apple-macos11", *link))


TOOLCHAINS = {
    "x86-64": Toolchain("gcc", "g++", "objcopy", runner=()),
    "clang": Toolchain("clang", "clang++", "objcopy", runner=()),
    "x86": gnu("i686-linux-gnu", "i386"),
    "aarch64": gnu("aarch64-linux-gnu", "aarch64"),
    "arm": gnu("arm-linux-gnueabihf", "arm", "-marm"),
    "thumb": gnu("arm-linux-gnueabihf", "arm", "-mthumb"),
    "mips": gnu("mips-linux-gnu", "mips"),
    "powerpc": gnu("powerpc-linux-gnu", "ppc"),
    "riscv64": gnu("riscv64-linux-gnu", "riscv64"),
    "mingw64": mingw("x86_64-w64-mingw32"),
    "mingw32": mingw("i686-w64-mingw32"),
    "msvc64": msvc("x86_64"),
    "msvc32": msvc("i686"),
    "msvc-arm64": msvc("aarch64"),
    "macos-x86-64": macos("x86_64"),
    "macos-arm64": macos("arm64"),
    # Any processor that LLVM knows, without a C library: pass `--target=TRIPLE`.
    "bare": Toolchain("clang", "clang++", flags=("-fuse-ld=lld", "-nostdlib", "-ffreestanding")),
}
GO_TARGETS = {
    "x86-64": "linux/amd64",
    "x86": "linux/386",
    "aarch64": "linux/arm64",
    "arm": "linux/arm",
    "mips": "linux/mips",
    "riscv64": "linux/riscv64",
    "mingw64": "windows/amd64",
    "macos-arm64": "darwin/arm64",
}


class BuildError(Exception):
    pass


def build(
    source: str | Path,
    toolchain: str = "x86-64",
    flags: Sequence[str] = (),
    *,
    strip: bool = False,
    unwind: bool = True,
) -> Path:
    """The compiled program, which must not be changed. `source` is C, C++, assembly, Rust or Go.

    `strip` and `unwind=False` remove symbols and unwind tables from a copy, so addresses stay the same.
    """
    source, tools = PROGRAMS / source, TOOLCHAINS[toolchain]
    inputs = [source, *sorted(PROGRAMS.glob("*.tbd")), *sorted(source.parent.glob("*.h"))]
    inputs += [PROGRAMS / flag for flag in flags if flag in os.listdir(PROGRAMS)]
    recipe = repr((toolchain, tools, list(flags), strip, unwind, [path.read_bytes() for path in inputs]))
    folder = CACHE / hashlib.sha256(recipe.encode()).hexdigest()[:20]
    program = folder / (source.stem + tools.suffix)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists() or not program.exists():
            if strip or not unwind:
                removed = [f"--remove-section={name}" for name in UNWIND_SECTIONS if not unwind]
                whole = build(source, toolchain, flags)
                run([tools.objcopy, *["--strip-all"] * strip, *removed, str(whole), str(program)])
            else:
                compile_to(program, source, toolchain, flags)
            (folder / "done").touch()
    return program


def compile_to(program: Path, source: Path, toolchain: str, flags: Sequence[str]) -> None:
    tools, output = TOOLCHAINS[toolchain], ["-o", str(program)]
    if source.suffix == ".rs":
        run(["rustc", "--edition=2021", *flags, *output, str(source)])
    elif source.suffix == ".go":
        system, cpu = GO_TARGETS[toolchain].split("/")
        run(["go", "build", *flags, *output, str(source)], GOOS=system, GOARCH=cpu, CGO_ENABLED="0")
    else:
        libraries = []
        if toolchain.startswith("macos") and "-c" not in flags:
            # Debian's lld is too old to write chained fixups; the one that comes with Rust is not.
            linkers = Path(run(["rustc", "--print=target-libdir"]).strip()).parent / "bin" / "gcc-ld"
            libraries = [f"-B{linkers}", str(PROGRAMS / "libSystem.tbd")]
        compiler = tools.cxx if source.suffix == ".cpp" else tools.c
        run([compiler, *tools.flags, *output, str(source), *flags, *libraries])


def run(command: Sequence[str | Path], **environment: str) -> str:
    """What a compiler or one of binutils prints."""
    if shutil.which(command[0]) is None:
        raise BuildError(f"{command[0]} is not installed: see scripts/apt-packages.txt")
    done = subprocess.run(
        command, cwd=PROGRAMS, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise BuildError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def symbols(program: Path) -> dict[str, int]:
    """The address of each defined symbol, as `llvm-nm` lists them: mangled, without ARM's Thumb bit."""
    lines = run(["llvm-nm", "--defined-only", str(program)]).splitlines()
    return {fields[2]: int(fields[0], 16) for line in lines if len(fields := line.split(maxsplit=2)) == 3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strip", action="store_true")
    parser.add_argument("--no-unwind", action="store_true")
    parser.add_argument("toolchain", choices=TOOLCHAINS)
    parser.add_argument("source")
    parser.add_argument("flags", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    print(build(given.source, given.toolchain, given.flags, strip=given.strip, unwind=not given.no_unwind))


if __name__ == "__main__":
    main()
