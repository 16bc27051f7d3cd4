use regate_image::{SymbolSource, demangle_short};

use crate::*;

const METHODS: [(&str, &str, u64); 6] = [
    ("zoo::Animal::legs", "zoo::Animal", 0),
    ("zoo::Bird::legs", "zoo::Bird", 0),
    ("zoo::Bird::noise", "zoo::Bird", 1),
    ("zoo::Bird::wings", "zoo::Bird", 2),
    ("Duck::noise", "Duck", 1),
    ("Swimmer::depth", "Swimmer", 0),
];

/// `truth` is the same program with its symbols.
fn check(stripped: &Image, truth: &Image, tables: &[&str]) {
    for name in tables {
        let found = &stripped.symbols_at(named(truth, name))[0];
        assert_eq!((found.name.as_str(), found.source), (*name, SymbolSource::Rtti), "{:?}", truth.target);
    }
    for (method, class, slot) in METHODS {
        let is_it = |name: &str| name == method || demangle_short(name).as_deref() == Some(method);
        let symbol = truth.symbols().iter().find(|symbol| is_it(&symbol.name)).expect(method);
        let offset = slot * truth.target.pointer_size() as u64;
        let role = stripped.role_at(symbol.address).map(ToString::to_string);
        assert_eq!(role, Some(format!("{class}::virtual_{offset:#x}")), "{:?}", truth.target);
    }
}

#[test]
fn stripped_classes_get_the_names_that_gcc_gave_them() {
    let tables =
        ["_ZTVN3zoo6AnimalE", "_ZTVN3zoo4BirdE", "_ZTV4Duck", "_ZTI4Duck", "_ZTS4Duck", "_ZTI7Swimmer"];
    for (toolchain, flags) in [
        ("x86-64", &[][..]),
        ("x86-64", &["-no-pie", "-fno-pie"]),
        ("x86-64", &["-static"]),
        ("aarch64", &[]),
        ("mingw64", &[]),
        ("mingw64", &["-static"]),
    ] {
        let program = Program::new("classes.cpp", toolchain).flags(&["-O0"]).flags(flags);
        let truth = open(&program);
        assert!(
            truth.symbols_at(named(&truth, "_ZTV4Duck")).iter().all(|it| it.source != SymbolSource::Rtti)
        );
        check(&open(&program.stripped()), &truth, &tables);
    }
}

#[test]
fn classes_without_a_pdb_get_the_names_that_it_has() {
    for toolchain in ["msvc64", "msvc32"] {
        let program = Program::new("classes.cpp", toolchain);
        check(&open(&program), &pe::with_pdb(&program), &["??_7Bird@zoo@@6B@", "??_7Swimmer@@6B@"]);
    }
}
