"""A gateway on a free loopback port, with a workspace, state folder and config of its own."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil

from .client import MODERN, Client, Json

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "regate"
ANGR_PYTHON = CACHE / "angr-venv" / "bin" / "python"

T = TypeVar("T")


def executable() -> Path:
    path = Path(os.environ.get("REGATE_BIN") or ROOT / "target/release/regate")
    assert path.exists(), f"{path} is missing: run `cargo build --release`, or set REGATE_BIN"
    return path.resolve()


def wait_until(condition: Callable[[], T | None], seconds: float = 30) -> T:
    """Returns the first true value of `condition`."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


class Gateway(Client):
    """Also a modern client of itself.

    With `wait`, it returns when no backend is starting any more. `launcher` is a command to run it under.
    """

    def __init__(
        self,
        config: str = "",
        *,
        env: Mapping[str, str] | None = None,
        args: Sequence[str] = (),
        launcher: Sequence[str | Path] = (),
        wait: bool = True,
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="regate-")).resolve()
        self.workspace, self.state = self.folder / "workspace", self.folder / "state"
        self.config = self.folder / "config.toml"
        self.config.write_text(config)
        inherited = {name: value for name, value in os.environ.items() if name != "REGATE_TOKEN"}
        # Frida lies where `regate setup` would put it.
        data = self.folder / "data"
        (data / "regate").mkdir(parents=True)
        (data / "regate/frida").symlink_to(CACHE / "frida-venv")
        self.env = (
            {"REGATE_PYTHON": str(ANGR_PYTHON)} | inherited | {"XDG_DATA_HOME": str(data)} | dict(env or {})
        )
        self._args, self._launcher, self._wait = args, launcher, wait
        try:
            self.start()
        except BaseException:
            self.close()
            raise

    def start(self) -> None:
        places = ["--workspace", self.workspace, "--state", self.state, "--config", self.config]
        command = [executable(), "serve", "--host", "127.0.0.1", "--port", "0", *places, *self._args]
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                list(map(str, [*self._launcher, *command])),
                env=self.env,
                stdout=log,
                stderr=log,
                stdin=subprocess.DEVNULL,
                process_group=0,
            )
        listening = wait_until(self._address)
        self.url = listening[0]
        token_file = self.state / "token"
        token = self.env.get("REGATE_TOKEN") or (token_file.read_text() if token_file.exists() else None)
        super().__init__(int(listening[1]), token)
        if self._wait:
            wait_until(
                lambda: all(backend["state"] != "starting" for backend in self.backends().values()), 90
            )

    def _address(self) -> re.Match[str] | None:
        assert self.process.poll() is None, f"the gateway exited:\n{self.log()}"
        return re.search(r"http://127\.0\.0\.1:(\d+)/mcp", self.log())

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Returns when the gateway and everything that it started are gone."""
        if self.process.poll() is None:
            family = self.descendants()
            self.process.send_signal(how)
            self.process.wait(30)
            wait_until(lambda: not any(map(is_alive, family)))

    def restart(self, how: signal.Signals = signal.SIGTERM) -> None:
        """With the same folders, on a new port."""
        self.stop(how)
        self.start()

    def close(self) -> None:
        if hasattr(self, "process"):
            self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def log(self) -> str:
        """All that it has written to stdout and stderr since its last start."""
        return (self.folder / "log").read_text(errors="replace")

    def client(self, version: str = MODERN, capabilities: Json | None = None, query: str = "") -> Client:
        """`query` chooses a view."""
        return Client(self.port, self.token, version, capabilities, query)

    def add(self, source: Path | str, name: str | None = None) -> str:
        """Copies a file into the workspace, and returns the name to give as `binary`."""
        name = name or Path(source).name
        (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, self.workspace / name)
        return name

    def shell(self, command: str) -> Any:
        return self.json("shell__exec", command=command)

    def backends(self) -> dict[str, Json]:
        return {backend["name"]: backend for backend in self.json("gateway__status")["backends"]}

    def require(self, backend: str) -> None:
        """Fails, saying how to install it, unless the backend is ready."""
        status = self.backends()[backend]
        assert status["state"] == "ready", f"backend {backend} {status['last_error']}. {status['fix']}"

    def pid(self, backend: str) -> int:
        pid: int = wait_until(lambda: self.backends()[backend]["pid"])
        return pid

    def kill_backend(self, backend: str) -> None:
        """Sends SIGKILL, and returns when the gateway has noticed. The next call waits for the restart."""
        pid = self.pid(backend)
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: self.backends()[backend]["pid"] != pid)

    def descendants(self, backend: str | None = None) -> list[psutil.Process]:
        """Of one backend, or of the gateway."""
        return psutil.Process(self.pid(backend) if backend else self.process.pid).children(recursive=True)

    def processes(self, name: str, backend: str | None = None) -> list[psutil.Process]:
        """The living descendants whose name starts with `name`."""
        return living(self.descendants(backend), lambda process: process.name().startswith(name))


def living(
    processes: Sequence[psutil.Process], is_wanted: Callable[[psutil.Process], bool]
) -> list[psutil.Process]:
    """Any of them may end while it is looked at."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if is_wanted(process) and is_alive(process):
                found.append(process)
    return found


def is_alive(process: psutil.Process) -> bool:
    """A zombie whose parent has died is for init to reap, and a container may have none."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
