//! What to call an address. The notebook comes first, then the file, then the analysis.

use std::borrow::Cow;

use regate_analysis::{Function, Thunk};
use regate_image::{Address, Format, Symbol, SymbolKind, demangle_short};
use regate_kit::text;
use regate_notebook::{Entry, Key, Kind};

use crate::Program;

/// Templates and Rust generics make names of thousands of characters.
const LONGEST_LABEL: usize = 160;
/// How far back to look for the variable that an address lies in, past labels within it.
const NEAREST_SYMBOLS: usize = 8;

fn readable(name: &str) -> Cow<'_, str> {
    demangle_short(name).map_or(name.into(), Cow::Owned)
}

impl Program {
    /// The name of exactly this address, demangled and whole. It may hold any character.
    pub fn name(&self, address: Address) -> Option<Cow<'_, str>> {
        self.notes().name(address).map(Cow::from).or_else(|| self.original_name(address))
    }

    /// The name that it would have with no notebook name of its own.
    pub fn original_name(&self, address: Address) -> Option<Cow<'_, str>> {
        let image = self.image();
        if let Some(import) = image.import_at(address) {
            // A copy of a library's variable, or one of the program's that starts as a pointer to an import.
            let mut symbols = image.symbols_at(address).iter().filter(|_| import.address.is_some());
            if let Some(variable) = symbols.find(|symbol| symbol.kind == SymbolKind::Data) {
                return Some(self.symbol_name(variable));
            }
            let name = readable(&import.name);
            let is_got_slot = image.format != Format::Pe && import.address != Some(address);
            return Some(if is_got_slot { format!("{name}@got").into() } else { name });
        }
        if let Some(symbol) = image.symbols_at(address).first() {
            return Some(self.symbol_name(symbol));
        }
        if let Some(role) = image.role_at(address) {
            return Some(role.to_string().into());
        }
        let function = image.is_code(address).then(|| self.analysis().function_at(address))??;
        Some(match (&function.name, function.thunk) {
            (Some(name), _) => readable(name),

            (None, Some(Thunk::Function(target))) if let Some(name) = self.given_name(target) => {
                format!("j_{name}").into()
            }
            _ => format!("sub_{address:x}").into(),
        })
    }

    /// A name from the notebook or the file; none that we made up.
    pub fn given_name(&self, address: Address) -> Option<Cow<'_, str>> {
        let from_file = || self.image().symbols_at(address).first().map(|symbol| self.symbol_name(symbol));
        self.notes().name(address).map(Cow::from).or_else(from_file)
    }

    pub fn function_name(&self, function: &Function) -> Cow<'_, str> {
        self.name(function.entry).unwrap_or_else(|| format!("sub_{:x}", function.entry).into())
    }

    /// Demangled, without parameters.
    pub fn symbol_name<'a>(&'a self, symbol: &'a Symbol) -> Cow<'a, str> {
        match self.loaded.names.known_short_name(self.image(), symbol) {
            Some(name) => name.into(),
            None => readable(&symbol.name),
        }
    }

    /// Demangles every symbol once, on all cores. Call it before naming most of a program's symbols.
    pub fn prepare_names(&self) {
        self.loaded.names.short_names(self);
    }

    /// `main`, `main+0x1c` or `table+0x8`, short and on one line; `None` where nothing has a name.
    pub fn label(&self, address: Address) -> Option<String> {
        let (start, name) = match self.name(address) {
            Some(name) => (address, name),
            None => self.owner(address).and_then(|start| Some((start, self.name(start)?)))?,
        };
        let name = text::shorten(&name, LONGEST_LABEL);
        let name = text::one_line(&name);
        Some(match address.0.checked_sub(start.0) {
            Some(0) => name.into_owned(),
            Some(offset) => format!("{name}+{offset:#x}"),
            None => format!("{name}-{:#x}", start - address),
        })
    }

    /// The label, or else the address.
    pub fn place(&self, address: Address) -> String {
        self.label(address).unwrap_or_else(|| address.to_string())
    }

    /// The start of the function or variable that holds `address`.
    fn owner(&self, address: Address) -> Option<Address> {
        let image = self.image();
        let function = image.is_code(address).then(|| self.analysis().function_containing(address)).flatten();
        let declared = || match *self.notes().within(Kind::Data, Address(0)..address).next_back()? {
            Entry::Data { address: start, size, .. } => (address - start < size).then_some(start),
            _ => None,
        };
        let symbol = || {
            let before =
                &image.symbols()[..image.symbols().partition_point(|symbol| symbol.address <= address)];
            let mut nearest = before.iter().rev().take(NEAREST_SYMBOLS);
            nearest.find(|symbol| address - symbol.address < symbol.size).map(|symbol| symbol.address)
        };
        function.map(|function| function.entry).or_else(declared).or_else(symbol)
    }

    /// The string that starts at `address`, or is the tail of one from there.
    pub fn string(&self, address: Address) -> Option<Cow<'_, str>> {
        let string = self.analysis().string_at(address)?;
        let entry = self.notes().get(&Key::at(Kind::Data, address));
        (!matches!(entry, Some(Entry::Data { ctype: None, .. }))).then(|| string.text(self.image()))
    }
}
