//! A PE file's headers, the same for both word sizes, read as leniently as Windows reads them.

use std::ops::Range;

use object::read::pe::ImageOptionalHeader;
use object::{Bytes, LittleEndian as LE, pe};

use super::coff::Coff;
use crate::builder::leading;
use crate::{Address, Endian, Kind, Target};

pub(crate) struct Pe<'a> {
    pub data: &'a [u8],
    /// Where the PE signature is.
    pub start: usize,
    pub coff: Coff<'a>,
    pub optional: Optional,
    pub directories: &'a [pe::ImageDataDirectory],
}

pub(crate) struct Optional {
    pub wide: bool,
    pub base: Address,
    pub entry: u64,
    pub section_alignment: u64,
    pub headers_size: u64,
    pub checksum: u32,
    pub subsystem: pe::Subsystem,
    pub flags: pe::DllFlags,
    pub linker: (u8, u8),
    directory_count: usize,
}

impl Optional {
    fn read<H: ImageOptionalHeader>(bytes: &mut Bytes) -> Option<Self> {
        let header: &H = bytes.read().ok()?;
        Some(Self {
            wide: header.base_of_data().is_none(),
            base: Address(header.image_base()),
            entry: header.address_of_entry_point().into(),
            section_alignment: header.section_alignment().max(1).into(),
            headers_size: header.size_of_headers().into(),
            checksum: header.check_sum(),
            subsystem: header.subsystem(),
            flags: header.dll_characteristics(),
            linker: (header.major_linker_version(), header.minor_linker_version()),
            directory_count: header.number_of_rva_and_sizes().min(16) as usize,
        })
    }
}

/// Where the DOS header says that the PE signature is.
pub(super) fn signature_offset(data: &[u8]) -> Option<usize> {
    Some(Endian::Little.read(data.strip_prefix(b"MZ")?.get(0x3a..0x3e)?) as usize)
}

impl<'a> Pe<'a> {
    pub fn parse(data: &'a [u8]) -> Option<Self> {
        let start = signature_offset(data)?;
        let headers = data.get(start..)?.strip_prefix(b"PE\0\0")?;
        let coff = Coff::parse(data, headers)?;
        let mut bytes = Bytes(&headers[size_of_val(coff.header)..]);
        let optional = match bytes.0 {
            [0x0b, 0x01, ..] => Optional::read::<pe::ImageOptionalHeader32>(&mut bytes)?,
            [0x0b, 0x02, ..] => Optional::read::<pe::ImageOptionalHeader64>(&mut bytes)?,
            _ => return None,
        };
        let directories = leading(bytes.0, optional.directory_count);
        Some(Self { data, start, coff, optional, directories })
    }

    pub fn target(&self) -> Target {
        self.coff.target(if self.optional.wide { 64 } else { 32 })
    }

    pub fn kind(&self) -> Kind {
        match self.optional.subsystem {
            pe::IMAGE_SUBSYSTEM_NATIVE
            | pe::IMAGE_SUBSYSTEM_EFI_BOOT_SERVICE_DRIVER
            | pe::IMAGE_SUBSYSTEM_EFI_RUNTIME_DRIVER => Kind::Driver,
            _ if self.coff.header.characteristics.get(LE).contains(pe::IMAGE_FILE_DLL) => Kind::SharedLibrary,
            _ => Kind::Executable,
        }
    }

    /// The addresses of a table that the file has.
    pub fn directory(&self, index: usize) -> Option<Range<Address>> {
        let (start, size) = self.directories.get(index)?.address_range();
        let start = self.optional.base + Some(start).filter(|start| *start != 0)?.into();
        Some(start..start + size.into())
    }
}
