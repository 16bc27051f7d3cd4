//! Relocatable objects and kernel modules, which the loader has to link itself.

mod rules;

use object::elf;
use object::read::elf::Crel;
use rustc_hash::FxHashMap;

use self::rules::{Base, Rule, Subject};
use super::headers::{Elf, SectionHeader, Sym};
use super::sections;
use super::symbols::Table;
use crate::builder::Builder;
use crate::linker::{Got, Part, Resolved, Spare, UNRESOLVED, pages_between};
use crate::{Address, Arch, Section, SymbolSource};

/// A section lies at this address plus its offset in the file, as in radare2.
const BASE: Address = Address(0x0800_0000);

pub(super) fn load(image: &mut Builder, elf: &Elf) {
    let file_end = BASE + elf.data.len() as u64;
    let mut spare = Spare(file_end);
    let place = |header: &SectionHeader| match header.kind {
        elf::SHT_NOBITS => spare.take(header.size),
        _ => BASE + header.offset,
    };
    let places: Vec<_> = elf.sections.iter().map(place).collect();
    let table = Table::of_file(elf).unwrap_or(Table { symbols: Vec::new(), strings: &[] });
    let sizes = table.symbols.iter().map(|symbol| (symbol.section == elf::SHN_COMMON).then_some(symbol.size));
    let (commons, common_addresses) = spare.take_commons(sizes);

    let tables = relocation_tables(image, elf);
    let entries = tables.iter().flat_map(|(_, entries)| entries);
    let rules = entries.filter_map(|entry| rules::rule(elf.machine, entry.r_type));
    let slot_count = rules.filter(|rule| rule.uses_got()).count();

    let part = |section: Section| Part {
        offset: (section.range.start < file_end).then(|| section.range.start - BASE),
        section,
    };
    let listed = sections::listed(image, elf, |index| places[index]);
    let got = Got::map(image, listed.into_iter().map(part).chain([commons]).collect(), spare, slot_count);
    let got_start = got.start;

    let mut linker = Linker { elf, table: &table, symbols: Vec::new(), got };
    for (symbol, common) in table.symbols.iter().zip(common_addresses) {
        let address = match symbol.section {
            elf::SHN_UNDEF | elf::SHN_COMMON => common,
            elf::SHN_ABS => Some(Address(symbol.value)),
            index => places.get(usize::from(index.0)).map(|start| *start + symbol.value),
        };
        let resolved = linker.resolve(image, symbol, address);
        linker.symbols.push(resolved);
    }
    if slot_count > 0 {
        image.global_pointer = Some(got_start);
    }
    for (header, entries) in &tables {
        linker.apply_all(image, places[header.info], entries, header.kind == elf::SHT_RELA);
    }
}

/// The relocations of the sections that are loaded.
fn relocation_tables<'a>(image: &Builder, elf: &'a Elf) -> Vec<(&'a SectionHeader, Vec<Crel>)> {
    let tables = elf.sections.iter().filter(|header| {
        matches!(header.kind, elf::SHT_REL | elf::SHT_RELA)
            && elf.sections.get(header.info).is_some_and(sections::is_mapped)
            && image.allowance.spend(4 * elf.contents(header).len()).is_some()
    });
    tables
        .map(|header| (header, elf.relocations(elf.contents(header), header.kind == elf::SHT_RELA)))
        .collect()
}

struct Linker<'a> {
    elf: &'a Elf<'a>,
    table: &'a Table<'a>,
    symbols: Vec<Resolved>,
    got: Got,
}

