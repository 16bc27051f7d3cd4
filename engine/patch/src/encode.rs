//! One statement as bytes. The assembler proposes, and the disassembler has the last word.

use asm_rs::{AsmError, Assembler, OptLevel, ResourceLimits, Syntax};
use regate_analysis::FlowKind;
use regate_image::{Arch, Endian};

use crate::assemble::{ADDRESS_MARK, Assembled, Resolve};
use crate::{Error, Result, Site};

const MOST_BYTES: usize = 64 << 10;

/// The assembler panics on some operands that it should refuse, such as a register beside a name.
pub fn guarded<T>(assemble: impl FnOnce() -> T) -> Option<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(assemble)).ok()
}

fn exact(bytes: Vec<u8>) -> Assembled {
    Assembled { bytes, doubts: Vec::new() }
}

fn is_directive(statement: &str) -> bool {
    statement.starts_with('.') || ["db ", "dw ", "dd ", "dq "].iter().any(|word| statement.starts_with(word))
}

/// Whether an x86 statement has what only the assembler can read: AT&T's syntax, a character or arithmetic.
fn has_expression(statement: &str) -> bool {
    let is_number =
        |text: &&str| text.trim_matches([' ', '[', ']']).starts_with(|c: char| c.is_ascii_digit());
    let adds_numbers = |operand: &str| operand.split(['+', '-', '[']).filter(is_number).count() > 1;
    let multiplies = |operand: &str| operand.contains('*') && !operand.contains('[');
    let operands = statement.split_once(' ').unwrap_or_default().1;
    operands.contains(['\'', '%', '$', '<', '>', '|', '&', '~', '/', '('])
        || operands.split(',').any(|operand| adds_numbers(operand) || multiplies(operand))
}

