//! The registers in which a function may be given something, and how an instruction uses them.

use regate_sleigh::{Engine, Instruction, Op, Opcode, Space, Varnode};

use crate::Language;
use crate::types::{Class, Type};

const RESULT_PAIRS: [(&str, &str); 6] =
    [("RAX", "RDX"), ("EAX", "EDX"), ("x0", "x1"), ("r0", "r1"), ("a0", "a1"), ("r3", "r4")];

/// One bit for each tracked register.
pub type Mask = u64;

/// The integer arguments, then the float arguments, then whatever else may carry a value in or out.
pub struct Registers {
    all: Vec<Varnode>,
    pub integers: usize,
    pub floats: usize,
    pub result: usize,
    /// The other half of a result of two words.
    pub second_result: Option<usize>,
    stack_pointer: Option<Varnode>,
}

#[derive(Clone, Default)]
pub struct Use {
    /// `None` if it is not read.
    pub ctype: Option<Type>,
    /// More than stored to memory, as a variadic function does with every register.
    pub is_real: bool,
}

impl Use {
    pub fn note(&mut self, is_real: bool, ctype: Type) {
        self.is_real |= is_real;
        match (&self.ctype, &ctype) {
            (Some(Type::Scalar(Class::Unknown, known)), Type::Scalar(Class::Unknown, size))
                if size < known => {}
            (None | Some(Type::Scalar(Class::Unknown, _)), _) => self.ctype = Some(ctype),
            _ => {}
        }
    }
}

/// How many registers there are up to the last that is read.
pub fn extent(uses: &[Use]) -> usize {
    uses.iter().rposition(|found| found.ctype.is_some()).map_or(0, |last| last + 1)
}

impl Registers {
    pub fn new(engine: &Engine, language: &Language) -> Self {
        let named =
            |wanted: &str| engine.registers().iter().find(|(name, _)| name == wanted).map(|(_, at)| *at);
        let (integers, floats, others) = language.passing_registers();
        let mut all = Vec::from_iter(integers.iter().filter_map(|name| named(name)));
        let integers = all.len();
        all.extend(floats.iter().filter_map(|name| named(name)));
        let floats = all.len() - integers;
        all.extend(others.iter().filter_map(|name| named(name)));
        let result = named(&language.convention.result);
        all.extend(result.filter(|result| !all.contains(result)));
        let second = RESULT_PAIRS.iter().find(|(first, _)| *first == language.convention.result);
        Self {
            result: all.iter().position(|register| Some(*register) == result).unwrap_or_default(),
            second_result: second.and_then(|(_, name)| all.iter().position(|it| Some(*it) == named(name))),
            stack_pointer: named(&language.convention.stack_pointer),
            all,
            integers,
            floats,
        }
    }

    pub fn place(&self, index: usize) -> Varnode {
        self.all[index]
    }

    pub fn unused(&self) -> Vec<Use> {
        vec![Use::default(); self.all.len()]
    }

    pub fn every(&self) -> Mask {
        (1 << self.all.len()) - 1
    }

    fn index(&self, varnode: &Varnode) -> Option<usize> {
        self.all.iter().position(|register| register.overlaps(varnode))
    }

    /// Notes the reads of the registers in `fresh`, and returns those that are written and those pushed.
    pub fn scan(&self, instruction: &Instruction, fresh: Mask, uses: &mut [Use]) -> (Mask, Mask) {
        let ops = &instruction.ops;
        let stores = ops.iter().any(|op| op.code == Opcode::Store);
        // Compilers push any register to align the stack.
        let pushes = stores && ops.iter().any(|op| op.output.is_some() && op.output == self.stack_pointer);
        let ignored =
            ops.iter().filter(|op| ignores_its_input(op)).filter_map(|op| self.index(&op.inputs[0]));
        let mut written = ignored.fold(0, |mask, index| mask | 1 << index);
        let mut pushed = 0;
        for op in ops {
            for (slot, input) in op.inputs.iter().enumerate() {
                let Some(index) = self.index(input).filter(|index| fresh & !written & 1 << index != 0) else {
                    continue;
                };
                if pushes {
                    pushed |= 1 << index;
                    continue;
                }
                let is_saved =
                    matches!((op.code, slot), (Opcode::Copy | Opcode::SubPiece, _) | (Opcode::Store, 2));
                uses[index].note(!(stores && is_saved), self.type_of(index, input, op, ops));
            }
            written |= op.output.and_then(|output| self.index(&output)).map_or(0, |index| 1 << index);
        }
        (written, pushed)
    }

    /// A move of a whole vector register does not say which kind of float it holds.
    fn type_of(&self, index: usize, input: &Varnode, op: &Op, ops: &[Op]) -> Type {
        let is_float_register = (self.integers..self.integers + self.floats).contains(&index);
        let mut lanes = ops.iter().flat_map(|op| &op.inputs).filter(|lane| self.index(lane) == Some(index));
        let is_scalar =
            matches!(input.size, 4 | 8) && op.code != Opcode::SubPiece && lanes.all(|lane| lane == input);
        if is_float_register && is_scalar {
            Type::Scalar(Class::Float, input.size.into())
        } else if keeps_low_half(ops) {
            Type::unknown(4)
        } else {
            Type::unknown(input.size.clamp(4, 8).into())
        }
    }
}

/// `lea eax, [rdi + 1]`, which names a whole register to add to an `int`.
fn keeps_low_half(ops: &[Op]) -> bool {
    let truncates = |op: &Op| {
        op.code == Opcode::SubPiece && op.inputs[1].offset == 0 && op.output.is_some_and(|low| low.size == 4)
    };
    let adds = |op: &Op| matches!(op.code, Opcode::Add | Opcode::Mult | Opcode::Copy | Opcode::ZExt);
    ops.iter().any(truncates) && ops.iter().all(|op| adds(op) || truncates(op))
}

/// `xor r, r`, `sbb r, r`, `and r, 0` or `or r, -1`.
fn ignores_its_input(op: &Op) -> bool {
    let [a, b] = op.inputs[..] else { return false };
    let constant = (b.space == Space::Constant).then_some(b.offset);
    match op.code {
        Opcode::Xor | Opcode::Sub => a == b,
        Opcode::And => constant == Some(0),
        Opcode::Or => constant.is_some_and(|bits| bits.trailing_ones() >= 8 * b.size),
        _ => false,
    }
}
