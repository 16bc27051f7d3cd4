//! `solve`: input that takes a program to a goal.

mod arguments;
mod plan;
mod report;
mod startup;
mod verify;

use regate_kit::{Call, Effect, Result, Tool};

use self::arguments::Arguments;
use self::plan::Plan;
use self::report::{Answer, Report};
use self::verify::Trial;
use crate::Angr;
use crate::worker::Request;

pub fn tool() -> Tool<Angr> {
    let description = "Find input that reaches a goal, by symbolic execution. Give `stdout_contains`, `find` or \
                       `returns`; the rest has defaults: stdin and opened files are unknown, then argv.";
    Tool::new("solve", description, Effect::RunsCode, solve)
}

fn solve(angr: &Angr, call: &Call, arguments: Arguments) -> Result<Report> {
    if arguments.verify || arguments.hooks.iter().any(|hook| hook.python.is_some()) {
        angr.confinement.allow_running_code()?;
    }
    let timeout = angr.timeout(arguments.timeout)?;
    let subject = angr.subject(&arguments.binary)?;
    let mut plan = Plan::new(&subject, &arguments, timeout)?;
    let nameless = subject.nameless_library_callees();
    if !nameless.is_empty() {
        let names = angr.decompiler.identify(call, &subject, &nameless)?.names.into_iter();
        plan.startup.recognised = names.map(|(address, name)| (subject.to_angr(address), name)).collect();
    }
    let request = Request { method: "solve", body: &plan, timeout, is_pure: false };
    let answer: Answer = angr.workers.ask(call, &subject, request)?;
    let mut report = Report::new(&subject, &arguments, answer)?;
    if arguments.verify && report.found {
        report
            .confirm(Trial { angr, call, subject: &subject, plan: &plan, inputs: &report.inputs }.verify()?);
    }
    Ok(report)
}
