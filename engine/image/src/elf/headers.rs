//! ELF's records, the same for both classes, read as leniently as the kernel reads them.

use object::Endianness;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{Crel, FileHeader, ProgramHeader as _, SectionHeader as _, Sym as _};

use crate::builder::{clip, endian_of, records, until_nul};
use crate::{Abi, Address, Arch, Endian, Permissions, Target};

pub(crate) struct Elf<'a> {
    pub data: &'a [u8],
    pub endian: Endianness,
    pub wide: bool,
    pub file_type: elf::FileType,
    pub machine: elf::Machine,
    pub flags: u32,
    pub entry: Address,
    pub segments: Vec<ProgramHeader>,
    pub sections: Vec<SectionHeader>,
    /// Where the program and section header tables end, by the header's account.
    pub table_ends: [u64; 2],
    /// The header tables that are not wholly in the file.
    pub damage: Vec<&'static str>,
    section_names: &'a [u8],
}

pub(crate) struct ProgramHeader {
    pub kind: elf::ProgramType,
    pub permissions: Permissions,
    pub address: Address,
    pub size: u64,
    pub offset: u64,
    pub file_size: u64,
}

pub(crate) struct SectionHeader {
    pub name: u32,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub address: Address,
    pub offset: u64,
    pub size: u64,
    pub link: usize,
    pub info: usize,
}

pub(crate) struct Sym {
    pub name: u64,
    pub kind: elf::SymbolType,
    pub bind: elf::SymbolBind,
    pub section: elf::SymbolSection,
    pub value: u64,
    pub size: u64,
}

type Narrow = FileHeader32<Endianness>;
type Wide = FileHeader64<Endianness>;

impl<'a> Elf<'a> {
    /// `None` if the file header itself is cut short.
    pub fn parse(data: &'a [u8]) -> Option<Self> {
        // Linux ignores the identification's class and byte order, so malware falsifies them.
        let endian = match *data.get(16..18)? {
            [1..=4, 0] => Endian::Little,
            [0, 1..=4] => Endian::Big,
            _ if data[5] == 2 => Endian::Big,
            _ => Endian::Little,
        };
        let holds = |at: usize, size| data.get(at..at + 2).is_some_and(|field| endian.read(field) == size);
        let wide = match (holds(42, 32), holds(54, 56)) {
            (true, false) if !holds(52, 64) => false,
            (false, true) => true,
            _ => data[4] == 2,
        };
        let endian = if endian == Endian::Big { Endianness::Big } else { Endianness::Little };
        if wide { Self::parse_as::<Wide>(data, endian) } else { Self::parse_as::<Narrow>(data, endian) }
    }

    fn parse_as<H: FileHeader<Endian = Endianness>>(data: &'a [u8], endian: Endianness) -> Option<Self> {
        let header: &H = records(data).first()?;
        let mut damage = Vec::new();
        let mut table = |what, offset: u64, count: u32, size: usize| {
            let length = if offset == 0 { 0 } else { u64::from(count) * size as u64 };
            let bytes = &data[clip(offset, length, data.len())];
            if (bytes.len() as u64) < length {
                damage.push(what);
            }
            (bytes, offset.saturating_add(length))
        };
        let count = header.phnum(endian, data).unwrap_or(header.e_phnum(endian).into());
        let (segments, segments_end) =
            table("program headers", header.e_phoff(endian).into(), count, size_of::<H::ProgramHeader>());
        let count = header.shnum(endian, data).unwrap_or(header.e_shnum(endian).into());
        let (sections, sections_end) =
            table("section headers", header.e_shoff(endian).into(), count, size_of::<H::SectionHeader>());
        let segments = records::<H::ProgramHeader>(segments).iter().map(|raw| ProgramHeader {
            kind: raw.p_type(endian),
            permissions: Permissions {
                read: raw.p_flags(endian).contains(elf::PF_R),
                write: raw.p_flags(endian).contains(elf::PF_W),
                execute: raw.p_flags(endian).contains(elf::PF_X),
            },
            address: Address(raw.p_vaddr(endian).into()),
            size: raw.p_memsz(endian).into(),
            offset: raw.p_offset(endian).into(),
            file_size: raw.p_filesz(endian).into(),
        });
        let sections = records::<H::SectionHeader>(sections).iter().map(|raw| SectionHeader {
            name: raw.sh_name(endian),
            kind: raw.sh_type(endian),
            flags: raw.sh_flags(endian),
            address: Address(raw.sh_addr(endian).into()),
            offset: raw.sh_offset(endian).into(),
            size: raw.sh_size(endian).into(),
            link: raw.sh_link(endian) as usize,
            info: raw.sh_info(endian) as usize,
        });
        let mut elf = Self {
            data,
            endian,
            wide: H::is_type_64_sized(),
            file_type: header.e_type(endian),
            machine: header.e_machine(endian),
            flags: header.e_flags(endian).0,
            entry: Address(header.e_entry(endian).into()),
            segments: segments.collect(),
            sections: sections.collect(),
            table_ends: [segments_end, sections_end],
            damage,
            section_names: &[],
        };
        elf.section_names = elf.contents_of(header.shstrndx(endian, data).unwrap_or(0) as usize);
        Some(elf)
    }

