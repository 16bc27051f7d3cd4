"""`std::string`: a pointer, a length, and then either short text or the capacity."""

from collections.abc import Iterator

from angr import claripy

from ..candidates import candidates
from ..libc.call import LONGEST_STRING, MOST_UNKNOWN_CHARACTERS, Call
from ..stream import Unsupported
from ..text import LENGTH_BITS, Text, Value, constant, first, known, resize
from .overloads import Parameters, overloads, unmodelled

POINTER, LENGTH, CAPACITY = range(3)
SHORT_CAPACITY = 15
SIZE_TYPES = ("unsigned long", "unsigned int", "long", "int")


def field(call: Call, string: int, index: int) -> Value:
    return next(call.words_at(string + index * call.bits // 8))


def set_field(call: Call, string: int, index: int, value: Value | int) -> None:
    word = constant(value, call.bits) if isinstance(value, int) else resize(value, call.bits)
    call.write_number(string + index * call.bits // 8, word)


def counted(call: Call, address: int, length: Value) -> Text:
    options = candidates(length, MOST_UNKNOWN_CHARACTERS)
    longest = max(options) if options else call.state.solver.max(length)
    if longest > LONGEST_STRING:
        raise Unsupported(f"{call.name} is given more than {LONGEST_STRING} characters")
    return Text(tuple(call.load(address, longest)), resize(length, LENGTH_BITS))


def contents(call: Call, string: int) -> Text:
    return counted(call, call.single(field(call, string, POINTER)), field(call, string, LENGTH))


def exactly(call: Call, text: Text) -> tuple[Value, ...]:
    return text.characters[: call.single(text.length)]


def store(call: Call, string: int, text: Text) -> int:
    """Always on the heap, which the library also allows for short text."""
    capacity = max(len(text.characters), SHORT_CAPACITY + 1)
    address = call.allocate(capacity + 1)
    call.write(address, text, b"\0")
    for index, value in ((POINTER, address), (LENGTH, text.length), (CAPACITY, capacity)):
        set_field(call, string, index, value)
    return string


def given(call: Call, parameters: Parameters, start: int, end: int | None = None) -> Text:
    """The text that these arguments stand for."""
    match tuple("size" if each in SIZE_TYPES else each for each in parameters[start:end]):
        case ():
            return Text.of([])
        case ("string",):
            return contents(call, call.pointer(start))
        case ("string", "size", "size"):
            whole = exactly(call, contents(call, call.pointer(start)))
            return Text.of(whole[call.pointer(start + 1) :][: call.pointer(start + 2)])
        case ("char*",):
            return call.string(call.pointer(start))
        case ("char*", "size"):
            return counted(call, call.pointer(start), call.word(start + 1))
        case ("char*", "char*") | ("__normal_iterator", "__normal_iterator"):
            return counted(call, call.pointer(start), call.word(start + 1) - call.pointer(start))
        case ("char",):
            return Text.of([call.word(start)[7:0]])
        case ("size", "char"):
            return Text.of([call.word(start + 1)[7:0]] * min(call.pointer(start), LONGEST_STRING))
    raise unmodelled(call, parameters)


@overloads(
    "string::string, string::operator=, string::assign, string::_M_assign, "
    "string::_M_construct, string::clear"
)
def assign(call: Call, parameters: Parameters) -> int:
    return store(call, call.pointer(0), given(call, parameters, 1))


@overloads("string::append, string::_M_append, string::operator+=, string::push_back")
def append(call: Call, parameters: Parameters) -> int:
    string = call.pointer(0)
    return store(call, string, given(call, parameters, 1).after(exactly(call, contents(call, string))))


@overloads(
    "string::replace, string::_M_replace, string::_M_replace_aux, string::_M_mutate, "
    "string::erase, string::insert"
)
def splice(call: Call, parameters: Parameters) -> int:
    if parameters[1] not in SIZE_TYPES:
        raise unmodelled(call, parameters)
    string, start = call.pointer(0), call.pointer(1)
    inserts = call.name == "string::insert"
    old, new = exactly(call, contents(call, string)), given(call, parameters, 2 if inserts else 3)
    rest = old[start + (0 if inserts else call.pointer(2)) :]
    return store(call, string, (Text.of(exactly(call, new) + rest) if rest else new).after(old[:start]))


def result_place(call: Call, parameters: Parameters) -> tuple[int, int]:
    """Where a string is returned, and how many arguments that takes before the others."""
    if call.state.arch.name == "X86":
        raise unmodelled(call, parameters)
    return (call.single(call.state.regs.x8), 0) if call.state.arch.name == "AARCH64" else (call.pointer(0), 1)


@overloads("string::substr")
def substr(call: Call, parameters: Parameters) -> int:
    result, hidden = result_place(call, parameters)
    return store(call, result, given(call, ("result",) * hidden + parameters, hidden))


@overloads("string::compare")
def compare(call: Call, parameters: Parameters) -> Value:
    split = 3 if parameters[1] in SIZE_TYPES else 1
    left, right = given(call, parameters, 0, split), given(call, parameters, split)
    difference = left.length - right.length

    def cases() -> Iterator[tuple[Value, Value]]:
        for index, (a, b) in enumerate(zip(left.characters, right.characters, strict=False)):
            yield claripy.Or(left.length == index, right.length == index), difference
            yield a != b, resize(a, LENGTH_BITS) - resize(b, LENGTH_BITS)

    return first(cases(), difference)


@overloads("string::find")
def find(call: Call, parameters: Parameters) -> Value:
    text, start = contents(call, call.pointer(0)), call.pointer(2)
    wanted = given(call, parameters, 1, 2)
    needle = call.load(call.pointer(1), call.pointer(3)) if parameters[3:] else exactly(call, wanted)
    cases = (
        (
            claripy.And(
                claripy.UGE(text.length, at + len(needle)),
                *(a == b for a, b in zip(text.characters[at:], needle, strict=False)),
            ),
            constant(at, call.bits),
        )
        for at in range(start, len(text.characters) - len(needle) + 1)
    )
    return first(cases, constant(-1, call.bits))


@overloads("string::size, string::length, string::empty")
def size(call: Call, parameters: Parameters) -> Value:
    length = field(call, call.pointer(0), LENGTH)
    return first([(length == 0, constant(1))], constant(0)) if call.name == "string::empty" else length


@overloads("string::c_str, string::data, string::begin, string::cbegin, string::front, string::_M_data")
def data(call: Call, parameters: Parameters) -> Value:
    if parameters[1:]:
        set_field(call, call.pointer(0), POINTER, call.word(1))
    return field(call, call.pointer(0), POINTER)


@overloads("string::end, string::cend, string::back")
def end(call: Call, parameters: Parameters) -> int:
    string = call.pointer(0)
    address = field(call, string, POINTER) + call.single(field(call, string, LENGTH))
    return call.single(address) - (call.name == "string::back")


@overloads("string::operator[], string::at")
def element(call: Call, parameters: Parameters) -> Value:
    string, index = call.pointer(0), call.word(1)
    if call.name == "string::at":
        call.state.add_constraints(claripy.ULT(index, field(call, string, LENGTH)))
    return field(call, string, POINTER) + index


# What follows is called by the library's templates, which the program holds itself.


@overloads("string::_M_local_data")
def local_data(call: Call, parameters: Parameters) -> int:
    return call.pointer(0) + CAPACITY * call.bits // 8


@overloads("_Alloc_hider::_Alloc_hider, string::_M_length, string::_M_capacity, string::_M_set_length")
def set_part(call: Call, parameters: Parameters) -> int:
    string, value = call.pointer(0), call.word(1)
    if call.name == "string::_M_set_length":
        call.state.memory.store(field(call, string, POINTER) + value, b"\0")
    index = (
        LENGTH if call.name.endswith("length") else CAPACITY if call.name.endswith("capacity") else POINTER
    )
    set_field(call, string, index, value)
    return string


@overloads("string::_M_create, operator new, operator new[]")
def allocate(call: Call, parameters: Parameters) -> int:
    size = next(call.words_at(call.pointer(1))) if call.name == "string::_M_create" else call.word(0)
    return call.allocate((known(size) or min(call.state.solver.max(size), LONGEST_STRING)) + 1)


@overloads("string::_S_copy_chars, string::_S_copy")
def copy_characters(call: Call, parameters: Parameters) -> int:
    call.write(call.pointer(0), given(call, parameters, 1))
    return 0
