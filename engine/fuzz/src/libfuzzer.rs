//! Where libFuzzer enters. `scripts/fuzz` links the two, and names the parser in `FUZZ_PARSER`.

#![expect(unsafe_code, reason = "libFuzzer calls a C function")]

use std::sync::LazyLock;

use regate_image::LoadOptions;

/// A panic cannot unwind out of it, so it ends the process, which is how libFuzzer learns of it.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_PARSER").unwrap_or_default());
    // SAFETY: libFuzzer passes a buffer of `size` bytes that outlives the call.
    let bytes = unsafe { std::slice::from_raw_parts(data, size) };
    match PARSER.as_str() {
        "programs" => drop(crate::program(bytes.to_vec(), &LoadOptions::default(), None)),
        "names" => crate::name(&String::from_utf8_lossy(bytes)),
        "headers" => drop(crate::header(&String::from_utf8_lossy(bytes), size % 2 == 1)),
        other => panic!("there is no parser {other:?}"),
    }
    0
}
