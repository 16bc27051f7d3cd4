//! Decompiles one function, again if the first pass shows what it should have been told.

use itertools::Itertools;
use regate_image::Convention;
use regate_sleigh::{Error, Function, Opcode};

use super::anchors::Edits;
use super::remote::Remote;
use super::sites::call_sites;
use super::view::{Lessons, Recovered, View};
use super::xml::{Encoder, Quoted};
use super::{Worker, layout, variadics};
use crate::Decompiled;
use crate::protocol::{Job, Question};
use crate::types::Type;

fn returns_nothing(function: &Function) -> bool {
    function.ssa.ops().filter(|op| op.code == Opcode::Return).all(|op| op.inputs.len() < 2)
}

impl Worker {
    pub(super) fn decompile(&mut self, job: &Job, with_ssa: bool) -> Result<Decompiled, Error> {
        let callees = Vec::from_iter(job.calls.iter().map(|call| call.to).unique());
        let places = job
            .references
            .iter()
            .chain(&callees)
            .chain([&job.entry])
            .map(|address| Question::Place(*address));
        self.remote.prefetch(
            places.chain(callees.iter().chain([&job.entry]).map(|address| Remote::page_of(*address))),
        );
        let recovered =
            callees.into_iter().filter_map(|callee| Some((callee, self.recover(callee)?))).collect();
        let has_prototype = self.remote.callee(job.entry).is_some_and(|(_, own)| own.prototype.is_some());
        let result = if has_prototype { None } else { self.result_size(job) };
        self.remote.signatures.clear();
        let (mut function, edits) = self.run_passes(job, &recovered, result)?;
        let (keys, remarks) = layout::rename(&mut function, &edits);
        let lines = layout::lines(&function, remarks, with_ssa, self.language.convention.big_endian);
        let calls = call_sites(&function.ssa, &function.tokens);
        let ssa = with_ssa.then(|| {
            let text = self.show_ssa(&function.ssa);
            (function.ssa, text)
        });
        Ok(Decompiled { lines, calls, keys, ssa })
    }

    /// `result` is the size of what callers take from the function.
    fn run_passes(
        &mut self,
        job: &Job,
        recovered: &Recovered,
        result: Option<u64>,
    ) -> Result<(Function, Edits), Error> {
        let mut view =
            View { encoder: Encoder { remote: &mut self.remote, language: &self.language }, job, recovered };
        let mut registers =
            job.registers.iter().map(|(name, value)| format!(r#"<register name="{name}" value="{value}"/>"#));
        let settings = format!("{}{}", Convention::mode(job.thumb), registers.join(""));
        let engine = &mut self.engine;
        let mut pass = |view: &mut View, lessons: &Lessons| {
            engine.reset(&settings)?;
            let overrides = view.overrides(lessons);
            engine.decompile(view, job.entry, &format!("{}{overrides}", lessons.orders))
        };
        let variadics = variadics::guess(&mut view.encoder, job);
        let mut lessons = Lessons { orders: view.first_orders(), variadics, exits: Vec::new() };
        let mut function = pass(&mut view, &lessons)?;

        let (switches, without_switches) = (view.missed_switches(&function), lessons.orders.len());
        if !switches.is_empty() {
            lessons.orders += &switches;
            function = pass(&mut view, &lessons).or_else(|_| {
                lessons.orders.truncate(without_switches);
                pass(&mut view, &lessons)
            })?;
        }
        lessons.exits = view.missed_exits(&function);
        let corrected = variadics::correct(&mut view.encoder, &function.ssa, &lessons.variadics);
        let result = result.filter(|_| returns_nothing(&function));
        let named = view.named_system_calls(&function);
        if corrected.is_some() || result.is_some() || !lessons.exits.is_empty() || !named.is_empty() {
            lessons.orders += &named;
            lessons.variadics = corrected.unwrap_or(lessons.variadics);
            if let Some(size) = result {
                lessons.orders += &format!("<result>{}</result>", view.encoder.ctype(&Type::unknown(size)));
            }
            function = pass(&mut view, &lessons)?;
        }

        let edits = Edits::new(job, &function.ssa);
        if edits.retypes.is_empty() {
            return Ok((function, edits));
        }
        let mut retypes = edits.retypes.iter().map(|(name, ctype)| {
            let own = function.variables.iter().find(|variable| layout::plain_name(&variable.name) == *name);
            let name = Quoted(own.map_or(name, |own| &own.name));
            format!(r#"<variable name="{name}">{}</variable>"#, view.encoder.sized(ctype))
        });
        let retypes = retypes.join("");
        Ok((engine.revise(&mut view, &retypes)?, edits))
    }
}
