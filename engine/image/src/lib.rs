//! Loads executables into one format-neutral memory image.
//!
//! [`load`] does no I/O and trusts no byte: a damaged file gives a [`LoadError`], or an [`Image`] that
//! lists its [`problems`](Image::problems). To patch a file, change its bytes and load it again.

mod address;
mod builder;
mod classes;
mod convention;
mod demangle;
mod elf;
mod error;
mod facts;
mod foreign;
mod image;
mod linker;
mod macho;
mod memory;
mod names;
mod options;
mod pe;
mod processor;
mod raw;
mod role;
mod tables;
mod target;
mod unwind;

use std::sync::Arc;

pub use address::Address;
pub use classes::ClassName;
pub use convention::Convention;
pub use demangle::{Demangled, demangle, demangle_short};
pub use error::{Foreign, LoadError};
pub use facts::{Facts, Overlay, Protection, entropy};
pub use image::Image;
pub use memory::{Permissions, Section, SectionKind, Segment};
pub use options::LoadOptions;
pub use processor::Processor;
pub use role::Role;
pub use tables::{
    EntryKind, EntryPoint, Export, Import, LandingPad, Mode, Pointer, Symbol, SymbolKind, SymbolSource,
    UnwindEntry, UnwindSource,
};
pub use target::{Abi, Arch, Endian, Format, Kind, Target};

/// How much of a file's start [`identify`] wants.
pub const IDENTIFY_BYTES: usize = 4096;

/// Loads a file. `pdb` is the content of the file that [`Image::pdb_name`] names, if the caller has it.
pub fn load(bytes: Arc<Vec<u8>>, options: &LoadOptions, pdb: Option<&[u8]>) -> Result<Image, LoadError> {
    if bytes.is_empty() {
        return Err(LoadError::Empty);
    }
    let processor = options.arch.as_deref().map(Processor::parse).transpose()?;
    let mut image = match (format_of(&bytes).filter(|_| !options.raw), processor) {
        (Some(Format::Elf), _) => elf::load(&bytes)?,
        (Some(Format::Pe), _) => pe::load(&bytes, pdb)?,
        (Some(_), _) => macho::load(&bytes, processor.map(|processor| processor.arch))?,
        (None, Some(processor)) => return Ok(raw::load(&bytes, processor, options)?.finish()),
        (None, None) if *options != LoadOptions::default() => {
            return Err(LoadError::Options(format!("Raw code needs an `arch`.{}", raw::hint(&bytes))));
        }
        // It has no signature, so it comes last: with an `arch`, the same bytes are raw code.
        (None, None) if pe::object::describe(&bytes).is_some() => pe::object::load(&bytes)?,
        (None, None) => {
            let unrecognized = || LoadError::Unrecognized { hint: raw::hint(&bytes) };
            return Err(foreign::recognize(&bytes).map_or_else(unrecognized, LoadError::Foreign));
        }
    };
    let contradicted = processor.is_some_and(|processor| processor.arch != image.target.arch)
        || options.base.is_some_and(|base| base != image.base)
        || options.entry.is_some_and(|entry| Some(entry) != image.entry);
    if contradicted {
        return Err(LoadError::Options(format!(
            "This {} file says that it is for {} and starts at {}. Leave out `arch`, `base` and `entry`, or add \
             `raw` to ignore its headers.",
            image.format, image.target.arch, image.base
        )));
    }
    image.notice = image.notice.or_else(|| foreign::wrapped(&image));
    Ok(image.finish())
}

fn format_of(head: &[u8]) -> Option<Format> {
    if head.starts_with(elf::MAGIC) {
        Some(Format::Elf)
    } else if pe::is_pe(head) {
        Some(Format::Pe)
    } else {
        macho::is_macho(head).then_some(Format::MachO)
    }
}

/// A one-line description of a file from its first [`IDENTIFY_BYTES`].
pub fn identify(head: &[u8]) -> String {
    let native = |(target, kind): (Target, Kind)| format!("{} {kind}", target.arch);
    let Some(format) = format_of(head) else {
        return match foreign::recognize(head) {
            _ if let Some(object) = pe::object::describe(head) => format!("COFF {}", native(object)),
            Some(foreign) => foreign.what.trim_start_matches("an ").trim_start_matches("a ").into(),
            None if head.is_empty() => "empty".into(),
            None => "data".into(),
        };
    };
    let rest = match format {
        Format::Elf => elf::describe(head).map(native),
        Format::Pe => pe::describe(head).map(native),
        _ => macho::describe_universal(head).or_else(|| macho::describe(head).map(native)),
    };
    let packed = if foreign::is_upx(head) { ", UPX-packed" } else { "" };
    format!("{format} {}{packed}", rest.as_deref().unwrap_or("(damaged)"))
}
