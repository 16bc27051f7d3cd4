//! From a name to its addresses.

use std::sync::OnceLock;

use rayon::prelude::*;
use regate_image::{Address, Image, Symbol, SymbolKind, demangle, demangle_short};
use regate_kit::{Result, text};

use crate::{AddressSpace, Program, spelled_address};

/// Where other tools put a program that has no fixed address.
const FOREIGN_BASES: [(u64, &str); 4] =
    [(0x10_0000, "Ghidra's GUI"), (0x40_0000, "angr"), (0x5555_5555_4000, "gdb"), (0x5655_5000, "gdb")];

/// Each part is built when first needed.
#[derive(Default)]
pub(crate) struct NameIndex {
    /// For each symbol; `None` if it is not mangled.
    short: OnceLock<Vec<Option<Box<str>>>>,
    /// Indexes of symbols, sorted by their names.
    by_name: OnceLock<Vec<u32>>,
    by_short_name: OnceLock<Vec<u32>>,
}

impl NameIndex {
    pub fn short_names(&self, program: &Program) -> &[Option<Box<str>>] {
        let demangled = |symbol: &Symbol| demangle_short(&symbol.name).map(Box::from);
        self.short.get_or_init(|| {
            program.in_parallel(|| program.image().symbols().par_iter().map(demangled).collect())
        })
    }

    pub fn known_short_name<'a>(&'a self, image: &Image, symbol: &'a Symbol) -> Option<&'a str> {
        let short = self.short.get()?.get(image.symbols().element_offset(symbol)?)?;
        Some(short.as_deref().unwrap_or(&symbol.name))
    }
}

/// The items whose key is `wanted`, by an index that is sorted on first use.
fn equal_range<'a, 'k>(
    index: &'a OnceLock<Vec<u32>>,
    length: usize,
    key: impl Fn(usize) -> &'k str,
    wanted: &str,
) -> impl Iterator<Item = usize> + 'a {
    let sorted = index.get_or_init(|| {
        let mut sorted = Vec::from_iter(0..length as u32);
        sorted.sort_unstable_by_key(|item| key(*item as usize));
        sorted
    });
    let rest = &sorted[sorted.partition_point(|item| key(*item as usize) < wanted)..];
    rest[..rest.partition_point(|item| key(*item as usize) == wanted)].iter().map(|item| *item as usize)
}

impl Program {
    fn defined(&self, indexes: impl Iterator<Item = usize>) -> Vec<Address> {
        let symbols = indexes.map(|index| &self.image().symbols()[index]);
        symbols.filter(|symbol| symbol.kind != SymbolKind::Extern).map(|symbol| symbol.address).collect()
    }

    /// Where the file itself defines exactly this name.
    pub fn symbols_named(&self, name: &str) -> Vec<Address> {
        let symbols = self.image().symbols();
        self.defined(equal_range(&self.loaded.names.by_name, symbols.len(), |at| &symbols[at].name, name))
    }

    /// `Circle::scale`, `shapes::Circle::scale` or `shapes::Circle::scale(double)`.
    fn symbols_demangled_as(&self, name: &str) -> Vec<Address> {
        let names = &self.loaded.names;
        let short = names.short_names(self);
        let key = |at: usize| short[at].as_deref().unwrap_or_default();
        let exact = self.defined(equal_range(&names.by_short_name, short.len(), key, name));
        if !exact.is_empty() {
            return exact;
        }
        if !name.contains('(') {
            let ends_so = |at: &usize| key(*at).strip_suffix(name).is_some_and(|scope| scope.ends_with("::"));
            return self.defined((0..short.len()).filter(ends_so));
        }
        let squeezed = |text: &str| text.replace(' ', "");
        let has_signature = |at: &usize| {
            let full = || demangle(&self.image().symbols()[*at].name).map(|names| squeezed(&names.full));
            !key(*at).is_empty()
                && name.contains(key(*at))
                && full().is_some_and(|full| full.contains(&squeezed(name)))
        };
        self.defined((0..short.len()).filter(has_signature))
    }

