//! COFF objects, such as Beacon object files, which the loader has to link itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use object::read::coff::Symbol as _;
use object::{LittleEndian as LE, pe};

use super::coff::{self, Coff};
use crate::builder::Builder;
use crate::linker::{Field, Got, Part, Resolved, Spare, UNRESOLVED, pages_between};
use crate::{
    Address, Arch, EntryKind, Format, Import, Kind, LoadError, Section, SectionKind, SymbolSource, Target,
    unwind,
};

const FIRST_ADDRESS: u64 = 0x2000;
const GROUP_ALIGNMENT: u64 = 0x100;
/// What a symbol starts with if it stands for a pointer to an import.
const POINTER_PREFIX: &str = "__imp_";

/// An object has no signature, so it is told by its processor and its first section.
fn parse(data: &[u8]) -> Option<Coff<'_>> {
    Coff::parse(data, data).filter(|coff| {
        matches!(coff.target(0).arch, Arch::X86 | Arch::X86_64 | Arch::Aarch64)
            && coff.header.size_of_optional_header.get(LE) == 0
            && coff.sections.first().is_some_and(|first| matches!(first.name, [b'.' | b'/', b'0'..=b'z', ..]))
    })
}

pub(crate) fn describe(head: &[u8]) -> Option<(Target, Kind)> {
    parse(head).map(|coff| (coff.target(0), Kind::Object))
}

pub(crate) fn load(file: &Arc<Vec<u8>>) -> Result<Builder, LoadError> {
    let corrupt = |cause: &str| LoadError::Corrupt { format: Format::Pe, cause: cause.into() };
    let coff = parse(file).ok_or_else(|| corrupt("its headers are cut short"))?;
    let mut image = Builder::new(file, Format::Pe, coff.target(0), Kind::Object);
    if coff.strings.get(..4).is_none_or(|size| image.target.endian.read(size) > coff.strings.len() as u64) {
        image.damaged("symbol table");
    }
    let names = coff.section_names(&mut image);
    let (starts, mut spare) = lay_out(&coff);
    let sizes = coff
        .indexed_symbols()
        .map(|(_, symbol)| (is_undefined(symbol) && symbol.value() != 0).then(|| symbol.value().into()));
    let (commons, common_addresses) = spare.take_commons(sizes);
    let name_if_undefined = |symbol| is_undefined(symbol).then(|| coff.name_of(&image, symbol)).flatten();
    let undefined: Vec<_> = coff.indexed_symbols().map(|(_, symbol)| name_if_undefined(symbol)).collect();
    let slot_count = undefined.iter().flatten().filter(|name| name.starts_with(POINTER_PREFIX)).count();
    let sections = coff.sections.iter().zip(names).zip(&starts);
    let parts =
        sections.map(|((header, name), start)| part(&image, header, name, *start)).chain([commons]).collect();
    let mut got = Got::map(&mut image, parts, spare, slot_count);
    if image.segments.is_empty() {
        return Err(corrupt("it has no section to load"));
    }

    coff.define_symbols(&mut image, &starts);
    let mut symbols = vec![None; coff.symbols.len()];
    for (((index, symbol), name), common) in coff.indexed_symbols().zip(undefined).zip(common_addresses) {
        symbols[index] = match (name, common) {
            (Some(name), Some(address)) => {
                let name = coff::c_name(&image, name);
                image.add_name(address, symbol.value().into(), name, SymbolSource::SymbolTable, true);
                Some(Resolved::At(address))
            }
            (Some(name), None) => import(&mut image, &mut got, name),
            (None, _) => Some(Resolved::At(
                coff::address_of(symbol, &starts).unwrap_or(Address(symbol.value().into())),
            )),
        };
    }
    for (header, start) in coff.sections.iter().zip(starts).filter(|(header, _)| is_loaded(header)) {
        image.read_table("relocations", |image| {
            let entries = header.coff_relocations(&file[..]).ok()?;
            image.allowance.spend(4 * size_of_val(entries))?;
            entries.iter().for_each(|entry| relocate(image, start, entry, &symbols));
            Some(())
        });
    }
    read_tables(&mut image);
    Ok(image)
}

