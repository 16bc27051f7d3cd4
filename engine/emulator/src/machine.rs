//! The interpreter.

use std::rc::Rc;

use regate_image::Convention;
use regate_sleigh::{Engine, Instruction, Op, Opcode, Space, Varnode};
use rustc_hash::FxHashMap;

use crate::arithmetic::{Integer, evaluate, evaluate_wide};
use crate::floats::is_float;
use crate::kernel::Kernel;
use crate::library::Library;
use crate::memory::Memory;
use crate::{CallMade, Function, Program, Run, Stop};

/// Barriers, hints and locks, which mean nothing to one thread.
const WITHOUT_EFFECT: &[&str] = &[
    "LOCK",
    "UNLOCK",
    "DataMemoryBarrier",
    "DataSynchronizationBarrier",
    "InstructionSynchronizationBarrier",
    "ExclusiveAccess",
    "Hint_Prefetch",
    "HintPreloadData",
    "HintPreloadDataForWrite",
    "SYNC",
    "prefetch",
    "sync",
    "instructionSynchronize",
    "dataCacheBlockTouch",
    "fence",
];
/// Operations within one instruction; `rep` loops by instruction, so only bit scans come near.
const MOST_OPS: usize = 1 << 16;

pub struct Machine<'a> {
    engine: &'a mut Engine,
    pub convention: &'a Convention,
    pub request: &'a Run,
    pub memory: Memory<'a>,
    pub registers: Vec<u8>,
    temporaries: Vec<u8>,
    named: FxHashMap<String, Varnode>,
    lifted: FxHashMap<(u64, bool), Rc<Instruction>>,
    /// The mode that the engine decodes in, while it is fresh.
    engine_thumb: Option<bool>,
    pub functions: FxHashMap<u64, Option<Rc<Function>>>,
    pub pc: u64,
    pub thumb: bool,
    /// Reaching this address ends the run.
    pub exit: u64,
    pub until: Option<u64>,
    pub steps: u64,
    pub max_steps: u64,
    pub library: Library,
    /// With one, the program's own C library runs in place of the models.
    pub kernel: Option<Kernel>,
    pub last_float_size: Option<u32>,
    /// The constructors that changed something, or else why they stopped.
    pub prepared: Vec<(u64, Option<Stop>)>,
    pub calls: Vec<CallMade>,
    pub calls_left_out: u64,
    pub unused_stubs: Vec<String>,
    pub output: Vec<u8>,
}

enum Flow {
    Next,
    /// To another operation of this instruction.
    Skip(i32),
    Jump(u64),
}

impl<'a> Machine<'a> {
    pub fn new(
        engine: &'a mut Engine,
        convention: &'a Convention,
        program: &'a mut dyn Program,
        request: &'a Run,
    ) -> Self {
        Self {
            named: engine.registers().iter().cloned().collect(),
            engine,
            convention,
            request,
            memory: Memory::new(program, request.scratch),
            registers: Vec::new(),
            temporaries: Vec::new(),
            lifted: FxHashMap::default(),
            engine_thumb: None,
            functions: FxHashMap::default(),
            pc: request.start.address,
            thumb: request.start.thumb,
            exit: request.scratch,
            until: None,
            steps: 0,
            max_steps: request.max_steps,
            library: Library::default(),
            kernel: None,
            last_float_size: None,
            prepared: Vec::new(),
            calls: Vec::new(),
            calls_left_out: 0,
            unused_stubs: request
                .stubs
                .iter()
                .map(|(name, _)| name.clone())
                .filter(|name| name != crate::ANY_IMPORT)
                .collect(),
            output: Vec::new(),
        }
    }

    pub fn run(&mut self) -> Result<(), Stop> {
        self.arrive(self.pc)?;
        while self.pc != self.exit && (Some(self.pc) != self.until || self.steps == 0) {
            self.spend(1)?;
            let instruction = self.instruction()?;
            let next = self.pc.wrapping_add(instruction.length.into());
            match self.execute(&instruction)? {
                // `rep` jumps to itself, which is no call even at a function's entry.
                Some(target) if target != next && target != self.pc => self.arrive(target)?,
                target => self.pc = target.unwrap_or(next),
            }
        }
        Ok(())
    }

