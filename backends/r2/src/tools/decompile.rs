//! `decompile`, with the best decompiler that radare2 has.

use std::fmt;

use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Call, Effect, Result, Tool, ensure, text};
use regate_notebook::{Entry, Kind};
use regate_program::verbs::{Code, CodeArguments, FunctionCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Radare;
use crate::define::{Block, Variables};
use crate::facts::ENGINE;
use crate::session::Session;

pub fn tool() -> Tool<Radare> {
    let description =
        "Decompile functions with r2ghidra or r2dec if installed, else to radare2's rough pdc pseudo-code.";
    Tool::new("decompile", description, Effect::Reads, decompile)
}

#[derive(Clone, Copy)]
pub enum Decompiler {
    Ghidra,
    Dec,
    Pdc,
}

impl Decompiler {
    pub fn best(session: &mut Session) -> Result<Self> {
        #[derive(Deserialize)]
        struct Plugin {
            name: String,
        }
        let plugins: Vec<Plugin> = session.channel.json("Lcj")?;
        let is_present = |decompiler: &Self| plugins.iter().any(|plugin| plugin.name == decompiler.name());
        Ok([Self::Ghidra, Self::Dec].into_iter().find(is_present).unwrap_or(Self::Pdc))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Ghidra => "r2ghidra",
            Self::Dec => "r2dec",
            Self::Pdc => "pdc",
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Decompiled {
    decompiler: &'static str,
    #[serde(flatten)]
    code: Code,
}

impl fmt::Display for Decompiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.code.fmt(f)
    }
}

fn decompile(radare: &Radare, call: &Call, arguments: CodeArguments) -> Result<Decompiled> {
    let subject = radare.subject(&arguments.binary)?;
    let space = radare.space(call, &subject)?;
    let entries: Vec<_> = arguments.at.iter().map(|at| space.function(at)).try_collect()?;
    radare.question(call, &subject, |session| {
        let decompiler = Decompiler::best(session)?;
        let mut functions = Vec::new();
        for entry in entries.into_iter().unique() {
            let code = session.decompile(entry, decompiler);
            if !session.channel.process.is_alive() {
                return Err(code.err().unwrap_or_else(|| session.channel.process.obituary()));
            }
            let name = match subject.name(entry) {
                Some(name) => name.into_owned(),
                None => session.channel.ask_at(entry, "afn")?.trim().into(),
            };
            functions.push(FunctionCode::new(entry, name, code));
        }
        let by = match decompiler {
            Decompiler::Pdc => {
                "by pdc, as neither r2ghidra nor r2dec is installed. Its return values and the order of its blocks are guesses.".into()
            }
            other => format!("by {}.", other.name()),
        };
        let notes = [by].into_iter().chain(subject.caveats()).collect();
        let code = Code::window(&functions, notes, arguments.paging, call.budget())?;
        Ok(Decompiled { decompiler: decompiler.name(), code })
    })
}

impl Session<'_> {
    fn decompile(&mut self, entry: Address, decompiler: Decompiler) -> Result<String> {
        let blocks = self.enter(entry)?;
        let variables: Variables = self.channel.json_at(entry, "afvj")?;
        self.channel.messages();
        let code = match decompiler {
            Decompiler::Ghidra => self.channel.ask_at(entry, "pdg")?,
            Decompiler::Dec => self.channel.ask_at(entry, "pdd")?,
            Decompiler::Pdc => self.pseudo_code(entry, &blocks, &variables)?,
        };
        let why = self.channel.messages();
        ensure!(!code.trim().is_empty(), "{} gave no code. {why} Try another engine.", decompiler.name());
        let lines = self.unshown_edits(entry, &blocks, &variables, &code).into_iter().chain([code]);
        Ok(self.state.words.restore(&lines.collect_vec().join("\n")))
    }

    /// Comments on instructions that the decompiler dropped, and edits of variables that it does not have.
    fn unshown_edits(
        &mut self,
        entry: Address,
        blocks: &[Block],
        variables: &Variables,
        code: &str,
    ) -> Vec<String> {
        let (notes, mut lines) = (self.subject.binary.notes(), Vec::new());
        let restored = self.state.words.restore(code);
        for comment in blocks.iter().flat_map(|block| notes.within(Kind::Comment, block.span())) {
            if let Entry::Comment { address, text } = comment {
                let word = self.state.words.comment(text);
                if !restored.contains(&self.state.words.restore(&word)) {
                    lines.push(format!("// {address}: {word}"));
                }
            }
        }
        for edit in notes.variables(entry, ENGINE) {
            let name = self.state.words.name(edit.name.as_ref().unwrap_or(&edit.variable));
            if variables.all().all(|variable| variable.name != name) {
                lines.push(format!(
                    "// The notebook edits {}, but radare2 has no such variable.",
                    text::quote(&edit.variable)
                ));
            }
        }
        lines
    }
}
