//! The order of the analyses: code, then pointers, then the strings that both lead to.

use rayon::prelude::*;
use regate_image::{Address, Image, Pointer};

use crate::discover::discover;
use crate::layout::{Layout, RangeSet};
use crate::references::References;
use crate::sorted::Sorted;
use crate::{Analysis, Hints, Reference, ReferenceKind, Thunk, pointers, strings};

/// Analyses a whole image. For a processor that has no decoder it finds strings and pointers only.
pub fn analyze(image: &Image, hints: &Hints) -> Analysis {
    // Many short parallel steps follow, and each would wake the pool anew if asked from outside it.
    rayon::scope(|_| analyze_in_pool(image, hints))
}

fn analyze_in_pool(image: &Image, hints: &Hints) -> Analysis {
    let layout = Layout::new(image, hints);
    let mut pointers = pointers::guess(&layout);
    pointers.extend(image.pointers());
    let code = discover(&layout, hints, &pointers).unwrap_or_default();

    let functions = code.functions.iter();
    let mut owners: Vec<_> = (functions.clone().zip(0..))
        .flat_map(|(function, index)| function.ranges.iter().map(move |range| (range.clone(), index)))
        .collect();
    owners.sort_by_key(|(range, _)| range.start);
    let mut import_thunks: Vec<_> = functions
        .filter_map(|function| match function.thunk? {
            Thunk::Import(slot) => Some((slot, function.entry)),
            Thunk::Function(_) => None,
        })
        .collect();
    import_thunks.sort_unstable();
    let mut analysis = Analysis {
        functions: Sorted::new(code.functions),
        owners: Sorted::new(owners),
        import_thunks,
        dead_ends: code.dead_ends,
        main: code.main,
        partial: code.partial,
        ..Analysis::default()
    };

    let mut references = code.references;
    settle_code_addresses(&analysis, &layout, &mut references);
    references
        .par_extend(pointers.par_iter().filter_map(|pointer| pointer_reference(&analysis, image, pointer)));
    let instructions = RangeSet::new(analysis.owners.iter().map(|(range, _)| range.clone()).collect());
    analysis.strings = Sorted::new(strings::find(image, &instructions, &references));
    // Text such as "abc" with its terminator can read as an address.
    references.retain(|found| {
        found.kind != ReferenceKind::Pointer
            || analysis.string_containing(found.from).is_none_or(|text| text.length < 8)
            || image.pointer_at(found.from).is_some()
    });
    analysis.references = References::new(references);
    analysis
}

/// Strips the Thumb bit from pointers to functions, and drops numbers that fall within code by chance.
fn settle_code_addresses(analysis: &Analysis, layout: &Layout, references: &mut Vec<Reference>) {
    references.retain_mut(|found| {
        if found.kind != ReferenceKind::Address || !layout.image.is_code(found.to) {
            return true;
        }
        found.to = without_thumb_bit(analysis, layout.image, found.to);
        let Some(owner) = analysis.function_executing(found.to) else { return true };
        !layout.absolute || owner.entry == found.to || owner.contains(found.from)
    });
}

fn without_thumb_bit(analysis: &Analysis, image: &Image, pointer: Address) -> Address {
    match image.target.code_address(pointer) {
        (address, true) if analysis.function_executing(address).is_some() => address,
        _ => pointer,
    }
}

fn pointer_reference(analysis: &Analysis, image: &Image, pointer: &Pointer) -> Option<Reference> {
    let is_in_instruction =
        image.is_code(pointer.slot) && analysis.function_executing(pointer.slot).is_some();
    let is_import_slot = image.import_at(pointer.slot).is_some()
        && image
            .section_at(pointer.slot)
            .is_none_or(|section| section.kind == regate_image::SectionKind::Got);
    if is_in_instruction || is_import_slot {
        return None;
    }
    let to = without_thumb_bit(analysis, image, pointer.target);
    if image.is_code(to)
        && let Some(owner) = analysis.function_executing(to).filter(|owner| owner.entry != to)
        && image.pointer_at(pointer.slot).is_none()
        && !owner.jump_tables.iter().take(256).any(|table| table.range.contains(&pointer.slot))
    {
        return None;
    }
    Some(Reference { from: pointer.slot, to, kind: ReferenceKind::Pointer })
}
