"""Models of libstdc++'s `std::string` and standard streams."""

import functools
import re

import angr
import pydemumble

from ...loading import imports
from ..libc.call import Call, Model
from ..stream import Unsupported
from . import streams, strings
from .overloads import OVERLOADED, Parameters, overloads

__all__ = ["install", "streams", "strings"]

CLASSES = ("string", "istream", "ostream", "ios", "ios_base", "Init", "ctype", "allocator", "_Alloc_hider")
TEMPLATE_ARGUMENTS = re.compile(r"(?<!operator)(?<!operator<)<[^<>()]*>")
SIGNATURE = re.compile(r"(?:(\w+)::)?(operator ?[^(]+|~?\w+)\((.*)\)")


def parse(symbol: str) -> tuple[str, Parameters] | None:
    """A name such as `string::append`, and the bare type of each argument, `this` included."""
    text = re.sub(
        r"std::|__cxx11::|__gnu_cxx::|basic_|\[abi:\w+\]| const\b|&", "", pydemumble.demangle(symbol)
    )
    while TEMPLATE_ARGUMENTS.search(text):
        text = TEMPLATE_ARGUMENTS.sub("", text)
    if (match := SIGNATURE.search(text)) is None or (match[1] and match[1] not in CLASSES):
        return None
    owner, name, listed = match.groups()
    parameters = [each.strip() for each in listed.split(",") if each.strip() not in ("", "allocator")]
    has_this = owner and not name.startswith("_S_")
    return (f"{owner}::{name}" if owner else name).strip(), (*[owner] * bool(has_this), *parameters)


def install(project: angr.Project) -> None:
    for symbol, address in imports(project).items():
        name, parameters = (parse(symbol) if symbol.startswith("_Z") else None) or (symbol, ())
        if function := OVERLOADED.get("__cxa_throw" if name.startswith("__throw_") else name):
            project.hook(
                address, Model(name, functools.partial(function, parameters=parameters)), replace=True
            )


@overloads("__cxa_throw")
def throw(call: Call, parameters: Parameters) -> None:
    raise Unsupported("it throws a C++ exception")


@overloads(
    "allocator::allocator, allocator::~allocator, Init::Init, Init::~Init, ctype::_M_widen_init, "
    "ios_base::sync_with_stdio, string::~string, string::_M_dispose, string::reserve, ostream::flush, flush, "
    "operator delete, operator delete[], __cxa_atexit, __cxa_guard_release"
)
def pass_over(call: Call, parameters: Parameters) -> int:
    return call.pointer(0) if "flush" in call.name else 0


@overloads("__cxa_guard_acquire")
def acquire_guard(call: Call, parameters: Parameters) -> int:
    guard = call.pointer(0)
    was_set = call.single(call.load(guard, 1)[0])
    call.state.memory.store(guard, b"\1")
    return int(not was_set)
