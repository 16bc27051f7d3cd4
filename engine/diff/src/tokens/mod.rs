//! Instructions without what changes when code or data moves.

mod text;
mod x86;

use std::hash::{Hash, Hasher};

use regate_analysis::{Function, Reference, ReferenceKind, Scanner, Thunk};
use regate_image::{Address, Arch};
use rustc_hash::FxHasher;

use crate::Build;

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
    whole: u64,
    refers: bool,
}

impl Token {
    /// The same number may be a mapped address in one build only, as the end of the last array does.
    pub fn is_same(&self, other: &Self) -> bool {
        self.hash == other.hash || (self.whole == other.whole && self.refers != other.refers)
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

/// What an instruction says by itself. Its parts are hashes.
#[derive(Clone, Copy)]
struct Reading {
    mnemonic: u64,
    whole: u64,
    without_addresses: u64,
    /// The first, unless it may be an address.
    large_constant: Option<u64>,
    target: Option<Address>,
}

fn is_large(constant: u64) -> bool {
    (0x1_0000..0xffff_0000).contains(&(constant as u32))
}

/// Turns one build's functions into tokens. It gets faster with use.
pub struct Reader<'a> {
    build: Build<'a>,
    /// `None` for x86, which is read without its text, and for a processor that has no decoder.
    scanner: Option<Scanner<'a, Option<Reading>>>,
}

impl<'a> Reader<'a> {
    pub fn new(build: Build<'a>) -> Self {
        Self { build, scanner: (!is_x86(build)).then(|| Scanner::new(build.image).ok()).flatten() }
    }

    /// In address order. Padding is left out, since it follows from where the code lies.
    pub fn tokens(&mut self, function: &Function) -> Vec<Token> {
        let (build, image) = (self.build, self.build.image);
        let mut tokens = Vec::with_capacity(function.instruction_count as usize);
        for range in &function.ranges {
            let mut ahead = build.analysis.references_from(range.clone());
            let mut add = |address, read: &mut dyn FnMut(&[Reference]) -> Option<Reading>| {
                let own = ahead.iter().take_while(|reference| reference.from <= address).count();
                let references = ahead.split_off(..own).unwrap_or_default();
                tokens.extend(read(references).map(|read| token(build, function, address, read, references)));
            };
            if let Some(scanner) = &mut self.scanner {
                scanner.seek(range.clone(), function.thumb);
                while let Some(address) = scanner.position() {
                    add(address, &mut |references| match references {
                        [] => scanner.summary(|instruction| text::read(image, instruction, &[])),
                        _ => text::read(image, scanner.instruction(), references),
                    });
                }
            } else if is_x86(build) {
                let mut code = x86::Code::new(image, range.clone());
                while let Some(address) = code.position() {
                    add(address, &mut |references| code.read(references));
                }
            }
        }
        tokens
    }
}

fn is_x86(build: Build) -> bool {
    matches!(build.image.target.arch, Arch::X86 | Arch::X86_64)
}

fn token(
    build: Build,
    function: &Function,
    address: Address,
    read: Reading,
    references: &[Reference],
) -> Token {
    let used = references.iter().filter(|reference| reference.kind != ReferenceKind::Jump);
    let named = used.filter_map(|reference| identity(build, reference.to)).reduce(|a, b| a ^ b);
    Token {
        address,
        hash: hash((read.without_addresses, named)),
        whole: read.whole,
        refers: !references.is_empty(),
        mnemonic: read.mnemonic,
        local_target: read.target.filter(|target| function.contains(*target)),
        landmark: named.or(read.large_constant),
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
