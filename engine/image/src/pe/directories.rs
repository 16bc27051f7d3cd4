//! Relocations, TLS callbacks, the load configuration and the link to a PDB.

use std::ops::Range;

use object::pe;

use super::headers::Pe;
use crate::builder::Builder;
use crate::facts::label;
use crate::{Address, EntryKind, Image, Role, SymbolSource, names};

pub(super) fn read(image: &mut Builder, pe: &Pe, pdb: Option<&[u8]>) {
    if let Some(table) = pe.directory(pe::IMAGE_DIRECTORY_ENTRY_BASERELOC) {
        image.read_table("relocations", |image| read_relocations(image, table));
    }
    if let Some(table) = pe.directory(pe::IMAGE_DIRECTORY_ENTRY_TLS) {
        image.read_table("TLS callbacks", |image| read_tls(image, table.start));
    }
    let config = LoadConfig::read(image, pe);
    if image.is_mapped(config.cookie) {
        image.add_name(
            config.cookie,
            image.word as u64,
            "__security_cookie".into(),
            SymbolSource::Loader,
            false,
        );
    }
    let guard_stride = 4 + (config.guard_flags >> 28);
    for ((table, count), stride, kind) in [
        (config.handlers, 4, EntryKind::ExceptionHandler),
        (config.guard_targets, guard_stride, EntryKind::GuardTarget),
    ] {
        for index in 0..count {
            let Some(offset) = image.read_uint(table + index * stride, 4) else { break };
            image.add_entry_point(image.base + offset, kind);
        }
    }
    if let Some((guid, path)) = pdb_link(image, pe) {
        image.pdb_name = path
            .rsplit(['/', '\\'])
            .next()
            .filter(|name| !matches!(*name, "" | "." | ".."))
            .map(String::from);
        pdb.into_iter().for_each(|pdb| names::read_pdb(image, pdb, guid));
    }
}

fn read_relocations(image: &mut Builder, table: Range<Address>) -> Option<()> {
    const HIGH_LOW: u64 = 3;
    const DIR64: u64 = 10;
    let pointer = if image.word == 8 { DIR64 } else { HIGH_LOW };
    let mut block = table.start;
    while block + 8 <= table.end {
        let (page, size) = (image.base + image.read_uint(block, 4)?, image.read_uint(block + 4, 4)?);
        if size < 8 {
            break;
        }
        for offset in (8..size).step_by(2) {
            let entry = image.read_uint(block + offset, 2)?;
            if entry >> 12 == pointer {
                image.rebase(page + (entry & 0xfff));
            }
        }
        block += size;
    }
    Some(())
}

fn read_tls(image: &mut Builder, directory: Address) -> Option<()> {
    let word = image.word as u64;
    let mut slot = Address(image.word_at(directory + 3 * word)?);
    while let Some(callback) = image.word_at(slot).filter(|callback| *callback != 0 && slot.0 != 0) {
        image.add_entry_point(Address(callback), EntryKind::TlsCallback);
        if image.is_code(Address(callback)) {
            let role = (image.target.code_address(Address(callback)).0, Role::TlsCallback(image.roles.len()));
            image.roles.push(role);
        }
        slot += word;
    }
    Some(())
}

/// The fields that the file's version of the structure has; the others are zero.
pub(super) struct LoadConfig {
    pub cookie: Address,
    pub handlers: (Address, u64),
    pub guard_targets: (Address, u64),
    pub guard_flags: u64,
}

impl LoadConfig {
    pub fn read(image: &Image, pe: &Pe) -> Self {
        let start = pe.directory(pe::IMAGE_DIRECTORY_ENTRY_LOAD_CONFIG).map(|table| table.start);
        let (word, cookie) = if pe.optional.wide { (8, 0x58) } else { (4, 0x3c) };
        // From the cookie on, both structures have the same fields, each a word.
        let field = |index: u64, size: u64| {
            let offset = cookie + index * word;
            let start = start.filter(|start| image.read_uint(*start, 4) >= Some(offset + size));
            start.and_then(|start| image.read_uint(start + offset, size as usize)).unwrap_or(0)
        };
        let table = |index| (Address(field(index, word)), field(index + 1, word));
        Self {
            cookie: Address(field(0, word)),
            handlers: table(1),
            guard_targets: table(5),
            guard_flags: field(7, 4),
        }
    }
}

/// The type and the bytes of each record of the debug directory.
pub(super) fn debug_records<'a>(
    image: &'a Image,
    pe: &Pe,
) -> impl Iterator<Item = (u64, Range<usize>)> + use<'a> {
    let table = pe.directory(pe::IMAGE_DIRECTORY_ENTRY_DEBUG).map_or(&[][..], |table| image.bytes_in(table));
    table.chunks_exact(size_of::<pe::ImageDebugDirectory>()).take(32).map(|record| {
        let field = |at: usize| image.target.endian.read(&record[at..at + 4]);
        (field(12), crate::builder::clip(field(24), field(16), image.file.len()))
    })
}

/// The GUID and the path of the PDB that the linker wrote.
pub(super) fn pdb_link(image: &Image, pe: &Pe) -> Option<([u8; 16], String)> {
    debug_records(image, pe).find_map(|(_, bytes)| {
        let (guid, rest) = pe.data[bytes].strip_prefix(b"RSDS")?.split_first_chunk()?;
        Some((*guid, label(rest.get(4..)?)?))
    })
}
