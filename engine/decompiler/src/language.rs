//! Which of Ghidra's specifications describe a program.

use std::ops::Range;

use regate_image::{Abi, Arch, Convention, Endian, Image, SymbolSource};
use serde::{Deserialize, Serialize};

use crate::system_calls::Kernel;

/// All that a worker must know before it sees a program.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Language {
    pub(crate) sla: String,
    processor: String,
    compiler: String,
    pub(crate) convention: Convention,
    pub(crate) kernel: Option<Kernel>,
    pub(crate) windows: bool,
    /// Big-endian data with little-endian instructions, which ARM's specification cannot express.
    pub(crate) swaps_code: bool,
}

/// Replaces a call that only checks something, and keeps every register.
pub(crate) const SKIP: &str = "regate_skip";
/// Starts the name of what replaces a call that loads an x86 register with the return address.
pub(crate) const OWN_ADDRESS: &str = "regate_own_address_";
const X86_REGISTERS: [&str; 8] = ["EAX", "ECX", "EDX", "EBX", "ESP", "EBP", "ESI", "EDI"];

impl Language {
    /// `None` for a processor that the native engine does not read.
    pub fn of(image: &Image) -> Option<Self> {
        let target = image.target;
        let (windows, big) = (target.abi == Abi::Windows, target.endian == Endian::Big);
        let go = image.section_named(".gopclntab").or(image.section_named("__gopclntab")).is_some()
            || image.symbols().iter().any(|symbol| symbol.source == SymbolSource::Pclntab);
        let (sla, processor, compiler) = match target.arch {
            Arch::X86 if go => ("x86", "x86", "x86-32-golang"),
            Arch::X86 => ("x86", "x86", if windows { "x86win" } else { "x86gcc" }),
            Arch::X86_64 if go => ("x86-64", "x86-64", "x86-64-golang"),
            Arch::X86_64 => ("x86-64", "x86-64", if windows { "x86-64-win" } else { "x86-64-gcc" }),
            Arch::Arm => ("ARM8_?", "ARMt", if windows { "ARM_win" } else { "ARM" }),
            Arch::Aarch64 if big => ("AARCH64BE", "AARCH64", "AARCH64"),
            Arch::Aarch64 if go => ("AARCH64", "AARCH64", "AARCH64_golang"),
            Arch::Aarch64 => ("AARCH64", "AARCH64", if windows { "AARCH64_win" } else { "AARCH64" }),
            Arch::Mips => ("mips32?", "mips32", "mips32?"),
            Arch::Mips64 => ("mips64?", "mips64", "mips64"),
            Arch::PowerPc => ("ppc_32_?", "ppc_32", "ppc_32_?"),
            Arch::PowerPc64 => ("ppc_64_isa_altivec_?", "ppc_64", "ppc_64"),
            Arch::RiscV32 => ("riscv.ilp32d", "RV32GC", "riscv32-fp"),
            Arch::RiscV64 => ("riscv.lp64d", "RV64GC", "riscv64-fp"),
            Arch::Other { .. } => return None,
        };
        let file =
            |stem: &str, suffix| format!("{}.{suffix}", stem.replace('?', if big { "be" } else { "le" }));
        Some(Self {
            sla: file(sla, "sla"),
            processor: file(processor, "pspec"),
            compiler: file(compiler, "cspec"),
            convention: Convention::of(target, go)?,
            kernel: Kernel::of(target),
            windows,
            swaps_code: target.arch == Arch::Arm && image.code_endian() != target.endian,
        })
    }

    pub(crate) fn word(&self) -> u64 {
        self.convention.word
    }

    /// The registers for integer arguments, for floats, and for what is passed outside the convention.
    pub(crate) fn passing_registers(&self) -> (Vec<String>, Vec<String>, Vec<String>) {
        let numbered =
            |prefix: &str, numbers: Range<u8>| Vec::from_iter(numbers.map(|n| format!("{prefix}{n}")));
        let listed = |names: &str| Vec::from_iter(names.split_whitespace().map(String::from));
        let (floats, others) = match self.processor.trim_end_matches(".pspec") {
            "x86" if self.compiler.contains("golang") => (Vec::new(), ""),
            "x86" => return (listed("EAX EDX ECX"), Vec::new(), Vec::new()),
            "x86-64" => (numbered("XMM", 0..if self.windows { 4 } else { 8 }), ""),
            "AARCH64" => (numbered("q", 0..8), "x8"),
            "ARMt" => (numbered("d", 0..8), ""),
            "mips32" | "mips64" => (numbered("f", 12..20), ""),
            "ppc_32" | "ppc_64" => (numbered("f", 1..9), ""),
            _ => (numbered("fa", 0..8), ""),
        };
        (self.convention.arguments.clone(), floats, listed(others))
    }

    /// Which of so many integer registers a calling convention fills, in order.
    pub(crate) fn integer_places(&self, model: &str, registers: usize) -> Vec<usize> {
        let count = match model {
            _ if !self.convention.arguments.is_empty() || registers == 0 => registers,
            "__thiscall" if self.windows => return vec![2],
            "__fastcall" => return vec![2, 1],
            _ => model.strip_prefix("__regparm").and_then(|count| count.parse().ok()).unwrap_or(0),
        };
        (0..count.min(registers)).collect()
    }

    /// Whether each float takes the next float register, and no integer's place.
    pub(crate) fn floats_stand_apart(&self) -> bool {
        let processor = self.processor.trim_end_matches(".pspec");
        matches!(processor, "AARCH64" | "RV32GC" | "RV64GC") || (processor == "x86-64" && !self.windows)
    }

