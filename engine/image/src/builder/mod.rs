//! What the loaders share: they map memory first, then fill the tables, and `finish` puts all in order.

mod allowance;
mod finish;
mod layout;
mod records;

use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

pub(crate) use allowance::{Allowance, until_nul};
pub(crate) use layout::Mapping;
pub(crate) use records::{clip, endian_of, leading, records};

use crate::memory::{Contents, position_of};
use crate::{
    Address, EntryKind, EntryPoint, Format, Image, Import, Kind, Mode, Pointer, Symbol, SymbolKind,
    SymbolSource, Target,
};

/// Far enough apart that an imported C++ vtable plus its usual offset is not the next import.
const EXTERN_STRIDE: u64 = 32;
const MOST_PROBLEMS: usize = 16;

/// An image under construction. Its tables are unsorted until [`finish`](Self::finish).
pub(crate) struct Builder {
    image: Image,
    pub allowance: Allowance,
    /// The size of a pointer in the file, which ILP32 ABIs make smaller than the processor's.
    pub word: usize,
    /// The extern addresses given out so far.
    externs: Range<Address>,
}

impl Deref for Builder {
    type Target = Image;

    fn deref(&self) -> &Image {
        &self.image
    }
}

impl DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Image {
        &mut self.image
    }
}

impl Builder {
    pub fn new(file: &Arc<Vec<u8>>, format: Format, target: Target, kind: Kind) -> Self {
        let image = Image {
            target,
            format,
            kind,
            base: Address(0),
            entry: None,
            file: file.clone(),
            slice: 0..file.len(),
            code_endian: target.endian,
            segments: Vec::new(),
            sections: Vec::new(),
            mapped_sections: 0,
            code_ranges: Vec::new(),
            constant_ranges: Vec::new(),
            symbols: Vec::new(),
            roles: Vec::new(),
            imports: Vec::new(),
            import_index: Vec::new(),
            exports: Vec::new(),
            libraries: Vec::new(),
            pointers: Vec::new(),
            unwind: Vec::new(),
            landing_pads: Vec::new(),
            entry_points: Vec::new(),
            modes: Vec::new(),
            global_pointer: None,
            stub_slots: Vec::new(),
            pdb_name: None,
            notice: None,
            problems: Vec::new(),
        };
        let allowance = Allowance::for_input(file.len());
        Self { image, allowance, word: target.pointer_size(), externs: Address(0)..Address(0) }
    }

    pub fn problem(&mut self, text: impl Into<String>) {
        let text = text.into();
        if self.problems.len() < MOST_PROBLEMS && !self.problems.contains(&text) {
            self.problems.push(text);
        }
    }

    /// Records that a table could not be read to its end.
    pub fn damaged(&mut self, what: &str) {
        self.problem(format!("The {what} cannot be read in full."));
    }

    /// Records that an object has relocations of a type that the loader does not know.
    pub fn unapplied(&mut self, kind: u32) {
        self.problem(format!("Relocations of type {kind} are not applied."));
    }

    /// Runs the reader of one table, which gives `None` where it finds damage.
    pub fn read_table(&mut self, what: &str, read: impl FnOnce(&mut Self) -> Option<()>) {
        if read(self).is_none() {
            self.damaged(what);
        }
    }

    pub fn word_at(&self, address: Address) -> Option<u64> {
        self.read_uint(address, self.word)
    }

    pub fn text_at(&self, address: Address) -> Option<String> {
        self.allowance.text(self.bytes_at(address))
    }

