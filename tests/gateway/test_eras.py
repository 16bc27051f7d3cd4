"""Everything that is forwarded, for each mix of client era, child era and child transport."""

import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.children import (
    TOOL_COUNT,
    history,
    hold,
    http_server,
    result_text,
    section,
    stdio_child,
    wait_for_event,
    without_built_ins,
)
from harness import LEGACY, MODERN, Gateway, RpcError, wait_until

META = "io.modelcontextprotocol/"
CHILDREN = ["modern", "legacy", "modern_http", "legacy_http"]


@pytest.fixture(scope="module")
def gateway():
    with http_server("--era", "modern") as modern, http_server("--era", "legacy") as legacy:
        children = [stdio_child(era, "--era", era) for era in CHILDREN[:2]]
        children += [section("modern_http", url=modern), section("legacy_http", url=legacy)]
        with Gateway(without_built_ins(*children)) as running:
            yield running


@pytest.fixture(params=[MODERN, LEGACY])
def client(request, gateway):
    return gateway.client(request.param, {"elicitation": {}})


@pytest.fixture(params=CHILDREN)
def child(request):
    return request.param


@pytest.fixture
def name():
    return uuid.uuid4().hex[:8]


def test_each_child_is_spoken_to_in_its_own_era(gateway, child):
    assert gateway.backends()[child]["protocol"] == (MODERN if "modern" in child else "2025-06-18")


def test_all_pages_are_merged_under_prefixes(client):
    tools = client.tools()
    for child in CHILDREN:
        assert sum(name.startswith(f"{child}__") for name in tools) >= TOOL_COUNT
        assert tools[f"{child}__polled"]["unknownField"] == {"kept": 2**64 + 1}
    assert [prompt["name"] for prompt in client.request("prompts/list")["prompts"]] == [
        f"{c}__greeting" for c in CHILDREN
    ]


def test_names_that_clients_refuse_are_mapped_and_reach_the_right_tool(gateway, child):
    tools = {name: tool for name, tool in gateway.tools().items() if name.startswith(f"{child}__")}
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,60}", f"mcp__regate__{name}") for name in tools)
    public = {tool["title"]: name for name, tool in tools.items() if "title" in tool}
    assert len(public) == 5
    assert (public["session.open"], public["a_b"]) == (f"{child}__session_open", f"{child}__a_b")
    assert [gateway.text(name) for name in public.values()] == list(public)


def test_a_result_arrives_byte_for_byte(client, child):
    result = (
        rb'{"content":[{"type":"hologram","text":"\udc80 \u4e2d"}],"isError":true,"resultType":"complete",'
        rb'"structuredContent":{"big":18446744073709551617, "float":1.10},"\udc80":1e999,"_meta":{"x/y":1}}'
    )
    reply = client.send(
        "tools/call", {"name": f"{child}__verbatim", "arguments": {"hex": result.hex()}}, id=2**64 + 1
    )
    assert reply.body == b'{"jsonrpc":"2.0","id":18446744073709551617,"result":%s}' % result


def test_arguments_arrive_byte_for_byte(client, child):
    arguments = r'{"big":18446744073709551617,"float":1.10,"lone":"\udc80","中":"\n"}'
    message = client.message(
        "tools/call", {"name": f"{child}__received", "arguments": "HERE", "_meta": {"x/y": 1}}
    )
    body = json.dumps(message, indent=2).replace('"HERE"', arguments).replace("\n", "\r\n")
    line = json.loads(result_text(client.http("POST", body.encode(), client.headers(message))))["line"]
    assert arguments in line
    meta = json.loads(line)["params"]["_meta"]
    assert meta["x/y"] == 1
    assert meta.get(f"{META}clientCapabilities") == ({"elicitation": {}} if "modern" in child else None)


def test_an_error_arrives_unchanged(client, child):
    with pytest.raises(RpcError, match=r"No\.") as refused:
        client.call(f"{child}__refuse")
    assert (refused.value.code, refused.value.data) == (1234, {"why": [1]})


def test_long_lines_pass_both_ways(client, child):
    text = "é" * 300_000
    assert client.text(f"{child}__echo", text=text) == text


def test_progress_comes_in_order_under_the_clients_token(client, child):
    seen = []
    client.request(
        "tools/call",
        {"name": f"{child}__count", "arguments": {"to": 300}, "_meta": {"progressToken": "t"}},
        seen.append,
    )
    assert [message["params"] for message in seen] == [
        {"progressToken": "t", "progress": n, "total": 300} for n in range(300)
    ]


