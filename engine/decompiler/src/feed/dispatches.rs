//! Threaded code, in which each handler of an interpreter ends in a jump of its own through one table.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included};

use itertools::Itertools;
use regate_analysis::{JumpTable, Reference, ReferenceKind};
use regate_image::{Address, Arch};

use super::Feed;
use crate::protocol::Dispatch;

/// The decompiler takes no longer table.
const MOST_ENTRIES: usize = 1024;
/// In bytes. Compilers move other work in between a load and its jump.
const FARTHEST_LOAD: u64 = 96;

impl Feed<'_> {
    /// `references` are those of the function that has `tables`, sorted by source.
    pub(super) fn dispatches(&self, tables: &[&JumpTable], references: &[Reference]) -> Vec<Dispatch> {
        // On MIPS the load may lie in a delay slot, and run as a part of another instruction.
        if tables.len() < 2 || matches!(self.image.target.arch, Arch::Mips | Arch::Mips64) {
            return Vec::new();
        }
        let jumps = references.iter().filter(|it| it.kind == ReferenceKind::Jump);
        let joins = BTreeSet::from_iter(jumps.map(|it| it.to));
        let loaded = tables.iter().filter_map(|table| Some((*table, load_for(table, references, &joins)?)));
        let groups =
            loaded.into_group_map_by(|(table, _)| table.range.start).into_iter().sorted_by_key(|it| it.0);
        let dispatches = groups.filter_map(|(start, jumps)| {
            let longest = jumps.iter().map(|(table, _)| *table).max_by_key(|table| table.targets.len())?;
            let is_shared =
                jumps.len() > 1 && jumps.iter().all(|(table, _)| longest.targets.starts_with(&table.targets));
            (is_shared && longest.targets.len() <= MOST_ENTRIES).then(|| Dispatch {
                table: start.0,
                entry_size: longest.entry_size,
                targets: longest.targets.iter().map(|target| target.0).collect(),
                sites: jumps.iter().map(|(table, load)| (load.0, table.jump.0)).collect(),
            })
        });
        dispatches.collect()
    }
}

/// The instruction that reads the entry, if every path to the jump passes it last.
fn load_for(table: &JumpTable, references: &[Reference], joins: &BTreeSet<Address>) -> Option<Address> {
    let before = &references[..references.partition_point(|it| it.from <= table.jump)];
    let mut near = before.iter().rev().take_while(|it| table.jump - it.from <= FARTHEST_LOAD);
    let load = near.find(|it| it.kind == ReferenceKind::Read && it.to == table.range.start)?.from;
    joins.range((Excluded(load), Included(table.jump))).next().is_none().then_some(load)
}
