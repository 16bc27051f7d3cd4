//! The relocations of a linked file. It is loaded at its own addresses, so the load bias is zero.

use std::ops::Range;

use object::Bytes;
use object::elf::{self, Machine, RelocationType};
use object::read::elf::Crel;

use super::dynamic::Dynamic;
use super::headers::Elf;
use crate::builder::Builder;
use crate::linker::{Resolved, UNRESOLVED};
use crate::{Address, EntryKind};

pub(super) struct Table {
    pub entries: Vec<Crel>,
    /// Otherwise the addend is what the slot holds.
    explicit_addends: bool,
}

enum Effect {
    /// The symbol, if any, plus the addend.
    Sum,
    /// The symbol alone: what the slot holds is a stub for lazy binding.
    Slot,
    /// The result of calling the function at the addend, which is as near as a file can tell.
    Indirect,
}

fn effect(machine: Machine, kind: RelocationType) -> Option<Effect> {
    use Effect::{Indirect, Slot, Sum};
    use elf::*;
    Some(match (machine, kind) {
        (EM_X86_64, R_X86_64_RELATIVE | R_X86_64_64)
        | (EM_386, R_386_RELATIVE | R_386_32)
        | (EM_AARCH64, R_AARCH64_RELATIVE | R_AARCH64_ABS64)
        | (EM_ARM, R_ARM_RELATIVE | R_ARM_ABS32)
        | (EM_PPC, R_PPC_RELATIVE | R_PPC_ADDR32)
        | (EM_PPC64, R_PPC64_RELATIVE | R_PPC64_ADDR64)
        | (EM_RISCV, R_RISCV_RELATIVE | R_RISCV_32 | R_RISCV_64) => Sum,
        // MIPS64 packs three types into the field.
        (EM_MIPS, _) if kind.0 & 0xff == R_MIPS_REL32.0 => Sum,
        (EM_X86_64, R_X86_64_GLOB_DAT | R_X86_64_JUMP_SLOT)
        | (EM_386, R_386_GLOB_DAT | R_386_JMP_SLOT)
        | (EM_AARCH64, R_AARCH64_GLOB_DAT | R_AARCH64_JUMP_SLOT)
        | (EM_ARM, R_ARM_GLOB_DAT | R_ARM_JUMP_SLOT)
        | (EM_MIPS, R_MIPS_JUMP_SLOT)
        | (EM_PPC | EM_PPC64, R_PPC_GLOB_DAT | R_PPC_JMP_SLOT)
        | (EM_RISCV, R_RISCV_JUMP_SLOT) => Slot,
        (EM_X86_64, R_X86_64_IRELATIVE)
        | (EM_386, R_386_IRELATIVE)
        | (EM_AARCH64, R_AARCH64_IRELATIVE)
        | (EM_ARM, R_ARM_IRELATIVE)
        | (EM_PPC | EM_PPC64, R_PPC_IRELATIVE)
        | (EM_RISCV, R_RISCV_IRELATIVE) => Indirect,
        _ => return None,
    })
}

pub(super) fn copy_type(machine: Machine) -> Option<RelocationType> {
    Some(match machine {
        elf::EM_X86_64 => elf::R_X86_64_COPY,
        elf::EM_386 => elf::R_386_COPY,
        elf::EM_AARCH64 => elf::R_AARCH64_COPY,
        elf::EM_ARM => elf::R_ARM_COPY,
        elf::EM_MIPS => elf::R_MIPS_COPY,
        elf::EM_PPC | elf::EM_PPC64 => elf::R_PPC_COPY,
        elf::EM_RISCV => elf::R_RISCV_COPY,
        _ => return None,
    })
}

pub(super) fn tables(image: &mut Builder, elf: &Elf, dynamic: &Dynamic) -> Vec<Table> {
    let plt_is_rela = dynamic.get(elf::DT_PLTREL) == Some(elf::DT_RELA.0 as u64);
    let mut ranges = vec![
        (dynamic.range(elf::DT_RELA, elf::DT_RELASZ), true),
        (dynamic.range(elf::DT_REL, elf::DT_RELSZ), false),
        (dynamic.range(elf::DT_JMPREL, elf::DT_PLTRELSZ), plt_is_rela),
    ];
    if dynamic.is_empty() {
        // A static program applies its own indirect relocations.
        let names = [(".rela.plt", true), (".rela.dyn", true), (".rel.plt", false), (".rel.dyn", false)];
        ranges.extend(
            names.map(|(name, rela)| (image.section_named(name).map(|table| table.range.clone()), rela)),
        );
    }
    let mut tables = Vec::new();
    for (range, explicit_addends) in ranges {
        let Some(range) = range else { continue };
        if (image.bytes_in(range.clone()).len() as u64) < range.end - range.start {
            image.damaged("relocations");
        }
        tables.push(Table {
            entries: elf.relocations(image.bytes_in(range), explicit_addends),
            explicit_addends,
        });
    }
    for (tag, explicit_addends) in [(elf::DT_ANDROID_RELA, true), (elf::DT_ANDROID_REL, false)] {
        if dynamic.get(tag).is_some() {
            let (mut entries, packed) = (Vec::new(), dynamic.table(image, elf, tag));
            image.read_table("packed relocations", |image| unpack_android(image, packed, &mut entries));
            tables.push(Table { entries, explicit_addends });
        }
    }
    tables
}

