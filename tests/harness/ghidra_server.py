"""A real Ghidra Server, on loopback."""

import hashlib
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .gateway import wait_until

USER, PASSWORD = "analyst", "correct-horse-7431"
MODULES = ["Framework/DB", "Framework/Docking", "Framework/FileSystem", "Framework/Generic", "Framework/Gui"]
MODULES += ["Framework/Help", "Framework/Utility", "Features/GhidraServer"]


def free_ports() -> int:
    """The first of the three in a row that a server takes."""
    while True:
        with suppress(OSError, OverflowError), ExitStack() as stack:
            first: int = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for port in (first + 1, first + 2):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


@contextmanager
def ghidra_server(install: Path, java: str, home: Path) -> Iterator[str]:
    """Gives its URL."""
    port = free_ports()
    (home / "repositories").mkdir(parents=True)
    salted = "salt" + hashlib.sha256(f"salt{PASSWORD}".encode()).hexdigest()
    (home / "repositories/users").write_text(f"{USER}:{salted}:*\n")
    jars = os.pathsep.join(str(install / "Ghidra" / module / "lib/*") for module in MODULES)
    options = [f"-Duser.home={home}", f"-Djava.io.tmpdir={home}", "-XX:TieredStopAtLevel=1", "-cp", jars]
    arguments = ["-i", "127.0.0.1", "-ip", "127.0.0.1", f"-p{port}", "-a0", "-e0", str(home / "repositories")]
    with (home / "log").open("w") as log:
        command = [java, *options, "ghidra.server.remote.GhidraServer", *arguments]
        server = subprocess.Popen(command, stdout=log, stderr=log, cwd=home, env={})
    try:
        wait_until(lambda: server.poll() is not None or "Registered" in (home / "log").read_text(), 120)
        assert server.poll() is None, (home / "log").read_text()
        yield f"ghidra://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()
