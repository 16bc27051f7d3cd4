//! Has radare2 analyse one function and no other.
//!
//! Left alone, `af` follows every call. The native engine tells it where the function ends, which callees
//! never return, and the blocks that it would miss.

use std::ops::Range;

use itertools::Itertools;
use regate_analysis::{EdgeKind, Function, ReferenceKind};
use regate_ctypes::{Class, Signature, Type};
use regate_image::{Address, Arch};
use regate_kit::{Result, ensure};
use regate_program::Program;
use serde::Deserialize;

use crate::channel::Script;
use crate::session::{Role, Session};
use crate::{survey, words};

#[derive(Deserialize)]
pub struct Block {
    pub addr: Address,
    pub size: u64,
    /// Where each instruction starts.
    #[serde(default)]
    pub instrs: Vec<Address>,
    pub jump: Option<Address>,
    pub fail: Option<Address>,
}

impl Block {
    pub fn span(&self) -> Range<Address> {
        self.addr..self.addr + self.size.min(!self.addr.0)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Variables {
    reg: Vec<Variable>,
    sp: Vec<Variable>,
    bp: Vec<Variable>,
}

#[derive(Deserialize)]
pub struct Variable {
    pub name: String,
    pub kind: String,
    #[serde(rename = "type")]
    pub ctype: String,
    /// A register, or a base and an offset.
    #[serde(rename = "ref")]
    place: serde_json::Value,
}

impl Variables {
    pub fn all(&self) -> impl Iterator<Item = &Variable> {
        self.reg.iter().chain(&self.bp).chain(&self.sp)
    }
}

impl Session<'_> {
    /// Makes sure that radare2 has a function at `entry`, with the notebook's edits.
    pub fn define(&mut self, entry: Address) -> Result<()> {
        if self.state.defined.contains(&entry) {
            return Ok(());
        }
        let mut script = Script::default();
        if let Some((program, function)) = self.subject.native_function(entry) {
            self.name_targets(&mut script, program, function);
            if self.role != Role::Commands {
                // A jump from a neighbour may have left an empty function here.
                script.add(format_args!("af- {entry}"));
            }
        }
        self.channel.run(&script)?;
        let name = self.name_of(entry);
        self.analyse_one(entry, &name)?;
        self.state.defined.insert(entry);
        self.edit_function(entry)
    }

    /// A function that the native engine does not know keeps radare2's name.
    pub fn analyse_one(&mut self, entry: Address, name: &str) -> Result<()> {
        let Some((program, function)) = self.subject.native_function(entry) else {
            return self.channel.ask_at(entry, "af").map(drop);
        };
        let mut script = Script::default();
        analyse_within(&mut script, program, function, name);
        self.channel.run(&script)?;
        let holders: Vec<survey::Function> = self.channel.json(format_args!("afij {entry}"))?;
        let found = if holders.iter().any(|holder| holder.addr == entry) {
            self.blocks(entry)?
        } else {
            // `af` starts no function within another.
            self.channel.ask(format_args!("af+ {entry} {name}"))?;
            Vec::new()
        };
        self.channel.run(&missing_blocks(program, function, &found)).map(drop)
    }

    /// Defines a function for a question about it.
    pub fn enter(&mut self, entry: Address) -> Result<Vec<Block>> {
        self.define(entry)?;
        let blocks = self.blocks(entry)?;
        ensure!(!blocks.is_empty(), "radare2 finds no code at {entry}. r2__hexdump shows its bytes.");
        Ok(blocks)
    }

    fn blocks(&mut self, entry: Address) -> Result<Vec<Block>> {
        self.channel.json(format_args!("afbj {entry}"))
    }

    /// Gives the functions that `function` refers to the names that they have on every engine.
    fn name_targets(&mut self, script: &mut Script, program: &Program, function: &Function) {
        let references = program.analysis().references_of(function);
        let targets = references.filter(|found| found.kind != ReferenceKind::Jump).map(|found| found.to);
        for callee in targets.unique().filter_map(|target| program.analysis().function_at(target)) {
            if callee.no_return && callee.entry != function.entry {
                script.add(format_args!("tn {}", callee.entry));
            }
            if program.notes().name(callee.entry).is_none() {
                // radare2's own name for an import's stub comes first, as its analysis goes by that.
                let space = if program.import(callee.entry).is_some() { "stubs" } else { "functions" };
                script.flag(space, &self.name_of(callee.entry), callee.entry, 1);
            }
        }
    }

    /// The variables that hold the leading integer and pointer parameters, each with its parameter's index.
    pub fn arguments(&mut self, entry: Address, signature: &Signature) -> Result<Vec<(usize, String)>> {
        let Some(program) = self.subject.native() else { return Ok(Vec::new()) };
        let (types, word) =
            (program.notes().types(program.image().target)?, program.image().target.pointer_size());
        let fits_register = |ctype: &Type| match types.scalar_of(ctype) {
            Some(scalar) => scalar.class != Class::Float && scalar.size <= word as u64,
            None => matches!(types.resolve(ctype), Type::Pointer { .. }),
        };
        let count =
            signature.parameters.iter().take_while(|parameter| fits_register(&parameter.ctype)).count();
        let variables: Variables = self.channel.json_at(entry, "afvj")?;
        let convention = self.channel.ask_at(entry, "afc")?;
        let mut script = Script::default();
        (0..count)
            .for_each(|index| _ = script.add(format_args!("k anal/cc/cc.{}.arg{index}", convention.trim())));
        let registers = self.channel.run(&script)?;
        let in_registers = registers.iter().filter(|register| !register.trim().is_empty()).count();
        let holder = |index: usize| {
            variables.all().find(|variable| match index.checked_sub(in_registers) {
                None => variable.place == registers[index].trim(),
                // Above the saved frame pointer and the return address.
                Some(slot) => variable.place["base"] == "ebp" && variable.place["offset"] == 8 + 4 * slot,
            })
        };
        let found = (0..count).filter_map(|index| Some((index, holder(index)?.name.clone())));
        Ok(found.filter(|(_, name)| words::is_plain(name)).collect())
    }
}

pub fn default_name(entry: Address) -> String {
    format!("fcn.{entry:08x}")
}

pub fn analyse_within(script: &mut Script, program: &Program, function: &Function, name: &str) {
    let entry = function.entry;
    if program.image().target.arch == Arch::Arm {
        script.at(entry, if function.thumb { "ahb 16" } else { "ahb 32" });
    }
    script.set("anal.from", entry).set("anal.to", entry + function.size).set("anal.limits", true);
    // Without a symbol, it skips an address that a neighbour has run into.
    let symbol = format!("sym.start_{entry:x}");
    script.flag("stubs", &symbol, entry, 1).at(entry, "af").add(format_args!("afn {name} {entry}"));
    script.add(format_args!("f-{symbol}")).set("anal.limits", false);
}

/// Parts that lie elsewhere, and cases of a `switch` that radare2 did not see through.
fn missing_blocks(program: &Program, function: &Function, found: &[Block]) -> Script {
    let mut script = Script::default();
    let is_known = |address| found.iter().any(|block| block.span().contains(&address));
    for block in program.analysis().blocks(program.image(), function) {
        let (start, size) = (block.range.start, block.range.end - block.range.start);
        let edge = |kinds: &[EdgeKind]| {
            block
                .edges
                .iter()
                .find(|edge| kinds.contains(&edge.kind))
                .map_or(Address(u64::MAX), |edge| edge.to)
        };
        if !is_known(start) {
            let jump = edge(&[EdgeKind::True, EdgeKind::Jump, EdgeKind::Fallthrough]);
            script.add(format_args!(
                "afb+ {} {start} {size} {jump} {}",
                function.entry,
                edge(&[EdgeKind::False])
            ));
        }
    }
    script
}
