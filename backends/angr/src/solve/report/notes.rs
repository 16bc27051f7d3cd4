//! What an answer rests on, or what to try next.

use regate_image::Format;
use regate_kit::text;

use super::{Search, Solution, Status};
use crate::solve::arguments::{Arguments, DEFAULT_MAX_LENGTH};
use crate::subject::Subject;

pub(super) fn about_startup(subject: &Subject, search: &mut Search) -> Vec<String> {
    let Search { recognised, unfinished, .. } = search;
    for address in recognised.iter_mut().map(|(address, _)| address).chain(unfinished.iter_mut()) {
        *address = subject.code_address(*address);
    }
    let names =
        text::list(recognised.iter().map(|(at, name)| format!("{} as {name}", subject.place(*at))), 20);
    let left_out = text::list(unfinished.iter().map(|at| subject.place(*at)), 8);
    let notes = [
        (!names.is_empty()).then(|| format!("by their behaviour, it modelled {names}.")),
        (!left_out.is_empty()).then(|| {
            format!("the constructors {left_out} did not run to their end, so what they set up is missing.")
        }),
    ];
    notes.into_iter().flatten().collect()
}

pub(super) fn caveats(arguments: &Arguments, solution: &Solution, search: &Search) -> Vec<String> {
    let early = (arguments.stdout_contains.is_some() && !solution.needs_input).then(|| {
        let aside = if solution.inputs.is_empty() { "" } else { ", apart from `args`" };
        format!("the text was printed before any input was read{aside}. If it matched in a prompt or a usage line, give a longer text that only success prints.")
    });
    let assumed = (!solution.assumed.is_empty()).then(|| {
        let names = text::list(&solution.assumed, 8);
        format!("a guess: the path also depends on {names}, which the input does not decide. `hooks` can fix a result.")
    });
    early.into_iter().chain(assumed).chain(unmodelled(search)).collect()
}

fn unmodelled(search: &Search) -> Option<String> {
    let names =
        search.unmodelled.iter().map(|name| regate_image::demangle_short(name).unwrap_or(name.clone()));
    let names = text::list(names.map(|name| text::shorten(&name, 80).into_owned()), 8);
    (!names.is_empty()).then(|| format!("calls to {names} did nothing, as they have no model. `hooks` can stand in, or `function` can start past them."))
}

pub(super) fn advice(
    subject: &Subject,
    arguments: &Arguments,
    status: Status,
    search: &Search,
) -> Vec<String> {
    let mut advice = Vec::from_iter(unmodelled(search));
    let mut suggest = |applies: bool, text: &str| advice.extend(applies.then(|| format!("try {text}.")));
    if matches!(status, Status::Exhausted | Status::Incomplete) {
        let longest = arguments.max_length.unwrap_or(DEFAULT_MAX_LENGTH);
        let is_narrowed =
            arguments.length.is_some() || arguments.charset.is_some() || arguments.prefix.is_some();
        suggest(
            search.forks.is_empty() && search.dropped.is_empty(),
            "another `input`, `file` or `args`: the input made no difference to the path",
        );
        suggest(is_narrowed, "without `length`, `charset` or `prefix`");
        suggest(
            !is_narrowed,
            &format!("a `max_length` above {longest}, or charset \"any\" to allow NUL in text"),
        );
        suggest(search.avoided > 0, "fewer `avoid` addresses, in case the way to the goal passes one");
        suggest(
            arguments.stdout_contains.is_some(),
            "`find`, if the text is spelled otherwise or goes to stderr",
        );
        return advice;
    }
    let image = subject.image();
    suggest(
        image.format == Format::Elf && image.imports().is_empty() && image.symbols().is_empty(),
        "naming more of the C library's functions with native__annotate, so that models replace their code",
    );
    let busiest =
        search.forks.first().filter(|site| site.count >= 8).map(|site| site.address).or(search.current);
    let main = subject.analysis().main().map(|main| main.entry);
    let culprit =
        busiest.and_then(|address| subject.function_around(address)).filter(|each| Some(each.entry) != main);
    if let Some(function) = culprit {
        let name = subject.place(function.entry);
        suggest(
            true,
            &format!("skip=[\"{name}\"] or a hook on it, if the goal does not rest on what it computes"),
        );
    }
    suggest(arguments.length.is_none(), "`length`, `charset` or `prefix`, to narrow the input");
    suggest(arguments.avoid.is_none(), "`avoid` on the failure branches, to end wrong paths early");
    suggest(arguments.function.is_none(), "`function`, to solve only the check");
    suggest(
        search.waiting < 8 && arguments.merge != Some(false),
        "merge=false, for more paths with simpler constraints",
    );
    suggest(matches!(status, Status::Timeout | Status::Undecided), "a longer `timeout`");
    suggest(status == Status::Memory, "a higher memory_mb under [backends.angr]");
    advice
}
