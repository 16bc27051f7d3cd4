//! What an analyst asks first about a file. Computed on demand, since loading needs none of it.

mod anomalies;
mod compilers;

use std::ops::Range;

use serde::Serialize;

use crate::{Format, IDENTIFY_BYTES, Image, Kind, SymbolSource, identify};

/// One line of a hardening report, such as `RELRO`: `Partial`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Protection {
    pub name: &'static str,
    pub state: String,
}

/// Bytes after the end of everything that the headers describe.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Overlay {
    pub offset: u64,
    pub size: u64,
    pub entropy: f64,
    /// What the bytes start like, if anything known.
    pub content: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Facts {
    pub hardening: Vec<Protection>,
    /// Languages, compilers and linkers that left their mark.
    pub compilers: Vec<String>,
    pub imphash: Option<String>,
    pub overlay: Option<Overlay>,
    pub anomalies: Vec<String>,
    pub stripped: bool,
    /// Labelled values that depend on the format: interpreter, build id, soname, timestamp, subsystem, PDB path.
    pub details: Vec<(&'static str, String)>,
}

impl Facts {
    pub(crate) fn protection(&mut self, name: &'static str, state: impl Into<String>) {
        self.hardening.push(Protection { name, state: state.into() });
    }

    pub(crate) fn switch(&mut self, name: &'static str, on: bool) {
        self.protection(name, if on { "Yes" } else { "No" });
    }

    pub(crate) fn detail(&mut self, label: &'static str, value: Option<String>) {
        self.details.extend(value.map(|value| (label, value)));
    }
}

/// A short NUL-terminated text from a header.
pub(crate) fn label(bytes: &[u8]) -> Option<String> {
    let text = crate::builder::until_nul(&bytes[..bytes.len().min(260)]);
    (!text.is_empty()).then(|| String::from_utf8_lossy(text).into_owned())
}

impl Image {
    pub fn facts(&self) -> Facts {
        let mut facts = Facts::default();
        let described = match self.format {
            Format::Elf => crate::elf::facts::read(self, &mut facts),
            Format::Pe => crate::pe::facts::read(self, &mut facts),
            Format::MachO => crate::macho::facts::read(self, &mut facts),
            Format::Raw => None,
        };
        facts.overlay = described.and_then(|extra| self.overlay(extra));
        facts.stripped = !self.symbols.iter().any(|symbol| {
            let sources = [SymbolSource::SymbolTable, SymbolSource::Pdb, SymbolSource::Dwarf];
            let exported = self.format == Format::MachO && symbol.global && self.kind != Kind::Object;
            sources.contains(&symbol.source) && !exported
        });
        compilers::add(self, &mut facts.compilers);
        anomalies::add(self, &mut facts.anomalies);
        facts
    }

    /// The part of the file that no header accounts for, unless it is only padding.
    fn overlay(&self, extra: Range<u64>) -> Option<Overlay> {
        let bytes = self.file.get(extra.start as usize..extra.end as usize)?;
        let padding = bytes.len() < 4096 && bytes.iter().all(|byte| *byte == 0);
        (!padding).then(|| Overlay {
            offset: extra.start,
            size: bytes.len() as u64,
            entropy: entropy(bytes),
            content: Some(identify(&bytes[..bytes.len().min(IDENTIFY_BYTES)])).filter(|what| what != "data"),
        })
    }

    pub(crate) fn has_name(&self, names: &[&str]) -> bool {
        self.symbols.iter().any(|symbol| names.contains(&symbol.name.as_str()))
    }

    /// The entropy of a section's bytes in the file, in bits for each byte.
    pub fn section_entropy(&self, section: &crate::Section) -> f64 {
        let range = section.file_range.start as usize..section.file_range.end as usize;
        entropy(self.file.get(range).unwrap_or_default())
    }
}

/// Shannon entropy in bits for each byte: 0 for constant bytes, 8 for random ones.
pub fn entropy(bytes: &[u8]) -> f64 {
    // With one table, each of a run of equal bytes would wait for the one before.
    let mut tables = [[0_u64; 256]; 4];
    let (quads, rest) = bytes.as_chunks::<4>();
    for quad in quads {
        tables.iter_mut().zip(quad).for_each(|(table, byte)| table[usize::from(*byte)] += 1);
    }
    rest.iter().for_each(|byte| tables[0][usize::from(*byte)] += 1);
    let counts = (0..256).map(|byte| tables.iter().map(|table| table[byte]).sum::<u64>());
    let shares = counts.filter(|count| *count > 0).map(|count| count as f64 / bytes.len() as f64);
    shares.fold(0.0, |sum, share| sum - share * share.log2())
}
