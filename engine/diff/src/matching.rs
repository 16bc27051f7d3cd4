//! Pairs functions, from the surest evidence to the weakest.
//!
//! Names, code and strings that occur once on each side give anchors. Each new pair then vouches for its
//! callees and callers, and for what lies between it and the next pair, since linkers keep the order.
//! What is left is paired by similarity alone.

use rayon::prelude::*;
use regate_image::Address;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Build;
use crate::features::{self, Features};
use crate::tokens::{self, Reader};

/// The least similarity for a pair with other evidence, and for one with none.
const PLAUSIBLE: f32 = 0.45;
const CONVINCING: f32 = 0.7;
/// Shorter functions resemble each other by chance.
const DISTINCTIVE_LENGTH: usize = 8;
/// These keep the work linear: the most pairs compared in one group, and neighbours by length for one function.
const MOST_COMPARISONS: usize = 40_000;
const NEAREST_BY_LENGTH: usize = 100;
const MOST_ROUNDS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub old: Address,
    pub new: Address,
    /// 1 only if the code is the same but for addresses, and calls the same functions.
    pub similarity: f32,
}

#[derive(Debug)]
pub struct Matching {
    /// Sorted by the old address.
    pub pairs: Vec<Pair>,
    pub removed: Vec<Address>,
    pub added: Vec<Address>,
}

impl Matching {
    pub fn of_old(&self, old: Address) -> Option<&Pair> {
        self.pairs.binary_search_by_key(&old, |pair| pair.old).ok().map(|index| &self.pairs[index])
    }
}

struct Side {
    features: Vec<Features>,
    partners: Vec<Option<usize>>,
}

impl Side {
    fn new(build: Build) -> Self {
        let features = features::of_build(build);
        Self { partners: vec![None; features.len()], features }
    }

    /// Each once, in the order given.
    fn unpaired(&self, among: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut seen = FxHashSet::default();
        among.into_iter().filter(|index| self.partners[*index].is_none() && seen.insert(*index)).collect()
    }

    fn all_unpaired(&self) -> Vec<usize> {
        self.unpaired(0..self.features.len())
    }

    fn grouped<K: IntoIterator<Item = u64>>(
        &self,
        among: &[usize],
        keys: &impl Fn(&Features) -> K,
    ) -> FxHashMap<u64, Vec<usize>> {
        let mut groups = FxHashMap::<_, Vec<_>>::default();
        for index in self.unpaired(among.iter().copied()) {
            keys(&self.features[index])
                .into_iter()
                .for_each(|key| groups.entry(key).or_default().push(index));
        }
        groups
    }
}

struct Matcher {
    old: Side,
    new: Side,
    /// Pairs whose neighbours are still to be looked at.
    fresh: Vec<(usize, usize)>,
}

pub fn match_functions(old: Build, new: Build) -> Matching {
    let (old_side, new_side) = rayon::join(|| Side::new(old), || Side::new(new));
    let mut matcher = Matcher { old: old_side, new: new_side, fresh: Vec::new() };
    matcher.run();
    let entry = |build: Build, index: usize| build.analysis.functions()[index].entry;
    let paired = matcher.old.partners.par_iter().enumerate().filter_map(|(a, b)| Some((a, (*b)?)));
    let pairs = paired.map_init(
        || (Reader::new(old), Reader::new(new)),
        |readers, (a, b)| {
            let functions = (&old.analysis.functions()[a], &new.analysis.functions()[b]);
            let verdict = matcher.verdict_from(0.0, a, b).unwrap_or_default();
            let is_same = verdict < 1.0
                && matcher.old.features[a].length() == matcher.new.features[b].length()
                && !matcher.calls_differ(a, b)
                && tokens::are_same((&mut readers.0, functions.0), (&mut readers.1, functions.1));
            Pair {
                old: functions.0.entry,
                new: functions.1.entry,
                similarity: if is_same { 1.0 } else { verdict },
            }
        },
    );
    Matching {
        pairs: pairs.collect(),
        removed: matcher.old.all_unpaired().into_iter().map(|index| entry(old, index)).collect(),
        added: matcher.new.all_unpaired().into_iter().map(|index| entry(new, index)).collect(),
    }
}