pub(super) fn apply(
    image: &mut Builder,
    elf: &Elf,
    dynamic: &Dynamic,
    tables: &[Table],
    symbols: &[Resolved],
) {
    for (start, size) in [(elf::DT_RELR, elf::DT_RELRSZ), (elf::DT_ANDROID_RELR, elf::DT_ANDROID_RELRSZ)] {
        if let Some(range) = dynamic.range(start, size) {
            image.read_table("relocations", |image| apply_relr(image, range));
        }
    }
    let mut sound = true;
    for table in tables {
        image.pointers.reserve(table.entries.len());
        for entry in &table.entries {
            let Some(effect) = effect(elf.machine, entry.r_type) else { continue };
            let slot = Address(entry.r_offset);
            let addend = match effect {
                _ if table.explicit_addends => entry.r_addend,
                Effect::Slot => 0,
                Effect::Sum | Effect::Indirect => image.word_at(slot).unwrap_or(0) as i64,
            };
            let symbol = if entry.r_sym == 0 {
                Some(&Resolved::At(Address(0)))
            } else {
                symbols.get(entry.r_sym as usize)
            };
            sound &= symbol.and_then(|symbol| symbol.store(image, slot, addend)).is_some();
            if matches!(effect, Effect::Indirect) {
                image.add_entry_point(Address(addend as u64), EntryKind::IfuncResolver);
            }
        }
    }
    if !sound {
        image.problem(UNRESOLVED);
    }
}

/// Each even word is a slot, and each odd one a bitmap of the slots that follow.
fn apply_relr(image: &mut Builder, table: Range<Address>) -> Option<()> {
    let word = image.word as u64;
    let mut next = Address(0);
    for at in (table.start.0..table.end.0).step_by(image.word) {
        let entry = image.word_at(Address(at))?;
        if entry & 1 == 0 {
            image.rebase(Address(entry))?;
            next = Address(entry) + word;
        } else {
            let mut bits = (1..8 * word).filter(|bit| entry >> bit & 1 == 1);
            bits.try_for_each(|bit| image.rebase(next + (bit - 1) * word))?;
            next += (8 * word - 1) * word;
        }
    }
    Some(())
}

/// Android's APS2: signed LEB128 numbers, in groups that may share a step, a type or an addend.
fn unpack_android(image: &Builder, packed: &[u8], entries: &mut Vec<Crel>) -> Option<()> {
    const SAME_INFO: i64 = 1;
    const SAME_STEP: i64 = 2;
    const SAME_ADDEND: i64 = 4;
    const HAS_ADDEND: i64 = 8;
    let mut bytes = Bytes(packed.strip_prefix(b"APS2")?);
    let mut number = || bytes.read_sleb128().ok();
    let (count, mut offset, mut addend) = (number()?, number()?, 0_i64);
    let type_bits = if image.word == 8 { 32 } else { 8 };
    while (entries.len() as i64) < count {
        let (size, flags) = (number()?, number()?);
        let step = if flags & SAME_STEP != 0 { Some(number()?) } else { None };
        let info = if flags & SAME_INFO != 0 { Some(number()?) } else { None };
        let addends = flags & (HAS_ADDEND | SAME_ADDEND);
        if addends == HAS_ADDEND | SAME_ADDEND {
            addend = addend.wrapping_add(number()?);
        } else if addends != HAS_ADDEND {
            addend = 0;
        }
        for _ in 0..size {
            image.allowance.spend(size_of::<Crel>())?;
            offset = offset.wrapping_add(step.or_else(&mut number)?);
            let info = info.or_else(&mut number)? as u64;
            if addends == HAS_ADDEND {
                addend = addend.wrapping_add(number()?);
            }
            let r_type = RelocationType((info & ((1 << type_bits) - 1)) as u32);
            entries.push(Crel {
                r_offset: offset as u64,
                r_sym: (info >> type_bits) as u32,
                r_type,
                r_addend: addend,
            });
        }
    }
    Some(())
}
