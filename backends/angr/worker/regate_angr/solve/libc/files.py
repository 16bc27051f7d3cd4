"""Functions that open, measure and move about in files."""

from dataclasses import replace

from angr import claripy

from ..stream import Stream, measured
from ..text import constant
from ..world import FILE, STDIN
from .call import Call, models
from .reading import Source

# The name that a file gets when the input itself names it.
DEFAULT_FILE = b"input"
FIRST_DESCRIPTOR = 3
# Where `struct stat` has st_size and st_mode.
STAT_FIELDS = {"AMD64": (48, 24), "AARCH64": (48, 16), "X86": (44, 16), "ARMEL": (44, 16), "ARMHF": (44, 16)}


@models("fopen fopen64")
def fopen(call: Call) -> int:
    writes = not call.fixed_string(call.pointer(1)).startswith(b"r")
    handle = call.allocate(256)
    return handle if open_as(call, handle, call.pointer(0), writes) else 0


@models("open open64 _open __open_2 openat")
def open_(call: Call) -> int:
    path = int(call.name == "openat")
    handle = FIRST_DESCRIPTOR + len(call.world.handles)
    return handle if open_as(call, handle, call.pointer(path), call.integer(path + 1) & 3 == 1) else -1


def open_as(call: Call, handle: int, path_address: int, writes: bool) -> bool:
    world = call.world
    wanted = (world.file.encode() if world.file else DEFAULT_FILE) + b"\0"
    is_wanted = claripy.Concat(*call.load(path_address, len(wanted))) == claripy.BVV(wanted)
    if not writes and call.state.solver.satisfiable(extra_constraints=[is_wanted]):
        call.state.add_constraints(is_wanted)
    path = call.fixed_string(path_address).decode(errors="replace")
    name = STDIN if path == "/dev/stdin" else FILE + path
    if not writes:
        if world.file is not None and path.removeprefix("./") != world.file.removeprefix("./"):
            return False
        stream = world.streams.get(name) or Stream.starting(world.shape)
        world = world.with_stream(
            name, replace(stream, position=0, was_read=True) if stream.seekable else stream
        )
    call.world = replace(world, handles={**world.handles, handle: None if writes else name})
    return True


@models("fseek fseeko lseek lseek64 rewind")
def seek(call: Call) -> None:
    by_descriptor = call.name.startswith("lseek")
    source = Source(call, call.integer(0) if by_descriptor else call.pointer(0))
    offset, whence = (0, 0) if call.name == "rewind" else (call.integer(1), call.integer(2))
    for fork, position in source.seek(offset, whence):
        fork.returns(-1 if position < 0 else position * by_descriptor)


@models("ftell ftello")
def ftell(call: Call) -> int:
    return Source(call, call.pointer(0)).stream.position


@models("fstat")
def fstat(call: Call) -> int | None:
    source, record = Source(call, call.integer(0)), call.pointer(1)
    if source.name == STDIN or call.state.arch.name not in STAT_FIELDS:
        return -1
    size_offset, mode_offset = STAT_FIELDS[call.state.arch.name]
    for way in measured(source.stream):
        fork = source.fork(way)
        fork.write_number(record + size_offset, constant(len(way.stream.buffer), call.bits))
        fork.write_number(record + mode_offset, constant(0o100644, 32))
        fork.returns(0)
    return None


@models("fileno _fileno fdopen")
def alias(call: Call) -> int:
    """Gives a handle of the other kind for the same stream."""
    world = call.world
    old = call.integer(0) if call.name == "fdopen" else call.pointer(0)
    if old not in world.handles and call.name != "fdopen":
        return 0
    new = call.allocate(256) if call.name == "fdopen" else FIRST_DESCRIPTOR + len(world.handles)
    call.world = replace(world, handles={**world.handles, new: world.handles.get(old, STDIN)})
    return new
