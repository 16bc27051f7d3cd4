//! Which registers code reads before it writes them, itself or in the functions that it calls.
//!
//! Most calls clobber them all, so only the code before the first call on each path matters, and that costs a
//! hundredth of decompiling it.

use std::rc::Rc;

use regate_sleigh::{Instruction, Opcode, Space};
use rustc_hash::FxHashMap;

use super::Worker;
use super::registers::{Mask, Use, extent};
use crate::language::OWN_ADDRESS;
use crate::protocol::{Call, Callee, Question};
use crate::types::{Class, Prototype, Type};

/// Through how many calls a register is followed.
pub const DEPTH: usize = 4;
const MOST_INSTRUCTIONS: usize = 400;

pub struct Liveness {
    /// By register.
    pub uses: Vec<Use>,
    /// These are pushed, or reach code that could not be read, so they may be used too.
    pub escaped: Mask,
    /// These still have their first value at some return.
    pub returned: Mask,
    pub written: Mask,
    /// Whether the function's own code may read more than `uses` has.
    pub is_partial: bool,
}

/// By function and depth, with the questions that each rests on.
pub type Summaries = FxHashMap<(u64, usize), (Rc<Liveness>, Vec<Question>)>;

/// Where control goes from one instruction, besides any call that the analysis knows.
#[derive(Default)]
pub struct Exits {
    pub targets: Vec<u64>,
    pub stops: bool,
    pub calls: bool,
    pub jumps_anywhere: bool,
    pub returns: bool,
    pub is_opaque: bool,
}

pub fn exits(instruction: &Instruction) -> Exits {
    let (mut exits, mut may_skip) = (Exits::default(), false);
    for op in &instruction.ops {
        let target = op.inputs.first().filter(|input| input.space == Space::Memory).map(|input| input.offset);
        match op.code {
            Opcode::CBranch => {
                may_skip = true;
                exits.targets.extend(target);
            }
            Opcode::Branch => {
                exits.stops |= target.is_some() && !may_skip;
                exits.targets.extend(target);
            }
            Opcode::Call | Opcode::CallInd => exits.calls = true,
            Opcode::BranchInd => (exits.jumps_anywhere, exits.stops) = (true, !may_skip),
            Opcode::Return => (exits.returns, exits.stops) = (true, !may_skip),
            // Such as a system call.
            Opcode::CallOther => exits.is_opaque |= op.output.is_none(),
            _ => {}
        }
    }
    exits
}

/// A variadic function stores all the registers after its fixed arguments, and may later read any of them.
fn drop_variadics(found: &mut Liveness, integers: usize) {
    if found.uses[..integers].last().is_some_and(|last| last.ctype.is_some() && !last.is_real) {
        let fixed = found.uses[..integers].iter().rposition(|found| found.is_real).map_or(0, |last| last + 1);
        found.uses[fixed..].fill(Use::default());
        found.escaped = Mask::MAX;
    }
}

impl Worker {
    /// Of a function, from its entry. It leaves the engine in any mode.
    pub(super) fn summary(&mut self, entry: u64, depth: usize) -> Rc<Liveness> {
        if !self.summaries.contains_key(&(entry, depth)) {
            let outer = std::mem::take(&mut self.remote.used);
            let found = match self.remote.callee(entry) {
                Some((_, callee)) => self.summarize(entry, &callee, depth),
                None => self.unreadable(),
            };
            let questions = std::mem::replace(&mut self.remote.used, outer).into_iter().collect();
            self.summaries.insert((entry, depth), (Rc::new(found), questions));
        }
        let (found, questions) = &self.summaries[&(entry, depth)];
        self.remote.used.extend(questions.iter().cloned());
        found.clone()
    }

    fn summarize(&mut self, entry: u64, callee: &Callee, depth: usize) -> Liveness {
        let every = self.registers.every();
        if callee.fixup.as_ref().is_some_and(|fixup| !fixup.starts_with(OWN_ADDRESS)) {
            // The compiler's helpers put back what they change.
            return Liveness { escaped: 0, returned: every, written: 0, ..self.unreadable() };
        }
        if let Some(prototype) = &callee.prototype {
            return self.declared(prototype);
        }
        let mut found = if callee.has_code && depth > 0 {
            self.follow(entry, entry, callee.thumb, every, depth)
        } else {
            self.unreadable()
        };
        let integers = self.language.convention.arguments.len().min(self.registers.integers);
        drop_variadics(&mut found, integers);
        for spelled in found.uses[..integers].iter_mut().take(callee.least_arguments) {
            spelled.ctype.get_or_insert(Type::unknown(self.remote.word));
        }
        let floats = found.uses[integers..][..self.registers.floats].iter_mut();
        for (spelled, size) in floats.zip(&callee.floats).filter(|_| self.language.floats_stand_apart()) {
            spelled.note(true, Type::Scalar(Class::Float, *size));
        }
        // Parameters have no gaps, so if the next register is not one, no later one is.
        if found.escaped & 1 << extent(&found.uses[..integers]) == 0 {
            found.escaped = 0;
        }
        found
    }

