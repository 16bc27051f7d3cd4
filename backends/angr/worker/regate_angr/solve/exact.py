"""Asks z3's core directly.

The tactic that claripy uses substitutes each defined variable away, and ignores its timeout meanwhile.
"""

import functools
import operator
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import z3
from angr import claripy

from .text import Condition, Value

# These fold over any number of operands.
FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    **{f"__{name}__": getattr(operator, f"__{name}__") for name in ("add", "sub", "mul", "and", "or", "xor")},
    **{name: getattr(operator, name) for name in ("__lshift__", "__rshift__", "__eq__", "__ne__")},
    **{name: getattr(z3, name) for name in ("LShR", "RotateLeft", "RotateRight", "Concat", "And", "Or")},
    **{f"U{name}": getattr(z3, f"U{name}") for name in ("LT", "LE", "GT", "GE")},
    **{f"S{name}": getattr(operator, name.lower()) for name in ("LT", "LE", "GT", "GE")},
    "__floordiv__": z3.UDiv,
    "__mod__": z3.URem,
    "SDiv": operator.truediv,
    "SMod": z3.SRem,
}
OTHERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(z3, name) for name in ("Extract", "ZeroExt", "SignExt", "Not")},
    # `z3.If` spends ten times as long on checks, and a table has hundreds.
    "If": lambda *terms: (z3.BoolRef if z3.is_bool(terms[1]) else z3.BitVecRef)(
        z3.Z3_mk_ite(terms[0].ctx_ref(), *(each.ast for each in terms))
    ),
    "__neg__": operator.neg,
    "__invert__": operator.invert,
    "BVS": z3.BitVec,
    "BVV": z3.BitVecVal,
    "BoolV": z3.BoolVal,
    "Reverse": lambda whole: functools.reduce(
        z3.Concat, (z3.Extract(low + 7, low, whole) for low in range(0, whole.size(), 8))
    ),
}


class Untranslatable(Exception):
    """Floating point."""


@dataclass(frozen=True)
class Problem:
    constraints: Sequence[Condition]
    # Each defines a variable.
    equations: Sequence[Condition]
    # They hold for this question only.
    extra: Sequence[Condition]
    # The defined variables that the constraints speak of.
    outputs: Sequence[Value]
    milliseconds: int


def example(solver: Any, probe: Any, assumed: Sequence[Any], deadline: float) -> Any:
    """A value of `probe`, or `None` if what is assumed cannot hold."""
    solver.set(timeout=max(int(1000 * (deadline - time.monotonic())), 1))
    if (outcome := solver.check(*assumed)) == z3.unknown:
        raise claripy.ClaripySolverInterruptError(solver.reason_unknown())
    return solver.model().eval(probe, model_completion=True).py_value() if outcome == z3.sat else None


def forced_bits(conditions: Sequence[Any], whole: Any, deadline: float) -> list[Any]:
    """What the conditions alone imply. It takes a search to see that `memcmp(a, b) == 0` fixes each byte."""
    solver = z3.SimpleSolver()
    solver.add(conditions)
    if (one := example(solver, whole, [], deadline)) is None:
        return [z3.BoolVal(False)]
    mask = (1 << whole.size()) - 1
    while (other := example(solver, whole, [whole & mask != one & mask], deadline)) is not None:
        mask &= ~(one ^ other)
    return [whole & mask == one & mask]


class Core:
    """Keeps what it has learnt for as long as the constraints only grow."""

    def __init__(self) -> None:
        self.terms: dict[int, Any] = {}
        self.held: set[int] = set()
        self.solver: Any = None

    def term(self, value: Any) -> Any:
        if not isinstance(value, claripy.ast.Base):
            return value
        if (key := value.hash()) not in self.terms:
            if value.op in FOLDS:
                self.terms[key] = functools.reduce(FOLDS[value.op], [self.term(each) for each in value.args])
            elif value.op in OTHERS:
                self.terms[key] = OTHERS[value.op](*[self.term(each) for each in value.args])
            else:
                raise Untranslatable
        return self.terms[key]

    def values(self, problem: Problem, value: Value, most: int) -> list[Any]:
        """Those that `value` can have: none, if the problem has no solution."""
        try:
            return self.translated_values(problem, self.term(value), most)
        except Untranslatable:
            ordinary = claripy.Solver(timeout=problem.milliseconds)
            ordinary.add([*problem.constraints, *problem.equations, *problem.extra])
            return list(ordinary.eval(value, most)) if ordinary.satisfiable() else []

    def translated_values(self, problem: Problem, probe: Any, most: int) -> list[Any]:
        wanted = {each.hash(): self.term(each) for each in (*problem.constraints, *problem.equations)}
        assumed = [self.term(each) for each in problem.extra]
        deadline = time.monotonic() + problem.milliseconds / 1000
        if problem.outputs:
            conditions = [*map(self.term, problem.constraints), *assumed]
            assumed += forced_bits(conditions, self.term(claripy.Concat(*problem.outputs)), deadline)
        if not self.held or not self.held <= wanted.keys():
            self.held, self.solver = set(), z3.SimpleSolver()
        self.solver.add([term for key, term in wanted.items() if key not in self.held])
        self.held = set(wanted)
        found: list[Any] = []
        while len(found) < most and (one := example(self.solver, probe, assumed, deadline)) is not None:
            found.append(one)
            assumed.append(probe != one)
        return found
