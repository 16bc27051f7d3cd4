//! Keeps people's text out of radare2, whose parsers and printers would change it.
//!
//! Text that is no plain identifier goes in as a stand-in word, which is swapped back in every answer.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use itertools::Itertools;
use regate_image::Address;
use regate_kit::text;

const LONGEST_IDENTIFIER: usize = 120;
/// Templates make names of thousands of characters.
const LONGEST_LABEL: usize = 160;
const LONGEST_SHOWN: usize = 1000;

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

pub fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.len() <= LONGEST_IDENTIFIER
        && name.chars().all(is_word_character)
}

/// As much of `name` as fits an identifier.
pub fn identifier(name: &str) -> String {
    let kept =
        text::prefix(name, LONGEST_IDENTIFIER - 1).replace(|character| !is_word_character(character), "_");
    if is_plain(&kept) { kept } else { format!("_{kept}") }
}

#[derive(Default)]
pub struct Words {
    /// radare2 reads these as the registers, wherever they stand.
    pub registers: HashSet<String>,
    meanings: HashMap<String, String>,
    owners: HashMap<String, Address>,
}

impl Words {
    /// What radare2 is to call `name`.
    pub fn name(&mut self, name: &str) -> String {
        if is_plain(name) && !self.registers.contains(name) {
            return name.into();
        }
        self.stand_in(text::prefix(&identifier(name), 40), name)
    }

    /// The same for a name that other places may have too, which radare2 does not allow.
    pub fn shared_name(&mut self, name: &str, address: Address, is_taken: bool) -> String {
        let name = &text::shorten(name, LONGEST_LABEL);
        let word = self.name(name);
        if !is_taken && *self.owners.entry(word.clone()).or_insert(address) == address {
            return word;
        }
        self.stand_in(&format!("{}_{address:x}", text::prefix(&identifier(name), 40)), name)
    }

    pub fn comment(&mut self, comment: &str) -> String {
        self.stand_in("comment", comment)
    }

    fn stand_in(&mut self, stem: &str, meaning: &str) -> String {
        let word = format!("{stem}_{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(meaning));
        self.meanings.insert(word.clone(), text::one_line(&text::shorten(meaning, LONGEST_SHOWN)).into());
        word
    }

    pub fn is_stand_in(&self, word: &str) -> bool {
        self.meanings.contains_key(word)
    }

    pub fn restore(&self, answer: &str) -> String {
        if self.meanings.is_empty() {
            return answer.into();
        }
        let runs = answer.chars().chunk_by(|character| is_word_character(*character));
        let runs = runs.into_iter().map(|(_, run)| String::from_iter(run));
        runs.map(|run| self.meanings.get(&run).cloned().unwrap_or(run)).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_name_goes_in_plain_and_comes_back_whole(name in "([a-z0-9;!`@|'$ ]|\\PC){1,150}") {
            let mut words = Words::default();
            let word = words.name(&name);
            prop_assert!(is_plain(&word) && is_plain(&identifier(&name)));
            prop_assert_eq!(words.restore(&format!("call [{word}+4]")), format!("call [{}+4]", text::one_line(&name)));
        }
    }
}
