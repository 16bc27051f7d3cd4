"""Reads of `table[byte]`, as in `isalpha` or an S-box.

angr compares the whole address with each of the 256 that it may be. A choice by the byte's bits is far
quicker to solve.
"""

from typing import Any

from angr import claripy
from angr.storage import DefaultMemory

from .candidates import significant_bits
from .text import Value, constant, known, operands

MOST_NODES = 32


def deciding_byte(address: Value) -> Value | None:
    """The one unknown that `address` is computed from, if it fits a byte."""
    pending = [address]
    found: dict[int, Value] = {}
    for _ in range(MOST_NODES):
        if not pending:
            return found.popitem()[1] if len(found) == 1 else None
        value = pending.pop()
        if isinstance(value, claripy.ast.BV) and significant_bits(value) <= 8 <= value.size():
            found[value.hash()] = value
        elif value.op == "BVS":
            break
        else:
            pending += operands(value)
    return None


class TableMemory(DefaultMemory):  # type: ignore[misc]
    def load(self, addr: Any, size: Any = None, **options: Any) -> Value:
        load = super().load
        is_plain = isinstance(addr, claripy.ast.BV) and addr.symbolic and options.get("condition") is None
        if not is_plain or (byte := deciding_byte(addr)) is None:
            return load(addr, size, **options)
        bits = significant_bits(byte)
        indexes = [constant(index, byte.size()) for index in range(1 << bits)]
        places = [known(claripy.replace(addr, byte, index)) for index in indexes]
        if None in places:
            return load(addr, size, **options)
        entries = [load(place, size, **options) for place in places]
        for bit in range(bits):
            pairs = zip(entries[::2], entries[1::2], strict=True)
            entries = [
                clear if clear.hash() == set_.hash() else claripy.If(byte[bit] == 1, set_, clear)
                for clear, set_ in pairs
            ]
        return entries[0]
