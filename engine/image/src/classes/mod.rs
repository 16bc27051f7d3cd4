//! C++ classes, from the type information that stripping leaves in place.

mod itanium;
mod msvc;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;

use crate::builder::Builder;
use crate::{Address, Format, Image, Pointer, Role, SectionKind, Symbol, SymbolKind, SymbolSource};

/// No class that people write has more.
const MOST_METHODS: u64 = 2048;
/// An abstract class has nulls in place of its two destructors.
const MOST_NULLS: usize = 2;

/// It shows as `shapes::Circle`, and is demangled when it first does.
#[derive(Debug)]
pub struct ClassName {
    mangled: String,
    readable: OnceLock<String>,
}

impl ClassName {
    fn new(mangled: String) -> Arc<Self> {
        Arc::new(Self { mangled, readable: OnceLock::new() })
    }
}

impl fmt::Display for ClassName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self
            .readable
            .get_or_init(|| crate::demangle_short(&self.mangled).unwrap_or(self.mangled.clone()));
        f.write_str(name.split_once("::`vftable'").map_or(name, |(class, _)| class))
    }
}

/// A table of virtual methods, for objects seen from their start.
struct Table {
    class: Arc<ClassName>,
    ancestors: u64,
    methods: Range<Address>,
}

#[derive(Default)]
struct Found {
    symbols: Vec<Symbol>,
    tables: Vec<Table>,
}

impl Found {
    fn name(&mut self, address: Address, size: u64, name: String) {
        let (kind, source) = (SymbolKind::Data, SymbolSource::Rtti);
        self.symbols.push(Symbol { address, size, name, kind, source, global: false });
    }
}

/// Adds symbols for the classes' tables, and a role for each virtual method. Needs the other tables in order.
pub(crate) fn read(image: &mut Builder) {
    let mut found = Found::default();
    itanium::read(image, &mut found);
    if image.format == Format::Pe {
        msvc::read(image, &mut found);
    }
    let is_named = |symbol: &Symbol| {
        let before = image.symbols.partition_point(|other| other.address <= symbol.address);
        let last = image.symbols[..before].last().map_or(&[][..], |last| image.symbols_at(last.address));
        last.iter().any(|other| symbol.address - other.address < other.size.max(1))
    };
    found.symbols.retain(|symbol| !is_named(symbol));
    if !found.symbols.is_empty() {
        image.symbols.append(&mut found.symbols);
        image.symbols.sort_by_key(|symbol| symbol.address);
    }
    let methods = methods(image, &found.tables);
    image.roles.extend(methods);
    image.roles.extend(
        found.tables.into_iter().map(|table| (table.methods.start, Role::Vtable { class: table.class })),
    );
}

/// An inherited method is in many tables, and belongs to the class with the fewest ancestors. Where that is not one
/// slot of one class, the linker has folded equal functions.
fn methods(image: &Image, tables: &[Table]) -> Vec<(Address, Role)> {
    let mut uses = Vec::new();
    for (index, table) in tables.iter().enumerate() {
        for offset in (0..table.methods.end - table.methods.start).step_by(image.target.pointer_size()) {
            let pointer = image.read_pointer(table.methods.start + offset).unwrap_or_default();
            let address = image.target.code_address(pointer).0;
            if pointer.0 != 0 && image.is_code(address) && image.symbols_at(address).is_empty() {
                uses.push((address, table.ancestors, index, offset));
            }
        }
    }
    uses.sort_unstable();
    let owners = uses.chunk_by(|a, b| a.0 == b.0).filter_map(|uses| {
        let (address, ancestors, index, offset) = uses[0];
        let class = &tables[index].class;
        // A class with virtual bases has several tables.
        let is_heir =
            |other: &(_, _, usize, _)| other.1 > ancestors || tables[other.2].class.mangled == class.mangled;
        let is_inherited = uses[1..].iter().all(|other| other.3 == offset && is_heir(other));
        is_inherited.then(|| (address, Role::Method { class: class.clone(), offset }))
    });
    owners.collect()
}

/// The slots from `start` on that hold methods; `None` if none does.
fn method_slots(image: &Builder, start: Address) -> Option<Range<Address>> {
    let (word, mut end, mut nulls) = (image.word as u64, start, 0);
    for slot in (0..MOST_METHODS).map(|index| start + index * word) {
        image.allowance.spend(image.word)?;
        match image.word_at(slot).map(Address) {
            Some(Address(0)) if nulls < MOST_NULLS => nulls += 1,
            Some(to @ Address(1..)) if image.is_code(to) || image.import_at(to).is_some() => {
                end = slot + word
            }
            _ => break,
        }
    }
    (end > start).then_some(start..end)
}

/// The program's own initialised data. Where a file lists no sections, it may lie among the code.
fn data(image: &Image) -> impl Iterator<Item = (Address, &[u8])> {
    let is_data = |kind| matches!(kind, SectionKind::Data | SectionKind::ReadOnlyData);
    let sections = image.sections().iter().filter(move |section| is_data(section.kind));
    sections.map(|section| (section.range.start, image.bytes_in(section.range.clone())))
}

fn occurrences<'a>(image: &'a Image, text: &'a [u8]) -> impl Iterator<Item = Address> {
    data(image).flat_map(move |(start, bytes)| {
        memchr::memmem::find_iter(bytes, text).map(move |at| start + at as u64)
    })
}

/// The aligned words of `size` bytes that hold one of `values`, by address.
fn words_holding(image: &Image, size: usize, values: &FxHashSet<Address>) -> Vec<Pointer> {
    let (Some(lowest), Some(highest)) = (values.iter().min(), values.iter().max()) else { return Vec::new() };
    let is_wanted =
        |word: &Pointer| (lowest..=highest).contains(&&word.target) && values.contains(&word.target);
    if size == image.target.pointer_size() && image.format == Format::Elf && image.base.0 == 0 {
        return image.pointers().iter().copied().filter(is_wanted).collect();
    }
    let words = data(image).flat_map(|(start, bytes)| {
        let words = bytes.chunks_exact(size).zip((0..).step_by(size));
        words.map(move |(word, at)| Pointer {
            slot: start + at,
            target: Address(image.target.endian.read(word)),
        })
    });
    words.filter(is_wanted).collect()
}
