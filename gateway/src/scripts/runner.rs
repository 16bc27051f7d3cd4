//! Hands a script to its process, and serves its requests. `regate_script` describes the messages.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use regate_process::Streams;
use regate_script::{MAX_OPEN_REQUESTS, Start};
use rustix::process::Signal;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

use super::processes::Processes;
use crate::config::ScriptLimits;
use crate::protocol::{Json, Object, meta, result, with_meta};
use crate::routing::{Caller, Gateway};

/// Scripts within scripts.
const MAX_DEPTH: usize = 3;
/// At each depth. Further ones wait, and never for one that is waiting for them.
const MAX_RUNNING: usize = 16;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

pub struct Runner {
    slots: [Semaphore; MAX_DEPTH],
    processes: Processes,
}

pub struct Script {
    pub code: String,
    pub args: Json,
    /// Seconds, if fewer than the config allows.
    pub timeout: Option<f64>,
    pub check_only: bool,
}

pub struct Run {
    /// Kept if it fails, too.
    pub printed: String,
    /// None if it returned nothing.
    pub returned: Result<Option<Json>>,
}

impl Default for Runner {
    fn default() -> Self {
        Self { slots: std::array::from_fn(|_| Semaphore::new(MAX_RUNNING)), processes: Processes::default() }
    }
}

impl Gateway {
    /// Dropping the future kills the script and cancels its calls.
    pub async fn run_script(&self, caller: &Caller, script: Script, progress_token: Option<Json>) -> Run {
        let allowed = f64::from(self.limits.scripts.timeout_seconds.get());
        let seconds =
            script.timeout.filter(|seconds| *seconds > 0.0).map_or(allowed, |asked| asked.min(allowed));
        let mut host =
            Host { gateway: self, caller, progress_token, printed: String::new(), calls: 0, reported: None };
        let ended = timeout(Duration::from_secs_f64(seconds), host.run(script)).await;
        let returned = ended.unwrap_or_else(|_| {
            Err(anyhow!(
                "The script was stopped at its time limit of {seconds} s, after starting {} calls. Do less in one \
                 script, or raise `timeout_seconds` under [scripts] in the config.",
                host.calls
            ))
        });
        Run { printed: host.printed, returned }
    }
}

struct Host<'a> {
    gateway: &'a Gateway,
    caller: &'a Caller,
    progress_token: Option<Json>,
    printed: String,
    calls: u64,
    reported: Option<Instant>,
}

