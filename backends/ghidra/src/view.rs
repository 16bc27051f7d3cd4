//! One call's use of a program that is open and level with the notebook.

use std::fmt::Display;
use std::time::Duration;

use regate_image::Address;
use regate_kit::{Call, Explain, Page, Paging, Result, text};
use regate_program::seeds::Seeds;
use regate_program::{AddressSpace, At};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::jvm::Jvm;
use crate::session::{LONG_TIMEOUT, Session};
use crate::store::Stored;
use crate::subject::Subject;
use crate::{Ghidra, overlay, seed};

pub struct View<'a> {
    pub ghidra: &'a Ghidra,
    pub call: &'a Call,
    pub jvm: &'a Jvm,
    pub subject: &'a Subject,
    pub session: &'a Session,
    pub stored: Option<&'a Stored>,
}

impl View<'_> {
    /// Asks the worker about this program, or remembers what it said.
    pub fn ask<T: DeserializeOwned>(&self, method: &str, parameters: Value) -> Result<T> {
        let question = format!("{method} {parameters}");
        let answer = self.session.remembered(question, || self.tell(method, parameters, LONG_TIMEOUT))?;
        serde_json::from_str(answer.get())
            .with_context(|| format!("The worker's answer to {method} makes no sense"))
    }

    /// A request whose answer must not be remembered.
    pub fn tell<T: DeserializeOwned>(
        &self,
        method: &str,
        mut parameters: Value,
        timeout: Duration,
    ) -> Result<T> {
        parameters["handle"] = self.session.handle.into();
        if parameters["seconds"].is_null() {
            parameters["seconds"] = self.ghidra.timeout.as_secs().into();
        }
        self.jvm.rpc.request(self.call, method, &parameters, timeout)
    }

    /// The parameters of a request about the code at `address`.
    pub fn code_at(&self, address: Address) -> Value {
        let seed = self.subject.guide().and_then(|program| seed::around(program, address));
        json!({ "address": address, "seed": seed })
    }

    /// The same for a request that decompiles.
    pub fn function_at(&self, address: Address) -> Result<Value> {
        let mut parameters = self.code_at(address);
        if overlay::has_variables(self.subject) {
            let entry = self.ask("entry", parameters.clone())?;
            parameters["variables"] = overlay::variables(self.subject, entry)?.into();
        }
        Ok(parameters)
    }

    pub fn resolve(&self, at: &At) -> Result<Address> {
        at.resolve(self)
    }

    /// A page with the program's notes.
    pub fn page<T: Display>(&self, rows: Vec<T>, paging: Paging) -> Page<T> {
        let notes = self.notes();
        let room = self.call.budget_after(notes.iter().map(text::width).sum());
        Page::of(rows, paging, room, |row| row).noting(notes)
    }

    pub fn share_seeds(&self) -> Result<Seeds> {
        let seeds = self.tell("seeds", json!({}), LONG_TIMEOUT)?;
        if !self.subject.estranged {
            self.subject.binary.share_ghidra_seeds(&seeds)?;
        }
        Ok(seeds)
    }

    /// What every answer about this program must say.
    pub fn notes(&self) -> Vec<String> {
        let Self { subject, session, .. } = self;
        let failure = self.ghidra.failures.lock().get(&subject.key).cloned();
        let state = match self.stored {
            Some(stored) if stored.record.summary.complete => None,
            Some(_) => Some(
                "partial result, the analysis ran out of time. Raise analysis_timeout_seconds, and delete the \
                 program with ghidra__programs."
                    .to_owned(),
            ),
            None => Some(match failure {
                Some(failure) => format!("this rests on the native engine's functions. {}", failure.cause),
                None if self.ghidra.is_held_back(subject) => {
                    "this rests on the native engine's functions. Only ghidra__import starts the analysis of so \
                     large a program."
                        .into()
                }
                None => format!(
                    "Ghidra's analysis is still running{}. This rests on the native engine's functions, and may \
                     improve afterwards.",
                    self.jvm.jobs.lock().get(&subject.key).map(|job| format!(" ({})", job.progress())).unwrap_or_default()
                ),
            }),
        };
        let slide = session.layout.slide;
        let slid = (slide.0 != 0).then(|| {
            format!("Ghidra has this program {slide} higher than the file, so the numbers in code are that much higher than addresses here.")
        });
        let estranged = subject.estranged.then(|| {
            "Ghidra has this file at other addresses than the other engines, so the notebook is not applied.".to_owned()
        });
        let warnings = (!session.warnings.is_empty())
            .then(|| text::shorten(&text::list(&session.warnings, 3), 600).into_owned());
        [state, slid, estranged, warnings].into_iter().flatten().collect()
    }
}

impl AddressSpace for View<'_> {
    fn is_mapped(&self, address: Address) -> bool {
        self.session.layout.contains(address)
    }

    /// As the other engines understand the name, and else as Ghidra does.
    fn named(&self, name: &str) -> Result<Vec<Address>> {
        let mut found = match &self.subject.native {
            Some(program) => program.named(name)?,
            None => Vec::from_iter(
                self.subject.binary.notes().address_of(name).filter(|_| !self.subject.estranged),
            ),
        };
        found.retain(|address| self.is_mapped(*address));
        if found.is_empty() { self.ask("lookup", json!({ "name": name })) } else { Ok(found) }
    }

    fn describe(&self, address: Address) -> String {
        self.subject.native.as_ref().map_or_else(|| address.to_string(), |program| program.describe(address))
    }

    fn hint_for_name(&self, name: &str) -> String {
        self.subject.native.as_ref().map(|program| program.hint_for_name(name)).unwrap_or_default()
    }

    fn hint_for_address(&self, address: Address) -> String {
        let hint = self.subject.native.as_ref().map(|program| program.hint_for_address(address));
        hint.unwrap_or_else(|| " ghidra__symbols with kind=blocks lists memory.".into())
    }
}
