"""What Rust sends. Addresses are the file's own; those of Thumb code are odd, as angr has them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict

Json: TypeAlias = dict[str, Any]


class Refusal(Exception):
    """A failure whose text is meant for the caller."""


@dataclass(frozen=True)
class Reporter:
    progress: Callable[[str], None]
    # The answer to give if the call is stopped before it has a better one.
    checkpoint: Callable[[Json], None]


class Region(TypedDict):
    name: str
    address: int
    size: int
    permissions: str


class Layout(TypedDict):
    """The native engine's memory image. Its file holds the segments one after another, from `offset` on."""

    offset: int
    arch: str
    big_endian: bool
    windows: bool
    entry: int
    segments: list[Region]
    sections: list[Region]
    imports: list[tuple[int, str]]


class Load(TypedDict):
    path: str
    base: int
    layout: Layout | None
    memory_cap: int


class Seed(TypedDict):
    address: int
    # Empty for a function that is not to be scanned.
    ranges: list[tuple[int, int]]
    no_return: bool
    # The import that it only jumps to.
    stands_for: str | None
    # That import's signature, and the definitions of its types.
    prototype: tuple[Json, list[Json]] | None


class Table(TypedDict):
    address: int
    size: int
    entry_size: int


class Jump(TypedDict):
    address: int
    targets: list[int]
    table: Table | None


class Scope(TypedDict):
    """The code that a question needs."""

    functions: list[Seed]
    jumps: list[Jump]


class Variable(TypedDict):
    variable: str
    name: str | None
    type: Json | None


class Knowledge(TypedDict):
    """Names and the notebook's edits. Types are in the JSON form of the crate regate-ctypes."""

    names: list[tuple[int, str]]
    comments: list[tuple[int, str]]
    definitions: list[Json]
    prototypes: list[tuple[int, Json]]
    data: list[tuple[int, Json]]


class Question(TypedDict):
    """A request about one function."""

    function: int
    scope: Scope
    knowledge: Knowledge
