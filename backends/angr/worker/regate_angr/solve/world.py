"""What one path has read and written. It is immutable, so that forks can share it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from .request import Shape
from .stream import Stream
from .text import Piece, State

STDIN = "stdin"
FILE = "file "


@dataclass(frozen=True)
class Buffer:
    """What lies behind a C++ stream."""

    kind: Literal["input", "stdout", "sink", "string", "closed"]
    # The rest is for a string.
    position: int = 0
    hit_end: bool = False
    # Writing would start before its end.
    overwrites: bool = False


@dataclass(frozen=True)
class World:
    shape: Shape
    # The only file that exists, if the caller named one.
    file: str | None
    # By the name that the answer gives them.
    streams: Mapping[str, Stream]
    # From a `FILE *` or a descriptor to its stream; to `None` if it is for writing.
    handles: Mapping[int, str | None] = field(default_factory=dict)
    buffers: Mapping[int, Buffer] = field(default_factory=dict)
    output: tuple[Piece, ...] = ()
    # The words of rand's generator, once it is seeded; `None` if the seed is unknown.
    random: tuple[int, ...] | None = ()
    # How many unlikely ways the path took.
    strangeness: int = 0

    @staticmethod
    def of(state: State) -> "World":
        world: World = state.globals["regate"]
        return world

    def put(self, state: State) -> None:
        state.globals["regate"] = self

    def with_stream(self, name: str, stream: Stream) -> "World":
        return replace(self, streams={**self.streams, name: stream})
