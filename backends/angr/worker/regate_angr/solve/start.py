"""The state that a search starts from."""

import contextlib
from typing import Any

import angr
from angr import claripy, options, sim_type

from .. import knowledge
from ..decompile import generate
from ..loading import imports
from ..protocol import Question, Refusal
from ..recovery import prepare
from ..script import FILE_NAME, environment, explain
from . import cxx
from .candidates import candidates
from .libc.call import Model
from .request import Argument, Hook, Place, Request
from .running import entering, finished, leave_frames_behind
from .solver import Solver
from .stream import Stream, span
from .tables import TableMemory
from .text import INPUT, Condition, Number, State, Text, Value, constant
from .world import STDIN, World

OPTIONS = {options.ZERO_FILL_UNCONSTRAINED_MEMORY, options.ZERO_FILL_UNCONSTRAINED_REGISTERS}
# As in `line[strlen(line) - 1] = 0` or `table[byte]`, an access may go to any of this many places.
WIDEST_ACCESS = 256
# In blocks.
LONGEST_CONSTRUCTOR = 5000
SPARE_BYTES = 1024
PROGRAM_NAME = b"./program"
GLOBAL_POINTERS = {"MIPS32": "gp", "MIPS64": "gp", "RISCV64": "gp", "PPC64": "r2"}


class ByForm(angr.concretization_strategies.SimConcretizationStrategy):  # type: ignore[misc]
    """angr's own strategies bound an address with the solver, one bit at a time."""

    def _concretize(self, memory: Any, address: Value, **_: Any) -> list[int] | None:
        return candidates(address, WIDEST_ACCESS)


def address_of(project: angr.Project, place: Place) -> int:
    return imports(project).get(place["stands_for"] or "", place["address"])


def install_hook(project: angr.Project, hook: Hook) -> None:
    address, result = address_of(project, hook["place"]), hook["returns"]
    if hook["python"] is None:
        name = f"skipped_{hook['place']['address']:x}"
        model = Model(name, lambda call: claripy.BVS(name, call.bits) if result is None else result)
        old = project.hooked_by(address)
        if old is not None and old.cc is not None and old.cc.CALLEE_CLEANUP:
            model.cc, model.prototype = (
                old.cc,
                sim_type.SimTypeFunction(old.prototype.args, model.prototype.returnty),
            )
        project.hook(address, model, replace=True)
        return
    try:
        code = compile(hook["python"], FILE_NAME, "exec")
    except SyntaxError as error:
        raise Refusal(f"A hook's Python does not compile.\n{explain(error)}") from None
    namespace = environment(project)

    def run(state: State) -> None:
        namespace["state"] = state
        try:
            exec(code, namespace)
        except Exception as error:
            raise Refusal(f"The hook at {address:#x} failed.\n{explain(error)}") from None

    # An import has no code to go on with; its thunk has.
    project.hook(hook["place"]["address"], run, length=hook["length"], replace=True)


def guess_arguments(project: angr.Project, question: Question) -> list[Argument]:
    """Unknown text for each pointer of the function's prototype, and an unknown number for the rest."""
    cfg, function = prepare(project, question)
    if function.prototype is None:
        generate(project, cfg, function)
    pointers = sim_type.SimTypePointer | sim_type.SimTypeArray
    return [
        {"kind": "text" if isinstance(each, pointers) else "number", "value": None, "bits": each.size or 32}
        for each in function.prototype.args
    ]


class Arguments:
    """The values to pass, and the streams that tell how to spell the unknown ones."""

    def __init__(self, request: Request, given: list[Argument], word_bits: int) -> None:
        self.values: list[tuple[bool, Value]] = []
        self.streams: dict[str, Stream] = {}
        self.conditions: list[Condition] = []
        shape = request["shape"]
        for index, argument in enumerate(given, 1):
            name = f"argument {index}" if request["function"] else f"argv[{index}]"
            value, bits = argument["value"], argument["bits"] or word_bits
            stream = Stream(shape)
            if argument["kind"] == "number":
                number = constant(value, bits) if isinstance(value, int) else claripy.BVS(INPUT, bits)
                stream = stream.consume(Number(number, "d"))
                self.values.append((False, number))
            else:
                if isinstance(value, list):
                    text = Text.of(value)
                else:
                    way = next(span(Stream.starting(shape), frozenset([0]), 1 << 30, 1 << 30, 0, 0))
                    text, shape = way.text, shape | {"prefix": []}
                    self.conditions += way.conditions
                stream = stream.consume(text)
                self.values.append(
                    (True, claripy.Concat(*text.laid_over([constant(0)] * (len(text.characters) + 1), b"")))
                )
            if value is None or not request["function"]:
                self.streams[name] = stream


