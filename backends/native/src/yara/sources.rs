//! Collects rule text. We follow includes ourselves, so that they stay within the workspace.

use std::collections::HashSet;
use std::sync::LazyLock;

use regate_kit::{Explain, Result, Workspace, WorkspacePath, ensure};
use regex::Regex;

const LARGEST_RULE_FILE: u64 = 64 << 20;
const DEEPEST_INCLUDE: usize = 100;

/// Comments, strings and regexes, which hide what they hold; an include; or the sign of a rule or import.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let hiding = r#"/\*.*?\*/|//[^\n]*|"""(?:[^"\\]|\\.)*"""|"(?:[^"\\\n]|\\.)*"|/(?:[^/\\\n]|\\.)+/"#;
    let pattern = format!(r#"(?s){hiding}|(?-u:\b)include\s*"(?<file>[^"\n]+)"|(?<declares>\{{|import)"#);
    Regex::new(&pattern).expect("a valid regex")
});

/// Each source's name and text, in the order in which they must be compiled.
pub type Sources = Vec<(String, String)>;

/// `given` is rule text, or a file or folder.
pub fn gather(workspace: &Workspace, given: &str) -> Result<Sources> {
    let mut gatherer = Gatherer { workspace, sources: Vec::new(), seen: HashSet::new() };
    let is_include = given.trim_start().starts_with("include") && given.contains('"');
    if is_include || given.contains(['{', '\n']) {
        gatherer.add_text(None, given, 0)?;
        return Ok(gatherer.sources);
    }
    let path = workspace.find(given)?;
    let is_rules = |file: &WorkspacePath| {
        let extension = file.relative().extension().unwrap_or_default().to_ascii_lowercase();
        file.relative().starts_with(path.relative()) && (extension == "yar" || extension == "yara")
    };
    let is_folder = workspace.absolute(&path).is_dir();
    let files =
        if is_folder { workspace.files().into_iter().filter(is_rules).collect() } else { vec![path.clone()] };
    ensure!(!files.is_empty(), "The folder \"{path}\" holds no .yar or .yara file.");
    files.iter().try_for_each(|file| gatherer.add_file(file, 0))?;
    Ok(gatherer.sources)
}

struct Gatherer<'a> {
    workspace: &'a Workspace,
    sources: Sources,
    seen: HashSet<WorkspacePath>,
}

impl Gatherer<'_> {
    fn add_file(&mut self, path: &WorkspacePath, depth: usize) -> Result<()> {
        if !self.seen.insert(path.clone()) {
            return Ok(());
        }
        ensure!(depth <= DEEPEST_INCLUDE, "Includes nest over {DEEPEST_INCLUDE} deep at \"{path}\".");
        let bytes = self.workspace.read(path, LARGEST_RULE_FILE)?;
        let source = String::from_utf8(bytes).ok().filter(|source| !source.contains('\0'));
        let source =
            source.with_context(|| format!("\"{path}\" is not UTF-8 text. Save the rules as UTF-8."))?;
        self.add_text(Some(path), &source, depth)
    }

    /// An included file may use the rules above its include, so those become a source of their own. Each
    /// piece is padded with empty lines, so that errors give the file's line numbers.
    fn add_text(&mut self, path: Option<&WorkspacePath>, source: &str, depth: usize) -> Result<()> {
        let source = source.trim_start_matches('\u{feff}');
        let name = path.map_or("rules".into(), ToString::to_string);
        let folder = path.and_then(|path| path.relative().parent()).unwrap_or("".as_ref());
        let (mut piece, mut copied, mut has_declarations) = (String::new(), 0, false);
        for token in TOKEN.captures_iter(source) {
            has_declarations |= token.name("declares").is_some();
            let Some(file) = token.name("file") else { continue };
            let include = token.get_match();
            piece += &source[copied..include.start()];
            piece.extend(include.as_str().matches('\n'));
            copied = include.end();
            if std::mem::take(&mut has_declarations) {
                let padding = piece.matches('\n').collect();
                self.sources.push((name.clone(), std::mem::replace(&mut piece, padding)));
            }
            let wanted = folder.join(file.as_str().replace('\\', "/"));
            let found = self.workspace.find(&wanted.to_string_lossy());
            self.add_file(&found.with_context(|| format!("An include in \"{name}\" fails"))?, depth + 1)?;
        }
        self.sources.push((name, piece + &source[copied..]));
        Ok(())
    }
}
