//! Decompiles one function, again if the first pass shows what it should have been told.

use itertools::Itertools;

use regate_sleigh::{Engine, Error, Function};

use super::anchors::Edits;
use super::remote::Remote;
use super::sites::call_sites;
use super::view::{Lessons, Recovered, View};
use super::xml::{Encoder, Quoted};
use super::{Worker, layout, variadics};
use crate::Decompiled;
use crate::protocol::{Job, Question};
use crate::types::Type;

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
        let (mut function, edits) = self.run_passes(job, &recovered)?;
        let (keys, remarks) = layout::rename(&mut function, &edits);
        let lines = layout::lines(&function, remarks, with_ssa, self.language.convention.big_endian);
        let calls = call_sites(&function.ssa, &function.tokens);
        let ssa = with_ssa.then(|| {
            let text = self.show_ssa(&function.ssa);
            (function.ssa, text)
        });
        Ok(Decompiled { lines, calls, keys, ssa })
    }

    fn view<'a>(&'a mut self, job: &'a Job, recovered: &'a Recovered) -> (View<'a>, &'a mut Engine) {
        let encoder = Encoder { remote: &mut self.remote, language: &self.language };
        (View { encoder, job, recovered }, &mut self.engine)
    }

    fn pass(&mut self, job: &Job, recovered: &Recovered, lessons: &Lessons) -> Result<Function, Error> {
        let mut registers =
            job.registers.iter().map(|(name, value)| format!(r#"<register name="{name}" value="{value}"/>"#));
        self.set_mode(job.thumb, &registers.join(""))?;
        let (mut view, engine) = self.view(job, recovered);
        let overrides = view.overrides(lessons);
        engine.decompile(&mut view, job.entry, &format!("{}{overrides}", lessons.orders))
    }

    /// Adds what `function` shows to the lessons. Tells whether another pass is due.
    fn learn(
        &mut self,
        job: &Job,
        recovered: &Recovered,
        function: &Function,
        lessons: &mut Lessons,
    ) -> bool {
        let has_prototype = self.remote.callee(job.entry).is_some_and(|(_, own)| own.prototype.is_some());
        let result = (!has_prototype).then(|| self.result_size(job, function));
        let mut orders = self.keeping_orders(job, function);
        let (mut view, _) = self.view(job, recovered);
        orders += &view.named_system_calls(function);
        orders.extend(
            result
                .flatten()
                .map(|size| format!("<result>{}</result>", view.encoder.ctype(&Type::unknown(size)))),
        );
        lessons.exits = view.missed_exits(function);
        let corrected = variadics::correct(&mut view.encoder, &function.ssa, &lessons.variadics);
        let is_due = corrected.is_some() || !lessons.exits.is_empty() || !orders.is_empty();
        lessons.orders += &orders;
        corrected.into_iter().for_each(|corrected| lessons.variadics = corrected);
        is_due
    }

    fn run_passes(&mut self, job: &Job, recovered: &Recovered) -> Result<(Function, Edits), Error> {
        self.remote.signatures.clear();
        let (mut view, _) = self.view(job, recovered);
        let variadics = variadics::guess(&mut view.encoder, job);
        let mut lessons = Lessons { orders: view.first_orders(), variadics, exits: Vec::new() };
        let mut function = self.pass(job, recovered, &lessons)?;

        let (switches, without_switches) =
            (self.view(job, recovered).0.missed_switches(&function), lessons.orders.len());
        if !switches.is_empty() {
            lessons.orders += &switches;
            function = self.pass(job, recovered, &lessons).or_else(|_| {
                lessons.orders.truncate(without_switches);
                self.pass(job, recovered, &lessons)
            })?;
        }
        // Learning may use the engine, which a revision needs as the last pass left it.
        if self.learn(job, recovered, &function, &mut lessons) || !job.retypes.is_empty() {
            function = self.pass(job, recovered, &lessons)?;
        }

        let edits = Edits::new(job, &function.ssa);
        if edits.retypes.is_empty() {
            return Ok((function, edits));
        }
        let (mut view, engine) = self.view(job, recovered);
        let mut retypes = edits.retypes.iter().map(|(name, ctype)| {
            let own = function.variables.iter().find(|variable| layout::plain_name(&variable.name) == *name);
            let name = Quoted(own.map_or(name, |own| &own.name));
            format!(r#"<variable name="{name}">{}</variable>"#, view.encoder.sized(ctype))
        });
        let retypes = retypes.join("");
        Ok((engine.revise(&mut view, &retypes)?, edits))
    }
}
