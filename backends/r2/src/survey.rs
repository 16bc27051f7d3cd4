//! radare2's own analysis of a whole program, with no help from the native engine's.

use std::sync::Arc;

use regate_image::{Address, SymbolKind};
use regate_kit::{Call, Result};
use regate_notebook::{Entry, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Radare;
use crate::channel::Script;
use crate::define::default_name;
use crate::load::{self, Depth};
use crate::session::Session;
use crate::subject::Subject;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Aa,
    Aac,
    Aaa,
    Aaaa,
}

impl Level {
    /// The least that finds most functions of a stripped file.
    pub const ENOUGH: Self = Self::Aac;

    pub fn command(self) -> &'static str {
        match self {
            Self::Aa => "aa",
            Self::Aac => "aac",
            Self::Aaa => "aaa",
            Self::Aaaa => "aaaa",
        }
    }
}

#[derive(Deserialize)]
pub struct Function {
    pub addr: Address,
    pub name: String,
    /// The sum of its blocks.
    pub realsz: u64,
    maxaddr: Address,
    #[serde(default)]
    pub noreturn: bool,
}

#[derive(Clone, Deserialize)]
pub struct Reference {
    pub from: Address,
    #[serde(alias = "addr")]
    pub to: Address,
    #[serde(rename = "type")]
    class: String,
    #[serde(default)]
    perm: String,
}

impl Reference {
    /// In the words of the native engine.
    pub fn kind(&self) -> &'static str {
        match self.class.as_str() {
            "CALL" => "call",
            "CODE" | "JUMP" => "jump",
            "DATA" if self.perm.contains('w') => "write",
            "DATA" if self.perm.contains('r') => "read",
            _ => "address",
        }
    }
}

pub struct Survey {
    pub level: Level,
    /// By address.
    pub functions: Vec<Function>,
    pub references: Vec<Reference>,
}

impl Survey {
    pub fn function_around(&self, address: Address) -> Option<&Function> {
        let before = &self.functions[..self.functions.partition_point(|function| function.addr <= address)];
        before.last().filter(|function| function.addr == address || address < function.maxaddr)
    }
}

impl Radare {
    /// The level that `analyze` was last asked for.
    pub fn level(&self, subject: &Subject) -> Option<Level> {
        *self.findings.of(subject.binary.id()).level.lock()
    }

    /// At the level that `analyze` was last asked for, or else a quick one.
    pub fn survey(&self, call: &Call, subject: &Subject) -> Result<Arc<Survey>> {
        self.survey_at(call, subject, self.level(subject).unwrap_or(Level::ENOUGH))
    }

    pub fn survey_at(&self, call: &Call, subject: &Subject, level: Level) -> Result<Arc<Survey>> {
        let key = (subject.binary.notes().analysis_fingerprint(), level);
        self.findings.of(subject.binary.id()).survey.get(call, key, || {
            self.job(call, subject, Depth::Tables, |session| {
                session.analyse(level)?;
                let mut functions: Vec<Function> = session.channel.json("aflj")?;
                functions.sort_by_key(|function| function.addr);
                for function in functions.iter_mut().filter(|function| function.name.starts_with("fcn.")) {
                    function.name = format!("sub_{:x}", function.addr);
                }
                Ok(Survey { level, functions, references: session.channel.json("axlj")? })
            })
        })
    }

    /// Raw commands should find what `analyze` found. Returns whether that had to be analysed now.
    pub fn replay_analysis(&self, session: &mut Session) -> Result<bool> {
        let Some(level) = self.level(session.subject).filter(|level| session.state.level != Some(*level))
        else {
            return Ok(false);
        };
        session.channel.timeout = self.analysis_timeout;
        session.analyse(level)?;
        session.channel.timeout = self.timeout;
        Ok(true)
    }
}

impl Session<'_> {
    pub fn analyse(&mut self, level: Level) -> Result<()> {
        self.channel.call.progress(0.0, None, &format!("radare2 is running {}", level.command()));
        let (notes, mut script) = (self.subject.binary.notes(), Script::default());
        for entry in notes.of_kind(Kind::Prototype) {
            if let Entry::Prototype { address, noreturn: true, .. } = entry {
                script.add(format_args!("tn {address}"));
            }
        }
        // Where radare2 has not read the file's tables, `aa` would start from nothing.
        if let Some(image) = self.subject.native().map(|program| program.image()) {
            let symbols = image.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Function);
            let unread = symbols.filter(|symbol| load::is_unread(self.subject, symbol));
            for start in image.entry.into_iter().chain(unread.map(|symbol| symbol.address)) {
                script.at(start, "af");
            }
        }
        if level == Level::Aac {
            script.add("aa");
        }
        script.add(level.command());

        self.channel.run(&script)?;
        if self.subject.native().is_none() {
            load::name_entry(&mut self.channel)?;
        }
        for entry in notes.of_kind(Kind::Function) {
            match *entry {
                Entry::Function { address, defined: true, .. } => {
                    self.analyse_one(address, &default_name(address))?
                }
                Entry::Function { address, .. } => _ = self.channel.ask(format_args!("af- {address}"))?,
                _ => {}
            }
        }
        self.state.level = Some(level);
        Ok(())
    }
}
