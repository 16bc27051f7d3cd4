use regate_analysis::{Disassembler, FlowKind, Scanner};
use regate_image::{Abi, Address, Arch, Endian, Target};

use crate::{Subject, flow_programs};

fn disassembler(arch: Arch) -> Disassembler {
    Disassembler::new(Target { arch, endian: Endian::Little, abi: Abi::SysV }, false).unwrap()
}

#[test]
fn describes_single_instructions() {
    use FlowKind::*;
    let check = |arch, bytes: &[u8], mnemonic, operands, flow, constants: &[u64]| {
        let mut disassembler = disassembler(arch);
        let found = disassembler.decode(bytes, Address(0x1000));
        assert_eq!((found.mnemonic(), found.operands(), found.flow), (mnemonic, operands, flow));
        assert_eq!((usize::from(found.length), &found.constants[..]), (bytes.len(), constants), "{mnemonic}");
    };
    check(Arch::X86_64, b"\xe8\x0b\0\0\0", "call", "0x1010", Call, &[]);
    check(Arch::X86_64, b"\x74\xfe", "je", "0x1000", Jump, &[]);
    check(Arch::X86_64, b"\x48\x8d\x05\x09\0\0\0", "lea", "rax, [0x1010]", Next, &[]);
    check(Arch::X86_64, b"\x83\xf0\xff", "xor", "eax, 0xffffffff", Next, &[0xffff_ffff]);
    check(Arch::X86_64, b"\xf3\xc3", "rep ret", "", Return, &[]);
    check(Arch::X86_64, b"\x06", "(bad)", "", Invalid, &[]);
    check(Arch::X86, b"\x0f\x0b", "ud2", "", Trap, &[]);
    check(Arch::Aarch64, &0x9400_0004_u32.to_le_bytes(), "bl", "0x1010", Call, &[]);
    check(Arch::Aarch64, &0x5280_0540_u32.to_le_bytes(), "mov", "w0, #0x2a", Next, &[42]);
    check(Arch::Aarch64, b"\xc0\x03", "(bad)", "", Invalid, &[]);
}

#[test]
fn corrects_what_capstone_misreads() {
    for (arch, word, text) in [
        (Arch::PowerPc, 0x429f_0005_u32, "bcl 20, 31, 0x1004"),
        (Arch::Mips, 0x4622_013c, "c.lt.d $fcc1, $f0, $f2"),
    ] {
        let mut disassembler =
            Disassembler::new(Target { arch, endian: Endian::Big, abi: Abi::SysV }, false).unwrap();
        assert_eq!(disassembler.decode(&word.to_be_bytes(), Address(0x1000)).text, text);
    }
}

#[test]
fn refuses_a_processor_it_does_not_know() {
    let target =
        Target { arch: Arch::Other { name: "sparc", bits: 32 }, endian: Endian::Big, abi: Abi::SysV };
    assert!(Disassembler::new(target, false).is_err_and(|error| error.to_string().contains("sparc")));
}

#[test]
fn finds_the_instructions_that_objdump_does() {
    for (toolchain, objdump) in
        [("x86-64", "objdump"), ("x86", "objdump"), ("aarch64", "aarch64-linux-gnu-objdump")]
    {
        let subject = Subject::stripped("flow.c", toolchain, &["-O2"]);
        let listing = subject.program.inspect(objdump, &["-d", "--no-show-raw-insn"]);
        let lines = listing.lines().filter_map(|line| line.split_once(":\t"));
        let mut expected: Vec<(Address, _)> =
            lines.map(|(address, text)| (address.parse().unwrap(), text)).collect();
        let choose = subject.function("choose");
        expected.retain(|(address, _)| choose.contains(*address));
        let mut disassembler = Disassembler::for_image(&subject.image, choose.thumb).unwrap();
        let mut expected = expected.into_iter();
        for range in &choose.ranges {
            disassembler.visit(&subject.image, range.clone(), |found| {
                let (address, text) = expected.next().unwrap();
                assert_eq!(found.address, address);
                assert!(found.target.is_none_or(|target| text.contains(&format!("{target:x}"))), "{text}");
            });
        }
        assert_eq!(expected.next(), None);
    }
}

#[test]
fn a_scanner_recalls_only_what_printing_would_give() {
    for Subject { title, image, analysis, .. } in flow_programs() {
        let mut scanner = Scanner::new(image).unwrap();
        let (mut texts, mut count) = (Vec::new(), 0);
        for function in analysis.functions() {
            let mut disassembler = Disassembler::for_image(image, function.thumb).unwrap();
            for range in &function.ranges {
                scanner.seek(range.clone(), function.thumb);
                disassembler.visit(image, range.clone(), |expected| {
                    assert_eq!(scanner.position(), Some(expected.address), "{title}");
                    let index = scanner.summary(|found| {
                        texts.push(found.text.clone());
                        texts.len() - 1
                    });
                    assert_eq!(texts[index], expected.text, "{title} at {}", expected.address);
                    count += 1;
                });
                assert_eq!(scanner.position(), None, "{title}");
            }
        }
        assert!(texts.len() < count || title.starts_with("thumb"), "{title}: nothing was recalled");
    }
}

#[test]
fn every_constant_is_found_by_its_value() {
    for Subject { title, image, analysis, .. } in flow_programs() {
        for function in analysis.functions() {
            for (address, value) in analysis.constants(image, function) {
                let uses = analysis.uses_of_constant(image, function, value);
                assert!(uses.contains(&address), "{title}: {value:#x} at {address}");
            }
        }
    }
}
