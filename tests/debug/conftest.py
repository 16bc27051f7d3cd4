import pytest

from harness.tools import SessionTools
from programs.build import build, symbols

FLAGS = ["-O1", "-fPIE", "-pie"]


class Gatekeeper:
    """A stripped PIE whose functions the notebook names."""

    def __init__(self, gateway, toolchain, flags):
        gateway.require("debug")
        self.gateway = gateway
        self.path = build("gatekeeper.c", toolchain, [*FLAGS, *flags], strip=True)
        self.binary = gateway.add(self.path, f"{self.path.parent.name}/gate keeper's")
        self.addresses = symbols(build("gatekeeper.c", toolchain, [*FLAGS, *flags]))
        names = ("compare", "triangle", "spin", "attempts", "password")
        edits = [{"op": "rename", "at": self.addresses[name], "name": f"my_{name}"} for name in names]
        gateway.text("native__annotate", binary=self.binary, edits=edits)

    def launch(self, **arguments):
        return SessionTools(
            self.gateway, "debug", self.gateway.json("debug__launch", binary=self.binary, **arguments)
        )

    def attach(self, **arguments):
        return SessionTools(
            self.gateway, "debug", self.gateway.json("debug__attach", binary=self.binary, **arguments)
        )


@pytest.fixture
def gatekeeper(gateway):
    def make(toolchain="x86-64", flags=(), gateway=gateway):
        return Gatekeeper(gateway, toolchain, flags)

    yield make
    gateway.json("debug__sessions", close=[row["session"] for row in gateway.items("debug__sessions")])
