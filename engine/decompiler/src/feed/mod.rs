//! The host's side: what the native engine and the notebook know about a program.

mod callees;
mod dispatches;
mod dwarf;
mod inquiry;
mod jobs;
mod literals;
mod mangled;
mod places;
mod prototypes;
mod system_calls;

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use regate_analysis::Analysis;
use regate_ctypes::Types;
use regate_image::{Address, Format, Image, Import, SectionKind};

use crate::Language;
use crate::protocol::{Answer, Place, Question};
use crate::types::Definition;
pub use callees::{is_resolver, is_stack_probe};
pub use inquiry::standard_stream;
pub use literals::literal_at;
pub use mangled::is_standard_member;

/// A worker asks for no more; one that does has been subverted.
const LONGEST_READ: u64 = 1 << 20;
const STAND_IN_SPACING: u64 = 16;
/// Imported variables whose value makes no difference to what a function computes.
const INDIFFERENT: &[&str] = &["__stack_chk_guard", "stdin", "stdout", "stderr"];

pub struct VariableEdit<'a> {
    /// Its name when no variable is edited.
    pub variable: &'a str,
    pub name: Option<&'a str>,
    pub ctype: Option<&'a str>,
}

/// Names, and what the user has declared. Declarations are C text.
pub trait Notes: Sync {
    /// The name of exactly this address.
    fn name(&self, address: Address) -> Option<Cow<'_, str>>;
    /// What the notebook says that a function of a linked-in C library is.
    fn library_name(&self, function: Address) -> Option<&str>;
    fn prototype(&self, function: Address) -> Option<&str>;
    /// The start and type of the variable that holds `address`.
    fn data(&self, address: Address) -> Option<(Address, &str)>;
    fn variables(&self, function: Address) -> Vec<VariableEdit<'_>>;
    fn types(&self) -> &Types;
}

/// What is costly to learn about an image, and does not depend on the notebook.
pub struct Facts {
    language: Language,
    library: prototypes::Library,
    /// Whether the C library is linked into it.
    has_libc: bool,
    debug: dwarf::DebugInfo,
    /// Every import slot, sorted, with the address that it leads to.
    slots: Vec<(Address, Address)>,
}

impl Facts {
    pub fn new(image: &Image, language: Language) -> Self {
        let unbound = image.imports().iter().enumerate().filter(|(_, import)| import.address.is_none());
        let slots = unbound
            .flat_map(|(index, import)| import.slots.iter().map(move |slot| (*slot, stand_in(image, index))));
        let mut slots = Vec::from_iter(slots);
        slots.sort_unstable();
        let has_libc = image.symbols().iter().any(|symbol| {
            symbol.name == "__libc_start_main"
                && image.is_code(symbol.address)
                && image.import_at(symbol.address).is_none()
        });
        Self {
            language,
            has_libc,
            library: prototypes::Library::new(image.target),
            debug: dwarf::read(image),
            slots,
        }
    }
}

/// A PE's imports have no address, so each is given one that no program uses.
fn stand_in(image: &Image, import: usize) -> Address {
    let base = if image.target.pointer_size() == 4 { 0xfedc_0000 } else { 0x7fff_fedc_0000 };
    Address(base + import as u64 * STAND_IN_SPACING)
}

#[derive(Clone, Copy)]
pub struct Feed<'a> {
    pub image: &'a Image,
    pub analysis: &'a Analysis,
    pub facts: &'a Facts,
    pub notes: &'a dyn Notes,
}

impl<'a> Feed<'a> {
    pub fn answer(&self, question: &Question) -> Answer {
        let function = |entry: &u64| self.analysis.function_at(Address(*entry));
        match question {
            Question::Bytes { address, length } => {
                self.bytes(*address..address.saturating_add(LONGEST_READ.min(*length)))
            }
            Question::Place(address) => Answer::Place(self.place(Address(*address))),
            Question::Calls(entry) => {
                Answer::Calls(function(entry).map(|own| self.calls(own)).unwrap_or_default())
            }
            Question::Switches(entry) => {
                Answer::Switches(function(entry).map(|own| self.switches(own)).unwrap_or_default())
            }
            Question::Exported(name) => {
                Answer::Place(Place { read_only: true, symbol: Some(self.exported(name)) })
            }
            Question::Definition(name) => Answer::Definition(self.definition(name)),
        }
    }

    /// Changes when any of the answers does.
    pub fn digest(&self, questions: &[Question]) -> u64 {
        let mut hasher = DefaultHasher::new();
        questions.iter().for_each(|question| self.answer(question).hash(&mut hasher));
        hasher.finish()
    }