    pub fn word(&self) -> usize {
        if self.wide { 8 } else { 4 }
    }

    pub fn target(&self) -> Target {
        let other = |name| Arch::Other { name, bits: 8 * self.word() as u8 };
        let arch = match (self.machine, self.wide) {
            (elf::EM_386 | elf::EM_IAMCU, _) => Arch::X86,
            (elf::EM_X86_64, _) => Arch::X86_64,
            (elf::EM_ARM, _) => Arch::Arm,
            (elf::EM_AARCH64, _) => Arch::Aarch64,
            (elf::EM_MIPS | elf::EM_MIPS_RS3_LE, false) => Arch::Mips,
            (elf::EM_MIPS, true) => Arch::Mips64,
            (elf::EM_PPC, _) => Arch::PowerPc,
            (elf::EM_PPC64, _) => Arch::PowerPc64,
            (elf::EM_RISCV, false) => Arch::RiscV32,
            (elf::EM_RISCV, true) => Arch::RiscV64,
            (elf::EM_SPARC | elf::EM_SPARC32PLUS | elf::EM_SPARCV9, _) => other("sparc"),
            (elf::EM_68K, _) => other("m68k"),
            (elf::EM_SH, _) => other("superh"),
            (elf::EM_S390, _) => other("s390"),
            (elf::EM_ARC | elf::EM_ARC_COMPACT | elf::EM_ARC_COMPACT2, _) => other("arc"),
            (elf::EM_AVR, _) => other("avr"),
            (elf::EM_XTENSA, _) => other("xtensa"),
            (elf::EM_MSP430, _) => other("msp430"),
            (elf::EM_LOONGARCH, _) => other("loongarch"),
            (elf::EM_BPF, _) => other("bpf"),
            (elf::EM_HEXAGON, _) => other("hexagon"),
            (elf::EM_TRICORE, _) => other("tricore"),
            (elf::EM_PARISC, _) => other("parisc"),
            (elf::EM_ALPHA, _) => other("alpha"),
            (elf::EM_IA_64, _) => other("ia64"),
            _ => other("unknown"),
        };
        Target { arch, endian: endian_of(self.endian), abi: Abi::SysV }
    }

    pub fn segment(&self, kind: elf::ProgramType) -> Option<&ProgramHeader> {
        self.segments.iter().find(|segment| segment.kind == kind)
    }

    pub fn segment_contents(&self, segment: &ProgramHeader) -> &'a [u8] {
        &self.data[clip(segment.offset, segment.file_size, self.data.len())]
    }

    /// The name, and whatever follows it in the table.
    pub fn name_of(&self, section: &SectionHeader) -> &'a [u8] {
        self.section_names.get(section.name as usize..).unwrap_or_default()
    }

    pub fn section_named(&self, name: &str) -> Option<&SectionHeader> {
        self.sections.iter().find(|section| {
            let text = self.name_of(section);
            text.starts_with(name.as_bytes()) && until_nul(text).len() == name.len()
        })
    }

    /// As much of a section as the file has.
    pub fn contents(&self, section: &SectionHeader) -> &'a [u8] {
        let size = if section.kind == elf::SHT_NOBITS { 0 } else { section.size };
        &self.data[clip(section.offset, size, self.data.len())]
    }

    pub fn contents_of(&self, index: usize) -> &'a [u8] {
        self.sections.get(index).map_or(&[], |section| self.contents(section))
    }

    pub fn symbol_size(&self) -> usize {
        if self.wide { size_of::<elf::Sym64<Endianness>>() } else { size_of::<elf::Sym32<Endianness>>() }
    }

    pub fn symbols(&self, table: &[u8]) -> Vec<Sym> {
        fn read<H: FileHeader>(table: &[u8], endian: H::Endian) -> Vec<Sym> {
            let symbols = records::<H::Sym>(table).iter().map(|raw| Sym {
                name: raw.st_name(endian).into(),
                kind: raw.st_type(),
                bind: raw.st_bind(),
                section: raw.st_shndx(endian),
                value: raw.st_value(endian).into(),
                size: raw.st_size(endian).into(),
            });
            symbols.collect()
        }
        if self.wide { read::<Wide>(table, self.endian) } else { read::<Narrow>(table, self.endian) }
    }

    pub fn relocations(&self, table: &[u8], explicit_addends: bool) -> Vec<Crel> {
        fn read<H: FileHeader>(table: &[u8], explicit: bool, endian: H::Endian, mips64el: bool) -> Vec<Crel> {
            let convert = |raw: &H::Rela| Crel::from_rela(raw, endian, mips64el);
            if explicit {
                return records(table).iter().map(convert).collect();
            }
            // Only the conversion for `Rela` knows how 64-bit little-endian MIPS orders the fields.
            let widen = |raw: &H::Rel| H::Rela::from(*raw);
            records(table).iter().map(|raw| convert(&widen(raw))).collect()
        }
        let mips64el = self.machine == elf::EM_MIPS && self.endian == Endianness::Little;
        if self.wide {
            read::<Wide>(table, explicit_addends, self.endian, mips64el)
        } else {
            read::<Narrow>(table, explicit_addends, self.endian, false)
        }
    }
}
