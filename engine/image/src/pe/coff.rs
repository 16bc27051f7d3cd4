//! What PE images and COFF objects share: the file header, the section table and the symbol table.

use object::read::coff::Symbol as _;
use object::{Bytes, LittleEndian as LE, pe, pod};

use crate::builder::{Builder, leading};
use crate::{
    Abi, Address, Arch, Endian, Export, Kind, Permissions, Symbol, SymbolKind, SymbolSource, Target, names,
};

pub(crate) struct Coff<'a> {
    pub header: &'a pe::ImageFileHeader,
    /// As many as the file has.
    pub sections: &'a [pe::ImageSectionHeader],
    /// In an image, only MinGW leaves them.
    pub symbols: &'a [pe::ImageSymbol],
    pub strings: &'a [u8],
}

pub(super) fn permissions(section: &pe::ImageSectionHeader) -> Permissions {
    let flags = section.characteristics.get(LE);
    Permissions {
        read: flags.contains(pe::IMAGE_SCN_MEM_READ),
        write: flags.contains(pe::IMAGE_SCN_MEM_WRITE),
        execute: flags.contains(pe::IMAGE_SCN_MEM_EXECUTE),
    }
}

/// A symbol's name as its source has it.
pub(super) fn c_name(image: &Builder, name: String) -> String {
    if image.target.arch == Arch::X86 { names::undecorate(name) } else { name }
}

impl<'a> Coff<'a> {
    /// `headers` is the part of `data` from the file header on.
    pub fn parse(data: &'a [u8], headers: &'a [u8]) -> Option<Self> {
        let mut rest = Bytes(headers);
        let header: &pe::ImageFileHeader = rest.read().ok()?;
        let sections = rest.0.get(usize::from(header.size_of_optional_header.get(LE))..).unwrap_or_default();
        let offset = header.pointer_to_symbol_table.get(LE) as usize;
        let table = data.get(offset..).filter(|_| offset != 0).unwrap_or_default();
        let (symbols, rest) =
            pod::slice_from_bytes(table, header.number_of_symbols.get(LE) as usize).unwrap_or_default();
        let size = rest.get(..4).map_or(0, |size| Endian::Little.read(size) as usize);
        let sections = leading(sections, header.number_of_sections.get(LE).into());
        Some(Self { header, sections, symbols, strings: &rest[..size.min(rest.len())] })
    }

    /// `bits` counts only for a processor that is not known.
    pub fn target(&self, bits: u8) -> Target {
        let arch = match self.header.machine.get(LE) {
            pe::IMAGE_FILE_MACHINE_I386 => Arch::X86,
            pe::IMAGE_FILE_MACHINE_AMD64 => Arch::X86_64,
            pe::IMAGE_FILE_MACHINE_ARM64 => Arch::Aarch64,
            pe::IMAGE_FILE_MACHINE_ARM | pe::IMAGE_FILE_MACHINE_THUMB | pe::IMAGE_FILE_MACHINE_ARMNT => {
                Arch::Arm
            }
            pe::IMAGE_FILE_MACHINE_R4000 => Arch::Mips,
            pe::IMAGE_FILE_MACHINE_RISCV64 => Arch::RiscV64,
            _ => Arch::Other { name: "unknown", bits },
        };
        Target { arch, endian: Endian::Little, abi: Abi::Windows }
    }

    /// The name of each section.
    pub fn section_names(&self, image: &mut Builder) -> Vec<String> {
        if self.sections.len() < usize::from(self.header.number_of_sections.get(LE)) {
            image.damaged("section table");
        }
        let name = |(index, header): (usize, &pe::ImageSectionHeader)| {
            let offset = header.name_offset().ok().flatten();
            let long = offset.and_then(|at| image.allowance.text_in(self.strings, at.into()));
            long.or_else(|| image.allowance.text(&header.name)).unwrap_or_else(|| format!("section{index}"))
        };
        self.sections.iter().enumerate().map(name).collect()
    }

    /// With their indexes, and without the records that only continue one.
    pub fn indexed_symbols(&self) -> impl Iterator<Item = (usize, &'a pe::ImageSymbol)> + use<'a> {
        let (symbols, mut next) = (self.symbols, 0);
        std::iter::from_fn(move || {
            let (index, symbol) = (next, symbols.get(next)?);
            next += 1 + usize::from(symbol.number_of_aux_symbols());
            Some((index, symbol))
        })
    }

    pub fn name_of(&self, image: &Builder, symbol: &pe::ImageSymbol) -> Option<String> {
        match symbol.raw_name() {
            [0, 0, 0, 0, offset @ ..] => {
                image.allowance.text_in(self.strings, u32::from_le_bytes(*offset).into())
            }
            short => image.allowance.text(short),
        }
    }

    /// Adds the symbols that lie in a section, given where each section starts.
    pub fn define_symbols(&self, image: &mut Builder, starts: &[Address]) {
        for (_, symbol) in self.indexed_symbols() {
            let global = symbol.storage_class() == pe::IMAGE_SYM_CLASS_EXTERNAL;
            let is_listed = global || symbol.storage_class() == pe::IMAGE_SYM_CLASS_STATIC;
            let Some(address) = address_of(symbol, starts).filter(|at| is_listed && image.is_mapped(*at))
            else {
                continue;
            };
            // Each object's share of a section has a symbol named like it, and a literal says less than its text.
            let says_nothing = |name: &String| name.starts_with('.') || name.starts_with("??_C@");
            let Some(name) = self.name_of(image, symbol).filter(|name| !says_nothing(name)) else { continue };
            let kind = match image.is_code(address) {
                true if symbol.derived_type() == pe::IMAGE_SYM_DTYPE_FUNCTION => SymbolKind::Function,
                true => SymbolKind::Label,
                false => SymbolKind::Data,
            };
            let name = c_name(image, name);
            if global && image.kind == Kind::Object {
                image.exports.push(Export {
                    name: name.clone(),
                    address: Some(address),
                    ..Export::default()
                });
            }
            image.symbols.push(Symbol {
                address,
                size: 0,
                name,
                kind,
                source: SymbolSource::SymbolTable,
                global,
            });
        }
    }
}

pub(super) fn address_of(symbol: &pe::ImageSymbol, starts: &[Address]) -> Option<Address> {
    Some(*starts.get(symbol.section()?.0.checked_sub(1)?)? + symbol.value().into())
}
