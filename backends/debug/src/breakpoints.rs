//! Breakpoints and watchpoints.

use regate_kit::{Explain, Result};
use regate_program::At;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mi::{number, quote};
use crate::session::Debuggee;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Watch {
    Write,
    Read,
    Access,
}

impl Debuggee {
    /// Where gdb should break for `at`, and what to call that.
    fn location(&mut self, at: &At) -> Result<(String, String)> {
        let own = self.program.resolve(at).ok();
        // An import with no thunk, and a library's function that the file never names, may not be loaded yet.
        let slot = own.and_then(|own| self.program.image().import_at(own)).map(|import| import.name.clone());
        let is_name =
            |name: &String| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if let Some(name) = slot.filter(is_name) {
            return Ok((format!("--function {name}"), name));
        }
        let running = self.locate(at)?;
        // gdb would take it, and then refuse to run the program.
        self.read(running, 1).context("Cannot set a breakpoint")?;
        Ok((format!("*{running:#x}"), self.place(running).to_string()))
    }

    pub fn add_breakpoint(&mut self, at: &At, condition: Option<&str>) -> Result<u64> {
        let (location, title) = self.location(at)?;
        let condition = condition.map(|condition| format!("-c {} ", quote(condition))).unwrap_or_default();
        let id = self.insert(&format!("{condition}{location}"))?;
        self.breakpoints.insert(id, title);
        Ok(id)
    }

    pub fn add_temporary_breakpoint(&mut self, at: &At) -> Result<u64> {
        let (location, _) = self.location(at)?;
        self.insert(&format!("-t {location}"))
    }

    /// One that the caller never sees.
    pub fn insert(&mut self, arguments: &str) -> Result<u64> {
        number(&self.gdb.ask(&format!("-break-insert -f {arguments}"))?["bkpt"]["number"])
            .context("gdb set no breakpoint")
    }

    pub fn add_watchpoint(
        &mut self,
        at: &At,
        watch: Watch,
        size: Option<u64>,
        condition: Option<&str>,
    ) -> Result<u64> {
        let running = self.locate(at)?;
        let variable =
            self.to_file(running).map(|own| regate_program::references::extent(&self.program, own));
        let size = size.or(variable.filter(|size| (2..=8).contains(size))).unwrap_or(4);
        let pointer = match size {
            1 => "unsigned char *".into(),
            2 => "unsigned short *".into(),
            4 => "unsigned int *".into(),
            8 => "unsigned long long *".into(),
            _ => format!("unsigned char (*)[{size}]"),
        };
        let option = match watch {
            Watch::Write => "",
            Watch::Read => "-r ",
            Watch::Access => "-a ",
        };
        let answer =
            self.gdb.ask(&format!("-break-watch {option}{}", quote(&format!("*({pointer}){running:#x}"))))?;
        let id = answer
            .as_object()
            .and_then(|fields| number(&fields.values().next()?["number"]))
            .context("gdb set no watchpoint")?;
        if let Some(condition) = condition {
            let set = self.gdb.ask(&format!("-break-condition {id} {}", quote(condition)));
            set.inspect_err(|_| _ = self.remove(id))?;
        }
        let title = format!("{}, {size} bytes", self.place(running));
        self.breakpoints.insert(id, title);
        Ok(id)
    }

    pub fn remove(&mut self, id: u64) -> Result<()> {
        self.breakpoints.remove(&id);
        self.gdb.ask(&format!("-break-delete {id}")).map(drop)
    }
}
