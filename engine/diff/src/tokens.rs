//! Instructions without what changes when code or data moves.

use std::hash::{Hash, Hasher};

use regate_analysis::{Function, Instruction, Reference, ReferenceKind, Scanner, Thunk};
use regate_image::{Address, Arch};
use rustc_hash::FxHasher;

use crate::Build;

/// These load the upper part of an address, which no reference is recorded for.
const ADDRESS_HALVES: [&str; 6] = ["adrp", "auipc", "lui", "lis", "addis", "movw"];

#[derive(Clone, Copy)]
pub struct Token {
    pub address: Address,
    /// Of the mnemonic and operands, and of the strings and imports that it uses.
    pub hash: u64,
    pub mnemonic: u64,
    /// Where it branches to within its function.
    pub local_target: Option<Address>,
    /// Whether it holds a string, an import or a large constant, which tell functions apart.
    pub landmark: Option<u64>,
    text: u64,
    refers: bool,
}

impl Token {
    /// The same text may give a mapped address in one build only, as the end of the last array does.
    pub fn is_same(&self, other: &Self) -> bool {
        self.hash == other.hash || (self.text == other.text && self.refers != other.refers)
    }
}

/// Where the instruction at `target` is among `tokens`, or the next one if it is padding.
pub fn position(tokens: &[Token], target: Address) -> usize {
    tokens.partition_point(|token| token.address < target)
}

/// A hash of where each branch and jump table leads.
pub fn shape(function: &Function, tokens: &[Token]) -> u64 {
    let cases = function.jump_tables.iter().flat_map(|table| &table.targets).copied();
    let targets = tokens.iter().filter_map(|token| token.local_target).chain(cases);
    hash(Vec::from_iter(targets.map(|target| position(tokens, target))))
}

/// Whether two functions differ only in where things lie.
pub fn are_same(old: (&mut Reader, &Function), new: (&mut Reader, &Function)) -> bool {
    let (olds, news) = (old.0.tokens(old.1), new.0.tokens(new.1));
    olds.len() == news.len()
        && olds.iter().zip(&news).all(|(a, b)| a.is_same(b))
        && shape(old.1, &olds) == shape(new.1, &news)
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Turns one build's functions into tokens. It gets faster with use.
pub struct Reader<'a> {
    build: Build<'a>,
    /// `None` for a processor that has no decoder.
    scanner: Option<Scanner<'a, Option<Token>>>,
}

impl<'a> Reader<'a> {
    pub fn new(build: Build<'a>) -> Self {
        Self { build, scanner: Scanner::new(build.image).ok() }
    }

    /// In address order. Padding is left out, since it follows from where the code lies.
    pub fn tokens(&mut self, function: &Function) -> Vec<Token> {
        let mut tokens: Vec<Token> = Vec::with_capacity(function.instruction_count as usize);
        let (build, Some(scanner)) = (self.build, &mut self.scanner) else { return tokens };
        let call = (build.image.target.arch == Arch::X86).then(|| hash("call"));
        for range in &function.ranges {
            let mut ahead = build.analysis.references_from(range.clone());
            scanner.seek(range.clone(), function.thumb);
            while let Some(address) = scanner.position() {
                let own = ahead.iter().take_while(|reference| reference.from <= address).count();
                let references = ahead.split_off(..own).unwrap_or_default();
                let after_x86_call = tokens.last().is_some_and(|last| Some(last.mnemonic) == call);
                let read = |instruction: &Instruction| {
                    let is_padding =
                        instruction.mnemonic().ends_with("nop") || instruction.text == "xchg ax, ax";
                    (!is_padding).then(|| token(build, function, instruction, references, after_x86_call))
                };
                let is_alone = references.is_empty() && !after_x86_call;
                if let Some(token) =
                    if is_alone { scanner.summary(read) } else { read(scanner.instruction()) }
                {
                    tokens.push(Token { address, ..token });
                }
            }
        }
        tokens
    }
}

