"""`std::cin`, `std::cout` and `std::cerr`.

Inlined code reads their state and their `ctype` facet itself, so these are laid out as the library has them.
"""

from typing import NamedTuple

from .. import scanning
from ..libc.call import LONGEST_STRING, Call
from ..libc.printing import emit, render_number
from ..libc.reading import Source
from ..stream import Unsupported, raw
from ..text import NEWLINE, State, Text, Value, constant, resize
from .overloads import Parameters, overloads, unmodelled
from .strings import given, store


class Layout(NamedTuple):
    # Within `basic_ios`.
    flags: int
    state: int
    facet: int
    size: int
    # Within the facet: a flag, and then the table of `widen`.
    widening: int


LAYOUTS = {64: Layout(24, 32, 240, 264, 56), 32: Layout(12, 20, 124, 136, 28)}
CIN, COUT = "_ZSt3cin", "_ZSt4cout"
# How many words lie before each stream's `basic_ios`.
STREAMS = {CIN: 2, COUT: 1, "_ZSt4cerr": 1, "_ZSt4clog": 1}
BAD, END, FAILED = 1, 2, 4
DECIMAL, HEX, OCTAL, SKIPS_SPACE = 2, 8, 0x40, 0x1000
INTEGERS = {"short": "h", "int": "", "long": "l", "long long": "ll"}
FORMATS = {
    "string": "%s",
    "char*": "%s",
    "char": " %c",
    "unsigned char": " %c",
    "float": "%f",
    "double": "%lf",
}


def set_up(state: State) -> None:
    loader, word, layout = state.project.loader, state.arch.bytes, LAYOUTS[state.arch.bits]

    def put(address: int, value: int, size: int = word) -> None:
        state.memory.store(address, constant(value, 8 * size), endness=state.arch.memory_endness)

    for name, words in STREAMS.items():
        if (symbol := loader.find_symbol(name)) is None:
            continue
        table, facet = state.heap.allocate(32), state.heap.allocate(512)
        # Only a copy in the program itself has room for the whole object.
        stream, is_whole = symbol.rebased_addr, symbol.owner is loader.main_object
        ios = stream + words * word if is_whole else state.heap.allocate(layout.size + 8)
        put(stream, table + 3 * word)
        put(table, ios - stream)
        put(ios + layout.flags, DECIMAL | SKIPS_SPACE, 4)
        put(ios + layout.facet, facet)
        state.memory.store(facet + layout.widening, bytes([1, *range(256)]))


