//! Loads compiled programs, and compares the result with what LLVM's tools and binutils say.

mod classes;
mod damage;
mod elf;
mod facts;
mod macho;
mod names;
mod objects;
mod other;
mod pe;

use std::collections::BTreeSet;
use std::sync::Arc;

use regate_image::{Address, EntryKind, Image, LoadOptions, load};
use regate_testkit::Program;

const LINUX: [&str; 8] = ["x86-64", "x86", "aarch64", "arm", "thumb", "mips", "powerpc", "riscv64"];
const MSVCRT_64: &str = "/usr/x86_64-w64-mingw32/lib/libmsvcrt.a";

fn linkage(toolchain: &str) -> Program {
    Program::new("linkage.c", toolchain).flags(&["-O2"])
}

/// Loads bytes that must be sound.
fn open_bytes(bytes: Arc<Vec<u8>>) -> Image {
    let image = load(bytes, &LoadOptions::default(), None).unwrap();
    assert_eq!(image.problems(), [""; 0]);
    image
}

fn open(program: &Program) -> Image {
    open_bytes(program.bytes())
}

fn at(program: &Program, name: &str) -> Address {
    Address(program.address_of(name))
}

fn named(image: &Image, name: &str) -> Address {
    let symbol = image.symbols().iter().find(|symbol| symbol.name == name);
    symbol.unwrap_or_else(|| panic!("no symbol {name} in this {:?}", image.target)).address
}

fn hex(text: &str) -> Address {
    text.parse().unwrap_or_else(|_| panic!("{text:?} is not an address"))
}

fn entries(image: &Image, kind: EntryKind) -> BTreeSet<Address> {
    image.entry_points().iter().filter(|entry| entry.kind == kind).map(|entry| entry.address).collect()
}

fn unwind_starts(image: &Image) -> BTreeSet<Address> {
    image.unwind().iter().map(|entry| entry.range.start).collect()
}

/// Checks the pointers in the data of `linkage.c`, given where its symbols are.
fn check_linkage(image: &Image, symbol: impl Fn(&str) -> Address) {
    let target = image.target;
    let follow = |slot| image.read_pointer(slot).unwrap();
    assert!(image.bytes_at(follow(symbol("greeting"))).starts_with(b"hello from linkage\0"), "{target:?}");
    for (index, name) in (0..).zip(["twice", "square"]) {
        let pointer = follow(symbol("operations") + index * target.pointer_size() as u64);
        assert_eq!(target.code_address(pointer).0, symbol(name), "{target:?}");
        assert!(image.is_code(symbol(name)));
    }
    assert_eq!(image.read_uint(symbol("counter"), 4), Some(7));
    assert_eq!(image.read(symbol("zeroed"), 256), [0; 256]);
    assert!(!image.is_code(symbol("counter")) && !image.is_read_only(symbol("counter")));
}

/// A copy of an ELF file whose header lists no sections, as `sstrip` leaves it.
fn without_sections(bytes: &[u8]) -> Arc<Vec<u8>> {
    let mut bytes = bytes.to_vec();
    let (offset, counts) = if bytes[4] == 2 { (40..48, 60..64) } else { (32..36, 48..52) };
    bytes[offset].fill(0);
    bytes[counts].fill(0);
    Arc::new(bytes)
}
