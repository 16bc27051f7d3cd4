"""Keeps the rounds of a cipher in a shape that the solver can undo.

claripy flattens sums and spreads slices over them, which loses the values between the rounds. So once a
value has been mixed with itself a few times, each further step gets a variable of its own, and an equation
that defines it. Given the last values, the solver then finds each earlier one by propagation alone.

Half of a cipher's output gives it no such start, and programs compare a word at a time. So the equations
are kept out of a path's constraints until the goal. That can only let an impossible path live longer.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import angr
from angr import claripy

from .candidates import significant_bits
from .text import INPUT, Condition, Value, known, operands, resize

# Variables for rounds are named so, or as input if they depend on any.
MIXED = "mixed"
MIXERS = ("__add__", "__sub__", "__xor__", "__mul__")
MOST_UNNAMED_ROUNDS = 2
# Parsing a number multiplies by less.
SMALLEST_MIXING_FACTOR = 1 << 16


class Definition(NamedTuple):
    variable: Value
    equation: Condition


# By the variable's name. A process serves one call, and all paths agree on these.
DEFINITIONS: dict[str, Definition] = {}


def define(value: Value, equation: Callable[[Value], Condition]) -> Value:
    """A new variable, as large as `value`, from which the equation derives it."""
    from_input = any(name.startswith(INPUT) for name in value.variables)
    variable = claripy.BVS(INPUT if from_input else MIXED, value.size())
    DEFINITIONS[variable.args[0]] = Definition(variable, equation(variable))
    return variable


def definitions(variables: Iterable[str]) -> list[Condition]:
    """The equations that tie these variables to the input."""
    pending = sorted(DEFINITIONS.keys() & variables)
    seen, equations = set(pending), []
    while pending:
        equations.append(equation := DEFINITIONS[pending.pop()].equation)
        pending += (new := sorted(name for name in equation.variables - seen if name in DEFINITIONS))
        seen.update(new)
    return equations


def is_mixed(value: Value) -> bool:
    return not DEFINITIONS.keys().isdisjoint(value.variables)


def is_round(value: Value) -> bool:
    """A checksum's steps are none, as each brings in new input."""
    if value.op not in MIXERS:
        return False
    if value.op == "__mul__" and any((known(each) or 0) >= SMALLEST_MIXING_FACTOR for each in value.args):
        return True
    *others, widest = sorted((each.variables for each in operands(value)), key=len)
    return bool(others) and (is_mixed(value) or any(each <= widest for each in others))


class Namer:
    def __init__(self) -> None:
        self.rounds: dict[int, int] = {}
        self.named: dict[int, Value] = {}

    def rounds_in(self, value: Value) -> int:
        if (key := value.hash()) not in self.rounds:
            self.rounds[key] = is_round(value) + max(map(self.rounds_in, operands(value)), default=0)
        return self.rounds[key]

    def name(self, value: Value) -> Value:
        """`value`, or a variable for it if it is a late round."""
        if not value.symbolic:
            return value
        if value.op == "Concat":
            # The lanes of a vector.
            return claripy.Concat(*map(self.name, value.args))
        if not is_round(value) or not (is_mixed(value) or self.rounds_in(value) > MOST_UNNAMED_ROUNDS):
            return value
        if value.hash() not in self.named:
            low = resize(value, min(max(significant_bits(value), 8), value.size()))
            self.named[value.hash()] = resize(define(low, lambda variable: variable == low), value.size())
        return self.named[value.hash()]


def install(project: angr.Project) -> None:
    engine, namer = project.factory.default_engine, Namer()
    perform = engine._perform_vex_expr_Op

    def operate(*arguments: Any) -> tuple[Value, Any]:
        result, dependencies = perform(*arguments)
        return namer.name(result), dependencies

    engine._perform_vex_expr_Op = operate
