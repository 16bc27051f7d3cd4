//! Mends the output of pdc, the pseudo-code that radare2 has without a plugin.

use std::collections::BTreeSet;

use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Result, text};

use crate::channel::Script;
use crate::define::{Block, Variables};
use crate::session::Session;

/// Guesses, and the headers' names for small offsets in a program that starts at 0.
const EMPTY_REMARKS: [&str; 6] = ["likely", "unlikely", "orphan", "elf_header", "elf_phdr", "elf_shdr"];

impl Session<'_> {
    /// pdc's text, with the declarations and the blocks that it leaves out.
    pub fn pseudo_code(&mut self, entry: Address, blocks: &[Block], variables: &Variables) -> Result<String> {
        let mut script = Script::default();
        // It emulates, and would leave its writes in memory. Which callers are known depends on earlier calls.
        script.set("asm.xrefs", false).add("ar0").at(entry, "pdco").add("wcr");
        let listing = self.channel.run(&script)?.concat();
        let (mut lines, mut shown) = (Vec::new(), BTreeSet::new());
        for (address, line) in listing.lines().filter_map(|line| line.split_once(" | ")) {
            let Ok(address) = address.parse::<Address>() else { continue };
            shown.insert(address);
            let line = self.mend_call(address, line.trim_start().strip_prefix("| ").unwrap_or(line));
            lines.push(without_noise(&line));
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
}

/// pdc emulates with every register and variable zero, and remarks on what it sees.
fn without_noise(line: &str) -> String {
    let is_noise = |remark: &str| {
        let arguments = remark.strip_suffix(')').and_then(|call| call.split_once('('));
        EMPTY_REMARKS.contains(&remark)
            || (remark.starts_with("[0x") && remark.ends_with("]=0"))
            || arguments.is_some_and(|(_, values)| values.split(", ").all(|value| value == "0x0"))
    };
    let mut parts = line.split(" // ");
    let code = parts.next().unwrap_or_default();
    [code].into_iter().chain(parts.filter(|remark| !is_noise(remark.trim()))).join(" // ").trim_end().into()
}
