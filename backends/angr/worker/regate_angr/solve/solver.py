"""A path's solver, which brings in the equations of mixed values only where an answer needs them."""

from collections.abc import Sequence
from typing import Any

import angr
from angr import claripy

from .exact import Core, Problem
from .mixing import DEFINITIONS, definitions, is_mixed
from .text import Condition, State, Value, constant

GLANCE_MILLISECONDS = 500
# In paths that are spared without asking.
FIRST_RESPITE = 32


class Solver(angr.state_plugins.SimSolver):  # type: ignore[misc]
    """Answers about a value with the equations in force. Only a bare `satisfiable` goes without."""

    core = Core()

    def problem(self, asked: Any, extra: Sequence[Condition], milliseconds: int = 0) -> Problem | None:
        """`None` where no equation has a say."""
        direct = {name for each in (asked, *extra) for name in getattr(each, "variables", ())}
        if not DEFINITIONS or not direct or not (equations := definitions(direct | self._solver.variables)):
            return None
        names = self._solver.variables.union(*(each.variables for each in extra)) & DEFINITIONS.keys()
        outputs = [DEFINITIONS[name].variable for name in sorted(names)]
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
        if not DEFINITIONS or not is_mixed(state.solver._solver):
            return True
        if self.respite:
            self.respite -= 1
            return True
        try:
            return bool(state.solver.is_possible(GLANCE_MILLISECONDS))
        except claripy.ClaripySolverInterruptError:
            self.respite, self.next_respite = self.next_respite, 2 * self.next_respite
            return True
