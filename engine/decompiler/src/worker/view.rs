//! The program as one decompilation sees it.

use std::collections::BTreeMap;

use itertools::Itertools;
use regate_sleigh::{Function, Host, Opcode};
use rustc_hash::FxHashMap;

use super::dispatches;
use super::sites::Values;
use super::variadics::Variadics;
use super::xml::{Claim, Encoder, Quoted};
use crate::protocol::{Call, Hint, Job, Place, Symbol, SymbolKind};
use crate::system_calls::{ANY, stand_in};
use crate::types::{Prototype, Type};

/// Past the headers of a program that is linked at zero.
const LOWEST_DATA: u64 = 0x200;

/// What one pass has shown, for the next.
pub struct Lessons {
    pub orders: String,
    pub variadics: Variadics,
    /// Calls that end the program, and their targets.
    pub exits: Vec<(u64, u64)>,
}

/// What the code of each callee without a prototype shows.
pub type Recovered = FxHashMap<u64, (Prototype, Claim)>;

/// The program as one job sees it.
pub struct View<'a> {
    pub encoder: Encoder<'a>,
    pub job: &'a Job,
    pub recovered: &'a Recovered,
}

impl Host for View<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        let (job, convention) = (self.job, &self.encoder.language.convention);
        if let Some(target) = dispatches::entry(&job.dispatches, convention, address) {
            let length = bytes.len().min(convention.word as usize);
            convention.encode(&mut bytes[..length], target.into());
            return true;
        }
        let is_code =
            self.encoder.language.swaps_code && job.ranges.iter().any(|range| range.contains(&address));
        let is_mapped = self.encoder.remote.read(address, bytes);
        if is_code {
            bytes.chunks_exact_mut(if job.thumb { 2 } else { 4 }).for_each(<[u8]>::reverse);
        }
        is_mapped
    }

    fn symbol(&mut self, address: u64, size: u32) -> String {
        let (job, Place { read_only, symbol }) = (self.job, self.encoder.remote.place(address));
        let start = symbol.as_ref().map_or(address, |symbol| symbol.address);
        let is_referenced = [address, start].iter().any(|at| job.references.binary_search(at).is_ok());
        // Any number is tried as the address of one byte.
        if size == 1 && job.references_are_complete && !is_referenced {
            return r#"<answer readonly="0"/>"#.into();
        }
        // Text that is copied by the word reads best as plain constants, which become one `strncpy`.
        let is_copied = |symbol: &Symbol| match &symbol.kind {
            SymbolKind::Typed(Type::Array(element, _)) => read_only && size > 1 && **element == Type::CHAR,
            _ => false,
        };
        let symbol = symbol.filter(|symbol| !is_copied(symbol));
        // The decompiler finds the function's own parameters better.
        let recovered = self.recovered.get(&address).filter(|_| address != job.entry);
        let xml = symbol.map(|symbol| self.encoder.symbol(&symbol, size.max(1).into(), recovered));
        format!(r#"<answer readonly="{}">{}</answer>"#, u8::from(read_only), xml.unwrap_or_default())
    }

    fn definition(&mut self, name: &str) -> String {
        self.encoder.definition(name)
    }
}

