//! `triage`: all that an analyst wants to know first.

pub mod capabilities;
mod leads;
mod notable;
mod render;

use std::collections::BTreeMap;

use itertools::Itertools;
use md5::{Digest, Md5};
use regate_image::{Address, Endian, Facts, LoadError};
use regate_kit::{Call, Effect, Result, Tool};
use regate_program::{Binary, Program};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha1::Sha1;

use crate::Native;
use crate::graph::calls::{self, Node};
use crate::sections::{self, SectionRow};
use crate::strings::StringRow;

/// How many functions around the start get a closer look.
const NEAR_START: usize = 200;

pub fn tool() -> Tool<Native> {
    let description = "Start here: format, hashes, compiler, hardening, anomalies, capabilities, notable strings, \
        and the functions to read first.";
    Tool::new("triage", description, Effect::Reads, triage)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Hashes {
    sha256: String,
    sha1: String,
    md5: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Triage {
    path: String,
    size: u64,
    #[serde(flatten)]
    hashes: Hashes,
    notes: Vec<String>,
    /// Absent for a file that is not native code.
    #[serde(flatten)]
    executable: Option<Executable>,
}

#[derive(Serialize, JsonSchema)]
struct Executable {
    format: String,
    architecture: String,
    bits: u32,
    big_endian: bool,
    kind: String,
    stripped: bool,
    base: Address,
    entry: Option<Address>,
    main: Option<Address>,
    imphash: Option<String>,
    compilers: Vec<String>,
    #[serde(serialize_with = "as_map")]
    #[schemars(with = "BTreeMap<String, String>")]
    hardening: Vec<(&'static str, String)>,
    #[serde(serialize_with = "as_map")]
    #[schemars(with = "BTreeMap<String, String>")]
    details: Vec<(&'static str, String)>,
    libraries: Vec<String>,
    counts: Counts,
    sections: Vec<SectionRow>,
    anomalies: Vec<String>,
    #[serde(serialize_with = "as_map")]
    #[schemars(with = "BTreeMap<String, Vec<String>>")]
    capabilities: Vec<(&'static str, Vec<String>)>,
    notable_strings: Vec<NotableString>,
    read_first: Vec<ReadFirst>,
}

fn as_map<S: serde::Serializer>(pairs: &[(&str, impl Serialize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

#[derive(Serialize, JsonSchema)]
struct Counts {
    functions: usize,
    imports: usize,
    exports: usize,
    strings: usize,
    annotations: usize,
}

#[derive(Serialize, JsonSchema)]
struct NotableString {
    kind: &'static str,
    #[serde(flatten)]
    row: StringRow,
}

#[derive(Serialize, JsonSchema)]
struct ReadFirst {
    #[serde(flatten)]
    function: Node,
    size: u64,
    reasons: Vec<String>,
}

/// The costly part, which no rename changes.
struct Findings {
    hashes: Hashes,
    facts: Facts,
    capabilities: Vec<(&'static str, Vec<String>)>,
    strings: Vec<notable::Notable>,
    leads: Vec<(Address, leads::Lead)>,
}

fn triage(native: &Native, _: &Call, arguments: Arguments) -> Result<Triage> {
    Triage::of(&native.library.binary(&arguments.binary)?)
}

impl Hashes {
    fn of(binary: &Binary) -> Self {
        let bytes = binary.original_bytes().as_slice();
        let (md5, sha1) =
            rayon::join(|| hex::encode(Md5::digest(bytes)), || hex::encode(Sha1::digest(bytes)));
        Self { sha256: binary.id().to_string(), sha1, md5 }
    }
}

impl Findings {
    fn of(program: &Program) -> Self {
        let about_the_file = || {
            sections::all(program);
            program.image().facts()
        };
        let about_the_code = || {
            let roots = Vec::from_iter(crate::graph::callgraph::start_of(program));
            let near_start = calls::reach(&roots, 4, NEAR_START, |node| calls::callees(program, node));
            let strings = notable::strings(program, &near_start);
            (leads::functions(program, &near_start, &strings), strings)
        };
        // MD5 takes longest, and cannot be shared out, so it starts first.
        let (hashes, ((leads, strings), facts)) =
            rayon::join(|| Hashes::of(program), || rayon::join(about_the_code, about_the_file));
        let names = program.image().imports().iter().map(|import| &import.name).unique();
        let mut groups =
            names.filter_map(|name| Some((capabilities::capability(name)?, name.clone()))).into_group_map();
        let in_order = capabilities::CAPABILITIES.iter().filter_map(|group| groups.remove_entry(group.name));
        Self { hashes, facts, capabilities: in_order.collect(), strings, leads }
    }
}

impl Triage {
    pub fn of(binary: &Binary) -> Result<Self> {
        let (hashes, mut notes, executable): (_, Vec<_>, _) = match binary.program() {
            Ok(program) => {
                let findings = program.memo(|| Findings::of(&program));
                let unreadable = regate_analysis::Disassembler::for_image(program.image(), false).err();
                let is_bare = findings.facts.stripped && binary.notes().names().next().is_none();
                let identify = (is_bare && program.library_start().is_some())
                    .then(|| "native__identify names the C library functions that it calls.".to_owned());
                let notes = program
                    .caveats()
                    .into_iter()
                    .chain(unreadable.map(|cause| cause.to_string()))
                    .chain(identify);
                (findings.hashes.clone(), notes.collect(), Some(Executable::of(&program, &findings)))
            }
            Err(error) => match error.downcast_ref() {
                Some(LoadError::Foreign(foreign)) => (Hashes::of(binary), vec![foreign.to_string()], None),
                _ => return Err(error),
            },
        };
        let earlier = binary.notes().is_empty().then(|| binary.earlier_build()).flatten();
        notes.extend(earlier.map(|earlier| {
            let annotations = regate_kit::text::count(earlier.notes().len(), "annotation");
            format!("an earlier file at this path has {annotations}; native__diff with carry=true brings them over.")
        }));
        let size = binary.original_bytes().len() as u64;
        Ok(Self { path: binary.path().to_string(), size, hashes, notes, executable })
    }
}

impl Executable {
    fn of(program: &Program, findings: &Findings) -> Self {
        let (image, analysis, facts) = (program.image(), program.analysis(), &findings.facts);
        let overlay = facts.overlay.iter().map(|overlay| {
            let content = overlay.content.as_ref().map(|content| format!(", {content}")).unwrap_or_default();
            let size = regate_kit::text::size(overlay.size);
            format!(
                "overlay of {size} at file offset {:#x}, entropy {:.1}{content}",
                overlay.offset, overlay.entropy
            )
        });
        let read_first = findings.leads.iter().map(|(entry, lead)| ReadFirst {
            function: Node::at(program, *entry),
            size: analysis.function_at(*entry).map_or(0, |function| function.size),
            reasons: lead.reasons.clone(),
        });
        let notable = findings.strings.iter();
        Self {
            format: image.format.to_string(),
            architecture: image.target.arch.to_string(),
            bits: image.target.arch.bits(),
            big_endian: image.target.endian == Endian::Big,
            kind: image.kind.to_string(),
            stripped: facts.stripped,
            base: image.base,
            entry: image.entry,
            main: analysis.main().map(|main| main.entry),
            imphash: facts.imphash.clone(),
            compilers: facts.compilers.clone(),
            hardening: facts.hardening.iter().map(|line| (line.name, line.state.clone())).collect(),
            details: facts.details.clone(),
            libraries: image.libraries().to_vec(),
            counts: Counts {
                functions: analysis.functions().len(),
                imports: image.imports().len(),
                exports: image.exports().len(),
                strings: analysis.strings().len(),
                annotations: program.notes().len(),
            },
            sections: sections::all(program).0.clone(),
            anomalies: overlay.chain(facts.anomalies.iter().cloned()).collect(),
            capabilities: findings.capabilities.clone(),
            notable_strings: notable
                .map(|found| NotableString { kind: found.kind, row: StringRow::new(program, &found.string) })
                .collect(),
            read_first: read_first.collect(),
        }
    }
}