    /// Changes initialised bytes; `None` if there are none at `address`.
    pub fn write(&mut self, address: Address, size: usize, value: u64) -> Option<()> {
        let mut buffer = [0; 8];
        let new = &mut buffer[..size];
        self.target.endian.write(new, value);
        let index = position_of(&self.segments, address, |segment| &segment.range)?;
        let segment = &mut self.segments[index];
        let start = usize::try_from(address - segment.range.start).ok()?;
        if segment.bytes().get(start..)?.get(..size)? == new {
            return Some(());
        }
        if matches!(segment.contents, Contents::Shared(..)) {
            segment.contents = Contents::Owned(segment.bytes().to_vec());
        }
        if let Contents::Owned(bytes) = &mut segment.contents {
            bytes[start..start + size].copy_from_slice(new);
        }
        Some(())
    }

    /// Stores an address in a slot; `None` if the slot is not mapped, or the allowance is spent.
    pub fn relocate(&mut self, slot: Address, target: Address) -> Option<()> {
        self.allowance.spend(size_of::<Pointer>())?;
        let target = Address(target.0 & (u64::MAX >> (64 - 8 * self.word)));
        if self.write(slot, self.word, target.0).is_none() {
            self.segment_at(slot)?;
        }
        self.pointers.push(Pointer { slot, target });
        Some(())
    }

    /// Records that a slot already holds an address.
    pub fn rebase(&mut self, slot: Address) -> Option<()> {
        self.relocate(slot, Address(self.word_at(slot)?))
    }

    /// Where a code pointer leads. On ARM its lowest bit is recorded as the mode there.
    pub fn code_pointer(&mut self, pointer: Address) -> Address {
        let (address, thumb) = self.target.code_address(pointer);
        if self.target.arch == crate::Arch::Arm {
            self.modes.push((address, if thumb { Mode::Thumb } else { Mode::Code }));
        }
        address
    }

    pub fn add_entry_point(&mut self, pointer: Address, kind: EntryKind) {
        if pointer.0 != 0 && self.is_code(pointer) {
            let address = self.code_pointer(pointer);
            self.entry_points.push(EntryPoint { address, kind });
        }
    }

    /// Makes an entry point of each pointer in `table`.
    pub fn add_entry_table(&mut self, table: Range<Address>, kind: EntryKind) {
        let (endian, bytes) = (self.target.endian, self.bytes_in(table));
        if self.allowance.spend(4 * bytes.len()).is_some() {
            let pointers: Vec<_> = bytes.chunks_exact(self.word).map(|word| endian.read(word)).collect();
            pointers.into_iter().for_each(|pointer| self.add_entry_point(Address(pointer), kind));
        }
    }

    pub fn set_entry(&mut self, pointer: Address) {
        let address = self.code_pointer(pointer);
        self.entry = Some(address);
        if self.is_code(address) {
            self.entry_points.push(EntryPoint { address, kind: EntryKind::Entry });
        } else {
            self.problem(format!("The entry point {address} is not in the file's code."));
        }
    }

    /// Adds a symbol whose kind only its place tells: a function in code, and data elsewhere.
    pub fn add_name(
        &mut self,
        address: Address,
        size: u64,
        name: String,
        source: SymbolSource,
        global: bool,
    ) {
        let kind = if self.is_code(address) { SymbolKind::Function } else { SymbolKind::Data };
        self.symbols.push(Symbol { address, size, name, kind, source, global });
    }

    /// Adds an import with an address of its own in the extern segment, and gives its index.
    pub fn add_extern(&mut self, import: Import) -> usize {
        let address = self.externs.end;
        self.externs.end += EXTERN_STRIDE;
        self.symbols.push(Symbol {
            address,
            size: 0,
            name: import.name.clone(),
            kind: SymbolKind::Extern,
            source: SymbolSource::Loader,
            global: true,
        });
        self.imports.push(Import { address: Some(address), ..import });
        self.imports.len() - 1
    }

    /// Points a slot at an import, as the dynamic linker would.
    pub fn bind(&mut self, slot: Address, import: usize, addend: i64) -> Option<()> {
        self.relocate(slot, self.imports[import].address?.offset(addend))?;
        if addend == 0 {
            self.imports[import].slots.push(slot);
        }
        Some(())
    }
}
