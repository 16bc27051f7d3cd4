//! The starts that the file or the analyst states.

use regate_image::{Address, Mode, Pointer, SymbolKind, UnwindSource};

use super::Discovery;
use crate::trace::{Knowledge, Tracer};
use crate::{Hints, Origin};

impl Discovery<'_> {
    pub(super) fn seed(&mut self, hints: &Hints, pointers: &[Pointer]) {
        let image = self.layout.image;
        for pointer in pointers.iter().filter(|pointer| self.layout.is_code(pointer.target.0)) {
            let (address, thumb) = self.layout.code_address(pointer.target.0);
            self.pointed_at.insert(address, thumb);
        }
        for pointer in &hints.functions {
            let (address, thumb) = self.layout.code_address(pointer.0);
            self.add(address, thumb || self.is_thumb(Address(address)), Origin::User);
        }
        for symbol in image.symbols() {
            let thumb = self.is_thumb(symbol.address);
            if symbol.kind == SymbolKind::Label && symbol.global {
                self.pointed_at.entry(symbol.address.0).or_insert(thumb);
            } else if symbol.kind == SymbolKind::Function
                && let Some(node) = self.add(symbol.address.0, thumb, Origin::Symbol)
                && symbol.size > 0
            {
                node.end = node.end.max(symbol.address.0.checked_add(symbol.size));
            }
        }
        for entry in image.entry_points() {
            self.add(entry.address.0, self.is_thumb(entry.address), Origin::EntryPoint);
        }
        self.seed_unwind_entries();
        self.seed_side_entries();
    }

    pub(super) fn seed_side_entries(&mut self) {
        self.knowledge.side_entries =
            self.layout.image.landing_pads().iter().map(|pad| pad.address.0).collect();
    }

    /// Assembly code may open its unwind entry before it aligns the function.
    fn skip_alignment(tracer: &mut Tracer, start: u64, end: u64) -> u64 {
        let aligned = (start | 15).saturating_add(1);
        if start.is_multiple_of(16) || tracer.alignment() > 1 || aligned - start == 1 || aligned >= end {
            return start;
        }
        let mut address = start;
        while address < aligned
            && let Some(length) = tracer.padding_at(address, aligned, false)
        {
            address += length;
        }
        if address == aligned { aligned } else { start }
    }

    fn is_thumb(&self, address: Address) -> bool {
        self.layout.image.mode_at(address) == Some(Mode::Thumb)
    }

    fn seed_unwind_entries(&mut self) {
        let image = self.layout.image;
        let is_arm = self.layout.has_thumb();
        let nothing = Knowledge::default();
        let Some(mut tracer) = Tracer::new(self.layout, &nothing) else { return };
        for entry in image.unwind().iter().filter(|entry| !self.layout.stubs.contains(entry.range.start.0)) {
            let (mut start, end) = (entry.range.start.0, entry.range.end.0);
            if entry.source == UnwindSource::EhFrame && image.symbols_at(entry.range.start).is_empty() {
                start = Self::skip_alignment(&mut tracer, start, end);
            }
            if is_arm && image.mode_at(entry.range.start).is_none() && !self.nodes.contains_key(&start) {
                // The table does not say which instruction set it is, so it is tried like a gap.
                self.pointed_at.entry(start).or_insert(start % 4 != 0);
                continue;
            }
            let parent = entry.parent.map(|parent| parent.0).filter(|parent| *parent != start);
            if let Some((before, node)) = self.nodes.range_mut(..start).next_back()
                && parent == Some(node.part_of.unwrap_or(*before))
                && node.end.is_some_and(|stated| stated >= start)
            {
                node.end = node.end.max(Some(end));
            } else if let Some(node) = self.add(start, self.is_thumb(entry.range.start), Origin::Unwind) {
                node.part_of = parent;
                if matches!(entry.source, UnwindSource::EhFrame | UnwindSource::Pdata) && start < end {
                    node.end = node.end.max(Some(end));
                }
            }
        }
    }
}
