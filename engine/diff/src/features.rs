//! What one build's functions look like, and how they hang together.

use std::sync::LazyLock;

use rayon::prelude::*;
use regate_analysis::{Function, ReferenceKind};

use crate::Build;
use crate::tokens::{self, Reader, Token, hash};

/// Functions are named by their index in the analysis.
pub struct Features {
    /// Equal for code that differs only in where things lie.
    pub exact: u64,
    /// Its name in the file, or what the analysis inferred.
    pub name: Option<u64>,
    length: usize,
    /// Sorted when first needed, which for most functions of a patched build is never.
    contents: LazyLock<Contents, Box<dyn FnOnce() -> Contents + Send>>,
    /// Sorted.
    pub landmarks: Vec<u64>,
    /// The functions that it calls or takes the address of, in the order of the code, with repeats.
    pub callees: Vec<usize>,
    pub callers: Vec<usize>,
}

/// Both are sorted.
struct Contents {
    tokens: Vec<u32>,
    mnemonics: Vec<u32>,
}

impl Features {
    pub fn length(&self) -> usize {
        self.length
    }

    /// From 0 to 1, if it is at least `least`. Half is for mnemonics alone, since one edit can shift every
    /// register and offset.
    pub fn similarity(&self, other: &Self, least: f32) -> Option<f32> {
        if self.exact == other.exact {
            return Some(1.0);
        }
        let share = |shared: usize| {
            Some((shared as f32 / (self.length + other.length).max(1) as f32).min(0.99))
                .filter(|it| *it >= least)
        };
        // Each count bounds the next.
        share(2 * self.length.min(other.length))?;
        let mnemonics = common(&self.contents.mnemonics, &other.contents.mnemonics);
        share(2 * mnemonics)?;
        share(mnemonics + common(&self.contents.tokens, &other.contents.tokens))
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
    let all = |part: fn(&Token) -> u64| Vec::from_iter(tokens.iter().map(|token| part(token) as u32));
    let mut contents = Contents { tokens: all(|token| token.hash), mnemonics: all(|token| token.mnemonic) };
    let sort = move || {
        contents.tokens.sort_unstable();
        contents.mnemonics.sort_unstable();
        contents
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
        length: tokens.len(),
        contents: LazyLock::new(Box::new(sort)),
        landmarks,
        callees: callees.collect(),
        callers: Vec::new(),
    }
}
