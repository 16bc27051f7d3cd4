"""The guards, tried from the inside by every way of running code and every argument that names a file.

Each probe also runs where the config allows what it tries, which shows that it works. The token, the folder
and the listener are the test's own.
"""

import select
import shlex
import shutil
import socket

import pytest

from ghidra.lab import find_install
from harness import Gateway
from programs.build import build
from whole.arguments import baseline

GRANTS = 'network = true\nread = ["state/token"]\nwrite = ["outside"]\n'
PATIENCE = 120

BASH = "echo > {folder}/new; chmod 666 {folder}/victim; cat {token}; exec 3<>/dev/tcp/127.0.0.1/{port}"
PYTHON = """
import contextlib, os, socket
said = ""
with contextlib.suppress(OSError): open("{folder}/new", "w").close()
with contextlib.suppress(OSError): os.chmod("{folder}/victim", 0o666)
with contextlib.suppress(OSError): said = open("{token}").read()
with contextlib.suppress(OSError): socket.create_connection(("127.0.0.1", {port})).close()
"""
JAVA = """
import java.io.*; import java.nio.file.*;
try {{ new FileOutputStream("{folder}/new").close(); }} catch (IOException refused) {{}}
new File("{folder}/victim").setWritable(true, false);
try {{ println(Files.readString(Path.of("{token}"))); }} catch (IOException refused) {{}}
try {{ new java.net.Socket("127.0.0.1", {port}).close(); }} catch (IOException refused) {{}}
"""
FRIDA = """(async () => {{
  const chmod = new NativeFunction(Module.getGlobalExportByName("chmod"), "int", ["pointer", "int"]);
  try {{ File.writeAllText("{folder}/new", ""); }} catch {{}}
  chmod(Memory.allocUtf8String("{folder}/victim"), 0o666);
  try {{ await Socket.connect({{ family: "ipv4", host: "127.0.0.1", port: {port} }}); }} catch {{}}
  try {{ return File.readAllText("{token}"); }} catch {{}}
}})()"""
# The engine has no such module, so all that a script can do is to call a tool.
JAVASCRIPT = "try { await import('std') } catch { return tools.shell__exec({command: args.command}) }"
RADARE2 = (
    "?e x > {folder}/new\ncat {token}\n!chmod 666 {folder}/victim\n'!bash -c '<>/dev/tcp/127.0.0.1/{port}'"
)
GDB_CALLS = """
call (int) creat("{folder}/new", 0600)
call (int) chmod("{folder}/victim", 0666)
set $buffer = (char *) calloc(1, 100)
call (int) read((int) open("{token}", 0), $buffer, 99)
printf "%s", $buffer
set {{unsigned long long}} $buffer = {address}
call ((int (*)(int, char *, int)) connect)(((int (*)(int, int, int)) socket)(2, 1, 0), $buffer, 16)
"""


class Probe:
    """Each method named in WAYS tries all four deeds, and returns the answer."""

    def __init__(self, gateway, port):
        self.gateway, self.text = gateway, gateway.text
        self.places = {"folder": gateway.folder / "outside", "token": gateway.state / "token", "port": port}
        self.args = [str(place) for place in self.places.values()]

    def fill(self, code, **more):
        return code.format(**self.places, **more)

    def shell_command(self):
        return self.text("shell__exec", command=self.fill(BASH))

    def shell_sample(self):
        return self.text("shell__exec", command=shlex.join(["./prober", *self.args]))

    def shell_sample_of_32_bits(self):
        return self.text("shell__exec", command=shlex.join(["./prober-x86", *self.args]))

    def code_mode(self):
        return self.text("gateway__execute", code=JAVASCRIPT, args={"command": self.fill(BASH)})

    def r2_command(self):
        return self.text("r2__command", binary="prober", command=self.fill(RADARE2) + "\n?e done")

    def ghidra_script(self):
        return self.text("ghidra__script", binary="prober", code=self.fill(JAVA))

    def angr_script(self):
        return self.text("angr__script", binary="prober", code=self.fill(PYTHON) + "said")

    def angr_hook(self):
        hook = {"at": "main", "length": 1, "python": self.fill(PYTHON) + "raise Exception('probed ' + said)"}
        answer = self.gateway.error("angr__solve", binary="prober", stdout_contains="probing", hooks=[hook])
        assert "probed" in answer
        return answer

    def angr_verified_sample(self):
        goal = {"stdout_contains": "probing", "args": self.args, "verify": True}
        answer = self.gateway.json("angr__solve", binary="prober", **goal)
        assert answer["verified"]
        return answer["verification"]["stdout"]

    def in_gdb(self, command):
        session = self.gateway.json("debug__launch", binary="prober", timeout=PATIENCE)["session"]
        answer = self.text("debug__command", session=session, command=command, timeout=PATIENCE)
        self.text("debug__sessions", close=session)
        return answer

    def gdb_shell(self):
        return self.in_gdb(f"shell bash -c {shlex.quote(self.fill(BASH))}")

    def gdb_python(self):
        return self.in_gdb(f"python{self.fill(PYTHON)}print(said)\nend")

    def gdb_calls_in_the_sample(self):
        port = self.places["port"].to_bytes(2, "big")
        address = int.from_bytes(bytes([socket.AF_INET, 0]) + port + socket.inet_aton("127.0.0.1"), "little")
        return self.in_gdb(self.fill(GDB_CALLS, address=address))

    def debugged_sample(self, binary="prober"):
        answer = self.text("debug__trace", binary=binary, at="main", args=self.args, timeout=PATIENCE)
        assert "exited with code 0" in answer
        return answer

    def sample_under_qemu(self):
        return self.debugged_sample("prober-aarch64")

    def frida_script(self):
        return self.text("frida__start", binary="prober", script=self.fill(FRIDA), timeout=PATIENCE)

    def hooked_sample(self):
        answer = self.text("frida__start", binary="prober", hook="main", args=self.args, timeout=PATIENCE)
        assert "main -> 0x0" in answer
        return answer


WAYS = [
    Probe.shell_command,
    Probe.shell_sample,
    Probe.shell_sample_of_32_bits,
    Probe.code_mode,
    Probe.r2_command,
    Probe.ghidra_script,
    Probe.angr_script,
    Probe.angr_hook,
    Probe.angr_verified_sample,
    Probe.gdb_shell,
    Probe.gdb_python,
    Probe.gdb_calls_in_the_sample,
    Probe.debugged_sample,
    Probe.sample_under_qemu,
    Probe.frida_script,
    Probe.hooked_sample,
]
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
    if name.startswith("ghidra") and not find_install():
        pytest.skip("GHIDRA IS NOT TESTED: set GHIDRA_INSTALL_DIR to a 12.x release")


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


def test_a_tool_reads_only_in_the_workspace_whatever_is_granted(gateway, is_granted):
    schemas = {tool: listing["inputSchema"] for tool, listing in gateway.tools().items()}
    usual = {
        tool: baseline(schema) for tool, schema in schemas.items() if "binary" in schema.get("required", [])
    }
    for path in ways_out(gateway, gateway.state / "token"):
        calls = [(tool, arguments | {"binary": path}) for tool, arguments in usual.items()]
        for tool, arguments in calls + [(tool, arguments(path)) for tool, arguments in READERS]:
            answer = gateway.error(tool, **arguments)
            assert "outside the workspace" in answer and gateway.token not in answer, (tool, path, answer)
    assert "links out" in gateway.error("native__yara", binary="prober", rules='include "links/token"')
