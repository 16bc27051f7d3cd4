//! Mach-O: macOS and iOS programs, libraries and kernel extensions.

pub(crate) mod facts;
mod headers;
mod linkage;
mod object;
mod symbols;
mod universal;

use std::sync::Arc;

use ::object::macho;

use self::headers::{MachO, SectionHeader};
use crate::builder::{Builder, Mapping, clip};
use crate::{
    Address, Arch, EntryKind, Foreign, Format, Kind, LoadError, Mode, Permissions, Section, SectionKind,
    Target, UnwindSource, names, unwind,
};

const ENCRYPTED: Foreign = Foreign {
    what: "encrypted by the App Store (FairPlay), so its code is unreadable",
    next: "Load a decrypted copy, dumped on a device that can run it.",
};

pub(crate) fn is_macho(head: &[u8]) -> bool {
    matches!(head, [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..])
        || universal::slices(head).is_some()
}

pub(crate) fn describe(head: &[u8]) -> Option<(Target, Kind)> {
    MachO::parse(head).map(|file| (file.target(), file.kind()))
}

pub(crate) fn describe_universal(head: &[u8]) -> Option<String> {
    universal::slices(head).map(|slices| format!("universal ({})", universal::names(&slices)))
}

pub(crate) fn load(bytes: &Arc<Vec<u8>>, wanted: Option<Arch>) -> Result<Builder, LoadError> {
    let corrupt = |cause: &str| LoadError::Corrupt { format: Format::MachO, cause: cause.into() };
    let slice = universal::choose(bytes, wanted)?;
    let file =
        MachO::parse(&bytes[slice.clone()]).ok_or_else(|| corrupt("its header is missing or cut short"))?;
    let mut image = Builder::new(bytes, Format::MachO, file.target(), file.kind());
    image.slice = slice;
    image.word = if file.wide { 8 } else { 4 };
    if !file.whole {
        image.damaged("load commands");
    }
    if file.kind() == Kind::Object && matches!(file.cpu, macho::CPU_TYPE_X86_64 | macho::CPU_TYPE_ARM64) {
        object::load(&mut image, &file);
    } else {
        map(&mut image, &file);
        linkage::link(&mut image, &file);
        if file.kind() == Kind::Object && file.sections.iter().any(|section| !section.relocations.is_empty())
        {
            image.problem("The relocations of a 32-bit Mach-O object are not applied. Link it first.");
        }
    }
    if image.segments.is_empty() {
        return Err(corrupt("it has no segment to load"));
    }
    let strings_size = file.command(macho::LC_SYMTAB).and_then(|command| file.field(command, 5));
    if strings_size > file.table(macho::LC_SYMTAB, 4, 1).map(|strings| strings.len() as u64) {
        image.damaged("symbol table");
    }
    symbols::read(&mut image, &file);
    add_entry_points(&mut image, &file);
    read_code_tables(&mut image, &file);
    names::from_debug_data(&mut image, |_, name| {
        let name = format!("__{}", &name[1..name.len().min(15)]);
        let section = file.sections.iter().find(|section| section.name == name.as_bytes())?;
        Some(file.data[clip(section.offset, section.size, file.data.len())].into())
    });
    let encryption = file.command(macho::LC_ENCRYPTION_INFO_64).or(file.command(macho::LC_ENCRYPTION_INFO));
    image.notice = encryption.filter(|command| file.field(command, 4) > Some(0)).map(|_| ENCRYPTED);
    Ok(image)
}

fn map(image: &mut Builder, file: &MachO) {
    let start = image.slice.start as u64;
    // The first page, or the first 4 GB, only catch null pointers.
    let accessible = file.segments.iter().filter(|segment| segment.permissions != Permissions::default());
    let mappings = accessible.map(|segment| Mapping {
        name: image.allowance.text(segment.name).unwrap_or("segment".into()),
        address: segment.address,
        size: segment.size,
        offset: segment.offset.saturating_add(start),
        file_size: segment.file_size,
        permissions: segment.permissions,
    });
    image.map(mappings.collect());
    let constant = image.segments.iter().filter(|segment| segment.name.ends_with("_CONST"));
    image.constant_ranges = constant.take(4).map(|segment| segment.range.clone()).collect();
    let sections = file.sections.iter().map(|header| {
        let name = String::from_utf8_lossy(header.name).into_owned();
        let Some(segment) = image.segment_at(header.address).filter(|_| header.segment_name != b"__DWARF")
        else {
            return image.unmapped_section(name, header.offset + start, header.size);
        };
        let kind = section_kind(header);
        let execute = segment.permissions.execute && matches!(kind, SectionKind::Code | SectionKind::Stubs);
        Section::claim(
            name,
            header.address,
            header.size,
            kind,
            Permissions { execute, ..segment.permissions },
        )
    });
    image.set_sections(sections.collect());
    if image.code_ranges.is_empty() {
        image.fill_sections();
    }
}

