import json

import pytest

from gateway.children import section, without_built_ins


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("decompile a function", "native__decompile"),
        ("rename", "native__annotate"),
        ("YARA rules", "native__yara"),
        ("call paths", "native__callgraph"),
        ("shell command", "shell__exec"),
        ("native__function", "native__function"),
        ("chatter", "fix__chatter"),
    ],
)
def test_search_ranks_the_right_tool_first(gateway, query, expected):
    assert gateway.json("gateway__search", query=query)["tools"][0]["name"] == expected


def test_a_signature_has_the_arguments_and_the_fields_of_the_real_result(gateway, errands):
    text = gateway.text("gateway__search", query="native__strings", limit="1")
    arguments, result = text.splitlines()[1].split(" -> ")
    assert arguments.startswith("native__strings({binary: string, filter?: string")
    page = gateway.json("native__strings", binary=errands)
    assert all(f"{key}: " in result for key in [*page, *page["items"][0]])
    assert "regate/result" not in json.dumps(gateway.tools())


def test_search_finds_skills_and_names_everything(gateway):
    assert "audit_calls" in gateway.text("gateway__search", query="dangerous")
    assert gateway.text("gateway__search").splitlines()[-1].split() == list(gateway.tools())
    assert "No tool matches" in gateway.text("gateway__search", query="zzzz")


def test_search_says_which_backends_it_could_not_search(start_gateway):
    gateway = start_gateway(without_built_ins(section("absent", command="/no/such/program")))
    assert "not searched: absent." in gateway.text("gateway__search", query="anything")


def test_one_call_gives_the_tools_own_result(gateway):
    assert gateway.call("gateway__call", name="fix__echo", arguments='{"text": "a"}') == gateway.call(
        "fix__echo", text="a"
    )
    received = json.loads(gateway.text("gateway__call", name="fix__received", arguments={"n": 2**64 + 1}))
    assert json.loads(received["line"])["params"]["arguments"] == {"n": 2**64 + 1}


def test_a_batch_keeps_its_order_and_goes_on_after_a_failure(gateway, errands):
    note = {"op": "comment", "at": "obey", "text": "from a batch"}
    calls = [
        {"name": "native__annotate", "arguments": {"binary": errands, "edits": [note]}},
        {"name": "fix__refuse"},
        {"name": "native__decompile", "arguments": {"binary": errands, "at": "obey"}},
    ]
    text = gateway.text("gateway__call", calls=calls)
    assert "[2] fix__refuse failed: No.\n[3] native__decompile" in text and "// from a batch" in text
    refused, decompiled = gateway.json("gateway__call", calls=json.dumps(calls[1:]))["results"]
    assert refused["error"] == "No." and decompiled["result"]["functions"][0]["name"] == "obey"


def test_a_batch_shares_the_room_for_output(gateway):
    large = {"name": "fix__large", "arguments": {"size": 20000}}
    text = gateway.text(
        "gateway__call", calls=[large, large, {"name": "fix__echo", "arguments": {"text": "last"}}]
    )
    assert len(text) <= 16000 and "last\n[Cut at" in text


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "`name` is missing"),
        ({"name": "fix__echo", "text": "a"}, "go in `arguments`"),
        ({"name": "fix__ecko"}, 'Did you mean "fix__echo"?'),
        ({"name": "gateway__call"}, "cannot call itself"),
        ({"calls": [{"name": "fix__echo"}, 7]}, "No call was run, because of call 2"),
        ({"calls": [{"name": "fix__echo"}] * 101}, "1 to 100"),
    ],
)
def test_a_mistaken_call_is_explained(gateway, arguments, expected):
    assert expected in gateway.error("gateway__call", **arguments)
