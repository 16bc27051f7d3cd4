//! `signatures`: recognises functions that another binary or a library has names for.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use itertools::Itertools;
use regate_image::Address;
use regate_kit::workers::Handover;
use regate_kit::{Call, Effect, Error, Filter, Page, Paging, Result, Tool, bail, ensure, text};
use regate_notebook::Entry;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::channel::Script;
use crate::define::{analyse_within, default_name};
use crate::load::Depth;
use crate::session::Session;
use crate::subject::Subject;
use crate::survey::{Function, Level};
use crate::{Radare, words};

const LARGEST_FILE: u64 = 256 << 20;
/// Shorter functions look alike. It is radare2's own limit.
const SMALLEST_FUNCTION: u64 = 16;
const MADE: &str = "made.sdb";
const FLIRT_MAGIC: &[u8] = b"IDASGN";

pub fn tool() -> Tool<Radare> {
    let description = "make: save signatures of the named functions to a new workspace `file` (.sdb). apply: match \
        such a file, or an IDA FLIRT .sig, and give unnamed functions their names in the notebook (one undo step).";
    Tool::new("signatures", description, Effect::Edits, signatures)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Make,
    Apply,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    action: Action,
    file: String,
    #[serde(default)]
    filter: Filter,
    #[serde(default)]
    dry_run: bool,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Row {
    address: Address,
    name: String,
    /// Why a match did not become the function's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<String>,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.address, text::one_line(&text::shorten(&self.name, 200)))?;
        self.skipped.iter().try_for_each(|why| write!(f, " [skipped: {why}]"))
    }
}

struct Done {
    rows: Vec<Row>,
    /// Such as `saved 3 signatures to "a.sdb".`
    outcome: String,
}

fn signatures(radare: &Radare, call: &Call, arguments: Arguments) -> Result<Page<Row>> {
    let subject = radare.subject(&arguments.binary)?;
    let Done { rows, outcome } = match arguments.action {
        Action::Make => make(radare, call, &subject, &arguments)?,
        Action::Apply => apply(radare, call, &subject, &arguments)?,
    };
    let outcome = if arguments.dry_run { format!("a dry run, which would have {outcome}") } else { outcome };
    Ok(Page::of(rows, arguments.paging, call.budget(), |row| row).noting([outcome]))
}

impl Session<'_> {
    /// Analyses the functions that `wanted` accepts by their names, and returns all that radare2 then has.
    fn analyse_functions(&mut self, mut wanted: impl FnMut(Option<&str>) -> bool) -> Result<Vec<Function>> {
        match self.subject.native() {
            Some(program) => {
                let mut script = Script::default();
                // Nothing is written, and the cache for writes slows every read.
                script.set("anal.vars", false).set("io.cache", false);
                for function in program.analysis().functions() {
                    let is_telling = function.thunk.is_none() && function.size >= SMALLEST_FUNCTION;
                    if is_telling && wanted(program.given_name(function.entry).as_deref()) {
                        script.add(format_args!("af- {}", function.entry));
                        analyse_within(&mut script, program, function, &default_name(function.entry));
                    }
                }
                self.channel.run(&script)?;
            }
            None => self.analyse(Level::ENOUGH)?,
        }
        let mut functions: Vec<Function> = self.channel.json("aflj")?;
        functions.retain(|function| function.realsz >= SMALLEST_FUNCTION);
        Ok(functions.into_iter().sorted_by_key(|function| function.addr).collect())
    }
}

fn make(radare: &Radare, call: &Call, subject: &Subject, arguments: &Arguments) -> Result<Done> {
    let workspace = radare.library.workspace();
    let destination = workspace.destination(&arguments.file)?;
    ensure!(
        !workspace.absolute(&destination).exists(),
        "\"{destination}\" already exists. Choose another name."
    );
    let wanted = |name: Option<&str>| name.is_some_and(|name| arguments.filter.matches(name));
    let (rows, file) = radare.job(call, subject, Depth::Memory, |session| {
        // Overloads share a name, and only the first gets a signature.
        let mut seen = HashSet::new();
        let is_first = |name: Option<&str>| wanted(name) && seen.insert(name.map(words::identifier));
        let named = session.analyse_functions(is_first)?.into_iter().filter_map(|function| {
            let own = function.name.strip_prefix("sym.").filter(|_| subject.native().is_none());
            let name = subject
                .given_name(function.addr)
                .or(own.map(Into::into))
                .filter(|name| wanted(Some(name)))?;
            Some(Row { address: function.addr, name: words::identifier(&name), skipped: None })
        });
        let rows = Vec::from_iter(named.unique_by(|row| row.name.clone()));
        ensure!(
            !rows.is_empty(),
            "No function of {SMALLEST_FUNCTION} bytes or more has a name that matches. Name some first."
        );
        let mut script = Script::default();
        for Row { address, name, .. } in &rows {
            // A signature carries its function's name too.
            script.add(format_args!("afn {name} {address}")).at(*address, format_args!("zaf {name} {name}"));
        }
        let home = session.channel.folder.home();
        let handover = Handover::within(&home)?;
        let path = handover.path(MADE);
        session.channel.run(script.add(format_args!("zos {}", path.strip_prefix(home)?.display())))?;
        Ok((rows, handover.read(MADE)?))
    })?;
    if !arguments.dry_run {
        workspace.write(&destination, &file, 0o666, false)?;
    }
    let outcome = format!("saved {} to \"{destination}\".", text::count(rows.len(), "signature"));
    Ok(Done { rows, outcome })
}

