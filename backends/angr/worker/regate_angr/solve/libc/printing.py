"""Functions that write to stdout, or format text."""

import re
from collections.abc import Iterator
from dataclasses import replace

from angr import claripy

from ..text import LENGTH_BITS, Number, Piece, Text, Value, resize
from .call import LONGEST_STRING, Call, models

DIRECTIVE = re.compile(rb"%([-+ #0']*)(\d+|\*)?(?:\.(\d*|\*))?(hh|h|ll|l|j|z|t|L|I64)?([a-zA-Z%])|[^%]+|%")
STDOUT, STDERR = 1, 2


def is_stdout(call: Call, handle: int) -> bool:
    handles = call.world.handles
    return handle not in handles and call.descriptor(handle) not in (STDERR, *handles)


def emit(call: Call, shown: bool, *pieces: Piece) -> Value:
    """Gives the length, less that of any unknown number."""
    if shown:
        call.world = replace(call.world, output=call.world.output + pieces)
    return sum((piece.length for piece in pieces if isinstance(piece, Text)), claripy.BVV(0, LENGTH_BITS))


def render(call: Call, form: int, arguments: Iterator[Value], exact: bool = False) -> list[Piece]:
    """With `exact`, every piece has a known length, and unknown numbers take one value where need be."""
    pieces: list[Piece] = []
    for match in DIRECTIVE.finditer(call.fixed_string(form)):
        flags, width, precision, size, conversion = match.groups()
        if conversion in (None, b"%"):
            pieces.append(Text.of(conversion or match[0]))
            continue
        width, precision = (
            b"%d" % min(call.single(next(arguments)[31:0]), LONGEST_STRING) if each == b"*" else each
            for each in (width, precision)
        )
        if conversion == b"s":
            text = call.string(
                call.single(next(arguments)), LONGEST_STRING if precision is None else int(precision or 0)
            )
            if exact:
                text = Text.of(text.characters[: call.single(text.length)])
            padding = [Text.of(b" " * (int(width or 0) - len(text.characters)))]
            pieces += [text, *padding] if b"-" in flags else [*padding, text]
        elif conversion == b"c":
            pieces.append(Text.of([next(arguments)[7:0]]))
        elif conversion in b"diuxXop":
            sizes = {None: 32, b"hh": 8, b"h": 16, b"l": call.long_bits, b"z": call.bits, b"t": call.bits}
            bits = call.bits if conversion == b"p" else sizes.get(size, 64)
            value = next(arguments)
            if bits > call.bits:
                halves = [next(arguments), value]
                value = claripy.Concat(
                    *(halves if call.state.arch.memory_endness == "Iend_LE" else halves[::-1])
                )
            layout = (
                flags.replace(b"'", b"") + (width or b"") + (b"" if precision is None else b"." + precision)
            )
            pieces.append(
                render_number(call, resize(value, bits), layout.decode(), conversion.decode(), exact)
            )
        else:
            # Floats travel in other registers, and no goal is likely to rest on one.
            pieces.append(Text.of(b"?"))
    return pieces


def render_number(call: Call, value: Value, layout: str, conversion: str, exact: bool) -> Piece:
    if conversion == "p":
        layout, conversion = "#" + layout, "x"
    if value.symbolic and not exact:
        return Number(value, conversion.lower().replace("i", "d"))
    padded = re.fullmatch(r"[0.](\d+)", layout)
    if value.symbolic and conversion in "xX" and padded:
        bits = 4 * int(padded[1])
        if bits >= value.size() or not call.state.solver.satisfiable(
            extra_constraints=[claripy.LShR(value, bits) != 0]
        ):
            letters = ord("a" if conversion == "x" else "A") - 10
            nibbles = [resize(nibble, 8) for nibble in resize(value, bits).chop(4)]
            return Text.of(
                claripy.If(claripy.ULT(each, 10), each + ord("0"), each + letters) for each in nibbles
            )
    number = call.single(value)
    if conversion in "di" and number >> (value.size() - 1):
        number -= 1 << value.size()
    return Text.of((f"%{layout}{conversion}" % number).encode())


@models("printf __printf_chk __mingw_printf")
def printf(call: Call) -> Value:
    form = int(call.name.endswith("_chk"))
    return emit(call, True, *render(call, call.pointer(form), call.variadic(form + 1)))


@models("fprintf __fprintf_chk __mingw_fprintf dprintf")
def fprintf(call: Call) -> Value:
    form = 1 + call.name.endswith("_chk")
    shown = call.integer(0) == STDOUT if call.name == "dprintf" else is_stdout(call, call.pointer(0))
    return emit(call, shown, *render(call, call.pointer(form), call.variadic(form + 1)))


@models("__stdio_common_vfprintf")
def windows_printf(call: Call) -> Value:
    stream = 64 // call.bits
    pieces = render(call, call.pointer(stream + 1), call.words_at(call.pointer(stream + 3)))
    return emit(call, is_stdout(call, call.pointer(stream)), *pieces)


@models("sprintf __sprintf_chk snprintf __snprintf_chk __mingw_sprintf __mingw_snprintf")
def sprintf(call: Call) -> int:
    bounded = "snprintf" in call.name
    form = 1 + bounded + 2 * call.name.endswith("_chk")
    destination, size = call.pointer(0), call.pointer(1) if bounded else LONGEST_STRING
    pieces = render(call, call.pointer(form), call.variadic(form + 1), exact=True)
    characters = [character for piece in pieces if isinstance(piece, Text) for character in piece.characters]
    if size:
        call.write(destination, Text.of(characters[: size - 1]), b"\0")
    return len(characters)


@models("puts")
def puts(call: Call) -> Value:
    return emit(call, True, call.string(call.pointer(0)), Text.of(b"\n"))


@models("fputs fputs_unlocked")
def fputs(call: Call) -> Value:
    return emit(call, is_stdout(call, call.pointer(1)), call.string(call.pointer(0)))


@models("putchar putchar_unlocked putc putc_unlocked _IO_putc fputc fputc_unlocked")
def putc(call: Call) -> Value:
    character = call.word(0)[7:0]
    emit(call, call.name.startswith("putchar") or is_stdout(call, call.pointer(1)), Text.of([character]))
    return resize(character, 32)


@models("fwrite fwrite_unlocked")
def fwrite(call: Call) -> Value:
    count = min(call.pointer(1) * call.pointer(2), LONGEST_STRING)
    emit(call, is_stdout(call, call.pointer(3)), Text.of(call.load(call.pointer(0), count)))
    return call.word(2)


@models("write _write __libc_write")
def write(call: Call) -> Value:
    count = min(call.pointer(2), LONGEST_STRING)
    return emit(call, call.integer(0) == STDOUT, Text.of(call.load(call.pointer(1), count)))


@models("__acrt_iob_func")
def standard_stream(call: Call) -> int:
    index, handle = call.integer(0), call.allocate(64)
    if index == STDERR:
        call.world = replace(call.world, handles={**call.world.handles, handle: None})
    return handle
