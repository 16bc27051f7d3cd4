//! Assembles an instruction of fixed width by searching for the encoding that disassembles to it.
//!
//! The assembler lacks most of Thumb-2, floating point, MIPS and PowerPC, and gets some forms wrong. The
//! disassembler knows them all, and what is found this way is right by its word. A survey of the encoding space
//! gives examples of each mnemonic. From the closest ones the search climbs, changing a field at a time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regate_analysis::{Disassembler, FlowKind, Instruction};
use regate_image::{Arch, Target};

use crate::Site;
use crate::terms::Term;

const RANDOM_SAMPLES: u32 = 60_000;
const SHAPES_KEPT: usize = 96;
/// The neighbours of this many shapes of a mnemonic are surveyed too, which finds rare instructions.
const SHAPES_EXPLORED: usize = 2;
const EXAMPLES_OF_SHAPE: u32 = 3;
const CLIMBS: usize = 8;
const MOST_TRIES: u32 = 60_000;
const MOST_STEPS: usize = 48;
/// An immediate of up to this many bits is tried with every value, since some are encoded in a scrambled way.
const MOST_SWEPT_BITS: u32 = 14;
const REGISTER_BITS: u32 = 5;
/// Instructions whose unused bits should be ones. Those of all others should be zeros.
const FILLED_WITH_ONES: [&str; 14] = [
    "ldxr", "ldaxr", "ldar", "stxr", "stlxr", "stlr", "ldxp", "ldaxp", "umulh", "smulh", "ldrex", "strex",
    "dmb", "clz",
];

/// For a mnemonic and a length, a few encodings of each shape of operands.
type Examples = HashMap<(String, usize), BTreeMap<(String, u32), u32>>;

struct Searcher<'a> {
    site: Site<'a>,
    disassembler: Disassembler,
    length: usize,
    tries_left: u32,
}

impl Site<'_> {
    /// An instruction of `length` bytes that reads as `wanted` here.
    pub(crate) fn search(&self, wanted: &[Term], length: usize) -> Option<Vec<u8>> {
        let Some(Term::Word(mnemonic)) = wanted.first() else { return None };
        let mut searcher = Searcher {
            site: *self,
            disassembler: Disassembler::new(self.target, self.thumb).ok()?,
            length,
            tries_left: MOST_TRIES,
        };
        let examples = searcher.examples();
        let starts = examples.get(&(mnemonic.clone(), length))?.values();
        let mut starts: Vec<(u32, u32)> =
            starts.filter_map(|word| Some((searcher.cost(*word, wanted)?, *word))).collect();
        starts.sort_unstable();
        let found = starts.into_iter().take(CLIMBS).find_map(|start| searcher.climb(start, wanted))?;
        let word = searcher.with_unused_bits_settled(found, mnemonic);
        Some(searcher.bytes(word))
    }
}

