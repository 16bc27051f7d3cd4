//! The prototypes of common library functions.
//!
//! Each `.h` file here is declarations that end in `;`. They are parsed one at a time, when a program first
//! calls one. In win32.h, a name that ends in `$` has an `A` and a `W` form, and `TSTR` is its kind of string.

use parking_lot::Mutex;
use regate_ctypes::Types;
use regate_image::{Abi, Target};
use rustc_hash::FxHashMap;

use crate::types::{Class, Prototype, Type};

const PREFIXES: &[&str] = &["", "__isoc99_", "__isoc23_", "__mingw_", "_o_", "_", "__"];
/// Their form for large files, which ends in `64`, has the same prototype.
const LARGE_FILE_FORMS: &str = "open openat creat fopen freopen tmpfile stat lstat fstat fstatat __xstat __lxstat __fxstat \
    readdir fcntl mkstemp getrlimit setrlimit sendfile";

/// A prototype, and whether the function never returns.
pub type Known = (Prototype, bool);

pub struct Library {
    types: Types,
    /// By name; the text has the name too.
    declarations: FxHashMap<&'static str, (&'static str, bool)>,
    parsed: Mutex<FxHashMap<String, Option<Known>>>,
}

fn declarations(header: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = header.lines().filter(|line| !line.starts_with("//"));
    lines
        .flat_map(|line| line.split(';'))
        .filter_map(|text| Some((text.split_once('(')?.0.rsplit([' ', '*']).next()?, text)))
}

impl Library {
    pub fn new(target: Target) -> Self {
        let windows = target.abi == Abi::Windows;
        let system = if windows {
            include_str!("crt.h")
        } else {
            concat!(include_str!("posix.h"), include_str!("linux.h"))
        };
        let c = declarations(include_str!("libc.h"))
            .chain(declarations(system))
            .map(|(name, text)| (name, (text, false)));
        let win32 = declarations(if windows { include_str!("win32.h") } else { "" })
            .map(|(name, text)| (name, (text, true)));
        let types = Types::new(target).declare(include_str!("types.h")).expect("our header is valid").types;
        Self { types, declarations: c.chain(win32).collect(), parsed: Mutex::default() }
    }

    pub fn types(&self) -> &Types {
        &self.types
    }

    /// The standard name behind a symbol such as `__isoc99_sscanf` or `fopen64`, with its prototype.
    pub fn function(&self, symbol: &str) -> Option<(String, Known)> {
        let small =
            symbol.strip_suffix("64").filter(|stem| LARGE_FILE_FORMS.split(' ').any(|known| known == *stem));
        let stems = [Some(symbol), small, symbol.strip_suffix("_unlocked")].into_iter().flatten();
        let mut names = stems.flat_map(|stem| PREFIXES.iter().filter_map(|prefix| stem.strip_prefix(prefix)));
        names.find_map(|name| {
            let mut parsed = self.parsed.lock();
            if !parsed.contains_key(name) {
                let text = self.text(name)?;
                parsed.insert(name.into(), self.parse(&text));
            }
            Some((name.to_owned(), parsed[name].clone()?))
        })
    }

    pub fn signature(&self, standard_name: &str) -> Option<regate_ctypes::Signature> {
        Some(self.types.parse_prototype(&self.text(standard_name)?).ok()?.signature)
    }

    fn text(&self, name: &str) -> Option<String> {
        let generic = |suffix, string| {
            Some((self.declarations.get(&*format!("{}$", name.strip_suffix(suffix)?))?, string))
        };
        let exact = self.declarations.get(name).map(|found| (found, ""));
        let ((text, is_win32), string) =
            exact.or_else(|| generic('A', "LPSTR")).or_else(|| generic('W', "LPWSTR"))?;
        let convention = if *is_win32 && !text.contains("...") { "__stdcall " } else { "" };
        let (result, parameters) = text.split_once('(')?;
        let result = result.trim_end_matches(|letter: char| letter != ' ' && letter != '*');
        Some(format!("{result}{convention}function({parameters}").replace("TSTR", string))
    }

    fn parse(&self, text: &str) -> Option<Known> {
        let signature = self.types.parse_prototype(text).ok()?.signature;
        Some((Prototype::from_c(&self.types, &signature), signature.noreturn))
    }

    pub fn variable(&self, name: &str) -> Option<Type> {
        Some(match name {
            "stdin" | "stdout" | "stderr" | "__stdinp" | "__stdoutp" | "__stderrp" => {
                Type::Named("FILE".into()).pointer()
            }
            "optarg" => Type::CHAR.pointer(),
            "environ" | "__environ" => Type::CHAR.pointer().pointer(),
            "optind" | "opterr" | "optopt" => Type::Scalar(Class::Signed, 4),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests;
