//! How a function is called.

use regate_analysis::{Disassembler, FlowKind, Function, Thunk};
use regate_image::{Abi, Address, Arch, EntryKind, Image, Import, demangle_short};

use super::places::tame;
use super::prototypes::Known;
use super::{Feed, mangled};
use crate::language::{SKIP, own_address};
use crate::protocol::{Callee, Symbol, SymbolKind};
use crate::types::Prototype;

/// More thunks in a row than this are a loop.
const MOST_THUNKS: usize = 4;
/// How MinGW's stack probe begins, in 64 and 32 bits.
const STACK_PROBES: [&[u8]; 2] = [b"\x51\x50\x48\x3d\x00\x10\x00\x00", b"\x51\x50\x3d\x00\x10\x00\x00"];

pub fn is_stack_probe(image: &Image, entry: Address) -> bool {
    matches!(image.target.arch, Arch::X86 | Arch::X86_64)
        && STACK_PROBES.iter().any(|probe| image.bytes_at(entry).starts_with(probe))
}

/// Whether the function only picks, at run time, the code that calls really lead to.
pub fn is_resolver(image: &Image, entry: Address) -> bool {
    let points = image.entry_points();
    let first = points.get(points.partition_point(|point| point.address < entry));
    first.is_some_and(|point| point.address == entry && point.kind == EntryKind::IfuncResolver)
}

