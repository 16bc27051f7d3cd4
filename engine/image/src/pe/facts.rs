//! A PE file's mitigations, imphash, version resource and oddities.

use std::ops::Range;

use md5::{Digest, Md5};
use memchr::memmem;
use object::read::pe::RichHeaderInfo;
use object::{LittleEndian as LE, pe};

use super::directories::{LoadConfig, debug_records, pdb_link};
use super::headers::Pe;
use crate::facts::label;
use crate::{Arch, Endian, EntryKind, Facts, Image, Kind, SectionKind};

const DEBUG_REPRODUCIBLE: u64 = 16;

/// Gives the part of the file after all that the headers describe.
pub(crate) fn read(image: &Image, facts: &mut Facts) -> Option<Range<u64>> {
    let pe = Pe::parse(&image.file)?;
    // This one directory holds a file offset.
    let certificate =
        pe.directories.get(pe::IMAGE_DIRECTORY_ENTRY_SECURITY).map(|table| table.address_range());
    let certificate = certificate
        .filter(|(_, size)| *size > 0)
        .map(|(at, size)| u64::from(at)..u64::from(at) + u64::from(size));
    hardening(image, &pe, facts);
    facts.protection("Authenticode", if certificate.is_some() { "Present (not verified)" } else { "No" });
    facts.imphash = imphash(image);
    facts.compilers.extend(visual_studio(&pe));
    details(image, &pe, facts);
    anomalies(image, &pe, &mut facts.anomalies);

    let sections = pe.coff.sections.iter().map(|section| {
        u64::from(section.pointer_to_raw_data.get(LE)) + u64::from(section.size_of_raw_data.get(LE))
    });
    let (symbols, strings) = (pe.coff.symbols, pe.coff.strings);
    let symbols_end = u64::from(pe.coff.header.pointer_to_symbol_table.get(LE))
        + (size_of_val(symbols) + strings.len()) as u64;
    let debug = debug_records(image, &pe).map(|(_, bytes)| bytes.end as u64);
    let mut extra =
        sections.chain(debug).chain([symbols_end, pe.optional.headers_size]).max()?..pe.data.len() as u64;
    match certificate {
        Some(certificate) if certificate.end >= extra.end => extra.end = extra.end.min(certificate.start),
        Some(certificate) if certificate.start < extra.start + 8 => {
            extra.start = extra.start.max(certificate.end)
        }
        _ => {}
    }
    Some(extra)
}

fn hardening(image: &Image, pe: &Pe, facts: &mut Facts) {
    let has = |flag| pe.optional.flags.contains(flag);
    let config = LoadConfig::read(image, pe);
    let fixed = pe.coff.header.characteristics.get(LE).contains(pe::IMAGE_FILE_RELOCS_STRIPPED);
    facts.switch("ASLR", has(pe::IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE) && !fixed);
    if pe.optional.wide {
        facts.switch("High-entropy ASLR", has(pe::IMAGE_DLLCHARACTERISTICS_HIGH_ENTROPY_VA) && !fixed);
    }
    facts.switch("NX", has(pe::IMAGE_DLLCHARACTERISTICS_NX_COMPAT));
    let imported = image.imports.iter().any(|import| import.name == "__stack_chk_fail");
    facts.switch("Canary", config.cookie.0 != 0 || imported || image.has_name(&["__stack_chk_fail"]));
    facts.switch("CFG", has(pe::IMAGE_DLLCHARACTERISTICS_GUARD_CF));
    if image.target.arch == Arch::X86 {
        facts.switch("SafeSEH", config.handlers.1 > 0 || has(pe::IMAGE_DLLCHARACTERISTICS_NO_SEH));
    }
}

/// Mandiant's hash of the import table, as `pefile` and VirusTotal compute it.
fn imphash(image: &Image) -> Option<String> {
    let names = image.imports.iter().filter(|import| !import.delayed).map(|import| {
        let library = import.library.as_deref().unwrap_or_default().to_lowercase();
        let stem = [".dll", ".sys", ".ocx"]
            .iter()
            .find_map(|suffix| library.strip_suffix(suffix))
            .unwrap_or(&library);
        match import.ordinal {
            Some(ordinal) if import.name.starts_with("Ordinal_") => format!("{stem}.ord{ordinal}"),
            _ => format!("{stem}.{}", import.name.to_lowercase()),
        }
    });
    let text = names.collect::<Vec<_>>().join(",");
    (!text.is_empty()).then(|| hex::encode(Md5::digest(text)))
}

/// Only Microsoft's linker writes a Rich header.
fn visual_studio(pe: &Pe) -> Option<String> {
    RichHeaderInfo::parse(pe.data, pe.start as u64)?;
    let (major, minor) = pe.optional.linker;
    let release = match (major, minor) {
        (6, _) => " 6",
        (7, _) => " .NET",
        (8, _) => " 2005",
        (9, _) => " 2008",
        (10, _) => " 2010",
        (11, _) => " 2012",
        (12, _) => " 2013",
        (14, 0..10) => " 2015",
        (14, 10..20) => " 2017",
        (14, 20..30) => " 2019",
        (14, 30..50) => " 2022",
        _ => "",
    };
    Some(format!("Microsoft Visual Studio{release} (linker {major}.{minor:02})"))
}

