"""One model serves all overloads of a name, and is told which is called."""

from collections.abc import Callable
from typing import TypeAlias

from ..libc.call import Call
from ..stream import Unsupported
from ..text import Value

Parameters: TypeAlias = tuple[str, ...]
Overloaded: TypeAlias = Callable[..., Value | int | None]
OVERLOADED: dict[str, Overloaded] = {}
# Each with scanf's letters for its size.
INTEGERS = {"short": "h", "int": "", "long": "l", "long long": "ll"}


def overloads(names: str) -> Callable[[Overloaded], Overloaded]:
    def register(function: Overloaded) -> Overloaded:
        OVERLOADED.update(dict.fromkeys(names.split(", "), function))
        return function

    return register


def unmodelled(call: Call, parameters: Parameters) -> Unsupported:
    return Unsupported(f"{call.name}({', '.join(parameters)}) is not modelled")


@overloads(
    "allocator::allocator, allocator::~allocator, Init::Init, Init::~Init, ctype::_M_widen_init, "
    "ios_base::ios_base, "
    "ios_base::sync_with_stdio, string::~string, string::_M_dispose, string::reserve, ostream::flush, flush, "
    "operator delete, operator delete[], __cxa_atexit, __cxa_guard_release"
)
def pass_over(call: Call, parameters: Parameters) -> Value:
    """Gives `this`, as some of them must."""
    return call.word(0)
