//! Patches must be the bytes that LLVM's assembler makes.

use std::process::Command;

use proptest::prelude::*;
use regate_image::{Abi, Address, Arch, Endian, Target};
use regate_patch::{Branch, Site};
use regate_testkit::damage::{self, seeded};

const START: Address = Address(0x10040);
/// Labels around the code: `back` at 0x10000, `ahead` at 0x100a0 and `far` at 0x10ac0.
const FRAME: &str = ".text\nback: .org 0x40\nCODE\n.org 0xa0\nahead: .org 0xac0\nfar: .org 0xad0\n";

struct Machine {
    flags: &'static str,
    prologue: &'static str,
    arch: Arch,
    endian: Endian,
}

const fn little(flags: &'static str, prologue: &'static str, arch: Arch) -> Machine {
    Machine { flags, prologue, arch, endian: Endian::Little }
}

const X86: Machine = little("--target=i686-linux-gnu", ".intel_syntax noprefix", Arch::X86);
const X86_64: Machine = little("--target=x86_64-linux-gnu", ".intel_syntax noprefix", Arch::X86_64);
const ARM: Machine = little("--target=armv7a-linux-gnueabi", ".arm", Arch::Arm);
const THUMB: Machine = little("--target=armv7a-linux-gnueabihf", ".thumb", Arch::Arm);
const AARCH64: Machine = little("--target=aarch64-linux-gnu", "", Arch::Aarch64);
const RISCV: Machine = little("--target=riscv64-linux-gnu -mno-relax", ".option norvc", Arch::RiscV64);
const RISCV_C: Machine = little("--target=riscv64-linux-gnu -mno-relax", ".option rvc", Arch::RiscV64);
const MIPS: Machine =
    Machine { endian: Endian::Big, ..little("--target=mips-linux-gnu", ".set noreorder", Arch::Mips) };
const POWERPC: Machine =
    Machine { endian: Endian::Big, ..little("--target=powerpc-linux-gnu", "", Arch::PowerPc) };

impl Machine {
    /// What LLVM makes of `code` at `START`, followed by zeros.
    fn reference(&self, code: &str) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        let run = |command: &mut Command| regate_testkit::output(command.current_dir(&folder));
        let source = format!("{}\n{}", self.prologue, FRAME.replace("CODE", &code.replace(';', "\n")));
        std::fs::write(folder.path().join("a.s"), source).unwrap();
        run(Command::new("clang").args(self.flags.split(' ')).args(["-c", "a.s"]));
        run(Command::new("ld.lld").args(["-Ttext=0x10000", "-e0x10000", "a.o"]));
        run(Command::new("llvm-objcopy").args(["-O", "binary", "-j", ".text", "a.out", "a.bin"]));
        std::fs::read(folder.path().join("a.bin")).unwrap()[0x40..0xa0].to_vec()
    }

    fn site<'a>(&self, bytes: &'a [u8]) -> Site<'a> {
        let target = Target { arch: self.arch, endian: self.endian, abi: Abi::SysV };
        Site { target, thumb: self.prologue == ".thumb", address: START, bytes }
    }
}

fn resolve(text: &str) -> Result<Address, String> {
    match text {
        "back" | "Main" => Ok(Address(0x10000)),
        "ahead" | "sym.imp.puts" => Ok(Address(0x100a0)),
        "far" | "back+0xac0" => Ok(Address(0x10ac0)),
        _ => text.parse().map_err(|_| format!("no {text}")),
    }
}

