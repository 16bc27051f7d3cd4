//! The ABI of GCC and Clang. A `type_info` is its own table pointer, a mangled name, and its bases. A table of
//! methods follows the object's offset and a pointer to its `type_info`.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{ClassName, Found, Table, method_slots, occurrences, words_holding};
use crate::Address;
use crate::builder::Builder;

const MOST_BASES: u64 = 64;
const MOST_ANCESTORS: u64 = 64;

#[derive(Clone, Copy)]
enum Bases {
    None,
    One,
    Listed,
}

/// The classes that describe classes.
const DESCRIBERS: [(&str, Bases); 3] = [
    ("N10__cxxabiv117__class_type_infoE", Bases::None),
    ("N10__cxxabiv120__si_class_type_infoE", Bases::One),
    ("N10__cxxabiv121__vmi_class_type_infoE", Bases::Listed),
];

struct Class {
    name: String,
    first_base: Option<Address>,
}

pub(super) fn read(image: &Builder, found: &mut Found) {
    let (word, describers) = (image.word as u64, describers(image));
    let infos = words_holding(image, image.word, &describers.keys().copied().collect());
    let classes = FxHashMap::from_iter(
        infos
            .iter()
            .filter_map(|info| Some((info.slot, class(image, info.slot, describers[&info.target], found)?))),
    );
    for pointer in words_holding(image, image.word, &classes.keys().copied().collect()) {
        let start = pointer.slot.offset(-(word as i64));
        if image.word_at(start) == Some(0)
            && let Some(methods) = method_slots(image, pointer.slot + word)
            && let class = &classes[&pointer.target]
            && image.allowance.spend(2 * class.name.len()).is_some()
        {
            // A base from a library ends the line, and counts.
            let line = std::iter::successors(class.first_base, |base| classes.get(base)?.first_base);
            let ancestors = line.take(MOST_ANCESTORS as usize).count() as u64;
            found.name(start, methods.end - start, format!("_ZTV{}", class.name));
            found.tables.push(Table {
                class: ClassName::new(format!("_Z{}", class.name)),
                ancestors,
                methods,
            });
        }
    }
}

fn class(image: &Builder, info: Address, bases: Bases, found: &mut Found) -> Option<Class> {
    let word = image.word as u64;
    let pointer = |offset| image.word_at(info + offset).map(Address);
    // Apple's ABI marks a name that may be defined twice in the top bit.
    let text_at = Address(pointer(word)?.0 & u64::MAX >> 1);
    let text = image.text_at(text_at)?;
    // A star marks a class of one source file.
    let name = text.trim_start_matches('*');
    if !name.starts_with(|first: char| first.is_ascii_digit() || "NSZ".contains(first)) {
        return None;
    }
    let (size, first_base) = match bases {
        Bases::None => (2 * word, None),
        Bases::One => (3 * word, pointer(2 * word)),
        Bases::Listed => {
            let count = image.read_uint(info + 2 * word + 4, 4).filter(|count| *count <= MOST_BASES)?;
            (2 * word + 8 + count * 2 * word, pointer(2 * word + 8))
        }
    };
    found.name(info, size, format!("_ZTI{name}"));
    found.name(text_at, text.len() as u64 + 1, format!("_ZTS{name}"));
    Some(Class { name: name.into(), first_base })
}

/// What the first word of a `type_info` may be.
fn describers(image: &Builder) -> FxHashMap<Address, Bases> {
    let word = image.word as u64;
    let bases_of = |name: &str| Some(DESCRIBERS.iter().find(|(known, _)| *known == name)?.1);
    let mut tables = FxHashMap::default();
    for import in image.imports() {
        // MinGW's start-up code turns the address of an import's slot into the import's.
        let places = import.address.iter().chain(&import.slots);
        let bases = import.name.strip_prefix("_ZTV").and_then(bases_of);
        tables.extend(places.filter_map(|place| Some((*place + 2 * word, bases?))));
    }
    if !tables.is_empty() {
        return tables;
    }
    // Linked in, they are found from their names: to the `type_info` that holds each, and on to the table.
    let mut holders = FxHashMap::from_iter(occurrences(image, b"N10__cxxabiv1").filter_map(|at| {
        let is_here = |(name, _): &&(&str, _)| image.bytes_at(at).starts_with(name.as_bytes());
        Some((at, DESCRIBERS.iter().find(is_here)?.1))
    }));
    for step in [-(word as i64), word as i64] {
        let pointers = words_holding(image, image.word, &FxHashSet::from_iter(holders.keys().copied()));
        holders =
            pointers.iter().map(|pointer| (pointer.slot.offset(step), holders[&pointer.target])).collect();
    }
    holders.retain(|methods, _| image.word_at(methods.offset(-2 * word as i64)) == Some(0));
    holders
}
