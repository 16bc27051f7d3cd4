"""Explores paths until one meets the goal.

Waiting states are grouped by address, and the group that has had the fewest turns goes next. So new code
is run first, and a loop that breeds states cannot starve the rest. The two sides of a short `if` are
merged again, which turns the 2**n paths of many checking loops into one.
"""

import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import angr
from angr import claripy

from ..protocol import Json, Refusal
from .goal import Goal
from .merging import merged_state
from .running import result_of
from .solver import Pruner
from .stream import Unsupported
from .text import INPUT, State, Value
from .world import World

BLOCKS_PER_TURN = 200
LONGEST_MERGED_SIDE = 4
# A group of paths that took an unlikely way waits as if it had had this many turns for each.
STRANGENESS_TURNS = 8
REPORT_SECONDS = 0.5
MOST_REPORTED = 5


class Found(Exception):
    def __init__(self, state: State) -> None:
        self.state = state


class Narrowing(angr.concretization_strategies.SimConcretizationStrategy):  # type: ignore[misc]
    """Stands before angr's last resort, which settles on one address, to tell that the others are lost."""

    def __init__(self, drop: Callable[[str], None]) -> None:
        super().__init__()
        self.drop = drop

    def _concretize(self, *_: Any, **__: Any) -> None:
        self.drop("an address has too many possible values, so only one was tried")


class Frontier:
    def __init__(self) -> None:
        self.groups: dict[tuple[int, int], deque[State]] = {}
        self.turns: Counter[tuple[int, int]] = Counter()

    def __len__(self) -> int:
        return sum(map(len, self.groups.values()))

    def add(self, state: State) -> None:
        self.groups.setdefault((state.addr, World.of(state).strangeness), deque()).append(state)

    def take(self) -> State:
        key = min(
            reversed(self.groups), key=lambda key: (self.turns[key] + 1) * (1 + STRANGENESS_TURNS * key[1])
        )
        self.turns[key] += 1
        group = self.groups[key]
        # Mostly the newest, which goes deep; sometimes the oldest, which is fair.
        state = group.popleft() if self.turns[key] % 4 == 0 else group.pop()
        if not group:
            del self.groups[key]
        return state


