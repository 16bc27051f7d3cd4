//! Opens a binary in radare2, at the native engine's addresses.
//!
//! radare2 reads the file's tables itself, but its memory is replaced by the native engine's: the same
//! segments, relocated the same way.

use regate_image::{Abi, Address, Arch, Endian, Format, Image, Kind, Mode, Symbol, SymbolKind, SymbolSource};
use regate_kit::workers::Folder;
use regate_kit::{Explain, Result, bail};
use regate_program::Program;
use serde::Deserialize;
use serde_json::Value;

use crate::channel::{Channel, Script};
use crate::subject::Subject;
use crate::words;

const SETTINGS: [&str; 9] = [
    "scr.color=0",
    "scr.interactive=false",
    "scr.prompt=false",
    // An escape sequence, which no answer keeps.
    "scr.prompt.format=\x1b[m",
    "scr.utf8=false",
    "cfg.fortunes=false",
    // Writes go to memory.
    "io.cache=true",
    "search.flags=false",
    "dir.flirt=.",
];

/// How much of the file radare2 reads itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Tables,
    /// Only bytes and the processor, which is quicker.
    Memory,
}

/// Nothing says where the parts of an object go, and radare2 would put some on top of others.
fn reads_tables(subject: &Subject, depth: Depth) -> bool {
    subject.native().is_none_or(|program| {
        let image = program.image();
        let is_unlinked =
            image.kind == Kind::Object || (image.kind, image.format) == (Kind::Driver, Format::Elf);
        depth == Depth::Tables && image.format != Format::Raw && !is_unlinked
    })
}

/// Gives radare2 a private copy of the patched file under a fixed name, and returns its arguments.
pub fn arguments(subject: &Subject, depth: Depth, folder: &Folder) -> Result<Vec<String>> {
    let path = match subject.native().map(Program::image) {
        Some(_) if depth == Depth::Memory => "malloc://1".into(),
        Some(image) => folder.give("binary", &image.file()[image.file_range()])?,
        None => folder.give("binary", &subject.binary.patched_bytes())?,
    };
    let loader: &[&str] = match depth {
        _ if subject.native().is_none() => &["-e", "bin.relocs.apply=true"],
        _ if reads_tables(subject, depth) => &[],
        Depth::Memory => &["-n"],
        // With -n, `aa` crashes.
        Depth::Tables => &["-F", "any"],
    };
    let settings = SETTINGS.iter().flat_map(|setting| ["-e", setting]);
    let flags = ["-N", "-q", "-0"].iter().chain(loader).copied().chain(settings);
    Ok(flags.map(String::from).chain([path]).collect())
}

pub fn finish(channel: &mut Channel, subject: &Subject, depth: Depth) -> Result<()> {
    let known = reads_tables(subject, depth) && has_format(channel)?;
    let Some(program) = subject.native() else {
        return match &subject.program {
            Err(reason) if !known => bail!("{reason} radare2 does not know its format either."),
            _ => name_entry(channel),
        };
    };
    let mut script = Script::default();
    if !known {
        set_processor(&mut script, program.image());
    }
    map_memory(&mut script, channel, program.image())?;
    if depth == Depth::Tables {
        // Named after the bytes that a relocated pointer leads to, these only mislead.
        script.add("f-reloc.fixup.*");
        flag_symbols(&mut script, program, known);
    }
    script.add(format_args!("s {}", program.image().entry.unwrap_or(program.image().base)));
    channel.run(&script).map(drop)
}

/// Lets a symbol name the entry point, which radare2 would call `entry0`.
pub fn name_entry(channel: &mut Channel) -> Result<()> {
    let Ok(entry) = channel.ask("?v entry0")?.parse() else { return Ok(()) };
    let flags = channel.ask_at(entry, "fd.")?;
    let mut script = Script::default();
    if let Some(name) =
        flags.lines().filter_map(|flag| flag.strip_prefix("sym.")).find(|name| words::is_plain(name))
    {
        script.add(format_args!("afn {name} {entry}")).flag("functions", name, entry, 1);
    }
    channel.run(&script).map(drop)
}

fn has_format(channel: &mut Channel) -> Result<bool> {
    let about = channel.json::<Value>("ij")?;
    Ok(about["bin"]["arch"].as_str().is_some_and(|arch| !arch.is_empty()) && about["core"]["format"] != "any")
}