def test_logs_are_filtered_by_the_clients_level(client, child):
    params, seen = {"name": f"{child}__chatter"}, []
    if client.version == MODERN:
        client.request("tools/call", params, seen.append)
        params["_meta"] = {f"{META}logLevel": "error"}
    else:
        client.request("logging/setLevel", {"level": "error"})
    client.request("tools/call", params, seen.append)
    assert [message["params"]["data"] for message in seen] == ["error"]


def test_clients_with_the_same_id_and_token_get_their_own_answers(gateway, client, child, name):
    callers = [client, client, gateway.client(client.version)]
    streams = [hold(caller, child, f"{name}{index}", id=1) for index, caller in enumerate(callers)]
    for index in (2, 0, 1):
        gateway.text(f"{child}__release", name=f"{name}{index}")
        assert result_text(streams[index]) == f"{name}{index}"


def test_many_calls_at_once_are_not_mixed_up(client, child):
    with ThreadPoolExecutor(8) as pool:
        texts = [str(number) for number in range(64)]
        assert list(pool.map(lambda text: client.text(f"{child}__echo", text=text), texts)) == texts


def test_cancellation_reaches_the_child_and_spares_other_calls(gateway, client, child, name):
    other = hold(gateway.client(client.version), child, f"other{name}", id=1)
    stream = hold(client, child, name, id=1)
    if client.version == MODERN:
        stream.close()
    else:
        client.post({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
        assert list(stream) == []
    wait_for_event(gateway, child, f"cancelled {name}")
    gateway.text(f"{child}__release", name=f"other{name}")
    assert result_text(other) == f"other{name}"


def test_a_legacy_client_that_disconnects_cancels_nothing_until_its_session_ends(gateway, child, name):
    client = gateway.client(LEGACY)
    hold(client, child, name).close()
    assert f"cancelled {name}" not in history(client, child)
    assert client.http("DELETE").status == 200
    wait_for_event(gateway, child, f"cancelled {name}")


def test_a_new_tool_is_announced_listed_and_callable(client, child, name):
    notices = client.notices()
    client.text(f"{child}__grow", name=name)
    notices.until("notifications/tools/list_changed")
    wait_until(lambda: f"{child}__{name}" in client.tools())
    assert client.text(f"{child}__{name}", text="new") == "new"
    notices.close()


def test_a_question_reaches_the_client_and_its_answer_the_child(gateway, client, child):
    answer, asked_before = (
        {"action": "accept", "content": {"name": "Ada"}},
        history(gateway, child).count("asked"),
    )
    params = {"name": f"{child}__ask"}
    if client.version == MODERN:
        asking = client.request("tools/call", params)
        [(key, question)] = asking["inputRequests"].items()
        assert (asking["resultType"], question["method"]) == ("input_required", "elicitation/create")
        result = client.request(
            "tools/call", params | {"requestState": asking["requestState"], "inputResponses": {key: answer}}
        )
    else:
        result = client.request(
            "tools/call", params, lambda q: client.post({"jsonrpc": "2.0", "id": q["id"], "result": answer})
        )
    assert result["content"][0]["text"] == "Ada"
    # Only a modern child expects to be called again.
    assert history(gateway, child).count("asked") - asked_before == (2 if "modern" in child else 1)


def test_a_parked_call_is_never_run_again(gateway):
    client, params = gateway.client(MODERN, {"elicitation": {}}), {"name": "legacy__ask"}
    asking = client.request("tools/call", params)
    params["requestState"] = asking["requestState"]
    assert client.request("tools/call", params) == asking
    params["inputResponses"] = {
        key: {"action": "accept", "content": {"name": "Ada"}} for key in asking["inputRequests"]
    }
    assert client.request("tools/call", params)["resultType"] == "complete"
    with pytest.raises(RpcError, match="already used"):
        client.request("tools/call", params)


def test_a_client_is_not_asked_what_it_did_not_declare(gateway):
    client = gateway.client(LEGACY)
    assert "does not support elicitation" in client.error("modern__ask")
    with pytest.raises(RpcError, match="does not support elicitation"):
        client.call("legacy__ask")


def test_a_question_that_could_be_for_two_clients_goes_to_neither(gateway, client, name):
    other = hold(gateway.client(LEGACY, {"elicitation": {}}), "legacy", name)
    with pytest.raises(RpcError, match="cannot tell which client"):
        client.call("legacy__ask")
    gateway.text("legacy__release", name=name)
    assert ["result" in message for message in other] == [True]


def test_prompts_and_their_completion(client, child):
    prompt = client.request("prompts/get", {"name": f"{child}__greeting", "arguments": {"who": "Ada"}})
    assert prompt["messages"][0]["content"]["text"] == "Hello, Ada"
    completing = {
        "ref": {"type": "ref/prompt", "name": f"{child}__greeting"},
        "argument": {"name": "who", "value": ""},
    }
    assert client.request("completion/complete", completing)["completion"]["values"] == ["greeting"]


def resource_of(client, child):
    return next(
        r["uri"] for r in client.request("resources/list")["resources"] if r["name"] == f"{child}__shared"
    )


def test_resources_with_the_same_uri_stay_apart(client):
    assert resource_of(client, "modern") == "note://shared"
    templates = {
        t["name"]: t["uriTemplate"] for t in client.request("resources/templates/list")["resourceTemplates"]
    }
    for child in ("modern", "legacy"):
        template = templates[f"{child}__pages"]
        for uri, own in [
            (resource_of(client, child), "note://shared"),
            (template.format(page=3), "note://pages/3"),
        ]:
            result = client.request("resources/read", {"uri": uri})
            assert result["contents"][0]["text"] == f"{own} of {child}"
            assert client.version == LEGACY or {"resultType", "ttlMs", "cacheScope"} <= set(result)
        completing = {
            "ref": {"type": "ref/resource", "uri": template},
            "argument": {"name": "page", "value": ""},
        }
        assert client.request("completion/complete", completing)["completion"]["values"] == [
            "note://pages/{page}"
        ]


def test_a_missing_resource_has_the_code_of_the_clients_era(client):
    with pytest.raises(RpcError) as refused:
        client.request("resources/read", {"uri": resource_of(client, "legacy") + "-not"})
    assert refused.value.code == (-32602 if client.version == MODERN else -32002)


def test_a_subscriber_hears_of_updates(client, child):
    uri = resource_of(client, child)
    notices = client.notices(resourceSubscriptions=[uri])
    if client.version == LEGACY:
        client.request("resources/subscribe", {"uri": uri})
    client.text(f"{child}__touch", uri="note://shared")
    assert notices.until("notifications/resources/updated")["uri"] == uri
    notices.close()
    if client.version == LEGACY:
        client.request("resources/unsubscribe", {"uri": uri})
    wait_until(lambda: json.loads(client.text(f"{child}__received"))["subscribed"] == [])


def test_marked_arguments_are_mirrored_into_headers_and_checked(gateway):
    params = {"name": "modern_http__received", "arguments": {"zone": "世界"}}
    seen = json.loads(gateway.client(LEGACY).request("tools/call", params)["content"][0]["text"])
    assert seen["headers"]["mcp-param-zone"] == "=?base64?5LiW55WM?="
    assert "authorization" not in seen["headers"]
    for header, status in [("=?base64?5LiW55WM?=", 200), ("other", 400), (None, 400)]:
        assert (
            gateway.post(gateway.message("tools/call", params), {"Mcp-Param-Zone": header}).status == status
        )


def test_a_stream_that_a_legacy_server_ends_early_is_resumed(gateway):
    assert gateway.text("legacy_http__polled", text="later") == "later"


def test_instructions_include_the_backends(gateway):
    for introduction in (gateway.request("server/discover"), gateway.client(LEGACY).introduction):
        assert "gateway__job" in introduction["instructions"]
        assert "legacy_http: Ask the fixture." in introduction["instructions"]


def test_an_unknown_tool_gets_a_suggestion(client):
    with pytest.raises(RpcError, match='Did you mean "modern__echo"') as refused:
        client.call("modern__ehco")
    assert refused.value.code == -32602


def test_what_a_client_would_refuse_in_a_tool_is_made_acceptable(client):
    tool, result = client.tools()["modern__loose"], client.call("modern__loose")["structuredContent"]
    assert tool["inputSchema"] == {"type": "object"}
    expected = ({"type": "array"}, [1]) if client.version == MODERN else (None, {"result": [1]})
    assert (tool.get("outputSchema"), result) == expected
