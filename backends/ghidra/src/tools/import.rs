//! `import`: chooses how a file is loaded, and starts or awaits its analysis.

use indexmap::IndexMap;
use regate_image::{Address, Format, Processor};
use regate_kit::{Call, Explain, Result, bail, ensure, text};
use regate_program::Binary;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::programs::{self, ProgramRow};
use crate::Ghidra;
use crate::open::Need;
use crate::session::LONG_TIMEOUT;
use crate::store::Choice;
use crate::subject::{self, RAW_LOADER, Subject};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    binary: String,
    /// Like 68000:BE:32:default, or a processor
    language: Option<String>,
    compiler: Option<String>,
    loader: Option<String>,
    base: Option<Address>,
    entry: Option<Address>,
    #[serde(default)]
    wait: bool,
}

#[derive(Deserialize)]
struct Offer {
    /// Each with its compilers.
    languages: IndexMap<String, Vec<String>>,
    loaders: Vec<String>,
}

pub fn import(ghidra: &Ghidra, call: &Call, arguments: Arguments) -> Result<ProgramRow> {
    let binary = ghidra.library.binary(&arguments.binary)?;
    let Arguments { language, compiler, loader, base, entry, wait, .. } = arguments;
    let given = Choice { language, compiler, loader, base, entry, server: None };
    let jvm = ghidra.jvm(call)?;
    let (earlier, is_new) = (ghidra.store.choice(binary.id())?, given != Choice::default());
    let choice = if is_new {
        jvm.rpc.request::<Offer>(call, "languages", &json!({}), LONG_TIMEOUT)?.check(given, &binary)?
    } else {
        earlier.clone()
    };
    let subject = Subject::new(binary, choice);
    ghidra.failures.lock().remove(&subject.key);
    if subject.choice != earlier {
        // A choice that Ghidra cannot load must not replace one that it can.
        let handover = jvm.handover()?;
        jvm.rpc.request::<()>(
            call,
            "try_import",
            &subject.import_request(ghidra, &handover)?,
            LONG_TIMEOUT,
        )?;
        ghidra.store.choose(subject.binary.id(), &subject.choice)?;
        subject.binary.withdraw_ghidra_seeds();
    }
    if subject.choice.server.is_none() {
        ghidra.analyse(call, &jvm, &subject)?;
    }
    let notes = if wait || subject.choice.server.is_some() {
        ghidra.with_subject(call, subject.clone(), Need::Analysis, |view| Ok(view.notes()))?
    } else {
        Vec::new()
    };
    let row = programs::describe(ghidra, &subject.key)?.context("The program was deleted meanwhile")?;
    Ok(ProgramRow { notes, ..row })
}

impl Offer {
    /// `given` with Ghidra's own spellings.
    fn check(&self, mut given: Choice, binary: &Binary) -> Result<Choice> {
        given.language = given.language.map(|name| self.language(name.trim())).transpose()?;
        given.loader = given.loader.map(|name| self.loader(name.trim())).transpose()?;
        if let Some((compiler, language)) = given.compiler.as_mut().zip(given.language.as_ref()) {
            let known = &self.languages[language];
            let found = known.iter().find(|known| known.eq_ignore_ascii_case(compiler.trim()));
            *compiler = found
                .with_context(|| format!("{language} has the compilers {}.", text::list(known, 20)))?
                .clone();
        }
        let format = binary.program().ok().map(|program| program.image().format);
        let is_raw = given.loader.as_deref() == Some(RAW_LOADER);
        ensure!(!is_raw || given.language.is_some(), "Raw code needs a `language`.");
        if format == Some(Format::Raw) && given.language.is_some() && given.loader.is_none() {
            given.loader = Some(RAW_LOADER.into());
        }
        if let Some(format @ (Format::Pe | Format::MachO)) =
            format.filter(|_| given.base.is_some() && !is_raw)
        {
            bail!(
                "Ghidra loads a {format} file only at its own base. With loader=raw, it reads the bytes at any."
            );
        }
        Ok(given)
    }

    fn language(&self, given: &str) -> Result<String> {
        let native =
            Processor::parse(given).ok().and_then(|named| subject::language(named.arch, named.endian));
        let (wanted, ids) = (native.as_deref().unwrap_or(given).to_lowercase(), self.languages.keys());
        let exact = ids.clone().find(|id| id.to_lowercase() == wanted);
        let family =
            Vec::from_iter(ids.clone().filter(|id| id.to_lowercase().starts_with(&format!("{wanted}:"))));
        let defaults =
            Vec::from_iter(family.iter().filter(|id| family.len() == 1 || id.ends_with(":default")));
        match (exact, defaults.as_slice()) {
            (Some(id), _) | (None, &[&id]) => Ok(id.clone()),
            _ => {
                let processor = wanted.split(':').next().unwrap_or_default();
                let close = Vec::from_iter(ids.clone().filter(|id| id.to_lowercase().contains(processor)));
                let mut families = Vec::from_iter(ids.filter_map(|id| id.split(':').next()));
                families.sort_unstable();
                families.dedup();
                let choices =
                    if close.is_empty() { text::list(families, 100) } else { text::list(close, 40) };
                bail!("{} is not one language of this Ghidra. Choose from: {choices}.", text::quote(given))
            }
        }
    }

    fn loader(&self, given: &str) -> Result<String> {
        let key =
            |name: &str| name.to_lowercase().replace([' ', '-'], "").trim_end_matches("loader").to_owned();
        let wanted = if key(given).starts_with("raw") { key(RAW_LOADER) } else { key(given) };
        let found = self.loaders.iter().find(|loader| key(loader) == wanted).cloned();
        found.with_context(|| {
            format!(
                "There is no loader {}. Choose from: {}.",
                text::quote(given),
                text::list(&self.loaders, 100)
            )
        })
    }
}
