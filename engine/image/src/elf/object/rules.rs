//! What each relocation of an object computes, and where it puts the result.

use object::elf::{self, Machine, RelocationType};

use crate::linker::Field;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    /// The symbol plus the addend.
    Symbol,
    /// The symbol alone, where the addend is about a PLT that is not built.
    Callee,
    /// The symbol's slot in the GOT.
    Slot,
    /// The same, or for a local symbol the slot of its page.
    MipsSlot,
    Got,
    /// The value of the relocation at the symbol.
    HighHalf,
}

/// What is subtracted from the subject.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Base {
    Zero,
    Place,
    /// The distance in 4 KB pages from the place.
    Page,
    Got,
    GotPage,
}

#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub subject: Subject,
    pub base: Base,
    pub field: Field,
}

impl Rule {
    pub fn uses_got(self) -> bool {
        !matches!(
            (self.subject, self.base),
            (Subject::Symbol | Subject::Callee | Subject::HighHalf, Base::Zero | Base::Place | Base::Page)
        )
    }

    pub fn is_pointer(self, word: usize) -> bool {
        (self.subject, self.base, self.field) == (Subject::Symbol, Base::Zero, Field::Data(word))
    }
}

/// Hints to the linker, and offsets into thread-local storage, which has no addresses here.
pub(super) fn is_harmless(machine: Machine, kind: RelocationType) -> bool {
    match machine {
        _ if kind.0 == 0 => true,
        elf::EM_X86_64 => matches!(kind.0, 16..=23 | 34..=36),
        elf::EM_386 => matches!(kind.0, 14..=19 | 24..=37 | 39..=41),
        elf::EM_AARCH64 => matches!(kind.0, 512..=573),
        elf::EM_ARM => matches!(kind.0, 40 | 90..=93 | 104..=111),
        elf::EM_MIPS => matches!(kind.0, 37..=50),
        elf::EM_PPC => matches!(kind.0, 67..=96),
        elf::EM_RISCV => matches!(kind.0, 21 | 22 | 29..=32 | 43 | 51..=55),
        _ => false,
    }
}

pub(super) fn rule(machine: Machine, kind: RelocationType) -> Option<Rule> {
    let (subject, base, field) = match machine {
        elf::EM_X86_64 => x86_64(kind),
        elf::EM_386 => x86(kind),
        elf::EM_AARCH64 => aarch64(kind),
        elf::EM_ARM => arm(kind),
        elf::EM_MIPS => mips(kind),
        elf::EM_PPC | elf::EM_PPC64 => powerpc(kind),
        elf::EM_RISCV => riscv(kind),
        _ => None,
    }?;
    Some(Rule { subject, base, field })
}

type Parts = Option<(Subject, Base, Field)>;

fn absolute(field: Field) -> Parts {
    Some((Subject::Symbol, Base::Zero, field))
}

fn relative(field: Field) -> Parts {
    Some((Subject::Symbol, Base::Place, field))
}

fn x86_64(kind: RelocationType) -> Parts {
    match kind {
        elf::R_X86_64_64 => absolute(Field::Data(8)),
        elf::R_X86_64_32 | elf::R_X86_64_32S => absolute(Field::WORD),
        elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => relative(Field::WORD),
        elf::R_X86_64_PC64 => relative(Field::Data(8)),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
            Some((Subject::Slot, Base::Place, Field::WORD))
        }
        _ => None,
    }
}

fn x86(kind: RelocationType) -> Parts {
    match kind {
        elf::R_386_32 => absolute(Field::WORD),
        elf::R_386_PC32 | elf::R_386_PLT32 => relative(Field::WORD),
        elf::R_386_GOTPC => Some((Subject::Got, Base::Place, Field::WORD)),
        elf::R_386_GOTOFF => Some((Subject::Symbol, Base::Got, Field::WORD)),
        elf::R_386_GOT32 | elf::R_386_GOT32X => Some((Subject::Slot, Base::Got, Field::WORD)),
        _ => None,
    }
}

