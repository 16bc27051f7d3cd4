//! Does the dynamic linker's work: libraries, imports, exports and the GOT.

use object::{Endianness, elf, pod};
use rustc_hash::FxHashMap;

use super::dynamic::Dynamic;
use super::headers::Elf;
use super::symbols::Table;
use super::{relocations, stubs};
use crate::builder::{Builder, clip};
use crate::linker::Resolved;
use crate::{Address, Arch, Import, SymbolSource};

/// How far MIPS's `gp` and PowerPC64's TOC pointer lie into the GOT, so that signed offsets reach 64 KB.
const MIPS_GP_BIAS: u64 = 0x7ff0;
const TOC_BIAS: u64 = 0x8000;

pub(super) fn link(image: &mut Builder, elf: &Elf, dynamic: &Dynamic) {
    if dynamic.is_empty() && elf.segment(elf::PT_DYNAMIC).is_some_and(|segment| segment.file_size > 0) {
        image.damaged("dynamic section");
    }
    let strings = dynamic.table(image, elf, elf::DT_STRTAB);
    image.libraries =
        dynamic.all(elf::DT_NEEDED).filter_map(|name| image.allowance.text_in(strings, name)).collect();

    let tables = relocations::tables(image, elf, dynamic);
    let used = tables.iter().flat_map(|table| &table.entries).map(|entry| u64::from(entry.r_sym) + 1).max();
    let count = dynamic.hashed_symbols(image, elf).max(used.unwrap_or(0));
    let bytes = dynamic.table(image, elf, elf::DT_SYMTAB);
    let bytes = &bytes[clip(0, count.saturating_mul(elf.symbol_size() as u64), bytes.len())];
    let table = Table { symbols: elf.symbols(bytes), strings };
    if count > 1 && (table.symbols.len() as u64) < count {
        image.damaged("dynamic symbols");
    }

    let copy = relocations::copy_type(elf.machine);
    let mut copied: Vec<_> = (tables.iter().flat_map(|table| &table.entries))
        .filter(|entry| Some(entry.r_type) == copy)
        .map(|entry| entry.r_sym as usize)
        .collect();
    copied.sort_unstable();
    let is_copied = |index| copied.binary_search(&index).is_ok();

    let versions = Versions::read(image, elf, dynamic, strings);
    let mut resolved = Vec::with_capacity(table.symbols.len());
    for (index, symbol) in table.symbols.iter().enumerate() {
        let import = |image: &Builder| versions.of(image, index, table.import(image, symbol)?);
        resolved.push(if symbol.section == elf::SHN_UNDEF {
            import(image)
                .map_or(Resolved::At(Address(0)), |import| Resolved::Import(image.add_extern(import)))
        } else {
            // The program holds a copy of this variable of a library.
            if is_copied(index) {
                let import =
                    import(image).map(|import| Import { address: Some(Address(symbol.value)), ..import });
                image.imports.extend(import);
            }
            Resolved::At(Address(symbol.value))
        });
    }

    if elf.machine == elf::EM_PPC
        && let Some(lazy) = dynamic.address(elf::DT_PLTGOT).and_then(|plt| image.read_pointer(plt))
    {
        stubs::read_powerpc(image, lazy);
    }
    relocations::apply(image, elf, dynamic, &tables, &resolved);
    if elf.machine == elf::EM_MIPS && !dynamic.is_empty() {
        image.read_table("GOT", |image| fill_mips_got(image, dynamic, &resolved));
    }

    image.symbols.reserve(table.symbols.len());
    for (index, symbol) in table.symbols.iter().enumerate() {
        let address = Address(symbol.value);
        if is_copied(index) {
            table.define(image, elf, symbol, address, SymbolSource::Export);
        } else {
            table.export(image, elf, symbol, address, SymbolSource::Export);
        }
    }
}

