//! `yara`: the user's rules, against a file of any kind.

mod sources;

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use regate_kit::{Call, Effect, Page, Paging, Result, Tool, anyhow, ensure, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yara_x::{Compiler, Rules, Scanner, SourceCode};

use self::sources::{Sources, gather};
use crate::Native;
use crate::search::Hit;
use crate::search::file::in_context;

const MOST_MATCHES_A_PATTERN: usize = 10_000;
const KEPT_MATCHES_A_PATTERN: usize = 3;
const SHOWN_MATCHES: usize = 12;
/// Public rule sets expect their scanner to define these.
const EXTERNALS: [&str; 5] = ["filename", "filepath", "extension", "filetype", "owner"];

pub fn tool() -> Tool<Native> {
    let description = "Scan with YARA: `rules` is rule text, or a rule file or folder in the workspace.";
    Tool::new("yara", description, Effect::Reads, yara)
}

/// The last rules, since one set is usually run over many files.
#[derive(Default)]
pub struct RuleCache(Mutex<Option<(Sources, Arc<Rules>)>>);

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    rules: String,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
struct PatternMatch {
    pattern: String,
    /// How often the pattern matched; only its first few matches are listed.
    count: usize,
    #[serde(flatten)]
    hit: Hit,
}

#[derive(Serialize, JsonSchema)]
struct RuleMatch {
    rule: String,
    tags: Vec<String>,
    description: Option<String>,
    matches: Vec<PatternMatch>,
}

impl fmt::Display for RuleMatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.rule)?;
        self.tags.iter().try_for_each(|tag| write!(f, " #{tag}"))?;
        self.description.iter().try_for_each(|about| write!(f, " {}", text::literal(about, 200)))?;
        for PatternMatch { pattern, count, hit } in self.matches.iter().take(SHOWN_MATCHES) {
            let times =
                if *count > KEPT_MATCHES_A_PATTERN { format!(" (of {count})") } else { String::new() };
            write!(f, "\n  {pattern}{times} {hit}")?;
        }
        match self.matches.len().saturating_sub(SHOWN_MATCHES) {
            0 => Ok(()),
            more => write!(f, "\n  (+{more} more)"),
        }
    }
}

fn yara(native: &Native, call: &Call, arguments: Arguments) -> Result<Page<RuleMatch>> {
    let binary = native.library.binary(&arguments.binary)?;
    let rules = native.rules.compiled(gather(native.library.workspace(), &arguments.rules)?)?;
    let mut scanner = Scanner::new(&rules);
    scanner.set_timeout(native.timeout).max_matches_per_pattern(MOST_MATCHES_A_PATTERN);
    let path = binary.path().relative();
    let extension = path.extension().map(|extension| format!(".{}", extension.to_string_lossy()));
    scanner.set_global("filename", &*path.file_name().unwrap_or_default().to_string_lossy())?;
    scanner.set_global("filepath", &*path.to_string_lossy())?;
    scanner.set_global("extension", extension.unwrap_or_default().as_str())?;

    let bytes = binary.patched_bytes();
    let results =
        scanner.scan(&bytes).map_err(|error| anyhow!("The scan failed: {error}. Simplify the rules."))?;
    let program = binary.program().ok();
    Ok(Page::of(results.matching_rules().collect_vec(), arguments.paging, call.budget(), |rule| {
        let matches = rule.patterns().flat_map(|pattern| {
            let first = pattern.matches().take(KEPT_MATCHES_A_PATTERN).map(|found| PatternMatch {
                pattern: pattern.identifier().into(),
                count: pattern.matches().len(),
                hit: Hit::at_offset(
                    program.as_ref(),
                    found.range().start,
                    in_context(&bytes, &found.range()),
                ),
            });
            first.collect_vec()
        });
        let description = rule.metadata().find_map(|(key, value)| match value {
            yara_x::MetaValue::String(about) if key == "description" => Some(about.to_owned()),
            _ => None,
        });
        let tags = rule.tags().map(|tag| tag.identifier().into()).collect();
        RuleMatch { rule: rule.identifier().into(), tags, description, matches: matches.collect() }
    }))
}

impl RuleCache {
    fn compiled(&self, sources: Sources) -> Result<Arc<Rules>> {
        if let Some((_, rules)) = self.0.lock().as_ref().filter(|(known, _)| *known == sources) {
            return Ok(rules.clone());
        }
        let mut compiler = Compiler::new();
        compiler.enable_includes(false).relaxed_re_syntax(true).switch_all_warnings(false);
        for name in EXTERNALS {
            compiler.define_global(name, "")?;
        }
        for (name, source) in &sources {
            let added = compiler.add_source(SourceCode::from(source.as_str()).with_origin(name));
            added.map_err(|error| {
                anyhow!("The rules do not compile.\n{}", text::shorten(&error.to_string(), 2000))
            })?;
        }
        let rules = Arc::new(compiler.build());
        ensure!(rules.iter().len() > 0, "There is no rule in `rules`.");
        *self.0.lock() = Some((sources, rules.clone()));
        Ok(rules)
    }
}
