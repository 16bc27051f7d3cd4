//! A program as angr is told of it: the functions and jump targets that other engines found.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::OnceLock;

use regate_analysis::{Function, Thunk};
use regate_ctypes::{Definition, Signature};
use regate_decompiler::library_signature;
use regate_image::{Address, Import};
use regate_kit::{Call, Result};
use regate_program::listing::{self, Lister};
use regate_program::seeds::{FunctionSeed, Seeds};
use regate_program::{At, Program};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Angr;
use crate::knowledge::Knowledge;
use crate::worker::Request;

/// Callees are scanned for their prototypes, smallest first, until their code passes this size.
const CALLEE_BYTES: u64 = 12 << 10;
/// How far a function may reach on a processor that no other engine has analysed.
const UNBOUNDED_BYTES: u64 = 16 << 10;

#[derive(Serialize)]
pub struct Seed {
    address: u64,
    ranges: Vec<(u64, u64)>,
    no_return: bool,
    stands_for: Option<String>,
    /// That import's, for angr lacks many.
    prototype: Option<(Signature, Vec<Definition>)>,
}

#[derive(Serialize)]
pub struct Scope {
    functions: Vec<Seed>,
    jumps: Vec<Value>,
}

/// A request about one function.
#[derive(Serialize)]
pub struct Question {
    function: u64,
    scope: Scope,
    knowledge: Knowledge,
    #[serde(skip)]
    pub entry: Address,
}

pub struct Subject {
    program: Program,
    ghidra: OnceLock<Seeds>,
}

impl Deref for Subject {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.program
    }
}

impl Subject {
    pub fn new(program: Program) -> Self {
        Self { program, ghidra: OnceLock::new() }
    }

    fn ghidra(&self) -> &Seeds {
        self.ghidra.get_or_init(|| self.ghidra_seeds().unwrap_or_default())
    }

    /// Those of Ghidra's functions that lie in none of the native engine's, and that the notebook allows.
    pub fn ghidra_functions(&self) -> impl Iterator<Item = &FunctionSeed> {
        let functions = self.ghidra().functions.iter();
        functions.filter(|seed| self.image().is_code(seed.address) && self.may_add_function(seed.address))
    }

    pub fn may_add_function(&self, address: Address) -> bool {
        let key = regate_notebook::Key::at(regate_notebook::Kind::Function, address);
        self.function_around(address).is_none() && self.notes().get(&key).is_none()
    }

    pub fn is_thumb(&self, address: Address) -> bool {
        self.image().is_code(address) && listing::is_thumb(self, address)
    }

    /// angr marks Thumb code by odd addresses.
    pub fn to_angr(&self, address: Address) -> u64 {
        address.0 | u64::from(self.is_thumb(address))
    }

    pub fn code_address(&self, from_angr: Address) -> Address {
        self.image().target.code_address(from_angr).0
    }

    /// Empty where only angr can decode it.
    pub fn instruction(&self, address: Address) -> String {
        let Ok(mut lister) = Lister::new(self) else { return String::new() };
        let instruction = lister.decode(address);
        match instruction.target.and_then(|target| self.name(target)) {
            Some(name) => format!("{} {}", instruction.mnemonic(), regate_kit::text::shorten(&name, 100)),
            None => instruction.text.clone(),
        }
    }

    /// Also through the stub that takes Thumb code to ARM's PLT.
    pub fn import_behind(&self, address: Address) -> Option<&Import> {
        match self.analysis().function_at(address).and_then(|function| function.thunk) {
            Some(Thunk::Function(target)) if self.given_name(address).is_none() => self.import(target),
            _ => self.import(address),
        }
    }

    pub fn name_or_default(&self, entry: Address) -> String {
        self.name(entry).map_or_else(|| format!("sub_{entry:x}"), String::from)
    }

    /// Prepares for the function that `at` lies in.
    pub fn question(&self, at: &At) -> Result<Question> {
        let address = self.resolve(at)?;
        let holds =
            |seed: &&FunctionSeed| seed.ranges.iter().any(|(start, end)| (*start..*end).contains(&address));
        let (entry, scope, mentioned) = if let Some(function) = self.function_around(address) {
            let whole =
                function.part_of.and_then(|whole| self.analysis().function_at(whole)).unwrap_or(function);
            let (scope, mentioned) = self.scope_of(whole);
            (whole.entry, scope, mentioned)
        } else if let Some(seed) = self.ghidra_functions().find(holds) {
            (seed.address, self.lone_scope(seed), self.entries().collect())
        } else if self.analysis().functions().is_empty() && self.image().is_code(address) {
            let ranges = vec![(address, address + UNBOUNDED_BYTES)];
            (
                address,
                self.lone_scope(&FunctionSeed { address, ranges, thumb: false, no_return: false }),
                BTreeSet::new(),
            )
        } else {
            return Err(self.function(at).expect_err("no function lies here"));
        };
        let knowledge = Knowledge::new(self, mentioned.into_iter().chain([entry]))?;
        Ok(Question { function: scope.functions[0].address, scope, knowledge, entry })
    }

    pub fn entries(&self) -> impl Iterator<Item = Address> {
        self.analysis().functions().iter().map(|function| function.entry)
    }

