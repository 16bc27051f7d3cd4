//! Who refers to what, indexed from both ends.

use std::ops::Range;

use rayon::prelude::*;
use regate_image::Address;
use serde::Serialize;

use crate::sorted::{Directory, Placed, Sorted};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReferenceKind {
    Call,
    /// A jump to another function or an import.
    TailCall,
    /// A branch within a function, or into a part split off from it.
    Jump,
    Read,
    Write,
    /// The instruction computes the address.
    Address,
    /// A pointer in data.
    Pointer,
}

impl ReferenceKind {
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::TailCall)
    }
}

/// `from` is the start of an instruction, or a pointer's slot. A call through a GOT or IAT slot leads to
/// the slot if it is an import's, and else to the function that the slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Reference {
    pub from: Address,
    pub to: Address,
    pub kind: ReferenceKind,
}

impl Placed for Reference {
    fn address(&self) -> Address {
        self.from
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct References {
    by_source: Sorted<Reference>,
    /// Indexes into `by_source`.
    by_target: Vec<u32>,
    targets: Directory,
}

impl References {
    pub fn new(mut by_source: Vec<Reference>) -> Self {
        by_source.truncate(u32::MAX as usize);
        by_source.par_sort();
        by_source.dedup();
        by_source.shrink_to_fit();
        // Single words sort fastest. The upper halves of the targets are then nearly always in order too.
        let low_half = |(reference, index): (&Reference, u64)| reference.to.0 << 32 | index;
        let mut keys: Vec<_> = by_source.iter().zip(0..).map(low_half).collect();
        keys.par_sort_unstable();
        let mut by_target: Vec<_> = keys.into_iter().map(|key| key as u32).collect();
        if by_source.iter().any(|reference| reference.to.0 >> 32 != by_source[0].to.0 >> 32) {
            by_target.par_sort_by_key(|index| by_source[*index as usize].to.0 >> 32);
        }
        by_target.shrink_to_fit();
        let target = |index: &u32| by_source[*index as usize].to;
        let targets = by_target.first().zip(by_target.last()).map(|(first, last)| {
            Directory::new(target(first), target(last), by_source.iter().map(|reference| reference.to))
        });
        Self { by_source: Sorted::new(by_source), by_target, targets: targets.unwrap_or_default() }
    }

    pub fn all(&self) -> &[Reference] {
        &self.by_source
    }

    pub fn leaving(&self, range: Range<Address>) -> &[Reference] {
        self.by_source.within(range)
    }

    pub fn entering(&self, range: Range<Address>) -> impl ExactSizeIterator<Item = &Reference> {
        let get = |index: &u32| &self.by_source[*index as usize];
        self.targets.within(&self.by_target, range, |index| get(index).to).iter().map(get)
    }

    pub fn memory_size(&self) -> usize {
        self.by_source.memory_size() + size_of_val(&*self.by_target) + self.targets.memory_size()
    }
}
