//! Real files, cut short or with bytes changed: loading never panics, and its result keeps every promise.

use std::ops::Range;

use proptest::prelude::*;
use regate_image::{Endian, Format};
use regate_testkit::damage::{self, seeded};

use crate::*;

fn samples() -> Vec<Arc<Vec<u8>>> {
    let mut programs = ["x86-64", "mips", "powerpc"].map(linkage).to_vec();
    programs.extend(
        ["x86-64", "thumb", "mips", "riscv64", "mingw64", "macos-arm64"]
            .map(|toolchain| linkage(toolchain).flags(&["-c", "-fPIC"])),
    );
    programs.extend([
        linkage("x86-64").flags(&["-fuse-ld=bfd", "-Wl,-z,pack-relative-relocs"]),
        linkage("clang").flags(&["-fuse-ld=lld", "-Wl,--pack-dyn-relocs=android"]),
        linkage("clang").flags(&["-g", "-fuse-ld=lld", "-Wl,--discard-all"]),
        pe::library(&["-Wl,-dll"]),
        pe::with_version(),
        Program::new("linkage.c", "msvc-arm64").flags(&["-Wl,-force:unresolved"]),
        linkage("thumb").flags(&["-funwind-tables"]),
        Program::new("throwing.cpp", "mingw64").stripped(),
        Program::new("throwing.cpp", "x86-64"),
        Program::new("classes.cpp", "x86-64").flags(&["-O0"]).stripped(),
        Program::new("classes.cpp", "msvc64"),
        Program::new("throwing.cpp", "macos-x86-64"),
        Program::new("linkage.c", "macos-x86-64").flags(&["-Wl,-fixup_chains"]),
    ]);
    let mut samples: Vec<_> = programs.iter().map(Program::bytes).collect();
    samples.extend([without_sections(&linkage("aarch64").bytes()), macho::universal()]);
    samples
}

fn check(bytes: Vec<u8>, pdb: Option<&[u8]>) -> Option<Image> {
    regate_fuzz::program(bytes, &LoadOptions::default(), pdb)
}

/// The headers, the file as a whole, and each section that is not code.
fn tables(image: &Image) -> Vec<Range<usize>> {
    let (whole, sections) = (image.file_range(), image.sections().iter());
    let sections = sections.filter(|section| !section.permissions.execute).map(|section| &section.file_range);
    let headers =
        [0..64, whole.start..whole.start + 512, whole.start..whole.start + 1536, whole.end - 512..whole.end];
    let often = headers.into_iter().chain([whole]).flat_map(|table| [table.clone(), table]);
    often.chain(sections.map(|section| section.start as usize..section.end as usize)).collect()
}

#[test]
fn damaged_programs_never_break_the_loader() {
    for sample in samples() {
        let whole = open_bytes(sample.clone());
        let edits = damage::edits(&sample, &tables(&whole), whole.target.endian == Endian::Big);
        proptest!(seeded(120), |(edits in edits)| { check(damage::apply(&sample, &edits), None); });
    }
}

#[test]
fn damaged_go_tables_never_break_the_loader() {
    let whole = open(&Program::new("hello.go", "x86-64").flags(&["-ldflags=-w -s"]));
    let start = whole.section_named(".gopclntab").unwrap().file_range.start as usize;
    let functions = start + Endian::Little.read(&whole.file()[start + 64..][..8]) as usize;
    let edits = damage::edits(whole.file(), &[start..start + 72, functions..functions + 256], false);
    proptest!(seeded(12), |(edits in edits)| { check(damage::apply(whole.file(), &edits), None).unwrap(); });
}

#[test]
fn damaged_pdbs_never_break_the_loader() {
    let program = pe::library(&["-Wl,-dll"]);
    let (bytes, pdb) = (program.bytes(), std::fs::read(program.path().with_extension("pdb")).unwrap());
    let pages = Vec::from_iter((0..pdb.len()).step_by(4096).map(|start| start..start + 4096));
    proptest!(seeded(200), |(edits in damage::edits(&pdb, &pages, false))| {
        check(bytes.to_vec(), Some(&damage::apply(&pdb, &edits))).unwrap();
    });
}

#[test]
fn damaged_vector_tables_never_break_the_loader() {
    let bytes = other::firmware_bytes();
    let edits = damage::edits(&bytes, &[0..16, 0..64], false);
    let bases = prop::sample::select(vec![0, 0x800_0000, (1 << 32) - bytes.len() as u64]);
    proptest!(seeded(200), |(edits in edits, base in bases)| {
        check(damage::apply(&bytes, &edits), None);
        regate_fuzz::program(damage::apply(&bytes, &edits), &other::raw("thumb", base), None).unwrap();
    });
}

#[test]
fn damaged_names_never_break_the_demanglers() {
    let names = Vec::from_iter(include_str!("mangled.txt").lines());
    assert_eq!(names.iter().find(|name| regate_image::demangle(name).is_none()), None);
    proptest!(seeded(500), |(name in damage::text(&names))| { regate_fuzz::name(&name); });
}

#[test]
fn a_truncated_file_is_refused_or_marked_partial() {
    for sample in samples() {
        let whole = open_bytes(sample.clone());
        // A PE may end in padding, and a universal file in another slice.
        let needed = whole.file_range().end - if whole.format == Format::Pe { 512 } else { 0 };
        let needed = needed.min(whole.facts().overlay.map_or(usize::MAX, |overlay| overlay.offset as usize));
        for length in (0..160).chain((160..needed).step_by(needed / 60 + 1)) {
            let image = check(sample[..length].to_vec(), None);
            assert!(
                image.is_none_or(|image| !image.problems().is_empty()),
                "{length} bytes of {:?}",
                whole.target
            );
        }
    }
}
