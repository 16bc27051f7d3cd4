//! The result of analysing an image, and the questions it answers.

use std::ops::Range;

use regate_image::{Address, Image, Import};

use crate::references::References;
use crate::sorted::{Placed, Sorted};
use crate::{Block, Encoding, Function, Reference, StringLiteral, Thunk};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Analysis {
    pub(crate) functions: Sorted<Function>,
    pub(crate) owners: Sorted<Owner>,
    /// Each import slot or extern address that a thunk leads to, with the thunk. Sorted.
    pub(crate) import_thunks: Vec<(Address, Address)>,
    pub(crate) references: References,
    /// The calls that do not return, sorted.
    pub(crate) dead_ends: Vec<Address>,
    pub(crate) strings: Sorted<StringLiteral>,
    pub(crate) main: Option<Address>,
    pub(crate) partial: bool,
}

/// One of a function's ranges, with the function's index.
pub(crate) type Owner = (Range<Address>, u32);

impl Placed for Owner {
    fn address(&self) -> Address {
        self.0.start
    }
}

impl Placed for Function {
    fn address(&self) -> Address {
        self.entry
    }
}

impl Placed for StringLiteral {
    fn address(&self) -> Address {
        self.address
    }
}

impl Analysis {
    /// Sorted by entry.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn function_at(&self, entry: Address) -> Option<&Function> {
        self.functions.last_up_to(entry).filter(|function| function.entry == entry)
    }

    /// The function with an instruction at `address`, or else the one whose main body spans it.
    pub fn function_containing(&self, address: Address) -> Option<&Function> {
        if let Some(function) = self.function_executing(address) {
            return Some(function);
        }
        self.functions.last_up_to(address).filter(|function| address - function.entry < function.size)
    }

    /// The function with an instruction at `address`.
    pub(crate) fn function_executing(&self, address: Address) -> Option<&Function> {
        let (range, index) = self.owners.last_up_to(address)?;
        (address < range.end).then(|| &self.functions[*index as usize])
    }

    /// The program's `main`, named or inferred.
    pub fn main(&self) -> Option<&Function> {
        self.function_at(self.main?)
    }

    /// Whether the analysis ran out of its budget, which only code built to exhaust it does.
    pub fn is_partial(&self) -> bool {
        self.partial
    }

    /// A function's blocks, sorted by address. They are built on each call, at the cost of decoding it.
    pub fn blocks(&self, image: &Image, function: &Function) -> Vec<Block> {
        crate::blocks::build(self, image, function)
    }

    /// A function's immediate operands by instruction. A number that several instructions build, or that
    /// comes from a literal pool, is given whole at the last of them. Built on each call.
    pub fn constants(&self, image: &Image, function: &Function) -> Vec<(Address, u64)> {
        crate::trace::constants(image, function)
    }

    /// The instructions of a function whose [constants](Self::constants) have `value`, of 32 bits with either
    /// extension or of 64.
    pub fn uses_of_constant(&self, image: &Image, function: &Function, value: u64) -> Vec<Address> {
        crate::trace::uses_of_constant(image, function, value)
    }

    /// Whether the call at `site` never returns, be it only for its arguments, like `error(1, …)`.
    pub fn is_dead_end(&self, site: Address) -> bool {
        self.dead_ends.binary_search(&site).is_ok()
    }

    /// All references, sorted by source.
    pub fn references(&self) -> &[Reference] {
        self.references.all()
    }

    /// Sorted by source.
    pub fn references_from(&self, range: Range<Address>) -> &[Reference] {
        self.references.leaving(range)
    }

    /// The references that a function's instructions make, sorted by source.
    pub fn references_of<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = &'a Reference> {
        function.ranges.iter().flat_map(|range| self.references_from(range.clone()))
    }

    /// Sorted by source.
    pub fn references_to(&self, address: Address) -> impl ExactSizeIterator<Item = &Reference> {
        self.references_into(address..address + 1)
    }

    /// Sorted by target, then source.
    pub fn references_into(&self, range: Range<Address>) -> impl ExactSizeIterator<Item = &Reference> {
        self.references.entering(range)
    }

    /// The thunks, such as PLT entries, that lead to an import.
    pub fn thunks_of(&self, import: &Import) -> Vec<Address> {
        let thunks = import.slots.iter().chain(&import.address).flat_map(|slot| {
            let rest = &self.import_thunks[self.import_thunks.partition_point(|(other, _)| other < slot)..];
            rest.iter().take_while(move |(other, _)| other == slot).map(|(_, thunk)| *thunk)
        });
        thunks.collect()
    }

    /// Every use of an import, by way of a thunk, a slot or its extern address; not the thunks' own.
    /// Sorted by source, one for each.
    pub fn references_to_import(&self, import: &Import) -> Vec<Reference> {
        let thunks = self.thunks_of(import);
        let targets = import.slots.iter().chain(&import.address).chain(&thunks);
        let is_plumbing = |from: Address| {
            self.function_containing(from).is_some_and(|user| matches!(user.thunk, Some(Thunk::Import(_))))
        };
        let mut uses: Vec<_> = (targets.flat_map(|target| self.references_to(*target)).copied())
            .filter(|reference| !is_plumbing(reference.from))
            .collect();
        uses.sort_by_key(|reference| (reference.from, reference.kind));
        uses.dedup_by_key(|reference| reference.from);
        uses
    }

    /// The entries of the functions that call or tail-call `target`, sorted, each once.
    pub fn callers(&self, target: Address) -> Vec<Address> {
        let calls = self.references_to(target).filter(|reference| reference.kind.is_call());
        distinct(calls.filter_map(|call| Some(self.function_containing(call.from)?.entry)))
    }

    /// What a function calls or tail-calls, sorted, each once: function entries, and imports' slots or
    /// extern addresses.
    pub fn callees(&self, function: &Function) -> Vec<Address> {
        distinct(self.references_of(function).filter(|found| found.kind.is_call()).map(|call| call.to))
    }

    /// Sorted by address; none overlaps another.
    pub fn strings(&self) -> &[StringLiteral] {
        &self.strings
    }

    /// The string that `address` lies in.
    pub fn string_containing(&self, address: Address) -> Option<&StringLiteral> {
        self.strings.last_up_to(address).filter(|string| string.range().contains(&address))
    }

    /// The text from `address` on: a string, or the tail of one, which linkers share between strings.
    pub fn string_at(&self, address: Address) -> Option<StringLiteral> {
        let whole = self.string_containing(address)?;
        let skipped = (address - whole.address) as u32;
        let aligned = whole.encoding != Encoding::Utf16 || skipped.is_multiple_of(2);
        aligned.then_some(StringLiteral { address, length: whole.length - skipped, ..*whole })
    }

    /// Roughly how many bytes the analysis holds.
    pub fn memory_size(&self) -> usize {
        let functions = self.functions.iter().map(|function| {
            let tables =
                function.jump_tables.iter().map(|table| size_of_val(table) + 8 * table.targets.len());
            size_of_val(&*function.ranges) + tables.sum::<usize>()
        });
        functions.sum::<usize>()
            + self.functions.memory_size()
            + self.owners.memory_size()
            + self.strings.memory_size()
            + self.references.memory_size()
    }
}

fn distinct(addresses: impl Iterator<Item = Address>) -> Vec<Address> {
    let mut addresses: Vec<_> = addresses.collect();
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}