impl Feed<'_> {
    pub(super) fn callee(&self, address: Address) -> Option<Symbol> {
        let (name, callee) = match self.import_standing_at(address) {
            Some(import) if import.data || self.facts.library.variable(&import.name).is_some() => {
                return None;
            }
            Some(import) => (self.import_name(import), self.imported(import)),
            None if let Some(call) = self.system_call(address) => call,
            None => {
                let (entry, thumb) = self.image.target.code_address(address);
                let function =
                    self.analysis.function_at(entry).filter(|function| function.thumb || !thumb)?;
                (self.function_name(function), self.defined(function, MOST_THUNKS))
            }
        };
        Some(Symbol { address: address.0, name, kind: SymbolKind::Function(callee) })
    }

    fn function_name(&self, function: &Function) -> String {
        let made_up = format!("sub_{:x}", function.entry);
        let name = self.notes.name(function.entry).map_or(made_up.clone(), |name| tame(&name));
        // Thumb code reaches an import's stub through one of its own.
        if let Some(Thunk::Function(target)) = function.thunk.filter(|_| name == made_up)
            && let Some(stub) =
                self.analysis.function_at(target).filter(|stub| matches!(stub.thunk, Some(Thunk::Import(_))))
        {
            return self.function_name(stub);
        }
        // PowerPC's linker calls a stub `00008000.got2.plt_pic32.puts`.
        let mut imports =
            [".plt_pic32.", ".plt_call32."].into_iter().filter_map(|mark| name.split_once(mark));
        imports.next().map_or(name.clone(), |(_, import)| import.into())
    }

    /// The name by which emulation knows a call to `address`.
    pub fn callee_name(&self, address: Address) -> Option<String> {
        Some(self.callee(self.through_slot(address))?.name)
    }

    pub(super) fn import_name(&self, import: &Import) -> String {
        let noted =
            import.address.or(import.slots.first().copied()).and_then(|address| self.notes.name(address));
        tame(&noted.unwrap_or_else(|| demangle_short(&import.name).unwrap_or(import.name.clone()).into()))
    }

    fn declared(&self, address: Address) -> Option<(Prototype, bool)> {
        let types = self.notes.types();
        let signature = types.parse_prototype(self.notes.prototype(address)?).ok()?.signature;
        Some((Prototype::from_c(types, &signature), signature.noreturn))
    }

    fn imported(&self, import: &Import) -> Callee {
        let thunks = self.analysis.thunks_of(import);
        let declared =
            import.slots.iter().chain(&import.address).chain(&thunks).find_map(|at| self.declared(*at));
        let standard = self.facts.library.function(&import.name);
        let (prototype, no_return) = declared.or_else(|| Some(standard.clone()?.1)).unzip();
        let never_returns =
            |thunk: &Address| self.analysis.function_at(*thunk).is_some_and(|thunk| thunk.no_return);
        Callee {
            prototype,
            library_name: Some(standard.map_or(import.name.clone(), |(name, _)| name)),
            least_arguments: mangled::least_arguments(&import.name),
            floats: mangled::floats(&import.name),
            no_return: no_return == Some(true) || thunks.iter().any(never_returns),
            pops: self.import_pops(),
            fixup: self.facts.language.fixup_for(&import.name).map(String::from),
            ..Callee::default()
        }
    }

    /// Only 32-bit Windows has callees that pop their arguments.
    fn import_pops(&self) -> Option<u64> {
        (self.image.target.arch != Arch::X86 || self.image.target.abi != Abi::Windows).then_some(0)
    }

    pub(super) fn exported(&self, name: &str) -> Symbol {
        let (library_name, known) = self.facts.library.function(name).unzip();
        let (prototype, no_return) = known.unzip();
        let no_return = no_return == Some(true);
        let callee =
            Callee { prototype, library_name, no_return, pops: self.import_pops(), ..Callee::default() };
        Symbol { address: 0, name: tame(name), kind: SymbolKind::Function(callee) }
    }

    fn defined(&self, function: &Function, thunks_left: usize) -> Callee {
        let forwarded = match function.thunk {
            Some(Thunk::Import(slot)) => self.image.import_at(slot).map(|import| self.imported(import)),
            Some(Thunk::Function(target)) if thunks_left > 0 => {
                self.analysis.function_at(target).map(|target| self.defined(target, thunks_left - 1))
            }
            _ => None,
        };
        let mut callee = forwarded.unwrap_or_else(|| self.with_body(function));
        // A stub leads to a resolver, which says nothing of the function that it picks.
        if callee.library_name.is_none()
            && function.thunk.is_some()
            && let Some((name, (prototype, _))) = self.named_as_standard(function.entry)
        {
            (callee.library_name, callee.prototype) = (Some(name), Some(prototype));
        }
        callee.thumb = function.thumb;
        callee.no_return |= function.no_return;
        if let Some((prototype, no_return)) = self.declared(function.entry) {
            callee.prototype = Some(prototype);
            callee.no_return |= no_return;
        }
        callee
    }

    fn with_body(&self, function: &Function) -> Callee {
        let (image, entry, library) = (self.image, function.entry, &self.facts.library);
        let symbols = image.symbols_at(entry);
        // A program's own `send` or `error` need not be libc's, unless libc is linked into it.
        let is_standard =
            |name: &str| self.facts.has_libc || name.ends_with("printf") || name.ends_with("scanf");
        let standard = symbols
            .iter()
            .filter(|symbol| is_standard(&symbol.name))
            .find_map(|symbol| library.function(&symbol.name))
            .or_else(|| self.named_as_standard(entry));
        // Go's `main.main` is no C function.
        let is_main = self.analysis.main().is_some_and(|main| main.entry == entry)
            && symbols.first().is_none_or(|symbol| symbol.name == "main");
        let prototype = (self.facts.debug.functions.get(&entry).map(|function| function.prototype.clone()))
            .or_else(|| Some(standard.clone().or_else(|| library.function("main").filter(|_| is_main))?.1.0));
        let named_fixup = || self.facts.language.fixup_for(&self.notes.name(entry)?).map(String::from);
        Callee {
            prototype,
            library_name: standard.map(|(name, _)| name),
            least_arguments: symbols
                .iter()
                .map(|symbol| mangled::least_arguments(&symbol.name))
                .min()
                .unwrap_or(0),
            pops: self.pops(function),
            fixup: self.recognized_helper(entry).or_else(named_fixup),
            has_code: !is_resolver(image, entry),
            ..Callee::default()
        }
    }

    fn named_as_standard(&self, entry: Address) -> Option<(String, Known)> {
        self.facts.library.function(self.notes.library_name(entry)?)
    }

    /// Compilers' helpers that break the calling convention, which stripped programs have too.
    fn recognized_helper(&self, entry: Address) -> Option<String> {
        match (self.image.target.arch, self.image.bytes_at(entry)) {
            (Arch::X86, [0x8b, operands, 0x24, 0xc3, ..]) if operands & 0xc7 == 4 => {
                Some(own_address(operands >> 3))
            }
            _ if is_stack_probe(self.image, entry) => Some(SKIP.into()),
            // MSVC's check of the stack cookie: a comparison with it, and on 64 bits a look at its top.
            (
                Arch::X86,
                [0x3b, 0x0d, _, _, _, _, 0x75, 0x01, 0xc3, ..]
                | [0x3b, 0x0d, _, _, _, _, 0x75, 0x02, 0xf3, 0xc3, ..],
            )
            | (Arch::X86_64, [0x48, 0x3b, 0x0d, _, _, _, _, 0x75, _, 0x48, 0xc1, 0xc1, 0x10, ..]) => {
                Some(SKIP.into())
            }
            _ => None,
        }
    }

    fn pops(&self, function: &Function) -> Option<u64> {
        if self.image.target.arch != Arch::X86 {
            return Some(0);
        }
        let mut decoder = Disassembler::for_image(self.image, false).ok()?;
        function.ranges.iter().find_map(|range| {
            let mut instructions = decoder.instructions(self.image.bytes_in(range.clone()), range.start);
            let exit = instructions.find(|instruction| instruction.flow == FlowKind::Return)?;
            Some(exit.constants.first().copied().unwrap_or(0))
        })
    }
}
