//! Recovers what a function without a prototype takes, and whether it gives a result.

use regate_sleigh::{Function, Opcode, Space};

use super::Worker;
use super::liveness::{DEPTH, Liveness};
use super::registers::{Mask, Use, extent};
use super::xml::Claim;
use crate::protocol::{Job, Parameter, Parameters};
use crate::types::{Class, Prototype, Type};

fn as_float(found: &Use) -> Option<Type> {
    found.ctype.clone().filter(|ctype| matches!(ctype, Type::Scalar(Class::Float, _)))
}

impl Worker {
    /// `None` on 32-bit x86, where they would depend on the convention, and if one is a struct.
    pub(super) fn parameters(&mut self, function: u64) -> Option<Parameters> {
        (!self.language.convention.arguments.is_empty()).then_some(())?;
        let (prototype, are_all) = match self.remote.callee(function)?.1.prototype {
            Some(declared) => (declared.clone(), !declared.variadic),
            None => {
                let ((prototype, claim), found) = (self.recover(function)?, self.summary(function, DEPTH));
                let is_sure = claim == Claim::Parameters || !found.is_partial;
                (is_sure && self.are_all_that_it_reads(&found, &prototype.parameters)).then_some(())?;
                (prototype, claim == Claim::Parameters)
            }
        };
        let each = prototype.parameters.iter().map(|(_, ctype)| match self.remote.resolve(ctype) {
            Type::Scalar(Class::Float, size @ (4 | 8)) => Some(Parameter::Float { size }),
            Type::Scalar(_, size @ 1..=8) => Some(Parameter::Other { size }),
            Type::Pointer(target) if *target == Type::CHAR => Some(Parameter::Text),
            Type::Pointer(_) => Some(Parameter::Other { size: self.remote.word }),
            _ => None,
        });
        Some(Parameters { each: each.collect::<Option<_>>()?, are_all })
    }

    /// `None` if the function has a prototype, or its code shows nothing. It leaves the engine in any mode.
    pub(super) fn recover(&mut self, entry: u64) -> Option<(Prototype, Claim)> {
        self.remote
            .callee(entry)
            .filter(|(_, callee)| callee.prototype.is_none() && callee.fixup.is_none())?;
        let found = self.summary(entry, DEPTH);
        let (model, types) = if self.language.convention.arguments.is_empty() {
            self.in_x86_registers(&found)
        } else {
            (String::new(), self.in_argument_registers(&found))
        };
        let parameters = Vec::from_iter(types.into_iter().map(|ctype| (String::new(), ctype)));
        // What a function returns untouched may be its result.
        let unseen = found.escaped | found.returned & 1 << self.registers.result;
        let next = extent(&found.uses[..self.registers.integers]);
        let is_all = unseen & 1 << next == 0 && self.are_all_that_it_reads(&found, &parameters);
        let claim = if is_all { Claim::Parameters } else { Claim::AtLeast };
        (is_all || !parameters.is_empty())
            .then_some((Prototype { model, result: Type::Void, parameters, variadic: false }, claim))
    }

    /// 32-bit x86 has several conventions with registers, and in each the rest follows on the stack.
    fn in_x86_registers(&self, found: &Liveness) -> (String, Vec<Type>) {
        let is_read = |index: usize| found.uses[index].ctype.is_some();
        let model = match extent(&found.uses[..self.registers.integers]) {
            0 => String::new(),
            count if is_read(0) || !(self.language.windows || is_read(2)) => format!("__regparm{count}"),
            _ if is_read(1) || !self.language.windows => "__fastcall".into(),
            _ => "__thiscall".into(),
        };
        let places = self.language.integer_places(&model, self.registers.integers);
        (model, places.into_iter().map(|index| self.integer(&found.uses[index])).collect())
    }

    fn in_argument_registers(&self, found: &Liveness) -> Vec<Type> {
        let (integers, rest) = found.uses.split_at(self.registers.integers);
        let (count, floats) = (extent(integers), &rest[..extent(&rest[..self.registers.floats])]);
        let in_order = integers[..count].iter().map(|found| self.integer(found));
        if self.language.floats_stand_apart() {
            in_order.chain(floats.iter().map_while(as_float)).collect()
        } else if self.language.windows {
            // There, a float uses up an integer register's place.
            let place = |index: usize| match floats.get(index).filter(|float| float.ctype.is_some()) {
                Some(float) => as_float(float),
                None => Some(self.integer(integers.get(index)?)),
            };
            (0..count.max(floats.len())).map_while(place).collect()
        } else {
            in_order.collect()
        }
    }

    /// With most registers taken, the stack may hold more.
    fn are_all_that_it_reads(&self, found: &Liveness, parameters: &[(String, Type)]) -> bool {
        let floats =
            parameters.iter().filter(|(_, ctype)| matches!(ctype, Type::Scalar(Class::Float, _))).count();
        let beyond_integers =
            found.uses[self.registers.integers..].iter().filter(|found| found.ctype.is_some());
        beyond_integers.count() == floats && parameters.len() + 1 < self.language.convention.arguments.len()
    }

    fn integer(&self, found: &Use) -> Type {
        found.ctype.clone().unwrap_or(Type::unknown(self.remote.word))
    }

    /// The size of the result, if `function` has it wrong. The decompiler cannot see one that is only handed on, and
    /// takes whatever is left in the second register of a pair for a part of it.
    pub(super) fn result_size(&mut self, job: &Job, function: &Function) -> Option<u64> {
        let returns = function.ssa.ops().filter(|op| op.code == Opcode::Return);
        let shown = returns
            .filter_map(|op| Some(function.ssa.values.get(op.inputs.get(1)?)?.at))
            .max_by_key(|at| at.size);
        let (first, word) = (self.registers.result, self.remote.word);
        match shown {
            None if self.summary(job.entry, DEPTH).written & 1 << first != 0 => {
                self.read_by_callers(job, first)
            }
            // With 32 bits, it may well be a `long long` of which callers need half.
            Some(pair) if pair.space == Space::Other && (word, pair.size) == (8, 16) => {
                let second = self.registers.second_result?;
                let both = 1 << first | 1 << second;
                let callers = self.after_calls(job, both)?;
                let drops =
                    |after: &Liveness| after.uses[second].ctype.is_none() && after.returned & both != both;
                let is_single = !callers.is_empty() && callers.iter().all(drops);
                is_single.then(|| self.read_by_callers(job, first).unwrap_or(word))
            }
            _ => None,
        }
    }

    /// The most bytes of a register that a caller reads after the call.
    fn read_by_callers(&mut self, job: &Job, register: usize) -> Option<u64> {
        let callers = self.after_calls(job, 1 << register)?;
        callers
            .iter()
            .filter_map(|after| Some(self.remote.size_of(after.uses[register].ctype.as_ref()?)))
            .max()
    }

    /// What each caller does with some registers. `None` if one cannot be followed.
    fn after_calls(&mut self, job: &Job, registers: Mask) -> Option<Vec<Liveness>> {
        let after = |&(caller, site, thumb): &(u64, u64, bool)| {
            self.set_mode(thumb, "").ok()?;
            let length = self.engine.lift(&mut self.remote, site).ok()?.length;
            Some(self.follow(caller, site.wrapping_add(length.into()), thumb, registers, 2))
        };
        job.callers.iter().map(after).collect()
    }
}
