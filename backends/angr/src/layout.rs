//! Hands angr the native engine's memory image, where its own loader would give other addresses or none.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use regate_image::{Abi, Address, Arch, Endian, Format, Image, Kind, Permissions};
use regate_kit::Result;
use serde_json::{Value, json};

/// angr holds zeroed memory like any other, and a header can claim any amount of it.
const MOST_ZEROED_BYTES: u64 = 64 << 20;
/// angr parses any file that starts like an ELF, whichever loader it is told to use.
const BLANK_START: u64 = 4096;
/// angr's loader takes seconds for this many.
const MOST_RELOCATIONS: usize = 100_000;

/// Whether the file's headers fix all its addresses, given its base, and angr reads them soon enough.
pub fn angr_loads(image: &Image) -> bool {
    match image.format {
        _ if image.pointers().len() > MOST_RELOCATIONS => false,
        Format::Elf => matches!(image.kind, Kind::Executable | Kind::Pie | Kind::SharedLibrary),
        Format::Pe => image.kind != Kind::Object,
        Format::MachO | Format::Raw => false,
    }
}

/// Writes the segments to `path`, one after another, and describes them.
pub fn write(image: &Image, path: &Path) -> Result<Value> {
    let file = File::create(path)?;
    let (mut offset, mut segments) = (BLANK_START, Vec::new());
    for segment in image.segments() {
        let size = segment.size().min(segment.bytes().len() as u64 + MOST_ZEROED_BYTES);
        file.write_all_at(segment.bytes(), offset)?;
        offset += size;
        segments.push(region(
            &segment.name,
            &(segment.range.start..segment.range.start + size),
            segment.permissions,
        ));
    }
    file.set_len(offset)?;
    let sections =
        image.sections().iter().filter(|section| image.section_at(section.range.start) == Some(section));
    let imports = image.imports().iter().filter(|import| !import.data);
    Ok(json!({
        "arch": match image.target.arch {
            Arch::X86_64 => "amd64",
            Arch::Arm => "armhf",
            Arch::PowerPc => "ppc32",
            Arch::PowerPc64 => "ppc64",
            other => other.name(),
        },
        "big_endian": image.target.endian == Endian::Big,
        "windows": image.target.abi == Abi::Windows,
        "offset": BLANK_START,
        "entry": image.entry.unwrap_or(image.base).0,
        "segments": segments,
        "sections": Vec::from_iter(sections.map(|each| region(&each.name, &each.range, each.permissions))),
        "imports": Vec::from_iter(imports.filter_map(|import| Some((import.address?.0, &import.name)))),
    }))
}

fn region(name: &str, range: &Range<Address>, permissions: Permissions) -> Value {
    let size = range.end - range.start;
    json!({ "name": name, "address": range.start.0, "size": size, "permissions": permissions.to_string() })
}
