//! The symbol table and the export trie.

use object::read::macho::{ExportData, ExportsTrieIterator};

use super::headers::{MachO, Nlist};
use crate::builder::Builder;
use crate::{Address, Arch, Export, SymbolSource};

pub(super) const WEAK_DEFINITION: u16 = 0x80;
const THUMB_DEFINITION: u16 = 0x08;
const EXTERNAL: u8 = 0x01;
/// The bits of a symbol's kind, with those that mark an entry for debuggers.
const KIND: u8 = 0xee;
const IN_SECTION: u8 = 0x0e;

impl Nlist {
    pub(super) fn is_defined(&self) -> bool {
        self.flags & KIND == IN_SECTION
    }

    /// The size of a variable that an object leaves to the linker to place.
    pub(super) fn common_size(&self) -> Option<u64> {
        (self.flags == EXTERNAL && self.value != 0).then_some(self.value)
    }

    pub(super) fn is_undefined(&self) -> bool {
        self.flags == EXTERNAL && self.value == 0
    }
}

/// A name without the underscore that Mach-O puts before those of C.
pub(super) fn c_name(image: &Builder, name: &[u8]) -> Option<String> {
    image.allowance.text(name.strip_prefix(b"_").unwrap_or(name))
}

pub(super) fn read(image: &mut Builder, file: &MachO) {
    let trie = file.commands.iter().find_map(|command| match command.dyld_exports_trie().ok()? {
        Some(own) => Some(own.exports_trie(file.endian, file.data)),
        None => Some(command.dyld_info().ok()??.exports_trie(file.endian, file.data)),
    });
    let has_trie = trie.is_some();
    if let Some(trie) = trie {
        image.read_table("export trie", |image| read_exports(image, trie.ok()?));
    }
    let (symbols, strings) = file.symbols();
    for symbol in symbols.iter().filter(|symbol| symbol.is_defined()) {
        let (address, global) = (Address(symbol.value), symbol.flags & EXTERNAL != 0);
        let text = strings.get(symbol.name as usize..).unwrap_or_default();
        // Assemblers name the start of each section and each literal.
        let temporary = text.starts_with(b"ltmp") || text.starts_with(b"l_.");
        let Some(name) = c_name(image, text).filter(|_| !temporary && image.is_mapped(address)) else {
            continue;
        };
        if image.target.arch == Arch::Arm && image.is_code(address) {
            image.code_pointer(address + u64::from(symbol.description & THUMB_DEFINITION != 0));
        }
        if global && !has_trie {
            image.exports.push(Export { name: name.clone(), address: Some(address), ..Export::default() });
        }
        image.add_name(address, 0, name, SymbolSource::SymbolTable, global);
    }
}

fn read_exports(image: &mut Builder, trie: ExportsTrieIterator) -> Option<()> {
    for symbol in trie {
        let symbol = symbol.ok()?;
        image.allowance.spend(symbol.name().len())?;
        let mut export = Export { name: c_name(image, symbol.name())?, ..Export::default() };
        match *symbol.data() {
            ExportData::Regular { address } | ExportData::StubAndResolver { stub_address: address, .. } => {
                let address = image.base + address;
                let address = if image.is_code(address) { image.code_pointer(address) } else { address };
                if image.is_mapped(address) {
                    image.add_name(address, 0, export.name.clone(), SymbolSource::Export, true);
                }
                export.address = Some(address);
            }
            ExportData::Reexport { dylib_ordinal, import_name } => {
                let library = image.libraries.get((dylib_ordinal as usize).checked_sub(1)?)?;
                image.allowance.spend(library.len())?;
                export.forwarder =
                    Some(format!("{library}:{}", c_name(image, import_name).unwrap_or(export.name.clone())));
            }
        }
        image.exports.push(export);
    }
    Some(())
}