    fn unreadable(&self) -> Liveness {
        let every = self.registers.every();
        Liveness {
            uses: self.registers.unused(),
            escaped: every,
            returned: 0,
            written: every,
            is_partial: false,
        }
    }

    fn declared(&mut self, prototype: &Prototype) -> Liveness {
        let (mut found, word) = (self.unreadable(), self.remote.word);
        let mut integers =
            self.language.integer_places(&prototype.model, self.registers.integers).into_iter();
        let mut floats = self.registers.integers..self.registers.integers + self.registers.floats;
        for (_, ctype) in &prototype.parameters {
            let (register, ctype) = match self.remote.resolve(ctype) {
                Type::Pointer(target) if *target == Type::CHAR => (integers.next(), Type::CHAR.pointer()),
                Type::Pointer(_) => (integers.next(), Type::unknown(word)),
                float @ Type::Scalar(Class::Float, 4 | 8) if self.language.floats_stand_apart() => {
                    (floats.next(), float)
                }
                Type::Scalar(class, size) if class != Class::Float && size <= word => {
                    (integers.next(), Type::unknown(size.max(4)))
                }
                _ => return found,
            };
            if let Some(register) = register {
                found.uses[register].note(true, ctype);
            }
        }
        if !prototype.variadic {
            found.escaped = 0;
        }
        found
    }

    /// Notes what a call does with the registers in `fresh`, and gives those that are changed when it comes back.
    fn pass_on(&mut self, call: Option<Call>, depth: usize, fresh: Mask, found: &mut Liveness) -> Mask {
        let callee = match call {
            Some(call) => self.summary(call.to, depth - 1),
            None => Rc::new(self.unreadable()),
        };
        for (index, passed) in callee.uses.iter().enumerate().filter(|(index, _)| fresh & 1 << index != 0) {
            if let Some(ctype) = &passed.ctype {
                found.uses[index].note(true, ctype.clone());
            }
        }
        found.escaped |= fresh & callee.escaped;
        match call {
            Some(call) if call.dead_end => 0,
            // If it is conditional, the other path has called nothing.
            Some(call) if call.tail => {
                found.returned |= fresh & callee.returned;
                found.written |= callee.written;
                0
            }
            _ => callee.written,
        }
    }

    /// Follows the registers in `fresh` from `start`, which lies in `function`.
    pub(super) fn follow(
        &mut self,
        function: u64,
        start: u64,
        thumb: bool,
        fresh: Mask,
        depth: usize,
    ) -> Liveness {
        let every = self.registers.every();
        let mut found = Liveness { escaped: 0, written: 0, ..self.unreadable() };
        let calls = self.remote.calls(function);
        let (mut pending, mut seen) = (vec![(start, fresh)], FxHashMap::<u64, Mask>::default());
        let (mut budget, mut is_ready) = (MOST_INSTRUCTIONS, false);
        while let Some((address, mut fresh)) = pending.pop() {
            let before = seen.entry(address).or_default();
            if fresh & !*before == 0 {
                continue;
            }
            *before |= fresh;
            is_ready = budget > 0 && (is_ready || self.set_mode(thumb, "").is_ok());
            let Some(instruction) =
                is_ready.then(|| self.engine.lift(&mut self.remote, address).ok()).flatten()
            else {
                (found.escaped, found.written, found.is_partial) = (found.escaped | fresh, every, true);
                continue;
            };
            budget -= 1;
            let (mut written, pushed) = self.registers.scan(&instruction, fresh, &mut found.uses);
            found.escaped |= pushed;
            found.is_partial |= pushed & !(1 << self.registers.result) != 0;
            fresh &= !written;
            let mut exits = exits(&instruction);
            let call = calls.binary_search_by_key(&address, |call| call.at).ok().map(|index| calls[index]);
            if exits.jumps_anywhere && call.is_none() {
                let cases = self.remote.cases(function, address);
                exits.calls |= cases.is_empty();
                found.is_partial |= cases.is_empty();
                exits.targets.extend(cases);
            }
            if call.is_some() || exits.calls {
                written |= self.pass_on(call, depth, fresh, &mut found);
                is_ready = false;
                exits.targets.retain(|to| call.is_none_or(|call| call.to != *to));
                exits.stops |= call.is_some_and(|call| call.dead_end);
            }
            found.written |= written;
            found.escaped |= if exits.is_opaque { fresh } else { 0 };
            found.returned |= if exits.returns { fresh } else { 0 };
            let next = (!exits.stops).then_some(address.wrapping_add(instruction.length.into()));
            pending.extend(exits.targets.into_iter().chain(next).map(|to| (to, fresh & !written)));
        }
        found
    }
}
