"""Functions that read stdin and files."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

from .. import scanning
from ..stream import Stream, Way, measured, raw, span
from ..text import NEWLINE, Text, Value, constant, known, resize
from ..world import STDIN
from .call import LONGEST_STRING, Call, models

MOST_SCANS = 400


class Source:
    """The stream behind a `FILE *` or a descriptor. Any that was not opened is stdin."""

    def __init__(self, call: Call, handle: int) -> None:
        self.call = call
        handles = call.world.handles
        self.name = handles.get(handle if handle in handles else call.descriptor(handle) or 0) or STDIN
        self.stream = call.world.streams[self.name]

    def fork(self, way: Way | scanning.Scan, short: bool = False) -> Call:
        fork = self.call.fork(way.conditions, way.unlikely)
        hit_end = short and way.stream.ended and not way.stream.unread
        self.keep(fork, replace(way.stream, hit_end=hit_end))
        return fork

    def keep(self, call: Call, stream: Stream) -> None:
        call.world = call.world.with_stream(self.name, stream)

    def lines(
        self, limit: int, room: int, delimiter: int = NEWLINE
    ) -> Iterator[tuple[Call, Text, bytes | None]]:
        """Each way's text, and the delimiter if that was read too: `None` if nothing was."""
        for way in span(self.stream, frozenset([delimiter]), limit, room, delimiter, 0):
            if way.text.size != limit and way.stream.unread:
                yield self.fork(replace(way, stream=way.stream.advance(1))), way.text, bytes([delimiter])
            else:
                yield (
                    self.fork(way, short=way.text.size != limit),
                    way.text,
                    None if way.text.size == 0 else b"",
                )

    def read(self, destination: int, count: int) -> Iterator[tuple[Call, Value]]:
        for way in raw(self.stream, count, self.call.room(destination, 0)):
            fork = self.fork(way, short=way.text.size != count)
            fork.write(destination, way.text)
            yield fork, way.text.length

    def character(self, keeps: bool = False) -> Iterator[tuple[Call, Value | None]]:
        """The next as an `int`, which `keeps` leaves unread; `None` at the end."""
        for way in raw(self.stream, 1, 1):
            read = way.text.characters
            # Programs do read a file to its end.
            unlikely = way.unlikely and self.name == STDIN
            after = replace(way, stream=way.stream.advance(-len(read) * keeps), unlikely=unlikely)
            yield self.fork(after, short=not read), resize(read[0], 32) if read else None

    def seek(self, offset: int, whence: int) -> Iterator[tuple[Call, int]]:
        """Each way's new position, which is negative if it fails."""
        stream = self.stream
        target = offset + stream.position * (whence == 1)
        within = whence != 2 and stream.seekable and target <= len(stream.buffer)
        for way in [Way(stream, Text.of([]))] if within else measured(stream):
            position = target + len(way.stream.buffer) * (whence == 2)
            moved = replace(way, stream=replace(way.stream, position=position))
            yield self.fork(way if position < 0 else moved), position


@models("fgets fgets_unlocked __fgets_chk")
def fgets(call: Call) -> None:
    checked = call.name.endswith("_chk")
    destination, size = call.pointer(0), call.integer(1 + checked)
    source = Source(call, call.pointer(2 + checked))
    for fork, text, ending in source.lines(max(size - 1, 0), call.room(destination, 2)):
        if ending is not None:
            fork.write(destination, text, ending + b"\0")
        fork.returns(0 if ending is None else destination)


@models("gets __gets_chk")
def gets(call: Call) -> None:
    destination = call.pointer(0)
    for fork, text, ending in Source(call, 0).lines(LONGEST_STRING, call.room(destination, 1)):
        if ending is not None:
            fork.write(destination, text, b"\0")
        fork.returns(0 if ending is None else destination)


