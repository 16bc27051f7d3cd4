//! Where a function enters the kernel, and what each number means.

use regate_analysis::Function;
use regate_image::{Abi, Address, Arch, Endian, Format};

use super::Feed;
use crate::protocol::{Callee, Hint};
use crate::system_calls::{ANY, NAMED, NUMBERED, stand_in};
use crate::types::{Class, Prototype, Type};

/// Where an ELF header names its system, and the values that mean Linux.
const OS_ABI: usize = 7;
const LINUX: [u8; 2] = [0, 3];

impl Feed<'_> {
    /// Also where the bytes are no instruction, which does no harm.
    pub(super) fn system_calls(&self, function: &Function) -> Vec<Hint> {
        let mut pattern = match self.image.target.arch {
            _ if self.facts.language.kernel.is_none() => return Vec::new(),
            Arch::X86 => vec![0xcd, 0x80],
            Arch::X86_64 => vec![0x0f, 0x05],
            // In firmware, `svc` has no one convention.
            Arch::Arm if self.image.format == Format::Raw => return Vec::new(),
            Arch::Arm if function.thumb => vec![0x00, 0xdf],
            Arch::Arm => vec![0x00, 0x00, 0x00, 0xef],
            Arch::Aarch64 => vec![0x01, 0x00, 0x00, 0xd4],
            Arch::Mips | Arch::Mips64 => vec![0x0c, 0x00, 0x00, 0x00],
            Arch::PowerPc | Arch::PowerPc64 => vec![0x02, 0x00, 0x00, 0x44],
            _ => vec![0x73, 0x00, 0x00, 0x00],
        };
        if self.image.code_endian() == Endian::Big {
            pattern.reverse();
        }
        let mut hints = Vec::new();
        for range in &function.ranges {
            let offsets = memchr::memmem::find_iter(self.image.bytes_in(range.clone()), &pattern);
            hints.extend(offsets.map(|offset| Hint::EntersKernel(range.start.0 + offset as u64)));
        }
        hints
    }

    /// The system call that `address` stands in for.
    pub(super) fn system_call(&self, address: Address) -> Option<(String, Callee)> {
        let word = self.facts.language.word();
        let number = address.0.checked_sub(stand_in(word, 0)).filter(|number| *number <= ANY)?;
        let long = Type::Scalar(Class::Signed, word);
        let open =
            |parameters| Prototype { model: String::new(), result: long.clone(), parameters, variadic: true };
        let (name, model, (prototype, no_return)) = if number == ANY {
            ("syscall".into(), NUMBERED, (open(vec![("number".into(), Type::unknown(word))]), false))
        } else {
            let name = format!("sys_{}", self.linux_name(number as usize)?);
            let known =
                self.facts.library.function(&name).map_or((open(Vec::new()), false), |(_, known)| known);
            (name, NAMED, known)
        };
        let prototype = Some(Prototype { model: model.into(), ..prototype });
        Some((name, Callee { prototype, no_return, ..Callee::default() }))
    }

    fn linux_name(&self, number: usize) -> Option<&'static str> {
        let is_other_unix =
            self.image.format == Format::Elf && !LINUX.contains(self.image.file().get(OS_ABI)?);
        if is_other_unix || matches!(self.image.target.abi, Abi::Windows | Abi::Apple) {
            return None;
        }
        Some(match self.image.target.arch {
            Arch::X86 => syscalls::x86::Sysno::new(number)?.name(),
            Arch::X86_64 => syscalls::x86_64::Sysno::new(number)?.name(),
            Arch::Arm => syscalls::arm::Sysno::new(number)?.name(),
            Arch::Aarch64 => syscalls::aarch64::Sysno::new(number)?.name(),
            Arch::Mips => syscalls::mips::Sysno::new(number)?.name(),
            Arch::Mips64 => syscalls::mips64::Sysno::new(number)?.name(),
            Arch::PowerPc => syscalls::powerpc::Sysno::new(number)?.name(),
            Arch::PowerPc64 => syscalls::powerpc64::Sysno::new(number)?.name(),
            Arch::RiscV32 => syscalls::riscv32::Sysno::new(number)?.name(),
            Arch::RiscV64 => syscalls::riscv64::Sysno::new(number)?.name(),
            Arch::Other { .. } => return None,
        })
    }
}
