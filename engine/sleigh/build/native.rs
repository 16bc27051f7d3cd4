//! Compiles the C++.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::{hooks, in_parallel, run};

// Each string is one translation unit: Ghidra's headers take longer to compile than most of its
// files. Generated parsers share their names, so they stand alone. The slowest come first.
const DECOMPILER: &[&str] = &[
    "ruleaction subflow double constseq condexe transform prefersplit multiprecision",
    "coreaction action blockaction block heritage merge cover dynamic crc32 unionresolve variable varmap",
    "funcdata funcdata_block funcdata_op funcdata_varnode flow jumptable rangeutil emulateutil emulate \
     memstate op varnode override opbehavior",
    "architecture capability options database fspec modelrules userop pcodeinject inject_sleigh cpool \
     comment stringmanage loadimage",
    "type typeop cast printc printlanguage prettyprint",
    "pcodeparse",
];
const SLEIGH: &[&str] = &[
    "sleigh sleighbase slghsymbol slghpatexpress slghpattern semantics context slaformat compression \
     pcodecompile",
    "marshal space float address pcoderaw translate opcodes globalcontext",
    "xml",
];
const SLEIGH_COMPILER: &[&str] = &["slgh_compile filemanage", "slghparse", "slghscan"];
const ZLIB: &[&str] = &["adler32", "deflate", "inffast", "inflate", "inftrees", "trees", "zutil"];

pub struct Toolchain<'a> {
    source: &'a Path,
    out: PathBuf,
    build: cc::Build,
}

impl<'a> Toolchain<'a> {
    pub fn new(source: &'a Path, out: &Path, platform: &str) -> Self {
        let out = out.join(platform);
        fs::create_dir_all(&out).expect("OUT_DIR is writable");
        let mut build = cc::Build::new();
        // Optimised in every profile: unoptimised, the decompiler is too slow even to test.
        build.cpp(true).std("c++14").opt_level(2).debug(false).warnings(false).target(platform);
        build.define("LOCAL_ZLIB", None).define("NO_GZIP", None).include(source.join("cpp"));
        build.flag("-fvisibility=hidden").flag("-fvisibility-inlines-hidden");
        Self { source, out, build }
    }

    /// Builds the library and tells cargo to link it.
    pub fn library(&self) {
        let mut objects = self.compile(&[self.units(DECOMPILER, "cc"), self.shared_units()].concat());
        let mut shim = self.compiler();
        let object = self.out.join("shim.o");
        run(shim.args(["-c", "shim/shim.cc", "-o"]).arg(&object));
        objects.push(object);
        self.build.clone().objects(objects).compile("ghidra");
    }

    /// Builds the program that compiles processor specifications.
    pub fn sleigh_compiler(&self) -> PathBuf {
        let objects = self.compile(&[self.units(SLEIGH_COMPILER, "cc"), self.shared_units()].concat());
        let program = self.out.join("sleigh").with_extension(env::consts::EXE_EXTENSION);
        if !program.exists() {
            run(self.compiler().args(objects).arg("-o").arg(&program));
        }
        program
    }

    fn shared_units(&self) -> Vec<String> {
        [self.units(SLEIGH, "cc"), self.units(ZLIB, "c")].concat()
    }

    /// Writes translation units and returns their names.
    fn units(&self, groups: &[&str], suffix: &str) -> Vec<String> {
        let folder = self.source.join(if suffix == "c" { "zlib" } else { "cpp" });
        let write = |group: &&str| {
            let files: Vec<_> = group.split_whitespace().collect();
            let source = |file| hooks::apply(&folder, &format!("{file}.{suffix}"), &self.out);
            let include = |file| format!("#include \"{}\"\n", source(file).display());
            let name = format!("unit_{}.cc", files[0]);
            fs::write(self.out.join(&name), files.iter().map(include).collect::<String>()).expect("OUT_DIR");
            name
        };
        groups.iter().map(write).collect()
    }

    fn compile(&self, units: &[String]) -> Vec<PathBuf> {
        let object = |unit: &String| self.out.join(unit).with_extension("o");
        // Relative names keep the command the same in every checkout, for compiler caches.
        in_parallel(units, |unit| {
            if !object(unit).exists() {
                run(self.compiler().current_dir(&self.out).args(["-c", unit]));
            }
        });
        units.iter().map(object).collect()
    }

    fn compiler(&self) -> Command {
        self.build.get_compiler().to_command()
    }
}
