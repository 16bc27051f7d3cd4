//! Commands to one radare2 process, and its answers.
//!
//! radare2 ends each answer with a zero byte. Its output may hold such bytes too, so each exchange ends
//! with a random word that it must echo: an answer can never be taken for the next call's.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use itertools::Itertools;
use memchr::memmem;
use regate_image::Address;
use regate_kit::workers::{Folder, Pipes, Process};
use regate_kit::{Call, Explain, Result, ensure, text};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// radare2 would read the rest of a line of 4096 bytes as another command.
const LONGEST_LINE: usize = 4000;
const LONGEST_ANSWER: usize = 512 << 20;

/// Commands that radare2 takes literally: `;`, `!`, `|`, `@`, `~` and backticks mean nothing in them.
#[derive(Default)]
pub struct Script(Vec<String>);

impl Script {
    pub fn add(&mut self, command: impl Display) -> &mut Self {
        self.0.push(format!("'{command}"));
        self
    }

    pub fn at(&mut self, address: Address, command: impl Display) -> &mut Self {
        self.add(format_args!("@{address}'{command}"))
    }

    pub fn set(&mut self, variable: &str, value: impl Display) -> &mut Self {
        self.add(format_args!("e {variable}={value}"))
    }

    /// Names an address. Of several flags there, radare2 shows the one in the best `space`.
    pub fn flag(&mut self, space: &str, name: &str, address: Address, size: u64) -> &mut Self {
        self.add(format_args!("fs {space}")).add(format_args!("f {name} {size} {address}")).add("fs *")
    }
}

pub struct Channel<'a> {
    pub call: &'a Call,
    pub process: &'a Process,
    pub pipes: &'a mut Pipes,
    pub folder: &'a Folder,
    pub timeout: Duration,
}

impl Channel<'_> {
    /// Waits until a new process has opened its file.
    pub fn greet(&mut self) -> Result<()> {
        // Its line editor makes ten system calls for each byte. Without that it prints a prompt, which only
        // a version that takes our format keeps out of the answers.
        if !self.exchange("'e scr.prompt.format\n'")?.replace('\0', "").is_empty() {
            self.exchange("'e scr.fgets=true\n'")?;
        }
        Ok(())
    }

    /// One answer for each command.
    pub fn run(&mut self, script: &Script) -> Result<Vec<String>> {
        let mut answers = Vec::new();
        for lines in script.0.chunk_by(|a, b| a.len().max(b.len()) <= LONGEST_LINE) {
            let mut request = lines.join("\n");
            let is_clean = lines.iter().all(|line| !line.contains(char::is_control));
            ensure!(is_clean, "A command for radare2 holds a control character. This is a bug: report it.");
            if lines[0].len() > LONGEST_LINE {
                request = format!("'. {}", self.folder.give("long.r2", request.as_bytes())?);
            }
            let output = self.exchange(&format!("{request}\n'"))?;
            let parts = Vec::from_iter(output.split_terminator('\0').map(str::to_owned));
            if parts.len() != lines.len() {
                self.process.kill("its answers did not match the commands");
                return Err(self.process.obituary());
            }
            answers.extend(parts);
        }
        Ok(answers)
    }

    pub fn ask(&mut self, command: impl Display) -> Result<String> {
        Ok(self.run(Script::default().add(command))?.concat())
    }

    pub fn ask_at(&mut self, address: Address, command: impl Display) -> Result<String> {
        Ok(self.run(Script::default().at(address, command))?.concat())
    }

    pub fn json<T: DeserializeOwned + Default>(&mut self, command: impl Display) -> Result<T> {
        parse(&self.ask(command)?)
    }

    pub fn json_at<T: DeserializeOwned + Default>(
        &mut self,
        address: Address,
        command: impl Display,
    ) -> Result<T> {
        parse(&self.ask_at(address, command)?)
    }

    /// Runs text in radare2's full language. Returns its output, and its warnings and errors.
    pub fn interpret(&mut self, commands: &str) -> Result<(String, String)> {
        let path = self.folder.give("commands.r2", format!("{commands}\n").as_bytes())?;
        self.messages();
        // One line, which radare2 has read before a command can take over its input.
        // `cd` goes back home, from where our paths start.
        let output =
            self.exchange(&format!(". {path};cd;e scr.null=false;e scr.html=false;e scr.prompt=false;"))?;
        let messages = self.messages();
        // A comment left open would swallow the next call. Outside one, this line only reads.
        self.exchange("*/\n'")?;
        Ok((output.replace('\0', ""), messages))
    }

    /// What it has written to stderr since this was last called.
    pub fn messages(&self) -> String {
        self.process.take_stderr().trim().lines().unique().join("\n")
    }

    /// Sends `request` and a last command, and returns all that radare2 wrote before that one's answer.
    fn exchange(&mut self, request: &str) -> Result<String> {
        let word = format!("end{:016x}", getrandom::u64().map_err(io::Error::other)?);
        let (request, ending) = (format!("{request}?e {word}\n"), format!("{word}\n\0"));
        let Pipes { stdin, stdout } = &mut *self.pipes;
        let read = async {
            let mut output = Vec::new();
            loop {
                let searched = output.len().saturating_sub(ending.len());
                output.reserve(1 << 16);
                if stdout.read_buf(&mut output).await? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                // A command that went on in the background may have written more.
                if let Some(end) = memmem::find(&output[searched..], ending.as_bytes()) {
                    output.truncate(searched + end);
                    return Ok(output);
                }
                if output.len() > LONGEST_ANSWER {
                    return Err(io::Error::other("its answer passed 512 MB (ask for less)"));
                }
            }
        };
        let talk = async { tokio::try_join!(stdin.write_all(request.as_bytes()), read) };
        let ((), output) = self.process.exchange(self.call, self.timeout, talk)?;
        Ok(text::without_escapes(&String::from_utf8_lossy(&output)).into_owned())
    }
}

/// Where radare2 has nothing to list, it often prints nothing.
pub fn parse<T: DeserializeOwned + Default>(answer: &str) -> Result<T> {
    if answer.trim().is_empty() {
        return Ok(T::default());
    }
    serde_json::from_str(answer)
        .with_context(|| format!("Cannot read radare2's answer {}", text::quote(answer)))
}
