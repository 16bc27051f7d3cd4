"""Calls one function, outside the search."""

from collections.abc import Sequence
from typing import Any

import angr
from angr import sim_type

from .stream import Unsupported
from .text import State, Value

USED_STACK = 1 << 16


def entering(state: State, address: int, values: Sequence[Value], convention: Any = None) -> State:
    types: list[Any] = [sim_type.SimTypeNum(value.size(), signed=True) for value in values]
    prototype = sim_type.SimTypeFunction(types, sim_type.SimTypeInt())
    factory = state.project.factory
    entered = factory.call_state(
        address, *values, base_state=state, prototype=prototype, cc=convention or factory.cc()
    )
    if state.arch.name.startswith("MIPS"):
        entered.regs.t9 = address
    return entered


def leave_frames_behind(state: State) -> None:
    """Pointers that earlier calls left on the stack would pass for the ends of later buffers."""
    state.regs.sp -= USED_STACK


def finished(state: State, address: int, most_blocks: int) -> State | None:
    """The state once the function has returned, by the first way at each fork; `None` if it does not."""
    project, state = state.project, entering(state, address, [])
    for _ in range(most_blocks):
        try:
            state = project.factory.successors(state).flat_successors[0]
        except (angr.AngrError, angr.SimError, angr.claripy.ClaripyError, Unsupported, IndexError):
            return None
        if state.history.jumpkind.startswith(("Ijk_Exit", "Ijk_Sig", "Ijk_NoDecode")):
            return None
        if state.addr == project.simos.return_deadend:
            return state
    return None


def result_of(state: State) -> Value:
    arch = state.arch
    return state.registers.load(arch.ret_offset, arch.bytes, endness=arch.register_endness)