impl Searcher<'_> {
    fn bits(&self) -> u32 {
        self.length as u32 * 8
    }

    fn bytes(&self, word: u32) -> Vec<u8> {
        match self.length {
            2 => self.site.halves(&[word]),
            _ if self.site.thumb => self.site.halves(&[word >> 16, word]),
            _ => self.site.words(&[word]),
        }
    }

    fn decode(&mut self, word: u32) -> Option<&Instruction> {
        let first_half = if self.length == 2 { word & 0xffff } else { word >> 16 };
        // An `it` would make the disassembler read the next candidates as conditional.
        if self.site.thumb && first_half >> 8 == 0xbf && first_half & 0xf != 0 {
            return None;
        }
        let instruction = self.disassembler.decode(&self.bytes(word), self.site.address);
        let is_valid =
            instruction.flow != FlowKind::Invalid && usize::from(instruction.length) == self.length;
        (is_valid && !is_misread(&self.site, word, instruction)).then_some(instruction)
    }

    fn text(&mut self, word: u32) -> Option<String> {
        self.decode(word).map(|instruction| instruction.text.clone())
    }

    fn examples(&mut self) -> Arc<Examples> {
        type Surveys = HashMap<(Target, bool, usize), Arc<Examples>>;
        static SURVEYS: LazyLock<Mutex<Surveys>> = LazyLock::new(Mutex::default);
        let mut surveys = SURVEYS.lock().unwrap_or_else(PoisonError::into_inner);
        surveys
            .entry((self.site.target, self.site.thumb, self.length))
            .or_insert_with(|| Arc::new(self.survey()))
            .clone()
    }

    fn survey(&mut self) -> Examples {
        let (site, bits, length) = (self.site, self.bits(), self.length);
        let samples = if length == 2 { RANDOM_SAMPLES / 8 } else { RANDOM_SAMPLES };
        let scattered = (0..samples)
            .map(|index| (u64::from(index).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as u32);
        let long_thumb = if site.thumb && length == 4 { 0xe000_0000 } else { 0 };
        let mut pending: Vec<u32> = scattered.map(|word| word | long_thumb).collect();
        let landmarks = landmarks(site.target.arch);
        pending.extend(landmarks.iter().map(|word| word & u32::MAX >> (32 - bits)));
        let mut unexplored = HashSet::<&u32>::from_iter(landmarks);
        let mut examples = Examples::new();
        while let Some(word) = pending.pop() {
            let Some(instruction) = self.decode(word) else { continue };
            // Vector instructions are legion, and seldom patched in.
            let is_scalar = !instruction.text.replace(".w", "").replace(".f", "").contains('.')
                && !instruction.text.contains(" q");
            let shapes =
                examples.entry((site.bare_mnemonic(instruction.mnemonic()).into(), length)).or_default();
            let shape = (shape(instruction.operands()), word % EXAMPLES_OF_SHAPE);
            let is_new = shapes.len() < SHAPES_KEPT && !shapes.contains_key(&shape);
            let is_first = is_new && is_scalar && shapes.keys().all(|(known, _)| *known != shape.0);
            if is_new {
                shapes.insert(shape, word);
            }
            if unexplored.remove(&word)
                || is_first && shapes.len() <= SHAPES_EXPLORED * EXAMPLES_OF_SHAPE as usize
            {
                pending.extend((0..bits).map(|bit| word ^ 1 << bit));
                // Many aliases are an instruction with one register field all zeros or all ones.
                let register: u32 = if site.target.arch == Arch::Arm { 0xf } else { 0x1f };
                pending.extend(
                    (0..bits - 3).flat_map(|low| [word | register << low, word & !(register << low)]),
                );
            }
        }
        examples
    }

    /// How far `word` is from `wanted`; 0 only if it is what is wanted.
    fn cost(&mut self, word: u32, wanted: &[Term]) -> Option<u32> {
        self.tries_left = self.tries_left.checked_sub(1)?;
        let site = self.site;
        let instruction = self.decode(word)?;
        if !matches!(&wanted[0], Term::Word(mnemonic) if mnemonic == site.bare_mnemonic(instruction.mnemonic()))
        {
            return None;
        }
        // A branch encodes its distance from the program counter, which on some processors runs ahead.
        let ahead = match site.target.arch {
            Arch::Arm if !site.thumb => 8,
            Arch::Arm if instruction.mnemonic() == "blx" => 4 - i128::from(site.address.0 % 4),
            Arch::Arm | Arch::Mips | Arch::Mips64 => 4,
            _ => 0,
        };
        let origin = instruction.target.map_or(0, |_| i128::from(site.address.0) + ahead);
        let made = site.terms(&instruction.text);
        Some(if site.agrees(wanted, &made) {
            0
        } else {
            1 + distance(wanted, &made, origin, site.target.arch.bits())
        })
    }

    fn best(
        &mut self,
        words: impl Iterator<Item = u32>,
        wanted: &[Term],
        mut best: (u32, u32),
    ) -> (u32, u32) {
        for word in words {
            match self.cost(word, wanted) {
                _ if best.0 == 0 => break,
                Some(cost) if cost < best.0 => best = (cost, word),
                _ => {}
            }
        }
        best
    }

    fn climb(&mut self, mut best: (u32, u32), wanted: &[Term]) -> Option<u32> {
        let bits = self.bits();
        for _ in 0..MOST_STEPS {
            let (cost, word) = best;
            if cost == 0 {
                return Some(word);
            }
            best = self.best((0..bits).map(|bit| word ^ 1 << bit), wanted, best);
            if best.0 == cost {
                let fields = (0..=bits - REGISTER_BITS)
                    .flat_map(|low| (1..1 << REGISTER_BITS).map(move |value| value << low));
                let pairs = (0..bits).flat_map(|high| (0..high).map(move |low| 1 << high | 1 << low));
                // PowerPC's `mr` holds one register twice.
                let twins = (1..1 << REGISTER_BITS)
                    .map(|value| (value << 21 | value << 11) & u32::MAX >> (32 - bits));
                best =
                    self.best(fields.chain(pairs).chain(twins).map(|flipped| word ^ flipped), wanted, best);
            }
            if best.0 == cost {
                let mask = self.immediate_bits(word).filter(|mask| mask.count_ones() <= MOST_SWEPT_BITS)?;
                let subsets = std::iter::successors(Some(mask), |subset| Some(subset.checked_sub(1)? & mask));
                best = self.best(subsets.map(|flipped| word ^ flipped), wanted, best);
            }
            if best.0 == cost {
                break;
            }
        }
        None
    }

    /// The bits that change nothing but numbers.
    fn immediate_bits(&mut self, word: u32) -> Option<u32> {
        // Half the neighbours of an AArch64 bit mask are invalid, which hides its bits.
        if self.site.target.arch == Arch::Aarch64 && word >> 23 & 0x3f == 0b10_0100 {
            return Some(0x1fff << 10);
        }
        let (site, bits) = (self.site, self.bits());
        let mut words_of = |word| {
            let mut terms = site.terms(&self.decode(word)?.text);
            terms.retain(|term| matches!(term, Term::Word(_)));
            Some(terms)
        };
        let own = words_of(word)?;
        Some(
            (0..bits)
                .map(|bit| 1 << bit)
                .filter(|bit| words_of(word ^ bit).is_some_and(|other| other == own))
                .sum(),
        )
    }

    /// The disassembler overlooks some bits that a processor may not.
    fn with_unused_bits_settled(&mut self, mut word: u32, mnemonic: &str) -> u32 {
        let fills = FILLED_WITH_ONES.iter().any(|stem| mnemonic.starts_with(stem));
        let text = self.text(word);
        for bit in 0..self.bits() {
            let settled = if fills { word | 1 << bit } else { word & !(1 << bit) };
            if self.text(settled) == text {
                word = settled;
            }
        }
        word
    }
}

