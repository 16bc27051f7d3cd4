//! System calls as calls. To SLEIGH they take nothing and change nothing, which makes the C around them wrong.

use std::ops::Range;

use regate_image::{Abi, Arch, Target};
use serde::{Deserialize, Serialize};

/// The calling convention of a call whose number is known.
pub const NAMED: &str = "regate_system_call";
/// The same with the number first.
pub const NUMBERED: &str = "regate_numbered_system_call";
/// Stands for a number that is not known.
pub const ANY: u64 = 0xffff;

/// Each system call is given an address that no program uses.
pub fn stand_in(word: u64, number: u64) -> u64 {
    number + if word == 4 { 0xfedb_0000 } else { 0x7fff_fedb_0000 }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kernel {
    /// The number's, then the arguments'.
    pub inputs: Vec<String>,
    /// Where further arguments start.
    stack: Option<u64>,
    /// Kept, besides the inputs and what any function keeps.
    kept: Vec<String>,
    /// The return address has to be said to be somewhere.
    counter: String,
}

impl Kernel {
    pub fn of(target: Target) -> Option<Self> {
        let none = ("", 0..0);
        let (inputs, stack, kept, run, counter): (_, _, _, (_, Range<u8>), _) =
            match (target.arch, target.abi) {
                (Arch::X86_64, Abi::Windows) => ("RAX R10 RDX R8 R9", Some(40), "", none, "RIP"),
                (Arch::X86_64, _) => ("RAX RDI RSI RDX R10 R8 R9", None, "", none, "RIP"),
                (_, Abi::Windows | Abi::Apple) | (Arch::Other { .. }, _) => return None,
                (Arch::X86, _) => ("EAX EBX ECX EDX ESI EDI EBP", None, "", none, "EIP"),
                (Arch::Arm, _) => ("r7 r0 r1 r2 r3 r4 r5", None, "r12 lr", none, "pc"),
                (Arch::Aarch64, _) => ("x8 x0 x1 x2 x3 x4 x5", None, "x6 x7 x30", ("x", 9..19), "pc"),
                (Arch::Mips, _) => ("v0 a0 a1 a2 a3", Some(16), "ra", none, "pc"),
                (Arch::Mips64, _) => ("v0 a0 a1 a2 a3 t0 t1", None, "ra", none, "pc"),
                (Arch::PowerPc | Arch::PowerPc64, _) => ("r0 r3 r4 r5 r6 r7 r8", None, "LR", none, "pc"),
                (Arch::RiscV32 | Arch::RiscV64, _) => {
                    ("a7 a0 a1 a2 a3 a4 a5", None, "a6 ra", ("t", 0..7), "pc")
                }
            };
        let listed = |names: &'static str| names.split_whitespace().map(String::from);
        let kept = listed(kept).chain(run.1.map(|number| format!("{}{number}", run.0))).collect();
        Some(Self { inputs: listed(inputs).collect(), stack, kept, counter: counter.into() })
    }

    /// Both conventions, to add to the compiler's specification `spec`.
    pub fn models(&self, spec: &str, word: u64, result: &str) -> String {
        let register = |name: &str| format!(r#"<register name="{name}"/>"#);
        let entry =
            |name: &str| format!(r#"<pentry minsize="1" maxsize="{word}">{}</pentry>"#, register(name));
        let stack = self.stack.map_or(String::new(), |offset| {
            format!(r#"<pentry minsize="1" maxsize="500" align="{word}"><addr offset="{offset}" space="stack"/></pentry>"#)
        });
        let usual = spec.split_once("<unaffected>").and_then(|(_, rest)| rest.split_once("</unaffected>"));
        // On MIPS, a3 tells of an error.
        let is_kept = |name: &&String| *name != result && !(result == "v0" && *name == "a3");
        let kept = String::from_iter(
            self.inputs.iter().chain(&self.kept).filter(is_kept).map(|name| register(name)),
        );
        let model = |name: &str, inputs: &[String]| {
            format!(
                r#"<prototype name="{name}" extrapop="0" stackshift="0"><input>{}{stack}</input><output killedbycall="true">{}</output><unaffected>{}{kept}</unaffected><returnaddress>{}</returnaddress></prototype>"#,
                String::from_iter(inputs.iter().map(|name| entry(name))),
                entry(result),
                usual.unwrap_or_default().0,
                register(&self.counter),
            )
        };
        model(NUMBERED, &self.inputs) + &model(NAMED, &self.inputs[1..])
    }
}
