//! Links the executable so that it starts quickly and stays small: every gateway, backend, keeper and
//! `regate call` pays for what the loader does.

use std::env::var;
use std::path::Path;
use std::process::Command;

/// The first glibc that can load packed relocations.
const GLIBC: (u32, u32) = (2, 36);

fn output_of(program: &str, argument: &str) -> Option<String> {
    Some(String::from_utf8(Command::new(program).arg(argument).output().ok()?.stdout).ok()?.trim().into())
}

fn glibc_version() -> Option<(u32, u32)> {
    let output = output_of("getconf", "GNU_LIBC_VERSION")?;
    let mut numbers = output.strip_prefix("glibc ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let Some(glibc) = glibc_version().filter(|_| var("HOST") == var("TARGET")) else { return };
    // Unpacked, they are megabytes.
    if glibc >= GLIBC {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    // Only the decompiler needs it, but as a shared library it is loaded and bound at every start.
    if output_of("cc", "-print-file-name=libstdc++.a").is_some_and(|path| Path::new(&path).is_absolute()) {
        println!("cargo::rustc-link-lib=static:-bundle=stdc++");
    }
}