fn section_kind(header: &SectionHeader) -> SectionKind {
    match (header.kind, header.name) {
        (macho::S_SYMBOL_STUBS, _) | (_, b"__stub_helper") => SectionKind::Stubs,
        (macho::S_NON_LAZY_SYMBOL_POINTERS | macho::S_LAZY_SYMBOL_POINTERS, _) => SectionKind::Got,
        (macho::S_ZEROFILL | macho::S_GB_ZEROFILL | macho::S_THREAD_LOCAL_ZEROFILL, _) => {
            SectionKind::Uninitialized
        }
        _ if header.flags.intersects(macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS) => {
            SectionKind::Code
        }
        (_, b"__unwind_info" | b"__eh_frame" | b"__gcc_except_tab" | b"__compact_unwind") => {
            SectionKind::Metadata
        }
        _ if header.segment_name == b"__TEXT" => SectionKind::ReadOnlyData,
        _ => SectionKind::Data,
    }
}

fn add_entry_points(image: &mut Builder, file: &MachO) {
    if let Some(main) = file.commands.iter().find_map(|command| command.entry_point().ok()?) {
        let main = image.base + main.entryoff.get(file.endian);
        image.set_entry(main);
        image.add_entry_point(main, EntryKind::Main);
    } else if let Some(thread) = file.command(macho::LC_UNIXTHREAD) {
        // Which register of the saved state is the program counter.
        let register = match image.target.arch {
            Arch::X86 => 10,
            Arch::X86_64 => 16,
            Arch::Arm => 15,
            Arch::Aarch64 => 32,
            _ => 0,
        };
        if let Some(counter) =
            thread.raw_data().get(16 + register * image.word..).and_then(|rest| rest.get(..image.word))
        {
            image.set_entry(Address(image.target.endian.read(counter)));
        }
    }
    for section in &file.sections {
        let range = section.address..section.address + section.size;
        match section.kind {
            macho::S_MOD_INIT_FUNC_POINTERS => image.add_entry_table(range, EntryKind::Initializer),
            macho::S_MOD_TERM_FUNC_POINTERS => image.add_entry_table(range, EntryKind::Finalizer),
            macho::S_INIT_FUNC_OFFSETS => {
                let mut slots = (0..section.size / 4).map(|index| range.start + 4 * index);
                while let Some(offset) =
                    slots.next().and_then(|slot| image.allowance.spend(16).and(image.read_uint(slot, 4)))
                {
                    image.add_entry_point(image.base + offset, EntryKind::Initializer);
                }
            }
            _ => {}
        }
    }
}

/// Function starts, unwind tables and data in code.
fn read_code_tables(image: &mut Builder, file: &MachO) {
    let mut steps = ::object::Bytes(file.table(macho::LC_FUNCTION_STARTS, 2, 1).unwrap_or_default());
    let (mut starts, mut pointer) = (Vec::new(), image.base);
    while let Some(step) = steps.read_uleb128().ok().filter(|step| *step != 0) {
        pointer += step;
        starts.push(image.code_pointer(pointer));
    }
    image.add_unwind_starts(starts, UnwindSource::FunctionStarts);
    if file.kind() == Kind::Object {
        return;
    }
    if let Some(section) = image.section_named("__unwind_info").map(|section| section.range.start) {
        image.read_table("unwind table (__unwind_info)", |image| unwind::read_compact_unwind(image, section));
    }
    if let Some(range) = image.section_named("__eh_frame").map(|section| section.range.clone()) {
        unwind::read_eh_frame(image, range);
    }
    for entry in file.table(macho::LC_DATA_IN_CODE, 2, 1).unwrap_or_default().chunks_exact(8) {
        let start = image.base + image.target.endian.read(&entry[..4]);
        let end = start + image.target.endian.read(&entry[4..6]);
        let resumed = if image.target.arch == Arch::Arm { Mode::Thumb } else { Mode::Code };
        image.modes.extend([(start, Mode::Data), (end, resumed)]);
    }
}