class Standard:
    """The stream that is a call's first argument."""

    def __init__(self, call: Call) -> None:
        self.call, self.address, self.layout = call, call.pointer(0), LAYOUTS[call.bits]
        symbols = {name: call.model.project.loader.find_symbol(name) for name in STREAMS}
        names = [name for name, symbol in symbols.items() if symbol and symbol.rebased_addr == self.address]
        if not names:
            raise Unsupported("C++ file and string streams are not modelled")
        self.is_shown = names == [COUT]
        table = call.single(next(call.words_at(self.address)))
        offset = next(call.words_at(table - 3 * call.bits // 8))
        self.ios = call.single(offset + self.address)

    def conversion(self, signed: bool) -> str:
        flags = self.call.single(self.call.state.mem[self.ios + self.layout.flags].uint32_t.resolved)
        return "x" if flags & HEX else "o" if flags & OCTAL else "d" if signed else "u"

    def finish(self, fork: Call, failed: bool, result: Value | int | None = None) -> None:
        state = FAILED * failed | END * Source(fork, 0).stream.hit_end
        if state:
            fork.write_number(self.ios + self.layout.state, constant(state, 32))
        fork.returns(self.address if result is None else result)


def manipulate(call: Call, parameters: Parameters) -> None:
    """`endl` and its kin take the same first argument."""
    if not parameters[1].startswith(parameters[0]):
        raise unmodelled(call, parameters)
    call.jumps(call.pointer(1))


@overloads(
    "operator<<, ostream::operator<<, ostream::_M_insert, __ostream_insert, "
    "ostream::write, ostream::put, endl"
)
def insert(call: Call, parameters: Parameters) -> int | None:
    stream, kind = Standard(call), "".join(parameters[1:2])
    if "(*)" in kind:
        manipulate(call, parameters)
        return None
    if (integer := kind.removeprefix("unsigned ")) in INTEGERS and (
        integer != "long long" or call.bits == 64
    ):
        bits = {"short": 16, "int": 32}.get(integer, call.bits)
        conversion = stream.conversion(signed=integer == kind)
        emit(call, stream.is_shown, render_number(call, resize(call.word(1), bits), "", conversion, False))
    elif kind in ("char*", "char", "string", ""):
        emit(call, stream.is_shown, given(call, parameters, 1) if kind else Text.of(b"\n"))
    else:
        # No goal is likely to rest on a float or a pointer.
        emit(call, stream.is_shown, Text.of(b"?"))
    return stream.address


@overloads("operator>>, istream::operator>>, istream::_M_extract, __istream_extract")
def extract(call: Call, parameters: Parameters) -> None:
    stream, source, target, kind = Standard(call), Source(call, 0), call.pointer(1), parameters[1]
    if (integer := kind.removeprefix("unsigned ")) in INTEGERS:
        form = "%" + INTEGERS[integer] + stream.conversion(signed=integer == kind)
    elif (form := FORMATS.get(kind, "")) == "":
        raise unmodelled(call, parameters)
    directives = scanning.parse(form.encode(), call.long_bits, call.bits)
    room = call.room(target, 1) if kind == "char*" else LONGEST_STRING
    for result in scanning.scan(scanning.Scan(source.stream), directives, [room]):
        fork = source.fork(result, result.failed)
        for value in result.values:
            if not isinstance(value, Text):
                fork.write_number(target, value)
            elif kind == "string":
                store(fork, target, value)
            else:
                fork.write(target, value, b"\0" * (kind == "char*"))
        stream.finish(fork, result.failed)


@overloads("getline, istream::getline")
def getline(call: Call, parameters: Parameters) -> None:
    stream, target, is_string = Standard(call), call.pointer(1), parameters[1] == "string"
    delimiter = call.integer(len(parameters) - 1) & 0xFF if parameters[-1] == "char" else NEWLINE
    limit = LONGEST_STRING if is_string else max(call.integer(2) - 1, 0)
    room = LONGEST_STRING if is_string else call.room(target, 1)
    for fork, text, ending in Source(call, 0).lines(limit, room, delimiter):
        if is_string:
            store(fork, target, text)
        else:
            fork.write(target, text, b"\0")
        stream.finish(fork, ending is None)


@overloads("istream::get, istream::ignore")
def get(call: Call, parameters: Parameters) -> None:
    stream, source, rest = Standard(call), Source(call, 0), parameters[1:]
    if call.name == "istream::ignore" and len(rest) == 2 and call.integer(2) >= 0:
        for fork, _, _ in source.lines(min(call.pointer(1), LONGEST_STRING), LONGEST_STRING, call.integer(2)):
            stream.finish(fork, False)
        return
    if rest not in ((), ("char",)) and (call.name == "istream::get" or call.pointer(1) != 1):
        raise unmodelled(call, parameters)
    target = call.pointer(1) if rest == ("char",) else None
    for way in raw(source.stream, 1, 1):
        fork, read = source.fork(way, short=not way.text.characters), way.text.characters
        if target is not None:
            fork.write(target, way.text)
        character = resize(read[0], 32) if read else -1
        stream.finish(fork, not read, character if call.name == "istream::get" and not rest else None)


@overloads("ios::operator bool, ios::operator!, ios::fail, ios::good, ios::eof")
def test_state(call: Call, parameters: Parameters) -> int:
    state = call.single(call.state.mem[call.pointer(0) + LAYOUTS[call.bits].state].uint32_t.resolved)
    mask = {"ios::good": BAD | END | FAILED, "ios::eof": END}.get(call.name, BAD | FAILED)
    return int(bool(state & mask) != (call.name in ("ios::operator bool", "ios::good")))


@overloads("ios::clear")
def clear(call: Call, parameters: Parameters) -> int:
    call.write_number(call.pointer(0) + LAYOUTS[call.bits].state, call.word(1)[31:0])
    return 0
