//! The address space: segments, and the sections that name parts of them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::Address;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Permissions {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

impl fmt::Display for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = [(self.read, 'r'), (self.write, 'w'), (self.execute, 'x')];
        f.pad(&String::from_iter(flags.map(|(set, letter)| if set { letter } else { '-' })))
    }
}

impl Serialize for Permissions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A segment shares the file's bytes until a relocation changes one.
#[derive(Clone)]
pub(crate) enum Contents {
    Shared(Arc<Vec<u8>>, Range<usize>),
    Owned(Vec<u8>),
}

/// A mapped range. An image's segments are sorted, not empty, and do not overlap.
#[derive(Clone)]
pub struct Segment {
    pub name: String,
    pub range: Range<Address>,
    pub permissions: Permissions,
    /// Where [`bytes`](Self::bytes) lie in the file; `None` if the file has none of them.
    pub file_offset: Option<u64>,
    pub(crate) contents: Contents,
}

impl Segment {
    /// Whether its bytes may differ from the file's.
    pub fn is_relocated(&self) -> bool {
        matches!(self.contents, Contents::Owned(_))
    }

    /// The initialised start of the segment, with relocations applied. The rest of the range is zero.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.contents {
            Contents::Shared(file, range) => &file[range.clone()],
            Contents::Owned(bytes) => bytes,
        }
    }

    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }
}

impl fmt::Debug for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?} {}", self.name, self.range, self.permissions)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SectionKind {
    Code,
    /// Code that only forwards to imports: `.plt`, `__stubs`.
    Stubs,
    /// Pointers that the dynamic linker fills: `.got`, `__la_symbol_ptr`.
    Got,
    Data,
    ReadOnlyData,
    /// Zero-filled data that is not in the file.
    Uninitialized,
    /// Tables for the loader and unwinder, whose contents are neither the program's strings nor its pointers.
    Metadata,
    /// Slots that stand for undefined symbols; not part of the file.
    Extern,
    /// Not loaded into memory, such as debug information. Its address range is empty.
    Unmapped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    pub name: String,
    pub range: Range<Address>,
    pub kind: SectionKind,
    pub permissions: Permissions,
    /// The section's bytes in the file, cut to the file's length.
    pub file_range: Range<u64>,
}

impl Section {
    pub fn size(&self) -> u64 {
        match self.kind {
            SectionKind::Unmapped => self.file_range.end - self.file_range.start,
            _ => self.range.end - self.range.start,
        }
    }
}

/// The index of the item whose range holds `address`, among sorted ranges that do not overlap.
#[inline]
pub(crate) fn position_of<T>(
    items: &[T],
    address: Address,
    range: impl Fn(&T) -> &Range<Address>,
) -> Option<usize> {
    let index = items.partition_point(|item| range(item).end <= address);
    (range(items.get(index)?).start <= address).then_some(index)
}