impl Site<'_> {
    /// `condition` is that of the Thumb `it` block that the statement is in.
    pub(crate) fn encode(
        &self,
        statement: &str,
        condition: Option<&str>,
        resolve: &Resolve,
    ) -> Result<Assembled> {
        if is_directive(statement) {
            let is_ordered = self.target.endian == Endian::Little || statement.starts_with(".byte");
            return if is_ordered {
                self.propose(&mut statement.into(), resolve).map(exact)
            } else {
                Err(Error("give big-endian data with `.byte`".into()))
            };
        }
        if let Some(condition) = condition {
            return self.encode_conditional(&statement.replace(ADDRESS_MARK, "0x"), condition).map(exact);
        }
        let mut statement = statement.to_owned();
        let proposed = self.propose(&mut statement, resolve).and_then(|mut bytes| {
            if self.target.endian == Endian::Big {
                bytes.chunks_mut(if self.thumb { 2 } else { 4 }).for_each(<[u8]>::reverse);
            }
            Ok((self.holding(&bytes).instructions(bytes.len())?, bytes))
        });
        let asked = statement.replace(ADDRESS_MARK, "0x");
        let (wanted, lengths) = (self.terms(&asked), self.lengths(&asked)?);
        let search = |longest: usize| {
            lengths
                .iter()
                .filter(|length| **length <= longest)
                .find_map(|length| self.search(&wanted, *length))
        };
        let (decoded, bytes) = match proposed {
            Ok(proposed) => proposed,
            Err(error) => return search(usize::MAX).map(exact).ok_or(error),
        };
        let made = decoded.iter().map(|instruction| instruction.text.as_str()).collect::<Vec<_>>().join("; ");
        let found = self.terms(&made.replace("c.jr ra", "ret"));
        if self.agrees(&wanted, &found) && (self.is_x86() || lengths.contains(&bytes.len())) {
            return Ok(exact(search(bytes.len() - 1).unwrap_or(bytes)));
        }
        // RISC-V's pseudo-instructions are often shorter than the instruction that reads like them.
        if let Some(bytes) = search(if self.is_riscv() { bytes.len() } else { usize::MAX }) {
            return Ok(exact(bytes));
        }
        let may_be_alias = match self.target.arch {
            _ if self.thumb || decoded.iter().any(|instruction| instruction.flow == FlowKind::Invalid) => {
                false
            }
            Arch::X86 | Arch::X86_64 => has_expression(&asked),
            _ => {
                decoded.len() > 1
                    || wanted.first() != found.first()
                    || asked != statement && decoded[0].target.is_none()
            }
        };
        if !may_be_alias {
            return Err(Error(format!(
                "found no encoding of `{asked}` (the nearest is `{made}`); write it as the disassembler does, or give bytes"
            )));
        }
        Ok(Assembled {
            bytes,
            doubts: vec![format!("`{asked}` became `{made}`; check that it means the same.")],
        })
    }

    /// The lengths to search for, best first; none on x86.
    fn lengths(&self, statement: &str) -> Result<Vec<usize>> {
        let mnemonic = statement.split(' ').next().unwrap_or_default();
        Ok(match self.target.arch {
            Arch::X86 | Arch::X86_64 => vec![],
            _ if self.thumb && mnemonic.ends_with(".n") => vec![2],
            _ if self.thumb && !mnemonic.ends_with(".w") || self.compresses()? => vec![2, 4],
            _ => vec![4],
        })
    }

    /// Compressed instructions would crash a RISC-V processor that lacks them.
    fn compresses(&self) -> Result<bool> {
        Ok(self.is_riscv()
            && self
                .instructions(256)?
                .iter()
                .any(|old| old.length == 2 && old.flow != FlowKind::Invalid && old.text != "c.unimp"))
    }

    /// In an `it` block, the short encodings that otherwise set the flags leave them alone.
    fn encode_conditional(&self, statement: &str, condition: &str) -> Result<Vec<u8>> {
        let (mnemonic, operands) = statement.split_once(' ').unwrap_or((statement, ""));
        let (head, suffix) = mnemonic.split_at(mnemonic.find('.').unwrap_or(mnemonic.len()));
        let stem = head.strip_suffix(condition).ok_or_else(|| {
            Error(format!("the `it` before `{statement}` needs it to end in `{condition}`"))
        })?;
        let sets_flags = stem.len() == 4 && stem.ends_with('s');
        let short = [(stem.to_owned(), 2), (format!("{stem}s"), 2)]
            .into_iter()
            .filter(|_| !sets_flags && suffix != ".w");
        let mut forms = short.chain([(stem.to_owned(), 4)]);
        let found = forms.find_map(|(stem, length)| {
            self.search(&self.terms(&format!("{stem}{suffix} {operands}")), length)
        });
        found.ok_or_else(|| Error(format!("found no encoding of `{statement}`")))
    }

    /// What the assembler makes of a statement. The names in it are replaced by their addresses.
    fn propose(&self, statement: &mut String, resolve: &Resolve) -> Result<Vec<u8>> {
        let dialect = match self.target.arch {
            Arch::X86 => asm_rs::Arch::X86,
            Arch::X86_64 => asm_rs::Arch::X86_64,
            Arch::Arm if self.thumb => asm_rs::Arch::Thumb,
            Arch::Arm => asm_rs::Arch::Arm,
            Arch::Aarch64 => asm_rs::Arch::Aarch64,
            Arch::RiscV32 => asm_rs::Arch::Rv32,
            Arch::RiscV64 => asm_rs::Arch::Rv64,
            _ => return Err(refusal(statement, "it must be written as the disassembler prints it")),
        };
        loop {
            let mut assembler = Assembler::new(dialect);
            let limits = ResourceLimits {
                max_output_bytes: MOST_BYTES,
                max_expanded_bytes: MOST_BYTES,
                ..ResourceLimits::default()
            };
            assembler.limits(limits).optimize(OptLevel::None).base_address(self.address.0);
            if self.is_x86() && statement.contains(['%', '$']) {
                assembler.syntax(Syntax::Att);
            }
            for rest in statement.split(ADDRESS_MARK).skip(1) {
                let digits = rest.split(|c: char| !c.is_ascii_hexdigit()).next().unwrap_or_default();
                assembler.define_external(
                    &format!("{ADDRESS_MARK}{digits}"),
                    u64::from_str_radix(digits, 16).unwrap_or(0),
                );
            }
            let text = format!("{}{statement}", if self.compresses()? { ".option rvc; " } else { "" });
            let outcome = guarded(|| assembler.emit(&text).map(drop).and_then(|()| assembler.finish()));
            let error = match outcome.ok_or_else(|| refusal(statement, "its operands have no such form"))? {
                Ok(result) if result.is_empty() => return Err(refusal(statement, "it makes no bytes")),
                Ok(result) => return Ok(result.into_bytes()),
                Err(AsmError::Multiple { mut errors }) if !errors.is_empty() => errors.remove(0),
                Err(error) => error,
            };
            let AsmError::UndefinedLabel { label, .. } = &error else {
                let message = error.to_string();
                let is_place = |place: &str| place.starts_with(|c: char| c.is_ascii_digit());
                return Err(refusal(
                    statement,
                    message
                        .split_once(": ")
                        .filter(|(place, _)| is_place(place))
                        .map_or(&message, |(_, cause)| cause),
                ));
            };
            let address = format!("{ADDRESS_MARK}{:x}", resolve(label).map_err(Error)?);
            let is_separator = |c: char| " ,[]()+-*#:$".contains(c);
            let pieces = statement.split_inclusive(is_separator);
            let replaced: String = pieces
                .map(|piece| {
                    if piece.trim_end_matches(is_separator) == label {
                        piece.replacen(label, &address, 1)
                    } else {
                        piece.into()
                    }
                })
                .collect();
            if replaced == *statement {
                return Err(refusal(statement, &format!("`{label}` cannot stand there")));
            }
            *statement = replaced;
        }
    }
}

fn refusal(statement: &str, cause: &str) -> Error {
    let statement = statement.replace(ADDRESS_MARK, "0x");
    Error(format!(
        "cannot assemble `{statement}`: {cause}. `;` separates statements and `//` starts a comment"
    ))
}
