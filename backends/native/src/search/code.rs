//! What the searches of every function's instructions share.

use itertools::Itertools;
use parking_lot::Mutex;
use rayon::prelude::*;
use regate_analysis::Function;
use regate_image::Address;
use regate_program::Program;

use super::{Kind, MOST_HITS, Patience};
use crate::listing::Lister;

const FUNCTIONS_A_JOB: usize = 64;
const JOBS_A_WAVE: usize = 256;

/// Kept for the next page.
#[derive(Default)]
struct LastSearch(Mutex<Option<(Query, Vec<Address>)>>);

type Query = (Kind, String);

/// What is found in all functions, sorted, and at most [`MOST_HITS`]. Each thread makes finders of its own.
pub(super) fn in_functions<F: FnMut(&Function) -> Vec<Address>>(
    program: &Program,
    query: Query,
    patience: &Patience,
    finder: impl Fn() -> F + Sync,
) -> Vec<Address> {
    let last = program.memo(LastSearch::default);
    if let Some((_, found)) = last.0.lock().as_ref().filter(|(known, _)| *known == query) {
        return found.clone();
    }
    let functions = program.analysis().functions();
    let (mut found, mut done) = (Vec::new(), 0);
    // In waves, so that the hits kept at the limit are always the first ones.
    program.in_parallel(|| {
        for wave in functions.chunks(JOBS_A_WAVE * FUNCTIONS_A_JOB) {
            let jobs = wave.par_chunks(FUNCTIONS_A_JOB).filter(|_| patience.lasts());
            let hits = jobs.map_init(&finder, |find, job| job.iter().flat_map(find).collect_vec());
            found.par_extend(hits.flatten_iter());
            done += wave.len();
            patience.call.progress(done as f64, Some(functions.len() as f64), "searching functions");
            if found.len() >= MOST_HITS {
                break;
            }
        }
    });
    let found = found.into_iter().sorted().dedup().take(MOST_HITS).collect_vec();
    *last.0.lock() = patience.lasts().then(|| (query, found.clone()));
    found
}

pub(super) fn shown(lister: &mut Lister, start: Address, count: usize) -> String {
    let rows = lister.starts(start..Address(u64::MAX), count).into_iter().map(|address| lister.row(address));
    let texts =
        rows.map(|row| row.comment.into_iter().fold(row.text, |text, comment| format!("{text} ({comment})")));
    regate_kit::text::one_line(&texts.collect_vec().join("; ")).into()
}
