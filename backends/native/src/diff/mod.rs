//! `diff`: what changed between two builds.

mod carry;
mod incidental;
mod instructions;

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use regate_analysis::Disassembler;
use regate_diff::{Build, Matching, match_functions};
use regate_image::Address;
use regate_kit::{Call, Effect, Explain, Filter, Page, Paging, Result, Tool, ensure};
use regate_program::{At, BinaryId, Program};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Native;
use crate::graph::calls::Node;

pub fn tool() -> Tool<Native> {
    let description = "Compare `binary` with an `old` build (default: the annotated file that was at its path before): \
        changed, added and removed functions, or with `at` one function's instructions.";
    Tool::new("diff", description, Effect::Edits, diff)
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Changed,
    Added,
    Removed,
    Identical,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    old: Option<String>,
    at: Option<At>,
    /// Default: all but identical
    #[serde(default)]
    show: Vec<Status>,
    #[serde(default)]
    filter: Filter,
    /// With `at`: also list changes of register, stack slot or order in a long diff
    #[serde(default)]
    exact: bool,
    /// Copy the old notebook's names, comments and types to `binary`
    #[serde(default)]
    carry: bool,
    #[serde(flatten)]
    paging: Paging,
}

struct Comparison {
    old: Program,
    new: Program,
    matching: Arc<Matching>,
}

/// The new build remembers its last comparison.
#[derive(Default)]
struct LastMatching(Mutex<Option<(OldBuild, Arc<Matching>)>>);

/// With the fingerprint of what its notebook changes.
type OldBuild = (BinaryId, u64);

fn build(program: &Program) -> Build<'_> {
    Build { image: program.image(), analysis: program.analysis() }
}

impl Comparison {
    fn new(old: Program, new: Program) -> Result<Self> {
        let (old_arch, new_arch) = (old.image().target.arch, new.image().target.arch);
        ensure!(
            old_arch == new_arch,
            "Cannot compare {old_arch} code with {new_arch} code. Compare builds for one processor."
        );
        Disassembler::for_image(new.image(), false)?;
        // One analysis has stretches that use one core. These threads are not rayon's, so they may wait.
        let (newer, older) = std::thread::scope(|scope| {
            scope.spawn(|| old.analysis());
            (build(&new), build(&old))
        });
        let key = (old.id(), old.notes().analysis_fingerprint());
        let last = new.memo(LastMatching::default);
        let known = last.0.lock().clone().filter(|(known, _)| *known == key);
        let matching = known.map(|(_, matching)| matching);
        let matching =
            matching.unwrap_or_else(|| Arc::new(new.in_parallel(|| match_functions(older, newer))));
        *last.0.lock() = Some((key, matching.clone()));
        Ok(Self { old, new, matching })
    }
}

#[derive(Serialize, JsonSchema)]
struct FunctionChange {
    status: Status,
    old: Option<Node>,
    new: Option<Node>,
    similarity: Option<f64>,
    old_size: Option<u64>,
    new_size: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Totals {
    identical: usize,
    changed: usize,
    added: usize,
    removed: usize,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Difference {
    Functions {
        #[serde(flatten)]
        totals: Totals,
        #[serde(flatten)]
        page: Page<FunctionChange>,
    },
    Instructions(Page<instructions::Line>),
}

fn diff(native: &Native, call: &Call, arguments: Arguments) -> Result<Difference> {
    let new = native.library.binary(&arguments.binary)?;
    let old = match &arguments.old {
        Some(path) => native.library.binary(path)?,
        None => {
            new.earlier_build().context("No other annotated file was at this path before, so give `old`.")?
        }
    };
    let mut comparison = Comparison::new(old.program()?, new.program()?)?;
    let mut notes = [comparison.old.caveats(), comparison.new.caveats()].concat();
    if arguments.carry {
        notes.push(carry::carry(&comparison)?);
        comparison.new = new.with_notes(new.notebook().snapshot()?).program()?;
    }
    Ok(match &arguments.at {
        Some(at) => Difference::Instructions(
            instructions::page(&comparison, at, arguments.exact, arguments.paging, call.budget())?
                .noting(notes),
        ),
        None => functions(&comparison, call, &arguments, notes),
    })
}

fn functions(comparison: &Comparison, call: &Call, arguments: &Arguments, notes: Vec<String>) -> Difference {
    let Comparison { old, new, matching } = comparison;
    let (identical, changed): (Vec<_>, Vec<_>) =
        matching.pairs.iter().copied().partition(|pair| pair.similarity == 1.0);
    let (added, removed) = (&matching.added, &matching.removed);
    let totals = Totals {
        identical: identical.len(),
        changed: changed.len(),
        added: added.len(),
        removed: removed.len(),
    };
    let paired = |status| {
        move |pair: regate_diff::Pair| (status, Some(pair.old), Some(pair.new), Some(pair.similarity))
    };
    let all = (changed
        .into_iter()
        .sorted_by(|a, b| a.similarity.total_cmp(&b.similarity))
        .map(paired(Status::Changed)))
    .chain(added.iter().map(|address| (Status::Added, None, Some(*address), None)))
    .chain(removed.iter().map(|address| (Status::Removed, Some(*address), None, None)))
    .chain(identical.into_iter().map(paired(Status::Identical)));
    let is_named = |program: &Program, address: Option<Address>| {
        address.is_some_and(|address| {
            arguments.filter.matches_all() || arguments.filter.matches(&program.place(address))
        })
    };
    let shown = all.filter(|(status, a, b, _)| {
        let wanted = if arguments.show.is_empty() {
            *status != Status::Identical
        } else {
            arguments.show.contains(status)
        };
        wanted && (is_named(old, *a) || is_named(new, *b))
    });
    let size =
        |program: &Program, address: Option<Address>| Some(program.analysis().function_at(address?)?.size);
    let page =
        Page::of(shown.collect_vec(), arguments.paging, call.budget(), |(status, a, b, similarity)| {
            FunctionChange {
                status,
                old: a.map(|address| Node::at(old, address)),
                new: b.map(|address| Node::at(new, address)),
                similarity: similarity.map(|share| (f64::from(share) * 100.0).round() / 100.0),
                old_size: size(old, a),
                new_size: size(new, b),
            }
        });
    Difference::Functions { totals, page: page.noting(notes) }
}

impl fmt::Display for FunctionChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", crate::listing::word(&self.status))?;
        self.similarity
            .iter()
            .filter(|share| **share < 1.0)
            .try_for_each(|share| write!(f, " {share:.2}"))?;
        let sides = [self.old.as_ref().zip(self.old_size), self.new.as_ref().zip(self.new_size)];
        let mut sides =
            sides.into_iter().flatten().map(|(node, size)| format!("{} {node} ({size} B)", node.address));
        write!(f, " {}", sides.join(" -> "))
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instructions(page) => page.fmt(f),
            Self::Functions { totals: Totals { identical, changed, added, removed }, page } => {
                write!(
                    f,
                    "Functions: {identical} identical, {changed} changed, {added} added, {removed} removed.\n{page}"
                )
            }
        }
    }
}
