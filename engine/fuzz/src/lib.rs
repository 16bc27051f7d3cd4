//! What must hold for any input to the loaders, the demanglers and the C parser. Each check panics otherwise.
//!
//! Seeded tests call these with damaged samples, and libFuzzer with whatever reaches new code.

mod libfuzzer;

use std::sync::{Arc, LazyLock};

use regate_ctypes::{Type, Types};
use regate_image::{Abi, Address, Arch, Endian, IDENTIFY_BYTES, Image, LoadOptions, SectionKind, Target};

/// A file is refused, or gives an image that keeps every promise of [`Image`].
pub fn program(bytes: Vec<u8>, options: &LoadOptions, pdb: Option<&[u8]>) -> Option<Image> {
    let length = bytes.len();
    regate_image::identify(&bytes[..length.min(IDENTIFY_BYTES)]);
    let image = regate_image::load(Arc::new(bytes), options, pdb).ok()?;
    assert!(image.memory_size() < 64 * length + (4 << 20));
    assert!(image.segments().iter().all(|segment| segment.range.start < segment.range.end));
    assert!(image.segments().iter().all(|segment| segment.bytes().len() as u64 <= segment.size()));
    assert!(image.segments().is_sorted_by(|a, b| a.range.end <= b.range.start));
    let mapped = image.sections().iter().filter(|section| section.kind != SectionKind::Unmapped);
    assert!(mapped.is_sorted_by(|a, b| a.range.end <= b.range.start));
    assert!(image.sections().iter().all(|section| section.file_range.start <= section.file_range.end
        && section.file_range.end <= length as u64));
    assert!(image.code_ranges().is_sorted_by(|a, b| a.end <= b.start));
    assert!(
        image
            .code_ranges()
            .iter()
            .all(|code| image.bytes_in(code.clone()).len() as u64 == code.end - code.start)
    );
    assert!(image.symbols().is_sorted_by_key(|symbol| symbol.address));
    assert!(image.pointers().is_sorted_by(|a, b| a.slot < b.slot));
    assert!(image.unwind().iter().all(|entry| image.is_code(entry.range.start) && !entry.range.is_empty()));
    image.facts();
    Some(image)
}

/// A name that demangles gives text of a bounded length.
pub fn name(mangled: &str) {
    if let Some(names) = regate_image::demangle(mangled) {
        assert!(names.full.len().max(names.short.len()) <= 16 * 1024);
    }
}

/// A header is refused, or gives types that can be printed and shown, and that mean the same once stored.
/// Gives the error if the stored text is refused, for which the notebook would refuse the header.
pub fn header(text: &str, windows: bool) -> Option<regate_ctypes::Error> {
    static BUILT_IN: LazyLock<[Types; 2]> = LazyLock::new(|| {
        [(Arch::X86_64, Abi::SysV), (Arch::X86, Abi::Windows)]
            .map(|(arch, abi)| Types::new(Target { arch, endian: Endian::Little, abi }))
    });
    let types = BUILT_IN[usize::from(windows)].declare(text).ok()?.types;
    types.c_text(types.declared().map(|found| found.name.as_str()));
    for found in types.declared() {
        types.show(&Type::named(&found.name), &[0xa5; 512], Address(0), 20);
    }
    let stored = Vec::from_iter(types.declared().map(|found| types.source(found)));
    let reread = Types::from_sources(types.target(), stored.iter().map(String::as_str));
    let compare = |reread: Types| {
        for (first, again) in types.declared().filter_map(|first| Some((first, reread.get(&first.name)?))) {
            assert_eq!(first.layout, again.layout, "{}", types.source(first));
        }
    };
    reread.map(compare).err()
}
