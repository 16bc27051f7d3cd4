"""The few values that an expression's form allows, found without the solver.

Some may be impossible, but none is missing, which claripy's own interval arithmetic does not ensure.
"""

import operator
from collections.abc import Callable

from .text import Value, known

MOST_VALUES = 256
MOST_PAIRS = 4096
DEEPEST = 400
OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "__add__": operator.add,
    "__sub__": operator.sub,
    "__mul__": operator.mul,
    "__and__": operator.and_,
    "__or__": operator.or_,
    "__xor__": operator.xor,
    "__lshift__": lambda value, amount: value << min(amount, 256),
    "LShR": operator.rshift,
    "__mod__": lambda value, divisor: value % divisor if divisor else value,
}


def candidates(value: Value, most: int) -> list[int] | None:
    found = Outline().of(value) if value.depth <= DEEPEST else None
    return sorted(found) if found is not None and len(found) <= most else None


def significant_bits(value: Value, depth: int = 6) -> int:
    """All bits above these are zero."""
    if (number := known(value)) is not None:
        return number.bit_length()
    size: int = value.size()

    def of(index: int) -> int:
        return significant_bits(value.args[index], depth - 1)

    every = range(len(value.args))
    match value.op if depth else None:
        case "ZeroExt":
            return of(1)
        case "SignExt" if of(1) < value.args[1].size():
            return of(1)
        case "Extract":
            return min(max(of(2) - int(value.args[1]), 0), size)
        case "Concat":
            return size - int(value.args[0].size()) + of(0)
        case "LShR":
            return max(of(0) - (known(value.args[1]) or 0), 0)
        case "__and__":
            return min(map(of, every))
        case "__or__" | "__xor__":
            return max(map(of, every))
    return size


class Outline:
    def __init__(self) -> None:
        self.known: dict[int, set[int] | None] = {}

    def of(self, value: Value) -> set[int] | None:
        if not value.symbolic:
            return {value.concrete_value}
        if value.hash() not in self.known:
            size, found = 1 << value.size(), self.compute(value)
            if found is not None and len(found := {each % size for each in found}) <= MOST_VALUES:
                self.known[value.hash()] = found
            else:
                self.known[value.hash()] = set(range(size)) if size <= MOST_VALUES else None
        return self.known[value.hash()]

    def compute(self, value: Value) -> set[int] | None:
        name, operands = value.op, value.args
        if name == "If":
            sides = self.of(operands[1]), self.of(operands[2])
            return None if sides[0] is None or sides[1] is None else sides[0] | sides[1]
        if name in ("ZeroExt", "SignExt", "Extract"):
            if (inner := self.of(operands[-1])) is None or name == "ZeroExt":
                return inner
            sign = 1 << (operands[-1].size() - 1)
            return {each >> operands[1] if name == "Extract" else (each ^ sign) - sign for each in inner}
        if name not in OPERATIONS and name != "Concat":
            return None
        found = self.of(operands[0])
        for operand in operands[1:]:
            other = self.of(operand)
            if found is None or other is None or len(found) * len(other) > MOST_PAIRS:
                return None
            if name == "Concat":
                found = {high << operand.size() | low for high in found for low in other}
            else:
                found = {OPERATIONS[name](a, b) for a in found for b in other}
        return found
