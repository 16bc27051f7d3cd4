"""docs/tools.md, from the tools as a running gateway lists them. scripts/tool-reference writes it."""

import itertools
import re
import tempfile
from pathlib import Path

from harness import ROOT, Gateway
from ship.engines import hollow_ghidra

PAGE = ROOT / "docs/tools.md"
INTRODUCTION = """\
# Tools

`scripts/tool-reference` generates this page from the tools' own declarations. Bold arguments are required.
A backend whose engine is missing lists no tools, and `gateway__status` says how to install it.

`binary` is a path in the workspace. `at` is an address or a name, as you would paste it: `0x401000`,
`main+0x10`, `sub_401000`. `offset` and `limit` page through a long answer.
"""


def catalogue():
    """Every built-in tool, and every prompt."""
    with tempfile.TemporaryDirectory() as folder, Gateway(env=hollow_ghidra(Path(folder))) as gateway:
        for name in gateway.backends():
            gateway.require(name)
        return gateway.tools(), gateway.request("prompts/list")["prompts"]


def type_of(schema):
    if not isinstance(schema, dict):
        return "any"
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "items" in schema:
        return f"list of {type_of(schema['items'])}"
    kinds = schema.get("type", "any")
    return kinds if isinstance(kinds, str) else " or ".join(kinds)


def rows(schema, prefix=""):
    for name, member in schema.get("properties", {}).items():
        shown = f"**`{prefix}{name}`**" if name in schema.get("required", []) else f"`{prefix}{name}`"
        member = member if isinstance(member, dict) else {}
        meaning = " ".join(member.get("description", "").split()).replace("|", "\\|")
        yield f"| {shown} | {type_of(member)} | {meaning} |"
        if isinstance(member.get("items"), dict):
            yield from rows(member["items"], f"{prefix}{name}[].")


def render(tools):
    lines = [INTRODUCTION]
    for backend, members in itertools.groupby(tools.values(), lambda tool: tool["name"].split("__")[0]):
        lines.append(f"## {backend}\n")
        for tool in members:
            description = re.sub(
                r"Installed: .*", "It names the programs that are installed.", tool["description"]
            )
            lines += [f"### `{tool['name']}`\n", description.replace("\n", "\\\n") + "\n"]
            if arguments := list(rows(tool["inputSchema"])):
                lines += ["| argument | type | meaning |", "| --- | --- | --- |", *arguments, ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(catalogue()[0]))
