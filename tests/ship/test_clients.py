"""`regate connect`, `regate stdio` and .mcp.json."""

import asyncio
import json
import shlex
import subprocess
import tomllib
from urllib.parse import urlsplit

import mcp
import psutil
import pytest
import yaml

from harness import LEGACY, MODERN, ROOT, Client, executable, wait_until
from harness.gateway import is_alive, living

READERS = {
    "claude-code": lambda text: json.loads(shlex.split(text)[-1]),
    "claude-desktop": lambda text: json.loads(text)["mcpServers"]["regate"],
    "codex": lambda text: tomllib.loads(text)["mcp_servers"]["regate"],
    "cursor": lambda text: json.loads(text)["mcpServers"]["regate"],
    "vscode": lambda text: json.loads(text)["servers"]["regate"],
    "opencode": lambda text: json.loads(text)["mcp"]["regate"],
    "continue": lambda text: yaml.safe_load(text)["mcpServers"][0],
}


def connects(url, headers):
    return (
        "native__triage"
        in Client(urlsplit(url).port, headers["Authorization"].removeprefix("Bearer ")).tools()
    )


@pytest.mark.parametrize("client", sorted(READERS.keys() - {"claude-desktop"}))
def test_the_printed_configuration_connects(regate, gateway, client):
    server = READERS[client](
        regate("connect", client, "--state", gateway.state, "--port", str(gateway.port)).stdout
    )
    assert connects(
        server["url"],
        server.get("headers") or server.get("http_headers") or server["requestOptions"]["headers"],
    )


@pytest.mark.parametrize("client", READERS)
def test_the_printed_command_survives_an_awkward_path(regate, tmp_path, client):
    workspace = tmp_path / 'it\'s "my": #1 样本'
    server = READERS[client](regate("connect", client, "--stdio", "--workspace", workspace).stdout)
    command = server["command"] if client == "opencode" else [server["command"], *server["args"]]
    assert command[:4] == [str(executable()), "stdio", "--workspace", str(workspace)]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_official_sdk_uses_the_command_for_claude_desktop(regate, tmp_path, mode):
    server = READERS["claude-desktop"](regate("connect", "claude-desktop").stdout)
    (tmp_path / "workspace/note").write_text("from the workspace")

    async def use():
        async with mcp.Client(mcp.StdioServerParameters(**server, cwd="/"), mode=mode) as client:
            return client.protocol_version, await client.call_tool("shell__exec", {"command": "cat note"})

    version, result = asyncio.run(use())
    assert (
        version == (LEGACY if mode == "legacy" else MODERN) and "from the workspace" in result.content[0].text
    )


@pytest.fixture
def stdio(home_env, tmp_path):
    (tmp_path / "config.toml").write_text("max_body_mb = 1")
    command = [executable(), "stdio", "--config", "config.toml"]
    with subprocess.Popen(
        command, env=home_env, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        yield process


def send(process, message):
    process.stdin.write(
        message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"
    )
    process.stdin.flush()


def test_stdio_answers_bad_lines_and_goes_on(stdio):
    for line, code in [(b"{\xff\n", -32700), (b"x" * (3 << 20) + b"\n", -32600)]:
        send(stdio, line)
        assert json.loads(stdio.stdout.readline())["error"]["code"] == code
    send(stdio, b'\r\n\xef\xbb\xbf{"jsonrpc": "2.0", "id": 1, "method": "ping"}\r\n')
    stdio.stdin.close()
    assert json.loads(stdio.stdout.read()) == {"jsonrpc": "2.0", "id": 1, "result": {}}


@pytest.mark.parametrize("version", [LEGACY, MODERN])
def test_stdio_cancels_a_call_and_leaves_nothing_behind(stdio, version):
    params = {"name": "shell__exec", "arguments": {"command": "sleep 600", "timeout": 600}}
    if version == LEGACY:
        send(
            stdio,
            {"id": 0, "method": "initialize", "params": {"protocolVersion": LEGACY, "capabilities": {}}},
        )
        assert json.loads(stdio.stdout.readline())["result"]["protocolVersion"] == LEGACY
        send(stdio, {"id": 1, "method": "tools/call", "params": params})
    else:
        send(stdio, Client(0, None).message("tools/call", params, id=1))
    family = psutil.Process(stdio.pid).children
    [sleeper] = wait_until(lambda: living(family(recursive=True), lambda child: child.name() == "sleep"))
    send(stdio, {"method": "notifications/cancelled", "params": {"requestId": 1}})
    wait_until(lambda: not is_alive(sleeper))
    children = family(recursive=True)
    stdio.stdin.close()
    assert b'"id":1' not in stdio.stdout.read() and stdio.wait(30) == 0
    wait_until(lambda: not any(map(is_alive, children)))


@pytest.mark.parametrize("in_container", [False, True])
def test_mcp_json_finds_the_token(gateway, home_env, tmp_path, in_container):
    server = json.loads((ROOT / ".mcp.json").read_text())["mcpServers"]["regate"]
    local, docker = tmp_path / ".local/state/regate/token", tmp_path / "docker"
    docker.write_text(f"#!/bin/sh\nprintf {gateway.token}" if in_container else "#!/bin/sh\nexit 1")
    docker.chmod(0o755)
    local.parent.mkdir(parents=True)
    local.write_text("of an earlier local run" if in_container else f"{gateway.token}\r\n")
    env = home_env | {"PATH": f"{tmp_path}:{home_env['PATH']}"}
    headers = json.loads(subprocess.check_output(server["headersHelper"], shell=True, cwd=ROOT, env=env))
    assert connects(server["url"].replace("${REGATE_PORT:-3100}", str(gateway.port)), headers)
