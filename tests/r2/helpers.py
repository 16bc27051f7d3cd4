import contextlib
import subprocess

import psutil

from harness import wait_until
from harness.gateway import is_alive


def workers(gateway):
    return gateway.processes("radare2", "r2") + gateway.processes("r2", "r2")


def kill_workers(gateway):
    running = workers(gateway)
    assert running
    for process in running:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: not any(map(is_alive, running)))


def annotate(gateway, binary, *edits):
    gateway.text("native__annotate", binary=binary, edits=list(edits))


def undo(gateway, binary):
    gateway.text("native__history", binary=binary, action="undo")


def raw(gateway, binary, command):
    return gateway.json("r2__command", binary=binary, command=command)["output"]


def objdump(program, function):
    """The address of each instruction."""
    command = ["llvm-objdump", f"--disassemble-symbols={function}", "--no-show-raw-insn", program]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [int(line.split(":")[0], 16) for line in lines if ":  " in line and "\t" in line]


def addresses(rows, field="address"):
    return [int(row[field], 16) for row in rows]
