"""Models of libstdc++'s `std::string` and streams."""

import functools
import re

import angr
import pydemumble

from ...loading import imports
from ..libc.call import Call, Model
from ..stream import Unsupported
from . import extraction, insertion
from .layout import VIRTUAL_FUNCTIONS, set_up
from .overloads import OVERLOADED, Parameters, overloads

__all__ = ["extraction", "insertion", "install", "set_up"]

TEMPLATE_ARGUMENTS = re.compile(r"(?<!operator)(?<!operator<)<[^<>()]*>")
SIGNATURE = re.compile(r"(?:(\w+)::)?(operator ?[^(]+|~?\w+)\((.*)\)")


def parse(symbol: str) -> tuple[str, Parameters] | None:
    """A name such as `string::append`, and the bare type of each argument, `this` included."""
    text = re.sub(
        r"std::|__cxx11::|__gnu_cxx::|basic_|\[abi:\w+\]| const\b|&", "", pydemumble.demangle(symbol)
    )
    while TEMPLATE_ARGUMENTS.search(text):
        text = TEMPLATE_ARGUMENTS.sub("", text)
    if (match := SIGNATURE.search(text)) is None:
        return None
    owner, name, listed = match.groups()
    parameters = [each.strip() for each in listed.split(",") if each.strip() not in ("", "allocator")]
    has_this = owner and not name.startswith("_S_")
    return (f"{owner}::{name}" if owner else name).strip(), (*[owner] * bool(has_this), *parameters)


def install(project: angr.Project) -> None:
    virtual = {
        name: project.loader.extern_object.get_pseudo_addr(name) for name in VIRTUAL_FUNCTIONS.values()
    }
    for symbol, address in (imports(project) | virtual).items():
        name, parameters = (parse(symbol) if symbol.startswith("_Z") else None) or (symbol, ())
        if function := OVERLOADED.get("__cxa_throw" if name.startswith("__throw_") else name):
            project.hook(
                address, Model(name, functools.partial(function, parameters=parameters)), replace=True
            )


@overloads("__cxa_throw")
def throw(call: Call, parameters: Parameters) -> None:
    raise Unsupported("it throws a C++ exception")


@overloads("__cxa_guard_acquire")
def acquire_guard(call: Call, parameters: Parameters) -> int:
    guard = call.pointer(0)
    was_set = call.single(call.load(guard, 1)[0])
    call.state.memory.store(guard, b"\1")
    return int(not was_set)
