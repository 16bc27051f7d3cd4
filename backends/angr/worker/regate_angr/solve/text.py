"""Text and numbers whose content, and even length, may be unknown."""

import itertools
import struct
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from angr import claripy

# angr's expressions and states, which come without types.
Value: TypeAlias = Any
Condition: TypeAlias = Any
State: TypeAlias = Any

LENGTH_BITS = 32
# The variables that stand for input have names that start so.
INPUT = "input"
EVERY_BYTE = frozenset(range(256))
WHITESPACE = frozenset(b" \t\n\v\f\r")
NEWLINE = ord("\n")


def constant(value: int, bits: int = 8) -> Value:
    return claripy.BVV(value % (1 << bits), bits)


def known(value: Value) -> int | None:
    return None if value.symbolic else int(value.concrete_value)


def operands(value: Value) -> list[Value]:
    """Those that are unknown."""
    return [each for each in value.args if isinstance(each, claripy.ast.Base) and each.symbolic]


def resize(value: Value, bits: int, signed: bool = False) -> Value:
    extra = bits - value.size()
    if extra <= 0:
        return value[bits - 1 : 0]
    return value.sign_extend(extra) if signed else value.zero_extend(extra)


def is_among(byte: Value, members: Collection[int]) -> Condition:
    if (value := known(byte)) is not None:
        return claripy.BoolV(value in members)
    runs = [list(run) for inside, run in itertools.groupby(range(256), members.__contains__) if inside]
    tests = [
        byte == run[0] if len(run) == 1 else claripy.ULE(byte - run[0], run[-1] - run[0]) for run in runs
    ]
    return claripy.Or(claripy.false(), *tests)


def first(cases: Iterable[tuple[Condition, Value]], otherwise: Value) -> Value:
    """The value of the first case that holds. It reads no case after one that is sure to."""
    open_cases = []
    for condition, value in cases:
        if condition.is_true():
            otherwise = value
            break
        if not condition.is_false():
            open_cases.append((condition, value))
    for condition, value in reversed(open_cases):
        otherwise = claripy.If(condition, value, otherwise)
    return otherwise


@dataclass(frozen=True)
class Text:
    """The first `length` of `characters`."""

    characters: tuple[Value, ...]
    length: Value

    @staticmethod
    def of(characters: Iterable[Value | int]) -> "Text":
        values = tuple(constant(each) if isinstance(each, int) else each for each in characters)
        return Text(values, constant(len(values), LENGTH_BITS))

    @property
    def size(self) -> int | None:
        return known(self.length)

    def after(self, start: Sequence[Value]) -> "Text":
        return Text((*start, *self.characters), self.length + len(start))

    def laid_over(self, old: Sequence[Value], ending: bytes) -> list[Value]:
        """What memory holds once the text and `ending` are written over `old`."""
        result = []
        for index, byte in enumerate(old):
            cases = [
                (claripy.UGT(self.length, index), character)
                for character in self.characters[index : index + 1]
            ]
            cases += [
                (self.length == index - at, constant(ending[at])) for at in range(min(len(ending), index + 1))
            ]
            result.append(first(cases, byte))
        return result

    def variables(self) -> list[Value]:
        return [self.length, *self.characters]

    def spell(self, values: Sequence[int]) -> bytes:
        """`values` are those of its `variables`."""
        return bytes(values[1:][: values[0]])


@dataclass(frozen=True)
class Number:
    """A number that is solved for as such, and only then written out."""

    value: Value
    # As for printf: d, u, x, o or f.
    conversion: str

    def variables(self) -> list[Value]:
        return [self.value]

    def spell(self, values: Sequence[int]) -> bytes:
        value, bits = values[0], self.value.size()
        if self.conversion == "f":
            return repr(
                struct.unpack("f" if bits == 32 else "d", struct.pack("I" if bits == 32 else "Q", value))[0]
            ).encode()
        if self.conversion == "d" and value >> (bits - 1):
            value -= 1 << bits
        return format(value, self.conversion.replace("u", "d")).encode()


Piece: TypeAlias = Text | Number