impl Linker<'_> {
    fn resolve(&self, image: &mut Builder, symbol: &Sym, address: Option<Address>) -> Resolved {
        if let Some(address) = address {
            self.table.export(image, self.elf, symbol, address, SymbolSource::SymbolTable);
            return Resolved::At(address);
        }
        match self.table.import(image, symbol) {
            Some(import)
                if matches!(
                    &*import.name,
                    "_GLOBAL_OFFSET_TABLE_" | "_gp_disp" | "__gnu_local_gp" | ".TOC."
                ) =>
            {
                Resolved::At(self.got.start)
            }
            Some(import) => Resolved::Import(image.add_extern(import)),
            None => Resolved::At(Address(0)),
        }
    }

    fn apply_all(&mut self, image: &mut Builder, section: Address, entries: &[Crel], explicit: bool) {
        // RISC-V's low halves name the instruction of their high half, whose value they share.
        let mut highs = FxHashMap::default();
        for (index, entry) in entries.iter().enumerate() {
            let Some(rule) = rules::rule(self.elf.machine, entry.r_type) else {
                if !rules::is_harmless(self.elf.machine, entry.r_type) {
                    image.unapplied(entry.r_type.0);
                }
                continue;
            };
            let place = section + entry.r_offset;
            let addend = if explicit {
                Some(entry.r_addend)
            } else {
                self.implicit_addend(image, section, rule, &entries[index..])
            };
            if addend
                .and_then(|addend| self.apply(image, rule, place, entry.r_sym as usize, addend, &mut highs))
                .is_none()
            {
                image.problem(UNRESOLVED);
            }
        }
    }

    /// The addend that the place of the first of `entries` holds. MIPS splits it over two places.
    fn implicit_addend(
        &self,
        image: &Builder,
        section: Address,
        rule: Rule,
        entries: &[Crel],
    ) -> Option<i64> {
        let entry = &entries[0];
        let addend = rule.field.read(image, section + entry.r_offset)?;
        let is_high =
            entry.r_type == elf::R_MIPS_HI16 || self.is_mips_page(entry.r_type, entry.r_sym as usize);
        if image.target.arch != Arch::Mips || !is_high {
            return Some(addend);
        }
        let low =
            entries.iter().take(64).find(|low| low.r_type == elf::R_MIPS_LO16 && low.r_sym == entry.r_sym);
        let low = low.and_then(|low| rule.field.read(image, section + low.r_offset));
        Some((addend << 16) + low.unwrap_or(0))
    }

    /// For a local symbol, MIPS's GOT holds only its 64 KB page.
    fn is_mips_page(&self, kind: elf::RelocationType, symbol: usize) -> bool {
        self.elf.machine == elf::EM_MIPS
            && kind == elf::R_MIPS_GOT16
            && self.table.symbols.get(symbol).is_some_and(|symbol| symbol.bind == elf::STB_LOCAL)
    }

    fn apply(
        &mut self,
        image: &mut Builder,
        rule: Rule,
        place: Address,
        index: usize,
        addend: i64,
        highs: &mut FxHashMap<Address, u64>,
    ) -> Option<()> {
        let symbol = *self.symbols.get(index)?;
        if rule.is_pointer(image.word) {
            return symbol.store(image, place, addend);
        }
        let address = symbol.address(image)?;
        let subject = match rule.subject {
            Subject::Symbol => address.offset(addend),
            Subject::MipsSlot if self.is_mips_page(elf::R_MIPS_GOT16, index) => {
                let page = Address((address.offset(addend) + 0x8000).0 & !0xffff);
                self.got.slot_for(image, Resolved::At(page))?
            }
            Subject::Slot | Subject::MipsSlot => self.got.slot_for(image, symbol)?.offset(addend),
            Subject::Got => self.got.start.offset(addend),
            Subject::Callee => address,
            Subject::HighHalf => Address(*highs.get(&address)?),
        };
        let name = self.table.strings.get(self.table.symbols[index].name as usize..).unwrap_or_default();
        let value = match rule.base {
            // MIPS's `_gp_disp` is the distance from the function's first instruction to `gp`.
            Base::Zero if name.starts_with(b"_gp_disp\0") => {
                (subject + if rule.field.is_high() { 0 } else { 4 }) - place
            }
            Base::Zero => subject.0,
            Base::Place => subject - place,
            Base::Page => pages_between(place, subject),
            Base::Got => subject - self.got.start,
            Base::GotPage => subject.0.wrapping_sub(self.got.start.0 & !0xfff),
        };
        if self.elf.machine == elf::EM_RISCV && rule.field.is_high() {
            highs.insert(place, value);
        }
        rule.field.write(image, place, value)
    }
}
