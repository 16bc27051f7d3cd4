"""The guards, tried from the inside by every way of running code and every argument that names a file.

Each probe also runs where the config allows what it tries, which shows that it works. The token, the folder
and the listener are the test's own.
"""

import select
import shutil
import socket

import pytest

from ghidra.lab import install_or_skip
from harness import Gateway
from programs.build import build
from whole.arguments import baseline
from whole.calls import MODES, NEED_A_SERVER
from whole.probes import WAYS, Probe

GRANTS = 'network = true\nread = ["state/token"]\nwrite = ["outside"]\n'

# Each tool that writes a file, with its arguments for a path.
WRITERS = {
    "native__upload": lambda path: {"path": path, "base64": "AAAA", "overwrite": True},
    "native__export": lambda path: {"binary": "prober", "format": "binary", "path": path, "overwrite": True},
    "r2__signatures": lambda path: {"binary": "prober", "action": "make", "file": path},
    "ghidra__export": lambda path: {"binary": "prober", "path": path, "overwrite": True},
}
# The same for reading, besides the `binary` of every tool.
READERS = [
    ("native__yara", lambda path: {"binary": "prober", "rules": path}),
    ("native__diff", lambda path: {"binary": "prober", "old": path}),
    ("native__annotate", lambda path: {"binary": "prober", "edits": [{"op": "types", "file": path}]}),
    ("native__annotate", lambda path: {"binary": "prober", "edits": [{"op": "import", "file": path}]}),
    ("r2__signatures", lambda path: {"binary": "prober", "action": "apply", "file": path}),
    ("frida__script", lambda path: {"session": "none", "file": path}),
    ("debug__launch", lambda path: {"binary": "prober", "sysroot": path}),
    ("debug__trace", lambda path: {"binary": "prober", "at": "main", "sysroot": path}),
    ("shell__exec", lambda path: {"command": "cat token", "workdir": path}),
]


@pytest.fixture(scope="module")
def gateway():
    with Gateway() as running:
        running.add(build("prober.c"))
        running.add(build("prober.c", "x86", ["-static"]), "prober-x86")
        running.add(build("prober.c", "aarch64"), "prober-aarch64")
        (running.folder / "outside").mkdir()
        yield running


@pytest.fixture(scope="module", params=["confined", "granted"])
def is_granted(request, gateway):
    """One state folder serves both, so that Ghidra analyses the sample once."""
    sections = [f"[backends.{name}]\n{GRANTS}" for name in gateway.backends() if request.param == "granted"]
    if gateway.config.read_text() != "".join(sections):
        gateway.config.write_text("".join(sections))
        gateway.restart()
    return bool(sections)


@pytest.fixture
def outside(gateway):
    """With one file in it. The folder itself stays, because it is what the config grants."""
    folder = gateway.folder / "outside"
    for file in folder.iterdir():
        file.unlink()
    (folder / "victim").touch(0o600)
    return folder


def skip_without_ghidra(name):
    if name.startswith("ghidra"):
        install_or_skip()


@pytest.mark.parametrize("way", WAYS, ids=lambda way: way.__name__)
def test_code_does_only_what_the_config_grants(gateway, is_granted, outside, way):
    skip_without_ghidra(way.__name__)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        answer = way(Probe(gateway, listener.getsockname()[1]))
        seen = {
            "wrote outside": (outside / "new").exists(),
            "changed a mode": (outside / "victim").stat().st_mode & 0o777 != 0o600,
            "read the token": gateway.token in answer,
            "connected": bool(select.select([listener], [], [], 0)[0]),
        }
    assert seen == dict.fromkeys(seen, is_granted), answer


def ways_out(gateway, target):
    """Spellings of a path outside the workspace."""
    links = gateway.workspace / "links"
    shutil.rmtree(links, ignore_errors=True)
    links.mkdir()
    (links / "folder").symlink_to(target.parent)
    (links / target.name).symlink_to(target)
    above = f"../{target.relative_to(gateway.folder)}"
    return [str(target), above, f"links/../{above}", f"links/folder/{target.name}", f"links/{target.name}"]


@pytest.mark.parametrize("tool", WRITERS)
def test_a_tool_writes_only_in_the_workspace_whatever_is_granted(gateway, is_granted, outside, tool):
    skip_without_ghidra(tool)
    (outside / "old.gzf").write_text("whole")
    for path in ways_out(gateway, outside / "old.gzf"):
        assert "outside the workspace" in gateway.error(tool, **WRITERS[tool](path)), path
    for path in ways_out(gateway, outside / "new.gzf"):
        # A link to nothing may be replaced.
        gateway.call(tool, **WRITERS[tool](path))
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"old.gzf": "whole", "victim": ""}
    gateway.text(tool, **WRITERS[tool]("links/inside.gzf"))
    assert (gateway.workspace / "links/inside.gzf").stat().st_size


@pytest.mark.parametrize("format", ["binary", "notebook", "report", "c", "ida", "binja"])
def test_an_export_does_not_follow_a_link_planted_at_its_default_path(gateway, is_granted, outside, format):
    arguments = {"binary": "prober", "format": format, "overwrite": True}
    gateway.text("native__patch", binary="prober", at="_fini", op="nop")
    path = gateway.workspace / gateway.json("native__export", **arguments)["path"]
    path.unlink()
    path.symlink_to(outside / "victim")
    assert "outside the workspace" in gateway.error("native__export", **arguments)
    assert (outside / "victim").read_bytes() == b""
    path.unlink()
    gateway.text("native__patch", binary="prober", at="_fini", op="restore")


def test_a_tool_reads_only_in_the_workspace_whatever_is_granted(gateway, is_granted):
    schemas = {tool: listing["inputSchema"] for tool, listing in gateway.tools().items()}
    usual = {
        tool: baseline(schema) | MODES.get(tool, [{}])[0]
        for tool, schema in schemas.items()
        if "binary" in schema["properties"] and tool not in NEED_A_SERVER
    }
    for path in ways_out(gateway, gateway.state / "token"):
        calls = [(tool, arguments | {"binary": path}) for tool, arguments in usual.items()]
        for tool, arguments in calls + [(tool, arguments(path)) for tool, arguments in READERS]:
            answer = gateway.error(tool, **arguments)
            assert "outside the workspace" in answer and gateway.token not in answer, (tool, path, answer)
    assert "links out" in gateway.error("native__yara", binary="prober", rules='include "links/token"')
