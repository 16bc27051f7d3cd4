//! C++ (Itanium and MSVC) and Rust names.

use std::fmt::{self, Write};
use std::thread;

use cpp_demangle::DemangleOptions;
use msvc_demangler::DemangleFlags;

/// Longer mangled names than real compilers write would only exhaust the demanglers' stacks.
const LONGEST_MANGLED: usize = 4096;
/// Substitutions let a short name expand exponentially.
const LONGEST_DEMANGLED: usize = 16 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demangled {
    /// With parameters: `shapes::Circle::scale(double)`.
    pub full: String,
    /// The qualified name alone: `shapes::Circle::scale`.
    pub short: String,
}

/// Both readable forms of a mangled name; `None` if it is not one.
pub fn demangle(name: &str) -> Option<Demangled> {
    Some(Demangled { short: demangle_short(name)?, full: render(name, true)? })
}

/// Only [`Demangled::short`], at half the cost.
pub fn demangle_short(name: &str) -> Option<String> {
    render(name, false)
}

fn render(name: &str, full: bool) -> Option<String> {
    if name.len() > LONGEST_MANGLED {
        return None;
    }
    if name.starts_with('?') {
        return render_msvc(name, full);
    }
    let mut text = Bounded(String::new());
    if is_rust(name)
        && let Ok(symbol) = rustc_demangle::try_demangle(name)
    {
        write!(text, "{symbol:#}").ok()?;
    } else if name.starts_with("_Z") {
        let options = DemangleOptions::new();
        let options = if full { options } else { options.no_params().no_return_type() };
        cpp_demangle::Symbol::new(name).ok()?.structured_demangle(&mut text, &options).ok()?;
    } else {
        return None;
    }
    Some(text.0)
}

/// Its demangler sets itself no limit, on depth or on size.
fn render_msvc(name: &str, full: bool) -> Option<String> {
    /// Each letter of a name can take it a level deeper.
    const STACK_FOR_LETTER: usize = 8 << 10;
    /// Fits on any thread's stack.
    const SHORT: usize = 200;
    let flags = if full { DemangleFlags::llvm() } else { DemangleFlags::llvm() | DemangleFlags::NAME_ONLY };
    let render = || msvc_demangler::demangle(name, flags).ok().filter(|text| text.len() <= LONGEST_DEMANGLED);
    match name.len() {
        _ if !has_small_tree(name) => None,
        ..=SHORT => render(),
        length => thread::scope(|scope| {
            let deep = thread::Builder::new().stack_size(length * STACK_FOR_LETTER);
            deep.spawn_scoped(scope, render).ok()?.join().ok()?
        }),
    }
}

/// For each digit, MSVC's demangler may copy an earlier part of its tree, which at worst is all of it.
fn has_small_tree(name: &str) -> bool {
    /// In bytes of identifiers. The names of Microsoft's C++ library come to a quarter of this at most.
    const LARGEST_TREE: u64 = 1 << 20;
    const NODE: u64 = 8;
    // A lowercase letter is in an identifier, which runs to the next `@`, or else in a string literal.
    let has_literal = name.contains("@_0") || name.contains("@_1");
    let (mut size, mut copied, mut in_identifier) = (0, 0, false);
    name.bytes().all(|byte| {
        in_identifier = byte != b'@' && (in_identifier || !has_literal && matches!(byte, b'a'..=b'z' | b'<'));
        match byte {
            _ if in_identifier => size += 1,
            b'0'..=b'9' => size += copied,
            _ => (size, copied) = (size + NODE, size + NODE),
        }
        size <= LARGEST_TREE
    })
}

/// Rust's older scheme is valid Itanium mangling that ends in a hash.
fn is_rust(name: &str) -> bool {
    let is_hash = |rest: &[u8]| rest.get(16) == Some(&b'E') && rest[..16].iter().all(u8::is_ascii_hexdigit);
    name.starts_with("_R")
        || name.starts_with("_ZN") && name.rfind("17h").is_some_and(|at| is_hash(&name.as_bytes()[at + 3..]))
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_DEMANGLED { Err(fmt::Error) } else { Ok(()) }
    }
}
