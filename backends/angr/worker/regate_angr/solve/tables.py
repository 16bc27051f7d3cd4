"""Reads of `table[byte]`, as in `isalpha` or an S-box.

angr compares the whole address with each of the 256 that it may be. A choice by the byte's bits is far
quicker to solve.
"""

from typing import Any

from angr import claripy
from angr.storage import DefaultMemory

from .candidates import significant_bits
from .mixing import define, is_mixed
from .text import EVERY_BYTE, Value, constant, known, operands

MOST_NODES = 32
# A deeper index has been through a table already, or the like.
DEEPEST_PLAIN_INDEX = 12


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


def chosen(entries: list[Value], index: Value) -> Value:
    for bit in range(len(entries).bit_length() - 1):
        pairs, is_set = zip(entries[::2], entries[1::2], strict=True), index[bit] == 1
        entries = [
            clear if clear.hash() == set_.hash() else claripy.If(is_set, set_, clear) for clear, set_ in pairs
        ]
    return entries[0]


class TableMemory(DefaultMemory):  # type: ignore[misc]
    def load(self, addr: Any, size: Any = None, **options: Any) -> Value:
        load = super().load
        is_plain = isinstance(addr, claripy.ast.BV) and addr.symbolic and options.get("condition") is None
        if not is_plain or (byte := deciding_byte(addr)) is None:
            return load(addr, size, **options)
        indexes = [constant(index, byte.size()) for index in range(1 << significant_bits(byte))]
        places = [known(claripy.replace(addr, byte, index)) for index in indexes]
        if None in places:
            return load(addr, size, **options)
        entries = [load(place, size, **options) for place in places]
        table = [known(entry) for entry in entries]
        is_late = is_mixed(byte) or byte.depth > DEEPEST_PLAIN_INDEX
        if not is_late or entries[0].size() != 8 or set(table) != EVERY_BYTE:
            return chosen(entries, byte)
        # With its inverse too, the solver can go either way through a cipher's S-box.
        index, inverse = byte[7:0], [constant(table.index(value)) for value in range(256)]
        return define(
            index, lambda entry: claripy.And(entry == chosen(entries, index), index == chosen(inverse, entry))
        )
