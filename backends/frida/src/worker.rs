//! The Python worker, embedded, and how one is started.

use std::time::Duration;

use regate_kit::workers::{Folder, Rpc};
use regate_kit::{Call, Needs, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Frida;

const PACKAGE: &str = "regate_frida";

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../worker/regate_frida/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "__init__.py",
    "__main__.py",
    "devices.py",
    "file.js",
    "hooks.js",
    "local.py",
    "messages.py",
    "protocol.py",
    "script.js",
    "session.py",
    "target.py",
];

pub struct Engine {
    pub rpc: Rpc,
    pub timeout: Duration,
    _folder: Folder,
}

impl Engine {
    pub fn start(frida: &Frida, call: &Call, folder: Folder, needs: Needs) -> Result<Self> {
        folder.give_package(PACKAGE, FILES)?;
        let command = frida.python.command(&frida.confinement, &folder, PACKAGE, needs)?;
        let rpc = Rpc::spawn_advising(call, "Frida", &command, Some("Its session is gone: start again."))?;
        Ok(Self { rpc, timeout: frida.timeout, _folder: folder })
    }

    pub fn ask<R: DeserializeOwned>(&self, call: &Call, method: &str, params: Value) -> Result<R> {
        self.rpc.request(call, method, &params, self.timeout)
    }
}
