"""How a model of a library function sees its call."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import angr
from angr import claripy, sim_type
from cle.backends.externs.simdata.io_file import io_file_data_for_arch

from ..candidates import candidates
from ..text import LENGTH_BITS, Condition, State, Text, Value, constant, first, known, resize
from ..world import World

# A pointer or size with more possible values than this is fixed at one of them.
MOST_SPLITS = 80
LONGEST_STRING = 1 << 16
MOST_UNKNOWN_CHARACTERS = 4200
CHUNK = 32
LOWEST_POINTER = 0x1000
WORD = sim_type.SimTypePointer(sim_type.SimTypeChar())

# It gives the result, or `None` after it has returned on each of its forks.
Function: TypeAlias = Callable[["Call"], Value | int | None]
MODELS: dict[str, Function] = {}


def models(names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        MODELS.update(dict.fromkeys(names.split(), function))
        return function

    return register


class Split(Exception):
    """The model needs a single value, so it is run again for each option."""

    def __init__(self, value: Value, options: list[int]) -> None:
        self.value, self.options = value, options


class Model(angr.SimProcedure):  # type: ignore[misc]
    ARGS_MISMATCH = True
    local_vars = ("result",)
    result = 0

    def __init__(self, name: str, function: Function, apple: bool = False) -> None:
        super().__init__(prototype=sim_type.SimTypeFunction([], WORD), display_name=name)
        self.function = function
        self.apple = apple

    def run(self, *declared: Value) -> None:
        self.inhibit_autoret = True
        self.words = list(declared)
        self.entered = self.state
        pending = [Call(self, self.state, {})]
        while pending:
            call = pending.pop()
            try:
                if (result := self.function(call)) is not None:
                    call.returns(result)
            except Split as split:
                for option in reversed(split.options):
                    fork = call.fork([split.value == option])
                    if fork.state.satisfiable():
                        pending.append(Call(self, fork.state, call.settled | {split.value.hash(): option}))

    def resume(self, *_: Value) -> int:
        return self.result

    def word(self, index: int) -> Value:
        while len(self.words) <= index:
            self.words.append(
                self.cc.next_arg(self.arg_session, WORD.with_arch(self.arch)).get_value(self.entered)
            )
        return self.words[index]


class Call:
    """A model must read all that it needs before it changes anything."""

    def __init__(self, model: Model, state: State, settled: dict[int, int]) -> None:
        self.model, self.state, self.settled = model, state, settled
        self.bits: int = state.arch.bits
        self.long_bits: int = 32 if model.project.simos.name == "Win32" else self.bits
        self.name: str = model.display_name

    @property
    def world(self) -> World:
        return World.of(self.state)

    @world.setter
    def world(self, world: World) -> None:
        world.put(self.state)

    def word(self, index: int) -> Value:
        return resize(self.model.word(index), self.bits)

    def pointer(self, index: int) -> int:
        return self.single(self.word(index))

    def integer(self, index: int) -> int:
        return (self.single(self.word(index)[31:0]) ^ 1 << 31) - (1 << 31)

    def descriptor(self, handle: int) -> int | None:
        """That of a `FILE` which the C library made itself."""
        if handle < LOWEST_POINTER or self.model.project.simos.name == "Win32":
            return None
        return known(self.state.mem[handle + io_file_data_for_arch(self.state.arch)["fd"]].int.resolved)

    def variadic(self, index: int) -> Iterator[Value]:
        """The arguments from `index` on."""
        if self.model.apple and self.state.arch.name == "AARCH64":
            yield from self.words_at(self.single(self.state.regs.sp))
        while True:
            yield self.word(index)
            index += 1

    def words_at(self, address: int) -> Iterator[Value]:
        while True:
            yield self.state.memory.load(address, self.bits // 8, endness=self.state.arch.memory_endness)
            address += self.bits // 8

    def single(self, value: Value) -> int:
        if (number := known(value)) is not None:
            return number
        if value.hash() in self.settled:
            return self.settled[value.hash()]
        options = candidates(value, MOST_SPLITS) or sorted(
            self.state.solver.eval_upto(value, MOST_SPLITS + 1)
        )
        raise Split(value, options if len(options) <= MOST_SPLITS else options[:1])

    def load(self, address: int, count: int) -> list[Value]:
        return list(self.state.memory.load(address, count).chop(8)) if count else []

    def characters(self, address: int, limit: int = LONGEST_STRING) -> list[Value]:
        """The bytes up to the first that is sure to be NUL."""
        found: list[Value] = []
        unknown = 0
        while len(found) < limit and unknown < MOST_UNKNOWN_CHARACTERS:
            for byte in self.load(address + len(found), min(CHUNK, limit - len(found))):
                if known(byte) == 0:
                    return found
                unknown += byte.symbolic
                found.append(byte)
        return found

    def string(self, address: int, limit: int = LONGEST_STRING) -> Text:
        characters = self.characters(address, limit)
        length = self.count_until([character == 0 for character in characters])
        return Text(tuple(characters[: known(length)]), length)

    def count_until(self, stops: Sequence[Condition]) -> Value:
        bits = len(stops).bit_length() + 1
        cases = ((stop, constant(index, bits)) for index, stop in enumerate(stops))
        count = resize(first(cases, constant(len(stops), bits)), LENGTH_BITS)
        # Once the program has checked a length, all that depends on it gets much cheaper.
        only = self.state.solver.evident(count)
        return count if only is None else constant(only, LENGTH_BITS)

    def fixed_string(self, address: int) -> bytes:
        """A format or a path, which has to be known."""
        characters = self.characters(address)
        if not characters:
            return b""
        whole = claripy.Concat(*characters)
        value: bytes = self.state.solver.eval(whole, cast_to=bytes)
        self.state.add_constraints(whole == claripy.BVV(value))
        return value.partition(b"\0")[0]

    def room(self, address: int, ending: int) -> int:
        """How long a text at `address` may be before it, or its ending, covers what looks like a pointer."""
        size = self.bits // 8
        span = min(self.world.shape["max_length"] + ending + size, MOST_UNKNOWN_CHARACTERS)
        start = address + -address % size
        for at, word in zip(range(start, start + span, size), self.words_at(start), strict=False):
            value = known(word) or 0
            is_canary = value >> 56 and value & 0xFF == 0
            if value > 0xFF and (
                is_canary
                or abs(value - at) < 1 << 20
                or self.model.project.loader.find_object_containing(value)
            ):
                return at - address - ending
        return LONGEST_STRING

    def write(self, address: int, text: Text, ending: bytes = b"") -> None:
        if written := text.laid_over(self.load(address, len(text.characters) + len(ending)), ending):
            self.state.memory.store(address, claripy.Concat(*written))

    def write_number(self, address: int, value: Value) -> None:
        self.state.memory.store(address, value, endness=self.state.arch.memory_endness)

    def allocate(self, size: int) -> int:
        return int(self.state.heap.allocate(size + -size % 16))

    def fork(self, conditions: Sequence[Condition], unlikely: bool = False) -> "Call":
        fork = Call(self.model, self.state.copy(), self.settled)
        fork.state.add_constraints(*conditions)
        if unlikely:
            fork.world = replace(fork.world, strangeness=fork.world.strangeness + 1)
        return fork

    def calls(self, address: int, argument: int, then: int) -> None:
        """Calls a function, after which the model returns `then`."""
        self.model.state, self.model.result = self.state, then
        self.model.call(address, [argument], "resume", prototype=sim_type.SimTypeFunction([WORD], WORD))

    def returns(self, result: Value | int) -> None:
        bits = self.model.prototype.returnty.size
        self.model.state = self.state
        # Of many forks few get a turn, and an impossible one ends at its first.
        self.state.options.add(angr.options.LAZY_SOLVES)
        self.model.ret(
            constant(result, bits) if isinstance(result, int) else resize(result, bits, signed=True)
        )
        self.state.options.discard(angr.options.LAZY_SOLVES)