    /// An import's thunk if it has one and `slot` is not asked for, else its slot.
    fn import_named(&self, name: &str, slot: bool) -> Option<Address> {
        let mut imports = self.image().imports().iter();
        let is_named =
            |mangled: &str| demangle(mangled).is_some_and(|names| names.short == name || names.full == name);
        let import = (imports.clone().find(|import| import.name == name))
            .or_else(|| imports.find(|import| is_named(&import.name)))?;
        import.slots.first().copied().filter(|_| slot).or_else(|| self.import_address(import))
    }

    fn inferred(&self, name: &str) -> Option<Address> {
        match name {
            "entry" | "entry0" | "_start" | "start" => self.image().entry,
            "main" => self.analysis().main().map(|main| main.entry),
            _ if ["::virtual_0x", "::vtable", "tls_callback_"].iter().any(|mark| name.contains(mark)) => {
                let mut roles = self.image().roles().iter();
                roles.find(|(_, role)| role.to_string() == name).map(|(address, _)| *address)
            }
            _ => self.analysis().functions().iter().find_map(|function| {
                let is_thunk = || {
                    name.starts_with("j_") && function.thunk.is_some() && self.function_name(function) == name
                };
                (function.name.as_deref() == Some(name) || is_thunk()).then_some(function.entry)
            }),
        }
    }
}

impl AddressSpace for Program {
    fn is_mapped(&self, address: Address) -> bool {
        self.image().is_mapped(address)
    }

    fn named(&self, name: &str) -> Result<Vec<Address>> {
        let single = |found: Option<Address>| Vec::from_iter(found);
        let slot = name.strip_suffix("@got").or(name.strip_prefix("__imp_")).or(name.strip_prefix("reloc."));
        let section = || self.image().section_named(name).filter(|section| !section.range.is_empty());
        let sources: [&dyn Fn() -> Vec<Address>; 2] =
            [&|| single(self.notes().address_of(name)), &|| self.symbols_named(name)];
        let slower: [&dyn Fn() -> Vec<Address>; 4] = [
            &|| single(self.import_named(slot.or(name.strip_suffix("@plt")).unwrap_or(name), slot.is_some())),
            &|| single(section().map(|section| section.range.start)),
            &|| single(self.inferred(name)),
            &|| self.symbols_demangled_as(name),
        ];
        // A name that spells an address, such as `sub_401000`, is not worth a search.
        let slower = slower.iter().filter(|_| spelled_address(name).is_none());
        Ok(sources
            .iter()
            .chain(slower)
            .map(|source| source())
            .find(|found| !found.is_empty())
            .unwrap_or_default())
    }

    fn describe(&self, address: Address) -> String {
        let full = self.image().symbols_at(address).first().and_then(|symbol| demangle(&symbol.name));
        let name = full.map(|names| names.full).or_else(|| self.label(address)).unwrap_or_default();
        format!("{address} {}", text::one_line(&text::shorten(&name, 200))).trim_end().to_owned()
    }

    fn hint_for_name(&self, name: &str) -> String {
        let (image, short) = (self.image(), self.loaded.names.short_names(self));
        let symbols =
            image.symbols().iter().zip(short).map(|(symbol, short)| short.as_deref().unwrap_or(&symbol.name));
        let imports = image.imports().iter().map(|import| import.name.as_str());
        text::did_you_mean(name, self.notes().names().map(|(_, name)| name).chain(symbols).chain(imports))
    }

    fn hint_for_address(&self, address: Address) -> String {
        let image = self.image();
        let bases = FOREIGN_BASES.iter().filter(|_| image.base.0 == 0);
        let mut moved = bases.filter_map(|(base, tool)| Some((Address(address.0.checked_sub(*base)?), tool)));
        if let Some((own, tool)) = moved.find(|(own, _)| image.is_mapped(*own)) {
            return format!(
                " If it comes from {tool}, which moves the program, the file's own address is {own}."
            );
        }
        if image.is_mapped(image.base + address.0) {
            return format!(
                " If it is relative to the image base, the address is {}.",
                image.base + address.0
            );
        }
        let end = image.segments().last().map_or(image.base, |last| last.range.end);
        format!(" The file maps {}-{end}; native__sections has the details.", image.base)
    }
}
