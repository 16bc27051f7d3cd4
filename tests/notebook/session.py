"""One binary with a notebook of its own."""

import subprocess
import uuid

from harness.tools import FileTools
from programs.build import TOOLCHAINS, build, symbols


class Session(FileTools):
    """Calls native tools on a copy of a program, made unique by bytes at its end."""

    def __init__(self, gateway, toolchain="x86-64", flags=(), strip=True, source="locked.c"):
        self.runner = TOOLCHAINS[toolchain].runner
        self.symbols = symbols(build(source, toolchain, flags))
        program = build(source, toolchain, flags, strip=strip)
        super().__init__(gateway, "native", gateway.add(program, f"{uuid.uuid4().hex}/{program.name}"))
        with self.path.open("ab") as file:
            file.write(uuid.uuid4().bytes)

    def at(self, name):
        return hex(self.symbols[name])

    def edit(self, *edits):
        return self.json("annotate", edits=edits)

    def entries(self):
        return self.items("annotations", limit=100_000)

    def run_export(self, *arguments):
        """What the patched copy prints."""
        path = self.gateway.workspace / self.json("export", format="binary", overwrite=True)["path"]
        return subprocess.check_output([*self.runner, path, *arguments], text=True, timeout=30)
