"""What Rust sends. Addresses are `0x…` text, since JavaScript's numbers cannot hold them."""

from typing import Any, Literal, TypeAlias, TypedDict

Json: TypeAlias = dict[str, Any]


class Refusal(Exception):
    """A failure whose text is meant for the caller."""


class Device(TypedDict):
    kind: Literal["local", "usb", "remote"]
    # A USB device's id, `usb` for the first, or a server's address.
    name: str
    token: str | None


class Streams(TypedDict):
    input: str
    output: str


class Spawn(TypedDict):
    program: str
    # With the program's name first; `None` for an app.
    argv: list[str] | None
    env: dict[str, str]
    cwd: str | None
    # On another device the output comes as messages.
    streams: Streams | None


class File(TypedDict):
    """The workspace's binary, which a process has loaded under this name."""

    name: str
    base: str


class Start(TypedDict):
    device: Device
    spawn: Spawn | None
    attach: int | str | None
    file: File | None


class Hooks(TypedDict):
    # Each has a `name`; hooks.js describes the rest.
    add: list[Json]
    remove: list[str]


class Script(TypedDict):
    name: str
    # `None` unloads it.
    source: str | None
    names: dict[str, str]


class Read(TypedDict):
    offset: int
    limit: int
    seconds: float
    resume: bool
    has_typed: bool


class Input(TypedDict):
    bytes: list[int]
