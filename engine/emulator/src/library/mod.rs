//! Models of the C library and of Win32, in the C locale.

mod characters;
mod mathematics;
mod memory;
mod numerals;
mod printing;
mod random;
mod strings;
mod system;

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use crate::Stop;
use crate::machine::Machine;

const HEAP: &str = "heap";
/// A model costs one step for this many bytes, so that the step limit also bounds time.
const BYTES_PER_STEP: u64 = 16;
const UNLIMITED: u64 = u64::MAX;

/// A model's result; `None` if the name is not one of its own.
type Modelled = Result<Option<u64>, Stop>;

/// What the libraries keep between calls.
#[derive(Default)]
pub struct Library {
    random: random::Generator,
    /// Variables, tables and handles, made when first asked for.
    variables: FxHashMap<String, u64>,
}

/// Only its sign is specified.
fn comparison(order: Ordering) -> u64 {
    order as i64 as u64
}

impl Machine<'_> {
    pub fn model(&mut self, name: &str) -> Modelled {
        let arguments = [self.argument(0)?, self.argument(1)?, self.argument(2)?];
        if let Some(result) = self.model_printing(name)? {
            return Ok(Some(result));
        }
        // A fortified function takes the buffer's size last, which changes nothing while it fits.
        let name = name.strip_prefix("__").and_then(|name| name.strip_suffix("_chk")).unwrap_or(name);
        for family in [
            Self::model_memory,
            Self::model_strings,
            Self::model_characters,
            Self::model_system,
            Self::model_mathematics,
        ] {
            if let Some(result) = family(self, name, arguments)? {
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    fn bytes(&mut self, address: u64, length: u64) -> Result<Vec<u8>, Stop> {
        self.spend(length / BYTES_PER_STEP)?;
        self.memory.bytes(address, length)
    }

    /// The size of a `wchar_t`.
    fn wide(&self) -> usize {
        if self.request.windows { 2 } else { 4 }
    }

    /// At most `most` characters of `unit` bytes each, before the terminator.
    fn text(&mut self, address: u64, unit: usize, most: u64) -> Result<Vec<u32>, Stop> {
        let bytes = self.memory.string(address, unit, most)?;
        self.spend(bytes.len() as u64 / BYTES_PER_STEP)?;
        Ok(self.characters(&bytes, unit))
    }

    fn characters(&self, bytes: &[u8], unit: usize) -> Vec<u32> {
        bytes.chunks(unit).map(|character| self.convention.decode(character) as u32).collect()
    }

    fn write_characters(&mut self, address: u64, unit: usize, characters: &[u32]) -> Result<(), Stop> {
        let mut bytes = vec![0; characters.len() * unit];
        for (place, character) in bytes.chunks_mut(unit).zip(characters) {
            self.convention.encode(place, (*character).into());
        }
        self.memory.write(address, &bytes)
    }

    /// With a terminator.
    fn write_text(&mut self, address: u64, unit: usize, text: &[u32]) -> Result<(), Stop> {
        self.write_characters(address, unit, &[text, &[0]].concat())
    }

    /// The address of one of the library's variables, which `fill` sets up the first time.
    fn variable(
        &mut self,
        name: &str,
        size: u64,
        fill: impl FnOnce(&mut Self, u64) -> Result<(), Stop>,
    ) -> Result<u64, Stop> {
        if let Some(known) = self.library.variables.get(name) {
            return Ok(*known);
        }
        let address = self.memory.allocate(name, size)?;
        fill(self, address)?;
        self.memory.settle_page(address);
        self.library.variables.insert(name.into(), address);
        Ok(address)
    }
}
