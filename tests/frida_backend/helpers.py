import uuid

from harness import CACHE
from harness.tools import SessionTools
from programs.build import build, symbols

PYTHON = CACHE / "frida-venv/bin/python"
# An upper bound: calls return when the program ends or waits.
PATIENCE = 30


class Session(SessionTools):
    def __init__(self, gateway, first):
        super().__init__(gateway, "frida", first)

    def finish(self, **arguments):
        return self.messages(resume=True, timeout=PATIENCE, **arguments)


class Sample:
    """A stripped program with a notebook of its own, in which `compare` is `my_compare`."""

    def __init__(self, gateway, source="gatekeeper.c", flags=("-O1", "-fPIE", "-pie"), toolchain="x86-64"):
        self.gateway, self.addresses = gateway, symbols(build(source, toolchain, flags))
        self.binary = gateway.add(
            build(source, toolchain, flags, strip=True), f"{uuid.uuid4().hex}/it's mine"
        )
        self.path = gateway.workspace / self.binary
        with self.path.open("ab") as file:
            file.write(uuid.uuid4().bytes)
        for name in {"compare", "triangle", "password"} & self.addresses.keys():
            self.edit({"op": "rename", "at": self.addresses[name], "name": f"my_{name}"})

    def edit(self, *edits):
        self.gateway.text("native__annotate", binary=self.binary, edits=edits)

    def start(self, timeout=PATIENCE, **arguments):
        first = self.gateway.json("frida__start", binary=self.binary, timeout=timeout, **arguments)
        return Session(self.gateway, first)

    def error(self, **arguments):
        return self.gateway.error("frida__start", binary=self.binary, **arguments)


def of_kind(answer, kind):
    return [message for message in answer["items"] if message["kind"] == kind]


def strings(call):
    return [value["text"] for value in call["values"]]
