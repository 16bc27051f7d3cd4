//! What the emulator needs to tell a linked-in C library's functions apart.

use regate_analysis::Function;
use regate_emulator::{Inquiry, Run};
use regate_image::{Address, Image};

use super::Feed;

/// The first field of `stdin`, `stdout` and `stderr` in glibc, and in musl.
const GLIBC_FLAGS: [u64; 3] = [0xfbad_2088, 0xfbad_2084, 0xfbad_2086];
const MUSL_FLAGS: [u64; 3] = [9, 5, 5];
/// In words, where musl's `FILE` has its function to close, and its descriptor.
const MUSL_CLOSE: u64 = 3;
const MUSL_DESCRIPTOR: u64 = 15;
const AT_PHDR: u64 = 3;
const AT_PHENT: u64 = 4;
const AT_PHNUM: u64 = 5;

/// The descriptor of the standard stream whose `FILE` lies at `address`.
pub fn standard_stream(image: &Image, address: Address) -> Option<usize> {
    let word = image.target.pointer_size() as u64;
    let flags = image.read_uint(address, 4).filter(|_| !image.is_read_only(address))?;
    GLIBC_FLAGS.iter().position(|known| *known == flags).or_else(|| {
        let descriptor = image.read_uint(address + MUSL_DESCRIPTOR * word, 4)? as usize;
        let is_file = image.is_code(image.read_pointer(address + MUSL_CLOSE * word)?);
        (is_file && *MUSL_FLAGS.get(descriptor)? == flags).then_some(descriptor)
    })
}

impl Feed<'_> {
    /// `None` if the program cannot be started.
    pub fn inquiry(&self, functions: &[&Function]) -> Option<Inquiry> {
        let (image, word) = (self.image, self.image.target.pointer_size());
        let writable = image.segments().iter().filter(|segment| segment.permissions.write);
        let words = writable.flat_map(|segment| {
            let first = segment.range.start.0.next_multiple_of(word as u64);
            (first..segment.range.start.0 + segment.bytes().len() as u64).step_by(word)
        });
        let streams = Vec::from_iter(words.filter_map(|at| Some((standard_stream(image, Address(at))?, at))));
        let stream = |wanted| streams.iter().find(|(descriptor, _)| *descriptor == wanted).map(|(_, at)| *at);
        // The ELF header's `e_phoff`, `e_phentsize` and `e_phnum`.
        let field = |offset: usize, size| image.read_uint(image.base + offset as u64, size);
        let (table, size, count) =
            (field(24 + word, word)?, field(30 + 3 * word, 2)?, field(32 + 3 * word, 2)?);
        let run = self.run(self.analysis.function_at(image.entry?)?, 0)?;
        Some(Inquiry {
            run: Run { until: Some(self.analysis.main()?.entry.0), ..run },
            auxiliary: vec![AT_PHDR, (image.base + table).0, AT_PHENT, size, AT_PHNUM, count],
            system_registers: self.facts.language.kernel.as_ref()?.inputs.clone(),
            input: stream(0),
            output: stream(1),
            functions: functions.iter().map(|function| self.start(function)).collect(),
        })
    }
}
