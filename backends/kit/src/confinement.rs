//! Confines a backend, and more tightly still the programs that it starts.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use regate_process::sandbox::{self, Sandbox};
use regate_process::{Command, Policy, UnixSockets};

use crate::Context;

/// What any program needs in order to run.
const SYSTEM: &[&str] = &[
    "/bin",
    "/etc",
    "/gnu/store",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/opt",
    "/proc",
    "/sbin",
    "/snap",
    "/sys",
    "/usr",
    "/var/lib/dpkg",
];
/// Often links to a file under `/run`.
const RESOLVER: &str = "/etc/resolv.conf";
const DEVICES: &[&str] = &["/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];
/// What the system's folders would give away when regate runs as root.
const SYSTEM_SECRETS: &[&str] =
    &["/etc/gshadow", "/etc/gshadow-", "/etc/shadow", "/etc/shadow-", "/etc/ssh", "/etc/ssl/private"];
/// All that a confined program inherits: other variables may hold the user's secrets.
const INHERITED: &[&str] = &["LANG", "LC_ALL", "TZ"];
/// The gateway names its config file here, because the file may hold other servers' tokens.
const CONFIG_VARIABLE: &str = "REGATE_CONFIG";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    #[default]
    None,
    Read,
    Write,
}

/// What a process needs beyond the system's folders and what the user's config grants.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub workspace: Access,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: bool,
    pub unix_sockets: UnixSockets,
}

/// Proof that this backend is confined as far as the system allows.
#[derive(Clone)]
pub struct Confinement {
    name: &'static str,
    context: Context,
    folder: PathBuf,
}

impl Context {
    /// Confines this process to `needs` and its own folder of the state. Call it before any thread
    /// starts. Programs started later can have no more than this, so `needs` must cover theirs.
    pub fn confine(&self, name: &'static str, mut needs: Needs) -> Result<Confinement> {
        let confinement = Confinement { name, context: self.clone(), folder: self.state_folder(name)? };
        needs.write.push(confinement.folder.clone());
        needs.read.push(Command::own_executable()?);
        if let Some(policy) = confinement.policy(&needs) {
            Sandbox::prepare(&policy).and_then(|sandbox| sandbox.enter_as_backend()).with_context(|| {
                format!(
                    "cannot enter the sandbox; `unconfined = true` under [backends.{name}] runs without it"
                )
            })?;
        }
        Ok(confinement)
    }
}

impl Confinement {
    /// This backend's own folder of the state.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Every tool that runs a sample or the agent's code asks this first.
    pub fn allow_running_code(&self) -> Result<()> {
        match sandbox::unavailable() {
            Some(reason) if !self.context.settings.unconfined => bail!(
                "This tool runs code, and is off because {reason}. Run regate on a Linux with Landlock or, on a \
                 machine that you can afford to lose, set `unconfined = true` under [backends.{}] in the config.",
                self.name
            ),
            _ => Ok(()),
        }
    }

    /// A confined command with a clean environment. `home`, which must exist, is its home, temporary
    /// and working folder, and is writable.
    pub fn command(&self, program: impl AsRef<OsStr>, home: &Path, mut needs: Needs) -> Command {
        needs.write.push(home.into());
        let policy = self.policy(&needs);
        let mut command = Command::new(program);
        command.env_clear().current_dir(home);
        command.envs([("LANG", "C.UTF-8"), ("TERM", "dumb"), ("NO_COLOR", "1")]);
        command.envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.envs([("HOME", home), ("TMPDIR", home)]);
        command.env("PATH", env::join_paths(search_path(policy.as_ref())).unwrap_or_default());
        if let Some(policy) = policy {
            command.confine(policy);
        }
        command
    }

    /// Where a command with no special needs would find `program`.
    pub fn find_program(&self, program: &str) -> Option<PathBuf> {
        let folders = search_path(self.policy(&Needs::default()).as_ref());
        folders.into_iter().map(|folder| folder.join(program)).find(|path| path.is_file())
    }

    fn policy(&self, needs: &Needs) -> Option<Policy> {
        let Context { workspace, state, settings } = &self.context;
        if settings.unconfined || sandbox::unavailable().is_some() {
            return None;
        }
        // In the reduced sandbox a sample can tamper with any engine, so none gets a network unasked.
        let network = settings.network || (needs.network && !sandbox::is_reduced());
        let workspace_if = |access| (needs.workspace == access).then(|| workspace.clone());
        let read = (SYSTEM.iter().chain(network.then_some(&RESOLVER)).map(PathBuf::from))
            .chain(settings.read.iter().chain(&needs.read).cloned())
            .chain(workspace_if(Access::Read));
        let write = (DEVICES.iter().map(PathBuf::from))
            .chain(settings.write.iter().chain(&needs.write).cloned())
            .chain(workspace_if(Access::Write));
        let hidden = (SYSTEM_SECRETS.iter().map(PathBuf::from))
            .chain([state.clone(), state.join("token")])
            .chain(env::var_os(CONFIG_VARIABLE).map(PathBuf::from))
            .chain(env::home_dir().filter(|home| !SYSTEM.iter().any(|system| home == Path::new(system))));
        Some(Policy {
            read: canonical(read),
            write: canonical(write),
            hidden: canonical(hidden),
            network,
            unix_sockets: needs.unix_sockets,
        })
    }
}

fn canonical(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    // After an upgrade our own executable has no path any more, and is still there.
    paths.filter_map(|path| path.canonicalize().ok().or_else(|| path.exists().then_some(path))).collect()
}

/// `PATH` less what the policy forbids, which would otherwise shadow programs that can run.
fn search_path(policy: Option<&Policy>) -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    let readable = |folder: &PathBuf| {
        folder.canonicalize().is_ok_and(|folder| policy.is_none_or(|policy| policy.can_read(&folder)))
    };
    env::split_paths(&path).filter(|folder| folder.is_absolute() && readable(folder)).collect()
}
