//! `messages`, and the answer that it shares with `start` and `script`.

use std::fmt;
use std::sync::atomic::Ordering;
use std::time::Duration;

use regate_kit::{Call, Effect, Explain, Page, Paging, Result, Tool, ensure, hex_text, text};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Frida;
use crate::messages::Message;
use crate::session::Session;

const DEFAULT_SECONDS: f64 = 3.0;
const MOST_SECONDS: f64 = 3600.0;

pub fn tool() -> Tool<Frida> {
    let description = "Read a session's new messages (or from `offset`) and output. Waits up to `timeout` seconds \
        for the program to end or want input.";
    Tool::new("messages", description, Effect::RunsCode, messages)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    session: String,
    /// Typed in first
    input: Option<String>,
    input_hex: Option<String>,
    #[serde(default)]
    resume: bool,
    timeout: Option<f64>,
    offset: Option<usize>,
    limit: Option<usize>,
}

fn messages(frida: &Frida, call: &Call, arguments: Arguments) -> Result<Report> {
    let Arguments { session, input, input_hex, resume, timeout, offset, limit } = arguments;
    let has_typed = input.is_some() || input_hex.is_some();
    let reading = Reading { resume, has_typed, offset, limit, ..Reading::within(timeout)? };
    let (id, session) = frida.sessions.lease(call, &session)?;
    if let Some(bytes) = hex_text::text_or_hex(input.as_deref(), input_hex.as_deref())? {
        ensure!(
            !session.has_all_input,
            "The program got all its input as `stdin`. Start it without, to type."
        );
        match &session.console {
            Some(console) => console.type_in(bytes),
            None => {
                let sent = session.engine.ask::<IgnoredAny>(call, "input", json!({ "bytes": bytes }));
                sent.context("Only a program that was spawned by its path takes input")?;
            }
        }
    }
    session.report(call, id, reading)
}

pub struct Reading {
    pub seconds: f64,
    pub resume: bool,
    /// The program may not have woken up to its input yet.
    pub has_typed: bool,
    pub offset: Option<usize>,
    pub limit: Option<usize>,
}

impl Reading {
    pub fn within(timeout: Option<f64>) -> Result<Self> {
        let seconds = timeout.unwrap_or(DEFAULT_SECONDS);
        ensure!(
            (0.0..=MOST_SECONDS).contains(&seconds),
            "`timeout` is in seconds, from 0 to {MOST_SECONDS}."
        );
        Ok(Self { seconds, resume: false, has_typed: false, offset: None, limit: None })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum State {
    Paused,
    Running,
    /// For input.
    Waiting,
    /// With all its children.
    Ended,
}

#[derive(Deserialize)]
struct Read {
    items: Vec<Message>,
    offset: usize,
    total: usize,
    state: State,
    ending: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    session: String,
    pid: u32,
    state: State,
    /// How the first process ended.
    ending: Option<String>,
    /// Of a script's last statement.
    value: Option<Value>,
    #[serde(flatten)]
    messages: Page<Message>,
    /// How many messages before this page were pushed out of the buffer.
    dropped: usize,
    output: String,
    #[serde(skip)]
    room: usize,
}

impl Report {
    pub fn with(self, value: Option<Value>, notes: Vec<String>) -> Self {
        Self { value, messages: self.messages.noting(notes), ..self }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.state {
            State::Paused => "paused",
            State::Running => "running",
            State::Waiting => "waiting for input",
            State::Ended => "ended",
        };
        write!(f, "Session {}, pid {}: {state}", self.session, self.pid)?;
        let whose = if self.state == State::Ended { "" } else { "the first process: " };
        self.ending.iter().try_for_each(|ending| write!(f, " ({whose}{})", text::one_line(ending)))?;
        writeln!(f, ".")?;
        if let Some(value) = &self.value {
            let value = value.as_str().map_or_else(|| value.to_string(), String::from);
            writeln!(f, "Value: {}", text::shorten(&value, self.room))?;
        }
        if self.messages.items.is_empty() && self.messages.next_offset.is_none() {
            text::write_notes(f, &self.messages.notes)?;
            writeln!(f, "No new messages; {} in all.", self.messages.total)?;
        } else {
            write!(f, "{}", self.messages)?;
        }
        if self.output.is_empty() { Ok(()) } else { write!(f, "[output]\n{}", self.output) }
    }
}

impl Session {
    pub fn report(&self, call: &Call, id: String, reading: Reading) -> Result<Report> {
        let Reading { seconds, resume, has_typed, offset, limit } = reading;
        let asked = Paging { offset: offset.unwrap_or(self.unread.load(Ordering::Relaxed)), limit };
        let request = json!({
            "offset": asked.offset, "limit": asked.limit(), "seconds": seconds, "resume": resume, "has_typed": has_typed,
        });
        let timeout = self.engine.timeout + Duration::from_secs_f64(seconds);
        let read: Read = self.engine.rpc.request(call, "read", &request, timeout)?;
        self.has_ended.store(read.state == State::Ended, Ordering::Relaxed);

        let output = self.console.as_ref().map(|console| console.take_text(call)).unwrap_or_default();
        // A script's value gets a third of what the output leaves.
        let budget = call.budget_after(output.len());
        let room = if call.wants_json() { 0 } else { budget / 3 };
        let program = self.program()?;
        let items = read.items.into_iter().map(|message| message.complete(program.as_ref(), self.pid));
        let page = Page::from_offset(items, read.total, Paging { offset: read.offset, limit }, budget - room);
        self.unread
            .fetch_max(read.offset.saturating_add(page.items.len()).min(read.total), Ordering::Relaxed);

        let dropped = read.offset.saturating_sub(asked.offset);
        let note = (dropped > 0).then(|| {
            format!(
                "the buffer was full, and dropped {} from #{}.",
                text::count(dropped, "message"),
                asked.offset
            )
        });
        let (state, ending) = (read.state, read.ending);
        Ok(Report {
            session: id,
            pid: self.pid,
            state,
            ending,
            value: None,
            messages: page.noting(note),
            dropped,
            output,
            room,
        })
    }
}
