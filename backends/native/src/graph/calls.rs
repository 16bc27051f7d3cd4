//! Who calls whom. An import is one node, however it is reached.

use std::collections::HashSet;
use std::fmt;

use itertools::Itertools;
use regate_analysis::{Function, Reference, ReferenceKind, Thunk};
use regate_image::Address;
use regate_program::Program;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Serialize, JsonSchema)]
pub struct Node {
    pub address: Address,
    pub name: String,
}

impl Node {
    pub fn at(program: &Program, address: Address) -> Self {
        Self { address, name: program.place(address) }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[derive(Clone, Copy)]
pub struct Link {
    pub other: Address,
    /// The caller only takes the address, as for a callback or a thread.
    pub by_address: bool,
}

pub fn canonical(program: &Program, address: Address) -> Address {
    program.import(address).and_then(|import| program.import_address(import)).unwrap_or(address)
}

fn links(found: impl Iterator<Item = (Address, Reference)>) -> Vec<Link> {
    let links = found.map(|(other, reference)| Link {
        other,
        by_address: !reference.kind.is_call() && reference.kind != ReferenceKind::Jump,
    });
    links.sorted_by_key(|link| link.by_address).unique_by(|link| link.other).collect()
}

/// In the order of the calls.
pub fn callees(program: &Program, caller: Address) -> Vec<Link> {
    let analysis = program.analysis();
    let function =
        analysis.function_at(caller).filter(|function| !matches!(function.thunk, Some(Thunk::Import(_))));
    let references = function.into_iter().flat_map(|function| analysis.references_of(function));
    let leads_to_code = |reference: &&Reference| {
        let is_function = analysis.function_at(reference.to).is_some();
        match reference.kind {
            ReferenceKind::Call | ReferenceKind::TailCall => true,
            ReferenceKind::Jump => is_function && reference.to != caller,
            _ => is_function || program.import(reference.to).is_some_and(|import| !import.data),
        }
    };
    links(references.filter(leads_to_code).map(|reference| (canonical(program, reference.to), *reference)))
}

/// Each reference that makes a function a caller.
pub fn uses(program: &Program, callee: Address) -> impl Iterator<Item = (&Function, Reference)> {
    regate_program::references::references_to(program, callee).into_iter().filter_map(move |reference| {
        let caller = program.analysis().function_containing(reference.from)?;
        (caller.entry != callee || reference.kind.is_call()).then_some((caller, reference))
    })
}

pub fn callers(program: &Program, callee: Address) -> Vec<Link> {
    links(uses(program, callee).map(|(caller, reference)| (caller.entry, reference)))
}

/// Breadth first: the first `most` nodes within `depth` steps of `roots`, each with its distance.
pub fn reach(
    roots: &[Address],
    depth: usize,
    most: usize,
    next: impl Fn(Address) -> Vec<Link>,
) -> Vec<(Address, usize)> {
    let mut found = roots.iter().unique().map(|root| (*root, 0)).collect_vec();
    let mut seen: HashSet<_> = roots.iter().copied().collect();
    let mut done = 0;
    while let Some(&(node, distance)) = found.get(done).filter(|(_, at)| *at < depth && found.len() < most) {
        let unseen = next(node).into_iter().filter(|link| seen.insert(link.other));
        found.extend(unseen.map(|link| (link.other, distance + 1)));
        done += 1;
    }
    found.truncate(most);
    found
}
