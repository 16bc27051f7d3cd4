//! Copying, comparing and allocating bytes.

use super::{HEAP, Modelled, comparison};
use crate::Stop;
use crate::machine::Machine;

impl Machine<'_> {
    pub(super) fn model_memory(&mut self, name: &str, [a, b, c]: [u64; 3]) -> Modelled {
        Ok(Some(match name {
            "memcpy" | "memmove" | "RtlMoveMemory" => self.copy(a, b, c).map(|()| a)?,
            "mempcpy" => self.copy(a, b, c).map(|()| a + c)?,
            "memcpy_s" | "memmove_s" => {
                self.argument(3).and_then(|count| self.copy(a, c, count)).map(|()| 0)?
            }
            "bcopy" => self.copy(b, a, c).map(|()| 0)?,
            "memset" => self.fill(a, b as u8, c).map(|()| a)?,
            "bzero" | "explicit_bzero" | "RtlZeroMemory" => self.fill(a, 0, b).map(|()| 0)?,
            "memcmp" | "bcmp" => comparison(self.bytes(a, c)?.cmp(&self.bytes(b, c)?)),
            "memchr" => {
                let position = self.bytes(a, c)?.iter().position(|byte| *byte == b as u8);
                position.map_or(0, |position| a + position as u64)
            }
            "malloc" | "_Znwm" | "_Znam" | "_Znwj" | "_Znaj" | "??2@YAPAXI@Z" | "??2@YAPEAX_K@Z" => {
                self.memory.allocate(HEAP, a)?
            }
            "calloc" => self.memory.allocate(HEAP, a.saturating_mul(b))?,
            "LocalAlloc" | "GlobalAlloc" => self.memory.allocate(HEAP, b)?,
            "VirtualAlloc" if a == 0 => self.memory.allocate(HEAP, b)?,
            "mmap" if a == 0 && self.argument(4)? as i32 == -1 => self.memory.allocate(HEAP, b)?,
            "HeapAlloc" | "RtlAllocateHeap" => self.memory.allocate(HEAP, c)?,
            "realloc" => self.reallocate(a, b)?,
            "HeapReAlloc" => self.argument(3).and_then(|size| self.reallocate(c, size))?,
            "free" | "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdlPvj" | "??3@YAXPAX@Z" | "??3@YAXPEAX@Z"
            | "LocalFree" | "GlobalFree" | "mprotect" | "munmap" => 0,
            "GetProcessHeap"
            | "HeapCreate"
            | "HeapFree"
            | "VirtualFree"
            | "VirtualProtect"
            | "FlushInstructionCache" => 1,
            _ => return Ok(None),
        }))
    }

    fn reallocate(&mut self, old: u64, size: u64) -> Result<u64, Stop> {
        let kept = self.memory.block_at(old).map_or(0, |old| (old.range.end - old.range.start).min(size));
        let new = self.memory.allocate(HEAP, size)?;
        self.copy(new, old, kept).map(|()| new)
    }

    fn copy(&mut self, to: u64, from: u64, length: u64) -> Result<(), Stop> {
        let bytes = self.bytes(from, length)?;
        self.memory.write(to, &bytes)
    }

    pub(super) fn fill(&mut self, address: u64, byte: u8, length: u64) -> Result<(), Stop> {
        // Reading first refuses a length that is not mapped before anything is allocated for it.
        let mut bytes = self.bytes(address, length)?;
        bytes.fill(byte);
        self.memory.write(address, &bytes)
    }
}