impl Matcher {
    fn run(&mut self) {
        let (olds, news) = (self.old.all_unpaired(), self.new.all_unpaired());
        self.pair_unique(&olds, &news, 0.0, |function| function.name);
        self.pair_unique(&olds, &news, 0.0, |function| {
            (function.length() >= DISTINCTIVE_LENGTH).then_some(function.exact)
        });
        self.pair_unique(&olds, &news, 0.5, |function| function.landmarks.clone());
        self.spread();
        self.pair_by_similarity_alone();
        self.spread();
        self.pair_twins_in_order();
    }

    fn spread(&mut self) {
        for _ in 0..MOST_ROUNDS {
            self.pair_between_neighbours(CONVINCING);
            self.follow_calls();
            self.pair_between_neighbours(PLAUSIBLE);
            if self.fresh.is_empty() {
                break;
            }
        }
    }

    /// Whether two equal bodies call functions that are known to differ.
    fn calls_differ(&self, a: usize, b: usize) -> bool {
        let mut calls = self.old.features[a].callees.iter().zip(&self.new.features[b].callees);
        calls.any(|(x, y)| {
            self.old.partners[*x] != Some(*y)
                && (self.old.partners[*x].is_some() || self.new.partners[*y].is_some())
        })
    }

    /// Their similarity, if it is at least `least`.
    fn verdict_from(&self, least: f32, a: usize, b: usize) -> Option<f32> {
        let similarity = self.old.features[a].similarity(&self.new.features[b], least)?;
        Some(if similarity == 1.0 && self.calls_differ(a, b) { 0.99 } else { similarity })
    }

    fn pair(&mut self, a: usize, b: usize) {
        if self.old.partners[a].is_none() && self.new.partners[b].is_none() {
            (self.old.partners[a], self.new.partners[b]) = (Some(b), Some(a));
            self.fresh.push((a, b));
        }
    }

    /// Pairs functions that share a key which no other candidate has.
    fn pair_unique<K: IntoIterator<Item = u64>>(
        &mut self,
        olds: &[usize],
        news: &[usize],
        least: f32,
        keys: impl Fn(&Features) -> K,
    ) {
        let news = self.new.grouped(news, &keys);
        let unique = self.old.grouped(olds, &keys).into_iter().filter_map(|(key, group)| {
            match (&group[..], &news.get(&key)?[..]) {
                ([a], [b]) => Some((*a, *b)),
                _ => None,
            }
        });
        self.pair_best_first(unique.collect(), least);
    }

    fn pair_best_first(&mut self, mut candidates: Vec<(usize, usize)>, least: f32) {
        candidates.sort_unstable();
        candidates.dedup();
        let candidates = candidates.into_par_iter().with_min_len(256);
        let mut scored: Vec<_> =
            candidates.filter_map(|(a, b)| Some((self.verdict_from(least, a, b)?, a, b))).collect();
        // The sort is stable, so twins pair in address order.
        scored.sort_by(|x, y| y.0.total_cmp(&x.0));
        scored.into_iter().for_each(|(_, a, b)| self.pair(a, b));
    }

    fn follow_calls(&mut self) {
        while !self.fresh.is_empty() {
            // Equal bodies call the same functions in the same order, which is surer than what follows.
            let mut next = 0;
            while let Some(&(a, b)) = self.fresh.get(next) {
                next += 1;
                let (olds, news) =
                    (self.old.features[a].callees.clone(), self.new.features[b].callees.clone());
                if self.old.features[a].exact == self.new.features[b].exact && olds.len() == news.len() {
                    let open = olds.into_iter().zip(news).filter(|(x, _)| self.old.partners[*x].is_none());
                    self.pair_best_first(open.collect(), PLAUSIBLE);
                }
            }
            for (a, b) in std::mem::take(&mut self.fresh) {
                for relatives in [|f: &Features| f.callees.clone(), |f: &Features| f.callers.clone()] {
                    let olds = self.old.unpaired(relatives(&self.old.features[a]));
                    let news = self.new.unpaired(relatives(&self.new.features[b]));
                    self.pair_in_order(
                        &olds,
                        &news,
                        if olds.len() == 1 && news.len() == 1 { PLAUSIBLE } else { CONVINCING },
                    );
                }
            }
        }
    }