#[test]
fn branches_are_inverted_forced_and_removed() {
    for (machine, original, inverted, forced, removed) in [
        (
            X86_64,
            "je back; jl far; jae ahead",
            "jne back; jge far; jb ahead",
            "jmp back; nop; jmp far; jmp ahead",
            ".fill 10, 1, 0x90",
        ),
        (
            ARM,
            "beq back; blgt far; bxne lr",
            "bne back; blle far; bxeq lr",
            "b back; bl far; bx lr",
            "nop; nop; nop",
        ),
        (
            THUMB,
            "beq back; cbz r1, ahead; bgt.w far; bhi.w back",
            "bne back; cbnz r1, ahead; ble.w far; bls.w back",
            "b back; b ahead; b.w far; b.w back",
            ".rept 6; nop; .endr",
        ),
        (
            AARCH64,
            "b.eq back; cbz x1, far; tbnz w2, #3, ahead",
            "b.ne back; cbnz x1, far; tbz w2, #3, ahead",
            "b back; b far; b ahead",
            "nop; nop; nop",
        ),
        (
            RISCV,
            "beq a0, a1, back; bltu a0, a1, far",
            "bne a0, a1, back; bgeu a0, a1, far",
            "j back; j far",
            "nop; nop",
        ),
        (
            RISCV_C,
            "beqz a0, back; bnez a1, ahead",
            "bnez a0, back; beqz a1, ahead",
            "j back; j ahead",
            "nop; nop",
        ),
        (
            MIPS,
            "beq $2, $3, back; bltz $4, far; blez $4, ahead",
            "bne $2, $3, back; bgez $4, far; bgtz $4, ahead",
            "b back; b far; b ahead",
            "nop; nop; nop",
        ),
        (
            POWERPC,
            "beq 7, back; bdnz far; bltlr",
            "bne 7, back; bdz far; bgelr",
            "bc 20, 0, back; bc 20, 0, far; blr",
            "nop; nop; nop",
        ),
    ] {
        let code = machine.reference(original);
        let site = machine.site(&code);
        for (change, expected) in
            [(Branch::Invert, inverted), (Branch::Always, forced), (Branch::Never, removed)]
        {
            let mut patched = Vec::new();
            for _ in original.split(';') {
                let here =
                    Site { address: START + patched.len() as u64, bytes: &code[patched.len()..], ..site };
                patched.extend(here.branch(change).unwrap_or_else(|error| panic!("{expected}: {error}")));
            }
            patched.resize(code.len(), 0);
            assert_eq!(patched, machine.reference(expected), "{expected}");
        }
    }
}

#[test]
fn assembly_is_read_as_the_disassembler_prints_it() {
    for (machine, given, meant) in [
        (
            X86,
            "push 5; call 0x10ac0; mov eax, [ebx+8]; jz Main; call eax",
            "push 5; call far; mov eax, [ebx+8]; jz back; call eax",
        ),
        (
            X86_64,
            "\u{feff}MOV EAX, 1\r\n\tjmp short 0x100a0 // on\r\ncall sym.imp.puts",
            "mov eax, 1; jmp ahead; call ahead",
        ),
        (
            X86_64,
            "lea rdi, [0x10ac0]; cmp dword ptr [Main], 7; mov al, [rdi]",
            "lea rdi, [rip+far]; cmp dword ptr [rip+back], 7; mov al, [rdi]",
        ),
        (
            X86_64,
            "again: dec ecx; jnz again; jmp back+0xac0; call r8",
            "again: dec ecx; jnz again; jmp far; call r8",
        ),
        (
            X86_64,
            "mov rax, qword ptr fs:[0x28]; lea rsi, [rip + Main]",
            "mov rax, qword ptr fs:[0x28]; lea rsi, [rip+back]",
        ),
        (X86_64, "movl $1, %eax; call 0x10000", "mov eax, 1; call back"),
        (
            ARM,
            "mov r0, #1; bne 0x10000; bl #0x10ac0; blx r3; bic r0, r0, #3",
            "mov r0, #1; bne back; bl far; blx r3; bic r0, r0, #3",
        ),
        (
            THUMB,
            "movs r0, #1; cbz r0, 0x100a0; beq 0x10000; bl far; b.w 0x10000",
            "movs r0, #1; cbz r0, ahead; beq back; bl far; b.w back",
        ),
        (
            AARCH64,
            "mov w0, #1; tbz w0, #3, 0x100a0; b.ne Main; adr x1, 0x10ac0; ret",
            "mov w0, #1; tbz w0, #3, ahead; b.ne back; adr x1, far; ret",
        ),
        (
            RISCV,
            "li a0, 1; beq a0, a1, 0x10000; call far; j 0x100a0; ret",
            "li a0, 1; beq a0, a1, back; jal far; j ahead; ret",
        ),
        (RISCV_C, "li a0, 1; beqz a0, 0x10000; j 0x100a0; ret", "li a0, 1; beqz a0, back; j ahead; ret"),
    ] {
        let expected = machine.reference(meant);
        let mut made = machine
            .site(&expected)
            .assemble(given, &resolve)
            .unwrap_or_else(|error| panic!("{given}: {error}"))
            .bytes;
        made.resize(expected.len(), 0);
        assert_eq!(made, expected, "{given}");
    }
}

