"""The calls that tools.py times: at least one for every tool."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from measure import GHIDRA, ghidra_java

from harness import Gateway
from harness.client import Json
from harness.ghidra_server import PASSWORD, USER, ghidra_server

RULE = 'rule a { strings: $a = "password" nocase condition: $a }'
GUESS = "0123456789"
GHIDRA_ANALYSED = "import functions strings symbols types function xrefs blocks callgraph script adopt export"
# On the large file these may take hours, or be refused for its size. Each is cancelled after these seconds.
LIMITS = {
    **dict.fromkeys(["native__search, code", "r2__functions", "r2__analyze", "r2__search, gadgets"], 5),
    **{f"ghidra__{tool}": 5 for tool in GHIDRA_ANALYSED.split()},
    **{f"angr__{tool}": 10 for tool in ("cfg", "decompile", "values", "dependencies", "script")},
    # These load the file.
    "ghidra__functions": 20,
    "angr__functions": 20,
}


@dataclass(frozen=True)
class Stage:
    gateway: Gateway
    size: str
    # A real file, with the addresses of a mid-sized function and of its last call.
    binary: str
    at: str
    call: str
    # The crackme, for tools that run, emulate or solve.
    program: str
    # The same, static and stripped.
    static_program: str


# A tool, or a tool and a variant, with its arguments. `binary` goes without saying. A function makes the
# arguments, and whatever they need, anew before each call. The cases of a backend come in order, so the
# code between them runs when those above are done.
Cases = Iterator[tuple[str, Json | Callable[[], Json]]]


def alike(backend: str, tools: str, **arguments: object) -> Cases:
    return ((f"{backend}__{tool}", arguments) for tool in tools.split())


def gateway(stage: Stage) -> Cases:
    yield from alike("gateway", "status job skills")
    yield "gateway__search", {"query": "call graph"}
    yield "gateway__call", {"name": "gateway__status"}
    yield "gateway__execute", {"code": "1 + 1"}
    yield "gateway__run_skill", {"name": "who_reaches", "args": {"binary": stage.program, "at": "check"}}


def native(stage: Stage) -> Cases:
    at, workspace = stage.at, stage.gateway.workspace
    yield from alike("native", "binaries functions triage strings imports exports symbols sections")
    yield from alike("native", "function cfg callgraph read decompile il", at=at)
    yield "native__disassemble", {"binary": stage.binary, "at": at}
    for tool in ("functions", "strings", "exports", "symbols"):
        yield f"native__{tool}, filtered", {"filter": "parse"}
    yield "native__functions, by callers", {"sort": "callers"}
    yield "native__xrefs", {"at": "free"}
    yield "native__callgraph, paths", {"at": at, "to": "free"}
    yield "native__callgraph, callers", {"at": "free", "direction": "callers"}
    for kind, pattern in {
        "bytes": "0f 05 48 ?? 00",
        "text": "password",
        "regex": "https?://[a-z.]+",
        "constant": "0xedb88320",
        "instruction": "xor .*0x5a",
    }.items():
        yield f"native__search, {kind}", {"kind": kind, "pattern": pattern}
    yield "native__yara", {"rules": RULE}
    (workspace / "other").write_bytes((workspace / stage.binary).read_bytes() + b"\0")
    yield "native__diff", {"old": "other"}
    yield "native__dataflow", {"at": "getenv", "query": "calls", "limit": 5}
    yield "native__emulate", {"binary": stage.program, "at": "check", "args": [GUESS]}
    yield "native__identify", {"binary": stage.static_program, "dry_run": True}
    numbers = itertools.count()
    yield "native__annotate", lambda: {"edits": [{"op": "comment", "at": at, "text": str(next(numbers))}]}
    yield from alike("native", "annotations types history load")
    yield "native__patch", {"at": at, "op": "nop", "dry_run": True}
    yield "native__export", {"format": "report", "overwrite": True}
    yield "native__upload", {"path": "uploaded", "base64": "AAAA" * 16384, "overwrite": True}
    yield "native__search, code", {"kind": "code", "pattern": "getenv"}


def r2(stage: Stage) -> Cases:
    yield from alike("r2", "info functions")
    yield from alike("r2", "disassemble decompile hexdump xrefs", at=stage.at)
    yield "r2__search", {"kind": "text", "pattern": "password"}
    yield "r2__search, gadgets", {"kind": "gadgets", "pattern": "pop rdi; ret"}
    yield "r2__command", {"command": "?V"}
    yield "r2__analyze", {}
    yield "r2__emulate", {"binary": stage.program, "at": "check", "args": [{"text": GUESS}]}
    files = (f"{number}.sdb" for number in itertools.count())
    yield "r2__signatures", lambda: {"binary": stage.program, "action": "make", "file": next(files)}


def ghidra(stage: Stage) -> Cases:
    if stage.size != "large":
        yield "ghidra__import", {"wait": True}
    yield from alike("ghidra", "functions strings symbols types programs")
    yield from alike(
        "ghidra", "decompile disassemble pcode function xrefs blocks callgraph read", at=stage.at
    )
    yield "ghidra__search", {"kind": "text", "pattern": "password"}
    yield "ghidra__emulate", {"at": stage.at, "steps": 5}
    yield "ghidra__script", {"code": "println(currentProgram.getName());"}
    yield "ghidra__adopt", {"dry_run": True}
    yield "ghidra__export", {"overwrite": True}
    yield "ghidra__api", {"query": "FunctionManager"}
    with ghidra_server(GHIDRA, ghidra_java(stage.gateway), stage.gateway.folder / "server") as url:
        yield "ghidra__server", {"action": "list", "url": url, "user": USER, "password": PASSWORD}
    if stage.size == "large":
        # Last, because the analysis goes on after the call is cancelled.
        yield "ghidra__import", {"wait": True}
        stage.gateway.kill_backend("ghidra")


def angr(stage: Stage) -> Cases:
    yield "angr__functions", {}
    yield from alike("angr", "cfg decompile values", at=stage.at)
    yield "angr__dependencies", {"at": stage.call}
    yield "angr__script", {"code": "project.arch.name"}
    yield "angr__solve", {"binary": stage.program, "stdout_contains": "granted"}


def close_sessions(stage: Stage, backend: str) -> None:
    sessions = [row["session"] for row in stage.gateway.items(f"{backend}__sessions")]
    stage.gateway.text(f"{backend}__sessions", close=sessions)


def afresh(stage: Stage, backend: str, arguments: Json) -> Callable[[], Json]:
    def prepare() -> Json:
        close_sessions(stage, backend)
        return arguments

    return prepare


def debug(stage: Stage) -> Cases:
    # With no input it waits in `fgets`, and so is there to attach to.
    program = {"binary": stage.program}
    yield "debug__launch", afresh(stage, "debug", program)
    [session] = (row["session"] for row in stage.gateway.items("debug__sessions"))
    yield from alike("debug", "registers backtrace", session=session)
    yield "debug__sessions", {}
    yield "debug__memory", {"session": session, "at": "scrambled"}
    yield "debug__breakpoint", {"session": session, "at": "check"}
    yield "debug__command", {"session": session, "command": "info frame"}
    yield "debug__run", {"session": session, "action": "step"}

    def detached() -> Json:
        stage.gateway.text("debug__run", session=session, action="detach")
        return {"session": session}

    yield "debug__attach", detached
    close_sessions(stage, "debug")
    yield "debug__trace", program | {"at": "check", "stdin": GUESS}


def frida(stage: Stage) -> Cases:
    yield "frida__devices", {}
    yield "frida__start", afresh(stage, "frida", {"binary": stage.program, "hook": "check"})
    [session] = (row["session"] for row in stage.gateway.items("frida__sessions"))
    yield "frida__sessions", {}
    yield "frida__hook", {"session": session, "at": "granted"}
    yield "frida__script", {"session": session, "source": "Process.id"}
    yield "frida__messages", {"session": session}
    close_sessions(stage, "frida")


def shell(_: Stage) -> Cases:
    yield "shell__exec", {"command": "true"}


BACKENDS = {cases.__name__: cases for cases in (gateway, native, r2, ghidra, angr, debug, frida, shell)}

# The nearest job of a usual program, where $F is the file, $A to $Z the function, and $RULES holds RULE.
PEERS = {
    "native__functions": "r2 -N -qc 'aa; aac; afl' $F",
    "native__triage": "rabin2 -Iiz $F; rahash2 -a md5,sha1,sha256 $F",
    "native__strings, filtered": "strings $F | grep -i parse",
    "native__imports": "nm -DCu $F",
    "native__symbols, filtered": "nm -DC $F | grep -i parse",
    "native__sections": "readelf -SW $F",
    "native__disassemble": "objdump -d --start-address=$A --stop-address=$Z $F",
    "native__read": "objdump -s --start-address=$A --stop-address=$Z $F",
    "native__xrefs": "objdump -d $F | grep '<free@'",
    "native__search, text": "grep -aob password $F",
    "native__search, bytes": "rafind2 -x 0f0548..00 $F",
    "native__search, instruction": "objdump -d -M intel $F | grep 'xor .*0x5a'",
    "native__yara": "yara $RULES $F",
}
