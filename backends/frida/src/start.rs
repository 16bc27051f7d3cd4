//! `start`: spawns a program or attaches to one, hooks it, and lets it run.

use std::collections::BTreeMap;
use std::path::Path;

use regate_image::Format;
use regate_kit::workers::{Folder, Session as _};
use regate_kit::{
    Access, Call, Console, Effect, Explain, Many, Needs, Result, Tool, bail, ensure, hex_text, text,
};
use regate_program::{At, Program};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Frida;
use crate::devices::{Device, Kind};
use crate::hook::Manner;
use crate::report::{Reading, Report};
use crate::session::Session;
use crate::worker::Engine;

const PAGE_SIZE: u64 = 0x1000;

pub fn tool() -> Tool<Frida> {
    let description = "Run a Linux `binary` (patched, confined) under Frida, with `hook` and `script` in place first. \
        Gives a session and its messages. On a `device`, `spawn` an app or `attach`; `binary` then lends its names.";
    Tool::new("start", description, Effect::RunsCode, start)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    /// All its input, then end of file
    stdin: Option<String>,
    stdin_hex: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    device: Option<String>,
    spawn: Option<String>,
    attach: Option<Running>,
    #[serde(default)]
    hook: Many<At>,
    script: Option<String>,
    /// Until `messages` has `resume`
    #[serde(default)]
    paused: bool,
    timeout: Option<f64>,
}

/// A pid or name
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Running {
    Pid(u32),
    Name(String),
}

impl Running {
    fn to_json(&self) -> Value {
        match self {
            Self::Pid(pid) => json!(pid),
            Self::Name(name) => name.trim().parse::<u32>().map_or(json!(name.trim()), Value::from),
        }
    }
}

fn start(frida: &Frida, call: &Call, arguments: Arguments) -> Result<Report> {
    frida.confinement.allow_running_code()?;
    let reading = Reading { resume: !arguments.paused, ..Reading::within(arguments.timeout)? };
    let device = frida.devices.find(arguments.device.as_deref())?;
    let (mut notes, mut value) = (Vec::new(), None);
    let (id, session) = frida.sessions.open(call, |_| {
        let session = arguments.open(frida, call, device)?;
        let mut prepare = || -> Result<()> {
            notes = session.hook(call, &arguments.hook, &[], &Manner::default())?.notes;
            if let Some(source) = &arguments.script {
                value = session.run_script(call, crate::script::DEFAULT_NAME, Some(source))?;
            }
            Ok(())
        };
        prepare().inspect_err(|_| _ = session.close(call))?;
        Ok(session)
    })?;
    Ok(session.report(call, id, reading)?.with(value, notes))
}

