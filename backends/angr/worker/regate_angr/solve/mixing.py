"""Keeps the rounds of a cipher in a shape that the solver can undo.

claripy flattens sums and spreads slices over them, which loses the values between the rounds. So once a
value has been mixed with itself a few times, each further step gets a variable of its own, and an equation
that defines it. Given the last values, the solver then finds each earlier one by propagation alone.

Half of a cipher's output gives it no such start, and programs compare a word at a time. So the equations
are kept out of a path's constraints until the goal. That can only let an impossible path live longer.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import angr
from angr import claripy

from .candidates import significant_bits
from .exact import Core, Problem
from .text import INPUT, Condition, State, Value, constant, known, operands

# Variables for rounds are named so, or as input if they depend on any.
MIXED = "mixed"
MIXERS = ("__add__", "__sub__", "__xor__", "__mul__")
MOST_UNNAMED_ROUNDS = 2
# Parsing a number multiplies by less.
SMALLEST_MIXING_FACTOR = 1 << 16
GLANCE_MILLISECONDS = 500
FIRST_RESPITE = 32

# By the variable's name. A process serves one call, and all paths agree on these.
DEFINITIONS: dict[str, tuple[Value, Value]] = {}


def definitions(variables: Iterable[str]) -> list[Condition]:
    """The equations that tie these variables to the input."""
    pending = sorted(DEFINITIONS.keys() & variables)
    seen, equations = set(pending), []
    while pending:
        variable, value = DEFINITIONS[pending.pop()]
        equations.append(variable == value)
        pending += (new := sorted(name for name in value.variables - seen if name in DEFINITIONS))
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
            bits = min(max(significant_bits(value), 8), value.size())
            from_input = any(name.startswith(INPUT) for name in value.variables)
            variable = claripy.BVS(INPUT if from_input else MIXED, bits)
            DEFINITIONS[variable.args[0]] = variable, value[bits - 1 : 0]
            self.named[value.hash()] = variable.zero_extend(value.size() - bits)
        return self.named[value.hash()]


def install(project: angr.Project) -> None:
    engine, namer = project.factory.default_engine, Namer()
    perform = engine._perform_vex_expr_Op

    def operate(*arguments: Any) -> tuple[Value, Any]:
        result, dependencies = perform(*arguments)
        return namer.name(result), dependencies

    engine._perform_vex_expr_Op = operate


class Solver(angr.state_plugins.SimSolver):  # type: ignore[misc]
    """Answers about a value with the equations in force. Only a bare `satisfiable` goes without."""

    core = Core()

    def problem(self, asked: Any, extra: Sequence[Condition], milliseconds: int = 0) -> Problem | None:
        """`None` where no equation has a say."""
        direct = {name for each in (asked, *extra) for name in getattr(each, "variables", ())}
        if not DEFINITIONS or not direct or not (equations := definitions(direct | self._solver.variables)):
            return None
        names = self._solver.variables.union(*(each.variables for each in extra)) & DEFINITIONS.keys()
        outputs = [DEFINITIONS[name][0] for name in sorted(names)]
        return Problem(self.constraints, equations, extra, outputs, milliseconds or self._solver.timeout)

    def satisfiable(self, extra_constraints: Sequence[Condition] = (), exact: Any = None) -> bool:
        if problem := self.problem(None, extra_constraints):
            return bool(self.core.values(problem, constant(0), 1))
        return bool(super().satisfiable(extra_constraints, exact))

    def is_possible(self, milliseconds: int = 0) -> bool:
        problem = self.problem(self._solver, (), milliseconds)
        return bool(self.core.values(problem, constant(0), 1)) if problem else self.satisfiable()

    def _eval(self, e: Any, n: int, extra_constraints: Sequence[Condition] = (), exact: Any = None) -> Any:
        if not (problem := self.problem(e, extra_constraints)):
            return super()._eval(e, n, extra_constraints, exact)
        if not (found := self.core.values(problem, e, n)):
            raise angr.SimUnsatError("The path is impossible.")
        return found

    def min(self, e: Any, extra_constraints: Sequence[Condition] = (), **options: Any) -> Any:
        if options.get("signed") or not self.problem(e, extra_constraints):
            return super().min(e, extra_constraints, **options)
        return self.max(~e, extra_constraints) ^ (1 << e.size()) - 1

    def max(self, e: Any, extra_constraints: Sequence[Condition] = (), **options: Any) -> Any:
        if options.get("signed") or not self.problem(e, extra_constraints):
            return super().max(e, extra_constraints, **options)
        low, high = self.eval(e, extra_constraints=extra_constraints), (1 << e.size()) - 1
        while low < high:
            middle = (low + high + 1) // 2
            reaches = self.satisfiable([*extra_constraints, claripy.UGE(e, middle)])
            low, high = (middle, high) if reaches else (low, middle - 1)
        return low

    def evident(self, value: Value) -> int | None:
        """The only value possible, if that shows without the equations."""
        options = super()._eval(value, 2)
        return options[0] if len(options) == 1 else None


class Pruner:
    """Ends impossible paths where the solver sees that quickly, and asks ever more seldom where not."""

    def __init__(self) -> None:
        self.respite, self.next_respite = 0, FIRST_RESPITE

    def spares(self, state: State) -> bool:
        if not DEFINITIONS or DEFINITIONS.keys().isdisjoint(state.solver._solver.variables):
            return True
        if self.respite:
            self.respite -= 1
            return True
        try:
            return bool(state.solver.is_possible(GLANCE_MILLISECONDS))
        except claripy.ClaripySolverInterruptError:
            self.respite, self.next_respite = self.next_respite, 2 * self.next_respite
            return True
