//! Code that nothing is known to call: the targets of pointers, and what lies between functions.
//!
//! Each candidate is traced on trial. It is a function, a stray piece of the function before it (a catch
//! block, or a case of a table that was not understood), or not code.

use std::ops::Range;

use regate_image::Address;

use super::{Discovery, LONGEST_OPEN_FUNCTION};
use crate::Origin;
use crate::arch::ir::Role;
use crate::trace::{Body, ExitKind, Purpose, Request, Tracer};

/// The work allowed for each byte of a gap, in instructions.
const COST_PER_BYTE: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Function,
    Piece,
    Data,
}

struct Gap {
    range: Range<u64>,
    /// The entry of the function before it.
    before: Option<u64>,
    thumb: bool,
}

#[derive(Default)]
struct Findings {
    functions: Vec<(u64, bool)>,
    pieces: Vec<u64>,
    cost: u64,
}

impl Discovery<'_> {
    /// Adds the functions whose address an instruction takes, where they plainly start like one.
    pub(super) fn follow_pointers(&mut self) {
        let mut targets = std::mem::take(&mut self.new_pointers);
        targets.sort_unstable();
        targets.dedup();
        let seams: Vec<_> = targets.iter().copied().filter(|target| self.is_seam(*target)).collect();
        targets.retain(|target| self.can_start(*target) && !self.is_claimed(*target));
        let ends = targets.iter().skip(1).copied().chain([u64::MAX]);
        let spaces: Vec<_> = targets.iter().zip(ends).map(|(start, end)| *start..end).collect();
        let trials = self.with_tracers(&spaces, |tracer, space| {
            let range = space.start..space.end.min(self.space_from(space.start).end);
            let gap = Gap { range, before: None, thumb: self.pointed_at[&space.start] };
            let body = try_code(tracer, gap.range.clone(), gap.thumb);
            (
                (body.starts_with_prologue || body.starts_with_marker)
                    && self.judge(&body, &gap, true) == Verdict::Function,
                body.cost,
            )
        });
        self.spend(trials.iter().map(|(_, cost)| cost).sum());
        let accepted = targets.iter().zip(trials).filter(|(_, (accepted, _))| *accepted);
        for target in accepted.map(|(target, _)| *target).chain(seams) {
            self.add(target, self.pointed_at[&target], Origin::Pointer);
        }
    }

    pub(super) fn scan_stubs(&mut self) {
        let findings = self.with_tracers(self.layout.stubs.after(0), |tracer, stubs| {
            let (mut findings, range) = (Findings::default(), stubs.start.0..stubs.end.0);
            self.scan(tracer, Gap { range, before: None, thumb: false }, &mut findings);
            findings.functions
        });
        for (entry, thumb) in findings.into_iter().flatten() {
            self.add(entry, thumb, Origin::Stub);
        }
    }

    pub(super) fn scan_gaps(&mut self) {
        let mut starts = std::mem::take(&mut self.unscanned);
        starts.sort_unstable();
        starts.dedup();
        self.scan_after(&starts, false);
    }

    /// Pieces among the split-off parts wait until last, as a jump may yet show whose they are.
    pub(super) fn scan_leftovers(&mut self) {
        let parts = self.nodes.iter().filter(|(_, node)| node.part_of.is_some() && node.end.is_none());
        let starts: Vec<_> = parts.map(|(entry, _)| *entry).collect();
        self.spend(self.nodes.len() as u64);
        self.scan_after(&starts, true);
    }

    fn scan_after(&mut self, starts: &[u64], is_last: bool) {
        let findings = self.with_tracers(starts, |tracer, start| {
            let mut findings = Findings::default();
            self.gaps_after(*start).into_iter().for_each(|gap| self.scan(tracer, gap, &mut findings));
            findings
        });
        for (start, Findings { functions, pieces, cost }) in starts.iter().zip(findings) {
            self.spend(cost);
            for (entry, thumb) in functions {
                self.add(
                    entry,
                    thumb,
                    if self.layout.stubs.contains(entry) { Origin::Stub } else { Origin::Gap },
                );
            }
            let is_part = |entry: u64| self.nodes.get(&entry).is_some_and(|node| node.part_of.is_some());
            let waits = !is_last && is_part(*start);
            for piece in pieces {
                match self.owner(piece) {
                    Some((owner, _)) if waits && owner == *start => {}
                    Some((_, node)) if node.end.is_none() => self.add_side_entry(piece),
                    _ => {
                        let thumb = self.nodes.get(start).is_some_and(|node| node.thumb);
                        self.add(piece, thumb, Origin::Gap);
                    }
                }
            }
        }
    }

    /// The unclaimed ranges from a function's entry, or the start of a range of code, to the next function.
    fn gaps_after(&self, start: u64) -> Vec<Gap> {
        let space = self.space_from(start);
        let node = self.nodes.get(&start);
        let mut ranges = vec![space.clone()];
        if let Some(node) = node {
            let holes = node.body.code.holes(node.end.unwrap_or(start)..space.end);
            ranges = holes.into_iter().flat_map(|hole| node.body.data.holes(hole)).collect();
        }
        let ranges = ranges.into_iter().flat_map(|range| self.layout.data.holes(range));
        ranges
            .map(|range| Gap {
                range,
                before: node.map(|_| start),
                thumb: node.is_some_and(|node| node.thumb),
            })
            .collect()
    }

    fn scan(&self, tracer: &mut Tracer, gap: Gap, findings: &mut Findings) {
        let length = gap.range.end - gap.range.start;
        findings.cost += length / 2;
        let allowance = findings.cost + 1024 + COST_PER_BYTE * length;
        let mut rest = gap;
        // Directly after code comes more code. After data, a function has to prove itself.
        let mut follows_code = true;
        while findings.cost < allowance {
            let (Some(address), end) =
                (rest.range.start.checked_next_multiple_of(self.alignment), rest.range.end)
            else {
                break;
            };
            if address >= end {
                break;
            }
            let pointer = self.pointed_at.get(&address).copied();
            let is_stub = self.layout.stubs.contains(address);
            // Some functions start with a `nop` in place of a marker.
            let is_entry = pointer.is_some()
                && self.alignment == 4
                && self.layout.image.read_uint(Address(address), 4) != Some(0);
            if let Some(length) = tracer.padding_at(address, end, rest.thumb).filter(|_| !is_entry) {
                rest.range.start = address + length;
                continue;
            }
            rest.range.start = address;
            // A pointer may be any number, and the instruction set seldom changes between neighbours.
            let preferred = pointer.filter(|_| !follows_code).unwrap_or(rest.thumb);
            let modes = [Some(preferred), self.layout.has_thumb().then_some(!preferred)];
            let mut outcome = None;
            for thumb in
                modes.into_iter().flatten().filter(|thumb| *thumb || address % 4 == 0 || modes[1].is_none())
            {
                let is_expected = follows_code || pointer.is_some() || is_stub;
                if !is_expected
                    && !matches!(tracer.peek(address, end, thumb), Some((Role::Prologue | Role::Marker, _)))
                {
                    continue;
                }
                let body = try_code(tracer, address..end, thumb);
                findings.cost += body.cost;
                let verdict = self.judge(&body, &rest, is_expected);
                if verdict == Verdict::Function
                    || verdict == Verdict::Piece && follows_code && thumb == rest.thumb
                {
                    outcome = Some((verdict, body, thumb));
                    break;
                }
            }
            follows_code = outcome.is_some();
            let Some((verdict, body, thumb)) = outcome else {
                rest.range.start = self.next_candidate(address);
                continue;
            };
            rest.range.start = body.end_with_data().unwrap_or(address + 1);
            match verdict {
                _ if is_stub && !self.is_import_thunk(&body) || self.refused.contains(&address) => {}
                Verdict::Function => {
                    findings.functions.push((address, thumb));
                    (rest.before, rest.thumb) = (Some(address), thumb);
                }
                _ => findings.pieces.push(address),
            }
        }
    }

    fn next_candidate(&self, address: u64) -> u64 {
        if self.alignment > 1 {
            return address + self.alignment;
        }
        let aligned = (address | 3).saturating_add(1);
        (address + 1..aligned).find(|next| self.pointed_at.contains_key(next)).unwrap_or(aligned)
    }

    fn is_import_thunk(&self, body: &Body) -> bool {
        body.forwards && body.exits.iter().all(|exit| self.layout.image.import_at(Address(exit.to)).is_some())
    }

    /// `gap` starts at the candidate, which `is_expected` if it follows code or something points to it.
    fn judge(&self, body: &Body, gap: &Gap, is_expected: bool) -> Verdict {
        let start = gap.range.start;
        let image = self.layout.image;
        let leads_nowhere =
            |to: u64| to != 0 && !self.layout.is_code(to) && image.import_at(Address(to)).is_none();
        let callees = || body.callees.iter().map(|pointer| self.layout.code_address(*pointer).0);
        if body.implausible
            || body.instruction_count == 0
            || callees().chain(body.exits.iter().map(|exit| exit.to)).any(leads_nowhere)
            || self.alignment > 1
                && !body.starts_with_prologue
                && is_text(image.bytes_at(Address(start)), self.alignment)
        {
            return Verdict::Data;
        }
        let is_framed = body.starts_with_prologue && body.balanced && !body.unbalanced;
        if !is_expected {
            let calls_known = callees().any(|callee| self.nodes.contains_key(&callee));
            let convinces = !body.borrows_frame && (calls_known || is_framed && body.instruction_count >= 8);
            return if convinces { Verdict::Function } else { Verdict::Data };
        }
        let rejoins = body.exits.iter().any(|exit| {
            let within_before = gap.before.is_some_and(|before| before < exit.to && exit.to < start);
            within_before
                || exit.to >= gap.range.end
                    && self.owner(exit.to).is_some_and(|(entry, _)| Some(entry) == gap.before)
        });
        let only_falls = !body.may_return && body.exits.iter().any(|exit| exit.kind == ExitKind::Fall);
        let is_pointed_at = self.pointed_at.contains_key(&start);
        let only_traps = body.instruction_count == 1 && !body.may_return && body.exits.is_empty();
        let is_announced =
            is_pointed_at && start.is_multiple_of(16) && (body.starts_with_prologue || !body.borrows_frame);
        let only_calls = body.calls_without_frame && !body.may_return && !is_pointed_at;
        if is_announced {
            Verdict::Function
        } else if rejoins
            || only_calls
            || body.borrows_frame && !is_framed
            || only_traps && !is_pointed_at && !start.is_multiple_of(16)
        {
            Verdict::Piece
        } else if only_falls && !is_pointed_at && !start.is_multiple_of(16) {
            Verdict::Data
        } else if body.unbalanced && !body.balanced && !body.starts_with_prologue {
            Verdict::Piece
        } else {
            Verdict::Function
        }
    }
}

fn try_code(tracer: &mut Tracer, gap: Range<u64>, thumb: bool) -> Body {
    let space = gap.start..gap.end.min(gap.start.saturating_add(LONGEST_OPEN_FUNCTION));
    tracer.trace(Request { space, thumb, purpose: Purpose::Trial })
}

/// Short instructions spell letters more often, as Thumb's `ldr` and `add` from a literal pool do.
fn is_text(bytes: &[u8], alignment: u64) -> bool {
    bytes
        .get(..if alignment == 2 { 24 } else { 8 })
        .is_some_and(|start| start.iter().all(|byte| byte.is_ascii_graphic() || *byte == b' '))
}
