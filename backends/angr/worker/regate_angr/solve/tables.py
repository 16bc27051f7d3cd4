"""Reads of `table[byte]`, as in `isalpha` or an S-box.

angr compares the whole address with each of the 256 that it may be. A choice by the byte's bits is far
quicker to solve.
"""

from typing import Any

from angr import claripy
from angr.storage import DefaultMemory

from .text import Value, constant, known

MOST_NODES = 32


def deciding_byte(address: Value) -> Value | None:
    """The one unknown byte that `address` is computed from."""
    pending = [address]
    found: dict[int, Value] = {}
    for _ in range(MOST_NODES):
        if not pending:
            return found.popitem()[1] if len(found) == 1 else None
        value = pending.pop()
        if value.op == "BVS" and value.size() != 8:
            break
        if isinstance(value, claripy.ast.BV) and value.size() == 8:
            found[value.hash()] = value
        else:
            pending += [each for each in value.args if isinstance(each, claripy.ast.Base) and each.symbolic]
    return None


class TableMemory(DefaultMemory):  # type: ignore[misc]
    def load(self, addr: Any, size: Any = None, **options: Any) -> Value:
        load = super().load
        is_plain = isinstance(addr, claripy.ast.BV) and addr.symbolic and options.get("condition") is None
        if not is_plain or (byte := deciding_byte(addr)) is None:
            return load(addr, size, **options)
        places = [known(claripy.replace(addr, byte, constant(value))) for value in range(256)]
        if None in places:
            return load(addr, size, **options)
        entries = [load(place, size, **options) for place in places]
        for bit in range(8):
            pairs = zip(entries[::2], entries[1::2], strict=True)
            entries = [
                clear if clear.hash() == set_.hash() else claripy.If(byte[bit] == 1, set_, clear)
                for clear, set_ in pairs
            ]
        return entries[0]
