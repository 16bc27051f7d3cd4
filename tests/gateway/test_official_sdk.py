"""The official Python SDK on both sides of the gateway."""

import asyncio
import sys
from pathlib import Path

import pytest
from mcp import Client
from mcp.types import ElicitResult

from gateway.children import http_server, section, stdio_child, without_built_ins
from harness import Gateway

SERVER = [sys.executable, str(Path(__file__).parent / "sdk_server.py")]


@pytest.fixture(scope="module")
def gateway():
    with http_server(command=SERVER) as url:
        children = [section("stdio", command=SERVER[0], args=SERVER[1:]), section("http", url=url)]
        children += [stdio_child(era, "--era", era) for era in ("modern", "legacy")]
        with Gateway(without_built_ins(*children), args=["--no-auth"]) as running:
            yield running


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_tools_progress_resources_and_questions(gateway, mode):
    progress = []

    async def on_progress(done, total, message):
        progress.append((done, total))

    async def on_question(context, params):
        return ElicitResult(action="accept", content={"name": "Ada"})

    async def work():
        async with Client(gateway.url, mode=mode, elicitation_callback=on_question) as client:
            await client.list_tools()
            for child in ("stdio", "http"):
                result = await client.call_tool(
                    f"{child}__math_add", {"a": 2**64, "b": 1}, progress_callback=on_progress
                )
                assert result.structured_content == {"result": 2**64 + 1}
            templates = (await client.list_resource_templates()).resource_templates
            uris = {template.name: template.uri_template for template in templates}
            for child in ("stdio", "http"):
                square = await client.read_resource(uris[f"{child}__square"].format(number=7))
                assert square.contents[0].text == "49"
            for child in ("modern", "legacy"):
                assert (await client.call_tool(f"{child}__ask")).content[0].text == "Ada"

    asyncio.run(work())
    assert progress == [(1, 2), (1, 2)]
