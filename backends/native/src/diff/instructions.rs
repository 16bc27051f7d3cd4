//! The instruction diff of one pair of functions.

use std::fmt;

use regate_analysis::FlowKind;
use regate_diff::{Pair, Step, align};
use regate_kit::{Explain, Page, Paging, Result};
use regate_program::At;
use regate_program::verbs::InstructionRow;
use schemars::JsonSchema;
use serde::Serialize;

use super::incidental::{self, Change};
use super::{Comparison, build};
use crate::listing::Lister;

const CONTEXT: usize = 3;
/// A diff with no more changed lines than this is shown whole.
const SHORT_DIFF: usize = 40;

#[derive(Serialize, JsonSchema)]
pub struct Line {
    /// `-` in the old build only, `+` in the new only, or a space.
    change: char,
    #[serde(flatten)]
    row: InstructionRow,
    #[serde(skip)]
    after_gap: bool,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{} {}", if self.after_gap { "...\n" } else { "" }, self.change, self.row)
    }
}

impl Comparison {
    pub(super) fn steps(&self, pair: &Pair) -> Vec<Step> {
        let functions =
            self.old.analysis().function_at(pair.old).zip(self.new.analysis().function_at(pair.new));
        let aligned =
            functions.map(|(a, b)| align((build(&self.old), a), (build(&self.new), b), &self.matching));
        aligned.unwrap_or_default()
    }

    /// `at` is in the new build, or else is a name that only the old one knows.
    fn pair(&self, at: &At) -> Result<&Pair> {
        match self.new.function(at) {
            Ok(function) => (self.matching.pairs.iter().find(|pair| pair.new == function.entry))
                .with_context(|| {
                    format!("{at} was added: the old build has no counterpart. Disassemble it instead.")
                }),
            Err(error) => (self.matching.of_old(self.old.function(at).map_err(|_| error)?.entry))
                .with_context(|| format!("{at} was removed: the new build has no counterpart.")),
        }
    }
}

/// Takes the incidental changes out of a long diff, unless it has no others. Gives their number.
fn condense(steps: &mut Vec<Step>, old: &mut Lister, new: &mut Lister) -> usize {
    let changes = steps.iter().enumerate().filter_map(|(line, step)| {
        let (is_added, instruction) = match *step {
            Step::Same { .. } => return None,
            Step::Removed(address) => (false, old.decode(address)),
            Step::Added(address) => (true, new.decode(address)),
        };
        // A call's text has an address too, but its target is what matters.
        let is_branch = instruction.target.is_some() && instruction.flow != FlowKind::Call;
        let text = if is_branch { instruction.mnemonic() } else { &instruction.text };
        Some((instruction.target.is_none() || is_branch).then(|| Change {
            line,
            is_added,
            text: text.into(),
            is_branch,
        }))
    });
    let changes = Vec::from_iter(changes);
    let count = changes.len();
    let hidden = incidental::lines(&Vec::from_iter(changes.into_iter().flatten()));
    if count <= SHORT_DIFF || hidden.len() == count {
        return 0;
    }
    let kept = steps.iter().enumerate().filter_map(|(line, step)| match (*step, hidden.contains(&line)) {
        (Step::Added(address), true) => Some(Step::Same { old: address, new: address }),
        (step, is_hidden) => (!is_hidden).then_some(step),
    });
    *steps = kept.collect();
    hidden.len()
}

pub(super) fn page(
    comparison: &Comparison,
    at: &At,
    exact: bool,
    paging: Paging,
    budget: usize,
) -> Result<Page<Line>> {
    let pair = comparison.pair(at)?;
    let (mut old, mut new) = (Lister::new(&comparison.old)?, Lister::new(&comparison.new)?);
    let mut steps = comparison.steps(pair);
    let hidden = if exact { 0 } else { condense(&mut steps, &mut old, &mut new) };
    let is_shown = |index: &usize| {
        let mut near =
            steps.iter().skip(index.saturating_sub(CONTEXT)).take(CONTEXT + 1 + CONTEXT.min(*index));
        near.any(|step| !matches!(step, Step::Same { .. }))
    };
    let page =
        Page::of(Vec::from_iter((0..steps.len()).filter(is_shown)), paging.or_all(), budget, |index| {
            let (change, row) = match steps[index] {
                Step::Same { new: address, .. } => (' ', new.row(address)),
                Step::Removed(address) => ('-', old.row(address)),
                Step::Added(address) => ('+', new.row(address)),
            };
            Line {
                change,
                row: InstructionRow { label: None, ..row },
                after_gap: index > 0 && !is_shown(&(index - 1)),
            }
        });
    let (from, to) = (comparison.old.place(pair.old), comparison.new.place(pair.new));
    let verdict = match (page.total, pair.similarity == 1.0) {
        (0, true) => Some(format!("{from} and {to} differ only in addresses.")),
        (0, false) => {
            Some(format!("{from} and {to} have the same instructions, but a jump table or a callee differs."))
        }
        _ => (hidden > 0).then(|| {
            format!("{hidden} more lines differ only in registers, stack slots, order or layout; exact=true marks them too.")
        }),
    };
    Ok(page
        .headed(format!("- {} {from}\n+ {} {to}, similarity {:.2}", pair.old, pair.new, pair.similarity))
        .noting(verdict))
}
