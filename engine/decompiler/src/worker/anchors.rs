//! Ties an edit to its variable.
//!
//! Any new prototype or type may renumber `iVar1` and its kin, so the notebook knows such a variable as
//! `iVar1@0x1c:0`: by the offset in the function of an instruction that sets it, and the register in which.

use itertools::Itertools;
use regate_sleigh::{Opcode, Space, Ssa};

use super::layout::plain_name;
use crate::protocol::Job;
use crate::types::Type;

/// One place where a variable is set.
struct Setting {
    variable: String,
    address: String,
    register: Option<String>,
}

/// The notebook's edits, by the names that the variables have in this decompilation before any edit.
pub struct Edits {
    pub renames: Vec<(String, String)>,
    pub retypes: Vec<(String, Type)>,
    /// Each variable that has another key in the notebook than its name.
    keys: Vec<(String, String)>,
}

/// The most lasting first: the decompiler moves copies about, and an instruction's own results stay.
fn settings(ssa: &Ssa, entry: u64) -> Vec<Setting> {
    let ops = ssa.ops().sorted_by_key(|op| (op.is_marker(), op.code == Opcode::Copy, op.address));
    let settings = ops.filter_map(|op| {
        let value = &ssa.values[&op.output?];
        let variable = plain_name(&value.variable);
        (variable.contains("Var") && value.at.space != Space::Memory).then(|| Setting {
            variable,
            address: format!("{:#x}", op.address.wrapping_sub(entry) as u32),
            register: (value.at.space == Space::Register).then(|| format!("{:x}", value.at.offset)),
        })
    });
    settings.collect()
}

fn variable_of<'a>(key: &str, settings: &'a [Setting]) -> Option<&'a String> {
    let place = key.split_once('@')?.1;
    let (address, register) =
        place.split_once(':').map_or((place, None), |(at, register)| (at, Some(register)));
    let there = || settings.iter().filter(|setting| setting.address == address);
    let exact = there().find(|setting| setting.register.as_deref() == register);
    // A cast moves a result out of its register, or into it.
    exact
        .or_else(|| there().find(|setting| setting.register.is_none() || register.is_none()))
        .map(|found| &found.variable)
}

impl Edits {
    pub fn new(job: &Job, unedited: &Ssa) -> Self {
        let settings = settings(unedited, job.entry);
        let name = |key: &String| variable_of(key, &settings).unwrap_or(key).clone();
        let edited = job.renames.iter().map(|(key, _)| key).chain(job.retypes.iter().map(|(key, _)| key));
        let fresh = settings.iter().filter_map(|Setting { variable, address, register }| {
            let key = format!("{variable}@{}", [address].into_iter().chain(register).join(":"));
            (variable_of(&key, &settings) == Some(variable)).then(|| (variable.clone(), key))
        });
        let mut known = rustc_hash::FxHashSet::default();
        let keys = edited.map(|key| (name(key), key.clone())).chain(fresh);
        Self {
            keys: keys.filter(|(variable, _)| known.insert(variable.clone())).collect(),
            renames: job.renames.iter().map(|(key, new)| (name(key), new.clone())).collect(),
            retypes: job.retypes.iter().map(|(key, ctype)| (name(key), ctype.clone())).collect(),
        }
    }

    pub fn key_of(&self, unedited: &str) -> Option<&String> {
        self.keys.iter().find(|(variable, _)| variable == unedited).map(|(_, key)| key)
    }
}