    pub fn whole_scope(&self) -> Scope {
        let native = Vec::from_iter(self.analysis().functions());
        let wholes = native.iter().filter(|function| function.part_of.is_none());
        let mut parts = BTreeMap::<Address, Vec<&Function>>::new();
        for part in &native {
            parts.entry(part.part_of.unwrap_or(part.entry)).or_default().push(part);
        }
        let seeds = wholes.map(|function| self.seed(function, &parts[&function.entry]));
        let functions = Vec::from_iter(seeds.chain(self.ghidra_functions().map(foreign_seed)));
        Scope { functions, jumps: self.jumps(&native, |_| true) }
    }

    /// The function first, then its callees; and all that its code refers to.
    fn scope_of(&self, function: &Function) -> (Scope, BTreeSet<Address>) {
        let analysis = self.analysis();
        let is_part =
            |other: &&Function| other.entry == function.entry || other.part_of == Some(function.entry);
        let mut scanned = Vec::from_iter(analysis.functions().iter().filter(is_part));
        let references = scanned.iter().flat_map(|part| analysis.references_of(part));
        let mut mentioned = BTreeSet::from_iter(references.map(|reference| reference.to));
        let forwarded =
            mentioned.iter().filter_map(|address| match analysis.function_at(*address)?.thunk? {
                Thunk::Function(target) => Some(target),
                Thunk::Import(_) => None,
            });
        mentioned.extend(Vec::from_iter(forwarded));
        let callees = mentioned.iter().filter_map(|address| analysis.function_at(*address));
        let mut callees = Vec::from_iter(callees.filter(|callee| !is_part(callee)));
        callees.sort_by_key(|callee| callee.size);

        let (mut functions, mut bytes) = (vec![self.seed(function, &scanned)], 0);
        for callee in callees {
            bytes += callee.size;
            let fits = bytes <= CALLEE_BYTES;
            functions.push(self.seed(callee, &[callee][..usize::from(fits)]));
            scanned.extend(fits.then_some(callee));
        }
        let jumps = self.jumps(&scanned, |from| scanned.iter().any(|function| function.contains(from)));
        (Scope { functions, jumps }, mentioned)
    }

    /// For a function whose calls nobody has listed.
    fn lone_scope(&self, seed: &FunctionSeed) -> Scope {
        let thunks = self.analysis().functions().iter().filter(|function| function.thunk.is_some());
        let functions =
            [foreign_seed(seed)].into_iter().chain(thunks.map(|thunk| self.seed(thunk, &[thunk])));
        let is_inside = |from| seed.ranges.iter().any(|(start, end)| (*start..*end).contains(&from));
        Scope { functions: functions.collect(), jumps: self.jumps(&[], is_inside) }
    }

    fn seed(&self, function: &Function, parts: &[&Function]) -> Seed {
        // A jump that only Ghidra resolved may lead to code outside the native engine's ranges.
        let is_inside = |address: &Address| parts.iter().any(|part| part.contains(*address));
        let Seeds { functions, jumps } = self.ghidra();
        let misses_code =
            jumps.iter().any(|jump| is_inside(&jump.from) && !jump.targets.iter().all(is_inside));
        let extra =
            misses_code.then(|| functions.iter().find(|seed| seed.address == function.entry)).flatten();
        let ranges = parts.iter().flat_map(|part| &part.ranges).map(|range| (range.start, range.end));
        let ranges = ranges.chain(extra.into_iter().flat_map(|seed| seed.ranges.clone()));
        let stands_for = self.import_behind(function.entry).map(|import| import.name.clone());
        Seed {
            address: function.entry.0 | u64::from(function.thumb),
            ranges: ranges.map(|(start, end)| (start.0, end.0)).collect(),
            no_return: function.no_return,
            prototype: stands_for.as_ref().and_then(|name| library_signature(self.image().target, name)),
            stands_for,
        }
    }

    /// The functions' tables, and the targets of such other jumps as Ghidra resolved.
    fn jumps(&self, functions: &[&Function], is_wanted: impl Fn(Address) -> bool) -> Vec<Value> {
        let jump = |from: Address, targets: &[Address], table: Value| {
            let thumb = u64::from(self.is_thumb(from));
            let targets = Vec::from_iter(targets.iter().map(|target| target.0 | thumb));
            (from, json!({ "address": from.0 | thumb, "targets": targets, "table": table }))
        };
        let from_ghidra = self.ghidra().jumps.iter().filter(|seed| is_wanted(seed.from));
        let tables = functions.iter().flat_map(|function| &function.jump_tables).map(|table| {
            let (address, size) = (table.range.start.0, table.range.end - table.range.start);
            jump(
                table.jump,
                &table.targets,
                json!({ "address": address, "size": size, "entry_size": table.entry_size }),
            )
        });
        let all = from_ghidra.map(|seed| jump(seed.from, &seed.targets, Value::Null)).chain(tables);
        BTreeMap::from_iter(all).into_values().collect()
    }

    /// Asks a question whose answer depends only on the program and the request.
    pub fn ask<R: DeserializeOwned>(
        &self,
        angr: &Angr,
        call: &Call,
        method: &'static str,
        body: &impl Serialize,
    ) -> Result<R> {
        angr.workers.ask(call, self, Request { method, body, timeout: angr.timeout, is_pure: true })
    }
}

fn foreign_seed(seed: &FunctionSeed) -> Seed {
    Seed {
        address: seed.address.0 | u64::from(seed.thumb),
        ranges: seed.ranges.iter().map(|(start, end)| (start.0, end.0)).collect(),
        no_return: seed.no_return,
        stands_for: None,
        prototype: None,
    }
}
