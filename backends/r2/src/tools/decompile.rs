//! `decompile`, with the best decompiler that radare2 has.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Call, Effect, Result, Tool, ensure, text};
use regate_notebook::{Entry, Kind};
use regate_program::verbs::{Code, CodeArguments, FunctionCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Radare;
use crate::channel::Script;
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
                "by pdc, as neither r2ghidra nor r2dec is installed. Its return values and the \
                argument values in its comments are guesses."
                    .into()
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

    /// pdc's text, with the declarations and the blocks that it leaves out.
    fn pseudo_code(&mut self, entry: Address, blocks: &[Block], variables: &Variables) -> Result<String> {
        let mut script = Script::default();
        // It emulates, and would leave its writes in memory. Which callers are known depends on earlier calls.
        script.set("asm.xrefs", false).add("ar0").at(entry, "pdco").add("wcr");
        let listing = self.channel.run(&script)?.concat();
        let (mut lines, mut shown) = (Vec::new(), BTreeSet::new());
        for (address, line) in listing.lines().filter_map(|line| line.split_once(" | ")) {
            let Ok(address) = address.parse::<Address>() else { continue };
            shown.insert(address);
            lines.push(self.mend_call(address, line.trim_start().strip_prefix("| ").unwrap_or(line)));
        }
        lines.retain(|line| !line.starts_with("// callconv:") && line.trim() != "// chop");
        let closing = lines.pop_if(|line| line.trim() == "}");
        let locals = variables.all().filter(|variable| variable.kind == "var");
        let locals = locals.map(|variable| format!("        {} {};", variable.ctype, variable.name));
        let body = lines.len().min(1);
        lines.splice(body..body, locals);
        // The ends of a block also stand beside lines such as `while` and `}`.
        let is_shown = |block: &&Block| match &block.instrs[..] {
            [_, inner @ .., _] if !inner.is_empty() => inner.iter().any(|address| shown.contains(address)),
            _ => shown.range(block.span()).next().is_some(),
        };
        for block in blocks.iter().filter(|block| !is_shown(block)) {
            lines.push(format!("    loc_{}: // left out above, so in assembly", block.addr));
            for instruction in self.instructions(block.span())? {
                let remarks =
                    self.remarks(&instruction).map(|remarks| format!(" // {}", text::one_line(&remarks)));
                lines.push(format!("        {}{}", instruction.text(), remarks.unwrap_or_default()));
            }
            let next = block.fail.or(block.jump).filter(|next| *next == block.addr + block.size);
            lines.extend(next.map(|next| format!("        goto loc_{next}")));
        }
        Ok(lines.into_iter().chain(closing).join("\n"))
    }

    /// pdc prints a call of a function that radare2 has not analysed as `sym.old_name)`.
    fn mend_call(&mut self, address: Address, line: &str) -> String {
        let code = line.split_once(" //").map_or(line, |(code, _)| code).trim();
        let Some(shown) = code.strip_suffix(')').filter(|name| !name.contains(['(', ' '])) else {
            return line.into();
        };
        let callee = self.subject.native().and_then(|program| {
            let call = program
                .analysis()
                .references_from(address..address + 1)
                .iter()
                .find(|found| found.kind.is_call())?;
            (program.import(call.to).is_none() || program.notes().name(call.to).is_some()).then_some(call.to)
        });
        let name = callee.map_or(shown.into(), |callee| self.name_of(callee));
        line.replacen(code, &format!("{name} ()"), 1)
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