#[test]
fn forms_that_the_assembler_lacks_or_gets_wrong_are_found() {
    for (machine, code) in [
        (AARCH64, "orr w0, w0, #0xc; tst x0, #8; and x1, x1, #0xffffffff0; str x0, [x20, x1, lsl #3]"),
        (AARCH64, "ldr x4, [x20, w3, sxtw #3]; stp q0, q1, [x5]; add x0, x0, #0x1000; fmov d0, x3"),
        (
            THUMB,
            "add.w r2, r5, r0, lsl #3; and r3, r3, #3; ldr.w r3, [r0, #0x88]; strd r5, r4, [r7]; bpl.w back",
        ),
        (
            THUMB,
            "mov.w lr, #-1; push.w {r4, r5, r8, lr}; add sp, #0xc; bfc r3, #4, #1; vpop {d8}; movw r0, #0x1234",
        ),
        (THUMB, "1: cmp r0, #9; ite eq; moveq r0, #1; addne r8, r8, #2; cbnz r1, 2f; b 1b; 2: bx lr"),
        (MIPS, "addiu $v0, $zero, 1; lw $t9, -0x7fe0($gp); beq $v0, $v1, back; sb $zero, ($s7); jr $ra; nop"),
        (POWERPC, "bdz back; bl far; blr"),
        (X86_64, "stay: jmp stay; jz 1f; .fill 3, 1, 0x90; 1: ret"),
        (X86_64, "movsxd rax, [r15+rax*4]; cmp eax, -1; setz al; sal ebx, 2; mov byte ptr [rdi - 4], 'A'"),
    ] {
        let expected = machine.reference(code);
        let mut made = machine.site(&expected).assemble(code, &resolve).unwrap().bytes;
        made.resize(expected.len(), 0);
        assert_eq!(made, expected, "{code}");
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let site = X86_64.site(&[0x31, 0xc0, 0xe3, 0x00]);
    let jrcxz = X86_64.site(&site.bytes[2..]);
    for (outcome, message) in [
        (site.assemble("nop; frob eax", &resolve).map(|made| made.bytes), "`frob eax`: unknown mnemonic"),
        (site.assemble("movsxd [rax]", &resolve).map(|made| made.bytes), "movsxd [rax]"),
        (site.assemble("lea rdi, [r15 Main]", &resolve).map(|made| made.bytes), "have no such form"),
        (site.assemble("call missing", &resolve).map(|made| made.bytes), "no missing"),
        (site.assemble(" // nothing", &resolve).map(|made| made.bytes), "holds no instruction"),
        (site.assemble(".fill 100000000, 1, 0", &resolve).map(|made| made.bytes), "limit"),
        (
            X86.site(&[0x90]).assemble("jecxz ahead", &resolve).map(|made| made.bytes),
            "the nearest is `jcxz 0x100a0`",
        ),
        (site.branch(Branch::Invert), "`xor eax, eax` at 0x10040 is not a conditional branch"),
        (jrcxz.branch(Branch::Invert), "has no such form"),
        (X86.site(&[0x90]).returning(Some(1 << 32), 0), "does not fit a register of 32 bits"),
        (
            MIPS.site(&[0; 4]).assemble("frob $v0", &resolve).map(|made| made.bytes),
            "as the disassembler prints it",
        ),
    ] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn damaged_assembly_is_refused_or_gives_bytes() {
    let intel = [
        "again: movsxd rax, [r15+rax*4]; jnz again+2; call short far",
        "lea rdi, [rel Main]; mov byte ptr fs:[rdi - 4], 'A' + 1 // text",
        "movl $1, 8(%eax,%ebx,2); jmp 1f; .fill 3, 1, 0x90; 1: .byte 1, 2; ret 0Ch",
    ];
    // On the other processors a statement that does not assemble costs a search, so they get few cases.
    for (machine, samples, cases) in [
        (X86_64, &intel[..], 600),
        (X86, &intel, 200),
        (THUMB, &["1: ite eq; moveq r0, #1; addne r8, r8, #2; b 1b; push {r4, lr}"], 8),
        (AARCH64, &["add x0, x0, #1, lsl #12; tbz w0, #3, ahead; ldr x4, [x20, #-8]!"], 8),
        (RISCV_C, &["li a0, -1; call far; sd ra, 8(sp)"], 8),
        (MIPS, &["lw $t9, -0x7fe0($gp); beq $v0, $v1, back"], 8),
    ] {
        proptest!(seeded(cases), |(text in damage::text(samples))| {
            let made = machine.site(&[1, 0, 1, 0]).assemble(&text, &resolve);
            prop_assert!(made.map_or(true, |made| !made.bytes.is_empty()));
        });
    }
}

#[test]
fn damaged_signatures_are_mended_or_left_alone() {
    let file = regate_testkit::Program::new("linkage.c", "macos-arm64").flags(&["-O2"]).bytes();
    let image = regate_image::load(file.clone(), &Default::default(), None).unwrap();
    let signature = file.windows(4).rposition(|magic| magic == b"\xfa\xde\x0c\xc0").unwrap();
    proptest!(seeded(60), |(edits in damage::edits(&file, &[0..1400, signature..signature + 96], true))| {
        let damaged = damage::apply(&file, &edits);
        let mut mended = damaged.clone();
        let is_updated = regate_patch::mend_signature(&image, &mut mended).is_some_and(|note| note.contains("updated"));
        prop_assert!(is_updated || mended == damaged);
    });
}