fn apply(radare: &Radare, call: &Call, subject: &Subject, arguments: &Arguments) -> Result<Done> {
    let workspace = radare.library.workspace();
    let file = workspace.read(&workspace.find(&arguments.file)?, LARGEST_FILE)?;
    let mut rows =
        radare.job(call, subject, Depth::Memory, |session| matches(session, &file, &arguments.file))?;
    rows.retain(|row| arguments.filter.matches(&row.name));
    let counts = rows.iter().map(|row| row.name.clone()).counts();
    let mut name_matches = |draft: &mut regate_notebook::Draft| {
        for row in &mut rows {
            let present = draft.name(row.address).map(Into::into).or_else(|| subject.given_name(row.address));
            let in_file =
                subject.native().and_then(|program| program.resolve(&row.name.as_str().into()).ok());
            row.skipped = match (present, draft.address_of(&row.name).or(in_file)) {
                (Some(name), _) => Some(format!("already named {}", text::quote(&name))),
                _ if counts[&row.name] > 1 => Some("several functions match".into()),
                (_, Some(other)) if other != row.address => Some(format!("{other} has this name")),
                _ => None,
            };
            if row.skipped.is_none() {
                draft.put(Entry::Name { address: row.address, name: row.name.clone() });
            }
        }
        let named = rows.iter().filter(|row| row.skipped.is_none()).count();
        format!("named {} by signatures", text::count(named, "function"))
    };
    let mut outcome = String::new();
    if arguments.dry_run {
        outcome = name_matches(&mut subject.binary.notes().draft());
    } else {
        subject.binary.edit(|draft| {
            outcome = name_matches(draft);
            Ok::<_, Error>(outcome.clone())
        })?;
    }
    Ok(Done { rows, outcome: outcome + "." })
}

/// The functions that radare2 renames, given the signatures.
fn matches(session: &mut Session, file: &[u8], given: &str) -> Result<Vec<Row>> {
    let is_flirt = file.starts_with(FLIRT_MAGIC);
    let path = session.channel.folder.give(if is_flirt { "given.sig" } else { "given.sdb" }, file)?;
    let listing = if is_flirt {
        session.channel.ask(format_args!("zfd {path}"))?
    } else {
        session.channel.run(Script::default().add(format_args!("zo {path}")).add("zq"))?.concat()
    };
    if listing.trim().is_empty() {
        bail!(
            "{} holds no signatures. Give a .sdb file from `make` or radare2's `zos`, or a FLIRT .sig.",
            text::quote(given)
        );
    }
    let before = session.analyse_functions(|_| true)?;
    let before = BTreeMap::from_iter(before.into_iter().map(|function| (function.addr, function.name)));
    let mut script = Script::default();
    // Graphs, references and types match unrelated functions too often to name them unseen.
    for weak in ["zign.graph", "zign.refs", "zign.types", "zign.offset"] {
        script.set(weak, false);
    }
    script.add(if is_flirt { format!("zfs {path}") } else { "z/f".into() });
    session.channel.run(&script)?;
    let after: Vec<Function> = session.channel.json("aflj")?;
    let renamed =
        after.iter().filter(|function| before.get(&function.addr).is_some_and(|old| *old != function.name));
    let rows = renamed.sorted_by_key(|function| function.addr).map(|function| {
        let name = ["flirt.", "sym.", "dbg."]
            .iter()
            .fold(&*function.name, |name, mark| name.trim_start_matches(mark));
        Row { address: function.addr, name: words::identifier(name), skipped: None }
    });
    Ok(rows.collect())
}
