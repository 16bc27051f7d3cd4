//! The devices that the config allows, and the tool that lists them and their processes.

use std::fmt;

use regate_kit::workers::Worker;
use regate_kit::{
    Call, Effect, Filter, Needs, Page, Paging, ProcessTable, Result, Tool, UnixSockets, bail, text,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Frida;
use crate::worker::Engine;

const USB: &str = "usb";
const LOCAL: &str = "local";
const TOKEN_VARIABLE: &str = "FRIDA_TOKEN";
const HOW_TO_ALLOW: &str = "USB and remote devices are turned on under [backends.frida] in the config: devices = [\"usb\", \"HOST:27042\"].";

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Local,
    Usb,
    Remote,
}

#[derive(Serialize)]
pub struct Device {
    pub kind: Kind,
    pub name: String,
    token: Option<String>,
}

impl Device {
    /// What its worker may reach. A local program shares its worker's sandbox, and so gets none of this.
    pub fn needs(&self) -> Needs {
        match self.kind {
            Kind::Local => Needs::default(),
            Kind::Remote => Needs { network: true, ..Needs::default() },
            // adb listens on loopback, and usbmuxd on a Unix socket.
            Kind::Usb => Needs {
                network: true,
                unix_sockets: UnixSockets::Connect,
                write: vec!["/dev/bus/usb".into()],
                ..Needs::default()
            },
        }
    }
}

pub struct Devices {
    usb: bool,
    servers: Vec<String>,
}

impl Devices {
    pub fn new(configured: &[String]) -> Self {
        let names = configured.iter().map(|name| name.trim().to_lowercase()).filter(|name| name != LOCAL);
        let (usb, servers): (Vec<_>, _) = names.partition(|name| name == USB);
        Self { usb: !usb.is_empty(), servers }
    }

    /// Enough for the worker of any of them.
    pub fn needs(&self) -> Needs {
        let widest = if self.usb { Some(USB) } else { self.servers.first().map(String::as_str) };
        self.find(widest).map(|device| device.needs()).unwrap_or_default()
    }

    pub fn find(&self, given: Option<&str>) -> Result<Device> {
        let name = given.map(str::trim).filter(|name| !name.is_empty()).unwrap_or(LOCAL);
        let lower = name.to_lowercase();
        let (kind, name) = match lower.as_str() {
            LOCAL => (Kind::Local, LOCAL),
            server if self.servers.contains(&lower) => (Kind::Remote, server),
            USB if self.usb => (Kind::Usb, USB),
            _ if self.usb => (Kind::Usb, name),
            _ => bail!("The device {} is not allowed. {HOW_TO_ALLOW}", text::quote(name)),
        };
        let token = std::env::var(TOKEN_VARIABLE).ok().filter(|_| kind == Kind::Remote);
        Ok(Device { kind, name: name.into(), token })
    }
}

pub fn tool() -> Tool<Frida> {
    Tool::new(
        "devices",
        "List Frida's devices, or the processes and apps of one `device`.",
        Effect::Reads,
        devices,
    )
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    device: Option<String>,
    #[serde(default)]
    filter: Filter,
    #[serde(flatten)]
    paging: Paging,
}

/// A device, a process or an app.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
struct Row {
    device: Option<String>,
    pid: Option<u32>,
    name: String,
    app: Option<String>,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.device.clone().or(self.pid.map(|pid| pid.to_string()));
        write!(f, "{} {}", text::one_line(first.as_deref().unwrap_or("-")), text::one_line(&self.name))?;
        self.app.iter().try_for_each(|app| write!(f, " ({})", text::one_line(app)))
    }
}

fn devices(frida: &Frida, call: &Call, arguments: Arguments) -> Result<Page<Row>> {
    let ask = |device: &Device, method, params: Value| -> Result<Vec<Row>> {
        Engine::start(frida, call, frida.confinement.worker_folder()?, device.needs())?
            .ask(call, method, params)
    };
    let (mut rows, note) = match arguments.device.map(|name| frida.devices.find(Some(&name))).transpose()? {
        Some(device) if device.kind == Kind::Local && !frida.is_unconfined => {
            (own_processes(frida), Some("the sandbox reaches only the processes of sessions."))
        }
        Some(device) => (ask(&device, "processes", json!(device))?, None),
        None => {
            let Devices { usb, servers } = &frida.devices;
            let row = |device: &str, name: &str| Row {
                device: Some(device.into()),
                name: name.into(),
                ..Row::default()
            };
            let mut rows = vec![row(LOCAL, "this machine")];
            rows.extend(servers.iter().map(|server| row(server, "a Frida server")));
            if *usb {
                rows.extend(ask(&frida.devices.find(Some(USB))?, "devices", Value::Null)?);
            }
            (rows, (!usb && servers.is_empty()).then_some(HOW_TO_ALLOW))
        }
    };
    rows.retain(|row| arguments.filter.matches(&row.name) || arguments.filter.matches(&row.to_string()));
    Ok(Page::of(rows, arguments.paging, call.budget(), |row| row).noting(note.map(String::from)))
}

fn own_processes(frida: &Frida) -> Vec<Row> {
    let (table, mut rows) = (ProcessTable::read(), Vec::new());
    for (id, session) in frida.sessions.all() {
        rows.extend(table.started_by(session.process().pid()).into_iter().filter_map(|pid| {
            let name = std::fs::read(format!("/proc/{pid}/comm")).ok()?;
            let name = format!("{} (session {id})", String::from_utf8_lossy(&name).trim_end());
            Some(Row { pid: Some(pid), name, ..Row::default() })
        }));
    }
    rows
}
