//! Who calls whom. An import is one node, however it is reached.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::fmt;

use itertools::Itertools;
use rayon::prelude::*;
use regate_analysis::{Function, Reference, ReferenceKind, Thunk};
use regate_image::Address;
use regate_program::Program;
use schemars::JsonSchema;
use serde::Serialize;

/// Bounds the search for further paths in a graph full of cycles.
const MOST_PATH_STEPS: usize = 50_000;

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

fn uses(program: &Program, callee: Address) -> impl Iterator<Item = (&Function, Reference)> {
    regate_program::references::references_to(program, callee).into_iter().filter_map(move |reference| {
        let caller = program.analysis().function_containing(reference.from)?;
        (caller.entry != callee || reference.kind.is_call()).then_some((caller, reference))
    })
}

pub fn callers(program: &Program, callee: Address) -> Vec<Link> {
    links(uses(program, callee).map(|(caller, reference)| (caller.entry, reference)))
}

/// The callers of every function. All are given by their index in the analysis.
struct AllCallers(Vec<Box<[u32]>>);

fn caller_indexes(program: &Program, callee: Address) -> Box<[u32]> {
    let functions = program.analysis().functions();
    uses(program, callee)
        .filter_map(|(caller, _)| Some(functions.element_offset(caller)? as u32))
        .dedup()
        .collect()
}

/// How many calls it takes from a node to `goal`. This may cross the whole program, so it has an index.
fn distances_to(program: &Program, goal: Address) -> impl Fn(Address) -> Option<usize> {
    let (analysis, functions) = (program.analysis(), program.analysis().functions());
    let all = program.memo(|| {
        AllCallers(functions.par_iter().map(|callee| caller_indexes(program, callee.entry)).collect())
    });
    let mut distances = vec![None; functions.len()];
    let (mut level, mut distance) = (caller_indexes(program, goal).into_vec(), 1);
    while !level.is_empty() {
        level.retain(|index| {
            distances[*index as usize].is_none() && distances[*index as usize].replace(distance).is_none()
        });
        level = level.iter().flat_map(|index| &all.0[*index as usize]).copied().collect();
        distance += 1;
    }
    move |node| {
        if node == goal {
            Some(0)
        } else {
            distances[functions.element_offset(analysis.function_at(node)?)?]
        }
    }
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

/// Up to `most` paths without cycles, shortest first, of at most `depth` calls.
pub fn paths(
    program: &Program,
    starts: &[Address],
    goal: Address,
    depth: usize,
    most: usize,
) -> Vec<Vec<Link>> {
    let remaining = distances_to(program, goal);
    // Among paths that will be equally long, the one furthest along goes first.
    let mut partial: Vec<Vec<Link>> = Vec::new();
    let mut queue = BinaryHeap::new();
    let offer = |queue: &mut BinaryHeap<_>, partial: &mut Vec<_>, path: Vec<Link>| {
        let to_go = path.last().and_then(|last| remaining(last.other));
        if let Some(to_go) = to_go.filter(|to_go| path.len() - 1 + *to_go <= depth) {
            queue.push(Reverse((path.len() + to_go, to_go, partial.len())));
            partial.push(path);
        }
    };
    for start in starts.iter().unique() {
        offer(&mut queue, &mut partial, vec![Link { other: *start, by_address: false }]);
    }
    let (mut found, mut known_callees) = (Vec::new(), HashMap::new());
    while let Some(Reverse((_, to_go, index))) = queue.pop().filter(|_| found.len() < most) {
        let path = std::mem::take(&mut partial[index]);
        if to_go == 0 {
            found.push(path);
        } else if partial.len() < MOST_PATH_STEPS || found.is_empty() {
            let last = path[path.len() - 1].other;
            for link in known_callees.entry(last).or_insert_with(|| callees(program, last)).iter() {
                if path.iter().all(|step| step.other != link.other) {
                    offer(&mut queue, &mut partial, [&path[..], &[*link]].concat());
                }
            }
        }
    }
    found
}
