//! Applies a list's `filter` on all cores.

use rayon::prelude::*;
use regate_kit::Filter;
use regate_program::Program;

/// The `items` that `keeps` says yes to, in their order.
pub fn chosen<'a, T: Sync>(
    program: &Program,
    items: &'a [T],
    filter: &Filter,
    keeps: impl Fn(&Filter, &T) -> bool + Sync,
) -> Vec<&'a T> {
    // Threads that share a regex contend for its scratch space.
    let tried = items
        .par_iter()
        .with_min_len(1024)
        .map_with(filter.clone(), |filter, item| keeps(filter, item).then_some(item));
    program.in_parallel(|| tried.flatten_iter().collect())
}
