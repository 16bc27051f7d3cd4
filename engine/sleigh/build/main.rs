//! Builds Ghidra's decompiler, our shim and the processor specifications.

mod hooks;
mod native;
mod specs;
mod upstream;

use std::collections::hash_map::DefaultHasher;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

use native::Toolchain;

fn main() {
    println!("cargo:rerun-if-changed=shim");
    let out = PathBuf::from(variable("OUT_DIR"));
    // Linting links nothing, and should not wait minutes for C++.
    let files = if cfg!(clippy) { "&[]".to_owned() } else { build(&out) };
    fs::write(out.join("files.rs"), files).expect("OUT_DIR is writable");
}

fn build(out: &std::path::Path) -> String {
    let upstream = upstream::locate();
    // What is already in this folder is reused, so that editing the shim compiles only the shim.
    let mut recipe = DefaultHasher::new();
    (&upstream.decompiler, &upstream.processors, include_str!("native.rs"), include_str!("hooks.rs"))
        .hash(&mut recipe);
    let out = out.join(format!("{:x}", recipe.finish()));
    Toolchain::new(&upstream.decompiler, &out, &variable("TARGET")).library();
    let compiler = Toolchain::new(&upstream.decompiler, &out, &variable("HOST")).sleigh_compiler();
    specs::embed(&upstream.processors, &compiler, &out)
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

/// Runs a command to its successful end, and returns what it printed.
fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn in_parallel<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    thread::scope(|scope| {
        for _ in 0..variable("NUM_JOBS").parse().unwrap_or(1) {
            scope.spawn(|| {
                while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                    work(item);
                }
            });
        }
    });
}
