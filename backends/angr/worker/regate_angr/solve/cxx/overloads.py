"""One model serves all overloads of a name, and is told which is called."""

from collections.abc import Callable
from typing import TypeAlias

from ..libc.call import Call
from ..stream import Unsupported
from ..text import Value

Parameters: TypeAlias = tuple[str, ...]
Overloaded: TypeAlias = Callable[..., Value | int | None]
OVERLOADED: dict[str, Overloaded] = {}


def overloads(names: str) -> Callable[[Overloaded], Overloaded]:
    def register(function: Overloaded) -> Overloaded:
        OVERLOADED.update(dict.fromkeys(names.split(", "), function))
        return function

    return register


def unmodelled(call: Call, parameters: Parameters) -> Unsupported:
    return Unsupported(f"{call.name}({', '.join(parameters)}) is not modelled")
