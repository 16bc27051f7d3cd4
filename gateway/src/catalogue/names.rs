//! Gives children's tools and prompts names that every client accepts.

use std::collections::{HashMap, HashSet};

use sha2::{Digest, Sha256};

/// Clients put `mcp__regate__` in front, and some take no more than 60 characters in all.
const MAX_LENGTH: usize = 47;
const HASH_BYTES: usize = 4;

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

pub fn prefixed(prefix: &str, name: &str) -> String {
    if prefix.is_empty() { name.to_owned() } else { format!("{prefix}__{name}") }
}

/// The public name of each of one backend's distinct `names`, whatever their order.
///
/// A valid name is kept. In any other, each refused character becomes `_`. If the result is too
/// long, `taken`, or the same as another's, it is cut and ends in a hash of the original.
pub fn public_names(
    backend: &str,
    prefix: &str,
    names: &[&str],
    taken: impl Fn(&str) -> bool,
) -> Vec<String> {
    let clean = |name: &&str| prefixed(prefix, &name.replace(|c| !is_name_character(c), "_"));
    let cleaned: Vec<String> = names.iter().map(clean).collect();
    let mut claims: HashMap<&str, usize> = HashMap::new();
    for name in &cleaned {
        *claims.entry(name).or_default() += 1;
    }
    let mut hashed = HashSet::new();
    let mut choose = |name: &str, clean: &String| {
        let owns_it = claims[clean.as_str()] == 1 || name.chars().all(is_name_character);
        if owns_it && (1..=MAX_LENGTH).contains(&clean.len()) && !taken(clean) {
            return clean.clone();
        }
        let stem = &clean[..clean.len().min(MAX_LENGTH - 1 - 2 * HASH_BYTES)];
        let mut digest = Sha256::digest(format!("{backend}\0{name}"));
        loop {
            let public = format!("{stem}_{}", hex::encode(&digest[..HASH_BYTES]));
            if !claims.contains_key(public.as_str()) && !taken(&public) && hashed.insert(public.clone()) {
                return public;
            }
            digest = Sha256::digest(digest);
        }
    };
    names.iter().zip(&cleaned).map(|(name, clean)| choose(name, clean)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::seeded;

    use super::*;

    #[test]
    fn a_valid_name_wins_over_one_that_maps_to_it() {
        assert_eq!(public_names("bn", "bn", &["session.open"], |_| false), ["bn__session_open"]);
        let both = public_names("bn", "bn", &["session.open", "session_open"], |_| false);
        assert!(both[0].starts_with("bn__session_open_"));
        assert_eq!(both[1], "bn__session_open");
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn names_are_valid_unique_and_independent_of_order(
            names in prop::collection::btree_set("(a{44})?[ab._ é]{0,4}", 0..24),
            prefix in "(p|p{20})?",
        ) {
            let mut names: Vec<&str> = names.iter().map(String::as_str).collect();
            let mut public = public_names("b", &prefix, &names, |name| name == "a");
            prop_assert_eq!(public.iter().collect::<HashSet<_>>().len(), names.len());
            for name in &public {
                prop_assert!((1..=MAX_LENGTH).contains(&name.len()) && name.chars().all(is_name_character));
                prop_assert_ne!(name, "a");
            }
            names.reverse();
            public.reverse();
            prop_assert_eq!(public_names("b", &prefix, &names, |name| name == "a"), public);
        }
    }
}