/// Where each section starts. It is where Ghidra puts it, which cannot be told otherwise: sections with the
/// same eight bytes of name lie together, in the order of those, and only Microsoft's are aligned.
fn lay_out(coff: &Coff) -> (Vec<Address>, Spare) {
    let is_microsoft = coff.sections.iter().any(|header| matches!(&header.name, b".drectve" | b".debug$S"));
    let size = |header: &pe::ImageSectionHeader| u64::from(header.size_of_raw_data.get(LE));
    let alignment = |header: &pe::ImageSectionHeader| match header.characteristics.get(LE).0 >> 20 & 0xf {
        bits @ 1..0xf if is_microsoft => 1 << (bits - 1),
        _ => 1,
    };
    // Old compilers state an address where an image has the section's size in memory.
    let stated =
        |header: &pe::ImageSectionHeader| Some(u64::from(header.virtual_size.get(LE))).filter(|at| *at != 0);
    let ends = coff.sections.iter().filter_map(|header| Some(stated(header)? + size(header)));
    let mut end = ends.max().unwrap_or(FIRST_ADDRESS);
    let mut groups = BTreeMap::<[u8; 8], u64>::new();
    for header in coff.sections.iter().filter(|header| stated(header).is_none()) {
        *groups.entry(header.name).or_default() += size(header) + alignment(header) - 1;
    }
    // From here on, a group's number is its next free address.
    for room in groups.values_mut() {
        let start = end.next_multiple_of(GROUP_ALIGNMENT);
        (end, *room) = (start + *room, start);
    }
    let starts = coff.sections.iter().map(|header| {
        Address(stated(header).unwrap_or_else(|| {
            let next = groups.entry(header.name).or_default();
            let start = next.next_multiple_of(alignment(header));
            *next = start + size(header);
            start
        }))
    });
    (starts.collect(), Spare(Address(end)))
}

/// With a value, it is a variable of that size for the linker to place.
fn is_undefined(symbol: &pe::ImageSymbol) -> bool {
    symbol.section_number() == pe::IMAGE_SYM_UNDEFINED
}

fn is_loaded(header: &pe::ImageSectionHeader) -> bool {
    !header.characteristics.get(LE).intersects(pe::IMAGE_SCN_LNK_REMOVE | pe::IMAGE_SCN_MEM_DISCARDABLE)
}

fn part(image: &Builder, header: &pe::ImageSectionHeader, name: String, start: Address) -> Part {
    let (offset, size) = (header.pointer_to_raw_data.get(LE).into(), header.size_of_raw_data.get(LE).into());
    let permissions = coff::permissions(header);
    let kind = match stem(&name) {
        _ if !is_loaded(header) => {
            return Part { section: image.unmapped_section(name, offset, size), offset: None };
        }
        _ if offset == 0 => SectionKind::Uninitialized,
        _ if permissions.execute => SectionKind::Code,
        ".pdata" | ".xdata" | ".eh_frame" => SectionKind::Metadata,
        _ if permissions.write => SectionKind::Data,
        _ => SectionKind::ReadOnlyData,
    };
    Part {
        section: Section::claim(name, start, size, kind, permissions),
        offset: (offset != 0).then_some(offset),
    }
}

/// The section that a linker would make of this one: `.text` of `.text$mn` and `.text.startup`.
fn stem(name: &str) -> &str {
    name.match_indices(['$', '.']).find(|(at, _)| *at > 0).map_or(name, |(at, _)| &name[..at])
}

/// A Beacon object file names the library too: `__imp_KERNEL32$Sleep`.
fn import(image: &mut Builder, got: &mut Got, symbol: String) -> Option<Resolved> {
    let pointee = symbol.strip_prefix(POINTER_PREFIX);
    let name = coff::c_name(image, pointee.unwrap_or(&symbol).into());
    if name == "__ImageBase" {
        return Some(Resolved::At(image.base));
    }
    let is_library = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let import = match name.split_once('$').filter(|(library, _)| pointee.is_some() && is_library(library)) {
        Some((library, name)) => {
            Import { name: name.into(), library: Some(format!("{library}.dll")), ..Import::default() }
        }
        None => Import { name, ..Import::default() },
    };
    let import = Resolved::Import(image.add_extern(import));
    if pointee.is_some() { got.slot_for(image, import).map(Resolved::At) } else { Some(import) }
}

