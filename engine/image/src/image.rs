//! A loaded file.

use std::ops::Range;
use std::sync::Arc;

use crate::memory::{Contents, position_of};
use crate::{
    Address, Endian, EntryPoint, Export, Foreign, Format, Import, Kind, LandingPad, Mode, Pointer, Role,
    Section, Segment, Symbol, Target, UnwindEntry,
};

/// An executable as it would lie in memory, with all that the file says about it.
pub struct Image {
    pub target: Target,
    pub format: Format,
    pub kind: Kind,
    /// The lowest mapped address; a PE's image base.
    pub base: Address,
    pub entry: Option<Address>,
    pub(crate) file: Arc<Vec<u8>>,
    /// The part of `file` that was loaded: all of it, or one slice of a universal Mach-O.
    pub(crate) slice: Range<usize>,
    pub(crate) code_endian: Endian,
    pub(crate) segments: Vec<Segment>,
    pub(crate) sections: Vec<Section>,
    pub(crate) mapped_sections: usize,
    pub(crate) code_ranges: Vec<Range<Address>>,
    pub(crate) constant_ranges: Vec<Range<Address>>,
    pub(crate) symbols: Vec<Symbol>,
    pub(crate) roles: Vec<(Address, Role)>,
    pub(crate) imports: Vec<Import>,
    /// Each import's slots and extern address, with its index.
    pub(crate) import_index: Vec<(Address, usize)>,
    pub(crate) exports: Vec<Export>,
    pub(crate) libraries: Vec<String>,
    pub(crate) pointers: Vec<Pointer>,
    pub(crate) unwind: Vec<UnwindEntry>,
    pub(crate) landing_pads: Vec<LandingPad>,
    pub(crate) entry_points: Vec<EntryPoint>,
    pub(crate) modes: Vec<(Address, Mode)>,
    pub(crate) global_pointer: Option<Address>,
    pub(crate) stub_slots: Vec<(Address, Address)>,
    pub(crate) pdb_name: Option<String>,
    pub(crate) notice: Option<Foreign>,
    pub(crate) problems: Vec<String>,
}

impl Image {
    /// The bytes of the whole file, unrelocated.
    pub fn file(&self) -> &Arc<Vec<u8>> {
        &self.file
    }

    /// The part of the file that was loaded: all of it, or one slice of a universal Mach-O.
    pub fn file_range(&self) -> Range<usize> {
        self.slice.clone()
    }

