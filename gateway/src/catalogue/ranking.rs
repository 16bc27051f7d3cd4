//! Ranks tools by keywords.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use serde_json::Value;

/// What a word is worth in a tool's name, its description and its arguments.
const WEIGHTS: [f64; 3] = [4.0, 2.0, 1.0];
const MAX_WORDS: usize = 32;
/// Words that start alike for this long count as forms of one: `decompiler` and `decompilation`.
const STEM: usize = 5;
const FILLERS: [&str; 16] =
    ["a", "an", "and", "by", "for", "from", "how", "in", "is", "of", "on", "or", "the", "to", "what", "with"];

fn words(text: &str) -> Vec<String> {
    let words =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase);
    words.filter(|word| !FILLERS.contains(&word.as_str())).collect()
}

/// A schema's argument names, choices and descriptions.
fn argument_text(schema: &Value) -> String {
    let part = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("type", _) => String::new(),
        ("properties", Value::Object(fields)) => fields
            .iter()
            .flat_map(|(name, field)| [name.clone(), " ".into(), argument_text(field), " ".into()])
            .collect(),
        _ => argument_text(value),
    };
    match schema {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(argument_text)).join(" "),
        Value::Object(members) => Vec::from_iter(members.iter().map(part)).join(" "),
        _ => String::new(),
    }
}

fn likeness(wanted: &str, word: &str) -> f64 {
    let common = wanted.bytes().zip(word.bytes()).take_while(|(a, b)| a == b).count();
    if wanted == word {
        1.0
    } else if wanted.trim_end_matches('s') == word.trim_end_matches('s') {
        0.9
    } else if common >= STEM || (wanted.len() >= 3 && word.contains(wanted)) {
        0.6
    } else {
        0.0
    }
}

/// What a search looks at in a tool or skill.
pub struct Keywords {
    name: String,
    /// The distinct words of each field that has a weight, between spaces.
    fields: [String; 3],
}

impl Keywords {
    pub fn of(tool: &Value) -> Self {
        let text = |key: &str| tool[key].as_str().unwrap_or_default();
        let distinct = |text: &str| Vec::from_iter(BTreeSet::from_iter(words(text))).join(" ");
        let fields = [text("name"), text("description"), &argument_text(&tool["inputSchema"])].map(distinct);
        Self { name: text("name").into(), fields }
    }

    fn worth(&self, wanted: &str) -> f64 {
        let best = |field: &str| {
            field.split_ascii_whitespace().map(|word| likeness(wanted, word)).fold(0.0, f64::max)
        };
        self.fields.iter().zip(WEIGHTS).map(|(field, weight)| best(field) * weight).fold(0.0, f64::max)
    }
}

/// The `tools` that match any word, best first. A rare word counts for more. Ties keep their order.
pub fn rank<'a, T, K: Borrow<Keywords>>(
    query: &str,
    tools: &'a [T],
    keywords: impl Fn(&'a T) -> K,
) -> Vec<&'a T> {
    let indexed = Vec::from_iter(tools.iter().map(keywords));
    let is_named = |tool: &K| tool.borrow().name == query.trim();
    let mut scores =
        Vec::from_iter(indexed.iter().map(|tool| if is_named(tool) { f64::INFINITY } else { 0.0 }));
    for wanted in words(query).iter().take(MAX_WORDS) {
        let worths = Vec::from_iter(indexed.iter().map(|tool| tool.borrow().worth(wanted)));
        let having = worths.iter().filter(|worth| **worth > 0.0).count().max(1);
        let rarity = (1.0 + tools.len() as f64 / having as f64).ln();
        scores.iter_mut().zip(worths).for_each(|(score, worth)| *score += worth * rarity);
    }
    let mut found = Vec::from_iter(scores.into_iter().zip(tools).filter(|(score, _)| *score > 0.0));
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.into_iter().map(|(_, tool)| tool).collect()
}