    fn bytes(&self, wanted: Range<u64>) -> Answer {
        let (mut bytes, mut mapped) = (vec![0; (wanted.end - wanted.start) as usize], Vec::new());
        let mut put = |start: u64, content: &[u8]| {
            let skipped = wanted.start.saturating_sub(start) as usize;
            let into = bytes.iter_mut().skip(start.saturating_sub(wanted.start) as usize);
            into.zip(content.get(skipped..).unwrap_or_default()).for_each(|(byte, value)| *byte = *value);
        };
        let (segments, word) = (self.image.segments(), self.image.target.pointer_size());
        let rest = &segments[segments.partition_point(|segment| segment.range.end.0 <= wanted.start)..];
        for segment in rest.iter().take_while(|segment| segment.range.start.0 < wanted.end) {
            if self.is_extern(segment.range.start) {
                let known =
                    self.image.imports().iter().filter(|import| INDIFFERENT.contains(&import.name.as_str()));
                mapped.extend(known.filter_map(|import| import.address).map(|at| at.0..at.0 + word as u64));
            } else {
                put(segment.range.start.0, segment.bytes());
                mapped.push(segment.range.start.0.max(wanted.start)..segment.range.end.0.min(wanted.end));
            }
        }
        let slots = &self.facts.slots;
        let rest =
            &slots[slots.partition_point(|(slot, _)| slot.0.saturating_add(word as u64) <= wanted.start)..];
        for (slot, target) in rest.iter().take_while(|(slot, _)| slot.0 < wanted.end) {
            put(slot.0, &target.0.to_le_bytes()[..word]);
        }
        Answer::Bytes { base64: BASE64_STANDARD.encode(bytes), mapped }
    }

    fn is_extern(&self, address: Address) -> bool {
        self.image.section_at(address).is_some_and(|section| section.kind == SectionKind::Extern)
    }

    /// The user's types hide the program's, which hide the libraries'.
    fn definition(&self, name: &str) -> Option<Definition> {
        let (declared, library) = (self.notes.types(), self.facts.library.types());
        let own = declared.get(name).filter(|definition| !definition.builtin);
        own.and_then(|definition| Definition::from_c(declared, definition))
            .or_else(|| self.facts.debug.definitions.get(name).cloned())
            .or_else(|| Definition::from_c(library, library.get(name)?))
    }

    /// Where a call through `address` leads, if that is an import's slot; else `address`.
    pub fn through_slot(&self, address: Address) -> Address {
        let slots = &self.facts.slots;
        let unbound = slots.binary_search_by_key(&address, |(slot, _)| *slot).map(|index| slots[index].1);
        unbound.ok().or_else(|| self.image.import_at(address)?.address).unwrap_or(address)
    }

    /// The import that `address` stands for. A slot only points to one.
    pub fn import_standing_at(&self, address: Address) -> Option<&'a Import> {
        if self.image.format != Format::Pe || self.image.is_mapped(address) {
            return self.image.import_at(address).filter(|import| import.address == Some(address));
        }
        let offset = address - stand_in(self.image, 0);
        self.image
            .imports()
            .get((offset / STAND_IN_SPACING) as usize)
            .filter(|_| offset.is_multiple_of(STAND_IN_SPACING))
    }
}

fn with_library<T>(target: regate_image::Target, ask: impl FnOnce(&prototypes::Library) -> T) -> T {
    static LAST: parking_lot::Mutex<Option<prototypes::Library>> = parking_lot::Mutex::new(None);
    let mut last = LAST.lock();
    last.take_if(|library| library.types().target() != target);
    ask(last.get_or_insert_with(|| prototypes::Library::new(target)))
}

/// How many parameters a common library function has, and whether it takes more.
pub fn library_arity(target: regate_image::Target, symbol: &str) -> Option<(usize, bool)> {
    let (_, (prototype, _)) = with_library(target, |library| library.function(symbol))?;
    Some((prototype.parameters.len(), prototype.variadic))
}

/// A common library function's signature, and the definitions of the types in it.
pub fn library_signature(
    target: regate_image::Target,
    symbol: &str,
) -> Option<(regate_ctypes::Signature, Vec<regate_ctypes::Definition>)> {
    with_library(target, |library| {
        let signature = library.signature(&library.function(symbol)?.0)?;
        let definitions = library.types().ordered(signature.names()).into_iter().cloned().collect();
        Some((signature, definitions))
    })
}
