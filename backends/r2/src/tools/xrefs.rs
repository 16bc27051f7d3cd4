//! `xrefs`: radare2's references, completed by the native engine's.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use regate_image::{Address, SectionKind};
use regate_kit::{Call, Effect, Page, Result, Tool};
use regate_program::listing::word;
use regate_program::references::{extent, references_from, references_to};
use regate_program::verbs::{Direction, XrefRow, XrefsArguments};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Radare;
use crate::subject::Subject;
use crate::survey::{Reference, Survey};

/// Without a whole-program analysis, radare2 reads at most this many functions for one question.
const MOST_FUNCTIONS: usize = 32;

pub fn tool() -> Tool<Radare> {
    let description = "References to an address, or from an instruction or whole function. Rows that only one \
        engine found are marked.";
    Tool::new("xrefs", description, Effect::Reads, xrefs)
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Finder {
    Both,
    Native,
    R2,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    #[serde(flatten)]
    row: XrefRow,
    found_by: Finder,
    #[serde(skip)]
    is_marked: bool,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = match self.found_by {
            Finder::Native => " [native]",
            Finder::R2 if self.is_marked => " [r2]",
            _ => "",
        };
        write!(f, "{}{mark}", self.row)
    }
}

fn xrefs(radare: &Radare, call: &Call, arguments: XrefsArguments) -> Result<Page<Row>> {
    let (subject, direction) = (radare.subject(&arguments.binary)?, arguments.direction);
    let space = radare.space(call, &subject)?;
    let addresses: Vec<_> = arguments.at.iter().map(|at| space.resolve(at)).try_collect()?;
    let native = subject.native();
    let seeds =
        native.into_iter().cartesian_product(&addresses).flat_map(|(program, address)| match direction {
            Direction::To => references_to(program, *address),
            Direction::From => references_from(program, *address),
        });
    let mut found = BTreeMap::new();
    for seed in seeds {
        found.insert((seed.from, seed.to), (word(&seed.kind), Finder::Native));
    }

    let survey = (native.is_none() || radare.level(&subject).is_some())
        .then(|| radare.survey(call, &subject))
        .transpose()?;
    let nearby = match &survey {
        Some(_) => Vec::new(),
        None => {
            let own = addresses.iter().filter(|_| direction == Direction::From);
            read_functions(radare, call, &subject, own.chain(found.keys().map(|(from, _)| from)))?
        }
    };
    let view = View { subject: &subject, survey: survey.as_deref() };
    for address in addresses {
        let is_asked = view.question(address, direction);
        for reference in survey
            .as_ref()
            .map_or(&nearby, |survey| &survey.references)
            .iter()
            .filter(|found| is_asked(found))
        {
            let (_, finder) =
                found.entry((reference.from, reference.to)).or_insert((reference.kind().into(), Finder::R2));
            if *finder == Finder::Native {
                *finder = Finder::Both;
            }
        }
    }

    let page = Page::of(found, arguments.paging, call.budget(), |((from, to), (kind, found_by))| {
        let to_label =
            view.label(to).into_iter().chain(subject.quoted_string(to)).reduce(|a, b| format!("{a} {b}"));
        let row =
            XrefRow { from, to, kind, from_label: view.label(from), to_label, function: view.owner(from) };
        Row { row, found_by, is_marked: native.is_some() }
    });
    let partial = (survey.is_none() && direction == Direction::To).then(|| {
        "radare2 read only functions that native pointed to; after r2__analyze it has read all.".to_owned()
    });
    Ok(page.noting(partial).noting(subject.caveats()))
}

/// The references that radare2 finds in the functions that hold `places`.
fn read_functions<'a>(
    radare: &Radare,
    call: &Call,
    subject: &Subject,
    places: impl Iterator<Item = &'a Address>,
) -> Result<Vec<Reference>> {
    let owners = places.filter_map(|place| Some(subject.native()?.function_around(*place)?.entry));
    radare.question(call, subject, |session| {
        let read = |entry| {
            session.define(entry)?;
            session.channel.json_at::<Vec<Reference>>(entry, "afxj")
        };
        owners.unique().take(MOST_FUNCTIONS).map(read).flatten_ok().collect()
    })
}

/// Functions and names: the native engine's, or else radare2's.
struct View<'a> {
    subject: &'a Subject,
    survey: Option<&'a Survey>,
}

impl View<'_> {
    fn owner(&self, address: Address) -> Option<Address> {
        let native = self.subject.native().and_then(|program| program.function_around(address));
        native.map(|function| function.entry).or_else(|| Some(self.survey?.function_around(address)?.addr))
    }

    fn label(&self, address: Address) -> Option<String> {
        self.subject.native().and_then(|program| program.label(address)).or_else(|| {
            let function = self.survey?.function_around(address)?;
            let name = self.subject.given_name(function.addr).unwrap_or(function.name.as_str().into());
            Some(match address - function.addr {
                0 => name.into(),
                offset => format!("{name}+{offset:#x}"),
            })
        })
    }

    /// In a program that starts at 0, radare2 takes every small number for an address in the headers.
    fn is_noise(&self, reference: &Reference) -> bool {
        self.subject.native().is_some_and(|program| {
            let section = program.image().section_at(reference.to);
            section.is_none_or(|section| section.kind == SectionKind::Metadata)
        })
    }

    /// Which references answer the question.
    fn question(&self, address: Address, direction: Direction) -> impl Fn(&Reference) -> bool {
        let native = self.subject.native();
        let size = native.map_or(1, |program| extent(program, address));
        let thunks = native.and_then(|program| Some(program.analysis().thunks_of(program.import(address)?)));
        let is_entry = self.owner(address) == Some(address);
        move |reference| match (direction, &thunks) {
            _ if self.is_noise(reference) => false,
            // An import's own stub is no use of it.
            (Direction::To, Some(thunks))
                if self.owner(reference.from).is_some_and(|owner| thunks.contains(&owner)) =>
            {
                false
            }
            (Direction::To, _) => {
                reference.to - address < size || thunks.iter().flatten().contains(&reference.to)
            }
            (Direction::From, _) if is_entry => {
                let is_inside = |place| self.owner(place) == Some(address);
                is_inside(reference.from) && !(reference.kind() == "jump" && is_inside(reference.to))
            }
            (Direction::From, _) => reference.from - address < size,
        }
    }
}
