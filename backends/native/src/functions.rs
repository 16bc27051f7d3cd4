//! `functions`: the list.

use std::cmp::Reverse;

use rayon::prelude::*;
use regate_analysis::{Disassembler, Function, Origin, Thunk};
use regate_kit::{Call, Effect, Page, Result, Tool};
use regate_program::Program;
use regate_program::verbs::{FunctionRow, ListArguments};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Native, filtering};

pub fn tool() -> Tool<Native> {
    Tool::new("functions", "List functions, filtered by name.", Effect::Reads, functions)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Order {
    Address,
    Size,
    Callers,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(flatten)]
    list: ListArguments,
    sort: Option<Order>,
}

/// For each function.
struct CallerCounts(Vec<usize>);

fn functions(native: &Native, call: &Call, Arguments { list, sort }: Arguments) -> Result<Page<FunctionRow>> {
    let program = native.library.program(&list.binary)?;
    // With no decoder, an empty list would pass for an answer.
    Disassembler::for_image(program.image(), false)?;
    let analysis = program.analysis();
    let mut chosen = if list.filter.matches_all() {
        Vec::from_iter(analysis.functions())
    } else {
        program.prepare_names();
        filtering::chosen(&program, analysis.functions(), &list.filter, |filter, function| {
            let mut aliases = program.image().symbols_at(function.entry).iter();
            filter.matches(&program.function_name(function))
                || (aliases.any(|alias| filter.matches(&alias.name))
                    && program.notes().name(function.entry).is_none())
        })
    };
    match sort {
        None | Some(Order::Address) => {}
        Some(Order::Size) => chosen.sort_by_key(|function| Reverse(function.size)),
        Some(Order::Callers) => {
            let (all, count) =
                (analysis.functions(), |function: &Function| analysis.callers(function.entry).len());
            let counts = program.memo(|| CallerCounts(all.par_iter().map(count).collect()));
            chosen.sort_by_cached_key(|function| {
                Reverse(all.element_offset(function).map(|index| counts.0[index]))
            })
        }
    }
    let page = Page::of(chosen, list.paging, call.budget(), |function| {
        let mut row = row(&program, function);
        if let Some(Order::Callers) = sort {
            row.flags.push(regate_kit::text::count(analysis.callers(function.entry).len(), "caller"));
        }
        row
    });
    Ok(page.headed(FunctionRow::HEADING).noting(program.caveats()))
}

pub fn row(program: &Program, function: &Function) -> FunctionRow {
    let flags = [
        function
            .thunk
            .map(|thunk| if matches!(thunk, Thunk::Import(_)) { "import" } else { "thunk" }.to_owned()),
        function.no_return.then(|| "noreturn".into()),
        function.thumb.then(|| "thumb".into()),
        function.part_of.map(|whole| format!("part of {}", program.place(whole))),
        (function.origin == Origin::Gap).then(|| "guess".into()),
    ];
    FunctionRow {
        address: function.entry,
        name: program.function_name(function).into(),
        size: function.size,
        flags: flags.into_iter().flatten().collect(),
    }
}
