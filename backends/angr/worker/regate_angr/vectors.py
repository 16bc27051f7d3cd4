"""Operations that angr lacks, although every 64-bit vector instruction of AArch64 ends with one."""

from dataclasses import dataclass
from typing import Any

from angr.engines.vex.claripy import irop


@dataclass
class ClearHighBits:
    bits: int
    _float = False

    def calculate(self, vector: Any) -> Any:
        return vector.raw_to_bv()[127 - self.bits : 0].zero_extend(self.bits)


def install() -> None:
    for bits in (64, 96, 112, 120):
        irop.operations.setdefault(f"Iop_ZeroHI{bits}ofV128", ClearHighBits(bits))
