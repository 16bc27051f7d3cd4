//! Mends the output of pdc, the pseudo-code that radare2 has without a plugin.

use std::collections::BTreeSet;

use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Result, text};
use regate_program::listing::describe_target;

use crate::channel::Script;
use crate::define::{Block, Variables};
use crate::session::Session;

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
            shown.extend(is_statement(line).then_some(address));
            let line = self.mend_call(address, line.trim_start().strip_prefix("| ").unwrap_or(line));
            lines.push(self.mend_remarks(address, &line, variables));
        }
        lines.retain(|line| !line.starts_with("// callconv:") && line.trim() != "// chop");
        let closing = lines.pop_if(|line| line.trim() == "}");
        let locals = variables.all().filter(|variable| variable.kind == "var");
        let locals = locals.map(|variable| format!("        {} {};", variable.ctype, variable.name));
        let body = lines.len().min(1);
        lines.splice(body..body, locals);
        // It also drops a block's last instruction where that is a computed jump.
        let is_shown = |block: &&Block| {
            let leaves = block.jump.is_none() && block.fail.is_none();
            let has_end = !leaves || block.instrs.last().is_none_or(|last| shown.contains(last));
            has_end && shown.range(block.span()).next().is_some()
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

    /// pdc emulates the blocks as they come, from zeroed registers, and remarks on the values that it sees.
    /// Only what holds in every run stays, and the native engine adds the strings.
    fn mend_remarks(&self, address: Address, line: &str, variables: &Variables) -> String {
        let mut parts = line.split(" // ");
        let mut code = parts.next().unwrap_or_default().trim_end().to_owned();
        let statement = code.trim_start();
        if statement.starts_with("case ") || statement.starts_with("switch ") {
            return line.trim_end().into();
        }
        let Some(program) = self.subject.native() else {
            let is_kept = |remark: &&str| !is_guess(remark.trim());
            return [&*code].into_iter().chain(parts.filter(is_kept)).join(" // ").trim_end().into();
        };
        let is_true = |remark: &&str| {
            self.state.words.is_stand_in(remark) || variables.all().any(|variable| variable.name == *remark)
        };
        let mut remarks = Vec::from_iter(parts.map(str::trim).filter(is_true).map(String::from));
        // Labels, jumps and braces stand at an instruction's address too.
        let uses_data = statement.contains(" = ") || statement.starts_with("push");
        let references = program.analysis().references_from(address..address + 1);
        for reference in references.iter().filter(|_| uses_data) {
            // `rip + 0x1c` hides the address, and `rip + str.name` is wrong.
            if let Some((left, right)) = code.split_once(" = rip ") {
                let name =
                    right.strip_prefix("+ ").filter(|name| !name.starts_with(|c: char| c.is_ascii_digit()));
                code = format!("{left} = {}", name.map_or_else(|| reference.to.to_string(), String::from));
            }
            let shown = self.state.words.restore(&code);
            let target = describe_target(program, reference.to).filter(|target| !shown.contains(target));
            remarks.splice(..0, target);
        }
        [code].into_iter().chain(remarks).join(" // ")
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

/// Whether a line stands for the instruction at its address. Labels, braces and made-up jumps have addresses too.
fn is_statement(line: &str) -> bool {
    let code = line.split("//").next().unwrap_or_default().trim_matches([' ', '|']);
    !code.is_empty() && !code.ends_with([';', ':', '{', '}'])
}

/// A branch's odds, a value in memory, or a call with the values of its arguments.
fn is_guess(remark: &str) -> bool {
    ["likely", "unlikely", "orphan"].contains(&remark)
        || (remark.starts_with("[0x") && remark.ends_with("]=0"))
        || (remark.ends_with(')') && remark.contains("(0x"))
}
