"""Every tool, with wrong arguments made from its own schema."""

import json

import pytest

from ghidra.lab import install_or_skip
from harness.client import RpcError, text_of
from programs.build import build
from whole.arguments import INJECTIONS, extremes, fields, mistyped, replaced
from whole.calls import NEED_A_SERVER, OPENERS, close_sessions, working_calls

BACKENDS = ["gateway", "native", "r2", "ghidra", "angr", "debug", "frida", "shell"]
NEVER_SHOWN = ["hit a bug", "Traceback (most", "\x1b", "\x00", "\u202e"]


@pytest.fixture(scope="module")
def tools(gateway):
    # A file's name is hostile too.
    for name in ("sample", *INJECTIONS):
        gateway.add(build("beacon.c", flags=["-O1"]), name)
    gateway.add(build("beacon.c", flags=["-O2"]), "other")
    gateway.add(build("sealed.c", flags=["-O1", "-static"], strip=True), "static")
    return gateway.tools()


@pytest.fixture(params=BACKENDS)
def schemas(request, tools):
    if request.param == "ghidra":
        install_or_skip()
    own = {name: tool["inputSchema"] for name, tool in tools.items() if name.startswith(f"{request.param}__")}
    assert own, f"{request.param} is not installed"
    return own


def test_no_backend_is_left_out(tools):
    assert {name.split("__")[0] for name in tools} <= set(BACKENDS)


def test_missing_unknown_and_mistyped_arguments_are_named(gateway, schemas):
    for tool, schema in schemas.items():
        with working_calls(gateway, tool, schema) as (usual, *_):
            for name in schema.get("required", []):
                rest = {key: value for key, value in usual.items() if key != name}
                assert name in gateway.error(tool, **rest), tool
            assert "no_such_argument" in gateway.error(tool, **usual, no_such_argument=1), tool
            for path, field in fields(schema, usual):
                for value in mistyped(field):
                    assert path[-1] in gateway.error(tool, **replaced(usual, path, value)), (tool, value)


def cases(schema, modes):
    """Every field in the first mode, and in the others those that the mode gives."""
    for number, arguments in enumerate(modes):
        for path, field in fields(schema, arguments):
            given = arguments[path[0]][0] if path[1:] else arguments
            if number == 0 or path[-1] in given.keys() - {"binary", "session"}:
                yield from ((arguments, path, value) for value in extremes(path[-1], field))


@pytest.mark.timeout(900)
def test_huge_and_hostile_arguments_get_a_short_answer_and_harm_nothing(gateway, schemas):
    for tool, schema in schemas.items():
        backend = tool.split("__")[0]
        with working_calls(gateway, tool, schema) as modes:
            for arguments in modes if tool not in NEED_A_SERVER else []:
                gateway.text(tool, **arguments)
            for arguments, path, value in cases(schema, modes):
                result = gateway.call(tool, **replaced(arguments, path, value))
                answer = text_of(result)
                where = f"{tool} with {'.'.join(path)}={str(value)[:40]!r}: {answer[:300]}"
                assert 0 < len(answer) <= (2_000 if result.get("isError") else 16_000), where
                assert not any(text in answer for text in NEVER_SHOWN), where
                if backend in OPENERS and tool == OPENERS[backend][0]:
                    close_sessions(gateway, backend)
    assert all(backend["restarts"] == 0 for backend in gateway.backends().values())
    assert not list(gateway.folder.rglob("pwned"))


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("native__emulate", {"at": "main", "registers": {"nosuch": 1}}, "nosuch"),
        ("angr__solve", {"function": "main", "find": "main", "args": ["x"] * 20_000}, "args"),
        ("debug__trace", {"at": "0x7fffffff"}, "0x7fffffff"),
    ],
)
def test_what_cannot_work_is_refused_and_not_tried(gateway, tools, tool, arguments, cause):
    assert cause in gateway.error(tool, binary="sample", **arguments)


def test_text_that_is_not_unicode_is_refused_and_does_not_hang(gateway):
    with pytest.raises(RpcError, match="not Unicode"):
        gateway.call("native__triage", binary="\udc80")


def test_all_built_in_tools_fit_a_clients_budget(tools):
    assert len(tools) <= 100
    assert len(json.dumps(list(tools.values()), separators=(",", ":")).encode()) <= 60_000
