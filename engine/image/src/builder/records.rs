//! Takes as much of a table as the file has.

use std::ops::Range;

use object::{Endianness, Pod, pod};

use crate::Endian;

/// The part of `size` bytes at `offset` that lies within `length`.
pub(crate) fn clip(offset: u64, size: u64, length: usize) -> Range<usize> {
    offset.min(length as u64) as usize..offset.saturating_add(size).min(length as u64) as usize
}

/// Up to `count` records.
pub(crate) fn leading<T: Pod>(bytes: &[u8], count: usize) -> &[T] {
    pod::slice_from_bytes(bytes, count.min(bytes.len() / size_of::<T>())).map_or(&[], |(records, _)| records)
}

pub(crate) fn records<T: Pod>(bytes: &[u8]) -> &[T] {
    leading(bytes, usize::MAX)
}

pub(crate) fn endian_of(order: Endianness) -> Endian {
    if order == Endianness::Big { Endian::Big } else { Endian::Little }
}
