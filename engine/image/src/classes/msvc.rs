//! Microsoft's ABI. A table of methods follows a pointer to a locator, which leads to a descriptor with the class's
//! name and to a list of its bases. On 64 bits a locator's links are relative to the image's base.

use rustc_hash::FxHashMap;

use super::{ClassName, Found, Table, method_slots, occurrences, words_holding};
use crate::Address;
use crate::builder::Builder;

/// Where a locator has the offset of its part of the object, its descriptor, and its list of bases.
const OFFSET: u64 = 4;
const DESCRIPTOR: u64 = 12;
const HIERARCHY: u64 = 16;
/// Where that list has its length.
const BASE_COUNT: u64 = 8;

pub(super) fn read(image: &Builder, found: &mut Found) {
    let word = image.word as u64;
    let (signature, origin) = if word == 8 { (1, image.base) } else { (0, Address(0)) };
    let names = FxHashMap::from_iter(occurrences(image, b".?A").filter_map(|at| {
        let text = image.text_at(at).filter(|text| text.ends_with("@@") && text.is_ascii())?;
        Some((Address(at.offset(-2 * word as i64) - origin), text))
    }));
    let links = words_holding(image, 4, &names.keys().copied().collect());
    let locators = FxHashMap::from_iter(links.iter().filter_map(|link| {
        let locator = link.slot.offset(-(DESCRIPTOR as i64));
        let is_for_start =
            image.read_uint(locator, 4)? == signature && image.read_uint(locator + OFFSET, 4)? == 0;
        is_for_start.then_some((locator, link.target))
    }));
    for pointer in words_holding(image, image.word, &locators.keys().copied().collect()) {
        let (locator, descriptor) = (pointer.target, locators[&pointer.target]);
        let text = &names[&descriptor];
        if let Some(methods) = method_slots(image, pointer.slot + word)
            && let Some(hierarchy) = image.read_uint(locator + HIERARCHY, 4)
            && let Some(ancestors) = image.read_uint(origin + hierarchy + BASE_COUNT, 4)
            && image.allowance.spend(3 * text.len()).is_some()
        {
            // After `.?A`, a letter tells a class from a struct.
            let table = format!("??_7{}6B@", &text[4..]);
            found.name(
                origin + descriptor.0,
                2 * word + text.len() as u64 + 1,
                format!("??_R0{}@8", &text[1..]),
            );
            found.name(methods.start, methods.end - methods.start, table.clone());
            found.tables.push(Table { class: ClassName::new(table), ancestors, methods });
        }
    }
}
