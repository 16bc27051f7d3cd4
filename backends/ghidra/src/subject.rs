//! A binary, and how Ghidra must import it for its addresses to be the file's own.

use object::read::elf::{ElfFile, FileHeader};
use object::{Endianness, Object, ObjectSection};
use regate_image::{Address, Arch, Endian, Format, Image, Kind, Processor};
use regate_kit::Result;
use regate_kit::workers::Handover;
use regate_program::{Binary, Program};
use serde_json::{Value, json};

use crate::Shared;
use crate::store::{Choice, Key};

pub const RAW_LOADER: &str = "BinaryLoader";
/// What follows Java's stream header in a `.gzf`.
const PACKED_MAGIC: &[u8] = &0x2e30_2126_34e9_2c20_u64.to_be_bytes();

#[derive(Clone)]
pub struct Subject {
    pub binary: Binary,
    pub choice: Choice,
    pub key: Key,
    /// The native engine's view, if it has one with Ghidra's addresses.
    pub native: Option<Program>,
    /// The native engine has the file at other addresses, so the notebook's mean nothing to Ghidra.
    pub estranged: bool,
}

impl Subject {
    pub fn find(ghidra: &Shared, given: &str) -> Result<Self> {
        let binary = ghidra.library.binary(given)?;
        let choice = ghidra.store.choice(binary.id())?;
        Ok(Self::new(binary, choice))
    }

    pub fn new(binary: Binary, choice: Choice) -> Self {
        let is_explicit = choice.language.is_some() || choice.server.is_some();
        let key = Key::new(binary.id(), &(&choice, binary.notes().load_options().filter(|_| !is_explicit)));
        let loaded = binary.program().ok();
        let native = loaded.clone().filter(|program| agrees(program.image(), &choice));
        Self { estranged: loaded.is_some() && native.is_none(), binary, choice, key, native }
    }

    /// The native engine's view, if it also reads the code as Ghidra will.
    pub fn guide(&self) -> Option<&Program> {
        let reads_code = |program: &&Program| !matches!(program.image().target.arch, Arch::Other { .. });
        self.native.as_ref().filter(reads_code).filter(|_| self.choice.language.is_none())
    }

    /// Zero if the native engine cannot tell.
    pub fn code_bytes(&self) -> u64 {
        self.guide()
            .iter()
            .flat_map(|program| program.analysis().functions())
            .map(|function| function.size)
            .sum()
    }

    /// The base that a program's own may differ from. An ELF's program remembers it.
    pub fn own_base(&self) -> Option<Address> {
        let image = self.native.as_ref()?.image();
        (image.format == Format::Pe && image.kind != Kind::Object).then_some(image.base)
    }

    pub fn name(&self) -> String {
        let name = self.binary.path().relative().file_name().unwrap_or_default().to_string_lossy();
        name.chars()
            .take(50)
            .map(|c| if c.is_alphanumeric() || "._-".contains(c) { c } else { '_' })
            .collect()
    }

    /// Hands over a copy without patches, and returns what the worker needs to import it.
    pub fn import_request(&self, ghidra: &Shared, handover: &Handover) -> Result<Value> {
        // Some loaders go by the ending.
        let is_packed = self.binary.original_bytes().get(6..14) == Some(PACKED_MAGIC);
        let name = format!("input-{}{}", self.name(), if is_packed { ".gzf" } else { "" });
        let file = handover.give(&name, &self.bytes())?;
        let mut request = json!(self.choice);
        if let Some(image) = self.native.as_ref().map(Program::image) {
            let base = if image.kind == Kind::Object { Address(0) } else { image.base };
            if self.choice.base.is_none() && matches!(image.format, Format::Elf | Format::Raw) {
                request["base"] = json!(base);
            }
            if image.format == Format::Raw && self.choice.language.is_none() {
                let arch = self.binary.notes().load_options().and_then(|options| options.arch.as_deref());
                let thumb =
                    arch.and_then(|name| Processor::parse(name).ok()).is_some_and(|named| named.thumb);
                let entry = self.choice.entry.or(image.entry).unwrap_or(image.base);
                let at_entry = self.guide().and_then(|program| program.analysis().function_at(entry));
                let thumb = at_entry.map_or(thumb, |function| function.thumb);
                request["language"] = json!(language(image.target.arch, image.target.endian));
                request["loader"] = RAW_LOADER.into();
                request["entry"] = json!(entry);
                request["thumb"] = thumb.into();
            }
        }
        request["main"] =
            json!(self.guide().and_then(|program| program.analysis().main()).map(|main| main.entry));
        request["file"] = json!(file);
        request["name"] = self.name().into();
        request["origin"] = json!(ghidra.library.workspace().absolute(self.binary.path()).to_string_lossy());
        Ok(request)
    }

    fn bytes(&self) -> Vec<u8> {
        let whole = self.binary.original_bytes();
        let Some(image) = self.native.as_ref().map(Program::image) else { return whole.to_vec() };
        let mut bytes = whole[image.file_range()].to_vec();
        if (image.format, image.kind) == (Format::Elf, Kind::Object) {
            let _ = place_sections::<object::elf::FileHeader32<_>>(whole, image, &mut bytes)
                .or_else(|| place_sections::<object::elf::FileHeader64<_>>(whole, image, &mut bytes));
        }
        bytes
    }
}

fn agrees(image: &Image, choice: &Choice) -> bool {
    let is_read_raw = choice.loader.as_deref() == Some(RAW_LOADER);
    match image.format {
        Format::Raw => choice.base.is_none_or(|base| base == image.base),
        _ => !is_read_raw,
    }
}

/// Writes the native engine's layout into an object's section headers, where Ghidra respects it.
fn place_sections<Header: FileHeader<Endian = Endianness>>(
    file: &[u8],
    image: &Image,
    copy: &mut [u8],
) -> Option<()> {
    let elf = ElfFile::<Header>::parse(file).ok()?;
    let table: u64 = elf.elf_header().e_shoff(elf.endian()).into();
    let word = if elf.is_64() { 8 } else { 4 };
    for section in elf.sections() {
        let address = match section.file_range() {
            Some((offset, 1..)) => image.address_of_offset(offset),
            _ => section.name().ok().and_then(|name| image.section_named(name)).map(|own| own.range.start),
        };
        // `sh_addr` follows the name, the type and the flags.
        let field = table as usize + section.index().0 * size_of::<Header::SectionHeader>() + 8 + word;
        if let Some(address) = address {
            image.target.endian.write(copy.get_mut(field..field + word)?, address.0);
        }
    }
    Some(())
}

/// Ghidra's language for a processor of the native engine.
pub fn language(arch: Arch, endian: Endian) -> Option<String> {
    let (family, variant) = match arch {
        Arch::X86 | Arch::X86_64 => ("x86", "default"),
        Arch::Arm => ("ARM", "v8"),
        Arch::Aarch64 => ("AARCH64", "v8A"),
        Arch::Mips | Arch::Mips64 => ("MIPS", "default"),
        Arch::PowerPc | Arch::PowerPc64 => ("PowerPC", "default"),
        Arch::RiscV32 | Arch::RiscV64 => ("RISCV", "default"),
        Arch::Other { .. } => return None,
    };
    Some(format!("{family}:{}:{}:{variant}", if endian == Endian::Big { "BE" } else { "LE" }, arch.bits()))
}
