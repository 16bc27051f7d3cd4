"""Turns a state that meets the goal into input that a person would type."""

import re
import string
from collections.abc import Iterable, Sequence

from angr import claripy

from ..protocol import Json
from .mixing import MIXED, definitions
from .text import INPUT, NEWLINE, Condition, Number, Piece, State, Text, is_among
from .world import FILE, World

PRINTABLE = frozenset(range(0x20, 0x7F))
PREFERRED = [
    frozenset(string.ascii_letters.encode() + string.digits.encode()),
    PRINTABLE,
    PRINTABLE | {NEWLINE},
]
# These exist on any machine, with content that no input decides.
SYSTEM_FILES = tuple(FILE + folder for folder in ("/dev/", "/proc/", "/sys/"))
KEPT_OUTPUT = 2000
TIDY_MILLISECONDS = 5000


def inputs_of(state: State) -> dict[str, Sequence[Piece]]:
    streams = World.of(state).streams.items()
    return {
        name: each.pieces for name, each in streams if each.was_read and not name.startswith(SYSTEM_FILES)
    }


def prefer(state: State, conditions: Iterable[Condition]) -> bool:
    wanted = claripy.And(claripy.true(), *conditions)
    possible = bool(state.solver.satisfiable(extra_constraints=[wanted]))
    if possible:
        state.add_constraints(wanted)
    return possible


def shorten(state: State, text: Text) -> None:
    low, high = 0, state.solver.eval(text.length)
    prefer(state, [claripy.ULE(text.length, high)])
    # Most often the length is forced, which the first question shows.
    middle = high - 1
    while low < high:
        if prefer(state, [claripy.ULE(text.length, middle)]):
            high = middle
        else:
            low = middle + 1
        middle = (low + high) // 2


def tidy(state: State) -> None:
    """Among the inputs that work, settles on short, printable text and small numbers."""
    state.solver._solver.timeout = TIDY_MILLISECONDS
    pieces = [piece for source in inputs_of(state).values() for piece in source]
    characters = []
    for piece in pieces:
        if isinstance(piece, Text):
            if piece.size is None:
                prefer(state, [piece.length != 0])
                shorten(state, piece)
            characters += [
                each for each in piece.characters[: state.solver.eval(piece.length)] if each.symbolic
            ]
    if not any(prefer(state, (is_among(each, allowed) for each in characters)) for allowed in PREFERRED):
        for character in characters:
            prefer(state, [is_among(character, PRINTABLE)])
    for piece in pieces:
        if isinstance(piece, Number) and piece.conversion != "f":
            limits = [limit for limit in (1000, 1 << 31) if limit >> piece.value.size() == 0]
            any(prefer(state, [claripy.ULT(piece.value, limit)]) for limit in limits)


def describe(state: State) -> Json:
    sources = inputs_of(state)
    output = World.of(state).output[-KEPT_OUTPUT:]
    variables = [
        each for pieces in (*sources.values(), output) for piece in pieces for each in piece.variables()
    ]
    # One question, so that all values come from one solution.
    unknown = [each for each in variables if each.symbolic]
    whole = state.solver.eval(claripy.Concat(*unknown)) if unknown else 0
    solved = []
    for variable in reversed(unknown):
        whole, value = divmod(whole, 1 << variable.size())
        solved.append(value)

    def spell(pieces: Sequence[Piece]) -> bytes:
        return b"".join(
            piece.spell(
                [solved.pop() if each.symbolic else each.concrete_value for each in piece.variables()]
            )
            for piece in pieces
        )

    return {
        "inputs": [{"source": name, "hex": spell(pieces).hex()} for name, pieces in sources.items()],
        "needs_input": any(
            not name.startswith("argv")
            or any(each.symbolic for piece in pieces for each in piece.variables())
            for name, pieces in sources.items()
        ),
        "stdout": spell(output)[-KEPT_OUTPUT:].decode(errors="replace"),
        "reached": state.globals.get("reached"),
        "assumed": assumptions(state),
    }


def assumptions(state: State) -> list[str]:
    """What the path depends on besides the input."""
    names = {name for constraint in state.solver.constraints for name in constraint.variables}
    names.update(*(equation.variables for equation in definitions(names)))
    names = {re.sub(r"^unconstrained_ret_|(_\d+){2}$", "", name) for name in names} - {INPUT, MIXED}
    streams = World.of(state).streams
    return sorted(names | {name for name in streams if name.startswith(SYSTEM_FILES)})
