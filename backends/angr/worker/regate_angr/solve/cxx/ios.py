"""The state and the format that every stream has."""

from ..libc.call import Call
from .buffers import BAD, END, FAILED
from .layout import HEX, OCTAL, Objects
from .overloads import Parameters, overloads


class Ios:
    """Those of the stream that is a call's first argument."""

    def __init__(self, call: Call) -> None:
        self.call, self.stream, self.objects = call, call.pointer(0), Objects(call.state)
        self.layout, table = self.objects.layout, self.number(self.stream)
        self.address = call.single(self.objects.get(table - 3 * self.objects.word) + self.stream)
        self.buffer = self.number(self.address + self.layout.buffer)
        self.flags = self.number(self.address + self.layout.flags, 4)
        self.condition = self.number(self.address + self.layout.state, 4)

    def number(self, address: int, size: int = 0) -> int:
        return self.call.single(self.objects.get(address, size))

    def conversion(self, signed: bool) -> str:
        return "x" if self.flags & HEX else "o" if self.flags & OCTAL else "d" if signed else "u"

    def manipulate(self, parameters: Parameters) -> int | None:
        """Applies `endl`, `hex`, `setw` or one of their kin."""
        call, kind = self.call, parameters[1]
        if kind == "_Setw":
            self.objects.put(self.address + self.layout.width, call.integer(1))
        elif kind == "_Setfill":
            call.write_number(self.address + self.layout.fill, call.word(1)[7:0])
        else:
            is_own = kind.startswith(parameters[0])
            call.calls(call.pointer(1), self.stream if is_own else self.address, then=self.stream)
            return None
        return self.stream


def is_manipulator(kind: str) -> bool:
    return "(*)" in kind or kind in ("_Setw", "_Setfill")


@overloads("ios::operator bool, ios::operator!, ios::fail, ios::bad, ios::good, ios::eof")
def test_state(call: Call, parameters: Parameters) -> int:
    objects = Objects(call.state)
    state = call.single(objects.get(call.pointer(0) + objects.layout.state, 4))
    mask = {"ios::good": BAD | END | FAILED, "ios::eof": END, "ios::bad": BAD}.get(call.name, BAD | FAILED)
    return int(bool(state & mask) != (call.name in ("ios::operator bool", "ios::good")))


@overloads("ios::clear, ios::setstate")
def clear(call: Call, parameters: Parameters) -> int:
    objects = Objects(call.state)
    place = call.pointer(0) + objects.layout.state
    call.write_number(place, call.word(1)[31:0] | (0 if call.name == "ios::clear" else objects.get(place, 4)))
    return 0
