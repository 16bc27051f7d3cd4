//! Which addresses of an image may be code, constants or the targets of plain numbers.

use std::ops::Range;

use regate_image::{Address, Arch, Format, Image, Kind, Mode, SectionKind};

use crate::Hints;

/// Sorted ranges that neither overlap nor touch.
#[derive(Debug, Default)]
pub struct RangeSet(Vec<Range<Address>>);

impl RangeSet {
    pub fn new(mut ranges: Vec<Range<Address>>) -> Self {
        ranges.retain(|range| range.start < range.end);
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }

    pub fn into_vec(self) -> Vec<Range<Address>> {
        self.0
    }

    /// The ranges that end after `address`.
    #[inline]
    pub fn after(&self, address: u64) -> &[Range<Address>] {
        &self.0[self.0.partition_point(|range| range.end.0 <= address)..]
    }

    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        self.after(address).first().is_some_and(|range| range.start.0 <= address)
    }

    /// The parts of `whole` that lie in none of the ranges.
    pub fn holes(&self, whole: Range<u64>) -> Vec<Range<u64>> {
        let (mut holes, mut start) = (Vec::new(), whole.start);
        for range in self.after(whole.start).iter().take_while(|range| range.start.0 < whole.end) {
            holes.extend((start < range.start.0).then_some(start..range.start.0));
            start = range.end.0;
        }
        holes.extend((start < whole.end).then_some(start..whole.end));
        holes
    }
}

pub struct Layout<'a> {
    pub image: &'a Image,
    /// Whether instructions and data may hold addresses as plain numbers.
    pub absolute: bool,
    /// The bits of an address.
    pub address_mask: u64,
    /// Data within code, as the file or the analyst states it.
    pub data: RangeSet,
    pub got: RangeSet,
    pub stubs: RangeSet,
}

impl<'a> Layout<'a> {
    pub fn new(image: &'a Image, hints: &Hints) -> Self {
        let sections = |kind| {
            let chosen = image.sections().iter().filter(|section| section.kind == kind);
            RangeSet::new(chosen.map(|section| section.range.clone()).collect())
        };
        let mut layout = Self {
            absolute: image.format == Format::Pe || !matches!(image.kind, Kind::Pie | Kind::SharedLibrary),
            got: sections(SectionKind::Got),
            stubs: sections(SectionKind::Stubs),
            ..Self::for_numbers(image)
        };
        let modes = image.modes();
        let stated = modes.iter().enumerate().filter(|(_, (_, mode))| *mode == Mode::Data);
        let stated = stated.filter_map(|(index, (start, _))| {
            let end = Address(layout.code_around(start.0)?.end);
            Some(*start..modes.get(index + 1).map_or(end, |(next, _)| end.min(*next)))
        });
        layout.data = RangeSet::new(stated.chain(hints.data.iter().cloned()).collect());
        layout
    }

    /// One that takes no plain number for an address, and costs nothing to make.
    pub fn for_numbers(image: &'a Image) -> Self {
        let (data, got, stubs) = Default::default();
        let address_mask = u64::MAX >> (64 - image.target.arch.bits().clamp(8, 64));
        Self { image, absolute: false, address_mask, data, got, stubs }
    }

    /// The range of code that holds `address`.
    #[inline]
    pub fn code_around(&self, address: u64) -> Option<Range<u64>> {
        let ranges = self.image.code_ranges();
        let range = ranges.get(ranges.partition_point(|range| range.end.0 <= address))?;
        (range.start.0 <= address).then_some(range.start.0..range.end.0)
    }

    #[inline]
    pub fn is_code(&self, address: u64) -> bool {
        self.image.is_code(Address(address)) && !self.data.contains(address)
    }

    /// Where a code pointer leads, and whether to Thumb code.
    #[inline]
    pub fn code_address(&self, pointer: u64) -> (u64, bool) {
        let (address, thumb) = self.image.target.code_address(Address(pointer & self.address_mask));
        (address.0, thumb)
    }

    pub fn has_thumb(&self) -> bool {
        self.image.target.arch == Arch::Arm
    }

    /// Whether a plain number of at least `floor` is to be taken for an address.
    #[inline]
    pub fn is_address(&self, number: u64, floor: u64) -> bool {
        self.absolute && number >= floor && self.image.is_mapped(Address(number))
    }

    pub fn code_size(&self) -> u64 {
        self.image.code_ranges().iter().map(|range| range.end - range.start).sum()
    }
}