fn set_processor(script: &mut Script, image: &Image) {
    let target = image.target;
    let family = match target.arch {
        Arch::X86 | Arch::X86_64 => "x86",
        Arch::Arm | Arch::Aarch64 => "arm",
        Arch::Mips | Arch::Mips64 => "mips",
        Arch::PowerPc | Arch::PowerPc64 => "ppc",
        Arch::RiscV32 | Arch::RiscV64 => "riscv",
        Arch::Other { name, .. } => name,
    };
    let system = match target.abi {
        Abi::SysV => "linux",
        Abi::Windows => "windows",
        Abi::Apple => "darwin",
    };
    let is_thumb = image.entry.is_some_and(|entry| image.mode_at(entry) == Some(Mode::Thumb));
    script.set("asm.os", system).set("asm.arch", family);
    script.set("asm.bits", if is_thumb && image.format == Format::Raw { 16 } else { target.arch.bits() });
    script.set("cfg.bigendian", image.code_endian() == Endian::Big);
    if (target.arch, target.abi) == (Arch::X86_64, Abi::Windows) {
        script.set("anal.cc", "ms");
    }
    for (address, mode) in
        image.modes().iter().filter(|(_, mode)| target.arch == Arch::Arm && *mode != Mode::Data)
    {
        script.at(*address, if *mode == Mode::Thumb { "ahb 16" } else { "ahb 32" });
    }
}

/// Opens a file of ours for mapping, and returns its descriptor.
pub fn open(channel: &mut Channel, name: &'static str, bytes: &[u8]) -> Result<u32> {
    #[derive(Deserialize)]
    struct Open {
        fd: u32,
        uri: String,
    }
    let path = channel.folder.give(name, bytes)?;
    channel.ask(format_args!("of {path} r-x"))?;
    let found = channel.json::<Vec<Open>>("oj")?.into_iter().find(|open| open.uri == path);
    Ok(found.context("radare2 cannot open a file in the state folder")?.fd)
}

fn map_memory(script: &mut Script, channel: &mut Channel, image: &Image) -> Result<()> {
    let mut memory = Vec::from_iter(image.segments().iter().map(|segment| segment.bytes())).concat();
    // radare2 opens no empty file.
    memory.push(0);
    let descriptor = open(channel, "memory", &memory)?;
    script.add("om-*");
    let mut offset = 0;
    for segment in image.segments() {
        let (start, filled, permissions) =
            (segment.range.start, segment.bytes().len() as u64, segment.permissions);
        if filled > 0 {
            let name = words::identifier(&segment.name);
            script.add(format_args!("om {descriptor} {start} {filled:#x} {offset:#x} {permissions} {name}"));
        }
        if filled < segment.size() {
            script.add(format_args!(
                "on null://{:#x} {} {permissions}",
                segment.size() - filled,
                start + filled
            ));
        }
        offset += filled;
    }
    Ok(())
}

fn is_beyond_tables(symbol: &Symbol) -> bool {
    matches!(
        symbol.source,
        SymbolSource::Pdb | SymbolSource::Pclntab | SymbolSource::Rtti | SymbolSource::Loader
    )
}

/// Whether radare2 knows a symbol only from us.
pub fn is_unread(subject: &Subject, symbol: &Symbol) -> bool {
    !reads_tables(subject, Depth::Tables) || is_beyond_tables(symbol)
}

/// The names that radare2 has not read itself.
fn flag_symbols(script: &mut Script, program: &Program, has_tables: bool) {
    let image = program.image();
    script.add("fs symbols");
    let mut flag =
        |name: String, address: Address, size| _ = script.add(format_args!("f {name} {size} {address}"));
    for symbol in image.symbols() {
        let prefix = match symbol.kind {
            SymbolKind::Extern if has_tables => "loc.imp",
            _ if has_tables && !is_beyond_tables(symbol) => continue,
            SymbolKind::Extern => "sym.imp",
            SymbolKind::Function => "sym",
            SymbolKind::Data => "obj",
            SymbolKind::Label => "loc",
        };
        flag(
            format!("{prefix}.{}", words::identifier(&program.symbol_name(symbol))),
            symbol.address,
            symbol.size,
        );
    }
    if let Some(entry) = image.entry.filter(|_| !has_tables) {
        flag("entry0".into(), entry, 1);
    }
    script.add("fs *");
}
