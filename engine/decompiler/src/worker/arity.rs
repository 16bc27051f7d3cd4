//! Recovers what a function without a prototype takes, and whether it gives a result.

use super::Worker;
use super::liveness::{DEPTH, Liveness};
use super::registers::Use;
use super::xml::Claim;
use crate::protocol::Job;
use crate::types::{Class, Prototype, Type};

/// How many registers there are up to the last that is read.
fn extent(uses: &[Use]) -> usize {
    uses.iter().rposition(|found| found.ctype.is_some()).map_or(0, |last| last + 1)
}

fn as_float(found: &Use) -> Option<Type> {
    found.ctype.clone().filter(|ctype| matches!(ctype, Type::Scalar(Class::Float, _)))
}

impl Worker {
    /// It leaves the engine in any mode.
    pub(super) fn recover(&mut self, entry: u64) -> Option<(Prototype, Claim)> {
        let found = self.summary(entry, DEPTH);
        let (model, types, is_all) = if self.language.convention.arguments.is_empty() {
            self.in_x86_registers(&found)
        } else {
            self.in_argument_registers(&found)
        };
        let parameters = Vec::from_iter(types.into_iter().map(|ctype| (String::new(), ctype)));
        let claim = if is_all { Claim::Parameters } else { Claim::AtLeast };
        (is_all || !parameters.is_empty())
            .then_some((Prototype { model, result: Type::Void, parameters, variadic: false }, claim))
    }

    /// 32-bit x86 has several conventions with registers, and in each the rest follows on the stack.
    fn in_x86_registers(&self, found: &Liveness) -> (String, Vec<Type>, bool) {
        let is_read = |index: usize| found.uses[index].ctype.is_some();
        let model = match extent(&found.uses[..self.registers.integers]) {
            0 => String::new(),
            count if is_read(0) || !self.language.windows => format!("__regparm{count}"),
            _ if is_read(1) => "__fastcall".into(),
            _ => "__thiscall".into(),
        };
        let places = self.language.integer_places(&model, self.registers.integers);
        (model, places.into_iter().map(|index| self.integer(&found.uses[index])).collect(), false)
    }

    fn in_argument_registers(&self, found: &Liveness) -> (String, Vec<Type>, bool) {
        let (integers, rest) = found.uses.split_at(self.registers.integers);
        let (floats, others) = rest.split_at(self.registers.floats);
        let (count, floats) = (extent(integers), &floats[..extent(floats)]);
        let (types, has_every_float): (Vec<_>, _) = if self.language.floats_stand_apart() {
            let known = floats.iter().map(as_float).collect::<Option<Vec<_>>>();
            let has_every_float = known.is_some();
            let integers = integers[..count].iter().map(|found| self.integer(found));
            (integers.chain(known.into_iter().flatten()).collect(), has_every_float)
        } else if self.language.windows {
            // There, a float uses up an integer register's place.
            let place = |index: usize| match floats.get(index).filter(|float| float.ctype.is_some()) {
                Some(float) => as_float(float),
                None => Some(self.integer(integers.get(index)?)),
            };
            let types = Vec::from_iter((0..count.max(floats.len())).map_while(place));
            let has_every_float = types.len() >= floats.len();
            (types, has_every_float)
        } else {
            (integers[..count].iter().map(|found| self.integer(found)).collect(), floats.is_empty())
        };
        // What a function returns untouched may be its result. With most registers taken, the stack may hold more.
        let unseen = found.escaped | found.returned & 1 << self.registers.result;
        let may_take_more = (count..integers.len()).any(|index| unseen & 1 << index != 0);
        let is_all =
            has_every_float && !may_take_more && types.len() + 1 < integers.len() && extent(others) == 0;
        (String::new(), types, is_all)
    }

    fn integer(&self, found: &Use) -> Type {
        found.ctype.clone().unwrap_or(Type::unknown(self.remote.word))
    }

    /// The size of the result that some caller reads. The decompiler cannot see one that is only handed on.
    pub(super) fn result_size(&mut self, job: &Job) -> Option<u64> {
        let result = 1 << self.registers.result;
        if self.summary(job.entry, DEPTH).written & result == 0 {
            return None;
        }
        let mut sizes = Vec::new();
        for &(caller, site, thumb) in &job.callers {
            self.set_mode(thumb, "").ok()?;
            let length = self.engine.lift(&mut self.remote, site).ok()?.length;
            let found = self.follow(caller, site.wrapping_add(length.into()), thumb, result, 2);
            sizes.extend(
                found.uses[self.registers.result].ctype.as_ref().map(|ctype| self.remote.size_of(ctype)),
            );
        }
        sizes.into_iter().max()
    }
}
