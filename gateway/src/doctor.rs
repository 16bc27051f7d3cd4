//! `regate doctor`: starts the backends as `serve` would, on a workspace of its own, and gives each a real job.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::process::ExitCode;

use anyhow::{Context, Result};
use regate_kit::Settings;
use regate_kit::text::did_you_mean;
use regate_process::sandbox;
use regate_setup::trials::{self, Trial};
use serde_json::{Value, json};

use crate::backend::{Backend, State};
use crate::catalogue::{View, names};
use crate::config::{PlaceOptions, Places};
use crate::protocol::{Json, Object};
use crate::routing::{Caller, Client, Gateway};

const SANDBOX: &str = "sandbox";
const SHELL: &str = "shell";
const NO_SANDBOX: &str =
    "Use the container, or Linux 5.19 or later with `landlock` among the `lsm=` boot options.";
/// Each line is something that a sample tries. It reads the state folder, our pid and a port from stdin.
const PROBE: &str = r#"
read -r state; read -r pid; read -r port
touch written && echo "ran"
cat "$state/token" >/dev/null && echo "can read the token"
cat "/proc/$pid/environ" >/dev/null && echo "can read regate's environment"
ls "$state/notebooks" >/dev/null && echo "can open the notebooks"
touch -c "$state/notebooks" && echo "may change metadata"
(exec 3<>"/dev/tcp/127.0.0.1/$port") && echo "has a network"
"#;

#[derive(clap::Args)]
pub struct DoctorOptions {
    /// `sandbox`, or backends [default: all]
    names: Vec<String>,
    #[command(flatten)]
    places: PlaceOptions,
}

enum Verdict {
    Works(String),
    Off,
    Missing { cause: String },
    Broken { cause: String, fix: String },
}

pub fn run(mut options: DoctorOptions) -> Result<ExitCode> {
    let workspace = tempfile::tempdir()?;
    trials::prepare(workspace.path())?;
    options.places.workspace = Some(workspace.path().into());
    let (places, mut file) = options.places.open()?;
    crate::token::load(&places.state)?;
    let shell = file.backends.iter().find(|section| section.name == SHELL);
    let shell_settings = shell.map(|section| section.settings.clone()).unwrap_or_default();

    crate::serve::block_on(async {
        let gateway = Gateway::launch(&places, &mut file)?;
        let all = Vec::from_iter(
            [SANDBOX].into_iter().chain(gateway.backends.iter().map(|backend| backend.name())),
        );
        let mut names = Vec::new();
        for asked in &options.names {
            let name = all.iter().find(|name| name.eq_ignore_ascii_case(asked.trim()));
            let hint = did_you_mean(asked, &all);
            names.push(*name.with_context(|| format!("`{asked}` is not one of {}.{hint}", all.join(", ")))?);
        }
        let mut status = ExitCode::SUCCESS;
        for name in if names.is_empty() { all } else { names } {
            let owner = if name == SANDBOX { SHELL } else { name };
            let backend = gateway.backends.iter().find(|backend| backend.name() == owner);
            let examination = Examination { gateway: &gateway, backend: backend.expect("it was listed") };
            let verdict = match examination.start().await {
                Some(verdict) => verdict,
                None if name == SANDBOX => examination.sandbox(&places, &shell_settings).await?,
                None => examination.engine().await,
            };
            if !report(name, verdict) {
                status = ExitCode::FAILURE;
            }
        }
        gateway.shut_down().await;
        Ok(status)
    })
}

/// Returns whether all is well.
fn report(name: &str, verdict: Verdict) -> bool {
    let (label, text, is_well) = match verdict {
        Verdict::Works(proof) => ("ok", proof, true),
        Verdict::Off => ("off", "disabled in the config".into(), true),
        Verdict::Missing { cause } => ("MISSING", cause, false),
        Verdict::Broken { cause, fix } => ("FAILED", format!("{}\nFix: {fix}", cause.trim()), false),
    };
    println!("{label:8}{name:10}{}", text.replace('\n', &format!("\n{:18}", "")));
    is_well
}

struct Examination<'a> {
    gateway: &'a Gateway,
    backend: &'a Backend,
}

impl Examination<'_> {
    /// None if it is ready.
    async fn start(&self) -> Option<Verdict> {
        if !self.backend.config.enabled {
            return Some(Verdict::Off);
        }
        let why = self.backend.connection().await.err()?;
        let status = self.backend.status();
        let fix = self.backend.fix(&status).unwrap_or_default();
        let cause = status.last_fault.as_ref().map_or(why, |fault| fault.cause.clone());
        Some(if status.state == State::Unavailable {
            Verdict::Missing { cause: format!("{cause} {fix}") }
        } else {
            Verdict::Broken { cause, fix }
        })
    }

    /// The text of the answer, or of the error.
    async fn call(&self, tool: &str, arguments: &Value) -> Result<String, String> {
        let name = names::prefixed(&self.backend.config.prefix, tool);
        let params = Object::default().with("name", name.as_str()).with("arguments", Json::of(arguments));
        let (caller, _) = Caller::new(Client::Anonymous, View::default());
        let result = self.gateway.call_tool(&caller, params).await.map_err(|error| error.message())?;
        let result: Value = result.to_json().decode().unwrap_or_default();
        let text = result["content"][0]["text"].as_str().unwrap_or_default().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    async fn engine(&self) -> Verdict {
        let is_own = |trial: &Trial| self.backend.config.built_in && trial.backend == self.backend.name();
        let Some(trial) = trials::all().into_iter().find(is_own) else {
            return Verdict::Works("starts and answers".into());
        };
        let cause = match self.call(trial.tool, &trial.arguments).await {
            Ok(text) if text.contains(&trial.expected) => return Verdict::Works(trial.proof.into()),
            Ok(text) => format!("{} should have found {}, and answered:\n{text}", trial.tool, trial.expected),
            Err(text) => text,
        };
        Verdict::Broken { cause, fix: trial.fix.into() }
    }

    async fn sandbox(&self, places: &Places, settings: &Settings) -> Result<Verdict> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        fs::create_dir_all(places.state.join("notebooks"))?;
        let (state, port) = (places.state.display(), listener.local_addr()?.port());
        let stdin = format!("{state}\n{}\n{port}\n", std::process::id());
        let probe = json!({"command": format!("exec 2>/dev/null{PROBE}"), "stdin": stdin});
        let text = match self.call("exec", &probe).await {
            Ok(text) => text,
            Err(cause) => return Ok(Verdict::Broken { cause, fix: NO_SANDBOX.into() }),
        };
        let is_leak =
            |line: &&str| line.starts_with("can ") || (line.starts_with("has ") && !settings.network);
        let leaks = Vec::from_iter(text.lines().filter(is_leak));
        Ok(if !leaks.is_empty() {
            let fix =
                "Take `unconfined`, or a grant of the state folder, out of [backends.shell] in the config.";
            Verdict::Broken { cause: format!("A sample {}.", leaks.join(", ")), fix: fix.into() }
        } else if !text.starts_with("ran") {
            let cause = format!("A command could not write in the workspace:\n{text}");
            Verdict::Broken { cause, fix: "Set TMPDIR to a folder that you own.".into() }
        } else {
            let network = if settings.network { "; the config allows a network" } else { " or a network" };
            let reduced = if sandbox::is_reduced() {
                " (reduced, with no Landlock: see docs/security.md)"
            } else if text.contains("may change metadata") {
                " (but it can change your files' modes and times: see docs/security.md)"
            } else {
                ""
            };
            Verdict::Works(format!(
                "a command ran, and could not reach the token, the notebooks{network}{reduced}"
            ))
        })
    }
}