    /// The processor's and the compiler's specifications.
    pub(crate) fn specs(&self) -> String {
        let (end, spec) = ("</compiler_spec>", self.mended_compiler());
        let models =
            self.kernel.as_ref().map(|kernel| kernel.models(&spec, self.word(), &self.convention.result));
        let added = format!("{}{}{end}", models.unwrap_or_default(), self.own_fixups());
        format!("{}{}", text(&self.processor), spec.replace(end, &added))
    }

    fn mended_compiler(&self) -> String {
        let mut spec = text(&self.compiler).to_owned();
        if self.sla.starts_with("AARCH64") {
            // Without this, the decompiler takes x0 after a call for the argument that it was before.
            spec = spec.replace("<output>", r#"<output killedbycall="true">"#);
        }
        // GCC has both families of register conventions on every system.
        match &*self.compiler {
            "x86win.cspec" => {
                spec = with_models(&spec, "x86gcc.cspec", &["__regparm3", "__regparm2", "__regparm1"])
            }
            "x86gcc.cspec" => spec = with_models(&spec, "x86win.cspec", &["__fastcall"]),
            _ => {}
        }
        if self.convention.stacks_variadics {
            spec = spec.replacen(
                "<rule>",
                r#"<rule><datatype name="any"/><varargs first="0"/><goto_stack/></rule><rule>"#,
                1,
            );
        }
        if self.sla.starts_with("riscv")
            && let Some((start, end)) = spec.find("<prototype ").zip(spec.find("</output>"))
        {
            spec.replace_range(start..end, &riscv_parameters(self.word()));
            // As a global, its known value would be assigned at the top of every function.
            spec = spec.replacen(r#"<register name="gp"/>"#, "", 1);
        }
        spec
    }

    fn own_fixups(&self) -> String {
        let fixup = |name: &str, body: &str| {
            format!(
                r#"<callfixup name="{name}"><target name="{name}"/><pcode><body>{body}</body></pcode></callfixup>"#
            )
        };
        let stack = &self.convention.stack_pointer;
        let popped = if self.convention.link.is_some() { 0 } else { self.word() };
        let mut fixups = fixup(SKIP, &format!("{stack} = {stack} + {popped};"));
        for (register, number) in X86_REGISTERS.iter().zip(0..).filter(|_| self.sla == "x86.sla") {
            fixups += &fixup(&own_address(number), &format!("{register} = *ESP; ESP = ESP + 4;"));
        }
        fixups
    }

    /// The p-code that stands in for a call to a compiler's helper of this name.
    pub(crate) fn fixup_for(&self, function: &str) -> Option<&'static str> {
        let bare = function.trim_start_matches(['_', '@']);
        if matches!(bare, "security_check_cookie" | "chkstk_ms" | "chkstk_darwin" | "rust_probestack") {
            return Some(SKIP);
        }
        let spec = text(&self.compiler);
        // The loader takes one underscore off the names in 32-bit Windows files.
        let find = |prefix| spec.find(&format!(r#"<target name="{prefix}{function}""#));
        let is_helper = function.starts_with('_') || function.contains("EH_") || function == "mcount";
        let before = &spec[..is_helper.then(|| find("").or_else(|| find("_")))??];
        before.rsplit(r#"<callfixup name=""#).next()?.split('"').next()
    }
}

pub(crate) fn own_address(register: u8) -> String {
    format!("{OWN_ADDRESS}{register}")
}

/// `spec` with some calling conventions of another file, among which a function's own is looked for too.
fn with_models(spec: &str, file: &str, models: &[&str]) -> String {
    let (end, list_end) = ("</prototype>", "</resolveprototype>");
    let definition = |model: &&str| {
        let rest = &text(file)[text(file).find(&format!(r#"<prototype name="{model}""#))?..];
        Some(&rest[..rest.find(end)? + end.len()])
    };
    let definitions = String::from_iter(models.iter().filter_map(definition));
    let names = String::from_iter(models.iter().map(|model| format!(r#"<model name="{model}"/>"#)));
    spec.replace("<resolveprototype", &format!("{definitions}<resolveprototype"))
        .replace(list_end, &(names + list_end))
}

/// RISC-V's convention up to the end of its outputs. Ghidra's knows neither floats nor the stack.
fn riscv_parameters(word: u64) -> String {
    let entries = |count, prefix, attributes: &str| {
        String::from_iter(
            (0..count).map(|n| format!(r#"<pentry {attributes}><register name="{prefix}{n}"/></pentry>"#)),
        )
    };
    let (float, integer) = (
        r#"minsize="4" maxsize="8" metatype="float""#,
        &format!(r#"minsize="1" maxsize="{word}" extension="sign""#),
    );
    let stack = format!(
        r#"<pentry minsize="1" maxsize="500" align="{word}"><addr offset="0" space="stack"/></pentry>"#
    );
    let variadic = r#"<rule><datatype name="any"/><varargs first="0"/><join align="true"/></rule>"#;
    let pair = format!(
        r#"<pentry minsize="{}" maxsize="{}"><addr space="join" piece1="a1" piece2="a0"/></pentry>"#,
        word + 1,
        2 * word
    );
    format!(
        r#"<prototype name="__stdcall" extrapop="0" stackshift="0"><input>{}{}{stack}{variadic}</input><output>{}{}{pair}"#,
        entries(8, "fa", float),
        entries(8, "a", integer),
        entries(1, "fa", float),
        entries(1, "a", integer),
    )
}

/// A specification, from its root element on.
fn text(file: &str) -> &'static str {
    let whole = regate_sleigh::file(file).and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default();
    whole.split_once("?>").map_or(whole, |(_, rest)| rest)
}
