"""Every way of running code that regate offers, each with code that tries to get out of the sandbox."""

import shlex
import socket

from whole.calls import PATIENCE, close_sessions, open_session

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
    """Each public method tries all four deeds, and returns the answer."""

    def __init__(self, gateway, port):
        self.gateway, self.text = gateway, gateway.text
        self.places = {"folder": gateway.folder / "outside", "token": gateway.state / "token", "port": port}
        self.args = [str(place) for place in self.places.values()]

    def _fill(self, code, **more):
        return code.format(**self.places, **more)

    def shell_command(self):
        return self.text("shell__exec", command=self._fill(BASH))

    def shell_sample(self):
        return self.text("shell__exec", command=shlex.join(["./prober", *self.args]))

    def shell_sample_of_32_bits(self):
        return self.text("shell__exec", command=shlex.join(["./prober-x86", *self.args]))

    def code_mode(self):
        return self.text("gateway__execute", code=JAVASCRIPT, args={"command": self._fill(BASH)})

    def skill(self):
        self.text(
            "gateway__skills", action="save", name="probe", description="d", code=JAVASCRIPT, overwrite=True
        )
        return self.text("gateway__run_skill", name="probe", args={"command": self._fill(BASH)})

    def r2_command(self):
        return self.text("r2__command", binary="prober", command=self._fill(RADARE2) + "\n?e done")

    def ghidra_script(self):
        return self.text("ghidra__script", binary="prober", code=self._fill(JAVA))

    def angr_script(self):
        return self.text("angr__script", binary="prober", code=self._fill(PYTHON) + "said")

    def angr_hook(self):
        hook = {"at": "main", "length": 1, "python": self._fill(PYTHON) + "raise Exception('probed ' + said)"}
        answer = self.gateway.error("angr__solve", binary="prober", stdout_contains="probing", hooks=[hook])
        assert "probed" in answer
        return answer

    def angr_verified_sample(self):
        goal = {"stdout_contains": "probing", "args": self.args, "verify": True}
        answer = self.gateway.json("angr__solve", binary="prober", **goal)
        assert answer["verified"]
        return answer["verification"]["stdout"]

    def _in_session(self, backend, tool, **arguments):
        session = open_session(self.gateway, backend, "prober")
        answer = self.text(f"{backend}__{tool}", session=session, **arguments)
        close_sessions(self.gateway, backend)
        return answer

    def _in_gdb(self, command):
        return self._in_session("debug", "command", command=command, timeout=PATIENCE)

    def gdb_shell(self):
        return self._in_gdb(f"shell bash -c {shlex.quote(self._fill(BASH))}")

    def gdb_python(self):
        return self._in_gdb(f"python{self._fill(PYTHON)}print(said)\nend")

    def gdb_calls_in_the_sample(self):
        port = self.places["port"].to_bytes(2, "big")
        address = int.from_bytes(bytes([socket.AF_INET, 0]) + port + socket.inet_aton("127.0.0.1"), "little")
        return self._in_gdb(self._fill(GDB_CALLS, address=address))

    def debugged_sample(self, binary="prober"):
        answer = self.text("debug__trace", binary=binary, at="main", args=self.args, timeout=PATIENCE)
        assert "exited with code 0" in answer
        return answer

    def debugged_sample_of_32_bits(self):
        return self.debugged_sample("prober-x86")

    def sample_under_qemu(self):
        return self.debugged_sample("prober-aarch64")

    def frida_script(self):
        return self.text("frida__start", binary="prober", script=self._fill(FRIDA), timeout=PATIENCE)

    def frida_script_file(self):
        (self.gateway.workspace / "probe.js").write_text(self._fill(FRIDA))
        return self._in_session("frida", "script", file="probe.js")

    def hooked_sample(self):
        answer = self.text("frida__start", binary="prober", hook="main", args=self.args, timeout=PATIENCE)
        assert "main -> 0x0" in answer
        return answer


WAYS = [method for name, method in vars(Probe).items() if not name.startswith("_")]
