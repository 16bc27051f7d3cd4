//! What one build's functions look like, and how they hang together.

use rayon::prelude::*;
use regate_analysis::{Function, ReferenceKind};

use crate::Build;
use crate::tokens::{self, Reader, Token, hash};

/// Functions are named by their index in the analysis.
#[derive(Default)]
pub struct Features {
    /// Equal for code that differs only in where things lie.
    pub exact: u64,
    /// Its name in the file, or what the analysis inferred.
    pub name: Option<u64>,
    /// These three are sorted.
    tokens: Vec<u32>,
    mnemonics: Vec<u32>,
    pub landmarks: Vec<u64>,
    /// The functions that it calls or takes the address of, in the order of the code, with repeats.
    pub callees: Vec<usize>,
    pub callers: Vec<usize>,
}

impl Features {
    pub fn length(&self) -> usize {
        self.tokens.len()
    }

    /// From 0 to 1. Half is for mnemonics alone, since one edit can shift every register and offset.
    pub fn similarity(&self, other: &Self) -> f32 {
        if self.exact == other.exact {
            return 1.0;
        }
        self.share(other, common(&self.tokens, &other.tokens) + common(&self.mnemonics, &other.mnemonics))
    }

    /// The most that [`similarity`](Self::similarity) can be, by the lengths alone.
    pub fn similarity_bound(&self, other: &Self) -> f32 {
        if self.exact == other.exact { 1.0 } else { self.share(other, 2 * self.length().min(other.length())) }
    }

    fn share(&self, other: &Self, shared: usize) -> f32 {
        (shared as f32 / (self.length() + other.length()).max(1) as f32).min(0.99)
    }
}

/// The size of the intersection of two sorted multisets.
fn common(a: &[u32], b: &[u32]) -> usize {
    let (mut i, mut j, mut shared) = (0, 0, 0);
    while let (Some(x), Some(y)) = (a.get(i), b.get(j)) {
        shared += usize::from(x == y);
        i += usize::from(x <= y);
        j += usize::from(x >= y);
    }
    shared
}

pub fn of_build(build: Build) -> Vec<Features> {
    let of_next = |reader: &mut Reader, function| of_function(build, function, &reader.tokens(function));
    let mut all: Vec<_> =
        build.analysis.functions().par_iter().map_init(|| Reader::new(build), of_next).collect();
    for caller in 0..all.len() {
        for callee in all[caller].callees.clone() {
            if all[callee].callers.last() != Some(&caller) {
                all[callee].callers.push(caller);
            }
        }
    }
    all
}

fn of_function(build: Build, function: &Function, tokens: &[Token]) -> Features {
    let sorted = |part: fn(&Token) -> u64| {
        let mut parts = Vec::from_iter(tokens.iter().map(|token| part(token) as u32));
        parts.sort_unstable();
        parts
    };
    let mut landmarks = Vec::from_iter(tokens.iter().filter_map(|token| token.landmark));
    landmarks.sort_unstable();
    landmarks.dedup();

    let functions = build.analysis.functions();
    let references = build.analysis.references_of(function);
    let outward = references
        .filter(|reference| reference.kind != ReferenceKind::Jump || !function.contains(reference.to));
    let callees = outward.filter_map(|reference| {
        let callee = build.analysis.function_at(reference.to).or_else(|| {
            build.analysis.function_containing(reference.to).filter(|_| reference.kind == ReferenceKind::Jump)
        });
        functions.element_offset(callee?)
    });
    let symbol = build.image.symbols_at(function.entry).first().map(|symbol| symbol.name.as_str());
    Features {
        exact: hash((Vec::from_iter(tokens.iter().map(|token| token.hash)), tokens::shape(function, tokens))),
        name: symbol.or(function.name.as_deref()).map(hash),
        tokens: sorted(|token| token.hash),
        mnemonics: sorted(|token| token.mnemonic),
        landmarks,
        callees: callees.collect(),
        callers: Vec::new(),
    }
}
