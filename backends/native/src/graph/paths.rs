//! The shortest ways from some functions to another.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use itertools::Itertools;
use rayon::prelude::*;
use regate_image::Address;
use regate_program::Program;

use super::calls::{Link, callees, uses};

/// Bounds the search for further paths in a graph full of cycles.
const MOST_PATH_STEPS: usize = 50_000;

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
        for index in std::mem::take(&mut level).into_iter().map(|index| index as usize) {
            if distances[index].is_none() {
                distances[index] = Some(distance);
                level.extend(&all.0[index]);
            }
        }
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

/// Up to `most` paths without cycles, shortest first, of at most `depth` calls.
pub fn shortest(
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
