"""Reading from a stream."""

import functools
from collections.abc import Callable

from .. import scanning
from ..libc.call import LONGEST_STRING, Call
from ..text import NEWLINE, Text, Value, known, resize
from .buffers import END, FAILED, source_of
from .ios import Ios, is_manipulator
from .layout import SKIPS_SPACE, Objects
from .overloads import INTEGERS, Overloaded, Parameters, overloads, unmodelled
from .strings import store

FORMATS = {"string": "%s", "char*": "%s", "char": " %c", "float": "%f", "double": "%lf"}


class Input(Ios):
    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.source = source_of(call, self.buffer)

    def finish(self, fork: Call, failed: bool, result: Value | int | None = None) -> None:
        condition = FAILED * failed | END * source_of(fork, self.buffer).stream.hit_end
        Objects(fork.state).put(self.address + self.layout.state, self.condition | condition, 4)
        fork.returns(self.stream if result is None else result)


def gives_character(call: Call, parameters: Parameters) -> bool:
    return call.name in ("istream::get", "istream::peek") and not parameters[1:]


def guarded(read: Callable[[Input, Call, Parameters], None]) -> Overloaded:
    """A stream that has failed or ended reads no more."""

    @functools.wraps(read)
    def model(call: Call, parameters: Parameters) -> int | None:
        if is_manipulator(parameters[-1]):
            return Ios(call).manipulate(parameters)
        stream = Input(call)
        if stream.condition:
            stream.finish(call, True, -1 if gives_character(call, parameters) else None)
        else:
            read(stream, call, parameters)
        return None

    return model


@overloads("operator>>, istream::operator>>, istream::_M_extract, __istream_extract")
@guarded
def extract(stream: Input, call: Call, parameters: Parameters) -> None:
    target, kind = call.pointer(1), parameters[1].removeprefix("unsigned ")
    if kind in INTEGERS:
        form = "%" + INTEGERS[kind] + stream.conversion(signed=kind == parameters[1])
    elif (form := FORMATS.get(kind, "")) == "":
        raise unmodelled(call, parameters)
    form = form if stream.flags & SKIPS_SPACE else form.strip()
    directives = scanning.parse(form.encode(), call.long_bits, call.bits)
    room = call.room(target, 1) if kind == "char*" else LONGEST_STRING
    for result in scanning.scan(scanning.Scan(stream.source.stream), directives, [room]):
        fork = stream.source.fork(result, short=result.failed or kind != "char")
        for value in result.values:
            if not isinstance(value, Text):
                fork.write_number(target, value)
            elif kind == "string":
                store(fork, target, value)
            else:
                fork.write(target, value, b"\0" * (kind == "char*"))
        stream.finish(fork, result.failed)


@overloads("getline, istream::getline")
@guarded
def getline(stream: Input, call: Call, parameters: Parameters) -> None:
    target, is_string = call.pointer(1), parameters[1] == "string"
    delimiter = call.integer(len(parameters) - 1) & 0xFF if parameters[-1] == "char" else NEWLINE
    limit = LONGEST_STRING if is_string else max(call.integer(2) - 1, 0)
    room = LONGEST_STRING if is_string else call.room(target, 1)
    for fork, text, ending in stream.source.lines(limit, room, delimiter):
        if is_string:
            store(fork, target, text)
        else:
            fork.write(target, text, b"\0")
        stream.finish(fork, ending is None)


@overloads("istream::get, istream::peek, istream::ignore")
@guarded
def get(stream: Input, call: Call, parameters: Parameters) -> None:
    source, rest = stream.source, parameters[1:]
    if call.name == "istream::ignore" and len(rest) == 2 and call.integer(2) >= 0:
        for fork, _, _ in source.lines(min(call.pointer(1), LONGEST_STRING), LONGEST_STRING, call.integer(2)):
            stream.finish(fork, False)
        return
    if rest not in ((), ("char",)) and (call.name == "istream::get" or call.pointer(1) != 1):
        raise unmodelled(call, parameters)
    target = call.pointer(1) if rest == ("char",) else None
    for fork, character in source.character(keeps=call.name == "istream::peek"):
        if target is not None and character is not None:
            fork.write_number(target, character[7:0])
        result = -1 if character is None else character
        failed = character is None and call.name == "istream::get"
        stream.finish(fork, failed, result if gives_character(call, parameters) else None)


@overloads("istream::read")
@guarded
def read(stream: Input, call: Call, parameters: Parameters) -> None:
    count = call.pointer(2)
    for fork, length in stream.source.read(call.pointer(1), count):
        fork.write_number(stream.stream + stream.objects.word, resize(length, call.bits))
        stream.finish(fork, known(length) != count)


@overloads("istream::gcount")
def gcount(call: Call, parameters: Parameters) -> Value:
    return Objects(call.state).get(call.pointer(0) + call.bits // 8)


@overloads("istream::seekg, istream::tellg")
def seek(call: Call, parameters: Parameters) -> int | None:
    # A position takes several words on other processors.
    if call.bits != 64:
        raise unmodelled(call, parameters)
    stream = Input(call)
    if stream.condition & FAILED:
        return stream.stream if parameters[1:] else -1
    if not parameters[1:]:
        return -1 if stream.condition else stream.source.stream.position
    stream.condition = 0
    for fork, position in stream.source.seek(call.integer(1), call.integer(2) if parameters[2:] else 0):
        stream.finish(fork, position < 0)
    return None


@overloads("streambuf::underflow, streambuf::uflow, streambuf::sgetc, streambuf::sbumpc")
def next_character(call: Call, parameters: Parameters) -> None:
    keeps = call.name.endswith(("underflow", "sgetc"))
    for fork, character in source_of(call, call.pointer(0)).character(keeps):
        fork.returns(-1 if character is None else character)
