"""Programs under test, and the JVM that serves them."""

import os
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import CACHE
from harness.tools import FileTools
from programs.build import build, symbols

PIE = ("-O1", "-fPIE", "-pie")
RUNNING = "analysis is still running"


def find_install():
    root = Path(os.environ.get("GHIDRA_INSTALL_DIR") or CACHE / "ghidra")
    return root if (root / "Ghidra/application.properties").exists() else None


def install_or_skip():
    return find_install() or pytest.skip("GHIDRA IS NOT TESTED: set GHIDRA_INSTALL_DIR to a 12.x release")


def processes(gateway, name="java"):
    return gateway.processes(name, "ghidra")


def jvm(gateway, user="regate"):
    """The one for samples, or the one that talks to a server as `user`."""
    [found] = [process for process in processes(gateway) if f"-Duser.name={user}" in process.cmdline()]
    return found


def objdump(path, *options):
    return subprocess.run(["objdump", *options, path], capture_output=True, text=True, check=True).stdout


class File(FileTools):
    """Bytes in the workspace, and Ghidra's tools on them."""

    def __init__(self, gateway, content):
        super().__init__(gateway, "ghidra", f"sample-{uuid.uuid4().hex[:8]}")
        self.path.write_bytes(content)
        self.path.chmod(0o755)

    def analysed(self, **options):
        assert self.json("import", wait=True, **options)["state"] == "analyzed"
        return self

    def state(self):
        rows = self.gateway.items("ghidra__programs")
        return next((row["state"] for row in rows if row["binary"] == self.binary), None)

    def delete(self):
        self.gateway.text("ghidra__programs", delete=self.binary)

    def names(self):
        return {int(row["address"], 16): row["name"] for row in self.items("functions", limit=10_000)}

    def edit(self, *edits):
        self.text("native__annotate", edits=list(edits))

    def undo(self):
        self.text("native__history", action="undo")


class Sample(File):
    """A compiled program that no engine has seen: a random tail gives it an identity of its own."""

    def __init__(self, gateway, toolchain="x86-64", flags=PIE, strip=False, source="kiosk.c"):
        self.symbols = symbols(build(source, toolchain, flags))
        super().__init__(gateway, build(source, toolchain, flags, strip=strip).read_bytes() + os.urandom(16))

    def at(self, name):
        return hex(self.symbols[name])

    def code(self, name):
        return self.text("decompile", at=self.at(name))
