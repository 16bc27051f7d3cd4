"""Every tool, with wrong arguments made from its own schema."""

import json
import random

import pytest

from harness.client import RpcError, text_of
from programs.build import build
from whole.arguments import baseline, plausible, types

BACKENDS = ["gateway", "native", "r2", "ghidra", "angr", "debug", "frida", "shell"]
# Each call to these may cost an engine's start, so they get one sample of each kind of value.
SLOW = ("ghidra", "angr", "frida", "debug__launch", "debug__trace")
# These are code by design.
CODE = {"command", "code", "script", "source", "hooks"}
HOSTILE = [
    "x; touch pwned; !touch pwned `touch pwned` $(touch pwned) | touch pwned\ntouch pwned",
    "../../../../../../../../dev/zero",
    "\x00\x1b[2J\u202e'\"\\%s%n{0}",
]


def extremes(schema):
    if "string" in types(schema):
        return [*HOSTILE, "A" * 2_000_000]
    if "array" in types(schema):
        items = schema.get("items")
        return [[plausible("", items if isinstance(items, dict) else {})] * 20_000, HOSTILE]
    return [2**63 - 1, 2**64, -1, 1e308] if {"integer", "number"} & set(types(schema)) else []


@pytest.fixture(scope="module")
def tools(gateway):
    gateway.add(build("beacon.c", flags=["-O1"]), "sample")
    return gateway.tools()


@pytest.fixture(params=BACKENDS)
def schemas(request, gateway, tools):
    own = {name: tool["inputSchema"] for name, tool in tools.items() if name.startswith(f"{request.param}__")}
    if not own and request.param == "ghidra":
        pytest.skip("GHIDRA IS NOT TESTED: set GHIDRA_INSTALL_DIR to a 12.x release")
    assert own, f"{request.param} is not installed"
    return own


def test_missing_unknown_and_mistyped_arguments_are_named(gateway, schemas):
    for tool, schema in schemas.items():
        usual = baseline(schema)
        for name in schema.get("required", []):
            assert name in gateway.error(
                tool, **{key: value for key, value in usual.items() if key != name}
            ), tool
        assert "no_such_argument" in gateway.error(tool, **usual, no_such_argument=1), tool
        for name, field in schema["properties"].items():
            if types(field) and not {"object", "array"} & set(types(field)):
                assert name in gateway.error(tool, **usual | {name: {"a": [1]}}), tool


@pytest.mark.timeout(900)
def test_huge_and_hostile_arguments_get_a_short_answer_and_harm_nothing(gateway, schemas):
    seeded = random.Random(1)
    for tool, schema in schemas.items():
        fields = {
            name: field for name, field in schema["properties"].items() if name not in CODE | {"timeout"}
        }
        cases = [(name, value) for name, field in fields.items() for value in extremes(field)]
        for name, value in seeded.sample(cases, min(len(cases), 2)) if tool.startswith(SLOW) else cases:
            answer = text_of(gateway.call(tool, **baseline(schema) | {name: value}))
            where = f"{tool} with {name}={str(value)[:40]!r}: {answer[:300]}"
            assert answer and len(answer) <= 16_000, where
            assert "hit a bug" not in answer and "\x1b" not in answer and "\x00" not in answer, where
    assert all(backend["restarts"] == 0 for backend in gateway.backends().values())
    assert not list(gateway.folder.rglob("pwned"))


def test_text_that_is_not_unicode_is_refused_and_does_not_hang(gateway, tools):
    with pytest.raises(RpcError, match="not Unicode"):
        gateway.call("native__triage", binary="\udc80")


def test_all_built_in_tools_fit_a_clients_budget(tools):
    assert len(tools) <= 100
    assert len(json.dumps(list(tools.values()), separators=(",", ":")).encode()) <= 60_000