fn token(
    build: Build,
    function: &Function,
    instruction: &Instruction,
    references: &[Reference],
    after_x86_call: bool,
) -> Token {
    let (image, address) = (build.image, instruction.address);
    let targets = || references.iter().map(|reference| reference.to).chain(instruction.target);
    let is_target = |number: &str| {
        let value = u64::from_str_radix(number.strip_prefix("0x").unwrap_or(number), 16);
        value.is_ok_and(|value| targets().any(|target| target.0 == value))
    };

    let pieces = || split_numbers(instruction.operands());
    let is_half = || {
        let is_x86 = matches!(image.target.arch, Arch::X86 | Arch::X86_64);
        let is_upper =
            |value: &u64| (1..=0xffff).contains(value) && image.is_mapped(Address(value << 16 | 0x1000));
        match instruction.mnemonic() {
            "adrp" | "auipc" | "addis" => true,
            // Position-independent 32-bit code finds its GOT so.
            "add" => after_x86_call && !instruction.text.contains("esp"),
            name => !is_x86 && ADDRESS_HALVES.contains(&name) && instruction.constants.iter().any(is_upper),
        }
    };
    let has_targets = targets().next().is_some();
    let shows_target = has_targets && pieces().any(|(is_number, piece)| is_number && is_target(piece));
    // A reference that no operand shows is an offset from a register: the first number, if there are two.
    let mut hides_offset = (has_targets && !shows_target) || is_half();
    // x86-64 has whole addresses, so a small offset there is a field's. A scale has no `0x`.
    let is_offset = |number: &str| match image.target.arch {
        Arch::X86_64 => number.len() >= "0x1000".len(),
        Arch::X86 => number.starts_with("0x"),
        _ => true,
    };
    let has_targets = shows_target || (has_targets && image.target.arch != Arch::X86_64);
    let mut hasher = FxHasher::default();
    instruction.mnemonic().hash(&mut hasher);
    for (is_number, piece) in pieces() {
        let moves = is_number
            && if shows_target {
                is_target(piece)
            } else {
                is_offset(piece) && std::mem::take(&mut hides_offset)
            };
        if !moves {
            // An offset that becomes zero takes its sign or comma with it.
            let is_signal = |byte: &u8| !has_targets || !b"+-#, ".contains(byte);
            piece.bytes().filter(is_signal).for_each(|byte| hasher.write_u8(byte));
        }
    }

    let used = references.iter().filter(|reference| reference.kind != ReferenceKind::Jump);
    let named = used.filter_map(|reference| identity(build, reference.to)).reduce(|a, b| a ^ b);
    named.hash(&mut hasher);
    let large =
        || instruction.constants.iter().find(|value| (0x1_0000..0xffff_0000).contains(&(**value as u32)));
    Token {
        address,
        hash: hasher.finish(),
        text: hash(&instruction.text),
        refers: !references.is_empty(),
        mnemonic: hash(instruction.mnemonic()),
        local_target: instruction.target.filter(|target| function.contains(*target)),
        landmark: named.or_else(|| large().filter(|_| !has_targets).map(hash)),
    }
}

/// The same in both builds for the same import or string.
fn identity(Build { image, analysis }: Build, address: Address) -> Option<u64> {
    let slot = match analysis.function_at(address).map(|function| function.thunk) {
        Some(Some(Thunk::Import(slot))) => slot,
        Some(_) => return None,
        None => address,
    };
    let import = image.import_at(slot).map(|import| hash(&import.name));
    import.or_else(|| Some(hash(image.bytes_in(analysis.string_at(address)?.range()))))
}

/// The runs of `text`, each with whether it is a number.
fn split_numbers(mut text: &str) -> impl Iterator<Item = (bool, &str)> {
    std::iter::from_fn(move || {
        let first = text.bytes().next()?;
        let end = text.bytes().position(|byte| byte.is_ascii_alphanumeric() != first.is_ascii_alphanumeric());
        let (piece, rest) = text.split_at(end.unwrap_or(text.len()));
        text = rest;
        Some((first.is_ascii_digit(), piece))
    })
}
