"""Calls that succeed, so that one bad argument in them gets as far as the code that uses it."""

from contextlib import contextmanager

from whole.arguments import baseline

PATIENCE = 120
SAVED = {"name": "saved", "description": "d", "code": "1", "overwrite": True}
EDITS = [
    {"op": "note", "name": "n", "text": "x"},
    {"op": "rename", "at": "unseal", "name": "unseal"},
    {"op": "comment", "at": "main", "text": "x"},
    {"op": "tag", "at": "main", "name": "n", "text": "x"},
    {"op": "data", "at": "settings", "type": "int"},
    {"op": "types", "text": "struct a { int b; };"},
    {"op": "prototype", "at": "main", "text": "int f(void)"},
    {"op": "variable", "at": "main", "engine": "native", "variable": "v", "name": "n", "type": "int"},
]
# What a tool needs besides its baseline: one entry for each mode that reads its arguments differently.
MODES = {
    "gateway__call": [{"name": "gateway__status"}, {"calls": [{"name": "gateway__status"}]}],
    "gateway__execute": [{"code": "1"}],
    "gateway__skills": [{"action": "save"} | SAVED, {"action": "show", "name": "audit_calls"}],
    "gateway__run_skill": [{"name": "audit_calls", "args": {"binary": "sample"}}],
    "native__upload": [{"base64": "AAAA", "overwrite": True}],
    "native__disassemble": [{"binary": "sample", "at": "main"}, {"bytes": "90", "arch": "x86", "at": 0}],
    "native__read": [{}, {"type": "int", "count": 1}, {"format": "string", "count": 1}],
    "native__search": [
        {"kind": kind, "pattern": "90"}
        for kind in ("bytes", "text", "regex", "constant", "instruction", "code")
    ],
    "native__identify": [{"binary": "static"}],
    "native__yara": [{"rules": "rule a { condition: true }"}],
    "native__diff": [{"old": "other"}],
    "native__dataflow": [{}, {"at": "unseal", "query": "uses", "variable": "param_1"}],
    "native__annotate": [{"edits": [edit], "dry_run": True} for edit in EDITS],
    "native__patch": [
        mode | {"dry_run": True, "overrun": True}
        for mode in ({"op": "nop"}, {"bytes": "90"}, {"asm": "nop"}, {"op": "return", "value": 1})
    ],
    "native__export": [{"format": "report", "overwrite": True}],
    "angr__solve": [
        {
            "function": "run_command",
            "find": "run_command",
            "hooks": [{"at": "checksum", "returns": 0}],
            "timeout": 5,
        }
    ],
    "angr__dependencies": [{"at": "unseal"}],
    "angr__script": [{"code": "1"}],
    "r2__search": [{"kind": kind, "pattern": "90"} for kind in ("text", "bytes", "instruction", "gadgets")],
    "r2__signatures": [{"file": "new.zos", "dry_run": True}],
    "r2__command": [{"command": "?e x"}],
    "ghidra__search": [
        {"kind": kind, "pattern": "90"} for kind in ("bytes", "text", "constant", "instruction")
    ],
    "ghidra__emulate": [{"at": "main"}],
    "ghidra__script": [{"code": 'println("x");'}],
    "ghidra__api": [{"query": "Function"}],
    "ghidra__adopt": [{"dry_run": True}],
    "ghidra__export": [{"overwrite": True}],
    "debug__run": [{"action": "interrupt"}, {"action": "continue", "to": "unseal", "count": 1}],
    "debug__breakpoint": [{"at": "main"}, {"at": "settings", "watch": "write", "size": 4}],
    "debug__command": [{"command": "echo x"}],
    "debug__trace": [{"timeout": 3}],
    "frida__start": [{"binary": "sample", "timeout": 0.01}],
    "frida__hook": [{"at": "main"}],
    "frida__script": [{"source": "1"}],
    "frida__messages": [{"timeout": 0.01}],
    "shell__exec": [{"command": "true"}],
}
# No call to these succeeds without a server. The tests of their backends have one.
NEED_A_SERVER = {"debug__attach", "ghidra__server"}
OPENERS = {"debug": ("debug__launch", {}), "frida": ("frida__start", {"paused": True})}


def open_session(gateway, backend, binary):
    tool, more = OPENERS[backend]
    return gateway.json(tool, binary=binary, timeout=PATIENCE, **more)["session"]


def close_sessions(gateway, backend):
    tool = f"{backend}__sessions"
    gateway.text(tool, close=[row["session"] for row in gateway.items(tool)])


@contextmanager
def working_calls(gateway, tool, schema):
    """The arguments of each mode, with a live session if the tool needs one."""
    backend, usual = tool.split("__")[0], baseline(schema)
    if "session" in usual:
        usual["session"] = open_session(gateway, backend, "sample")
    try:
        yield [usual | mode for mode in MODES.get(tool, [{}])]
    finally:
        if backend in OPENERS:
            close_sessions(gateway, backend)
