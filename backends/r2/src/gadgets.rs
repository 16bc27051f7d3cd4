//! ROP gadgets. radare2 takes about 3 s for each MB, so several processes share the code, a slice at a time.

use std::collections::HashMap;
use std::ops::Range;
use std::panic::resume_unwind;
use std::thread;

use itertools::Itertools;
use parking_lot::Mutex;
use regate_image::{Address, Arch, Image};
use regate_kit::{Call, Result};
use serde::Deserialize;

use crate::Radare;
use crate::channel::{Channel, Script};
use crate::load::Depth;
use crate::subject::Subject;

const SLICE_BYTES: u64 = 32 << 10;
/// More than a gadget's length, and than the end of a range that radare2 leaves out.
const OVERLAP_BYTES: u64 = 128;
const MOST_PROCESSES: usize = 4;

pub struct Gadget {
    pub address: Address,
    pub text: String,
}

#[derive(Deserialize)]
struct Chain {
    opcodes: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    addr: Address,
    opcode: String,
}

impl Radare {
    /// Each distinct gadget at its first address, the shortest first. With `all`, jumps and calls end one too.
    pub fn gadgets(&self, call: &Call, subject: &Subject, all: bool) -> Result<Vec<Gadget>> {
        let image = subject.native().map(|program| program.image());
        // Where an instruction follows a branch and still runs, the last one is no gadget by itself.
        let delayed = image.is_some_and(|image| matches!(image.target.arch, Arch::Mips | Arch::Mips64));
        let slices = image.map_or(vec![None], |image| slices(image).map(Some).collect());
        let total = slices.len();
        let (slices, found) = (Mutex::new(slices), Mutex::new(HashMap::new()));
        let next = || {
            let mut slices = slices.lock();
            call.progress((total - slices.len()) as f64, Some(total as f64), "searching for gadgets");
            slices.pop()
        };
        let search = || {
            self.job(call, subject, Depth::Memory, |session| {
                let command = prepare(&mut session.channel, all)?;
                while let Some(slice) = next() {
                    if let Some(Range { start, end }) = slice {
                        session
                            .channel
                            .run(Script::default().set("search.from", start).set("search.to", end))?;
                    }
                    let chains: Vec<Chain> = session.channel.json(command)?;
                    let mut found = found.lock();
                    for Gadget { address, text } in chains.iter().flat_map(|chain| chain.ends(delayed)) {
                        let first = found.entry(text).or_insert(address);
                        *first = address.min(*first);
                    }
                }
                Ok(())
            })
            .inspect_err(|_| slices.lock().clear())
        };
        let processes = thread::available_parallelism().map_or(1, usize::from).min(MOST_PROCESSES).min(total);
        thread::scope(|scope| {
            let searches = Vec::from_iter((0..processes).map(|_| scope.spawn(search)));
            searches.into_iter().try_for_each(|search| search.join().unwrap_or_else(|bug| resume_unwind(bug)))
        })?;
        let gadgets = found.into_inner().into_iter().map(|(text, address)| Gadget { address, text });
        Ok(gadgets
            .sorted_by_cached_key(|gadget| (gadget.text.matches(';').count(), gadget.address))
            .collect())
    }
}

/// Returns the command that searches, which differs between versions.
fn prepare(channel: &mut Channel, all: bool) -> Result<&'static str> {
    channel.ask("e search.in=io.maps.x")?;
    Ok(match (channel.ask("e gadget.len")?.trim().is_empty(), all) {
        (true, _) => "/Rj",
        (false, true) => "/gj",
        (false, false) => "/gRj",
    })
}

fn slices(image: &Image) -> impl Iterator<Item = Range<Address>> {
    image.segments().iter().filter(|segment| segment.permissions.execute).flat_map(|segment| {
        let (start, size) = (segment.range.start, segment.bytes().len() as u64);
        let offsets = (0..size).step_by(SLICE_BYTES as usize);
        offsets.map(move |offset| start + offset..start + size.min(offset + SLICE_BYTES + OVERLAP_BYTES))
    })
}

impl Chain {
    /// radare2 lists no gadget that is the end of a longer one.
    fn ends(&self, delayed: bool) -> impl Iterator<Item = Gadget> {
        (0..self.opcodes.len().saturating_sub(delayed.into())).map(|start| Gadget {
            address: self.opcodes[start].addr,
            text: self.opcodes[start..].iter().map(|step| &step.opcode).join("; "),
        })
    }
}
