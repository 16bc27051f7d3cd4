//! What jumps show: tail calls, parts that were split off a function, and where tables end.

use rayon::prelude::*;
use regate_image::Address;

use super::Discovery;
use crate::Origin;
use crate::trace::ExitKind;

impl Discovery<'_> {
    fn root_of(&self, entry: u64) -> u64 {
        self.nodes.get(&entry).and_then(|node| node.part_of).unwrap_or(entry)
    }

    /// Gives each jump's target that no function covers to a new function, a new part, or its owner.
    pub(super) fn follow_exits(&mut self) {
        let mut exits = std::mem::take(&mut self.new_exits);
        exits.sort_unstable();
        for (exit, source) in exits {
            let is_current = self.nodes[&source].body.exits.binary_search(&exit).is_ok();
            // A case that cannot happen may be labelled just past the function.
            let is_past_end = self.nodes[&source].end == Some(exit.to) && exit.kind != ExitKind::Tail;
            if !is_current || is_past_end || exit.kind == ExitKind::Fall || !self.layout.is_code(exit.to) {
                continue;
            }
            let root = self.root_of(source);
            let owner = self.owner(exit.to);
            if owner.is_some_and(|(entry, node)| entry == exit.to || node.body.code.contains(exit.to)) {
                if exit.kind == ExitKind::Tail && self.is_seam(exit.to) {
                    self.add(exit.to, exit.thumb, Origin::TailCall);
                } else if owner.is_some_and(|(entry, node)| node.end.is_none() && self.root_of(entry) != root)
                    && root == source
                    && exit.kind == ExitKind::Inner
                    && self.knowledge.side_entries.remove(&exit.to)
                    && let Some(node) = self.add(exit.to, exit.thumb, Origin::TailCall)
                {
                    node.part_of = Some(root);
                }
                continue;
            }
            let is_tail_call = exit.kind == ExitKind::Tail && root == source;
            let belongs_to_owner = owner.is_some_and(|(entry, node)| match node.end {
                Some(end) => exit.to < end,
                None if entry == root && root != source => true,
                None => !is_tail_call && node.part_of == Some(root),
            });
            if belongs_to_owner || self.refused.contains(&exit.to) {
                self.add_side_entry(exit.to);
            } else if let Some(node) = self.add(exit.to, exit.thumb, Origin::TailCall) {
                node.part_of = (exit.kind != ExitKind::Tail).then_some(root);
            }
        }
    }

    pub(super) fn is_seam(&self, address: u64) -> bool {
        let seams = self.owner(address).map_or(&[][..], |(_, node)| &node.body.seams);
        seams.binary_search_by_key(&address, |seam| seam.address).is_ok()
    }

    /// Ends each table of guessed length where something else is referred to.
    pub(super) fn shorten_tables(&mut self) {
        let guessed = self.nodes.iter().flat_map(|(entry, node)| {
            let tables = node.body.tables.iter().filter(|(_, guessed)| *guessed);
            tables.map(move |(table, _)| (table.range.start, table.range.end, *entry))
        });
        let mut guessed: Vec<_> = guessed.collect();
        guessed.sort_unstable();
        let (Some(first), Some(end)) = (guessed.first(), guessed.iter().map(|table| table.1).max()) else {
            return;
        };
        let before = |address: Address| guessed.partition_point(|(start, ..)| *start < address);
        let bodies: Vec<_> = self.nodes.values().map(|node| &node.body).collect();
        let mut stops: Vec<_> = (bodies.par_iter())
            .flat_map_iter(|body| body.references.iter().map(|reference| reference.to))
            .filter(|to| first.0 < *to && *to < end && *to < guessed[before(*to) - 1].1)
            .collect();
        stops.sort_unstable();
        for (start, end, entry) in &guessed {
            let next = stops.get(stops.partition_point(|stop| stop <= start)).filter(|stop| *stop < end);
            if let Some(stop) = next {
                self.knowledge.table_stops.insert(stop.0);
                self.stale.push(*entry);
            }
        }
        self.spend(self.layout.code_size() / 64);
    }
}
