import contextlib
import subprocess
import uuid

import psutil

from harness.gateway import is_alive, wait_until
from harness.tools import FileTools
from programs.build import TOOLCHAINS, build, symbols


class Sample(FileTools):
    """A compiled program in a gateway's workspace. A `private` one has a notebook and a worker of its own."""

    def __init__(self, gateway, source, toolchain="x86-64", flags=(), strip=False, private=False):
        gateway.require("angr")
        self.runner = TOOLCHAINS[toolchain].runner
        self.symbols = symbols(build(source, toolchain, flags))
        program = build(source, toolchain, flags, strip=strip)
        super().__init__(gateway, "angr", gateway.add(program, f"{uuid.uuid4().hex}/{program.name}"))
        if private:
            with self.path.open("ab") as file:
                file.write(uuid.uuid4().bytes)

    def at(self, name):
        return hex(self.symbols[name])

    def solve(self, **arguments):
        """The bytes of each input, by its source."""
        answer = self.json("solve", **arguments)
        assert answer["status"] == "found", answer
        assert answer["verified"] is (True if arguments.get("verify") else None), answer
        return {each["source"]: bytes.fromhex(each["hex"]) for each in answer["inputs"]}

    def run(self, inputs, folder):
        """What the real program prints, without regate's help."""
        for source, content in inputs.items():
            if source.startswith("file "):
                path = folder / source.removeprefix("file ")
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)
        argv = [content for source, content in inputs.items() if source.startswith("argv")]
        command, stdin = [*self.runner, self.path, *argv], inputs.get("stdin", b"")
        return subprocess.run(command, input=stdin, cwd=folder, capture_output=True, timeout=60).stdout


def workers(gateway):
    """Workers, and the forks that answer their calls."""
    found = []
    for process in gateway.descendants("angr"):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] * (is_alive(process) and process.name().startswith("python"))
    return found


def settled_workers(gateway):
    """The workers, once every fork has ended."""
    wait_until(lambda: not any(map(has_forks, workers(gateway))))
    return workers(gateway)


def has_forks(worker):
    with contextlib.suppress(psutil.NoSuchProcess):
        return bool(worker.children())