fn aarch64(kind: RelocationType) -> Parts {
    let low = |scale| Field::bits(scale, 12 - scale, 10);
    match kind {
        elf::R_AARCH64_ABS64 => absolute(Field::Data(8)),
        elf::R_AARCH64_ABS32 => absolute(Field::WORD),
        elf::R_AARCH64_PREL64 => relative(Field::Data(8)),
        elf::R_AARCH64_PREL32 | elf::R_AARCH64_PLT32 => relative(Field::WORD),
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => relative(Field::bits(2, 26, 0)),
        elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_LD_PREL_LO19 => relative(Field::bits(2, 19, 5)),
        elf::R_AARCH64_TSTBR14 => relative(Field::bits(2, 14, 5)),
        elf::R_AARCH64_ADR_PREL_LO21 => relative(Field::Adr),
        elf::R_AARCH64_ADR_PREL_PG_HI21 | elf::R_AARCH64_ADR_PREL_PG_HI21_NC => {
            Some((Subject::Symbol, Base::Page, Field::Adr))
        }
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => absolute(low(0)),
        elf::R_AARCH64_LDST16_ABS_LO12_NC => absolute(low(1)),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => absolute(low(2)),
        elf::R_AARCH64_LDST64_ABS_LO12_NC => absolute(low(3)),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => absolute(low(4)),
        RelocationType(group @ 263..=269) => absolute(Field::bits((group - 263) as u8 / 2 * 16, 16, 5)),
        elf::R_AARCH64_ADR_GOT_PAGE => Some((Subject::Slot, Base::Page, Field::Adr)),
        elf::R_AARCH64_LD64_GOT_LO12_NC => Some((Subject::Slot, Base::Zero, low(3))),
        elf::R_AARCH64_LD64_GOTPAGE_LO15 => Some((Subject::Slot, Base::GotPage, Field::bits(3, 12, 10))),
        _ => None,
    }
}

fn arm(kind: RelocationType) -> Parts {
    match kind {
        elf::R_ARM_ABS32 | elf::R_ARM_TARGET1 => absolute(Field::WORD),
        elf::R_ARM_REL32 => relative(Field::WORD),
        elf::R_ARM_PREL31 => relative(Field::bits(0, 31, 0)),
        elf::R_ARM_PC24 | elf::R_ARM_PLT32 | elf::R_ARM_JUMP24 => relative(Field::bits(2, 24, 0)),
        elf::R_ARM_CALL => relative(Field::ArmCall),
        elf::R_ARM_THM_PC22 => relative(Field::ThumbCall),
        elf::R_ARM_THM_JUMP24 => relative(Field::ThumbBranch),
        elf::R_ARM_MOVW_ABS_NC => absolute(Field::ArmMove(0)),
        elf::R_ARM_MOVT_ABS => absolute(Field::ArmMove(16)),
        elf::R_ARM_THM_MOVW_ABS_NC => absolute(Field::ThumbMove(0)),
        elf::R_ARM_THM_MOVT_ABS => absolute(Field::ThumbMove(16)),
        elf::R_ARM_GOTPC => Some((Subject::Got, Base::Place, Field::WORD)),
        elf::R_ARM_GOTOFF => Some((Subject::Symbol, Base::Got, Field::WORD)),
        elf::R_ARM_GOT32 => Some((Subject::Slot, Base::Got, Field::WORD)),
        elf::R_ARM_GOT_PREL | elf::R_ARM_TARGET2 => Some((Subject::Slot, Base::Place, Field::WORD)),
        _ => None,
    }
}

fn mips(kind: RelocationType) -> Parts {
    let low = Field::bits(0, 16, 0);
    match kind {
        elf::R_MIPS_32 => absolute(Field::WORD),
        elf::R_MIPS_64 => absolute(Field::Data(8)),
        elf::R_MIPS_26 => absolute(Field::bits(2, 26, 0)),
        elf::R_MIPS_HI16 => absolute(Field::MipsHigh),
        elf::R_MIPS_LO16 => absolute(low),
        elf::R_MIPS_PC16 => relative(Field::bits(2, 16, 0)),
        // R_MIPS_PC32, which `object` does not name.
        RelocationType(248) => relative(Field::WORD),
        elf::R_MIPS_GOT16 => Some((Subject::MipsSlot, Base::Got, low)),
        elf::R_MIPS_CALL16 | elf::R_MIPS_GOT_DISP => Some((Subject::Slot, Base::Got, low)),
        elf::R_MIPS_GPREL16 => Some((Subject::Symbol, Base::Got, low)),
        elf::R_MIPS_GPREL32 => Some((Subject::Symbol, Base::Got, Field::WORD)),
        _ => None,
    }
}