/// What is subtracted from a symbol's address.
enum Origin {
    Zero,
    ImageBase,
    /// So many bytes after the place.
    Place(u64),
    Page,
}

fn relocate(
    image: &mut Builder,
    section: Address,
    entry: &pe::ImageRelocation,
    symbols: &[Option<Resolved>],
) {
    use Arch::{Aarch64, X86, X86_64};
    use pe::*;
    let kind = entry.typ.get(LE);
    let (field, origin) = match (image.target.arch, kind) {
        (X86_64, IMAGE_REL_AMD64_ADDR64) | (Aarch64, IMAGE_REL_ARM64_ADDR64) => {
            (Field::Data(8), Origin::Zero)
        }
        (X86, IMAGE_REL_I386_DIR32)
        | (X86_64, IMAGE_REL_AMD64_ADDR32)
        | (Aarch64, IMAGE_REL_ARM64_ADDR32) => (Field::WORD, Origin::Zero),
        (X86, IMAGE_REL_I386_DIR32NB)
        | (X86_64, IMAGE_REL_AMD64_ADDR32NB)
        | (Aarch64, IMAGE_REL_ARM64_ADDR32NB) => (Field::WORD, Origin::ImageBase),
        (X86, IMAGE_REL_I386_REL32) | (Aarch64, IMAGE_REL_ARM64_REL32) => (Field::WORD, Origin::Place(4)),
        // REL32 to REL32_5, whose numbers are also the distance to the end of the instruction.
        (X86_64, RelocationType(distance @ 4..=9)) => (Field::WORD, Origin::Place(distance.into())),
        (Aarch64, IMAGE_REL_ARM64_BRANCH26) => (Field::bits(2, 26, 0), Origin::Place(0)),
        (Aarch64, IMAGE_REL_ARM64_BRANCH19) => (Field::bits(2, 19, 5), Origin::Place(0)),
        (Aarch64, IMAGE_REL_ARM64_BRANCH14) => (Field::bits(2, 14, 5), Origin::Place(0)),
        (Aarch64, IMAGE_REL_ARM64_REL21) => (Field::Adr, Origin::Place(0)),
        (Aarch64, IMAGE_REL_ARM64_PAGEBASE_REL21) => (Field::Adr, Origin::Page),
        (Aarch64, IMAGE_REL_ARM64_PAGEOFFSET_12A | IMAGE_REL_ARM64_PAGEOFFSET_12L) => {
            (Field::PageOffset, Origin::Zero)
        }
        // Padding, and offsets into thread-local storage, which has no addresses here.
        (X86 | X86_64, RelocationType(0 | 0xb)) | (Aarch64, RelocationType(0 | 8..=0xb)) => return,
        _ => return image.unapplied(kind.0.into()),
    };
    let place = section + entry.virtual_address.get(LE).into();
    let mut apply = || {
        let (symbol, addend) =
            ((*symbols.get(entry.symbol_table_index.get(LE) as usize)?)?, field.read(image, place)?);
        let target = symbol.address(image)?.offset(addend);
        let value = match origin {
            Origin::Zero if field == Field::Data(image.word) => return symbol.store(image, place, addend),
            Origin::Zero => target.0,
            Origin::ImageBase => target - image.base,
            Origin::Place(distance) => target - (place + distance),
            Origin::Page => pages_between(place, target),
        };
        field.write(image, place, value)
    };
    if apply().is_none() {
        image.problem(UNRESOLVED);
    }
}

/// Unwind tables and constructors, which an object keeps in sections of their own.
fn read_tables(image: &mut Builder) {
    for index in 0..image.mapped_sections {
        let Section { name, range, .. } = image.sections[index].clone();
        match stem(&name) {
            ".pdata" => image.read_table("unwind table (.pdata)", |image| unwind::read_pdata(image, range)),
            ".eh_frame" => unwind::read_eh_frame(image, range),
            ".ctors" | ".CRT" => image.add_entry_table(range, EntryKind::Initializer),
            _ => {}
        }
    }
}