    /// The byte order of instructions, which is little in most big-endian ARM files.
    pub fn code_endian(&self) -> Endian {
        self.code_endian
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    #[inline]
    pub fn segment_at(&self, address: Address) -> Option<&Segment> {
        position_of(&self.segments, address, |segment| &segment.range).map(|index| &self.segments[index])
    }

    /// Mapped sections by address, then unmapped ones. Segments stand in where the file lists none.
    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    pub fn section_at(&self, address: Address) -> Option<&Section> {
        let mapped = &self.sections[..self.mapped_sections];
        position_of(mapped, address, |section| &section.range).map(|index| &mapped[index])
    }

    pub fn section_named(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// The ranges that may hold instructions: sorted, disjoint, each backed by one segment's bytes.
    pub fn code_ranges(&self) -> &[Range<Address>] {
        &self.code_ranges
    }

    #[inline]
    pub fn is_code(&self, address: Address) -> bool {
        position_of(&self.code_ranges, address, |range| range).is_some()
    }

    #[inline]
    pub fn is_mapped(&self, address: Address) -> bool {
        self.segment_at(address).is_some()
    }

    /// Whether the program cannot change this address once it is relocated.
    pub fn is_read_only(&self, address: Address) -> bool {
        let constant = self.segment_at(address).is_some_and(|segment| !segment.permissions.write)
            || self.constant_ranges.iter().any(|range| range.contains(&address));
        // What a PE's import slot holds in the file is not what it holds when the program runs.
        constant && (self.format != Format::Pe || self.import_at(address).is_none())
    }

    /// The initialised bytes from `address` to the end of its segment; empty if there are none.
    #[inline]
    pub fn bytes_at(&self, address: Address) -> &[u8] {
        self.segment_at(address)
            .and_then(|segment| segment.bytes().get(usize::try_from(address - segment.range.start).ok()?..))
            .unwrap_or_default()
    }

    /// The initialised bytes of `range`, cut at the end of the segment where it starts.
    pub fn bytes_in(&self, range: Range<Address>) -> &[u8] {
        let bytes = self.bytes_at(range.start);
        &bytes[..range.end.0.saturating_sub(range.start.0).min(bytes.len() as u64) as usize]
    }

    /// Up to `length` bytes as the process would see them: zero-filled, and across adjacent segments.
    pub fn read(&self, address: Address, length: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        while bytes.len() < length {
            let at = address + bytes.len() as u64;
            let Some(segment) = self.segment_at(at) else { break };
            let wanted = (segment.range.end - at).min((length - bytes.len()) as u64);
            let end = bytes.len() + wanted as usize;
            bytes.extend_from_slice(self.bytes_in(at..at + wanted));
            bytes.resize(end, 0);
        }
        bytes
    }

    /// An initialised unsigned integer of up to eight bytes.
    #[inline]
    pub fn read_uint(&self, address: Address, size: usize) -> Option<u64> {
        self.bytes_at(address).get(..size).map(|bytes| self.target.endian.read(bytes))
    }

    #[inline]
    pub fn read_pointer(&self, address: Address) -> Option<Address> {
        self.read_uint(address, self.target.pointer_size()).map(Address)
    }

    /// Where in the file the byte at `address` comes from.
    pub fn file_offset(&self, address: Address) -> Option<u64> {
        let segment = self.segment_at(address)?;
        let within = address - segment.range.start;
        segment.file_offset.filter(|_| within < segment.bytes().len() as u64).map(|start| start + within)
    }

    /// The first address that maps this byte of the file.
    pub fn address_of_offset(&self, offset: u64) -> Option<Address> {
        self.segments.iter().find_map(|segment| {
            let within = offset.checked_sub(segment.file_offset?)?;
            (within < segment.bytes().len() as u64).then(|| segment.range.start + within)
        })
    }

    /// Sorted by address; of several names for one address, the one to show comes first.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// The symbols that start exactly at `address`, best first.
    pub fn symbols_at(&self, address: Address) -> &[Symbol] {
        let rest = &self.symbols[self.symbols.partition_point(|symbol| symbol.address < address)..];
        // Most addresses have one name or none, so a second whole search is rarely needed.
        let is_here = |symbol: &Symbol| symbol.address == address;
        let near = if rest.get(1).is_some_and(is_here) { rest } else { &rest[..rest.len().min(1)] };
        &near[..near.partition_point(is_here)]
    }

    /// Sorted by address, one for each.
    pub fn roles(&self) -> &[(Address, Role)] {
        &self.roles
    }

    pub fn role_at(&self, place: Address) -> Option<&Role> {
        let index = self.roles.binary_search_by_key(&place, |(address, _)| *address).ok()?;
        Some(&self.roles[index].1)
    }

    /// In the file's order.
    pub fn imports(&self) -> &[Import] {
        &self.imports
    }

    /// The import that `address` is a slot of, or stands for in the extern segment.
    pub fn import_at(&self, address: Address) -> Option<&Import> {
        let index = self.import_index.binary_search_by_key(&address, |(slot, _)| *slot).ok()?;
        Some(&self.imports[self.import_index[index].1])
    }

    pub fn exports(&self) -> &[Export] {
        &self.exports
    }

    /// The libraries that the file asks for.
    pub fn libraries(&self) -> &[String] {
        &self.libraries
    }

    /// Relocated slots, sorted. A file at a fixed address has few or none, whatever pointers it holds.
    pub fn pointers(&self) -> &[Pointer] {
        &self.pointers
    }

    /// The target of the relocated slot at `slot`.
    pub fn pointer_at(&self, slot: Address) -> Option<Address> {
        let index = self.pointers.binary_search_by_key(&slot, |pointer| pointer.slot).ok()?;
        Some(self.pointers[index].target)
    }

    /// Sorted by start, one for each start, all starting in code.
    pub fn unwind(&self) -> &[UnwindEntry] {
        &self.unwind
    }

    /// Sorted by function.
    pub fn landing_pads(&self) -> &[LandingPad] {
        &self.landing_pads
    }

    /// Sorted by address; includes [`entry`](Self::entry).
    pub fn entry_points(&self) -> &[EntryPoint] {
        &self.entry_points
    }

    /// Addresses whose mode the file states, sorted: mapping symbols (`$a`, `$t`, `$d`, `$x`), Mach-O's
    /// data in code, and the Thumb bit of ARM symbols and entry points.
    pub fn modes(&self) -> &[(Address, Mode)] {
        &self.modes
    }

    /// The mode that the file states for exactly this address.
    pub fn mode_at(&self, address: Address) -> Option<Mode> {
        let index = self.modes.binary_search_by_key(&address, |(start, _)| *start).ok()?;
        Some(self.modes[index].1)
    }

    /// The value of the register that addresses globals: `gp` on MIPS and RISC-V, the TOC pointer on
    /// PowerPC64, and the GOT's address on x86, ARM and 32-bit PowerPC.
    pub fn global_pointer(&self) -> Option<Address> {
        self.global_pointer
    }

    /// The slot that the stub at `address` jumps through, where its own code does not tell: MIPS's stubs
    /// for lazy binding, and those of position-independent 32-bit PowerPC.
    pub fn stub_slot(&self, address: Address) -> Option<Address> {
        let index = self.stub_slots.binary_search_by_key(&address, |(stub, _)| *stub).ok()?;
        Some(self.stub_slots[index].1)
    }

    /// The file name, without folders, of the PDB that the linker wrote.
    pub fn pdb_name(&self) -> Option<&str> {
        self.pdb_name.as_deref()
    }

    /// Set if the file loads but its real program is out of reach: packed, or .NET.
    pub fn notice(&self) -> Option<&Foreign> {
        self.notice.as_ref()
    }

    /// Why the image is partial. Empty for a sound file.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// Roughly how many bytes the image holds, the file included.
    pub fn memory_size(&self) -> usize {
        let copies = self.segments.iter().map(|segment| match &segment.contents {
            Contents::Owned(bytes) => bytes.len(),
            Contents::Shared(..) => 0,
        });
        let names = (self.symbols.iter().map(|symbol| size_of::<Symbol>() + symbol.name.len()))
            .chain(self.imports.iter().map(|import| size_of::<Import>() + import.name.len()))
            .chain(self.exports.iter().map(|export| size_of::<Export>() + export.name.len()));
        self.file.len()
            + copies.chain(names).sum::<usize>()
            + size_of_val(&*self.roles)
            + size_of_val(&*self.pointers)
            + size_of_val(&*self.unwind)
            + size_of_val(&*self.landing_pads)
            + size_of_val(&*self.modes)
    }
}
