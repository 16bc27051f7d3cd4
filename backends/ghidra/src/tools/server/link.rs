//! Logins, and the JVMs that talk to servers: one for each server and user, with the network.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs};

use parking_lot::Mutex;
use regate_kit::workers::{Lease, Limits, Pool};
use regate_kit::{Call, Explain, Needs, Result, anyhow, ensure};
use regate_program::BinaryId;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::url::Url;
use crate::Shared;
use crate::jvm::Jvm;
use crate::session::LONG_TIMEOUT;

/// A password is kept only in memory, and reaches its JVM only through a pipe.
#[derive(Clone)]
struct Login {
    user: String,
    password: String,
}

pub struct Servers {
    folder: PathBuf,
    jvms: Pool<(String, String), Jvm>,
    /// The last one that worked, by server.
    logins: Mutex<HashMap<String, Login>>,
}

pub struct Link<'a> {
    pub jvm: Lease<Jvm>,
    servers: &'a Servers,
    url: &'a Url,
    login: Login,
    projects: PathBuf,
}

impl Servers {
    pub fn new(folder: PathBuf, limits: Limits) -> Self {
        Self { folder, jvms: Pool::new(limits), logins: Mutex::default() }
    }

    /// What is not given comes from the last login to this server, or from the environment.
    fn login(&self, url: &Url, user: Option<String>, password: Option<String>) -> Result<Login> {
        let known = self.logins.lock().get(&url.server()).cloned().or_else(|| configured(url));
        let user = user.map(|user| user.trim().to_owned()).or(known.as_ref().map(|login| login.user.clone()));
        let user = user
            .filter(|user| !user.is_empty())
            .context("Give `user`, and `password` if the server asks for one.")?;
        ensure!(
            !user.contains(|c: char| c.is_whitespace() || c.is_control()),
            "A user's name has no spaces."
        );
        let password = password.or(known.filter(|login| login.user == user).map(|login| login.password));
        Ok(Login { user, password: password.unwrap_or_default() })
    }
}

/// Bound to one server, so that no caller can have the password sent to another.
fn configured(url: &Url) -> Option<Login> {
    let server = Url::parse(&env::var("REGATE_GHIDRA_SERVER").ok()?).ok()?;
    let (user, password) = (env::var("REGATE_GHIDRA_USER").ok()?, env::var("REGATE_GHIDRA_PASSWORD"));
    (server.server() == url.server())
        .then(|| Login { user: user.trim().into(), password: password.unwrap_or_default() })
}

impl<'a> Link<'a> {
    pub fn new(
        ghidra: &'a Shared,
        call: &Call,
        url: &'a Url,
        user: Option<String>,
        password: Option<String>,
    ) -> Result<Self> {
        ensure!(
            ghidra.may_reach_servers,
            "Reaching a Ghidra Server needs `servers = true` under [backends.ghidra] in the config."
        );
        let servers = &ghidra.servers;
        let login = servers.login(url, user, password)?;
        let key = (url.server(), login.user.clone());
        let projects = servers.folder.join(digest(&format!("{key:?}")));
        fs::create_dir_all(&projects)?;
        let needs = Needs { write: vec![projects.clone()], network: true, ..Needs::default() };
        let jvm = Jvm::lease(&servers.jvms, call, &key, || {
            ghidra.launcher.start_with(call, needs.clone(), &login.user, 0)
        })?;
        Ok(Self { jvm, servers, url, login, projects })
    }

    pub fn request<T: DeserializeOwned>(&self, call: &Call, action: &str, mut request: Value) -> Result<T> {
        let Self { url, login, .. } = self;
        let project = self.projects.join(digest(url.repository.as_deref().unwrap_or_default()));
        let common = json!({
            "action": action, "host": url.host, "port": url.port, "repository": url.repository, "path": url.path,
            "user": login.user, "password": login.password, "project": project,
        });
        common.as_object().into_iter().flatten().for_each(|(key, value)| request[key] = value.clone());
        let answer = self.jvm.rpc.request(call, "server", &request, LONG_TIMEOUT).map_err(|error| {
            let message = format!("{error:#}");
            anyhow!(if login.password.is_empty() { message } else { message.replace(&login.password, "***") })
        })?;
        self.servers.logins.lock().insert(url.server(), login.clone());
        Ok(answer)
    }
}

fn digest(text: &str) -> String {
    format!("{:.16}", BinaryId::of(text.as_bytes()))
}