class Search:
    def __init__(
        self, project: angr.Project, goal: Goal, merges: bool, report: Callable[[Json], None]
    ) -> None:
        self.project, self.goal, self.merges, self.report = project, goal, merges, report
        self.stops = {*goal.find, *goal.avoid}
        self.result_bits = 8
        self.exit_counts = True
        self.frontier = Frontier()
        self.pruner = Pruner()
        self.started = self.reported = time.monotonic()
        self.steps = self.ended = self.avoided = 0
        self.saw_input = self.gave_up = False
        self.covered: set[int] = set()
        self.newest: int | None = None
        self.current: int | None = None
        self.forks: Counter[int] = Counter()
        self.dropped: Counter[tuple[int, str]] = Counter()
        self.unmodelled: set[str] = set()
        self.unfinished: set[int] = set()
        self.recognised: dict[int, str] = {}

    def run(self, start: State) -> State | None:
        for strategies in (start.memory.read_strategies, start.memory.write_strategies):
            strategies.insert(-1, Narrowing(self.drop))
        try:
            for state in self.sift([start], start):
                self.frontier.add(state)
            while self.frontier.groups:
                for state in reversed(self.turn(self.frontier.take())):
                    self.frontier.add(state)
        except Found as found:
            return found.state
        return None

    def turn(self, state: State) -> list[State]:
        for _ in range(BLOCKS_PER_TURN):
            successors = self.step(state)
            if len(successors) == 2 and self.merges and not self.project.is_hooked(state.addr):
                successors = self.merge(state, successors)
            if len(successors) > 1:
                self.forks[self.site(state, successors[0])] += len(successors) - 1
            if len(successors) != 1:
                return successors
            state = successors[0]
        return [state]

    def site(self, state: State, successor: State | None = None) -> int:
        """The instruction of the program's own to blame: for a library function, where it returns to."""
        is_own = self.project.loader.main_object.contains_addr
        if is_own(state.addr) and not self.project.is_hooked(state.addr):
            return int((successor and successor.history.jump_source) or state.addr)
        returns = (frame.ret_addr for frame in state.callstack)
        return int(next((address for address in returns if address and is_own(address)), self.project.entry))

    def step(self, state: State) -> list[State]:
        self.steps += 1
        self.current = self.site(state)
        if self.current not in self.covered:
            self.covered.add(self.current)
            self.newest = self.current
        if time.monotonic() - self.reported > REPORT_SECONDS:
            self.reported = time.monotonic()
            self.report(self.summary())
        hook = self.project._sim_procedures.get(state.addr)
        if hook is not None and hook.is_stub and hook.returns:
            self.unmodelled.add(hook.display_name)
        try:
            result = self.project.factory.successors(state, extra_stop_points=self.stops)
            if result.unconstrained_successors:
                self.drop("the input decides where it jumps")
            self.saw_input = self.saw_input or any(map(branched_on_input, result.flat_successors))
            successors = result.flat_successors
            if len(successors) > 1 and not hook:
                successors = list(filter(self.pruner.spares, successors))
            return self.sift(successors, state)
        except (Found, Refusal, MemoryError):
            raise
        except Unsupported as reason:
            self.drop(str(reason))
        except (claripy.ClaripySolverInterruptError, angr.errors.SimSolverError) as error:
            if not isinstance(error, angr.errors.SimUnsatError):
                self.gave_up = True
                self.drop("the solver gave up on a constraint")
        except Exception as error:
            self.drop(f"{type(error).__name__}: {error}"[:160])
        return []

    def drop(self, reason: str) -> None:
        self.dropped[self.current or 0, reason] += 1

    def sift(self, states: list[State], parent: State) -> list[State]:
        """Those that go on."""
        living = []
        for state in states:
            kind = state.history.jumpkind
            if kind.startswith("Ijk_Sig") or kind == "Ijk_NoDecode":
                self.drop(f"it crashes, or angr cannot decode an instruction ({kind[4:]})")
                continue
            if state.addr in self.goal.avoid:
                self.avoided += 1
                continue
            self.goal.note(state, len(World.of(parent).output))
            has_ended = kind == "Ijk_Exit" or state.addr == self.project.simos.return_deadend
            if (
                self.goal.is_met(state, self.outcome_of(state) if has_ended else None, self.result_bits)
                and state.solver.is_possible()
            ):
                raise Found(state)
            self.ended += has_ended
            living += [state] * (not has_ended)
        return living

    def outcome_of(self, state: State) -> Value | None:
        if state.history.jumpkind != "Ijk_Exit":
            return result_of(state)
        exits = (
            event.objects["exit_code"] for event in state.history.recent_events if event.type == "terminate"
        )
        return next(exits, None) if self.exit_counts else None

    def merge(self, parent: State, sides: list[State]) -> list[State]:
        """Runs both sides a few blocks on. Gives one state if they meet, and else what they have become."""
        trails = [[side] for side in sides]
        outcomes: list[list[State] | None] = [None, None]
        for _ in range(LONGEST_MERGED_SIDE):
            for left in trails[0]:
                for right in trails[1]:
                    if left.addr == right.addr and (merged := merged_state(parent, left, right)) is not None:
                        return [merged]
            for index, trail in enumerate(trails):
                if outcomes[index] is not None:
                    continue
                # A model may change what is not merged, such as the heap's end.
                is_plain = trail[-1].history.jumpkind == "Ijk_Boring"
                is_plain = is_plain and not self.project.is_hooked(trail[-1].addr)
                following = self.step(trail[-1]) if is_plain else None
                if following is not None and len(following) == 1:
                    trail += following
                    continue
                outcomes[index] = [trail[-1]] if following is None else following
        return [
            state
            for trail, outcome in zip(trails, outcomes, strict=True)
            for state in (trail[-1:] if outcome is None else outcome)
        ]

    def summary(self) -> Json:
        return {
            "seconds": round(time.monotonic() - self.started, 1),
            "steps": self.steps,
            "covered": len(self.covered),
            "newest": self.newest,
            "current": self.current,
            "waiting": len(self.frontier),
            "ended": self.ended,
            "avoided": self.avoided,
            "forks": [{"address": at, "count": count} for at, count in self.forks.most_common(MOST_REPORTED)],
            "dropped": [
                {"address": at, "count": count, "reason": reason}
                for (at, reason), count in self.dropped.most_common(MOST_REPORTED)
            ],
            "unmodelled": sorted(self.unmodelled),
            "recognised": [each for each in self.recognised.items() if self.project.is_hooked(each[0])],
            "unfinished": sorted(self.unfinished),
        }


def branched_on_input(state: State) -> bool:
    return any(name.startswith(INPUT) for name in state.scratch.guard.variables)
