//! `sections`: the layout of the address space.

use std::fmt;

use rayon::prelude::*;
use regate_image::{Address, SectionKind, entropy};
use regate_kit::{Call, Effect, Page, Result, Tool, text};
use regate_program::Program;
use regate_program::verbs::ListArguments;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Native;

pub fn tool() -> Tool<Native> {
    Tool::new(
        "sections",
        "List sections, or segments, with permissions and entropy.",
        Effect::Reads,
        sections,
    )
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(flatten)]
    list: ListArguments,
    #[serde(default)]
    segments: bool,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct SectionRow {
    pub name: String,
    /// `None` if it is not loaded into memory.
    pub address: Option<Address>,
    pub size: u64,
    pub permissions: String,
    pub file_offset: Option<u64>,
    /// Bits for each byte, 0 to 8.
    pub entropy: f64,
    #[serde(skip)]
    pub kind: Option<SectionKind>,
}

impl fmt::Display for SectionRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = |number: Option<u64>| number.map_or("-".into(), |number| format!("{number:#x}"));
        let (address, offset) = (hex(self.address.map(|address| address.0)), hex(self.file_offset));
        let name = text::shorten(&self.name, 80);
        write!(
            f,
            "{address} {:#x} {} {offset} {:.2} {}",
            self.size,
            self.permissions,
            self.entropy,
            text::one_line(&name)
        )
    }
}

pub struct Sections(pub Vec<SectionRow>);

pub fn all(program: &Program) -> std::sync::Arc<Sections> {
    let image = program.image();
    let rows = image.sections().par_iter().map(|section| SectionRow {
        name: section.name.clone(),
        address: (section.kind != SectionKind::Unmapped).then_some(section.range.start),
        size: section.size(),
        permissions: section.permissions.to_string(),
        file_offset: (!section.file_range.is_empty()).then_some(section.file_range.start),
        entropy: image.section_entropy(section),
        kind: Some(section.kind),
    });
    program.image_memo(|| Sections(rows.collect()))
}

fn sections(
    native: &Native,
    call: &Call,
    Arguments { list, segments }: Arguments,
) -> Result<Page<SectionRow>> {
    let program = native.library.program(&list.binary)?;
    let page = if segments {
        let chosen = program.image().segments().iter().filter(|segment| list.filter.matches(&segment.name));
        Page::of(Vec::from_iter(chosen), list.paging, call.budget(), |segment| SectionRow {
            name: segment.name.clone(),
            address: Some(segment.range.start),
            size: segment.size(),
            permissions: segment.permissions.to_string(),
            file_offset: segment.file_offset,
            entropy: entropy(segment.bytes()),
            kind: None,
        })
    } else {
        let all = all(&program);
        let chosen = all.0.iter().filter(|row| list.filter.matches(&row.name));
        Page::of(Vec::from_iter(chosen), list.paging, call.budget(), SectionRow::clone)
    };
    Ok(page.headed("address size permissions file_offset entropy name").noting(program.caveats()))
}