fn powerpc(kind: RelocationType) -> Parts {
    match kind {
        elf::R_PPC_ADDR32 => absolute(Field::WORD),
        elf::R_PPC64_ADDR64 => absolute(Field::Data(8)),
        elf::R_PPC_REL32 => relative(Field::WORD),
        elf::R_PPC_ADDR16_LO => absolute(Field::Data(2)),
        elf::R_PPC_ADDR16_HA => absolute(Field::PowerPcHigh),
        elf::R_PPC_REL16_LO => relative(Field::Data(2)),
        elf::R_PPC_REL16_HA => relative(Field::PowerPcHigh),
        elf::R_PPC_REL24 | elf::R_PPC_LOCAL24PC => relative(Field::bits(2, 24, 2)),
        elf::R_PPC_PLTREL24 => Some((Subject::Callee, Base::Place, Field::bits(2, 24, 2))),
        elf::R_PPC_REL14 => relative(Field::bits(2, 14, 2)),
        elf::R_PPC_GOT16 => Some((Subject::Slot, Base::Got, Field::Data(2))),
        _ => None,
    }
}

fn riscv(kind: RelocationType) -> Parts {
    const STORE: Field = Field::Scattered(4, &[(0, 5, 7), (5, 7, 25)]);
    const BRANCH: Field = Field::Scattered(4, &[(11, 1, 7), (1, 4, 8), (5, 6, 25), (12, 1, 31)]);
    const JUMP: Field = Field::Scattered(4, &[(12, 8, 12), (11, 1, 20), (1, 10, 21), (20, 1, 31)]);
    const SHORT_BRANCH: Field =
        Field::Scattered(2, &[(5, 1, 2), (1, 2, 3), (6, 2, 5), (3, 2, 10), (8, 1, 12)]);
    const SHORT_JUMP: Field = Field::Scattered(
        2,
        &[(5, 1, 2), (1, 3, 3), (7, 1, 6), (6, 1, 7), (10, 1, 8), (8, 2, 9), (4, 1, 11), (11, 1, 12)],
    );
    match kind {
        elf::R_RISCV_32 | elf::R_RISCV_SET32 => absolute(Field::WORD),
        elf::R_RISCV_64 => absolute(Field::Data(8)),
        elf::R_RISCV_32_PCREL | elf::R_RISCV_PLT32 => relative(Field::WORD),
        elf::R_RISCV_BRANCH => relative(BRANCH),
        elf::R_RISCV_JAL => relative(JUMP),
        elf::R_RISCV_RVC_BRANCH => relative(SHORT_BRANCH),
        elf::R_RISCV_RVC_JUMP => relative(SHORT_JUMP),
        elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT => relative(Field::RiscVCall),
        elf::R_RISCV_HI20 => absolute(Field::RiscVHigh),
        elf::R_RISCV_LO12_I => absolute(Field::bits(0, 12, 20)),
        elf::R_RISCV_LO12_S => absolute(STORE),
        elf::R_RISCV_PCREL_HI20 => relative(Field::RiscVHigh),
        elf::R_RISCV_GOT_HI20 => Some((Subject::Slot, Base::Place, Field::RiscVHigh)),
        elf::R_RISCV_PCREL_LO12_I => Some((Subject::HighHalf, Base::Zero, Field::bits(0, 12, 20))),
        elf::R_RISCV_PCREL_LO12_S => Some((Subject::HighHalf, Base::Zero, STORE)),
        RelocationType(add @ 33..=36) => absolute(Field::Add(1 << (add - 33))),
        RelocationType(subtract @ 37..=40) => absolute(Field::Subtract(1 << (subtract - 37))),
        _ => None,
    }
}