/// Encodings that the disassembler prints as an instruction that they are not.
fn is_misread(site: &Site, word: u32, instruction: &Instruction) -> bool {
    let mnemonic = instruction.mnemonic();
    match site.target.arch {
        // A bit-field that ends before it starts.
        Arch::Arm if mnemonic.starts_with("bf") && site.thumb => {
            word & 31 < (word >> 10 & 28 | word >> 6 & 3)
        }
        Arch::Arm if mnemonic.starts_with("bf") => word >> 16 & 31 < word >> 7 & 31,
        // A list of floating-point registers that is empty, or runs past the last.
        Arch::Arm if ["vpush", "vpop", "vldm", "vstm"].iter().any(|stem| mnemonic.starts_with(stem)) => {
            let list = instruction.text.split_once('{').unwrap_or_default().1;
            list.matches('s').count() + 2 * list.matches('d').count() != word as usize & 0xff
        }
        // A branch whose options say "always".
        Arch::PowerPc | Arch::PowerPc64 => mnemonic.starts_with("bd") && word >> 21 & 0b10100 == 0b10100,
        _ => false,
    }
}

/// Starting points that chance would not find: hints, barriers, returns and floating point.
#[rustfmt::skip]
fn landmarks(arch: Arch) -> &'static [u32] {
    match arch {
        Arch::Arm => &[
            0xe320_f000, 0xe12f_ff1e, 0xf57f_f05b, 0xf3af_8000, 0xf3bf_8f5b, 0xe92d_4030, 0xe8bd_8030, 0xbf00,
            0xe49d_4004, 0xe52d_4004, 0xed2d_8b02, 0xecbd_8b02, 0xee31_0a02, 0xee31_0b02, 0xeeb0_0ac1, 0xeeb0_0bc1,
            0xeeb4_0ac1, 0xeeb4_0bc1, 0xeeb5_0ac0, 0xeeb7_0ac1, 0xeeb8_0bc1, 0xec51_0b10, 0xee10_0a10, 0xeef1_fa10,
        ],
        Arch::Aarch64 => &[
            0xd503_245f, 0xd503_233f, 0xd503_3bbf, 0xd65f_03c0, 0xd400_0001, 0xd50b_7423, 0x9e67_0020, 0x9e66_0020,
            0x1e60_4020, 0x1e61_2800, 0x1e61_1800, 0x1e61_2000, 0x1e61_c000, 0x1e78_0000, 0x1e65_4000,
        ],
        Arch::Mips | Arch::Mips64 => &[0, 0xc, 0xf, 0x03e0_0008, 0x0060_1025, 0x1000_0001, 0x0411_0001, 0x7c02_1420],
        Arch::PowerPc | Arch::PowerPc64 => &[
            0x6000_0000, 0x4e80_0020, 0x4e80_0420, 0x7c08_02a6, 0x7c83_2378, 0x4400_0002, 0x7c00_04ac, 0x4c00_012c,
        ],
        _ => &[0x13, 0x73, 0x8067, 0x0ff0_000f, 0x8082, 0x6105],
    }
}

