//! What linking takes in any format: symbols, the fields that hold them, and room for what an object lacks.

mod fields;

use rustc_hash::FxHashMap;

pub(crate) use self::fields::Field;
use crate::builder::{Builder, Mapping};
use crate::memory::Contents;
use crate::{Address, Permissions, Section, SectionKind};

pub(crate) const UNRESOLVED: &str =
    "Some relocations name a symbol or an address that the file does not have.";
const READ_WRITE: Permissions = Permissions { read: true, write: true, execute: false };

/// What a symbol stands for.
#[derive(Clone, Copy)]
pub(crate) enum Resolved {
    At(Address),
    Import(usize),
}

impl Resolved {
    pub fn address(self, image: &Builder) -> Option<Address> {
        match self {
            Self::At(address) => Some(address),
            Self::Import(index) => image.imports[index].address,
        }
    }

    pub fn store(self, image: &mut Builder, slot: Address, addend: i64) -> Option<()> {
        match self {
            Self::At(address) => image.relocate(slot, address.offset(addend)),
            Self::Import(index) => image.bind(slot, index, addend),
        }
    }
}

/// Addresses after an object's own, for what it does not hold: zeroed sections, common symbols and a GOT.
pub(crate) struct Spare(pub Address);

impl Spare {
    pub fn take(&mut self, size: u64) -> Address {
        let start = Address((self.0 + 63).0 & !63);
        self.0 = start + size.min(u32::MAX.into());
        start
    }

    /// Places the variables that an object leaves to the linker. `sizes` has an item for each symbol.
    pub fn take_commons(&mut self, sizes: impl Iterator<Item = Option<u64>>) -> (Part, Vec<Option<Address>>) {
        let start = self.take(0);
        let addresses = sizes.map(|size| Some(self.take(size?))).collect();
        let section =
            Section::claim("COMMON".into(), start, self.0 - start, SectionKind::Uninitialized, READ_WRITE);
        (Part { section, offset: None }, addresses)
    }
}

/// A section of an object, which is mapped by itself.
pub(crate) struct Part {
    pub section: Section,
    /// Where its bytes are in the file, unless they are zeros.
    pub offset: Option<u64>,
}

/// Pointers to what an object's code reaches indirectly.
pub(crate) struct Got {
    pub start: Address,
    /// The slot that holds each address.
    slots: FxHashMap<Address, Address>,
}

impl Got {
    /// Maps an object's parts, and after them a GOT of `count` slots.
    pub fn map(image: &mut Builder, mut parts: Vec<Part>, mut spare: Spare, count: usize) -> Self {
        let size = (count * image.word) as u64;
        let section = Section::claim(".got".into(), spare.take(size), size, SectionKind::Got, READ_WRITE);
        let range = section.range.clone();
        parts.push(Part { section, offset: None });
        let mapped = parts.iter().filter(|part| part.section.kind != SectionKind::Unmapped);
        let mappings = mapped.map(|Part { section, offset }| Mapping {
            name: section.name.clone(),
            address: section.range.start,
            size: section.size(),
            offset: offset.unwrap_or(0),
            file_size: offset.map_or(0, |_| section.size()),
            permissions: section.permissions,
        });
        image.map(mappings.collect());
        if let Some(segment) = image.segments.iter_mut().find(|segment| segment.range == range) {
            (segment.contents, segment.file_offset) =
                (Contents::Owned(vec![0; segment.size() as usize]), None);
            image.constant_ranges.push(range.clone());
        }
        image.set_sections(parts.into_iter().map(|part| part.section).collect());
        Self { start: range.start, slots: FxHashMap::default() }
    }

    pub fn slot_for(&mut self, image: &mut Builder, symbol: Resolved) -> Option<Address> {
        let next = self.start + (self.slots.len() * image.word) as u64;
        let slot = *self.slots.entry(symbol.address(image)?).or_insert(next);
        if slot == next {
            symbol.store(image, slot, 0)?;
        }
        Some(slot)
    }
}

/// What AArch64's `adrp` holds.
pub(crate) fn pages_between(place: Address, target: Address) -> u64 {
    (target.0 >> 12).wrapping_sub(place.0 >> 12)
}
