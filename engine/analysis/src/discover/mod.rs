//! Finds the functions, from the strongest evidence to the weakest.
//!
//! Starts that the file states are traced first, and the targets of their calls in turn. Once that
//! settles come the targets of jumps that no function covers, then pointers to code, and last the gaps.
//! Each new start or function that never returns has those it affects traced again. Tracing is parallel
//! and reads only what earlier rounds decided, so the result does not depend on the threads.

mod entry;
mod finish;
mod gaps;
mod jumps;
mod no_return;
mod seeds;

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use regate_image::Pointer;
use rustc_hash::{FxHashMap, FxHashSet};

pub use finish::Code;

use crate::layout::Layout;
use crate::trace::{Body, Exit, Knowledge, Purpose, Request, Tracer};
use crate::{Hints, Origin, ReferenceKind};

/// The space of a function whose end is not stated.
const LONGEST_OPEN_FUNCTION: u64 = 1 << 20;
const SHORT_FUNCTION: u64 = 384;
/// The work allowed for each byte of code, in instructions. Real programs need less than two.
const BUDGET_PER_BYTE: u64 = 24;
const BASE_BUDGET: u64 = 1 << 20;
/// Bounds memory. Real programs average over a hundred bytes a function.
const BYTES_PER_FUNCTION: u64 = 12;
const BASE_FUNCTIONS: usize = 1 << 13;
const MOST_FUNCTIONS: usize = 2_000_000;
/// Guesses are few if no more than one function in this many is one.
const FEW_GUESSES: usize = 24;

struct Node {
    origin: Origin,
    thumb: bool,
    /// Its end, if the file states it.
    end: Option<u64>,
    /// The function that it was split off from.
    part_of: Option<u64>,
    body: Body,
}

struct Discovery<'a> {
    layout: &'a Layout<'a>,
    alignment: u64,
    knowledge: Knowledge,
    nodes: BTreeMap<u64, Node>,
    /// Where the analyst says that no function starts.
    refused: FxHashSet<u64>,
    /// Functions that return, whatever their code suggests.
    returning: FxHashSet<u64>,
    /// Those that the analyst or their names say do not.
    stated_no_return: FxHashSet<u64>,
    /// The functions that call or jump to each address.
    users: FxHashMap<u64, Vec<u64>>,
    /// Code that something holds the address of, with whether it is Thumb code.
    pointed_at: FxHashMap<u64, bool>,
    stale: Vec<u64>,
    /// Stale too, but long enough to wait until the short ones are settled.
    postponed: Vec<u64>,
    /// Exits not yet looked at, each with the function it leaves.
    new_exits: Vec<(Exit, u64)>,
    new_pointers: Vec<u64>,
    /// Functions and ranges of code whose gaps may have changed.
    unscanned: Vec<u64>,
    budget: u64,
    most_functions: usize,
    /// A function was left out for there being too many.
    is_crowded: bool,
}

/// `None` if the processor has no decoder.
pub fn discover(layout: &Layout, hints: &Hints, pointers: &[Pointer]) -> Option<Code> {
    let mut discovery = Discovery {
        layout,
        alignment: crate::arch::for_image(layout.image)?.convention().alignment,
        knowledge: Knowledge::default(),
        nodes: BTreeMap::new(),
        refused: hints.not_functions.iter().map(|address| layout.code_address(address.0).0).collect(),
        returning: FxHashSet::default(),
        stated_no_return: FxHashSet::default(),
        users: FxHashMap::default(),
        pointed_at: FxHashMap::default(),
        stale: Vec::new(),
        postponed: Vec::new(),
        new_exits: Vec::new(),
        new_pointers: Vec::new(),
        unscanned: layout.image.code_ranges().iter().map(|range| range.start.0).collect(),
        budget: 0,
        most_functions: MOST_FUNCTIONS
            .min(BASE_FUNCTIONS + (layout.code_size() / BYTES_PER_FUNCTION) as usize),
        is_crowded: false,
    };
    discovery.budget = discovery.first_budget();
    discovery.seed(hints, pointers);
    discovery.seed_no_return(hints);
    discovery.scan_stubs();
    discovery.run();
    discovery.reconsider();
    let main = discovery.find_main();
    discovery.run();
    Some(discovery.finish(main))
}

