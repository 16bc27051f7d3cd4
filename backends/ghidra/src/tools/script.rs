//! `script`: the caller's Java, on the analysed program.

use std::fmt::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;

use regate_kit::{Call, Explain, Result, anyhow, ensure, text};
use regate_program::At;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Ghidra;
use crate::session::LONG_TIMEOUT;
use crate::store::{PACKED, Record, Stored};
use crate::view::View;

const LONGEST_CODE: usize = 1 << 20;
const MOST_ERRORS: usize = 10;
/// For compiling, and for a script to notice that its time is up. One that does not costs the JVM.
const GRACE: Duration = Duration::from_secs(15);
const WRAPPER: &str = "RegateScript";
/// What bare statements may use without importing it.
const PACKAGES: [&str; 12] = [
    "java.util",
    "ghidra.app.decompiler",
    "ghidra.app.script",
    "ghidra.program.model.address",
    "ghidra.program.model.block",
    "ghidra.program.model.data",
    "ghidra.program.model.lang",
    "ghidra.program.model.listing",
    "ghidra.program.model.mem",
    "ghidra.program.model.pcode",
    "ghidra.program.model.scalar",
    "ghidra.program.model.symbol",
];

static CLASS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^[\w \t]*\bclass\s+(\w+)\s+extends\s+[\w.]*(?:Ghidra|Headless)Script\b"));
static PACKAGE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^[ \t]*package\s+([\w.]+)\s*;"));
static IMPORTS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^(?:[ \t]*import[ \t][\w.* \t]+;)+"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    binary: String,
    code: String,
    /// currentAddress
    at: Option<At>,
    /// Seconds
    timeout: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outcome {
    output: String,
    /// Whether it changed the program, which is then saved.
    changed: bool,
    notes: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    errors: Vec<CompileError>,
    output: String,
    cut: bool,
    failure: Option<String>,
    changed: bool,
}

#[derive(Deserialize)]
struct CompileError {
    line: i64,
    message: String,
}

pub fn script(ghidra: &Ghidra, call: &Call, arguments: Arguments) -> Result<Outcome> {
    ghidra.launcher.confinement().allow_running_code()?;
    ensure!(!arguments.code.trim().is_empty(), "`code` is empty. Try `println(currentProgram.getName());`.");
    ensure!(arguments.code.len() <= LONGEST_CODE, "`code` is over 1 MB.");
    let code = arguments.code.trim_start_matches('\u{feff}');
    ghidra.with_exclusive(call, &arguments.binary, |view| match run(view, code, &arguments) {
        Ok((answer, stored)) if answer.errors.is_empty() => {
            let cut = answer.cut.then(|| "the output was cut at 4 MB.".to_owned());
            let notes = view.notes().into_iter().chain(cut).collect();
            (Ok(Outcome { output: answer.output, changed: answer.changed, notes }), stored)
        }
        Ok((answer, stored)) => (Err(anyhow!(explain(code, &answer.errors))), stored),
        Err(error) => (Err(error), None),
    })
}

/// Also returns the stored program, which is a new one if the script changed anything.
fn run(view: &View, code: &str, arguments: &Arguments) -> Result<(Answer, Option<Stored>)> {
    let (class, source) = complete(code);
    let (handover, name) = (view.jvm.handover()?, class.rsplit('.').next().unwrap_or_default());
    let file = handover.give(&format!("{name}.java"), source.as_bytes())?;
    let limit = arguments.timeout.map_or(view.ghidra.timeout, |seconds| Duration::from_secs(seconds.into()));
    let address = arguments.at.as_ref().map(|at| view.resolve(at)).transpose()?;
    let request = json!({ "source": file, "class": class, "address": address, "seconds": limit.as_secs() });
    let answer: Answer = view.tell("script", request, limit + GRACE).context("The program is as it was")?;
    if let Some(failure) = &answer.failure {
        let heading = if answer.output.is_empty() { "" } else { "\nIts output:\n" };
        return Err(anyhow!(
            "The script failed, and the program is as it was. {failure}{heading}{}",
            answer.output
        ));
    }
    let Some(stored) = view.stored.filter(|_| answer.changed) else {
        return Ok((answer, view.stored.cloned()));
    };
    view.tell::<()>("save", json!({ "output": handover.path(PACKED) }), LONG_TIMEOUT)?;
    let record = Record { scripted: true, ..stored.record.clone() };
    let stored = view.ghidra.store.put(&view.subject.key, &handover, &record)?;
    let _ = view.share_seeds();
    Ok((answer, Some(stored)))
}

/// The class's name and a whole source file. Every line of `code` keeps its number.
fn complete(code: &str) -> (String, String) {
    if let Some(class) = CLASS.captures(code) {
        let package = PACKAGE.captures(code).map(|package| format!("{}.", &package[1])).unwrap_or_default();
        return (format!("{package}{}", &class[1]), code.into());
    }
    let own = IMPORTS.find_iter(code).map(|imports| imports.as_str().to_owned());
    let imports = String::from_iter(PACKAGES.iter().map(|package| format!("import {package}.*;")).chain(own));
    let body = IMPORTS.replace_all(code, "");
    let class =
        format!("public class {WRAPPER} extends GhidraScript {{ public void run() throws Exception {{");
    (WRAPPER.into(), format!("{imports}{class}{body}\n}}}}"))
}

fn explain(code: &str, errors: &[CompileError]) -> String {
    let mut message = String::from("The script does not compile. ghidra__api describes Ghidra's classes.");
    for CompileError { line, message: cause } in errors.iter().take(MOST_ERRORS) {
        let source =
            usize::try_from(line - 1).ok().and_then(|index| code.lines().nth(index)).unwrap_or_default();
        let cause = Vec::from_iter(cause.split_whitespace()).join(" ");
        let _ = write!(
            message,
            "\nline {line}: {}\n  {}",
            text::shorten(&cause, 600),
            text::shorten(source.trim(), 200)
        );
    }
    message
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write_notes(f, &self.notes)?;
        if self.changed {
            writeln!(f, "[The program's changes are saved.]")?;
        }
        f.write_str(if self.output.is_empty() { "[No output.]" } else { &self.output })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_keep_their_line_numbers() {
        let (class, source) =
            complete("import a.B; import static c.D.*;\r\nfirst();\nimport e.F;\nlast(); // end");
        let lines = Vec::from_iter(source.lines());
        assert_eq!(class, WRAPPER);
        assert!(
            ["import a.B;", "import static c.D.*;", "import e.F;"]
                .iter()
                .all(|import| lines[0].contains(import))
        );
        assert_eq!(lines[1..], ["first();", "", "last(); // end", "}}"]);
    }

    #[test]
    fn a_whole_script_stays_as_it_is() {
        let code =
            "package my.tools;\n// class Old extends GhidraScript\npublic class Find extends GhidraScript {}";
        assert_eq!(complete(code), ("my.tools.Find".into(), code.into()));
    }
}
