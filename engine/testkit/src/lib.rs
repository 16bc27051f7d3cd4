//! Compiles the programs in `tests/programs`, and asks LLVM's tools what is in them.
//!
//! `tests/programs/build.py` holds the toolchains and the cache. Everything here panics on failure.

pub mod damage;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

/// A source file, and how to compile it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Program {
    options: Vec<&'static str>,
    recipe: Vec<String>,
}

/// A defined symbol as `llvm-nm` lists it: mangled, and without ARM's Thumb bit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub address: u64,
    /// Zero where the format has no sizes.
    pub size: u64,
    /// `T` or `t` for code, `D` or `d` for data, and so on.
    pub class: char,
}

impl Program {
    pub fn new(source: &str, toolchain: &str) -> Self {
        Self { options: Vec::new(), recipe: vec![toolchain.into(), source.into()] }
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.recipe.extend(flags.iter().map(|flag| flag.to_string()));
        self
    }

    /// The same program at the same addresses, without symbols.
    pub fn stripped(mut self) -> Self {
        self.options.push("--strip");
        self
    }

    /// The same program at the same addresses, without unwind tables.
    pub fn without_unwind(mut self) -> Self {
        self.options.push("--no-unwind");
        self
    }

    /// The compiled file, which other tests share.
    pub fn path(&self) -> PathBuf {
        static BUILT: Mutex<BTreeMap<Program, PathBuf>> = Mutex::new(BTreeMap::new());
        let built = || BUILT.lock().expect("nothing panics under this lock");
        if let Some(path) = built().get(self) {
            return path.clone();
        }
        let script = source("build.py");
        let mut command = Command::new("python3");
        let printed = output(command.arg("-S").arg(script).args(&self.options).args(&self.recipe));
        built().entry(self.clone()).or_insert(printed.trim_end().into()).clone()
    }

    pub fn bytes(&self) -> Arc<Vec<u8>> {
        Arc::new(std::fs::read(self.path()).expect("the compiled program is readable"))
    }

    /// What a tool prints, given `arguments` and then the compiled file.
    pub fn inspect(&self, tool: &str, arguments: &[&str]) -> String {
        output(Command::new(tool).args(arguments).arg(self.path()))
    }

    /// The symbols that the program has before it is stripped.
    pub fn symbols(&self) -> Vec<Symbol> {
        let whole = Self { options: Vec::new(), recipe: self.recipe.clone() };
        let listing = whole.inspect("llvm-nm", &["--defined-only", "--print-size"]);
        let symbol = |line: &str| {
            let mut fields = line.splitn(4, ' ');
            let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
            let (address, size) = (number()?, number()?);
            Some(Symbol { address, size, class: fields.next()?.parse().ok()?, name: fields.next()?.into() })
        };
        listing.lines().filter_map(symbol).collect()
    }

    /// The address of a symbol, with or without the underscore that some formats put before it.
    pub fn address_of(&self, name: &str) -> u64 {
        let symbols = self.symbols();
        let named = |name: &str| symbols.iter().find(|symbol| symbol.name == name);
        named(name).or(named(&format!("_{name}"))).unwrap_or_else(|| panic!("no symbol {name}")).address
    }
}

/// The standard output of a command that must succeed.
pub fn output(command: &mut Command) -> String {
    let done = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?} (see scripts/apt-packages.txt): {error}"));
    assert!(done.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8_lossy(&done.stdout).into_owned()
}

/// A file of `tests/programs`. Cargo runs a test in its crate's folder; a path fixed at compile time would go stale
/// when two checkouts share a build cache.
pub fn source(name: &str) -> PathBuf {
    std::path::absolute("../../tests/programs").expect("a working directory").join(name)
}