@models("getline getdelim __getdelim")
def getline(call: Call) -> None:
    delimited = call.name != "getline"
    line, capacity, delimiter = (
        call.pointer(0),
        call.pointer(1),
        call.integer(2) & 0xFF if delimited else NEWLINE,
    )
    for fork, text, ending in Source(call, call.pointer(2 + delimited)).lines(
        LONGEST_STRING, LONGEST_STRING, delimiter
    ):
        size = len(text.characters) + 2
        destination = fork.allocate(size)
        fork.write(destination, text, (ending or b"") + b"\0")
        fork.write_number(line, constant(destination, call.bits))
        fork.write_number(capacity, constant(size, call.bits))
        fork.returns(-1 if ending is None else text.length + len(ending))


@models("getchar getchar_unlocked getc getc_unlocked _IO_getc fgetc fgetc_unlocked")
def getc(call: Call) -> None:
    source = Source(call, 0 if call.name.startswith("getchar") else call.pointer(0))
    for fork, character in source.character():
        fork.returns(-1 if character is None else character)


@models("ungetc")
def ungetc(call: Call) -> Value:
    source = Source(call, call.pointer(1))
    if known(call.word(0)[31:0]) != 0xFFFF_FFFF and source.stream.position:
        source.keep(call, source.stream.advance(-1))
    return call.word(0)


@models("read _read __read_chk __libc_read")
def read(call: Call) -> None:
    for fork, length in Source(call, call.integer(0)).read(call.pointer(1), call.pointer(2)):
        fork.returns(length)


@models("fread fread_unlocked __fread_chk")
def fread(call: Call) -> None:
    checked = call.name.endswith("_chk")
    size, count = call.pointer(1 + checked), call.pointer(2 + checked)
    for fork, length in Source(call, call.pointer(3 + checked)).read(call.pointer(0), size * count):
        fork.returns(length if size <= 1 else length // size)


@models("feof")
def feof(call: Call) -> int:
    return int(Source(call, call.pointer(0)).stream.hit_end)


def scan(call: Call, source: Source | int, form: int, arguments: Iterable[Value]) -> None:
    """Scans a stream, or the string at an address."""
    directives = scanning.parse(call.fixed_string(form), call.long_bits, call.bits)
    assigning = [directive for directive in directives if directive.assigns]
    targets = [call.single(argument) for argument in itertools.islice(arguments, len(assigning))]
    rooms = [
        call.room(target, 1) if each.kind == "s" else 0
        for each, target in zip(assigning, targets, strict=True)
    ]
    stream = source.stream if isinstance(source, Source) else in_memory(call, source)
    for result in itertools.islice(scanning.scan(scanning.Scan(stream), directives, rooms), MOST_SCANS):
        fork = (
            source.fork(result, result.failed)
            if isinstance(source, Source)
            else call.fork(result.conditions, result.unlikely)
        )
        for directive, target, value in zip(assigning, targets, result.values, strict=False):
            if isinstance(value, Text):
                fork.write(target, value, b"\0" * (directive.kind == "s"))
            else:
                fork.write_number(target, value)
        count = sum(directive.kind != "n" for directive in assigning[: len(result.values)])
        fork.returns(-1 if result.failed and not count and not result.stream.unread else count)


def in_memory(call: Call, address: int) -> Stream:
    return Stream(call.world.shape, buffer=tuple(call.characters(address)), ended=True)


@models("scanf __isoc99_scanf __isoc23_scanf __mingw_scanf")
def scanf(call: Call) -> None:
    scan(call, Source(call, 0), call.pointer(0), call.variadic(1))


@models("fscanf __isoc99_fscanf __isoc23_fscanf __mingw_fscanf")
def fscanf(call: Call) -> None:
    scan(call, Source(call, call.pointer(0)), call.pointer(1), call.variadic(2))


@models("sscanf __isoc99_sscanf __isoc23_sscanf __mingw_sscanf")
def sscanf(call: Call) -> None:
    scan(call, call.pointer(0), call.pointer(1), call.variadic(2))


@models("__stdio_common_vfscanf")
def windows_scanf(call: Call) -> None:
    stream = 64 // call.bits
    scan(
        call,
        Source(call, call.pointer(stream)),
        call.pointer(stream + 1),
        call.words_at(call.pointer(stream + 3)),
    )
