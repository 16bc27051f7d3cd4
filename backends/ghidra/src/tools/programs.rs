//! `programs`: what is stored or being analysed. It starts no JVM.

use std::fmt;

use regate_kit::{Call, Page, Paging, Result, ensure, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Ghidra;
use crate::store::{Key, Summary};

/// Enough of a SHA-256 to name a binary.
const SHOWN_DIGITS: usize = 12;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A binary or its sha256. The notebook stays
    delete: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Analyzing,
    Analyzed,
    /// The analysis ran out of time.
    Partial,
    Failed,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct ProgramRow {
    pub binary: String,
    pub sha256: String,
    pub state: State,
    #[serde(flatten)]
    pub summary: Option<Summary>,
    /// The progress, the failure, or what is special about the stored program.
    pub detail: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

pub fn programs(
    ghidra: &Ghidra,
    call: &Call,
    Arguments { delete: doomed, paging }: Arguments,
) -> Result<Page<ProgramRow>> {
    let note = doomed.map(|given| delete(ghidra, call, &given)).transpose()?;
    let rows = keys(ghidra)
        .iter()
        .filter_map(|key| describe(ghidra, key).transpose())
        .collect::<Result<Vec<_>>>()?;
    Ok(Page::of(rows, paging, call.budget(), |row| row).noting(note))
}

pub fn describe(ghidra: &Ghidra, key: &Key) -> Result<Option<ProgramRow>> {
    let row = ProgramRow { sha256: key.binary.clone(), ..ProgramRow::default() };
    // In the order in which a program passes through them, so that one that is just finishing is not missed.
    if let Some(job) = ghidra.jvm.running().iter().find_map(|(_, jvm)| jvm.jobs.lock().get(key).cloned()) {
        return Ok(Some(ProgramRow { binary: job.path.clone(), detail: job.progress(), ..row }));
    }
    if let Some(stored) = ghidra.store.get(key)? {
        let record = stored.record;
        let upstream = record.upstream.map(|(url, version)| format!("version {version} of {url}"));
        let details =
            [Some(text::size(stored.bytes)), record.scripted.then(|| "changed by scripts".into()), upstream];
        let state = if record.summary.complete { State::Analyzed } else { State::Partial };
        let detail = text::list(details.into_iter().flatten(), 3);
        return Ok(Some(ProgramRow {
            binary: record.path,
            state,
            summary: Some(record.summary),
            detail,
            ..row
        }));
    }
    let failure = ghidra.failures.lock().get(key).cloned();
    Ok(failure.map(|failure| ProgramRow {
        binary: failure.path,
        state: State::Failed,
        detail: failure.cause,
        ..row
    }))
}

fn keys(ghidra: &Ghidra) -> Vec<Key> {
    let running =
        ghidra.jvm.running().into_iter().flat_map(|(_, jvm)| Vec::from_iter(jvm.jobs.lock().keys().cloned()));
    let mut keys = Vec::from_iter(running.chain(ghidra.store.keys()));
    keys.extend(ghidra.failures.lock().keys().cloned());
    keys.sort();
    keys.dedup();
    keys
}

fn delete(ghidra: &Ghidra, call: &Call, given: &str) -> Result<String> {
    let (keys, digits) = (keys(ghidra), given.trim().to_lowercase());
    let by_hash = keys.iter().find(|key| digits.len() >= SHOWN_DIGITS && key.binary.starts_with(&digits));
    let binary = match by_hash {
        Some(key) => key.binary.clone(),
        None => ghidra.library.binary(given)?.id().to_string(),
    };
    let is_known =
        keys.iter().any(|key| key.binary == binary) || ghidra.store.folder().join(&binary).exists();
    ensure!(is_known, "Ghidra has no program for {}.", text::quote(given));
    for (_, jvm) in ghidra.jvm.running() {
        let jobs = Vec::from_iter(jvm.jobs.lock().extract_if(|key, _| key.binary == binary));
        jobs.iter().for_each(|(_, job)| job.abandon(call, &jvm));
        jvm.sessions.close_all(call, &jvm, &binary)?;
    }
    ghidra.failures.lock().retain(|key, _| key.binary != binary);
    ghidra.store.delete(&binary)?;
    Ok(format!("deleted Ghidra's program for {}.", text::quote(given)))
}

impl fmt::Display for ProgramRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write_notes(f, &self.notes)?;
        let state = match self.state {
            State::Analyzing => "analyzing",
            State::Analyzed => "analyzed",
            State::Partial => "partial",
            State::Failed => "failed",
        };
        let summary =
            self.summary.as_ref().map(|own| format!("{} {} {}, ", own.format, own.language, own.compiler));
        let line = format!(
            "{:.SHOWN_DIGITS$} {} {state}: {}{}",
            self.sha256,
            self.binary,
            summary.unwrap_or_default(),
            self.detail
        );
        f.write_str(&text::one_line(&line))
    }
}
