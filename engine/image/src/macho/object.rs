//! Objects for x86-64 and AArch64, which the loader has to link itself. Sections keep their own addresses.

use object::macho::{self, RelocationInfo, RelocationType};

use super::headers::{MachO, SectionHeader};
use super::section_kind;
use super::symbols::c_name;
use crate::builder::Builder;
use crate::linker::{Field, Got, Part, Resolved, Spare, UNRESOLVED, pages_between};
use crate::{Address, Arch, Import, Permissions, Section, SectionKind, SymbolSource};

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Integer,
    /// These two only prepare the next relocation.
    Subtract,
    Addend,
    /// x86-64's distance from the end of the field.
    Displacement,
    Branch,
    Page,
    PageOffset,
}

/// What a relocation does, and whether with the symbol's slot in the GOT.
fn effect(arch: Arch, kind: RelocationType) -> Option<(Effect, bool)> {
    use macho::*;
    Some(match (arch, kind) {
        (Arch::X86_64, X86_64_RELOC_UNSIGNED) | (Arch::Aarch64, ARM64_RELOC_UNSIGNED) => {
            (Effect::Integer, false)
        }
        (Arch::X86_64, X86_64_RELOC_SUBTRACTOR) | (Arch::Aarch64, ARM64_RELOC_SUBTRACTOR) => {
            (Effect::Subtract, false)
        }
        (Arch::X86_64, X86_64_RELOC_GOT_LOAD | X86_64_RELOC_GOT | X86_64_RELOC_TLV) => {
            (Effect::Displacement, true)
        }
        (Arch::X86_64, RelocationType(..=8)) => (Effect::Displacement, false),
        (Arch::X86_64, _) => return None,
        (_, ARM64_RELOC_ADDEND) => (Effect::Addend, false),
        (_, ARM64_RELOC_BRANCH26) => (Effect::Branch, false),
        (_, ARM64_RELOC_PAGE21) => (Effect::Page, false),
        (_, ARM64_RELOC_PAGEOFF12) => (Effect::PageOffset, false),
        (_, ARM64_RELOC_GOT_LOAD_PAGE21 | ARM64_RELOC_TLVP_LOAD_PAGE21) => (Effect::Page, true),
        (_, ARM64_RELOC_GOT_LOAD_PAGEOFF12 | ARM64_RELOC_TLVP_LOAD_PAGEOFF12) => (Effect::PageOffset, true),
        (_, ARM64_RELOC_POINTER_TO_GOT) => (Effect::Integer, true),
        _ => return None,
    })
}

fn is_loaded(header: &SectionHeader) -> bool {
    !header.flags.contains(macho::S_ATTR_DEBUG)
}

fn part(image: &Builder, header: &SectionHeader) -> Part {
    let name = String::from_utf8_lossy(header.name).into_owned();
    let offset = header.offset + image.slice.start as u64;
    if !is_loaded(header) {
        return Part { section: image.unmapped_section(name, offset, header.size), offset: None };
    }
    let kind = section_kind(header);
    let permissions = Permissions {
        read: true,
        write: header.segment_name != b"__TEXT",
        execute: kind == SectionKind::Code,
    };
    let section = Section::claim(name, header.address, header.size, kind, permissions);
    Part { section, offset: (kind != SectionKind::Uninitialized).then_some(offset) }
}

pub(super) fn load(image: &mut Builder, file: &MachO) {
    let (symbols, strings) = file.symbols();
    let ends = file.sections.iter().map(|header| header.address + header.size);
    let mut spare = Spare(ends.max().unwrap_or_default());
    let (commons, common_addresses) = spare.take_commons(symbols.iter().map(|symbol| symbol.common_size()));

    let affordable =
        |header: &&SectionHeader| image.allowance.spend(4 * size_of_val(header.relocations)).is_some();
    let relocated: Vec<_> =
        file.sections.iter().filter(|header| is_loaded(header)).filter(affordable).collect();
    let entries = relocated.iter().flat_map(|header| header.relocations);
    let effects = entries.filter_map(|entry| effect(image.target.arch, entry.info(file.endian).r_type));
    let slot_count = effects.filter(|(_, uses_slot)| *uses_slot).count();
    let parts = file.sections.iter().map(|header| part(image, header)).chain([commons]).collect();
    let got = Got::map(image, parts, spare, slot_count);

    let mut linker = Linker { symbols: Vec::new(), got, addend: 0, subtracted: None };
    for (symbol, common) in symbols.iter().zip(common_addresses) {
        let is_elsewhere = symbol.is_undefined() || common.is_some();
        let name =
            strings.get(symbol.name as usize..).filter(|_| is_elsewhere).and_then(|name| c_name(image, name));
        linker.symbols.push(match (name, common) {
            (Some(name), Some(address)) => {
                image.add_name(address, symbol.value, name, SymbolSource::SymbolTable, true);
                Resolved::At(address)
            }
            (Some(name), None) => Resolved::Import(image.add_extern(Import { name, ..Import::default() })),
            (None, _) => Resolved::At(Address(symbol.value)),
        });
    }
    for header in relocated {
        for entry in header.relocations.iter().map(|entry| entry.info(file.endian)) {
            let place = header.address + entry.r_address.into();
            match effect(image.target.arch, entry.r_type) {
                None => image.unapplied(entry.r_type.0.into()),
                Some(effect) if linker.apply(image, place, &entry, effect).is_none() => {
                    image.problem(UNRESOLVED)
                }
                Some(_) => {}
            }
        }
    }
}

struct Linker {
    symbols: Vec<Resolved>,
    got: Got,
    /// What the relocation before this one left for it.
    addend: i64,
    subtracted: Option<Address>,
}

impl Linker {
    fn apply(
        &mut self,
        image: &mut Builder,
        place: Address,
        entry: &RelocationInfo,
        (effect, uses_slot): (Effect, bool),
    ) -> Option<()> {
        let (addend, subtracted) = (std::mem::take(&mut self.addend), self.subtracted.take());
        // A reference to a section already holds the right value, since sections stay where they are.
        let symbol = match effect {
            Effect::Addend => {
                self.addend = i64::from((entry.r_symbolnum << 8) as i32 >> 8);
                return Some(());
            }
            _ if entry.r_extern => *self.symbols.get(entry.r_symbolnum as usize)?,
            Effect::Integer | Effect::Subtract => Resolved::At(Address(0)),
            _ => return Some(()),
        };
        let target = if uses_slot { self.got.slot_for(image, symbol)? } else { symbol.address(image)? };
        let (data, target) = (Field::Data(1 << entry.r_length), target.offset(addend));
        let stored = data.read(image, place)?;
        let (field, value) = match effect {
            Effect::Subtract | Effect::Addend => {
                self.subtracted = Some(target);
                return Some(());
            }
            Effect::Integer if entry.r_pcrel => (data, target - place),
            Effect::Integer if data == Field::Data(8) && subtracted.is_none() && !uses_slot => {
                return symbol.store(image, place, stored);
            }
            Effect::Integer => (data, target.offset(stored) - subtracted.unwrap_or_default()),
            Effect::Displacement => (data, target.offset(stored) - (place + 4)),
            Effect::Branch => (Field::bits(2, 26, 0), target - place),
            Effect::Page => (Field::Adr, pages_between(place, target)),
            Effect::PageOffset => (Field::PageOffset, target.0),
        };
        field.write(image, place, value)
    }
}
