//! The program, as far as the host has been asked about it.

use std::ops::Range;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use regate_emulator::{Function, PAGE_SIZE, Program};
use regate_sleigh::Host;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{receive, send};
use crate::Language;
use crate::protocol::{Answer, Call, Callee, Place, Question, Reply, Symbol, SymbolKind};
use crate::system_calls::{ANY, stand_in};
use crate::types::{Definition, Prototype, Type};

/// A patch invalidates the results that read from its granule.
const GRANULE: u64 = 32;
/// More typedefs and arrays within each other than this are a loop.
pub const MOST_NESTING: usize = 64;

struct Page {
    bytes: Vec<u8>,
    mapped: Vec<Range<u64>>,
}

pub struct Remote {
    pub word: u64,
    answers: FxHashMap<Question, Rc<Answer>>,
    pages: FxHashMap<u64, Page>,
    /// What the current task has relied on.
    pub used: FxHashSet<Question>,
    /// The function types that XML has referred to by their index.
    pub signatures: Vec<Prototype>,
}

fn page_question(start: u64) -> Question {
    Question::Bytes { address: start, length: PAGE_SIZE }
}

impl Remote {
    pub fn new(language: &Language) -> Self {
        let (answers, pages, used) = Default::default();
        Self { word: language.word(), answers, pages, used, signatures: Vec::new() }
    }

    /// Asks in one exchange what would otherwise take one each.
    pub fn prefetch(&mut self, questions: impl IntoIterator<Item = Question>) {
        let is_new = |question: &Question| match question {
            Question::Bytes { address, .. } => !self.pages.contains_key(address),
            _ => !self.answers.contains_key(question),
        };
        let questions = Vec::from_iter(questions.into_iter().filter(is_new).unique());
        if questions.is_empty() {
            return;
        }
        send(&Reply::Ask(questions.clone()));
        for (question, answer) in questions.into_iter().zip(receive::<Vec<Answer>>()) {
            match (question, answer) {
                (Question::Bytes { address, .. }, Answer::Bytes { base64, mapped }) => {
                    let mut bytes = BASE64_STANDARD.decode(base64).unwrap_or_default();
                    bytes.resize(PAGE_SIZE as usize, 0);
                    self.pages.insert(address, Page { bytes, mapped });
                }
                (question, answer) => _ = self.answers.insert(question, answer.into()),
            }
        }
    }

    /// What the task has relied on, with neighbouring bytes as one question.
    pub fn take_used(&mut self) -> Vec<Question> {
        let merged = self.used.drain().sorted_unstable().coalesce(|a, b| match (&a, &b) {
            (&Question::Bytes { address, length }, &Question::Bytes { address: next, .. })
                if address + length == next && length < 16 * PAGE_SIZE =>
            {
                Ok(Question::Bytes { address, length: length + GRANULE })
            }
            _ => Err((a, b)),
        });
        merged.collect()
    }

    pub fn page_of(address: u64) -> Question {
        page_question(address - address % PAGE_SIZE)
    }

    fn ask(&mut self, question: Question) -> Rc<Answer> {
        if !self.answers.contains_key(&question) {
            self.prefetch([question.clone()]);
        }
        let answer = self.answers[&question].clone();
        self.used.insert(question);
        answer
    }

    fn page_at(&mut self, start: u64) -> &Page {
        if !self.pages.contains_key(&start) {
            self.prefetch([page_question(start)]);
        }
        &self.pages[&start]
    }

    pub fn place(&mut self, address: u64) -> Place {
        match &*self.ask(Question::Place(address)) {
            Answer::Place(place) => place.clone(),
            _ => Place::default(),
        }
    }

    pub fn callee(&mut self, address: u64) -> Option<(String, Callee)> {
        match self.place(address).symbol? {
            Symbol { name, kind: SymbolKind::Function(callee), .. } => Some((name, callee)),
            _ => None,
        }
    }

    pub fn calls(&mut self, function: u64) -> Vec<Call> {
        match &*self.ask(Question::Calls(function)) {
            Answer::Calls(calls) => calls.clone(),
            _ => Vec::new(),
        }
    }

    /// The targets of the jump at `jump` in `function`, if it is a switch.
    pub fn cases(&mut self, function: u64, jump: u64) -> Vec<u64> {
        let Answer::Switches(switches) = &*self.ask(Question::Switches(function)) else { return Vec::new() };
        switches.iter().filter(|(at, _)| *at == jump).flat_map(|(_, targets)| targets).copied().collect()
    }

