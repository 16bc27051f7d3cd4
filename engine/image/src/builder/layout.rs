//! Turns what headers claim into segments and sections that are sorted, disjoint and within the file.

use std::ops::Range;

use super::{Builder, clip};
use crate::memory::Contents;
use crate::{Address, Permissions, Section, SectionKind, Segment};

/// Neighbouring segments share a page or two. Beyond this, a file only multiplies itself.
const MOST_TIMES_MAPPED: usize = 4;
/// Address space that the extern segment wants; it takes only what it needs.
const EXTERN_ROOM: u64 = 16 << 20;
const PAGE: u64 = 0x1000;

/// A segment as a header describes it.
pub(crate) struct Mapping {
    pub name: String,
    pub address: Address,
    pub size: u64,
    pub offset: u64,
    pub file_size: u64,
    pub permissions: Permissions,
}

impl Builder {
    /// Maps all segments. Where two overlap, the one that starts later wins from its start on.
    pub fn map(&mut self, mut mappings: Vec<Mapping>) {
        mappings.retain(|mapping| mapping.size > 0);
        mappings.sort_by_key(|mapping| mapping.address);
        let ends: Vec<_> = mappings.iter().skip(1).map(|next| next.address.0).chain([u64::MAX]).collect();
        let mut left = self.file.len() * MOST_TIMES_MAPPED + (1 << 20);
        for (mapping, limit) in mappings.into_iter().zip(ends) {
            let Mapping { name, address, permissions, .. } = mapping;
            let size = mapping.size.min(limit - address.0);
            let wanted = mapping.file_size.min(size);
            if wanted < mapping.file_size.min(mapping.size) {
                self.problem(format!("{name} is cut short where the next segment overlaps it."));
            }
            let bytes = clip(mapping.offset, wanted, self.slice.end);
            if (bytes.len() as u64) < wanted {
                let missing = wanted - bytes.len() as u64;
                self.problem(format!("The file is truncated: {missing} bytes of {name} are missing."));
            }
            let Some(rest) = left.checked_sub(bytes.len()) else {
                self.problem("The headers map the same bytes over and over; later segments are left out.");
                break;
            };
            left = rest;
            // Bytes that are missing are not known to be zero.
            let size = if (bytes.len() as u64) < wanted { bytes.len() as u64 } else { size };
            if size > 0 {
                let file_offset = (!bytes.is_empty()).then_some(mapping.offset);
                let (range, contents) = (address..address + size, Contents::Shared(self.file.clone(), bytes));
                self.segments.push(Segment { name, range, permissions, file_offset, contents });
            }
        }
        self.base = self.segments.first().map_or(Address(0), |segment| segment.range.start);
        self.place_externs();
    }

    /// Just above the image, or else in the highest gap with room.
    fn place_externs(&mut self) {
        let mut limit = u64::MAX >> (64 - 8 * self.word);
        for index in (0..self.segments.len()).rev() {
            let range = self.segments[index].range.clone();
            let start = range.end.0.saturating_add(2 * PAGE - 1) & !(PAGE - 1);
            if limit.saturating_sub(start) >= EXTERN_ROOM {
                self.externs = Address(start)..Address(start);
                return;
            }
            limit = limit.min(range.start.0);
        }
        self.externs = Address(PAGE)..Address(PAGE);
    }

    /// Maps the extern addresses that were given out. They hold no bytes, since their values are unknown.
    pub(super) fn map_externs(&mut self) {
        let index = self.segments.partition_point(|segment| segment.range.end <= self.externs.start);
        let limit = self.segments.get(index).map_or(Address(u64::MAX), |next| next.range.start);
        let range = self.externs.start..self.externs.end.min(limit);
        if range.is_empty() {
            return;
        }
        let permissions = Permissions { read: true, write: true, execute: false };
        let segment = Segment {
            name: "extern".into(),
            range,
            permissions,
            file_offset: None,
            contents: Contents::Owned(Vec::new()),
        };
        let section = self.stand_in(&segment, segment.range.clone(), SectionKind::Extern);
        let mapped = &self.sections[..self.mapped_sections];
        let at = mapped.partition_point(|other| other.range.start < section.range.start);
        self.sections.insert(at, section);
        self.mapped_sections += 1;
        self.segments.insert(index, segment);
    }

