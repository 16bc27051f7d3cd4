//! Assembly text, as the disassembler prints it: statements, labels and the addresses in operands.

use std::time::{Duration, Instant};

use regate_image::{Address, Arch};

use crate::encode::guarded;
use crate::terms::number;
use crate::{Error, Result, Site};

const MOST_STATEMENTS: usize = 1000;
const LONGEST_STATEMENT: usize = 1000;
/// A statement's length depends on where labels are, and that on the lengths.
const MOST_PASSES: usize = 8;
/// Searching for an encoding can take a second or two.
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// In pairs of opposites.
const CONDITIONS: [&str; 14] =
    ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];
/// Starts a label that stands for the address after it. To the assembler, a plain number after a branch is a
/// distance, where the disassembler means a target.
pub const ADDRESS_MARK: &str = "__at_";

/// Finds the address that a name or number stands for, or says why it cannot.
pub type Resolve<'a> = dyn Fn(&str) -> std::result::Result<Address, String> + 'a;

#[derive(Debug, Default)]
pub struct Assembled {
    pub bytes: Vec<u8>,
    /// Statements that the disassembler words differently, such as aliases and pseudo-instructions.
    pub doubts: Vec<String>,
}

struct Statement<'a> {
    label: Option<&'a str>,
    text: String,
}

impl<'a> Statement<'a> {
    fn new(text: &'a str) -> Self {
        let labelled = text.split_once(':').filter(|(label, _)| !label.contains(char::is_whitespace));
        let (label, text) = labelled.map_or((None, text), |(label, rest)| (Some(label), rest.trim()));
        let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
        Self { label, text: format!("{} {}", mnemonic.to_lowercase(), operands.trim()).trim_end().into() }
    }
}

/// Which statement `name` means in the one at `index`: a label, `1f`, `1b`, or `.` or `$` for itself.
fn find_label(statements: &[Statement], index: usize, name: &str) -> Option<usize> {
    let labelled = |name| move |statement: &Statement| statement.label == Some(name);
    let numbered = |suffix| name.strip_suffix(suffix).filter(|digits| digits.parse::<u8>().is_ok());
    match (numbered('b'), numbered('f')) {
        _ if matches!(name, "." | "$") => Some(index),
        (Some(digits), _) => statements[..=index].iter().rposition(labelled(digits)),
        (_, Some(digits)) => {
            statements[index + 1..].iter().position(labelled(digits)).map(|ahead| index + 1 + ahead)
        }
        _ => statements.iter().position(labelled(name)),
    }
}

/// The conditions of the instructions that an `it` governs, last first.
fn block_conditions(statement: &str) -> Option<Vec<&'static str>> {
    let (pattern, condition) = statement.strip_prefix('i')?.split_once(' ')?;
    let index = CONDITIONS.iter().position(|known| known.eq_ignore_ascii_case(condition))?;
    pattern
        .chars()
        .rev()
        .map(|letter| "te".find(letter).map(|opposite| CONDITIONS[index ^ opposite]))
        .collect()
}

