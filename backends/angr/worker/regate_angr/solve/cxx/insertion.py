"""Writing to a stream."""

from ..libc.call import LONGEST_STRING, Call
from ..libc.printing import render_number
from ..stream import raw
from ..text import Piece, Text, known, resize
from . import buffers
from .ios import Ios, is_manipulator
from .layout import LEFT, SHOWS_BASE, UPPERCASE
from .overloads import INTEGERS, Parameters, overloads, unmodelled
from .strings import exactly, given


def spelled(ios: Ios, parameters: Parameters, zeros: int) -> Piece:
    """A number is padded with `zeros` to that many digits, because an unknown one has no length."""
    call, kind = ios.call, "".join(parameters[1:2])
    is_kept = buffers.described(call, ios.buffer).kind == "string"
    if (integer := kind.removeprefix("unsigned ")) in INTEGERS and (
        integer != "long long" or call.bits == 64
    ):
        value = resize(call.word(1), {"short": 16, "int": 32}.get(integer, call.bits))
        conversion = ios.conversion(signed=integer == kind)
        conversion = "X" if conversion == "x" and ios.flags & UPPERCASE else conversion
        layout = "#" if ios.flags & SHOWS_BASE else f"0{zeros}" if zeros and conversion != "d" else ""
        return render_number(call, value, layout, conversion, is_kept)
    if integer == "char":
        return Text.of([call.word(1)[7:0]])
    if kind in ("char*", "string"):
        return given(call, parameters, 1)
    if kind and is_kept:
        raise unmodelled(call, parameters)
    # No goal is likely to rest on a printed float or a pointer.
    return Text.of(b"?" if kind else b"\n")


@overloads("ostream::write, ostream::put, endl")
def put(call: Call, parameters: Parameters) -> int:
    ios = Ios(call)
    buffers.write(call, ios.buffer, [spelled(ios, parameters, 0)])
    return ios.stream


@overloads("operator<<, ostream::operator<<, ostream::_M_insert, __ostream_insert")
def insert(call: Call, parameters: Parameters) -> int | None:
    ios = Ios(call)
    if is_manipulator(parameters[1]):
        return ios.manipulate(parameters)
    if parameters[1] == "streambuf*":
        pour(ios)
        return None
    width = min(ios.number(ios.address + ios.layout.width), LONGEST_STRING)
    fill, is_left = ios.objects.get(ios.address + ios.layout.fill, 1), ios.flags & LEFT
    pieces = [piece := spelled(ios, parameters, width if known(fill) == ord("0") and not is_left else 0)]
    if width and isinstance(piece, Text):
        pieces.insert(bool(is_left), Text.of([fill] * (width - len(exactly(call, piece)))))
    buffers.write(call, ios.buffer, pieces)
    ios.objects.put(ios.address + ios.layout.width, 0)
    return ios.stream


def pour(ios: Ios) -> None:
    """`<< file.rdbuf()`."""
    source = buffers.source_of(ios.call, ios.call.pointer(1))
    for way in raw(source.stream, LONGEST_STRING, LONGEST_STRING):
        buffers.write(fork := source.fork(way), ios.buffer, [way.text])
        fork.returns(ios.stream)
