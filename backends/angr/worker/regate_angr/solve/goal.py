"""What a search looks for."""

from dataclasses import dataclass

import angr
from angr import claripy

from .mixing import is_mixed
from .request import Request
from .start import address_of
from .text import Condition, Piece, State, Text, Value, constant, resize
from .world import World


@dataclass(frozen=True)
class Goal:
    """All that is given must hold, in any order."""

    # From where angr stops to the address that the caller gave.
    find: dict[int, int]
    avoid: frozenset[int]
    stdout: bytes | None
    returns: int | None

    @staticmethod
    def of(project: angr.Project, request: Request) -> "Goal":
        return Goal(
            {address_of(project, place): place["address"] for place in request["find"]},
            frozenset(address_of(project, place) for place in request["avoid"]),
            None if request["stdout_contains"] is None else bytes(request["stdout_contains"]),
            request["returns"],
        )

    def note(self, state: State, printed_before: int) -> None:
        """Records in the state what it has achieved by its last step."""
        if state.addr in self.find and "reached" not in state.globals:
            state.globals["reached"] = self.find[state.addr]
        output = World.of(state).output
        if self.stdout is None or len(output) == printed_before or "printed" in state.globals:
            return
        printed = shows(output, printed_before, self.stdout)
        if not printed.is_false() and state.solver.satisfiable(extra_constraints=[printed]):
            state.add_constraints(printed)
            state.globals["printed"] = True

    def is_met(self, state: State, result: Value | None, result_bits: int) -> bool:
        """`result` is the exit code or the function's value, once there is one."""
        if (self.find and "reached" not in state.globals) or (
            self.stdout is not None and "printed" not in state.globals
        ):
            return False
        if self.returns is None:
            return True
        if result is None:
            return False
        bits = result_bits if -(1 << 31) <= self.returns < 1 << 32 else result.size()
        matches = resize(result, bits) == constant(self.returns, bits)
        if possible := bool(state.solver.satisfiable(extra_constraints=[matches])):
            state.add_constraints(matches)
        return possible


def shows(output: tuple[Piece, ...], first_new: int, wanted: bytes) -> Condition:
    """When the new output completes `wanted`. Input that is merely echoed does not count."""
    # Each character with the condition for its being there; `None` where nothing can match.
    cells: list[tuple[Value, Condition] | None] = []
    old = 0
    for index in reversed(range(len(output))):
        if old >= len(wanted) - 1 and index < first_new:
            break
        piece, own = output[index], list[tuple[Value, Condition] | None]()
        if isinstance(piece, Text):
            for at, character in enumerate(piece.characters):
                own.append(None if is_echo(character) else (character, claripy.UGT(piece.length, at)))
        own += [None] * (not isinstance(piece, Text) or piece.size is None)
        cells[:0] = own
        old += len(own) * (index < first_new)
    matches = []
    for start in range(len(cells) - len(wanted) + 1):
        tests = []
        for offset, expected in enumerate(wanted):
            cell = cells[start + offset]
            if cell is None or (test := claripy.And(cell[0] == expected, cell[1])).is_false():
                break
            tests.append(test)
        else:
            matches.append(claripy.And(*tests))
    return claripy.Or(claripy.false(), *matches)


def is_echo(character: Value) -> bool:
    pending, seen = [character], set()
    while pending:
        value = pending.pop()
        if value.op == "BVS" and not is_mixed(value):
            return True
        if value.op == "If" and value.hash() not in seen:
            seen.add(value.hash())
            pending += value.args[1:]
    return False