impl Site<'_> {
    /// Assembles statements that are separated by line breaks or `;`.
    pub fn assemble(&self, text: &str, resolve: &Resolve) -> Result<Assembled> {
        let text = text.replace(['\u{feff}', '\u{a0}', '\t'], " ");
        let lines = text.split(['\n', '\r']).map(|line| line.split("//").next().unwrap_or_default());
        let statements = lines.flat_map(|line| line.split(';')).map(str::trim).filter(|one| !one.is_empty());
        let statements: Vec<Statement> = statements.take(MOST_STATEMENTS + 1).map(Statement::new).collect();
        if statements.len() > MOST_STATEMENTS
            || statements.iter().any(|one| one.text.len() > LONGEST_STATEMENT)
        {
            return Err(Error(format!(
                "a patch has at most {MOST_STATEMENTS} statements of {LONGEST_STATEMENT} characters"
            )));
        } else if statements.iter().all(|statement| statement.text.is_empty()) {
            return Err(Error("the assembly holds no instruction".into()));
        }
        let has_labels = statements.iter().any(|statement| statement.label.is_some());
        let mut starts: Vec<Address> =
            (0..statements.len() as u64).map(|index| self.address + 4 * index).collect();
        let deadline = Instant::now() + TIME_LIMIT;
        for _ in 0..MOST_PASSES {
            let guessed = starts.clone();
            let outcome = self.pass(&statements, &mut starts, resolve, deadline);
            if !has_labels || starts == guessed {
                return outcome;
            }
        }
        Err(Error("the lengths of the branches do not settle; give their targets as addresses".into()))
    }

    /// Encodes with the addresses in `starts`, and corrects them. An error may be due to a wrong one.
    fn pass(
        &self,
        statements: &[Statement],
        starts: &mut [Address],
        resolve: &Resolve,
        deadline: Instant,
    ) -> Result<Assembled> {
        let (mut all, mut failure, mut conditions) = (Assembled::default(), None, Vec::new());
        for (index, statement) in statements.iter().enumerate() {
            if Instant::now() > deadline {
                return Err(failure
                    .unwrap_or(Error("assembling takes too long; patch in parts, or give bytes".into())));
            }
            starts[index] = self.address + all.bytes.len() as u64;
            if statement.text.is_empty() {
                continue;
            }
            let locate = |name: &str| {
                let (base, offset) = name.rfind(['+', '-']).map_or((name, "0"), |sign| name.split_at(sign));
                let local =
                    find_label(statements, index, base.trim()).zip(number(&offset.replace(['+', ' '], "")));
                local.map_or_else(|| resolve(name), |(found, offset)| Ok(starts[found].offset(offset as i64)))
            };
            let site = Site { address: starts[index], ..*self };
            match site
                .with_addresses(&statement.text, &locate)
                .and_then(|text| site.encode(&text, conditions.pop(), &locate))
            {
                Ok(mut one) => {
                    all.bytes.append(&mut one.bytes);
                    all.doubts.append(&mut one.doubts);
                }
                Err(error) if statements.iter().all(|statement| statement.label.is_none()) => {
                    return Err(error);
                }
                Err(error) => {
                    failure.get_or_insert(error);
                    all.bytes.extend([0; 4]);
                }
            }
            conditions.extend(block_conditions(&statement.text).filter(|_| self.thumb).unwrap_or_default());
        }
        if !conditions.is_empty() {
            failure.get_or_insert(Error("the `it` block is not complete".into()));
        }
        failure.map_or(Ok(all), Err)
    }

    fn takes_address(&self, mnemonic: &str, operands: &str) -> bool {
        let mnemonic = self.bare_mnemonic(mnemonic);
        let starts_with = |stems: &[&str]| stems.iter().any(|stem| mnemonic.starts_with(stem));
        let is_conditioned = |stem| {
            mnemonic
                .strip_prefix(stem)
                .is_some_and(|rest: &str| rest.is_empty() || CONDITIONS.contains(&rest))
        };
        match self.target.arch {
            Arch::X86 | Arch::X86_64 => starts_with(&["j", "loop", "call"]),
            // ARM's `adr` is printed with a distance.
            Arch::Arm if mnemonic == "adr" => !operands.contains('#'),
            Arch::Arm | Arch::Aarch64 => {
                ["b", "b.", "bl", "blx"].into_iter().any(is_conditioned)
                    || starts_with(&["cbz", "cbnz", "tbz", "tbnz", "adr"])
            }
            Arch::RiscV32 | Arch::RiscV64 => {
                matches!(mnemonic, "j" | "jal" | "call" | "tail" | "la" | "lla")
                    || starts_with(&["beq", "bne", "blt", "ble", "bgt", "bge"])
            }
            _ => {
                starts_with(&["b", "j"])
                    && mnemonic != "break"
                    && !mnemonic.contains("lr")
                    && !mnemonic.contains("ctr")
            }
        }
    }

    /// Marks the target of a branch as an address, and on x86-64 makes `[0x4010]` relative to `rip`.
    fn with_addresses(&self, statement: &str, resolve: &Resolve) -> Result<String> {
        let Some((mut mnemonic, operands)) = statement.split_once(' ') else { return Ok(statement.into()) };
        let dialect = if self.target.arch == Arch::X86 { asm_rs::Arch::X86 } else { asm_rs::Arch::X86_64 };
        let is_x86_operand = |text: String| {
            self.is_x86() && guarded(|| asm_rs::assemble(&text, dialect).is_ok()) == Some(true)
        };
        if operands.contains('=') {
            return Err(Error(format!(
                "`{statement}` needs a literal pool; build the value with instructions"
            )));
        }
        let reads_memory = operands.split_once(',').is_some_and(|(_, source)| source.contains('['));
        if mnemonic == "movsxd" && reads_memory && !operands.to_lowercase().contains("dword") {
            // The assembler would read one byte.
            return self.with_addresses(&statement.replacen(',', ", dword ptr ", 1), resolve);
        }
        if let Some((before, rest)) = statement.split_once('[') {
            let (inside, after) = rest.split_once(']').unwrap_or_default();
            let inside = inside.trim().trim_start_matches("rel ");
            let is_place = self.target.arch == Arch::X86_64
                && !before.trim_end().ends_with(':')
                && (number(inside).is_some() || !is_x86_operand(format!("lea rax, [{inside}]")));
            let place = is_place.then(|| resolve(inside).ok()).flatten();
            return Ok(place.map_or(statement.into(), |place| {
                format!("{before}[rip + {ADDRESS_MARK}{place:x}]{after}")
            }));
        }
        let (others, last) = operands.split_at(operands.rfind(',').map_or(0, |comma| comma + 1));
        let last =
            last.trim().trim_start_matches('#').trim_start_matches("short ").trim_start_matches("near ");
        let is_register = || {
            if self.is_x86() {
                last.contains('*')
                    || last.starts_with(char::is_alphabetic) && is_x86_operand(format!("push {last}"))
            } else {
                self.is_register(last)
            }
        };
        if !self.takes_address(mnemonic, operands) || is_register() {
            return Ok(statement.into());
        }
        let address = resolve(last).map_err(Error)?;
        if self.is_riscv() && address.0.abs_diff(self.address.0) < 1 << 20 {
            // As a linker would, use one instruction where two are not needed.
            mnemonic = match mnemonic {
                "call" => "jal",
                "tail" => "j",
                other => other,
            };
        }
        Ok(format!("{} {ADDRESS_MARK}{address:x}", format!("{mnemonic} {others}").trim_end()))
    }
}
