"""Tells which function of a stripped, linked-in C library is which, by what it does.

When the program first calls one, it is run on a few known inputs. If it does the same as one of our models on
all of them, that model takes its place. Any other keeps its own code.
"""

import enum
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import angr

from ..running import finished, result_of
from ..stream import Stream
from ..text import State, Text, Value, constant, known
from ..world import STDIN, World
from .call import LOWEST_POINTER, MODELS, Call, Model

MOST_BLOCKS = 1500
BUFFER_SIZE = 32
TYPED = b"12 ab\ncd\n"
UNBUFFERED = 2


class File(enum.Enum):
    """By the flags that glibc's `FILE` starts with."""

    IN = 0xFBAD2088
    OUT = 0xFBAD2084


# Bytes are passed in a buffer.
Probe: TypeAlias = tuple[bytes | int | File, ...]
# The models that share probes, the likeliest first.
FAMILIES: list[tuple[str, list[Probe]]] = [
    ("fgets", [(b"", 9, File.IN), (b"", 3, File.IN)]),
    ("getline", [(b"", b"", File.IN)]),
    ("getdelim", [(b"", b"", ord("a"), File.IN)]),
    ("fread", [(b"", 2, 4, File.IN)]),
    ("fwrite", [(b"abcde", 2, 2, File.OUT)]),
    ("__fgets_chk", [(b"", BUFFER_SIZE, 9, File.IN)]),
    ("fputs", [(b"a%%", File.OUT)]),
    ("putc", [(ord("a"), File.OUT)]),
    ("getc", [(File.IN,)]),
    ("fscanf", [(File.IN, b"%d %s", b"", b"")]),
    ("fprintf", [(File.OUT, b"a%d", 7)]),
    (
        "strlen strcspn strspn strcmp strncmp memcmp strcasecmp strncasecmp strcpy strcat strncpy "
        "puts printf gets scanf sprintf atol",
        [
            (b"34%sb", b"b%d", b"xy"),
            (b"abcd", b"abce", 3),
            (b"abcd", b"ba", 9),
            (b"ab\0c", b"ab\0d", 5),
            (b"aB", b"Ab", 2),
        ],
    ),
    ("sscanf", [(b"12 ab", b"%d %s", b"", b"")]),
    ("strtol", [(b"-1fz", b"", 16), (b"19", 0, 8)]),
    ("strchr", [(b"abcb", ord("b"), 0), (b"abcb", ord("z"), 9)]),
    ("snprintf", [(b"", 3, b"a%d", 789)]),
    ("__printf_chk", [(1, b"a%d", 7)]),
    ("putchar getchar", [(ord("a"),)]),
]
# Any further probe would only be text that these misread.
SETTLED_AT_ONCE = {"puts", "printf", "gets", "scanf", "sprintf"}


class Outcome(NamedTuple):
    result: int
    buffers: list[int | None]
    output: list[int | None]

    def as_specified(self, name: str) -> "Outcome":
        """Without what the standard leaves open."""
        if "cmp" in name:
            return self._replace(result=(self.result > 0) + (self.result >> 31))
        if name in ("getline", "getdelim"):
            return self._replace(buffers=[])
        return self._replace(result=0) if name.endswith("puts") else self


def unbuffer(project: angr.Project) -> dict[File, int]:
    """So that the library's own code neither reads ahead of the models nor holds output back."""
    main, memory, found = project.loader.main_object, project.loader.memory, {}
    order = "little" if project.arch.memory_endness == "Iend_LE" else "big"
    for file in File:
        for address in memory.find(file.value.to_bytes(4, order)):  # type: ignore[arg-type]
            if (segment := main.find_segment_containing(address)) and segment.is_writable:
                memory.pack_word(address, file.value | UNBUFFERED, size=4)
                found[file] = address
    return found


class Recogniser:
    def __init__(self, project: angr.Project, functions: Sequence[int]) -> None:
        self.project, self.unexamined = project, set(functions)
        self.files = unbuffer(project) if functions else {}
        self.names: dict[int, str] = {}
        # Where the models are run.
        self.stage: int = project.loader.extern_object.allocate()
        self.expected: dict[tuple[str, Probe], Outcome | None] = {}
        self.blank: State = None

    def start_from(self, state: State) -> None:
        world = World.of(state)
        typed = Stream.starting(world.shape | {"prefix": list(TYPED)}).end()
        self.blank, self.expected = state.copy(), {}
        replace(world, streams={STDIN: typed}, output=()).put(self.blank)

    def examine(self, state: State) -> None:
        """Hooks the function that `state` is entering, if it is one that has a model."""
        address = state.addr
        if address not in self.unexamined or self.project.is_hooked(address):
            return
        self.unexamined.remove(address)
        call = Model("", MODELS["strlen"]).observing(state)
        fitting = (family for family in FAMILIES if self.fits(call, family[1][0]))
        if name := next(filter(None, (self.member(address, *family) for family in fitting)), None):
            self.names[address] = name
            self.project.hook(address, Model(name, MODELS[name]))

    def fits(self, call: Call, probe: Probe) -> bool:
        """Whether the real arguments look like the probe's, which spares most runs."""
        first_buffer = next((index for index, each in enumerate(probe) if isinstance(each, bytes)), None)
        for index, wanted in enumerate(probe):
            value = known(call.word(index))
            if isinstance(wanted, File):
                flags = known(call.state.mem[value].uint32_t.resolved) if value else None
                if wanted not in self.files or (flags or 0) >> 16 != wanted.value >> 16:
                    return False
            # Some members of a family take only its first buffer.
            elif index == first_buffer and value is not None and value < LOWEST_POINTER:
                return False
        return True

    def member(self, address: int, names: str, probes: list[Probe]) -> str | None:
        left = names.split()
        for probe in probes:
            if (real := self.outcome(address, probe)) is None:
                return None
            left = [name for name in left if self.modelled(name, probe) == real.as_specified(name)]
            if not left or left[0] in SETTLED_AT_ONCE:
                break
        return next(iter(left), None)

    def modelled(self, name: str, probe: Probe) -> Outcome | None:
        if (name, probe) not in self.expected:
            self.project.hook(self.stage, Model(name, MODELS[name]), replace=True)
            outcome = self.outcome(self.stage, probe)
            self.expected[name, probe] = outcome and outcome.as_specified(name)
        return self.expected[name, probe]

    def outcome(self, address: int, probe: Probe) -> Outcome | None:
        state, buffers = self.blank.copy(), []

        def passed(argument: bytes | int | File) -> Value:
            if isinstance(argument, bytes):
                buffers.append(state.heap.allocate(BUFFER_SIZE))
                state.memory.store(buffers[-1], argument.ljust(BUFFER_SIZE, b"\0"))
                return constant(buffers[-1], state.arch.bits)
            return constant(self.files[argument] if isinstance(argument, File) else argument, state.arch.bits)

        end = finished(state, address, [passed(argument) for argument in probe], MOST_BLOCKS)
        if end is None or (result := known(result_of(end)[31:0])) is None:
            return None
        printed = (piece for piece in World.of(end).output if isinstance(piece, Text))
        return Outcome(
            result,
            [known(end.memory.load(buffer, BUFFER_SIZE)) for buffer in buffers],
            [known(character) for piece in printed for character in piece.characters],
        )
