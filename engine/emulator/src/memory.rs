//! The program's memory, copied as it is touched, and blocks of our own.

use std::ops::Range;

use regate_sleigh::Host;
use rustc_hash::FxHashMap;

use crate::{Program, SCRATCH_SIZE, Stop};

pub const PAGE_SIZE: u64 = 4096;

pub struct Page {
    pub bytes: Vec<u8>,
    /// As it was before the run first wrote to it.
    pub original: Option<Vec<u8>>,
    mapped: Vec<Range<u64>>,
    has_run: bool,
}

/// The stack, an argument or an allocation. Unmapped pages around it catch overruns.
pub struct Block {
    pub name: String,
    pub range: Range<u64>,
    /// Vector code may read past a string's end, though never past its page's.
    mapped_end: u64,
}

pub struct Memory<'a> {
    pub program: &'a mut dyn Program,
    pub pages: FxHashMap<u64, Page>,
    /// Sorted.
    pub blocks: Vec<Block>,
    /// Set when a page that has run is written to.
    pub code_changed: bool,
    scratch: Range<u64>,
}

impl<'a> Memory<'a> {
    pub fn new(program: &'a mut dyn Program, scratch: u64) -> Self {
        let scratch = scratch..scratch + SCRATCH_SIZE;
        Self { program, pages: FxHashMap::default(), blocks: Vec::new(), code_changed: false, scratch }
    }

    pub fn allocate(&mut self, name: impl Into<String>, size: u64) -> Result<u64, Stop> {
        self.add_block(name.into(), size, size.max(1).checked_next_multiple_of(PAGE_SIZE).unwrap_or(u64::MAX))
    }

    /// A block of which not one byte more is mapped.
    pub fn allocate_exactly(&mut self, name: &str, size: u64) -> Result<u64, Stop> {
        self.add_block(name.into(), size, size)
    }

    /// An address that stands for something, with nothing mapped at it.
    pub fn reserve(&mut self, name: &str) -> Result<u64, Stop> {
        self.add_block(name.into(), 0, 0)
    }

    fn add_block(&mut self, name: String, size: u64, mapped: u64) -> Result<u64, Stop> {
        let free = self.blocks.last().map_or(self.scratch.start, |last| last.mapped_end);
        let start = free.next_multiple_of(PAGE_SIZE) + PAGE_SIZE;
        if start.saturating_add(mapped) > self.scratch.end {
            return Err(format!("{size} more bytes would pass the emulator's {} MB", SCRATCH_SIZE >> 20));
        }
        self.blocks.push(Block { name, range: start..start + size, mapped_end: start + mapped });
        Ok(start)
    }

    pub fn block_at(&self, address: u64) -> Option<&Block> {
        let block = self.blocks.get(self.blocks.partition_point(|block| block.mapped_end <= address))?;
        (block.range.start <= address).then_some(block)
    }

    fn page(&mut self, address: u64) -> Option<&mut Page> {
        let start = address - address % PAGE_SIZE;
        if !self.pages.contains_key(&start) {
            let (bytes, mapped) = if self.scratch.contains(&start) {
                let block = self.block_at(start)?;
                (vec![0; PAGE_SIZE as usize], Vec::from_iter(Some(block.range.start..block.mapped_end)))
            } else {
                self.program.page(start)
            };
            self.pages.insert(start, Page { bytes, original: None, mapped, has_run: false });
        }
        self.pages.get_mut(&start)
    }

    /// Visits each page's part of an access: the page, where in it, and where in the access.
    fn access(
        &mut self,
        verb: &str,
        address: u64,
        length: usize,
        mut visit: impl FnMut(&mut Page, Range<usize>, Range<usize>),
    ) -> Result<(), Stop> {
        let mut done = 0;
        while done < length {
            let at = address.wrapping_add(done as u64);
            let found = self.page(at).and_then(|page| {
                let end = page.mapped.iter().find(|range| range.contains(&at))?.end;
                Some((page, (end - at).min(PAGE_SIZE - at % PAGE_SIZE) as usize))
            });
            let Some((page, room)) = found else { return Err(self.fault(verb, at)) };
            let (offset, part) = ((at % PAGE_SIZE) as usize, room.min(length - done));
            visit(page, offset..offset + part, done..done + part);
            done += part;
        }
        Ok(())
    }

    fn fault(&mut self, verb: &str, address: u64) -> Stop {
        match self.program.variable(address) {
            Some(name) => format!("it {verb} {name}, which another library holds"),
            None => format!("it {verb} {address:#x}, which is not mapped"),
        }
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop> {
        self.access("reads", address, bytes.len(), |page, from, to| {
            bytes[to].copy_from_slice(&page.bytes[from])
        })
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop> {
        let mut changes_code = false;
        let written = self.access("writes", address, bytes.len(), |page, to, from| {
            page.original.get_or_insert_with(|| page.bytes.clone());
            changes_code |= std::mem::take(&mut page.has_run);
            page.bytes[to].copy_from_slice(&bytes[from]);
        });
        self.code_changed |= changes_code;
        written
    }

    pub fn bytes(&mut self, address: u64, length: u64) -> Result<Vec<u8>, Stop> {
        let mut bytes = Vec::new();
        self.access("reads", address, length as usize, |page, from, _| bytes.extend(&page.bytes[from]))?;
        Ok(bytes)
    }

    /// The units of `unit` bytes before the first that is zero, and at most `most` of them.
    pub fn string(&mut self, address: u64, unit: usize, most: u64) -> Result<Vec<u8>, Stop> {
        let (mut text, mut next) = (Vec::new(), [0; 4]);
        while ((text.len() / unit) as u64) < most {
            self.read(address.wrapping_add(text.len() as u64), &mut next[..unit])?;
            if next == [0; 4] {
                break;
            }
            text.extend(&next[..unit]);
        }
        Ok(text)
    }

    /// Makes what has been written so far the state that changes are told from.
    pub fn settle(&mut self) {
        self.pages.values_mut().for_each(|page| page.original = None);
    }

    pub fn settle_page(&mut self, address: u64) {
        self.page(address).into_iter().for_each(|page| page.original = None);
    }

    /// Undoes all that was written since the last settling.
    pub fn roll_back(&mut self) {
        for page in self.pages.values_mut() {
            if let Some(original) = page.original.take() {
                page.bytes = original;
                self.code_changed |= std::mem::take(&mut page.has_run);
            }
        }
    }

    pub fn clear_block_at(&mut self, address: u64) {
        if let Some(range) = self.block_at(address).map(|block| block.range.clone()) {
            self.pages.retain(|start, _| !range.contains(start));
        }
    }
}

impl Host for Memory<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        let mut any = false;
        // The decoder asks for more than an instruction, which may be more than there is.
        let _ = self.access("runs", address, bytes.len(), |page, from, to| {
            (page.has_run, any) = (true, true);
            bytes[to].copy_from_slice(&page.bytes[from]);
        });
        any
    }
}