    /// Looks at each run of unpaired functions, and at the run beside its neighbours' partners.
    fn pair_between_neighbours(&mut self, least: f32) {
        for run in self.old.all_unpaired().chunk_by(|a, b| a + 1 == *b) {
            let is_open = |index: &usize| self.new.partners[*index].is_none();
            let before =
                run[0].checked_sub(1).and_then(|index| self.old.partners[index]).map_or(0, |index| index + 1);
            let after = self
                .old
                .partners
                .get(run[run.len() - 1] + 1)
                .copied()
                .flatten()
                .unwrap_or(self.new.partners.len());
            let reach = MOST_COMPARISONS / run.len() + run.len();
            let following = Vec::from_iter((before..self.new.partners.len()).take_while(is_open).take(reach));
            let mut preceding = Vec::from_iter((0..after).rev().take_while(is_open).take(reach));
            preceding.reverse();
            // With a pair on one side only, position says less.
            let least = if following == preceding { least } else { CONVINCING };
            for news in [following, preceding] {
                self.pair_in_order(&self.old.unpaired(run.iter().copied()), &self.new.unpaired(news), least);
            }
        }
    }

    /// The pairing of two sequences that keeps their order and has the most similarity.
    fn pair_in_order(&mut self, olds: &[usize], news: &[usize], least: f32) {
        if olds.is_empty() || news.is_empty() {
            return;
        }
        if olds.len() * news.len() > MOST_COMPARISONS {
            return self.pair_unique(olds, news, 0.0, |function| Some(function.exact));
        }
        let width = news.len() + 1;
        let mut best = vec![0.0_f32; (olds.len() + 1) * width];
        for (i, j) in (0..olds.len()).rev().flat_map(|i| (0..news.len()).rev().map(move |j| (i, j))) {
            let similarity = self.verdict_from(least, olds[i], news[j]);
            // The power prefers one sure pair to two doubtful ones.
            let paired =
                similarity.map_or(0.0, |similarity| similarity.powi(4) + best[(i + 1) * width + j + 1]);
            best[i * width + j] = paired.max(best[(i + 1) * width + j]).max(best[i * width + j + 1]);
        }
        let (mut i, mut j) = (0, 0);
        while i < olds.len() && j < news.len() {
            if best[i * width + j] == best[(i + 1) * width + j] {
                i += 1;
            } else if best[i * width + j] == best[i * width + j + 1] {
                j += 1;
            } else {
                self.pair(olds[i], news[j]);
                (i, j) = (i + 1, j + 1);
            }
        }
    }

    fn pair_by_similarity_alone(&mut self) {
        let mut news = self.new.all_unpaired();
        news.sort_by_key(|index| self.new.features[*index].length());
        let olds = self
            .old
            .all_unpaired()
            .into_par_iter()
            .filter(|a| self.old.features[*a].length() >= 2 * DISTINCTIVE_LENGTH);
        let nearest = olds.filter_map(|a| {
            let middle =
                news.partition_point(|b| self.new.features[*b].length() < self.old.features[a].length());
            let near = news.iter().skip(middle.saturating_sub(NEAREST_BY_LENGTH / 2)).take(NEAREST_BY_LENGTH);
            let similarity = |b: usize| self.old.features[a].similarity(&self.new.features[b], CONVINCING);
            let scored = near.filter_map(|b| Some((similarity(*b)?, *b)));
            scored.max_by(|x, y| x.0.total_cmp(&y.0).then(y.1.cmp(&x.1))).map(|(_, b)| (a, b))
        });
        self.pair_best_first(nearest.collect(), CONVINCING);
    }

    /// Equal bodies that nothing else tells apart.
    fn pair_twins_in_order(&mut self) {
        let key = |function: &Features| Some(function.exact);
        let news = self.new.grouped(&self.new.all_unpaired(), &key);
        for (key, olds) in self.old.grouped(&self.old.all_unpaired(), &key) {
            for (a, b) in olds.into_iter().zip(news.get(&key).into_iter().flatten()) {
                if !self.calls_differ(a, *b) {
                    self.pair(a, *b);
                }
            }
        }
    }
}
