"""What lies behind a stream: the console, a file or a string."""

from dataclasses import replace

from ..libc.call import Call
from ..libc.files import open_as
from ..libc.printing import emit
from ..libc.reading import Source
from ..stream import Stream, Unsupported
from ..text import Piece, Text, known
from ..world import Buffer
from .layout import BUFFER_WORDS, CLASSES, Objects
from .overloads import Parameters, overloads, pass_over, unmodelled
from .strings import POINTER, contents, exactly, field, given, result_place, store

APPENDS, AT_END, READS = 1, 2, 8
BAD, END, FAILED = 1, 2, 4
FILES = [kind for kind in CLASSES if "string" not in kind]
STRINGS = [kind for kind in CLASSES if "string" in kind]


def members(kinds: list[str], *names: str) -> str:
    """`{}` in a name stands for the class."""
    return ", ".join(f"{kind}::{name.format(kind)}" for kind in kinds for name in names)


def described(call: Call, buffer: int) -> Buffer:
    if buffer not in call.world.buffers:
        raise Unsupported("this kind of C++ stream is not modelled")
    return call.world.buffers[buffer]


def string_of(call: Call, buffer: int) -> int:
    return buffer + Objects(call.state).layout.string


class StringSource(Source):
    """Also stands for a buffer that cannot be read, as one that is empty."""

    def __init__(self, call: Call, address: int) -> None:
        self.call, self.address, self.buffer = call, address, described(call, address)
        held = contents(call, string_of(call, address)) if self.buffer.kind == "string" else Text.of([])
        whole = Stream(call.world.shape, buffer=exactly(call, held), ended=True)
        self.stream = replace(whole, position=self.buffer.position, hit_end=self.buffer.hit_end)

    def keep(self, call: Call, stream: Stream) -> None:
        buffer = replace(self.buffer, position=stream.position, hit_end=stream.hit_end)
        Objects(call.state).describe(self.address, buffer)


def source_of(call: Call, buffer: int) -> Source:
    return (Source if described(call, buffer).kind == "input" else StringSource)(call, buffer)


def write(call: Call, address: int, pieces: list[Piece]) -> None:
    """A string takes only text, of which only the last may have an unknown length."""
    buffer = described(call, address)
    if buffer.kind != "string":
        emit(call, buffer.kind == "stdout", *pieces)
        return
    if buffer.overwrites:
        raise Unsupported("writing over the first content of a string stream is not modelled")
    whole = contents(call, string_of(call, address))
    for piece in pieces:
        whole = piece.after(exactly(call, whole)) if isinstance(piece, Text) else whole
    store(call, string_of(call, address), whole)


def own_buffer(call: Call, parameters: Parameters) -> int:
    """For a member of a stream class, or of a buffer."""
    is_stream = parameters[0] in CLASSES
    return call.pointer(0) + (Objects(call.state).buffer_offset(parameters[0]) if is_stream else 0)


@overloads("ios::init")
def init(call: Call, parameters: Parameters) -> int:
    Objects(call.state).init_ios(call.pointer(0), call.pointer(1))
    return 0


@overloads(members([*CLASSES, "ios"], "rdbuf"))
def rdbuf(call: Call, parameters: Parameters) -> int:
    if parameters[1:]:
        raise unmodelled(call, parameters)
    objects = Objects(call.state)
    is_ios = parameters[0] == "ios"
    return (
        call.single(objects.get(call.pointer(0) + objects.layout.buffer))
        if is_ios
        else own_buffer(call, parameters)
    )


def hold(call: Call, buffer: int, text: Text, appends: bool) -> None:
    store(call, string_of(call, buffer), text)
    Objects(call.state).init_buffer(buffer, Buffer("string", overwrites=text.size != 0 and not appends))


@overloads(members(STRINGS, "{}"))
def construct_string_stream(call: Call, parameters: Parameters) -> int:
    has_mode = parameters[-1] == "_Ios_Openmode"
    text = given(call, parameters, 1, len(parameters) - has_mode)
    appends = has_mode and bool(call.integer(len(parameters) - 1) & (APPENDS | AT_END))
    hold(call, own_buffer(call, parameters), text, appends)
    Objects(call.state).init_stream(call.pointer(0), parameters[0])
    return call.pointer(0)


@overloads("stringbuf::_M_sync")
def synchronise(call: Call, parameters: Parameters) -> int:
    """An inlined constructor or `str` has set the string, and says where writing starts."""
    buffer = call.pointer(0)
    hold(call, buffer, contents(call, string_of(call, buffer)), appends=known(call.word(3)) != 0)
    return 0


@overloads(members([*STRINGS, "stringbuf"], "str"))
def string(call: Call, parameters: Parameters) -> int:
    if parameters[1:]:
        hold(call, own_buffer(call, parameters), given(call, parameters, 1), appends=False)
        return 0
    result, this = result_place(call, parameters)
    buffer = own_buffer(call, parameters) - call.pointer(0) + call.pointer(this)
    return store(call, result, contents(call, string_of(call, buffer)))


@overloads(members([*FILES, "filebuf"], "{}", "open"))
def open_file(call: Call, parameters: Parameters) -> int | None:
    kind, this, buffer, objects = (
        parameters[0],
        call.pointer(0),
        own_buffer(call, parameters),
        Objects(call.state),
    )
    if parameters[1:] not in ((), ("char*", "_Ios_Openmode"), ("string", "_Ios_Openmode")):
        raise unmodelled(call, parameters)
    path, mode = (call.pointer(1), call.integer(2)) if parameters[1:] else (0, 0)
    if "string" in parameters:
        path = call.single(field(call, path, POINTER))
    if not call.name.endswith("open") and kind in CLASSES:
        objects.init_stream(this, kind)
    writes = kind != "ifstream" and not mode & READS
    is_open = bool(path) and open_as(call, buffer, path, writes)
    objects.init_buffer(buffer, Buffer("closed" if not is_open else "sink" if writes else "input"))
    if path and kind in CLASSES:
        objects.put(this + objects.ios_offset(kind) + objects.layout.state, FAILED * (not is_open), 4)
    if not is_open or writes or not mode & AT_END:
        return 0 if path and not is_open else this
    for fork, _ in Source(call, buffer).seek(0, 2):
        fork.returns(this)
    return None


@overloads(members([*FILES, "filebuf"], "close"))
def close(call: Call, parameters: Parameters) -> int:
    Objects(call.state).describe(own_buffer(call, parameters), Buffer("closed"))
    return call.pointer(0)


@overloads(members([*FILES, "filebuf", "__file"], "is_open"))
def is_open(call: Call, parameters: Parameters) -> int:
    within = Objects(call.state).layout.file if parameters[0] == "__file" else 0
    return int(described(call, own_buffer(call, parameters) - within).kind != "closed")


@overloads("locale::locale")
def construct_locale(call: Call, parameters: Parameters) -> int:
    """This is all that shows of the inlined constructor of an empty string buffer."""
    objects = Objects(call.state)
    objects.describe(call.pointer(0) - (BUFFER_WORDS - 1) * objects.word, Buffer("string"))
    return call.pointer(0)


overloads(members([*CLASSES, "filebuf", "stringbuf", "__file", "ios_base", "locale"], "~{}"))(pass_over)