    pub fn definition_of(&mut self, name: &str) -> Option<Definition> {
        match &*self.ask(Question::Definition(name.into())) {
            Answer::Definition(definition) => definition.clone(),
            _ => None,
        }
    }

    fn for_emulator(&mut self, name: String, callee: Callee) -> Function {
        let (prototype, word) = (callee.prototype.as_ref(), self.word);
        let words = prototype.map(|known| {
            known.parameters.iter().map(|(_, ctype)| self.size_of(ctype).div_ceil(word)).sum::<u64>()
        });
        let popped = prototype
            .zip(words)
            .map(|(known, words)| if known.model == "__stdcall" { words * word } else { 0 });
        Function {
            name,
            arguments: words.map(|words| words.min(16) as usize),
            pops: callee.pops.or(popped),
            library_name: callee.library_name,
            has_code: callee.has_code,
            no_return: callee.no_return,
        }
    }

    /// The type behind any typedefs.
    pub fn resolve(&mut self, ctype: &Type) -> Type {
        let mut ctype = ctype.clone();
        for _ in 0..MOST_NESTING {
            match &ctype {
                Type::Named(name) if let Some(Definition::Alias(target)) = self.definition_of(name) => {
                    ctype = target
                }
                _ => return ctype,
            }
        }
        Type::Void
    }

    /// Zero for what has no size.
    pub fn size_of(&mut self, ctype: &Type) -> u64 {
        let (mut ctype, mut count) = (self.resolve(ctype), 1_u64);
        for _ in 0..MOST_NESTING {
            let Type::Array(element, length) = ctype else { break };
            (ctype, count) = (self.resolve(&element), count.saturating_mul(length));
        }
        count.saturating_mul(match ctype {
            Type::Scalar(_, size) => size,
            Type::Pointer(_) => self.word,
            Type::Named(name) => match self.definition_of(&name) {
                Some(Definition::Record { size, .. } | Definition::Enum { size, .. }) => size,
                _ => 0,
            },
            _ => 0,
        })
    }

    /// The bytes up to a terminator, in units of `unit` of which each must hold one byte's worth.
    pub fn string(&mut self, address: u64, unit: usize) -> Option<Vec<u8>> {
        const LONGEST: u64 = 4096;
        let mut text = Vec::new();
        for index in 0..LONGEST {
            let next = &mut [0; 4][..unit];
            self.read(address.wrapping_add(index * unit as u64), next).then_some(())?;
            match next.iter().max() {
                Some(0) => return Some(text),
                byte => text.extend(byte),
            }
        }
        None
    }
}

impl Host for Remote {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        let end = address.saturating_add(bytes.len() as u64);
        let granules = (address - address % GRANULE..end).step_by(GRANULE as usize);
        self.used.extend(granules.map(|address| Question::Bytes { address, length: GRANULE }));
        let first = address - address % PAGE_SIZE;
        for start in (first..end).step_by(PAGE_SIZE as usize) {
            let (from, to) = (start.max(address), start.saturating_add(PAGE_SIZE).min(end));
            let part = &self.page_at(start).bytes[(from - start) as usize..(to - start) as usize];
            bytes[(from - address) as usize..][..part.len()].copy_from_slice(part);
        }
        self.page_at(first).mapped.iter().any(|range| range.contains(&address))
    }
}

impl Program for Remote {
    fn page(&mut self, address: u64) -> (Vec<u8>, Vec<Range<u64>>) {
        let page = self.page_at(address);
        (page.bytes.clone(), page.mapped.clone())
    }

    fn function(&mut self, address: u64) -> Option<Function> {
        let (name, callee) = self.callee(address)?;
        Some(self.for_emulator(name, callee))
    }

    fn library_function(&mut self, name: &str) -> Function {
        let callee = match &*self.ask(Question::Exported(name.into())) {
            Answer::Place(Place {
                symbol: Some(Symbol { kind: SymbolKind::Function(callee), .. }), ..
            }) => callee.clone(),
            _ => Callee::default(),
        };
        self.for_emulator(name.into(), callee)
    }

    fn system_call(&mut self, number: u64) -> Option<String> {
        let (name, _) = self.callee(stand_in(self.word, number.min(ANY)))?;
        Some(name.strip_prefix("sys_")?.into())
    }

    fn variable(&mut self, address: u64) -> Option<String> {
        self.place(address).symbol.map(|symbol| symbol.name).filter(|name| !name.starts_with("data_"))
    }
}