/// Operands without their numbers and the names of their registers, but for a first letter that tells the size.
fn shape(operands: &str) -> String {
    let (mut shape, mut is_in_word) = (String::new(), false);
    let is_list = operands.contains('{') && !operands.contains('.');
    for character in operands.chars().take_while(|character| !is_list || *character != '{') {
        let is_word_part = character.is_ascii_alphanumeric();
        if !(character.is_ascii_digit() || is_word_part && is_in_word) {
            shape.push(character);
        }
        is_in_word = is_word_part;
    }
    shape
}

/// An edit distance, in which a wrong bit of a number costs least and a missing operand most.
fn distance(wanted: &[Term], made: &[Term], origin: i128, bits: u32) -> u32 {
    const MISSING: u32 = 100;
    let signed = |number: i128| number.wrapping_sub(origin) << (128 - bits) >> (128 - bits);
    let replacing = |a: &Term, b: &Term| match (a, b) {
        (Term::Number(a), Term::Number(b)) => {
            // A sign is either part of a two's complement or a bit of its own.
            let (a, b) = (signed(*a), signed(*b));
            let complemented = ((a ^ b) as u64).count_ones();
            let apart =
                complemented.min((a.abs() ^ b.abs()).count_ones() + 2 * u32::from((a < 0) != (b < 0)));
            apart + complemented / 2 + 8 * u32::from((a < 0) != (b < 0))
        }
        _ if a == b => 0,
        (Term::Word(a), Term::Word(b)) if a.chars().next() == b.chars().next() => {
            let index = |register: &str| {
                register.trim_start_matches(char::is_alphabetic).split('.').next()?.parse::<u8>().ok()
            };
            60 + index(a).zip(index(b)).map_or(8, |(a, b)| (a ^ b).count_ones())
        }
        (Term::Word(_), Term::Word(_)) => 80,
        _ => MISSING * 3,
    };
    // A number that is too many goes away when it reaches zero.
    let surplus = |term: &Term| match term {
        Term::Number(number) => MISSING + (*number as u32).count_ones(),
        Term::Word(_) => MISSING + 40,
    };
    let mut row = vec![0];
    made.iter().for_each(|term| row.push(row[row.len() - 1] + surplus(term)));
    for a in wanted {
        let mut diagonal = row[0];
        row[0] += MISSING;
        for (index, b) in made.iter().enumerate() {
            let best =
                (diagonal + replacing(a, b)).min(row[index] + surplus(b)).min(row[index + 1] + MISSING);
            diagonal = std::mem::replace(&mut row[index + 1], best);
        }
    }
    row[made.len()]
}
