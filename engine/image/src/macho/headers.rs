//! A Mach-O's header and load commands, the same for both word sizes.

use object::read::macho::{LoadCommandData, MachHeader, Nlist as _, Section as _, Segment};
use object::{Endianness, macho};

use crate::builder::{clip, endian_of, records};
use crate::{Abi, Address, Arch, Kind, Permissions, Target};

pub(crate) type Command<'a> = LoadCommandData<'a, Endianness>;

pub(crate) struct MachO<'a> {
    pub data: &'a [u8],
    pub endian: Endianness,
    pub wide: bool,
    pub cpu: macho::CpuType,
    pub cpu_subtype: u32,
    pub file_type: macho::FileType,
    pub flags: macho::FileFlags,
    pub commands: Vec<Command<'a>>,
    /// Whether all the load commands could be read.
    pub whole: bool,
    pub segments: Vec<SegmentHeader<'a>>,
    pub sections: Vec<SectionHeader<'a>>,
}

pub(crate) struct SegmentHeader<'a> {
    pub name: &'a [u8],
    pub address: Address,
    pub size: u64,
    pub offset: u64,
    pub file_size: u64,
    pub permissions: Permissions,
}

pub(crate) struct SectionHeader<'a> {
    pub name: &'a [u8],
    pub segment_name: &'a [u8],
    pub address: Address,
    pub size: u64,
    pub offset: u64,
    pub kind: macho::SectionType,
    pub flags: macho::SectionFlags,
    pub first_indirect_symbol: usize,
    pub relocations: &'a [macho::Relocation<Endianness>],
}

pub(crate) struct Nlist {
    pub name: u64,
    pub flags: u8,
    pub description: u16,
    pub value: u64,
}

type Narrow = macho::MachHeader32<Endianness>;
type Wide = macho::MachHeader64<Endianness>;

pub(super) fn arch(cpu: macho::CpuType) -> Arch {
    match cpu {
        macho::CPU_TYPE_X86 => Arch::X86,
        macho::CPU_TYPE_X86_64 => Arch::X86_64,
        macho::CPU_TYPE_ARM => Arch::Arm,
        macho::CPU_TYPE_ARM64 | macho::CPU_TYPE_ARM64_32 => Arch::Aarch64,
        macho::CPU_TYPE_POWERPC => Arch::PowerPc,
        macho::CPU_TYPE_POWERPC64 => Arch::PowerPc64,
        _ => Arch::Other { name: "unknown", bits: 32 },
    }
}

impl<'a> MachO<'a> {
    pub fn parse(data: &'a [u8]) -> Option<Self> {
        Self::parse_as::<Wide>(data).or_else(|| Self::parse_as::<Narrow>(data))
    }

    fn parse_as<H: MachHeader<Endian = Endianness>>(data: &'a [u8]) -> Option<Self> {
        let header = H::parse(data, 0).ok()?;
        let endian = header.endian().ok()?;
        let commands = header.load_commands(endian, data, 0).into_iter().flatten();
        let commands: Vec<_> = commands.map_while(Result::ok).collect();
        let (mut segments, mut sections) = (Vec::new(), Vec::new());
        for (segment, table) in
            commands.iter().filter_map(|command| H::Segment::from_command(*command).ok()?)
        {
            let allows = |protection| segment.initprot(endian).contains(protection);
            segments.push(SegmentHeader {
                name: segment.name(),
                address: Address(segment.vmaddr(endian).into()),
                size: segment.vmsize(endian).into(),
                offset: segment.fileoff(endian).into(),
                file_size: segment.filesize(endian).into(),
                permissions: Permissions {
                    read: allows(macho::VM_PROT_READ),
                    write: allows(macho::VM_PROT_WRITE),
                    execute: allows(macho::VM_PROT_EXECUTE),
                },
            });
            sections.extend(segment.sections(endian, table).unwrap_or_default().iter().map(|section| {
                SectionHeader {
                    name: section.name(),
                    segment_name: section.segment_name(),
                    address: Address(section.addr(endian).into()),
                    size: section.size(endian).into(),
                    offset: section.offset(endian).into(),
                    kind: section.section_type(endian),
                    flags: section.flags(endian),
                    first_indirect_symbol: section.reserved1(endian) as usize,
                    relocations: records(
                        &data[clip(
                            section.reloff(endian).into(),
                            8 * u64::from(section.nreloc(endian)),
                            data.len(),
                        )],
                    ),
                }
            }));
        }
        Some(Self {
            data,
            endian,
            wide: header.is_type_64(),
            cpu: header.cputype(endian),
            cpu_subtype: header.cpusubtype(endian).0 & 0xff_ffff,
            file_type: header.filetype(endian),
            flags: header.flags(endian),
            whole: commands.len() == header.ncmds(endian) as usize,
            commands,
            segments,
            sections,
        })
    }

    pub fn target(&self) -> Target {
        Target { arch: arch(self.cpu), endian: endian_of(self.endian), abi: Abi::Apple }
    }

    pub fn kind(&self) -> Kind {
        match self.file_type {
            macho::MH_OBJECT => Kind::Object,
            macho::MH_CORE => Kind::Core,
            macho::MH_KEXT_BUNDLE => Kind::Driver,
            macho::MH_DYLIB | macho::MH_BUNDLE | macho::MH_DYLINKER => Kind::SharedLibrary,
            _ if self.flags.contains(macho::MH_PIE) => Kind::Pie,
            _ => Kind::Executable,
        }
    }

    pub fn command(&self, kind: macho::LoadCommandType) -> Option<&Command<'a>> {
        self.commands.iter().find(|command| command.cmd() == kind)
    }

    /// A command's 32-bit field by its position, counting the type and the size.
    pub fn field(&self, command: &Command, index: usize) -> Option<u64> {
        Some(self.target().endian.read(command.raw_data().get(4 * index..4 * index + 4)?))
    }

    /// The text that a command's first field points to, and whatever follows it.
    pub fn text(&self, command: &Command<'a>) -> &'a [u8] {
        self.field(command, 2).and_then(|at| command.raw_data().get(at as usize..)).unwrap_or_default()
    }

    /// The table whose offset and number of entries are a command's fields from `index` on.
    pub fn table(&self, kind: macho::LoadCommandType, index: usize, entry_size: u64) -> Option<&'a [u8]> {
        let command = self.command(kind)?;
        let (offset, count) = (self.field(command, index)?, self.field(command, index + 1)?);
        Some(&self.data[clip(offset, count * entry_size, self.data.len())])
    }

    /// The symbols and their strings.
    pub fn symbols(&self) -> (Vec<Nlist>, &'a [u8]) {
        fn read<H: MachHeader<Endian = Endianness>>(file: &MachO) -> Option<Vec<Nlist>> {
            let table = file.table(macho::LC_SYMTAB, 2, size_of::<H::Nlist>() as u64)?;
            let symbols = records::<H::Nlist>(table).iter().map(|raw| Nlist {
                name: raw.n_strx(file.endian).into(),
                flags: raw.n_type().0,
                description: raw.n_desc(file.endian).0,
                value: raw.n_value(file.endian).into(),
            });
            Some(symbols.collect())
        }
        let symbols = if self.wide { read::<Wide>(self) } else { read::<Narrow>(self) };
        (symbols.unwrap_or_default(), self.table(macho::LC_SYMTAB, 4, 1).unwrap_or_default())
    }
}
