//! How a program is to be run, and the script that runs it so.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use regate_kit::workers::Folder;
use regate_kit::{Console, Result, ensure, hex_text};
use regate_program::Runner;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct Invocation {
    pub binary: String,
    #[serde(default)]
    args: Vec<String>,
    /// All its input, then end of file
    pub stdin: Option<String>,
    stdin_hex: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Workspace folder with a foreign program's libraries
    pub sysroot: Option<String>,
}

impl Invocation {
    pub fn input(&self) -> Result<Option<Vec<u8>>> {
        hex_text::text_or_hex(self.stdin.as_deref(), self.stdin_hex.as_deref())
    }

    /// A bash script that becomes the program. gdb would pass arguments through a shell as they are.
    pub fn script(&self, runner: &Runner, folder: &Folder, console: &Console) -> Result<Vec<u8>> {
        let stdin = match self.input()? {
            Some(bytes) => folder.home().join(folder.give("stdin", &bytes)?),
            None => console.path().into(),
        };
        let name = Path::new(".").join(runner.program.file_name().unwrap_or_default());
        let mut script = Script(b"unset LINES COLUMNS SHELL".to_vec());
        script.words("\ncd", [&runner.folder])?;
        for (variable, value) in &self.env {
            let is_name = variable.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && variable.starts_with(|c: char| !c.is_ascii_digit());
            ensure!(is_name, "{} is not a variable's name.", regate_kit::text::quote(variable));
            script.words("\nexport", [format!("{variable}={value}")])?;
        }
        if runner.emulator.is_empty() {
            script.words("\nexec -a", [&name, &runner.program])?;
        } else {
            script.words("\nexec", &runner.emulator)?;
            // A socket's path holds only 108 bytes, so each side names it through a descriptor of its folder.
            script.words(" -g /proc/self/fd/9/qemu -0", [&name, &runner.program])?;
        }
        script.words("", &self.args)?;
        script.words(" <", [stdin])?;
        script.words(" &>", [console.path()])?;
        Ok(script.0)
    }
}

struct Script(Vec<u8>);

impl Script {
    /// `syntax` is ours. Each word is quoted, and so stays text.
    fn words(&mut self, syntax: &str, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<()> {
        self.0.extend(syntax.as_bytes());
        for word in words {
            let word = word.as_ref().as_bytes();
            ensure!(!word.contains(&0), "An argument or variable cannot hold a NUL byte.");
            self.0.extend(
                [b" '", &*word.split(|byte| *byte == b'\'').collect::<Vec<_>>().join(&b"'\\''"[..]), b"'"]
                    .concat(),
            );
        }
        Ok(())
    }
}