impl View<'_> {
    pub fn first_orders(&mut self) -> String {
        let kernel = stand_in(self.encoder.remote.word, ANY);
        let mut orders = String::from_iter(self.job.hints.iter().map(|hint| match hint {
            Hint::EntersKernel(at) => format!(r#"<trap at="{at}" to="{kernel}"/>"#),
            Hint::Returns(at) => format!(r#"<return at="{at}"/>"#),
            Hint::Pads(at) => format!(r#"<padding at="{at}" register="r3"/>"#),
        }));
        for call in self.job.calls.iter().filter(|call| call.tail || call.certain) {
            let (tail, certain) = (u8::from(call.tail), u8::from(call.certain));
            orders +=
                &format!(r#"<call at="{}" to="{}" tail="{tail}" certain="{certain}"/>"#, call.at, call.to);
        }
        for local in &self.job.locals {
            let (name, ctype) = (Quoted(&local.name), self.encoder.sized(&local.ctype));
            orders += &format!(r#"<local name="{name}" offset="{}">{ctype}</local>"#, local.offset as u64);
        }
        // A small program has data below the usual limit, and no number is taken for an address there.
        if self.job.references_are_complete {
            orders += &format!(r#"<pointers from="{LOWEST_DATA}"/>"#);
        }
        orders + &dispatches::orders(&self.job.dispatches, self.encoder.remote.word)
    }

    /// What differs from one call of a function to the next: its variadic arguments, and whether it returns.
    pub fn overrides(&mut self, Lessons { variadics, exits, .. }: &Lessons) -> String {
        let calls = |is_special: &dyn Fn(&Call) -> bool| {
            Vec::from_iter(
                self.job.calls.iter().filter(|call| is_special(call)).map(|call| (call.at, call.to)),
            )
        };
        let dead_ends =
            BTreeMap::from_iter(calls(&|call| call.dead_end).into_iter().chain(exits.iter().copied()));
        let recursive = calls(&|call| call.to == self.job.entry && self.recovered.contains_key(&call.to));
        let with_variadics = variadics.iter().map(|(at, (to, _))| (*at, *to));
        let sites = BTreeMap::from_iter(dead_ends.clone().into_iter().chain(recursive).chain(with_variadics));
        let mut overrides = sites.into_iter().filter_map(|(at, to)| {
            let (_, mut callee) = self.encoder.remote.callee(to)?;
            let known = match (callee.prototype.clone(), variadics.get(&at)) {
                (Some(mut prototype), Some((_, types))) => {
                    let fixed = prototype.parameters.len();
                    prototype.parameters.extend(types.iter().map(|ctype| (String::new(), ctype.clone())));
                    Some((prototype, Claim::OneCall(fixed)))
                }
                _ if callee.no_return => return None,
                (Some(prototype), None) => Some((prototype, Claim::Exact)),
                (None, _) => self.recovered.get(&to).cloned(),
            };
            callee.no_return |= dead_ends.contains_key(&at);
            let call =
                self.encoder.call(&callee, known.as_ref().map(|(prototype, claim)| (prototype, *claim)));
            Some(format!(r#"<override at="{at}" {call}</override>"#))
        });
        overrides.join("")
    }

    /// The switches that our analysis understood and the decompiler took for calls.
    pub fn missed_switches(&self, function: &Function) -> String {
        let missed = self.job.switches.iter().filter(|(jump, targets)| {
            !targets.is_empty()
                && function.ssa.ops().any(|op| op.address == *jump && op.code == Opcode::CallInd)
        });
        missed.map(|(jump, targets)| dispatches::switch(*jump, targets)).join("")
    }

    /// The system calls whose number turned out to be a constant that has a name.
    pub fn named_system_calls(&mut self, function: &Function) -> String {
        let (values, word) = (Values::new(&function.ssa), self.encoder.remote.word);
        let calls = function.ssa.ops().filter(|op| values.target(op) == Some(stand_in(word, ANY)));
        String::from_iter(calls.filter_map(|op| {
            let named = stand_in(word, values.constant(*op.inputs.get(1)?)?.min(ANY));
            self.encoder.remote.callee(named).map(|_| format!(r#"<trap at="{}" to="{named}"/>"#, op.address))
        }))
    }

    /// glibc's `error` exits if it is given a status.
    pub fn missed_exits(&mut self, function: &Function) -> Vec<(u64, u64)> {
        let (values, calls) = (Values::new(&function.ssa), &self.job.calls);
        let exits = function.ssa.ops().filter_map(|op| {
            let target = values.target(op)?;
            let name = self.encoder.remote.callee(target)?.1.library_name?;
            (matches!(&*name, "error" | "error_at_line") && values.constant(*op.inputs.get(1)?)? != 0)
                .then_some((op.address, target))
        });
        exits.filter(|(at, _)| !calls.iter().any(|call| call.at == *at && call.dead_end)).collect()
    }
}
