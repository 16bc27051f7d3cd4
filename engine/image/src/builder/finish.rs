//! Establishes the order that [`Image`] promises of its tables.

use std::cmp::Reverse;
use std::mem::take;

use super::Builder;
use crate::{Image, Symbol, SymbolKind, UnwindSource, classes};

impl Builder {
    pub fn finish(mut self) -> Image {
        self.map_externs();
        order_symbols(&mut self.image);
        order_unwind(&mut self.image);
        order_addresses(&mut self.image);
        classes::read(&mut self);
        order_roles(&mut self.image);
        if self.allowance.is_spent() {
            self.problems
                .push("The tables describe far more than the file can hold; the rest is left out.".into());
        }
        self.image
    }
}

fn order_addresses(image: &mut Image) {
    // Linkers write relocations in a few sorted runs, which a stable sort merges in linear time.
    image.pointers.sort_by_key(|pointer| pointer.slot);
    image.pointers.dedup_by(|later, kept| {
        let same = later.slot == kept.slot;
        if same {
            *kept = *later;
        }
        same
    });
    image.pointers.shrink_to_fit();

    for (index, import) in image.imports.iter_mut().enumerate() {
        import.slots.sort_unstable();
        import.slots.dedup();
        image.import_index.extend(import.slots.iter().chain(&import.address).map(|at| (*at, index)));
    }
    image.import_index.sort_unstable();
    image.import_index.dedup_by_key(|(address, _)| *address);

    image.stub_slots.sort_unstable();
    image.entry_points.sort_unstable();
    image.entry_points.dedup();
    image.modes.sort_unstable_by_key(|(address, mode)| (*address, Reverse(*mode)));
    image.modes.dedup_by_key(|(address, _)| *address);
}

fn order_roles(image: &mut Image) {
    image.roles.sort_by_key(|(address, _)| *address);
    image.roles.dedup_by_key(|(address, _)| *address);
}

fn order_symbols(image: &mut Image) {
    let mut symbols = take(&mut image.symbols);
    symbols.sort_unstable_by(|a, b| {
        a.address.cmp(&b.address).then_with(|| (&a.name, a.source).cmp(&(&b.name, b.source)))
    });
    symbols.dedup_by(|other, kept| {
        let same = other.address == kept.address && other.name == kept.name;
        if same {
            kept.size = if kept.size == 0 { other.size } else { kept.size };
            kept.kind = kept.kind.min(other.kind);
            kept.global |= other.global;
        }
        same
    });
    for aliases in symbols.chunk_by_mut(|a, b| a.address == b.address).filter(|aliases| aliases.len() > 1) {
        aliases.sort_by_key(preference);
    }
    symbols.shrink_to_fit();
    image.symbols = symbols;
}

/// Of a function's aliases, people know `malloc` rather than `__libc_malloc`.
fn preference(symbol: &Symbol) -> (SymbolKind, impl Ord + use<>) {
    let underscores = symbol.name.bytes().take_while(|byte| *byte == b'_').count();
    (symbol.kind, (symbol.source, underscores, !symbol.global, symbol.name.len()))
}

fn order_unwind(image: &mut Image) {
    let mut entries = take(&mut image.unwind);
    entries.retain(|entry| image.is_code(entry.range.start));
    // An exact range is better than one that only runs to the next entry.
    let rank = |source| match source {
        UnwindSource::EhFrame | UnwindSource::Pdata => 0,
        UnwindSource::FunctionStarts => 1,
        UnwindSource::ArmExidx | UnwindSource::CompactUnwind => 2,
    };
    entries.sort_by_key(|entry| (entry.range.start, rank(entry.source)));
    entries.dedup_by_key(|entry| entry.range.start);
    entries.shrink_to_fit();
    image.unwind = entries;

    let mut pads = take(&mut image.landing_pads);
    pads.sort_unstable();
    pads.dedup();
    pads.retain(|pad| image.is_code(pad.address));
    image.landing_pads = pads;
}
