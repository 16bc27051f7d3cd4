use regate_image::{SymbolSource, demangle};

use crate::*;

#[test]
fn dwarf_names_what_has_no_symbol() {
    for (source, flags, names) in [
        ("linkage.c", ["-g", "-O2"], &["twice", "main", "counter"][..]),
        ("linkage.c", ["-gdwarf-4", "-gz"], &["twice", "main", "counter"]),
        ("throwing.cpp", ["-g", "-O2"], &["_ZN6shapes7guardedEi"]),
    ] {
        let program = Program::new(source, "x86-64").flags(&flags);
        let copy = tempfile::NamedTempFile::new().unwrap();
        let mut objcopy = std::process::Command::new("objcopy");
        regate_testkit::output(
            objcopy.args(["--strip-all", "--keep-section=.debug*"]).arg(program.path()).arg(copy.path()),
        );
        let image = open_bytes(Arc::new(std::fs::read(copy.path()).unwrap()));
        for name in names {
            let symbol = &image.symbols_at(at(&program, name))[0];
            assert_eq!((symbol.name.as_str(), symbol.source), (*name, SymbolSource::Dwarf));
        }
    }
}

#[test]
fn a_pdb_names_only_its_own_program() {
    let program = Program::new("linkage.c", "msvc64").flags(&[MSVCRT_64]);
    assert!(open(&program).symbols().is_empty());
    let image = pe::with_pdb(&program);
    check_linkage(&image, |name| named(&image, name));
    assert_eq!(Some(named(&image, "main")), image.entry);

    let other = std::fs::read(pe::library(&["-Wl,-dll"]).path().with_extension("pdb")).unwrap();
    let image = load(program.bytes(), &LoadOptions::default(), Some(&other)).unwrap();
    assert!(image.symbols().is_empty() && image.problems()[0].contains("another build"));
}

#[test]
fn stripped_go_programs_keep_their_function_names() {
    for toolchain in ["x86-64", "mingw64"] {
        let program = Program::new("hello.go", toolchain).flags(&["-ldflags=-w"]);
        let mut images = vec![open(&Program::new("hello.go", toolchain).flags(&["-ldflags=-w -s"]))];
        if toolchain == "x86-64" {
            images.push(open_bytes(without_sections(&program.bytes())));
        }
        for image in images {
            for name in ["main.greet", "runtime.main"] {
                let symbol = &image.symbols_at(at(&program, name))[0];
                assert_eq!((symbol.name.as_str(), symbol.source), (name, SymbolSource::Pclntab));
            }
            assert!(image.facts().compilers[0].starts_with("Go 1."));
        }
    }
}

#[test]
fn names_are_demangled_as_their_compilers_mean_them() {
    for (mangled, short) in [
        ("_ZN6shapes7guardedEi", "shapes::guarded"),
        ("?guarded@shapes@@YAHH@Z", "shapes::guarded"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        ("_RNvC6shapes7guarded", "shapes::guarded"),
    ] {
        assert_eq!(demangle(mangled).unwrap().short, short);
    }
    assert_eq!(demangle("_ZN6shapes7guardedEi").unwrap().full, "shapes::guarded(int)");
    assert_eq!(demangle("main"), None);
}

#[test]
fn an_msvc_name_can_fill_neither_memory_nor_the_stack() {
    // Each parameter is a function that takes the one before it nine times.
    let growing = String::from_iter((0..9).map(|earlier| format!("P6AX{}@Z", earlier.to_string().repeat(9))));
    let nested = |depth| format!("?f@@YAX{}AH@Z", "P".repeat(depth));
    let templates = |depth| format!("?f@@YAX{}H{}@Z", "V?$a@".repeat(depth), "@@".repeat(depth));
    let names = [format!("?f@@YAXPAH{growing}@Z"), nested(190), nested(2000), templates(500)];
    let small_stack = std::thread::Builder::new().stack_size(1 << 20);
    let read = small_stack
        .spawn(move || names.map(|name| regate_image::demangle_short(&name).is_some()))
        .unwrap()
        .join()
        .unwrap();
    assert_eq!(read, [false, true, true, true]);
}
