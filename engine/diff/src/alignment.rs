//! The instructions of two paired functions, side by side.

use std::time::{Duration, Instant};

use regate_analysis::Function;
use regate_image::Address;
use rustc_hash::{FxHashMap, FxHashSet};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::tokens::{Reader, Token, position};
use crate::{Build, Matching};

/// After this the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Same { old: Address, new: Address },
    Removed(Address),
    Added(Address),
}

pub fn align(old: (Build, &Function), new: (Build, &Function), matching: &Matching) -> Vec<Step> {
    let (olds, news) = (Reader::new(old.0).tokens(old.1), Reader::new(new.0).tokens(new.1));
    let hashes = |tokens: &[Token]| Vec::from_iter(tokens.iter().map(|token| token.hash));
    let deadline = Some(Instant::now() + PATIENCE);
    let operations = capture_diff_slices_deadline(Algorithm::Myers, &hashes(&olds), &hashes(&news), deadline);
    let equal = operations.iter().filter(|operation| operation.tag() == DiffTag::Equal);
    let partners: FxHashMap<_, _> = equal.flat_map(|same| same.old_range().zip(same.new_range())).collect();
    let partnered: FxHashSet<_> = partners.values().collect();

    // Tokens leave targets out, so a branch or call that now leads elsewhere shows only here.
    let leads_elsewhere = |a: &Token, b: &Token| {
        if let Some((x, y)) = a.local_target.zip(b.local_target) {
            let (x, y) = (position(&olds, x), position(&news, y));
            return partners.get(&x).is_some_and(|partner| *partner != y && partnered.contains(&y));
        }
        let targets = |build: Build, token: &Token| {
            Vec::from_iter(
                build.analysis.references_from(token.address..token.address + 1).iter().map(|found| found.to),
            )
        };
        let mut expected = targets(old.0, a).into_iter().filter_map(|callee| matching.of_old(callee));
        expected.any(|pair| !targets(new.0, b).contains(&pair.new))
    };

    let mut steps = Vec::new();
    for operation in operations {
        let (olds, news) = (&olds[operation.old_range()], &news[operation.new_range()]);
        if olds.len() != news.len() || !olds.iter().zip(news).any(|(a, b)| a.is_same(b)) {
            steps.extend(olds.iter().map(|token| Step::Removed(token.address)));
            steps.extend(news.iter().map(|token| Step::Added(token.address)));
            continue;
        }
        for (a, b) in olds.iter().zip(news) {
            if !a.is_same(b) || leads_elsewhere(a, b) {
                steps.extend([Step::Removed(a.address), Step::Added(b.address)]);
            } else {
                steps.push(Step::Same { old: a.address, new: b.address });
            }
        }
    }
    steps
}