impl Arguments {
    fn open(&self, frida: &Frida, call: &Call, device: Device) -> Result<Session> {
        self.check_words()?;
        let program = self.binary.as_deref().map(|binary| frida.library.program(binary)).transpose()?;
        let input = hex_text::text_or_hex(self.stdin.as_deref(), self.stdin_hex.as_deref())?;
        let (folder, mut needs) = (frida.confinement.worker_folder()?, device.needs());
        let is_local = device.kind == Kind::Local;
        let (target, spawn, console) = match (&program, &self.spawn, &self.attach) {
            (_, Some(_), Some(_)) => bail!("Give `spawn` or `attach`, not both."),
            (Some(program), None, None) if is_local => {
                let console = Console::open(call)?;
                needs = Needs { workspace: Access::Write, write: vec![console.path().into()], ..needs };
                let spawn = self.local_spawn(frida, program, &folder, &console, input.as_deref())?;
                (program.path().to_string(), spawn, Some(console))
            }
            (_, Some(app), None) if !is_local => {
                let is_path = app.contains(['/', '\\']);
                let argv = is_path.then(|| Vec::from_iter([app].into_iter().chain(&self.args)));
                ensure!(is_path || self.args.is_empty(), "An app takes no `args`.");
                let spawn =
                    json!({ "program": app, "argv": argv, "env": self.env, "cwd": null, "streams": null });
                (app.clone(), spawn, None)
            }
            (_, None, Some(running)) => {
                ensure!(
                    !is_local || frida.is_unconfined,
                    "The sandbox keeps Frida out of this machine's other processes. Give `binary` to start the \
                     program here (its children are followed), or set `unconfined = true` under [backends.frida]."
                );
                ensure!(
                    self.args.is_empty() && self.env.is_empty(),
                    "A running process takes no `args` or `env`."
                );
                (running.to_json().to_string(), Value::Null, None)
            }
            _ if is_local => {
                bail!("Give `binary`, a program in the workspace. `spawn` is for another `device`.")
            }
            _ => bail!("On a device, give `spawn` (an app's identifier, or a path there) or `attach`."),
        };
        ensure!(
            input.is_none() || console.is_some(),
            "`stdin` is for a program started on this machine. frida__messages sends `input` to others."
        );

        let engine = Engine::start(frida, call, folder, needs)?;
        let attach = self.attach.as_ref().map(Running::to_json);
        let request =
            json!({ "device": device, "spawn": spawn, "attach": attach, "file": program.as_ref().map(file) });
        let pid = engine.ask(call, "start", request).with_context(|| {
            let output = console.as_ref().map(|console| console.take_text(call)).unwrap_or_default();
            format!(
                "Frida could not get into {} (debug__launch runs more programs). {output}",
                text::one_line(&target)
            )
            .trim_end_matches(['.', ' ', '\n'])
            .to_owned()
        })?;
        Ok(Session {
            engine,
            device: device.name,
            target,
            pid,
            console,
            has_all_input: input.is_some(),
            program: program.into(),
            unread: 0.into(),
            has_ended: false.into(),
        })
    }

    fn check_words(&self) -> Result<()> {
        let mut words = self.args.iter().chain(self.env.keys()).chain(self.env.values());
        ensure!(words.all(|word| !word.contains('\0')), "An argument or variable cannot hold a NUL byte.");
        match self.env.keys().find(|name| name.is_empty() || name.contains('=')) {
            Some(name) => bail!("{} is not a variable's name.", text::quote(name)),
            None => Ok(()),
        }
    }

    fn local_spawn(
        &self,
        frida: &Frida,
        program: &Program,
        folder: &Folder,
        console: &Console,
        input: Option<&[u8]>,
    ) -> Result<Value> {
        const INSTEAD: &str = "debug__launch and debug__trace can run it.";
        let (runner, image) = (program.runner(&frida.confinement, &folder.inputs(), None)?, program.image());
        ensure!(
            runner.emulator.is_empty(),
            "Frida cannot work under qemu-user, which this {} program needs. {INSTEAD}",
            image.target.arch
        );
        ensure!(
            image.target.pointer_size() == size_of::<usize>(),
            "For a 32-bit program Frida needs a Unix socket, which the sandbox gives no sample. {INSTEAD}"
        );
        ensure!(
            image.facts().details.iter().any(|(name, _)| *name == "interpreter"),
            "Frida needs the dynamic loader, and this file is static or a library. {INSTEAD}"
        );
        let input = match input {
            Some(bytes) => folder.home().join(folder.give("stdin", bytes)?),
            None => console.path().into(),
        };
        let name = Path::new(".").join(runner.program.file_name().unwrap_or_default());
        let argv = Vec::from_iter([name.to_string_lossy().into_owned()].into_iter().chain(self.args.clone()));
        let [program, cwd, input, output] =
            [&*runner.program, &*runner.folder, &*input, console.path()].map(Path::to_string_lossy);
        let streams = json!({ "input": input, "output": output });
        Ok(json!({ "program": program, "argv": argv, "env": self.env, "cwd": cwd, "streams": streams }))
    }
}

/// How a process knows the file: a module of its name, whose first page is at `base` in the file's addresses.
fn file(program: &Program) -> Value {
    let image = program.image();
    let base = if image.format == Format::Elf { image.base.0 / PAGE_SIZE * PAGE_SIZE } else { image.base.0 };
    let name = program.path().relative().file_name().unwrap_or_default().to_string_lossy();
    json!({ "name": name, "base": format!("{base:#x}") })
}