fn details(image: &Image, pe: &Pe, facts: &mut Facts) {
    let subsystem = match pe.optional.subsystem.0 {
        1 => "native",
        2 => "Windows GUI",
        3 => "Windows console",
        9 => "Windows CE",
        10..=13 => "UEFI",
        _ => "other",
    };
    facts.detail("subsystem", Some(subsystem.into()));
    let stamp = pe.coff.header.time_date_stamp.get(LE);
    let is_hash = debug_records(image, pe).any(|(kind, _)| kind == DEBUG_REPRODUCIBLE);
    facts.detail("timestamp", (stamp != 0 && !is_hash).then(|| utc(stamp)));
    facts.detail("PDB path", pdb_link(image, pe).map(|(_, path)| path));
    let name =
        pe.directory(pe::IMAGE_DIRECTORY_ENTRY_EXPORT).and_then(|table| image.read_uint(table.start + 12, 4));
    facts.detail(
        "export name",
        name.filter(|name| *name != 0).and_then(|name| label(image.bytes_at(image.base + name))),
    );
    let resources =
        pe.directory(pe::IMAGE_DIRECTORY_ENTRY_RESOURCE).map_or(&[][..], |table| image.bytes_at(table.start));
    let wide = |text: &str| text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let Some(version) = memmem::rfind(resources, &wide("VS_VERSION_INFO")) else { return };
    let version = &resources[version.saturating_sub(6)..];
    for (title, key) in [
        ("company", "CompanyName"),
        ("description", "FileDescription"),
        ("file version", "FileVersion"),
        ("original name", "OriginalFilename"),
    ] {
        let key = wide(key);
        // Two fields before the key is the length of the value, which follows it at a multiple of 4.
        let found = memmem::find(version, &key).filter(|at| *at >= 4 && version[at - 4..at - 2] != [0, 0]);
        let value =
            found.and_then(|at| version.get((at + key.len()).next_multiple_of(4)..)).unwrap_or_default();
        let units =
            value.chunks_exact(2).map(|unit| Endian::Little.read(unit) as u16).take_while(|unit| *unit != 0);
        facts.detail(
            title,
            Some(String::from_utf16_lossy(&units.take(100).collect::<Vec<_>>()))
                .filter(|text| !text.is_empty()),
        );
    }
}

fn utc(seconds: u32) -> String {
    let (mut day, mut year, mut month) = (seconds / 86_400, 1970, 0);
    loop {
        let leap = year % 4 == 0 && year != 2100;
        let days = [31, 28 + u32::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];
        if day < days {
            let (hour, minute) = (seconds / 3600 % 24, seconds / 60 % 60);
            return format!(
                "{year}-{:02}-{:02} {hour:02}:{minute:02}:{:02} UTC",
                month + 1,
                day + 1,
                seconds % 60
            );
        }
        day -= days;
        (year, month) = if month == 11 { (year + 1, 0) } else { (year, month + 1) };
    }
}

fn anomalies(image: &Image, pe: &Pe, anomalies: &mut Vec<String>) {
    let callbacks = image.entry_points.iter().filter(|entry| entry.kind == EntryKind::TlsCallback);
    let callbacks: Vec<_> = callbacks.take(4).map(|entry| entry.address.to_string()).collect();
    if !callbacks.is_empty() {
        anomalies.push(format!("TLS callbacks run before the entry point: {}.", callbacks.join(", ")));
    }
    let first_code = image.sections.iter().find(|section| section.kind == SectionKind::Code);
    if let Some(section) = image.entry.and_then(|entry| image.section_at(entry))
        && image.kind != Kind::Driver
        && (Some(section) != first_code || section.name == "headers")
        && section.name != ".text"
    {
        anomalies.push(format!("The entry point is in {}, not in the first code section.", section.name));
    }
    let resolves = image.imports.iter().any(|import| import.name == "GetProcAddress");
    if image.kind == Kind::Executable
        && image.notice.is_none()
        && matches!(pe.optional.subsystem.0, 2 | 3)
        && (image.imports.is_empty() || resolves && image.imports.len() < 12)
    {
        anomalies.push(format!(
            "With {} imports, the program probably finds its functions as it runs.",
            image.imports.len()
        ));
    }
    if pe.optional.checksum != 0 && pe.optional.checksum != checksum(pe) {
        anomalies.push("The checksum is wrong: the file was changed after it was linked.".into());
    }
}

/// The sum of the file's 16-bit words with end-around carry, less the field itself, plus its length.
fn checksum(pe: &Pe) -> u32 {
    let words = pe.data.chunks(2).map(|word| Endian::Little.read(word));
    let stated = u64::from(pe.optional.checksum);
    let sum = words.sum::<u64>().saturating_sub((stated & 0xffff) + (stated >> 16));
    ((sum.saturating_sub(1) % 0xffff + 1) as u32).wrapping_add(pe.data.len() as u32)
}

#[cfg(test)]
mod tests {
    #[test]
    fn prints_dates_as_date_does() {
        assert_eq!(super::utc(0), "1970-01-01 00:00:00 UTC");
        assert_eq!(super::utc(951_827_696), "2000-02-29 12:34:56 UTC");
        assert_eq!(super::utc(u32::MAX), "2106-02-07 06:28:15 UTC");
    }
}