def start(project: angr.Project, request: Request, given: list[Argument], unfinished: set[int]) -> State:
    """Adds to `unfinished` the constructors that had to be left out."""
    arguments = Arguments(request, given, project.arch.bits)
    if request["function"] is None and request["main"] is None:
        argv = [PROGRAM_NAME, *(value for _, value in arguments.values)]
        return equipped(project.factory.entry_state(args=argv, add_options=OPTIONS), request, arguments)
    linux = {"init_libc": True} if project.simos.name == "Linux" else {}
    state = equipped(project.factory.blank_state(add_options=OPTIONS, **linux), request, arguments)
    if request["global_pointer"] is not None and project.arch.name in GLOBAL_POINTERS:
        state.registers.store(GLOBAL_POINTERS[project.arch.name], request["global_pointer"])
    for constructor in request["constructors"]:
        if (after := finished(state, constructor, LONGEST_CONSTRUCTOR)) is None:
            unfinished.add(constructor)
        else:
            state = after
    leave_frames_behind(state)
    return call_state(state, request, arguments)


def equipped(state: State, request: Request, arguments: Arguments) -> State:
    state.add_constraints(*arguments.conditions)
    state.memory.__class__, state.solver.__class__ = TableMemory, Solver
    in_range = angr.concretization_strategies.SimConcretizationStrategyRange(WIDEST_ACCESS)
    state.memory.write_strategies[:0] = [ByForm(), in_range]
    state.memory.read_strategies.insert(0, ByForm())
    # Simplifying takes time exponential in the number of merges behind a value.
    state.options -= options.simplification
    state.libc.buf_symbolic_bytes = state.libc.max_str_len = max(request["shape"]["max_length"] + 2, 128)
    state.solver._solver.timeout = int(request["solver_seconds"] * 1000)
    streams = {STDIN: Stream.starting(request["shape"])} | arguments.streams
    World(request["shape"], request["file"], streams).put(state)
    cxx.set_up(state)
    return state


def call_state(state: State, request: Request, arguments: Arguments) -> State:
    arch = state.arch

    def store(data: Value) -> Value:
        address = state.heap.allocate(data.size() // 8 + SPARE_BYTES - data.size() // 8 % 16)
        state.memory.store(address, data)
        return constant(address, arch.bits)

    values = [store(value) if is_text else value for is_text, value in arguments.values]
    convention = None
    if function := request["function"]:
        address = function["function"]
        convention = dict(function["knowledge"]["prototypes"]).get(address, {}).get("convention")
    else:
        address = request["main"] or 0
        table = [store(claripy.BVV(PROGRAM_NAME)), *values, constant(0, arch.bits), constant(0, arch.bits)]
        argv = store(
            claripy.Concat(*(each.reversed if arch.memory_endness == "Iend_LE" else each for each in table))
        )
        values = [constant(len(values) + 1, 32), argv, argv + (len(table) - 1) * arch.bytes]
    return entering(state, address, values, knowledge.convention(state.project, convention))


def resolve_indirect_functions(project: angr.Project, slots: list[tuple[int, int]]) -> None:
    """A static program picks its string functions at start-up, which is left out."""
    for slot, resolver in slots:
        chosen = resolver
        if not project.is_hooked(resolver):
            choose = project.factory.callable(resolver, prototype="void *f(long, long)", add_options=OPTIONS)
            with contextlib.suppress(angr.AngrError, angr.SimError):
                chosen = choose(0, 0).concrete_value
        project.loader.memory.pack_word(slot, chosen)
