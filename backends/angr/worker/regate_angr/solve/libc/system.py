"""Functions whose real result is known, although angr would let the solver choose it."""

from dataclasses import replace

from angr import claripy

from ..text import Value, known
from .call import Call, models

WORD = 0xFFFF_FFFF


@models("ptrace IsDebuggerPresent __main fflush fclose close ferror setvbuf setbuf sleep usleep alarm signal")
def succeed(_: Call) -> int:
    return 0


def seeded(seed: int) -> tuple[int, ...]:
    """glibc's additive feedback generator, after the words that it discards."""
    words = [((seed or 1) ^ 1 << 31) - (1 << 31)]
    while len(words) < 31:
        words.append(16807 * words[-1] % 0x7FFF_FFFF)
    words += words[:3]
    while len(words) < 344:
        words.append((words[-31] + words[-3]) & WORD)
    return tuple(words[-34:])


def start_of(call: Call, seed: int) -> tuple[int, ...]:
    """Microsoft's generator has a single word."""
    return (seed,) if call.model.project.simos.name == "Win32" else seeded(seed)


@models("srand srandom")
def srand(call: Call) -> int:
    seed = known(call.word(0)[31:0])
    call.world = replace(call.world, random=None if seed is None else start_of(call, seed))
    return 0


@models("rand random")
def rand(call: Call) -> Value | int:
    if call.world.random is None or call.model.apple:
        return claripy.BVS("rand", 31).zero_extend(1)
    words = call.world.random or start_of(call, 1)
    if len(words) == 1:
        word = (words[0] * 214013 + 2531011) & WORD
        call.world = replace(call.world, random=(word,))
        return word >> 16 & 0x7FFF
    word = (words[-31] + words[-3]) & WORD
    call.world = replace(call.world, random=(*words[1:], word))
    return word >> 1
