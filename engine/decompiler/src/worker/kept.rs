//! Registers that outlive a call against the convention. GCC uses any that it has seen the callee leave alone.

use itertools::Itertools;
use regate_sleigh::{Function, Opcode, Space, Varnode};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Worker;
use super::liveness::{DEPTH, exits};
use crate::protocol::{Call, Job};

/// For one function that is being decompiled.
const MOST_INSTRUCTIONS: usize = 20_000;
/// The decompiler's name for what it takes a call to have left in a register.
const LEFT_BY_CALL: &str = "extraout_";

struct Survey {
    registers: Vec<Varnode>,
    /// By function, one bit for each of `registers` that it leaves alone.
    kept: FxHashMap<u64, u64>,
    budget: usize,
}

impl Worker {
    /// Each call after which `function` reads a register that, by the convention, the call has destroyed or returned as
    /// half of a pair.
    fn doubts(&self, function: &Function) -> Vec<(u64, Varnode)> {
        let second = self.registers.second_result.map(|index| self.registers.place(index));
        let doubts = function.ssa.ops().filter_map(|op| {
            let value = function.ssa.values.get(&op.output?)?;
            let is_left = op.code == Opcode::Indirect && value.variable.starts_with(LEFT_BY_CALL);
            let is_pair = op.is_call() && u64::from(value.at.size) == 2 * self.remote.word;
            let register = if is_left { Some(value.at) } else { second.filter(|_| is_pair) };
            Some((op.address, register.filter(|at| at.space == Space::Register)?))
        });
        doubts.collect()
    }

    /// The orders that carry those past each call that leaves them alone; none if that settles no doubt.
    pub(super) fn keeping_orders(&mut self, job: &Job, function: &Function) -> String {
        let doubts = self.doubts(function);
        let registers = doubts.iter().map(|(_, at)| *at).unique_by(|at| (at.offset, at.size));
        let registers = registers.take(u64::BITS as usize).collect();
        let mut survey = Survey { registers, kept: FxHashMap::default(), budget: MOST_INSTRUCTIONS };
        let mut kept_at = |call: &Call| {
            let kept = self.kept_by(call.to, &mut survey, DEPTH);
            let registers = survey.registers.iter().enumerate().filter(|(bit, _)| kept >> bit & 1 == 1);
            Vec::from_iter(registers.map(|(_, register)| (call.at, *register)))
        };
        let calls = job.calls.iter().filter(|call| !call.tail && !call.dead_end);
        let doubted = calls.clone().filter(|call| doubts.iter().any(|(at, _)| *at == call.at));
        if !doubted.flat_map(&mut kept_at).any(|kept| doubts.contains(&kept)) {
            return String::new();
        }
        // The value may have come past earlier calls too.
        let order = |(at, Varnode { offset, size, .. })| {
            format!(r#"<keep at="{at}" offset="{offset}" size="{size}"/>"#)
        };
        calls.flat_map(kept_at).map(order).collect()
    }

    fn kept_by(&mut self, entry: u64, survey: &mut Survey, depth: usize) -> u64 {
        if let Some(known) = survey.kept.get(&entry) {
            return *known;
        }
        let kept = self.walk_for_kept(entry, survey, depth).unwrap_or(0);
        survey.kept.insert(entry, kept);
        kept
    }

    /// `None` if some of its code cannot be seen.
    fn walk_for_kept(&mut self, entry: u64, survey: &mut Survey, depth: usize) -> Option<u64> {
        let (_, callee) = self.remote.callee(entry).filter(|(_, callee)| callee.has_code && depth > 0)?;
        self.set_mode(callee.thumb, "").ok()?;
        let (calls, mut kept) = (self.remote.calls(entry), u64::MAX);
        let (mut pending, mut seen, mut callees) = (vec![entry], FxHashSet::from_iter([entry]), Vec::new());
        while let Some(address) = pending.pop() {
            survey.budget = survey.budget.checked_sub(1)?;
            let instruction = self.engine.lift(&mut self.remote, address).ok()?;
            for (bit, register) in survey.registers.iter().enumerate() {
                let is_written =
                    instruction.ops.iter().any(|op| op.output.is_some_and(|it| it.overlaps(register)));
                kept &= !(u64::from(is_written) << bit);
            }
            let mut exits = exits(&instruction);
            match calls.iter().find(|call| call.at == address) {
                Some(call) if call.dead_end => continue,
                Some(call) => {
                    callees.push(call.to);
                    exits.targets.retain(|to| *to != call.to);
                }
                // A return on ARM also sets the mode.
                None if exits.calls || exits.is_opaque && !exits.returns => return None,
                None if exits.jumps_anywhere => {
                    exits.targets =
                        Some(self.remote.cases(entry, address)).filter(|cases| !cases.is_empty())?;
                }
                None => {}
            }
            let next = (!exits.stops).then_some(address.wrapping_add(instruction.length.into()));
            pending.extend(exits.targets.into_iter().chain(next).filter(|to| seen.insert(*to)));
        }
        let others = callees.into_iter().filter(|callee| *callee != entry);
        Some(others.fold(kept, |kept, callee| kept & self.kept_by(callee, survey, depth - 1)))
    }
}