    pub fn spend(&mut self, steps: u64) -> Result<(), Stop> {
        if self.steps.saturating_add(steps) > self.max_steps {
            return Err(format!("it reached the limit of {} steps; raise `max_steps`", self.max_steps));
        }
        self.steps += steps;
        Ok(())
    }

    fn instruction(&mut self) -> Result<Rc<Instruction>, Stop> {
        if std::mem::take(&mut self.memory.code_changed) {
            self.lifted.clear();
            self.engine_thumb = None;
        }
        if let Some(known) = self.lifted.get(&(self.pc, self.thumb)) {
            return Ok(known.clone());
        }
        if self.engine_thumb.replace(self.thumb) != Some(self.thumb) {
            self.engine.reset(Convention::mode(self.thumb)).map_err(|error| error.0)?;
        }
        let lifted = self.engine.lift(&mut self.memory, self.pc);
        let instruction = Rc::new(lifted.map_err(|error| format!("the instruction cannot run ({error})"))?);
        self.lifted.insert((self.pc, self.thumb), instruction.clone());
        Ok(instruction)
    }

    /// Where the instruction jumps, if it does.
    fn execute(&mut self, instruction: &Instruction) -> Result<Option<u64>, Stop> {
        let mut index = 0;
        for _ in 0..MOST_OPS {
            let Some(op) = instruction.ops.get(index) else { return Ok(None) };
            match self.step(op)? {
                Flow::Next => index += 1,
                Flow::Skip(distance) => index = index.wrapping_add_signed(distance as isize),
                Flow::Jump(target) => return Ok(Some(target)),
            }
        }
        Err("the instruction never ends".into())
    }

    fn step(&mut self, op: &Op) -> Result<Flow, Stop> {
        let first = op.inputs[0];
        let branch = || {
            if first.space == Space::Constant {
                Flow::Skip(first.offset as i32)
            } else {
                Flow::Jump(first.offset)
            }
        };
        match (op.code, op.output) {
            (Opcode::Branch | Opcode::Call, _) => return Ok(branch()),
            (Opcode::CBranch, _) => {
                return Ok(if self.get(op.inputs[1])? != 0 { branch() } else { Flow::Next });
            }
            (Opcode::BranchInd | Opcode::CallInd | Opcode::Return, _) => {
                return Ok(Flow::Jump(self.get(first)? as u64));
            }
            (Opcode::CallOther, _) => return self.special(op),
            (Opcode::Store, _) => {
                let to = Varnode { offset: self.get(op.inputs[1])? as u64, size: op.inputs[2].size, ..first };
                self.compute(Opcode::Copy, to, op.inputs[2], op.inputs[2])?;
            }
            (Opcode::Load, Some(output)) => {
                let from = Varnode { offset: self.get(op.inputs[1])? as u64, size: output.size, ..first };
                // RISC-V's specification moves floats by way of a register that does not exist.
                if from.space == Space::Register
                    && op.inputs[1].space == Space::Constant
                    && !self.named.values().any(|register| register.overlaps(&from))
                {
                    return Err("the instruction is not modelled".into());
                }
                self.compute(Opcode::Copy, output, from, from)?;
            }
            (code, Some(output)) => {
                let compute = if is_float(code) { Self::compute_float } else { Self::compute };
                compute(self, code, output, first, *op.inputs.get(1).unwrap_or(&first))?;
            }
            (code, None) => return Err(format!("{} is not modelled", code.name())),
        }
        Ok(Flow::Next)
    }

    fn compute(&mut self, code: Opcode, output: Varnode, a: Varnode, b: Varnode) -> Result<(), Stop> {
        if output.size.max(a.size).max(b.size) > 16 {
            let mut result =
                evaluate_wide(code, &self.get_wide(a)?, &self.get_wide(b)?, output.size as usize)?;
            if self.convention.big_endian {
                result.reverse();
            }
            return self.write(output, &result);
        }
        let x = Integer { value: self.get(a)?, size: a.size };
        let y = if a == b { x } else { Integer { value: self.get(b)?, size: b.size } };
        self.set(output, evaluate(code, x, y)?)
    }

