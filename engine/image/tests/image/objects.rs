//! A relocatable object, once loaded, must refer to what its source refers to.

use std::process::Command;

use regate_image::{Kind, SectionKind};

use crate::*;

#[test]
fn data_is_linked_on_every_processor() {
    let others = ["mingw32", "mingw64", "msvc32", "msvc64", "msvc-arm64", "macos-x86-64", "macos-arm64"];
    for (toolchains, models) in
        [(&LINUX[..], ["-fPIC", "-fno-pic"]), (&others, ["-fcommon", "-ffunction-sections"])]
    {
        for (toolchain, model) in
            toolchains.iter().flat_map(|toolchain| models.map(|model| (toolchain, model)))
        {
            let image = open(&linkage(toolchain).flags(&["-c", model]));
            assert_eq!(image.kind, Kind::Object);
            check_linkage(&image, |name| named(&image, name));
            assert_eq!(image.read_pointer(named(&image, "printer")), Some(named(&image, "puts")));
            assert!(
                entries(&image, EntryKind::Initializer).contains(&named(&image, "prepare")),
                "{toolchain}"
            );
        }
    }
}

/// GNU ld, told to put every section and import where the loader did, must write the same code.
#[test]
fn code_is_linked_as_ld_links_it() {
    for (toolchain, triple, flags) in [
        ("x86-64", "x86_64-linux-gnu", &[][..]),
        ("x86", "i686-linux-gnu", &[]),
        ("aarch64", "aarch64-linux-gnu", &[]),
        ("arm", "arm-linux-gnueabihf", &[]),
        ("thumb", "arm-linux-gnueabihf", &[]),
        ("mips", "mips-linux-gnu", &["-mno-abicalls", "-G0"]),
        ("powerpc", "powerpc-linux-gnu", &["-msdata=none"]),
        ("riscv64", "riscv64-linux-gnu", &["-mno-relax", "-mcmodel=medany"]),
    ] {
        let program = linkage(toolchain).flags(&["-c", "-fno-pic", "-fno-merge-constants"]).flags(flags);
        let image = open(&program);
        let kinds =
            [SectionKind::Code, SectionKind::Data, SectionKind::ReadOnlyData, SectionKind::Uninitialized];
        let sections = image.sections().iter().filter(|section| kinds.contains(&section.kind));
        let placed =
            sections.map(|section| format!("{0} {1} : {{ *({0}) }}\n", section.name, section.range.start));
        let imports =
            image.imports().iter().map(|import| format!("{} = {};\n", import.name, import.address.unwrap()));
        let script = format!(
            "{} SECTIONS {{ {} /DISCARD/ : {{ *(*) }} }}",
            String::from_iter(imports),
            String::from_iter(placed)
        );
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("script"), script).unwrap();
        let mut ld = Command::new(format!("{triple}-ld"));
        regate_testkit::output(
            ld.current_dir(&folder).args(["-T", "script", "-o", "linked"]).arg(program.path()),
        );
        let linked = load(
            Arc::new(std::fs::read(folder.path().join("linked")).unwrap()),
            &LoadOptions::default(),
            None,
        )
        .unwrap();
        assert!(!image.code_ranges().is_empty());
        for code in image.code_ranges() {
            assert_eq!(image.bytes_in(code.clone()), linked.bytes_in(code.clone()), "{toolchain}");
        }
    }
}

#[test]
fn a_beacon_object_file_has_its_imports_and_their_libraries() {
    for toolchain in ["mingw32", "mingw64", "msvc-arm64"] {
        let program = Program::new("bof.c", toolchain).flags(&["-c", "-O1"]);
        let image = open(&program);
        let imports = image.imports().iter().map(|import| (import.name.as_str(), import.library.as_deref()));
        let expected = [("BeaconPrintf", None), ("GetCurrentProcessId", Some("KERNEL32.dll"))];
        assert_eq!(BTreeSet::from_iter(imports), expected.into());
        assert!(image.imports().iter().all(|import| image.read_pointer(import.slots[0]) == import.address));
        assert_eq!(unwind_starts(&image), [named(&image, "go")].into(), "{toolchain}");
        assert!(regate_image::identify(&program.bytes()).starts_with("COFF"));
        let as_code = LoadOptions { arch: Some("x86".into()), ..LoadOptions::default() };
        assert_eq!(load(program.bytes(), &as_code, None).unwrap().kind, Kind::Firmware);
    }
}

#[test]
fn a_negative_distance_to_the_global_pointer_wraps() {
    let image = open(&linkage("mips").flags(&["-c", "-fPIC"]));
    // The `addiu gp, gp, %lo(_gp_disp)` of `main`, with an addend that leads to just before it.
    let mut places = (0..8).map(|index| named(&image, "main") + 4 * index);
    let place = places.find(|place| image.read_uint(*place, 2) == Some(0x279c)).unwrap();
    let addend = (place.offset(-1) - image.global_pointer().unwrap()) as u16;
    let mut bytes = image.file().to_vec();
    bytes[image.file_offset(place + 2).unwrap() as usize..][..2].copy_from_slice(&addend.to_be_bytes());
    assert_eq!(open_bytes(Arc::new(bytes)).read_uint(place + 2, 2), Some(3));
}