/// MIPS has no relocations for its GOT: local entries come first, then one for each of the last symbols.
fn fill_mips_got(image: &mut Builder, dynamic: &Dynamic, resolved: &[Resolved]) -> Option<()> {
    let Some(address) = dynamic.address(elf::DT_PLTGOT) else { return Some(()) };
    let local_count = dynamic.get(elf::DT_MIPS_LOCAL_GOTNO)?;
    let globals = resolved.get(dynamic.get(elf::DT_MIPS_GOTSYM)? as usize..)?;
    let word = image.word as u64;
    let first_global = address + local_count.checked_mul(word)?;
    image.word_at(first_global.offset(-(word as i64)))?;
    // The first two entries belong to the dynamic linker, and a page is not the address of anything.
    for slot in (2..local_count).map(|index| address + index * word) {
        if image.word_at(slot)? & 0xffff != 0 {
            image.rebase(slot)?;
        }
    }
    for (index, symbol) in (0..).zip(globals) {
        let slot = first_global + index * word;
        let stub = Address(image.word_at(slot)?);
        if matches!(symbol, Resolved::Import(_)) && image.is_code(stub) {
            image.stub_slots.push((stub, slot));
        }
        symbol.store(image, slot, 0)?;
    }
    Some(())
}

/// The library and version that each symbol needs.
struct Versions<'a> {
    indexes: &'a [u8],
    needs: FxHashMap<u16, (&'a [u8], &'a [u8])>,
}

impl<'a> Versions<'a> {
    fn read(image: &Builder, elf: &Elf<'a>, dynamic: &Dynamic, strings: &'a [u8]) -> Self {
        let mut needs = FxHashMap::default();
        let mut walk = |mut rest: &[u8]| loop {
            let (need, _) = pod::from_bytes::<elf::Verneed<Endianness>>(rest).ok()?;
            let library = strings.get(need.vn_file.get(elf.endian) as usize..)?;
            let mut versions = rest.get(need.vn_aux.get(elf.endian) as usize..)?;
            for _ in 0..need.vn_cnt.get(elf.endian) {
                image.allowance.spend(size_of::<elf::Vernaux<Endianness>>())?;
                let (version, _) = pod::from_bytes::<elf::Vernaux<Endianness>>(versions).ok()?;
                let name = strings.get(version.vna_name.get(elf.endian) as usize..)?;
                needs.insert(version.vna_other.get(elf.endian).0, (library, name));
                versions = versions.get(version.vna_next.get(elf.endian) as usize..)?;
            }
            match need.vn_next.get(elf.endian) {
                0 => return Some(()),
                next => rest = rest.get(next as usize..)?,
            }
        };
        walk(dynamic.table(image, elf, elf::DT_VERNEED));
        Self { indexes: dynamic.table(image, elf, elf::DT_VERSYM), needs }
    }

    fn of(&self, image: &Builder, symbol: usize, mut import: Import) -> Option<Import> {
        let index =
            self.indexes.get(2 * symbol..2 * symbol + 2).map_or(0, |index| image.target.endian.read(index));
        if let Some((library, version)) = self.needs.get(&(index as u16 & 0x7fff)) {
            import.library = Some(image.allowance.text(library)?);
            import.version = image.allowance.text(version);
        }
        Some(import)
    }
}

/// The register that addresses globals, where no symbol names it.
pub(super) fn global_pointer(image: &Builder, elf: &Elf, dynamic: &Dynamic) -> Option<Address> {
    let section = |name| image.section_named(name).map(|section| section.range.start);
    let got = || dynamic.address(elf::DT_PLTGOT);
    match image.target.arch {
        Arch::X86 | Arch::Arm => got().or(section(".got.plt")).or(section(".got")),
        Arch::Mips | Arch::Mips64 => {
            let stated =
                elf.segment(elf::PT_MIPS_REGINFO).and_then(|info| image.read_uint(info.address + 20, 4));
            let stated = stated.filter(|value| *value != 0).map(Address);
            stated.or(got().or(section(".got")).map(|got| got + MIPS_GP_BIAS))
        }
        Arch::PowerPc => dynamic.address(elf::DT_PPC_GOT).or(section(".got")),
        Arch::RiscV32 | Arch::RiscV64 => riscv_global_pointer(image, elf.entry),
        Arch::PowerPc64 => section(".got").map(|got| got + TOC_BIAS),
        _ => None,
    }
}

/// Only the start-up code says, with `auipc gp` and `addi gp, gp`.
fn riscv_global_pointer(image: &Builder, entry: Address) -> Option<Address> {
    (0..64).map(|index| entry + 2 * index).find_map(|at| {
        let (high, low) = (image.read_uint(at, 4)? as i32, image.read_uint(at + 4, 4)? as i32);
        let offset = i64::from(high & !0xfff) + i64::from(low >> 20);
        (high & 0xfff == 0x197 && low & 0xf_ffff == 0x1_8193).then(|| at.offset(offset))
    })
}