    /// An operation that the processor's specification only names.
    fn special(&mut self, op: &Op) -> Result<Flow, Stop> {
        let name = self.engine.user_ops().get(op.inputs[0].offset as usize).cloned().unwrap_or_default();
        match (name.as_str(), op.output) {
            ("setISAMode", _) if self.convention.has_thumb => self.thumb = self.register("TB")? != 0,
            (name, None) if WITHOUT_EFFECT.contains(&name) => {}
            ("hasExclusiveAccess" | "ExclusiveMonitorPass", Some(output)) => self.set(output, 1)?,
            ("storeWordConditionalIndexed" | "storeDoubleWordConditionalIndexed", Some(output)) => {
                self.compute(Opcode::Copy, output, op.inputs[1], op.inputs[1])?;
            }
            ("ExclusiveMonitorsStatus", Some(output)) => self.set(output, 0)?,
            (name, Some(output)) if let Some(value) = self.vector(name, op)? => self.set(output, value)?,
            (name, _) if let Some(mut kernel) = self.kernel.take() => {
                let is_done = self.privileged(&mut kernel, name, op);
                self.kernel = Some(kernel);
                return Ok(if is_done? { Flow::Skip(MOST_OPS as i32) } else { Flow::Next });
            }
            _ => return Err(format!("the processor operation `{name}` is not modelled")),
        }
        Ok(Flow::Next)
    }

    fn storage(&mut self, at: Varnode) -> Result<&mut [u8], Stop> {
        /// Far above any specification's registers and temporaries.
        const LIMIT: u64 = 1 << 26;
        let bytes = match at.space {
            Space::Register if at.offset < LIMIT => &mut self.registers,
            Space::Temporary if at.offset < LIMIT => &mut self.temporaries,
            _ => return Err("it uses a system register or port, which is not modelled".into()),
        };
        let range = at.offset as usize..at.offset as usize + at.size as usize;
        if bytes.len() < range.end {
            bytes.resize(range.end, 0);
        }
        Ok(&mut bytes[range])
    }

    fn read(&mut self, at: Varnode, bytes: &mut [u8]) -> Result<(), Stop> {
        match at.space {
            Space::Memory => self.memory.read(at.offset, bytes),
            _ => self.storage(at).map(|stored| bytes.copy_from_slice(stored)),
        }
    }

    fn write(&mut self, at: Varnode, bytes: &[u8]) -> Result<(), Stop> {
        match at.space {
            Space::Memory => self.memory.write(at.offset, bytes),
            // RISC-V's `zero`.
            Space::Constant => Ok(()),
            _ => self.storage(at).map(|stored| stored.copy_from_slice(bytes)),
        }
    }

    pub fn get(&mut self, at: Varnode) -> Result<u128, Stop> {
        if at.space == Space::Constant {
            return Ok(u128::from(at.offset) & u128::MAX >> (128 - 8 * at.size.clamp(1, 16)));
        }
        let bytes = &mut [0; 16][..at.size as usize];
        self.read(at, bytes)?;
        Ok(self.convention.decode(bytes))
    }

    pub fn set(&mut self, at: Varnode, value: u128) -> Result<(), Stop> {
        let bytes = &mut [0; 16][..at.size as usize];
        self.convention.encode(bytes, value);
        self.write(at, bytes)
    }

    /// With the least significant byte first.
    fn get_wide(&mut self, at: Varnode) -> Result<Vec<u8>, Stop> {
        let mut bytes = vec![0; at.size as usize];
        if at.space == Space::Constant {
            bytes.iter_mut().zip(at.offset.to_le_bytes()).for_each(|(byte, value)| *byte = value);
        } else {
            self.read(at, &mut bytes)?;
            if self.convention.big_endian {
                bytes.reverse();
            }
        }
        Ok(bytes)
    }

    pub fn named(&self, register: &str) -> Result<Varnode, Stop> {
        let in_any_case = || self.named.iter().find(|(name, _)| name.eq_ignore_ascii_case(register));
        let found = self.named.get(register).or_else(|| Some(in_any_case()?.1));
        found.copied().ok_or_else(|| format!("the processor has no register {register}"))
    }

    pub fn register(&mut self, name: &str) -> Result<u64, Stop> {
        Ok(self.get(self.named(name)?)? as u64)
    }

    pub fn set_register(&mut self, name: &str, value: u64) -> Result<(), Stop> {
        let register = self.named(name)?;
        self.set(Varnode { size: register.size.min(16), ..register }, value.into())
    }
}
