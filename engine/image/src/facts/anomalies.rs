//! What ordinary compilers do not produce, in any format.

use memchr::memmem;

use crate::{Arch, Image, Kind, SectionKind, entropy};

/// Most machine code stays under 7 bits for each byte; compressed or encrypted bytes come near 8.
const PACKED_CODE: f64 = 7.2;
/// Thumb's and RISC-V's dense code and tables of floating-point constants reach 7.5.
const PACKED_DENSE: f64 = 7.6;
const SAMPLE: usize = 1 << 20;
const MOST_ANOMALIES: usize = 12;

const PACKER_SECTIONS: [(&str, &str); 11] = [
    (".aspack", "ASPack"),
    (".enigma", "Enigma"),
    (".MPRESS", "MPRESS"),
    (".nsp", "NsPack"),
    (".petite", "Petite"),
    (".themida", "Themida"),
    (".vmp", "VMProtect"),
    (".winlice", "WinLicense"),
    ("PEC2", "PECompact"),
    ("pebundle", "PEBundle"),
    ("UPX", "UPX"),
];

pub(super) fn add(image: &Image, anomalies: &mut Vec<String>) {
    for (prefix, packer) in PACKER_SECTIONS {
        if image.sections.iter().any(|section| section.name.starts_with(prefix)) {
            anomalies.push(format!("Section names are those of the packer {packer}."));
        }
    }
    for segment in image.segments.iter().filter(|_| !matches!(image.kind, Kind::Firmware | Kind::Object)) {
        let (name, permissions) = (&segment.name, segment.permissions);
        if permissions.write && permissions.execute {
            anomalies.push(format!("{name} is writable and executable (W+X)."));
        }
        if permissions.execute && segment.size() / 4 > segment.bytes().len() as u64 + 0x4000 {
            anomalies.push(format!(
                "{name} is executable but mostly absent from the file: code may be unpacked into it."
            ));
        }
    }
    for section in &image.sections[..image.mapped_sections] {
        let bytes = image.bytes_in(section.range.clone());
        let (least, limit) = match section.kind {
            SectionKind::Code if matches!(image.target.arch, Arch::Arm | Arch::RiscV32 | Arch::RiscV64) => {
                (1024, PACKED_DENSE)
            }
            SectionKind::Code => (1024, PACKED_CODE),
            // Tables of constants look random too, but are seldom most of a file.
            SectionKind::Data | SectionKind::ReadOnlyData => {
                ((image.slice.len() / 4).max(4096), PACKED_DENSE)
            }
            _ => continue,
        };
        let bits = if bytes.len() >= least { entropy(&bytes[..bytes.len().min(SAMPLE)]) } else { 0.0 };
        if bits > limit {
            anomalies
                .push(format!("{} has entropy {bits:.2}: probably compressed or encrypted.", section.name));
        }
    }
    if let Some(entry) = image.entry.filter(|_| image.kind != Kind::Firmware) {
        match image.segment_at(entry) {
            None => anomalies.push(format!("The entry point {entry} is not mapped.")),
            Some(segment) if !segment.permissions.execute => {
                anomalies.push(format!("The entry point is in {}, which is not executable.", segment.name));
            }
            Some(_) => {}
        }
    }
    anomalies.extend(embedded_program(image));
    anomalies.truncate(MOST_ANOMALIES);
}

/// The first program that another carries unencoded, as droppers do.
fn embedded_program(image: &Image) -> Option<String> {
    let file = &image.file[image.file_range()];
    let stubs = memmem::find_iter(file, b"This program cannot be run").filter_map(|at| at.checked_sub(0x4e));
    let windows = stubs.filter(|at| *at > 0 && crate::pe::describe(&file[*at..]).is_some()).take(1);
    let is_elf = |header: &[u8]| {
        matches!(
            header,
            [_, _, _, _, 1 | 2, 1 | 2, 1, _, 0, 0, 0, 0, 0, 0, 0, 0, 2 | 3, 0, ..]
                | [_, _, _, _, 1 | 2, 2, 1, _, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2 | 3, ..]
        )
    };
    let unix = memmem::find_iter(file, crate::elf::MAGIC).filter(|at| *at > 0 && is_elf(&file[*at..]));
    let at = windows.chain(unix).next()?;
    let what = crate::identify(&file[at..file.len().min(at + crate::IDENTIFY_BYTES)]);
    Some(format!("Another program ({what}) is embedded at file offset {:#x}.", image.slice.start + at))
}
