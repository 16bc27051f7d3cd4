//! Which of a backend's tools exist for clients.

use super::BackendConfig;
use crate::catalogue::names::{is_name_character, prefixed};
use crate::protocol::Object;

pub struct Exposure {
    /// None allows all.
    pub allow: Option<Vec<String>>,
    /// Wins over `allow`.
    pub hide: Vec<String>,
    /// Its tools can be searched for and called, but are not listed.
    pub search_only: bool,
}

impl BackendConfig {
    /// What `allow` and `hide` leave of `tools`.
    pub fn exposed(&self, mut tools: Vec<Object>) -> Vec<Object> {
        let Exposure { allow, hide, .. } = &self.exposure;
        for pattern in allow.iter().flatten().chain(hide) {
            if !tools.iter().any(|tool| self.is_named_by(pattern, tool)) {
                tracing::warn!(
                    "backend {}: `{pattern}` in `allow` or `hide` matches none of its tools",
                    self.name
                );
            }
        }
        tools.retain(|tool| {
            let is_in =
                |patterns: &Vec<String>| patterns.iter().any(|pattern| self.is_named_by(pattern, tool));
            allow.as_ref().is_none_or(is_in) && !is_in(hide)
        });
        tools
    }

    /// A pattern may use the backend's name for the tool, or ours, with or without the prefix.
    fn is_named_by(&self, pattern: &str, tool: &Object) -> bool {
        let tidy =
            |text: &str| text.trim().to_lowercase().replace(|c| !is_name_character(c) && c != '*', "_");
        let (pattern, name) = (tidy(pattern), tidy(&tool.str("name").unwrap_or_default()));
        // Without `__`, `r*` would take in every tool of a backend named `r2`.
        matches(&pattern, &name)
            || (pattern.contains("__") && matches(&pattern, &tidy(&prefixed(&self.prefix, &name))))
    }
}

/// `*` stands for any run of characters.
fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(rest) = name.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    pieces
        .try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))
        .is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::seeded;

    use super::matches;

    #[test]
    fn a_pattern_covers_the_whole_name() {
        for (pattern, matching, other) in [
            ("il", "il", "ill"),
            ("il_*", "il_", "mlil_x"),
            ("*_list", "a_list", "a_list_b"),
            ("a*b*b", "abb", "ab"),
        ] {
            assert!(matches(pattern, matching) && !matches(pattern, other), "{pattern}");
        }
    }

    #[test]
    fn any_text_matches_a_pattern_as_by_trying_every_split() {
        fn fits(pattern: &[u8], name: &[u8]) -> bool {
            match pattern.split_first() {
                Some((b'*', rest)) => (0..=name.len()).any(|skipped| fits(rest, &name[skipped..])),
                Some((first, rest)) => name.first() == Some(first) && fits(rest, &name[1..]),
                None => name.is_empty(),
            }
        }
        proptest!(seeded(500), |(pattern in "[ab*]{0,6}", name in "[ab]{0,6}")| {
            prop_assert_eq!(matches(&pattern, &name), fits(pattern.as_bytes(), name.as_bytes()));
        });
    }
}
