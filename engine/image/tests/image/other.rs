//! Raw code, and files that are not native programs.

use std::process::Command;

use regate_image::{LoadError, Mode, identify};

use crate::*;

pub fn raw(arch: &str, base: u64) -> LoadOptions {
    LoadOptions { arch: Some(arch.into()), base: Some(Address(base)), ..LoadOptions::default() }
}

fn refusal(bytes: &[u8], options: &LoadOptions) -> String {
    load(Arc::new(bytes.to_vec()), options, None).err().expect("it must not load").to_string()
}

/// What a shell command writes to the file `out`, given a program as `$0`.
fn made_by(script: &str, program: &Program) -> Arc<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    regate_testkit::output(Command::new("sh").current_dir(&folder).args(["-c", script]).arg(program.path()));
    Arc::new(std::fs::read(folder.path().join("out")).unwrap())
}

fn firmware() -> Program {
    Program::new("firmware.c", "bare").flags(&["--target=thumbv7m-none-eabi", "-T", "firmware.ld"])
}

pub fn firmware_bytes() -> Arc<Vec<u8>> {
    made_by("llvm-objcopy -O binary $0 out", &firmware())
}

#[test]
fn firmware_starts_at_its_reset_vector() {
    let program = firmware();
    let bytes = firmware_bytes();
    assert!(refusal(&bytes, &LoadOptions::default()).contains("`arch` thumb and `base` 0x8000000"));

    let image = load(bytes.clone(), &raw(" Cortex-M3 ", 0x800_0000), None).unwrap();
    assert_eq!(image.entry, Some(at(&program, "reset")));
    assert_eq!(image.mode_at(at(&program, "tick")), Some(Mode::Thumb));
    assert_eq!(named(&image, "SysTick_Handler"), at(&program, "tick"));
    assert_eq!(
        entries(&image, EntryKind::InterruptVector),
        ["reset", "idle", "tick"].map(|name| at(&program, name)).into()
    );
    assert!(load(bytes, &raw("thumb", 0), None).unwrap().problems()[0].contains("probably 0x8000000"));
}

#[test]
fn options_that_do_not_fit_are_refused() {
    let program = linkage("x86-64").bytes();
    assert!(refusal(&program, &raw("mips", 0)).contains("add `raw`"));
    assert!(refusal(&[0x90; 16], &raw("z80", 0)).contains("not a known `arch`"));
    assert!(refusal(&[0x90; 16], &raw("x86", 0xffff_fff8)).contains("lower `base`"));
    assert!(
        refusal(&[0x90; 16], &LoadOptions { entry: Some(Address(16)), ..raw("x86", 0) })
            .contains("not in the file")
    );
    assert_eq!(load(Arc::default(), &LoadOptions::default(), None).err(), Some(LoadError::Empty));
    let image = load(program, &LoadOptions { raw: true, ..raw("mips", 0x1000) }, None).unwrap();
    assert!(image.bytes_at(Address(0x1000)).starts_with(b"\x7fELF"));
}

#[test]
fn other_files_are_named_with_the_tool_to_use() {
    let zip = |member| format!("cp $0 {member} && python3 -m zipfile -c out {member}");
    for (script, what, tool) in [
        (&*zip("AndroidManifest.xml"), "Android package", "jadx"),
        (&zip("sample"), "ZIP archive", "unzip"),
        ("gzip -c $0 > out", "gzip", "tar xf"),
        ("tar cf out $0", "tar archive", "tar xf"),
        ("ar rc out $0", "static library", "ar x"),
        ("llvm-objcopy -O ihex $0 out", "Intel HEX", "objcopy"),
        ("printf '#!/bin/sh\\nid\\n' > out", "script", "cat"),
        ("printf 'Write-Host é\\r\\n' > out", "text file", "cat"),
    ] {
        let bytes = made_by(script, &firmware());
        let message = refusal(&bytes, &LoadOptions::default());
        assert!(message.contains(what) && message.contains(tool), "{message}");
        assert!(identify(&bytes[..bytes.len().min(4096)]).contains(what));
    }
}

#[test]
fn a_dotnet_header_gives_a_notice() {
    let mut bytes = linkage("mingw64").bytes().to_vec();
    assert_eq!(open_bytes(Arc::new(bytes.clone())).notice(), None);
    let directory = usize::from(bytes[0x3c]) + 24 + 112 + 14 * 8;
    bytes[directory..directory + 8].copy_from_slice(&[0, 0x10, 0, 0, 72, 0, 0, 0]);
    assert!(open_bytes(Arc::new(bytes)).notice().unwrap().to_string().contains("ILSpy"));
}

#[test]
fn the_mark_of_upx_gives_a_notice() {
    let mut bytes = without_sections(&linkage("x86-64").flags(&["-static"]).bytes()).to_vec();
    bytes[0x3f0..0x3f4].copy_from_slice(b"UPX!");
    let image = load(Arc::new(bytes), &LoadOptions::default(), None).unwrap();
    assert!(image.notice().unwrap().next.contains("upx -d"));
}

#[test]
fn a_header_is_enough_to_identify_a_program() {
    for (toolchain, expected) in [
        ("mips", "ELF mips PIE executable"),
        ("mingw64", "PE x86-64 executable"),
        ("macos-arm64", "Mach-O aarch64 PIE executable"),
    ] {
        assert_eq!(identify(&linkage(toolchain).bytes()[..4096]), expected);
    }
}