impl Discovery<'_> {
    fn run(&mut self) {
        let steps: [fn(&mut Self); 7] = [
            Self::trace_stale,
            Self::follow_exits,
            Self::follow_pointers,
            Self::scan_gaps,
            Self::shorten_tables,
            Self::infer_no_return_from_callers,
            Self::scan_leftovers,
        ];
        let mut next = 0;
        while next < steps.len() && self.budget > 0 {
            steps[next](self);
            next = if self.stale.is_empty() && self.postponed.is_empty() { next + 1 } else { 0 };
        }
    }

    /// Guesses again from the firm starts, if there were many guesses: the first were made before it was
    /// known which calls return.
    fn reconsider(&mut self) {
        let is_guess = |node: &Node| matches!(node.origin, Origin::TailCall | Origin::Gap);
        let guesses = self.nodes.values().filter(|node| is_guess(node)).count();
        if guesses * FEW_GUESSES < self.nodes.len() || self.budget < self.first_budget() / 2 {
            return;
        }
        self.nodes.retain(|entry, node| {
            if is_guess(node) && !self.stated_no_return.contains(entry) {
                self.knowledge.no_return.remove(entry);
            }
            node.body = Body::default();
            !is_guess(node)
        });
        self.users.clear();
        self.seed_side_entries();
        self.stale = self.nodes.keys().copied().collect();
        self.unscanned = self.layout.image.code_ranges().iter().map(|range| range.start.0).collect();
        self.run();
    }

    fn first_budget(&self) -> u64 {
        BASE_BUDGET + BUDGET_PER_BYTE * self.layout.code_size()
    }

    fn spend(&mut self, cost: u64) {
        self.budget = self.budget.saturating_sub(cost);
    }

    /// Runs `work` on every item, in parallel, with a tracer for each thread.
    fn with_tracers<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&mut Tracer, &T) -> R + Sync,
    ) -> Vec<R> {
        let tracer = || Tracer::new(self.layout, &self.knowledge);
        let results = items.par_iter().with_min_len(4).map_init(tracer, |tracer, item| {
            work(tracer.as_mut().expect("discovery starts only if there is a decoder"), item)
        });
        results.collect()
    }

    /// From `address` to the next start or the end of its code.
    fn space_from(&self, address: u64) -> Range<u64> {
        let code_end = self.layout.code_around(address).map_or(address, |code| code.end);
        let next = self.nodes.range(address.saturating_add(1)..).next();
        address..next.map_or(code_end, |(next, _)| code_end.min(*next))
    }

    fn request(&self, entry: u64) -> Request {
        let (node, space) = (&self.nodes[&entry], self.space_from(entry));
        let end = node.end.unwrap_or(entry.saturating_add(LONGEST_OPEN_FUNCTION));
        let purpose = if node.end.is_some() { Purpose::Bounded } else { Purpose::Open };
        Request { space: entry..space.end.min(end), thumb: node.thumb, purpose }
    }

    /// The function in whose space `address` lies, or would if that had no stated end.
    fn owner(&self, address: u64) -> Option<(u64, &Node)> {
        let code = self.layout.code_around(address)?;
        self.nodes.range(code.start..=address).next_back().map(|(entry, node)| (*entry, node))
    }

    /// Whether `address` is within a function's instructions, data or stated extent.
    fn is_claimed(&self, address: u64) -> bool {
        self.owner(address).is_some_and(|(entry, node)| {
            entry == address
                || node.end.is_some_and(|end| address < end)
                || node.body.code.contains(address)
                || node.body.data.contains(address)
        })
    }

    fn can_start(&self, address: u64) -> bool {
        address.is_multiple_of(self.alignment)
            && self.layout.is_code(address)
            && !self.refused.contains(&address)
    }

    fn add(&mut self, entry: u64, thumb: bool, origin: Origin) -> Option<&mut Node> {
        if !self.can_start(entry) {
            return None;
        }
        if self.nodes.len() >= self.most_functions {
            self.is_crowded = true;
            return None;
        }
        if let Some((before, node)) = self.owner(entry)
            && before != entry
            && node.body.end().is_some_and(|end| entry < end)
        {
            self.stale.push(before);
        }
        let node = self.nodes.entry(entry).or_insert_with(|| {
            self.stale.push(entry);
            Node { origin, thumb, end: None, part_of: None, body: Body::default() }
        });
        node.origin = node.origin.min(origin);
        Some(node)
    }

    fn add_side_entry(&mut self, address: u64) {
        if let Some((entry, _)) = self.owner(address)
            && self.knowledge.side_entries.insert(address)
        {
            self.stale.push(entry);
        }
    }

    fn trace_stale(&mut self) {
        let mut entries = std::mem::take(&mut self.stale);
        entries.sort_unstable();
        entries.dedup();
        // Most functions that never return are short, and knowing them first saves tracing their callers twice.
        let is_long = |entry: &u64| self.nodes[entry].end.is_some_and(|end| end - entry > SHORT_FUNCTION);
        let long: Vec<_> = entries.extract_if(.., |entry| is_long(entry)).collect();
        if entries.is_empty() {
            entries = std::mem::take(&mut self.postponed).into_iter().chain(long).collect();
            entries.sort_unstable();
            entries.dedup();
        } else {
            self.postponed.extend(long);
        }
        let traced = self.with_tracers(&entries, |tracer, entry| {
            let body = tracer.trace(self.request(*entry));
            let addresses =
                body.references.iter().filter(|reference| reference.kind == ReferenceKind::Address);
            let pointers = addresses.map(|reference| reference.to.0).filter(|to| self.layout.is_code(*to));
            let pointers: Vec<_> = pointers.collect();
            (body, pointers)
        });
        let mut starts = Vec::new();
        for (entry, (body, pointers)) in entries.iter().zip(traced) {
            self.spend(body.cost);
            self.record(*entry, body, &mut starts);
            for pointer in pointers {
                let (address, thumb) = self.layout.code_address(pointer);
                self.pointed_at.insert(address, thumb);
                self.new_pointers.push(address);
            }
        }
        for (entry, thumb, origin) in starts {
            self.add(entry, thumb, origin);
        }
        self.unscanned.extend(&entries);
        self.infer_no_return(entries);
    }

    /// Stores a function's new body, and adds to `starts` the functions that it shows.
    fn record(&mut self, entry: u64, body: Body, starts: &mut Vec<(u64, bool, Origin)>) {
        let Some(node) = self.nodes.get_mut(&entry) else { return };
        let old = std::mem::replace(&mut node.body, body);
        for pointer in node.body.callees.iter().filter(|pointer| old.callees.binary_search(pointer).is_err())
        {
            let (callee, thumb) = self.layout.code_address(*pointer);
            let users = self.users.entry(callee).or_default();
            if users.len() < 2 {
                starts.push((callee, thumb, Origin::Call));
            }
            users.push(entry);
        }
        for exit in node.body.exits.iter().filter(|exit| old.exits.binary_search(exit).is_err()) {
            let users = self.users.entry(exit.to).or_default();
            if users.last() != Some(&entry) {
                users.push(entry);
            }
            self.new_exits.push((*exit, entry));
        }
        let seams = node.body.seams.iter();
        let cuts =
            seams.filter(|seam| seam.evident || self.pointed_at.get(&seam.address) == Some(&node.thumb));
        starts.extend(cuts.map(|seam| (seam.address, node.thumb, Origin::Gap)));
    }
}
