//! PE: Windows programs, libraries and drivers, and UEFI modules.

mod coff;
mod directories;
pub(crate) mod facts;
mod headers;
mod linkage;
pub(crate) mod object;

use std::sync::Arc;

use ::object::{LittleEndian as LE, pe};

use self::headers::Pe;
use crate::builder::{Builder, Mapping};
use crate::{
    Address, Format, Kind, LoadError, Permissions, Section, SectionKind, Target, foreign, names, unwind,
};

/// Windows reads whole sectors, whatever offset a section states.
const SECTOR: u64 = 0x200;
const PAGE: u64 = 0x1000;

/// Whether the file is a PE, or was one before it was cut short.
pub(crate) fn is_pe(head: &[u8]) -> bool {
    headers::signature_offset(head).is_some_and(|start| {
        head.get(start..start + 4).map_or(start < 0x1000, |signature| signature == b"PE\0\0")
    })
}

pub(crate) fn describe(head: &[u8]) -> Option<(Target, Kind)> {
    Pe::parse(head).map(|pe| (pe.target(), pe.kind()))
}

pub(crate) fn load(file: &Arc<Vec<u8>>, pdb: Option<&[u8]>) -> Result<Builder, LoadError> {
    let corrupt = |cause: &str| LoadError::Corrupt { format: Format::Pe, cause: cause.into() };
    let pe = Pe::parse(file).ok_or_else(|| corrupt("its headers are cut short or of an unknown kind"))?;
    let limit = if pe.optional.wide { u64::MAX - (16 << 32) } else { u32::MAX.into() };
    if pe.optional.base.0 > limit {
        return Err(corrupt("its image base leaves no room for it"));
    }
    let mut image = Builder::new(file, Format::Pe, pe.target(), pe.kind());
    image.word = if pe.optional.wide { 8 } else { 4 };
    map(&mut image, &pe);
    if pe.optional.entry != 0 {
        image.set_entry(pe.optional.base + pe.optional.entry);
    }
    linkage::read(&mut image, &pe);
    directories::read(&mut image, &pe, pdb);
    let starts =
        pe.coff.sections.iter().map(|section| pe.optional.base + section.virtual_address.get(LE).into());
    pe.coff.define_symbols(&mut image, &Vec::from_iter(starts));
    if let Some(table) = pe.directory(pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION) {
        image.read_table("unwind table (.pdata)", |image| unwind::read_pdata(image, table));
    }
    // MinGW's 32-bit code unwinds as on Unix. Without a string table the name is cut to 8 bytes.
    if let Some(section) = image.section_named(".eh_frame").or(image.section_named(".eh_fram")) {
        let range = section.range.clone();
        unwind::read_eh_frame(&mut image, range);
    }
    names::from_debug_data(&mut image, |image, name| {
        let range = &image.section_named(name)?.file_range;
        Some(file[range.start as usize..range.end as usize].into())
    });
    // The native subsystem also has a few programs and libraries of user mode, which import only ntdll.
    if matches!(&image.libraries[..], [only] if only.eq_ignore_ascii_case("ntdll.dll"))
        && image.kind == Kind::Driver
    {
        image.kind = Kind::Executable;
    }
    image.notice = pe.directory(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR).map(|_| foreign::DOTNET);
    Ok(image)
}

fn map(image: &mut Builder, pe: &Pe) {
    let (base, alignment) = (pe.optional.base, pe.optional.section_alignment);
    let entry = Some(base + pe.optional.entry).filter(|entry| *entry != base);
    let first = pe.coff.sections.iter().map(|section| u64::from(section.virtual_address.get(LE))).min();
    // Below page alignment the file is mapped as it is, and needs no sections.
    let flat = first.is_none() && alignment < PAGE;
    let size = if flat {
        pe.data.len() as u64
    } else {
        pe.optional.headers_size.clamp(1, first.unwrap_or(PAGE).max(1))
    };
    let permissions = Permissions { read: true, write: flat, execute: flat };
    let kind = if flat || entry.is_some_and(|entry| entry - base < size) {
        SectionKind::Code
    } else {
        SectionKind::Metadata
    };
    let mut sections = vec![Section::claim("headers".into(), base, size, kind, permissions)];
    let mut mappings = vec![Mapping {
        name: "headers".into(),
        address: base,
        size,
        offset: 0,
        file_size: size,
        permissions,
    }];
    for (header, name) in pe.coff.sections.iter().zip(pe.coff.section_names(image)) {
        let permissions = coff::permissions(header);
        let address = base + header.virtual_address.get(LE).into();
        let offset = u64::from(header.pointer_to_raw_data.get(LE));
        let raw_size = if offset == 0 { 0 } else { u64::from(header.size_of_raw_data.get(LE)) };
        let stated =
            Some(u64::from(header.virtual_size.get(LE))).filter(|size| *size != 0).unwrap_or(raw_size);
        let size = stated.next_multiple_of(alignment);
        let skipped = if alignment < PAGE || raw_size == 0 { 0 } else { offset % SECTOR };
        let (offset, file_size) = (offset - skipped, (raw_size + skipped).min(size));
        // Packers start in data, and infectors in the padding after a section.
        let entered = entry.map(|entry| entry - address).filter(|within| *within < size);
        let kind = match () {
            _ if file_size == 0 => SectionKind::Uninitialized,
            _ if permissions.execute || entered.is_some() => SectionKind::Code,
            _ if is_metadata(pe, &name, address) => SectionKind::Metadata,
            _ if permissions.write => SectionKind::Data,
            _ => SectionKind::ReadOnlyData,
        };
        let length = if entered.is_some_and(|within| within >= stated) { size } else { stated };
        sections.push(Section::claim(name.clone(), address, length, kind, permissions));
        mappings.push(Mapping { name, address, size, offset, file_size, permissions });
    }
    image.map(mappings);
    image.base = base;
    image.set_sections(sections);
}

/// A name alone proves nothing, so a table's section must also start with that table.
fn is_metadata(pe: &Pe, name: &str, address: Address) -> bool {
    let directory = match name {
        ".edata" => pe::IMAGE_DIRECTORY_ENTRY_EXPORT,
        ".idata" => pe::IMAGE_DIRECTORY_ENTRY_IMPORT,
        ".pdata" => pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION,
        ".reloc" => pe::IMAGE_DIRECTORY_ENTRY_BASERELOC,
        _ => {
            return [".debug_", ".zdebug_", ".eh_fram", ".xdata"]
                .iter()
                .any(|prefix| name.starts_with(prefix));
        }
    };
    pe.directory(directory).is_some_and(|table| table.start == address)
}
