//! An ESIL machine that is about to make a call.
//!
//! One free range of addresses holds the stack, then the buffers, then traps: the return address, and an
//! address for each import.

use std::collections::BTreeMap;

use itertools::Itertools;
use regate_image::{Address, Arch, Convention, Image};
use regate_kit::{Explain, Result, ensure, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::channel::Script;
use crate::load;
use crate::session::{Profile, Session};
use crate::space::Map;
use crate::tools::hexdump::{self, Row};

/// The stack pointer starts in the middle, because code within a function reaches above it.
const STACK_BYTES: u64 = 2 << 20;
const MOST_INPUTS: usize = 32;
const TRAP_BYTES: u64 = 16;
const ROW_BYTES: usize = 32;

pub enum Input {
    Number(u64),
    Buffer(Vec<u8>),
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stop {
    Returned,
    Reached,
    Import,
    Steps,
    Fault,
}

#[derive(Default, Deserialize)]
struct Cache {
    #[serde(default)]
    layer: Vec<Write>,
}

#[derive(PartialEq, Deserialize)]
struct Write {
    addr: Address,
    size: u64,
}

pub struct Machine<'a, 'b> {
    session: &'a mut Session<'b>,
    profile: Profile,
    convention: Convention,
    stack: Address,
    traps: Address,
    pub buffers: Vec<Address>,
}

impl<'a, 'b> Machine<'a, 'b> {
    pub fn prepare(
        session: &'a mut Session<'b>,
        start: Address,
        parameters: &[Input],
        registers: &[(String, Input)],
    ) -> Result<Self> {
        ensure!(parameters.len() + registers.len() <= MOST_INPUTS, "Give at most {MOST_INPUTS} values.");
        let program = session.subject.native();
        let image = program.map(|program| program.image());
        let mut script = Script::default();
        if program
            .is_some_and(|program| program.function_around(start).is_some_and(|function| function.thumb))
        {
            session.channel.run(Script::default().set("asm.bits", 16).at(start, "ahb 16"))?;
        }
        let (maps, profile) =
            (session.channel.json::<Vec<Map>>("omj")?, session.channel.json::<Profile>("arpj")?);
        let is_free = |base: &u64| maps.iter().all(|map| map.to.0 < *base || map.from.0 >= base + (64 << 20));
        let stack =
            (1..8).rev().map(|index| index << 28).find(is_free).context("There is no room for a stack.")?;
        let convention =
            image.and_then(|image| Convention::of(image.target, false)).unwrap_or_else(|| Convention {
                word: 4,
                stack_pointer: profile.alias("SP").unwrap_or_default().into(),
                link: profile.alias("LR").map(String::from),
                ..Convention::default()
            });
        let (stack, traps) = (Address(stack), Address(0));
        let mut machine = Self { session, profile, convention, stack, traps, buffers: Vec::new() };

        let mut memory = vec![0; STACK_BYTES as usize];
        let values =
            Vec::from_iter(parameters.iter().chain(registers.iter().map(|(_, input)| input)).map(|input| {
                match input {
                    Input::Number(number) => *number,
                    Input::Buffer(bytes) => {
                        let address = machine.stack + memory.len() as u64;
                        machine.buffers.push(address);
                        memory.extend(bytes);
                        memory.resize((memory.len() + 256).next_multiple_of(256), 0);
                        address.0
                    }
                }
            }));
        machine.traps = machine.stack + (memory.len() as u64 + 4096).next_multiple_of(4096);
        script.add("aei").add("ar0").set("esil.breakoninvalid", true);
        machine.pass(&mut script, &mut memory, start, &values[..parameters.len()])?;
        for ((name, _), value) in registers.iter().zip(&values[parameters.len()..]) {
            let names = machine.profile.reg_info.iter().map(|register| &register.name);
            ensure!(
                names.clone().contains(name),
                "There is no register {}.{}",
                text::quote(name),
                text::did_you_mean(name, names)
            );
            script.add(format_args!("ar {name}={value:#x}"));
        }
        let length = memory.len();
        let pointers = image.map(|image| machine.trap_imports(image, &mut memory)).unwrap_or_default();
        let descriptor = load::open(&mut machine.session.channel, "stack", &memory)?;
        script.add(format_args!("om {descriptor} {stack} {length:#x} 0 rw- stack"));
        for (slot, size, offset) in pointers {
            script.add(format_args!("om {descriptor} {slot} {size} {offset:#x} rw- import"));
        }
        if image.is_some_and(|image| {
            matches!(image.target.arch, Arch::X86 | Arch::X86_64) && !image.is_mapped(Address(0))
        }) {
            // ESIL ignores segments, so the stack guard at fs:0x28 or gs:0x14 is read from here.
            script.add("on null://0x20 0x14 rw-");
        }
        machine.session.channel.run(script.add(format_args!("ar PC={start}")))?;
        Ok(machine)
    }

    /// Places the arguments and the return address.
    fn pass(&self, script: &mut Script, memory: &mut [u8], start: Address, values: &[u64]) -> Result<()> {
        let (convention, back) = (&self.convention, self.trap(0));
        let word = convention.word as usize;
        ensure!(
            values.is_empty() || !convention.result.is_empty(),
            "This processor's calling convention is unknown. Give `registers`."
        );
        let mut set = |register: &str, value: u64| {
            _ = script.add(format_args!("ar {}={value:#x}", register.to_lowercase()))
        };
        convention
            .arguments
            .iter()
            .zip(values)
            .for_each(|(register, value)| set(register, value & convention.mask()));
        let top = STACK_BYTES as usize / 2 - if convention.link.is_none() { word } else { 0 };
        let slots = memory[top + convention.stack_arguments as usize..].chunks_mut(word);
        for (slot, value) in slots.zip(values.iter().skip(convention.arguments.len())) {
            convention.encode(slot, (*value).into());
        }
        match &convention.link {
            Some(link) => set(link, back.0),
            None => convention.encode(&mut memory[top..top + word], back.0.into()),
        }
        let top = self.stack.0 + top as u64;
        self.profile.alias("BP").into_iter().for_each(|frame| set(frame, top + 0x1000));
        set(&convention.stack_pointer, top);
        convention.own_address.iter().for_each(|register| set(register, start.0));
        let image = self.session.subject.native().map(|program| program.image());
        match image.and_then(|image| Some((image.target.arch, image.global_pointer()?))) {
            Some((Arch::Mips | Arch::Mips64 | Arch::RiscV32 | Arch::RiscV64, global)) => set("gp", global.0),
            Some((Arch::PowerPc64, global)) => set("r2", global.0),
            _ => {}
        }
        Ok(())
    }

    /// The middle of a trap, because ESIL returns from Thumb code a little short of the address.
    fn trap(&self, number: u64) -> Address {
        self.traps + number * TRAP_BYTES + TRAP_BYTES / 2
    }

    /// Appends a pointer to a trap for each slot of an imported function. Returns each slot, size and offset.
    fn trap_imports(&self, image: &Image, memory: &mut Vec<u8>) -> Vec<(Address, usize, usize)> {
        let (word, mut pointers) = (image.target.pointer_size(), Vec::new());
        for (import, number) in image.imports().iter().zip(1..).filter(|(import, _)| !import.data) {
            let offset = memory.len();
            memory.resize(offset + word, 0);
            image.target.endian.write(&mut memory[offset..], self.trap(number).0);
            pointers.extend(import.slots.iter().map(|slot| (*slot, word, offset)));
        }
        pointers
    }

    pub fn import_at(&self, pc: Address) -> Option<String> {
        let image = self.session.subject.native()?.image();
        let trapped = ((pc - self.traps) / TRAP_BYTES)
            .checked_sub(1)
            .and_then(|index| image.imports().get(index as usize));
        Some(trapped.or(image.import_at(pc))?.name.clone())
    }

    pub fn run(&mut self, until: Option<Address>, steps: u64) -> Result<(Stop, Address)> {
        let pc = self.profile.alias("PC").context("radare2 cannot emulate this processor.")?.to_owned();
        let imports =
            self.session.subject.native().map(|program| program.image().imports()).unwrap_or_default();
        let mut ranges = vec![(self.traps, (imports.len() as u64 + 1) * TRAP_BYTES)];
        ranges.extend(until.map(|until| (until, 1)));
        // An object calls its imports directly.
        let externs = imports.iter().filter(|import| import.slots.is_empty() && !import.data);
        ranges.extend(
            externs
                .filter_map(|import| import.address)
                .minmax()
                .into_option()
                .map(|(first, last)| (first, last - first + 1)),
        );
        let tests = ranges.iter().map(|(start, length)| format!("{length:#x},{start},{pc},-,/,!"));
        let condition = tests.reduce(|either, or| format!("{either},{or},|")).unwrap_or_default();
        let channel = &mut self.session.channel;
        channel.run(Script::default().set("esil.maxsteps", steps).add(format_args!("aesue {condition}")))?;
        let is_exhausted = channel.messages().contains("Maximum steps");
        let pc = self.register("PC")?;
        let stop = match pc {
            _ if pc - self.traps < TRAP_BYTES => Stop::Returned,
            _ if Some(pc) == until => Stop::Reached,
            _ if self.import_at(pc).is_some() => Stop::Import,
            _ if is_exhausted => Stop::Steps,
            _ => Stop::Fault,
        };
        Ok((stop, pc))
    }

    fn register(&mut self, name: &str) -> Result<Address> {
        self.session
            .channel
            .ask(format_args!("ar {name}"))?
            .parse()
            .context("Cannot read radare2's registers")
    }

    pub fn registers(&mut self) -> Result<BTreeMap<String, Address>> {
        let mut registers: BTreeMap<String, Address> = self.session.channel.json("arj")?;
        registers.retain(|name, _| name != "pc" && Some(name.as_str()) != self.profile.alias("PC"));
        Ok(registers)
    }

    pub fn result(&mut self) -> Result<Option<Address>> {
        let name = self.convention.result.to_lowercase();
        (!name.is_empty()).then(|| self.register(&name)).transpose()
    }

    /// The final content of all that was written.
    pub fn written(&mut self) -> Result<Vec<Row>> {
        let writes =
            self.session.channel.json::<Cache>("wcj")?.layer.into_iter().sorted_by_key(|write| write.addr);
        let joined = writes.coalesce(|first, next| match next.addr <= first.addr + first.size {
            true => Ok(Write { size: first.size.max(next.addr + next.size - first.addr), ..first }),
            false => Err((first, next)),
        });
        let mut rows = Vec::new();
        for Write { addr, size } in joined.sorted_by_key(|write| write.addr - self.stack < STACK_BYTES) {
            rows.extend(hexdump::rows(&mut self.session.channel, addr, size, ROW_BYTES)?);
        }
        Ok(rows)
    }
}
