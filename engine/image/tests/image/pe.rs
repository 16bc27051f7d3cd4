use std::process::Command;

use regate_image::{Kind, SymbolSource};

use crate::*;

/// Imports `closesocket` by ordinal and `MessageBeep` on first use, and forwards one export.
pub fn library(flags: &[&str]) -> Program {
    let imports = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let [sockets, user] =
        [("WS2_32", "closesocket @3 NONAME"), ("USER32", "MessageBeep")].map(|(name, export)| {
            let (definition, library) =
                (tempfile::NamedTempFile::new().unwrap(), imports.join(format!("{name}.lib")));
            let fresh = tempfile::NamedTempFile::new_in(imports).unwrap();
            std::fs::write(&definition, format!("LIBRARY {name}.dll\nEXPORTS\n{export}\n")).unwrap();
            let mut tool = Command::new("llvm-dlltool");
            regate_testkit::output(
                tool.args(["-m", "i386:x86-64", "-d"]).arg(definition.path()).arg("-l").arg(fresh.path()),
            );
            fresh.persist(&library).unwrap();
            library.display().to_string()
        });
    let link = "-Wl,-delayload:USER32.dll,-export:sleep=KERNEL32.Sleep";
    Program::new("library.c", "msvc64")
        .flags(&["-fms-extensions", MSVCRT_64, &sockets, &user, link])
        .flags(flags)
}

pub fn with_version() -> Program {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (fresh, resources) = (tempfile::NamedTempFile::new_in(folder).unwrap(), folder.join("version.o"));
    let source = regate_testkit::source("version.rc");
    regate_testkit::output(
        Command::new("i686-w64-mingw32-windres").args(["-O", "coff"]).arg(source).arg(fresh.path()),
    );
    fresh.persist(&resources).unwrap();
    linkage("mingw32").flags(&[&resources.display().to_string()]).stripped()
}

pub fn with_pdb(program: &Program) -> Image {
    let pdb = std::fs::read(program.path().with_file_name(open(program).pdb_name().unwrap())).unwrap();
    load(program.bytes(), &LoadOptions::default(), Some(&pdb)).unwrap()
}

fn fields<'a>(listing: &'a str, label: &'a str) -> impl Iterator<Item = &'a str> {
    listing.lines().filter_map(move |line| line.trim().strip_prefix(label))
}

#[test]
fn mingw_programs_have_their_pointers_imports_and_names() {
    for toolchain in ["mingw64", "mingw32"] {
        let program = linkage(toolchain);
        let image = open(&program);
        check_linkage(&image, |name| named(&image, name));
        for name in ["main", "square", "counter"] {
            assert_eq!(named(&image, name), at(&program, name));
        }
        assert_eq!(image.entry, Some(at(&program, "mainCRTStartup")));
        assert!(unwind_starts(&image).contains(&at(&program, "main")), "{toolchain}");

        let listing = program.inspect("llvm-readobj", &["--coff-imports"]);
        let expected: Vec<_> =
            fields(&listing, "Symbol: ").filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(image.imports().iter().map(|import| &import.name).collect::<Vec<_>>(), expected);
        let slot = at(&program, if toolchain == "mingw64" { "__imp_puts" } else { "__imp__puts" });
        assert_eq!(image.import_at(slot).unwrap().library.as_deref(), Some("msvcrt.dll"));

        let listing = program.inspect("llvm-readobj", &["--coff-basereloc"]);
        let relocations = fields(&listing, "Type: ").zip(fields(&listing, "Address: "));
        let slots =
            relocations.filter(|(kind, _)| *kind != "ABSOLUTE").map(|(_, rva)| image.base + hex(rva).0);
        assert_eq!(
            image.pointers().iter().map(|pointer| pointer.slot).collect::<BTreeSet<_>>(),
            slots.collect()
        );
    }
}

#[test]
fn a_library_has_exports_delayed_imports_callbacks_and_handlers() {
    let image = with_pdb(&library(&["-Wl,-dll"]));
    assert_eq!(image.kind, Kind::SharedLibrary);
    let import = |name| image.imports().iter().find(|import| import.name == name).unwrap();
    assert_eq!((import("closesocket").ordinal, import("closesocket").delayed), (Some(3), false));
    assert!(import("MessageBeep").delayed);
    assert_eq!(import("MessageBeep").slots, [named(&image, "__imp_MessageBeep")]);
    assert!(!image.is_read_only(import("puts").slots[0]));

    let export = |name| image.exports().iter().find(|export| export.name == name).unwrap();
    assert_eq!(export("sleep").forwarder.as_deref(), Some("KERNEL32.Sleep"));
    let described = &image.symbols_at(export("shared_add").address.unwrap())[0];
    assert_eq!((described.name.as_str(), described.source), ("shared_add", SymbolSource::Pdb));
    assert_eq!(entries(&image, EntryKind::TlsCallback), [named(&image, "on_thread")].into());
    assert_eq!(image.landing_pads()[0].function, named(&image, "careful"));
}

#[test]
fn a_driver_is_told_by_its_subsystem() {
    let image = open(&library(&["-Wl,-subsystem:native,-driver"]));
    assert_eq!(image.kind, Kind::Driver);
}

#[test]
fn the_function_table_of_arm64_has_exact_ranges() {
    let program = Program::new("linkage.c", "msvc-arm64").flags(&["-Wl,-force:unresolved"]);
    let image = with_pdb(&program);
    let main = &image.symbols_at(image.entry.unwrap())[0];
    assert_eq!(main.name, "main");
    assert!(image.unwind().iter().any(|entry| entry.range == (main.address..main.address + main.size)));
}

#[test]
fn the_version_resource_names_the_company_and_the_file() {
    let details = open(&with_version()).facts().details;
    let detail = |wanted| details.iter().find(|(label, _)| *label == wanted).map(|(_, text)| text.as_str());
    assert_eq!(
        ["company", "description", "original name"].map(detail),
        [Some("Example Tools"), None, Some("linkage.exe")]
    );
}
