//! Instructions as text.

mod risc;
mod scanner;
mod x86;

use std::fmt;
use std::ops::Range;

use regate_image::{Address, Arch, Endian, Image, Target};
use serde::Serialize;
use smallvec::SmallVec;

pub use scanner::Scanner;

/// What an instruction does to the program counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FlowKind {
    #[default]
    Next,
    Call,
    Jump,
    Return,
    /// Execution does not go on: `ud2`, `hlt`, `int3`, `brk`.
    Trap,
    /// The bytes are no instruction. The mnemonic is `(bad)`.
    Invalid,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instruction {
    pub address: Address,
    pub length: u8,
    /// Lower case; Intel syntax on x86. Numbers are `0x` hexadecimal, and branch targets absolute.
    pub text: String,
    pub flow: FlowKind,
    /// Whether the call, jump or return may not happen.
    pub conditional: bool,
    /// Where a direct call or jump leads.
    pub target: Option<Address>,
    /// The immediate operands, as unsigned numbers of the operand's width.
    pub constants: SmallVec<[u64; 2]>,
    mnemonic_length: usize,
}

impl Instruction {
    /// With its prefixes, such as `rep stosb`.
    pub fn mnemonic(&self) -> &str {
        &self.text[..self.mnemonic_length]
    }

    pub fn operands(&self) -> &str {
        self.text[self.mnemonic_length..].trim_ascii_start()
    }

    pub fn end(&self) -> Address {
        self.address + u64::from(self.length)
    }

    /// Replaces the text from `position` on with the target, which decoders print in many ways.
    fn set_target(&mut self, target: Address, position: usize) {
        self.target = Some(target);
        self.text.truncate(position);
        // By hand, since `write!` would take as long as all the rest of a branch.
        self.text.push_str("0x");
        let digits = (0..=target.0.checked_ilog2().unwrap_or(0) / 4).rev();
        self.text
            .extend(digits.map(|at| char::from(b"0123456789abcdef"[(target.0 >> (4 * at) & 15) as usize])));
    }
}

/// A processor that has no decoder here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unsupported(pub Arch);

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The native engine cannot disassemble {} code. Use the r2 or ghidra tools.", self.0)
    }
}

impl std::error::Error for Unsupported {}

enum Printer {
    X86(x86::Printer),
    Risc(Box<risc::Printer>),
}

/// Cheap to make, and not `Send`: make one for each thread or piece of work.
pub struct Disassembler {
    printer: Printer,
    current: Instruction,
}

impl Disassembler {
    /// For loose bytes. `thumb` matters only on ARM.
    pub fn new(target: Target, thumb: bool) -> Result<Self, Unsupported> {
        let code_endian = if target.arch == Arch::Aarch64 { Endian::Little } else { target.endian };
        Self::with_order(target, code_endian, thumb)
    }

    /// For an image's code; take `thumb` from the [`Function`](crate::Function).
    pub fn for_image(image: &Image, thumb: bool) -> Result<Self, Unsupported> {
        Self::with_order(image.target, image.code_endian(), thumb)
    }

    fn with_order(target: Target, code_endian: Endian, thumb: bool) -> Result<Self, Unsupported> {
        let printer = match target.arch {
            Arch::X86 | Arch::X86_64 => Printer::X86(x86::Printer::new(target.arch.bits())),
            arch => Printer::Risc(Box::new(
                risc::Printer::new(target, code_endian, thumb).ok_or(Unsupported(arch))?,
            )),
        };
        Ok(Self { printer, current: Instruction::default() })
    }

    /// The instruction at the start of `bytes`, in a buffer that the next call reuses. Its length is
    /// zero only if `bytes` is empty.
    pub fn decode(&mut self, bytes: &[u8], address: Address) -> &Instruction {
        self.print(bytes, address, None)
    }

    /// `decoded` saves decoding an x86 instruction again.
    fn print(
        &mut self,
        bytes: &[u8],
        address: Address,
        decoded: Option<&iced_x86::Instruction>,
    ) -> &Instruction {
        let out = &mut self.current;
        out.text.clear();
        out.constants.clear();
        (out.address, out.flow, out.conditional, out.target) = (address, FlowKind::Invalid, false, None);
        match &mut self.printer {
            Printer::X86(printer) => match decoded {
                Some(decoded) => printer.print(decoded, out),
                None => printer.print(&printer.decode(bytes, address), out),
            },
            Printer::Risc(printer) => printer.print(bytes, out),
        }
        if out.flow == FlowKind::Invalid {
            out.text.push_str("(bad)");
            out.mnemonic_length = out.text.len();
            out.length = bytes.len().min(out.length.into()) as u8;
        }
        out
    }

    /// Every instruction of `bytes`, which lie at `address`.
    pub fn instructions(
        &mut self,
        mut bytes: &[u8],
        mut address: Address,
    ) -> impl Iterator<Item = Instruction> {
        std::iter::from_fn(move || {
            let instruction = (!bytes.is_empty()).then(|| self.decode(bytes, address).clone())?;
            bytes = &bytes[instruction.length.into()..];
            address = instruction.end();
            Some(instruction)
        })
    }

    /// Visits the instructions that start in `range`, without allocating.
    pub fn visit(&mut self, image: &Image, range: Range<Address>, mut visitor: impl FnMut(&Instruction)) {
        let (mut bytes, mut address) = (image.bytes_at(range.start), range.start);
        while range.contains(&address) && !bytes.is_empty() {
            let instruction = self.decode(bytes, address);
            visitor(instruction);
            bytes = &bytes[instruction.length.into()..];
            address = instruction.end();
        }
    }
}
