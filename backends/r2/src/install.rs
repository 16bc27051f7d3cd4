//! Finds radare2, and the files that the sandbox must let it read.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use itertools::Itertools;
use regate_kit::{NotInstalled, Result, user_folders};

/// Earlier ones name their JSON fields differently.
const OLDEST_MAJOR: u32 = 6;
const NAMES: [&str; 2] = ["radare2", "r2"];
/// Radare2's programs that people call from its shell.
const TOOLS: [&str; 10] =
    ["radare2", "r2", "rabin2", "radiff2", "rafind2", "ragg2", "rahash2", "rasign2", "rasm2", "rax2"];
/// What an installation in an unusual place may depend on.
const INHERITED: [&str; 4] = ["R2_PREFIX", "R2_USER_PLUGINS", "LD_LIBRARY_PATH", "SLEIGHHOME"];

pub struct Installation {
    pub program: PathBuf,
    pub version: String,
    pub environment: Vec<(&'static str, OsString)>,
    pub files: Vec<PathBuf>,
}

impl Installation {
    /// The first recent one on `PATH`, or else ours.
    pub fn find() -> Result<Self> {
        let home = std::env::home_dir().unwrap_or_default();
        let ours = user_folders::cache().map(|cache| cache.join("regate/radare2/bin"));
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
        let programs = folders.chain(ours).cartesian_product(NAMES);
        let mut problem = "radare2 is not installed".to_owned();
        for program in programs.map(|(folder, name)| folder.join(name)).filter(|path| path.is_file()) {
            let told = variables(&program);
            match told.get("R2_VERSION") {
                Some(version) if major(version) >= OLDEST_MAJOR => {
                    return Ok(Self::new(program, version.clone(), &told, &home));
                }
                Some(version) => problem = format!("{} is version {version}", program.display()),
                None => problem = format!("{} does not run", program.display()),
            }
        }
        let fix = "on PATH (https://github.com/radareorg/radare2/releases), or run scripts/install-radare2";
        Err(NotInstalled(format!("{problem}. Put radare2 {OLDEST_MAJOR}.0 or later {fix}.")).into())
    }

    fn new(program: PathBuf, version: String, told: &HashMap<String, String>, home: &Path) -> Self {
        let told = |name: &str| told.get(name).map(PathBuf::from);
        let mut environment =
            Vec::from_iter(INHERITED.iter().filter_map(|name| Some((*name, env::var_os(name)?))));
        let mut files = vec![program.clone()];
        files.extend(["R2_LIBDIR", "R2_LIBR_PLUGINS", "R2_USER_PLUGINS"].into_iter().filter_map(told));
        files.extend(env::var_os("SLEIGHHOME").map(PathBuf::from));
        // A worker has a home of its own, and would miss the plugins that r2pm installed.
        if let Some(data) = user_folders::data() {
            files.push(data.join("radare2/plugins"));
            environment.push(("XDG_DATA_HOME", data.into()));
        }
        let beside = program.ancestors().nth(2).map(Path::to_owned);
        for prefix in told("R2_PREFIX").into_iter().chain(beside) {
            files.extend(files_of_prefix(&prefix));
        }
        let resolved = files.iter().filter_map(|path| path.canonicalize().ok());
        let home = home.canonicalize().unwrap_or_default();
        let files = resolved.filter(|path| !home.starts_with(path)).unique().collect();
        Self { program, version, environment, files }
    }
}

/// A prefix such as `~/.local` holds much else, so only radare2's part of it counts.
fn files_of_prefix(prefix: &Path) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(TOOLS.map(|tool| prefix.join("bin").join(tool)));
    files.push(prefix.join("share/radare2"));
    for libraries in ["lib", "lib64"].map(|name| prefix.join(name)) {
        let entries = fs::read_dir(libraries).into_iter().flatten().flatten();
        let is_ours = |name: &str| name == "radare2" || name.contains(".so") || name.contains("-linux-");
        let ours = entries.filter(|entry| is_ours(&entry.file_name().to_string_lossy()));
        // The system's folders are granted anyway.
        files.extend(ours.map(|entry| entry.path()).filter(|_| !prefix.starts_with("/usr") && prefix != "/"));
    }
    // radare2's own installers link every file into the checkout that it was built in.
    let real = prefix.join("bin/radare2").canonicalize().unwrap_or_default();
    if let Some(checkout) = real.ancestors().nth(3).filter(|_| real.ends_with("binr/radare2/radare2")) {
        files.extend(["binr", "libr", "shlr", "subprojects", "doc"].map(|part| checkout.join(part)));
    }
    files
}

/// What `r2 -H` prints. It opens no file, so it needs no sandbox.
fn variables(program: &Path) -> HashMap<String, String> {
    let output = Command::new(program).arg("-H").stdin(Stdio::null()).output().map(|output| output.stdout);
    let text = String::from_utf8_lossy(&output.unwrap_or_default()).into_owned();
    text.lines()
        .filter_map(|line| line.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

fn major(version: &str) -> u32 {
    version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
}