    /// Sets the sections, each cut to its segment and to its neighbour, and with them the code ranges.
    pub fn set_sections(&mut self, sections: Vec<Section>) {
        let (unmapped, mut claimed): (Vec<_>, Vec<_>) =
            sections.into_iter().partition(|section| section.kind == SectionKind::Unmapped);
        claimed.sort_by_key(|section| section.range.start);
        let mut mapped: Vec<Section> = Vec::new();
        for mut section in claimed {
            let Some(segment) = self.segment_at(section.range.start) else { continue };
            section.range.end = section.range.end.min(segment.range.end);
            if section.range.is_empty() {
                continue;
            }
            section.file_range = self.file_range_of(section.range.clone());
            mapped.pop_if(|last| last.range.start == section.range.start);
            if let Some(last) = mapped.last_mut().filter(|last| last.range.end > section.range.start) {
                last.range.end = section.range.start;
                last.file_range = self.file_range_of(last.range.clone());
            }
            mapped.push(section);
        }
        let code =
            mapped.iter().filter(|section| matches!(section.kind, SectionKind::Code | SectionKind::Stubs));
        self.code_ranges = code
            .map(|section| {
                section.range.start..section.range.start + self.bytes_in(section.range.clone()).len() as u64
            })
            .filter(|range| !range.is_empty())
            .collect();
        self.mapped_sections = mapped.len();
        mapped.extend(unmapped);
        self.sections = mapped;
    }

    /// Lets each segment stand in for a section wherever it has none yet.
    pub fn fill_sections(&mut self) {
        let mut sections = self.sections.clone();
        let mut known = self.sections[..self.mapped_sections].iter().map(|section| &section.range).peekable();
        for segment in &self.segments {
            let kind = match segment.permissions {
                Permissions { execute: true, .. } => SectionKind::Code,
                Permissions { write: true, .. } => SectionKind::Data,
                _ => SectionKind::ReadOnlyData,
            };
            let zeros = segment.range.start + segment.bytes().len() as u64;
            let mut fill = |gap: Range<Address>| {
                sections.push(self.stand_in(segment, gap.start..gap.end.min(zeros), kind));
                sections.push(self.stand_in(
                    segment,
                    gap.start.max(zeros)..gap.end,
                    SectionKind::Uninitialized,
                ));
            };
            let mut start = segment.range.start;
            while let Some(taken) = known.next_if(|range| range.start < segment.range.end) {
                // What lies between two tables is mostly their alignment.
                if taken.start - start >= 16 {
                    fill(start..taken.start);
                }
                start = taken.end;
            }
            fill(start..segment.range.end);
        }
        self.set_sections(sections);
    }

    fn stand_in(&self, segment: &Segment, range: Range<Address>, kind: SectionKind) -> Section {
        Section {
            name: segment.name.clone(),
            range,
            kind,
            permissions: segment.permissions,
            file_range: 0..0,
        }
    }

    fn file_range_of(&self, range: Range<Address>) -> Range<u64> {
        self.file_offset(range.start).map_or(0..0, |start| start..start + self.bytes_in(range).len() as u64)
    }

    /// A section of the file that is not loaded into memory.
    pub fn unmapped_section(&self, name: String, offset: u64, size: u64) -> Section {
        let bytes = clip(offset, size, self.slice.end);
        Section {
            name,
            range: Address(0)..Address(0),
            kind: SectionKind::Unmapped,
            permissions: Permissions::default(),
            file_range: bytes.start as u64..bytes.end as u64,
        }
    }
}

impl Section {
    /// A section as a header describes it, for [`Builder::set_sections`].
    pub(crate) fn claim(
        name: String,
        start: Address,
        size: u64,
        kind: SectionKind,
        permissions: Permissions,
    ) -> Self {
        Self {
            name,
            range: start..Address(start.0.saturating_add(size)),
            kind,
            permissions,
            file_range: 0..0,
        }
    }
}
