//! The worker's Java, embedded, and its compilation.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use regate_kit::workers::Process;
use regate_kit::{Call, Confinement, Explain, Needs, Result, bail, text};
use regate_program::BinaryId;

use crate::install::Install;

const TIMEOUT: Duration = Duration::from_secs(300);
/// javac's exit code.
const FOUND_ERRORS: i32 = 1;

macro_rules! sources {
    ($($class:ident)*) => {
        &[$((concat!(stringify!($class), ".java"), include_str!(concat!("../worker/regate/", stringify!($class), ".java")))),*]
    };
}

const SOURCES: &[(&str, &str)] = sources!(
    Addresses Analysis Api ApiSource Briefing Bytes Channel Code Convention Decompilation Decompilers Edits
    Emulation Fields Importer Imports Library Listings Log Machine Names Overlay Programs References Refusal
    Request Script Seeds Server Session SharedFile Signatures Spelling Storage TypeListing Types Variables
    Worker
);

/// The worker as a Ghidra module, compiled once for each version of it and of Ghidra.
pub fn compiled(call: &Call, install: &Install, confinement: &Confinement, cache: &Path) -> Result<PathBuf> {
    let sources = String::from_iter(SOURCES.iter().map(|(_, source)| *source));
    let identity = BinaryId::of(format!("{} {sources}", install.version).as_bytes());
    let module = cache.join(format!("{identity:.16}"));
    if module.is_dir() {
        return Ok(module);
    }
    call.progress(0.0, None, "compiling the worker for this Ghidra");
    let home = confinement.scratch()?;
    let folder = home.path();
    SOURCES.iter().try_for_each(|(name, source)| fs::write(folder.join(name), source))?;
    let needs = Needs { read: install.folders(), ..Needs::default() };
    let mut javac = confinement.command(install.jdk.join("bin/javac"), folder, needs);
    javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-J-XX:-UsePerfData"]);
    javac.args(["--release", "21", "-proc:none", "-nowarn", "-encoding", "UTF-8", "-d", "module/bin/main"]);
    javac.arg("-cp").arg(std::env::join_paths(install.jars())?);
    javac.args(SOURCES.iter().map(|(name, _)| name));
    let (mut process, _pipes) = Process::spawn(call, "javac", &javac)?;
    process.next_step = "The next call starts it again.";
    process.exchange(call, TIMEOUT, async {
        process.ended().await;
        Ok(())
    })?;
    match process.exit_code() {
        Some(0) => {}
        Some(FOUND_ERRORS) => bail!(
            "The worker does not compile against Ghidra {}. Use a 12.x release. javac said:\n{}",
            install.version,
            text::shorten(&process.take_stderr(), 2000)
        ),
        _ => return Err(process.obituary()),
    }
    let built = folder.join("module");
    fs::write(built.join("Module.manifest"), "")?;
    // Another gateway on this state folder may have been quicker.
    let moved = fs::rename(built, &module).or_else(|error| if module.is_dir() { Ok(()) } else { Err(error) });
    moved.context("Cannot store the compiled worker")?;
    Ok(module)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::install::entries;

    #[test]
    fn every_source_of_the_worker_is_embedded() {
        let files = entries(Path::new("worker/regate"));
        let names = Vec::from_iter(files.iter().map(|file| file.file_name().unwrap().to_str().unwrap()));
        assert_eq!(names, Vec::from_iter(SOURCES.iter().map(|(name, _)| *name)));
    }
}
