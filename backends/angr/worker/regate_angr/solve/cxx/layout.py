"""Stream objects as libstdc++ lays them out, because inlined code builds and reads them itself."""

from dataclasses import replace
from typing import NamedTuple

from ..text import State, Value, constant
from ..world import Buffer, World


class Layout(NamedTuple):
    # Within `basic_ios`.
    width: int
    flags: int
    state: int
    fill: int
    buffer: int
    facet: int
    size: int
    # Within the facet: a flag, and then the table of `widen`.
    widening: int
    # Within a `stringbuf`.
    string: int
    string_buffer_size: int
    # Within a `filebuf`.
    file: int
    file_buffer_size: int


NARROW = Layout(8, 12, 20, 116, 120, 124, 136, 28, 36, 60, 56, 136)
WIDE = Layout(16, 24, 32, 224, 232, 240, 264, 56, 72, 104, 104, 240)
DECIMAL, HEX, LEFT, OCTAL, SHOWS_BASE, SKIPS_SPACE, UPPERCASE = 2, 8, 0x20, 0x40, 0x200, 0x1000, 0x4000
# Each standard stream, with the words before its `basic_ios`.
STANDARD = {
    "_ZSt3cin": (2, Buffer("input")),
    "_ZSt4cout": (1, Buffer("stdout")),
    "_ZSt4cerr": (1, Buffer("sink")),
    "_ZSt4clog": (1, Buffer("sink")),
}
# Each class, with the words before its buffer. One of three words has its `ostream` in the last.
CLASSES = {
    "ifstream": 2,
    "ofstream": 1,
    "fstream": 3,
    "istringstream": 2,
    "ostringstream": 1,
    "stringstream": 3,
}
# A class's VTT has the tables that its bases use while they are built. These are for that `ostream`.
SECOND_BASE_ENTRIES = (4, 7, 9)
VTT_WORDS = 10
# From the start of the first virtual table to that of the second.
TABLE_WORDS = 5
# The last is its locale.
BUFFER_WORDS = 8
# A buffer's, by their places in its table.
VIRTUAL_FUNCTIONS = {9: "streambuf::underflow", 10: "streambuf::uflow"}


class Objects:
    def __init__(self, state: State) -> None:
        self.state, self.word = state, int(state.arch.bytes)
        self.layout = WIDE if self.word == 8 else NARROW
        if state.arch.name == "AARCH64":
            # Its mutex is larger.
            self.layout = WIDE._replace(file=112, file_buffer_size=248)

    def get(self, address: int, size: int = 0) -> Value:
        return self.state.memory.load(address, size or self.word, endness=self.state.arch.memory_endness)

    def put(self, address: int, value: int, size: int = 0) -> None:
        stored = constant(value, 8 * (size or self.word))
        self.state.memory.store(address, stored, endness=self.state.arch.memory_endness)

    def allocate(self, size: int) -> int:
        return int(self.state.heap.allocate(size + -size % 16))

    def table(self, to_ios: int) -> int:
        """A virtual table's pointer, behind which lies the distance to `basic_ios`."""
        start = self.allocate(4 * self.word)
        self.put(start, to_ios)
        return start + 3 * self.word

    def buffer_offset(self, kind: str) -> int:
        return CLASSES[kind] * self.word

    def ios_offset(self, kind: str) -> int:
        size = self.layout.string_buffer_size if "string" in kind else self.layout.file_buffer_size
        return self.buffer_offset(kind) + size

    def init_ios(self, ios: int, buffer: int) -> None:
        layout, facet = self.layout, self.allocate(self.layout.widening + 257)
        self.state.memory.store(ios + self.word, bytes(layout.size - self.word))
        self.state.memory.store(facet + layout.widening, bytes([1, *range(256)]))
        self.state.memory.store(ios + layout.fill, b" \1")
        self.put(ios + layout.flags, DECIMAL | SKIPS_SPACE, 4)
        self.put(ios + layout.buffer, buffer)
        self.put(ios + layout.facet, facet)

    def init_buffer(self, address: int, buffer: Buffer) -> None:
        """It holds no characters, so inlined code asks its virtual functions for each."""
        table = self.allocate((max(VIRTUAL_FUNCTIONS) + 1) * self.word)
        for index, name in VIRTUAL_FUNCTIONS.items():
            self.put(table + index * self.word, self.state.project.loader.extern_object.get_pseudo_addr(name))
        self.state.memory.store(address, bytes(BUFFER_WORDS * self.word))
        self.put(address, table)
        self.describe(address, buffer)

    def describe(self, address: int, buffer: Buffer) -> None:
        world = World.of(self.state)
        replace(world, buffers={**world.buffers, address: buffer}).put(self.state)

    def init_stream(self, stream: int, kind: str) -> None:
        self.state.memory.store(stream, bytes(self.buffer_offset(kind)))
        self.put(stream, self.table(self.ios_offset(kind)))
        if CLASSES[kind] == 3:
            self.put(stream + 2 * self.word, self.table(self.ios_offset(kind) - 2 * self.word))
        self.init_ios(stream + self.ios_offset(kind), stream + self.buffer_offset(kind))

    def imported(self, name: str, size: int) -> int | None:
        """Where one of the library's variables lies. Only a copy in the program has room, so others move."""
        loader = self.state.project.loader
        if (symbol := loader.find_symbol(name)) is None:
            return None
        if symbol.owner is loader.main_object:
            return int(symbol.rebased_addr)
        address = self.allocate(size)
        for slot in (each.rebased_addr for each in loader.main_object.relocs if each.resolvedby is symbol):
            self.put(slot, self.get(slot).concrete_value - symbol.rebased_addr + address)
        return address


def set_up(state: State) -> None:
    """Fills in the library's variables that the program uses."""
    objects, word = Objects(state), state.arch.bytes
    for name, (words, buffer) in STANDARD.items():
        if stream := objects.imported(name, words * word + objects.layout.size):
            objects.put(stream, objects.table(words * word))
            objects.init_buffer(address := objects.allocate(BUFFER_WORDS * word), buffer)
            objects.init_ios(stream + words * word, address)
    for kind, words in CLASSES.items():
        spelled = f"{len(kind) + 6}basic_{kind}IcSt11char_traitsIcE"
        mangled = f"NSt7__cxx11{spelled}SaIcEEE" if "string" in kind else f"St{spelled}E"
        to_ios = objects.ios_offset(kind)
        if table := objects.imported(f"_ZTV{mangled}", 3 * TABLE_WORDS * word):
            objects.put(table, to_ios)
            if words == 3:
                objects.put(table + TABLE_WORDS * word, to_ios - 2 * word)
        if tables := objects.imported(f"_ZTT{mangled}", VTT_WORDS * word):
            for index in range(VTT_WORDS if words == 3 else 4):
                is_second = index in SECOND_BASE_ENTRIES
                objects.put(tables + index * word, objects.table(to_ios - 2 * word * is_second))
