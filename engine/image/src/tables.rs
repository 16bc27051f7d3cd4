//! What a file says about its addresses: names, linkage and where code starts.
//!
//! Code addresses here never carry ARM's Thumb bit; ask [`Image::mode_at`](crate::Image::mode_at).
//! Only [`Pointer::target`] keeps it, being the value in memory.

use std::ops::Range;

use serde::Serialize;

use crate::Address;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SymbolKind {
    Function,
    Data,
    /// A name without a type, such as an assembler label or `_edata`.
    Label,
    /// A slot for an imported function or variable in the extern segment.
    Extern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SymbolSource {
    SymbolTable,
    Pdb,
    Export,
    Dwarf,
    Pclntab,
    /// Rebuilt from the type information of a C++ class.
    Rtti,
    /// Named after its role, such as a handler in a vector table.
    Loader,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub address: Address,
    /// Zero if unknown.
    pub size: u64,
    /// As in the file, less a version suffix and the underscore that Mach-O and 32-bit COFF put
    /// before C names. See [`demangle`](crate::demangle).
    pub name: String,
    pub kind: SymbolKind,
    pub source: SymbolSource,
    pub global: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Import {
    /// For an import by ordinal, the well-known name or else `Ordinal_N`.
    pub name: String,
    pub library: Option<String>,
    pub ordinal: Option<u16>,
    /// An ELF symbol version, such as `GLIBC_2.34`.
    pub version: Option<String>,
    /// The pointers that the dynamic linker fills with the import's address (GOT or IAT entries).
    pub slots: Vec<Address>,
    /// The address that stands for the import itself: in the extern segment for ELF, Mach-O and
    /// objects, where `slots` point to it. `None` in a PE image.
    pub address: Option<Address>,
    /// Known to be a variable.
    pub data: bool,
    /// Loaded on first use (PE).
    pub delayed: bool,
    pub weak: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Export {
    /// `Ordinal_N` for an export without a name.
    pub name: String,
    /// `None` for a forwarder.
    pub address: Option<Address>,
    pub ordinal: Option<u32>,
    /// The export of another library that this one stands for, such as `NTDLL.RtlAllocateHeap`.
    pub forwarder: Option<String>,
}

/// A pointer-sized slot that a relocation proves to hold an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pointer {
    pub slot: Address,
    pub target: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum UnwindSource {
    EhFrame,
    Pdata,
    /// Linkers merge neighbours that unwind alike, so an entry may cover several functions.
    ArmExidx,
    /// Merged like `ArmExidx`.
    CompactUnwind,
    /// Mach-O's list of starts. An entry ends where the next begins.
    FunctionStarts,
}

/// A range of code that an unwind table describes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnwindEntry {
    pub range: Range<Address>,
    pub source: UnwindSource,
    /// For a chained `.pdata` entry, the start of the function it is a part of.
    pub parent: Option<Address>,
}

/// Code that only the unwinder enters: a catch or cleanup block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LandingPad {
    /// The start of the unwind entry that lists it.
    pub function: Address,
    pub address: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    /// Where the process or library starts.
    Entry,
    /// `main` itself, which Mach-O names in its header.
    Main,
    Initializer,
    Finalizer,
    TlsCallback,
    IfuncResolver,
    /// A valid target of indirect calls under Control Flow Guard.
    GuardTarget,
    ExceptionHandler,
    InterruptVector,
}

/// A function that the loader, the runtime or the processor calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryPoint {
    pub address: Address,
    pub kind: EntryKind,
}

/// How to read the bytes from some address on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    /// Instructions of the architecture's ordinary encoding.
    Code,
    Thumb,
    /// Data within code, such as a literal pool.
    Data,
}