impl Host<'_> {
    async fn run(&mut self, script: Script) -> Result<Option<Json>> {
        let (gateway, inner) = (self.gateway, self.caller.for_script());
        let limits = gateway.limits.scripts;
        let slots = gateway.scripts.slots.get(self.caller.depth);
        let slots = slots.with_context(|| format!("Scripts and skills nest at most {MAX_DEPTH} deep."))?;
        let _slot = slots.acquire().await?;
        let catalogue = gateway.fresh_catalogue().await;
        let start = Start {
            code: script.code,
            args: script.args.to_string(),
            tools: catalogue.tools_in(&inner.view).into_iter().map(|(name, _)| name.to_owned()).collect(),
            check_only: script.check_only,
            max_output: limits.max_output.get() as usize,
            memory_bytes: (limits.memory_mb.get() as usize) << 20,
            cpu_seconds: limits.cpu_seconds.get().into(),
        };
        let (child, Streams { stdin, stdout, .. }) =
            gateway.scripts.processes.take().await.context("The script's process cannot be started")?;
        let stdin = Mutex::new(stdin);
        write_line(&stdin, Json::of(&start)).await;
        let by_line =
            AnyDelimiterCodec::new_with_max_length(vec![b'\n'], Vec::new(), gateway.limits.max_body);
        let (mut lines, mut open) = (FramedRead::new(stdout, by_line), FuturesUnordered::new());
        loop {
            let line = tokio::select! {
                // First, so that a request that has been answered no longer counts as open.
                biased;
                Some(()) = open.next() => continue,
                line = lines.next() => line,
            };
            let message = match line {
                Some(Ok(line)) => Object::split(&line).0,
                Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => bail!(
                    "The script returned or sent more than {} MB at once (`max_body_mb`). Return only what you need.",
                    gateway.limits.max_body >> 20
                ),
                _ => bail!(death(timeout(EXIT_PATIENCE, child.wait()).await.ok(), limits)),
            };
            let text = message.str("text").unwrap_or_default().into_owned();
            match message.str("kind").unwrap_or_default().into_owned().as_str() {
                "call" | "sleep" => {
                    ensure!(open.len() < MAX_OPEN_REQUESTS, "The script has too many calls in flight.");
                    self.report(&message).await;
                    open.push(answer(gateway, &inner, message, &stdin));
                }
                // Four bytes hold any character.
                "print" if self.printed.len() > 4 * start.max_output => {}
                "print" => self.printed.push_str(&text),
                "done" => return Ok(message.get("value").cloned()),
                "failed" => bail!(text),
                "out_of_memory" => bail!(out_of_memory(limits)),
                _ => {
                    bail!("The script broke its link to the gateway. Leave the built-in objects as they are.")
                }
            }
        }
    }

    async fn report(&mut self, request: &Object) {
        let Some(name) = request.str("name") else { return };
        self.calls += 1;
        if self.reported.is_none_or(|when| when.elapsed() >= PROGRESS_INTERVAL) {
            self.reported = Some(Instant::now());
            let progress =
                Object::default().with("progress", self.calls).with("message", &*format!("{name:.100}"));
            self.caller.relay("notifications/progress", progress, self.progress_token.as_ref()).await;
        }
    }
}

async fn write_line(stdin: &Mutex<pipe::Sender>, line: Json) {
    // If the process has died, its output ends too, and that is where it is reported.
    let _ = stdin.lock().await.write_all(&[line.bytes(), b"\n"].concat()).await;
}

async fn answer(gateway: &Gateway, caller: &Caller, request: Object, stdin: &Mutex<pipe::Sender>) {
    let field = |key: &str| request.get(key).cloned().unwrap_or(Json::literal("null"));
    let reply = Object::default().with("id", field("id"));
    if let Some(milliseconds) = field("milliseconds").decode::<u32>() {
        sleep(Duration::from_millis(milliseconds.into())).await;
        return write_line(stdin, reply.into()).await;
    }
    let as_text = field("as_text").decode() == Some(true);
    let params = Object::default().with("name", field("name")).with("arguments", field("arguments"));
    let params = if as_text { params } else { with_meta(params, meta::FORMAT, "json") };
    let outcome = if field("arguments").is_object() {
        result::succeeded(gateway.call_tool(caller, params).await)
    } else {
        Err("A tool takes one object of arguments.".into())
    };
    let reply = match outcome {
        Ok(done) if as_text => reply.with("value", result::text_of(&done).as_str()),
        Ok(done) => reply.with("value", result::value_of(&done)),
        Err(why) => reply.with("error", why.as_str()),
    };
    write_line(stdin, reply.into()).await;
}

fn out_of_memory(limits: ScriptLimits) -> String {
    format!(
        "The script was stopped at its memory limit of {} MB. Keep less of each result, or raise `memory_mb` under \
         [scripts] in the config.",
        limits.memory_mb
    )
}

fn death(status: Option<ExitStatus>, limits: ScriptLimits) -> String {
    match status {
        Some(status) if status.signal() == Some(Signal::XCPU.as_raw()) => format!(
            "The script was stopped at its limit of {} s of computing. Look for an endless loop, or raise \
             `cpu_seconds` under [scripts] in the config.",
            limits.cpu_seconds
        ),
        Some(status) => format!("The script's process died ({status}). It may have run out of memory."),
        None => "The script's process stopped answering.".into(),
    }
}
