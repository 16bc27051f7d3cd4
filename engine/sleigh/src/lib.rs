//! Ghidra's decompiler and SLEIGH, in this process.
//!
//! The C++ cannot be interrupted, and hostile code may crash it: use an [`Engine`] only in a process that can
//! be killed. It is told things in XML, where `TYPE` is one of Ghidra's own type elements:
//!
//! ```text
//! PROTOTYPE  <prototype model variadic fixed open resultknown> <result>TYPE</result> <param name>TYPE</param>*
//! symbol     <answer readonly> then at most one of
//!              <function at name fixup pops noreturn> PROTOTYPE?  |  <data at name typed> TYPE  |  <label at name>
//! definition TYPE | PROTOTYPE
//! reset      <mode name value>*  <register name value>*
//! decompile  <call at to tail certain>*  <override at pops noreturn> PROTOTYPE? *  <switch at> <case at>* *
//!            <return at>*  <trap at to>*  <padding at register>*  <local name offset> TYPE *  <result> TYPE ?
//!            <keep at offset size>*  <dispatch at shift copy count default> <site load jump>* *  <pointers from>?
//! revise     <variable name> TYPE *
//! ```

mod ffi;
mod function;
mod pcode;

use std::ffi::c_void;
use std::fmt;

// The shim allocates with it.
use mimalloc as _;

pub use function::{Block, Function, Ssa, SsaOp, Token, TokenKind, Value, Variable};
pub use pcode::{Instruction, Op, Opcode, Space, Varnode};

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// One of Ghidra's processor files, such as `x86-64.sla` or `x86-64-gcc.cspec`.
pub fn file(name: &str) -> Option<&'static [u8]> {
    FILES.iter().find(|(known, _)| *known == name).map(|(_, content)| *content)
}

#[derive(Clone, Debug)]
pub struct Error(pub String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// The program under study. Its methods must not use an [`Engine`].
pub trait Host {
    /// Fills what it can of `bytes`, which are zero. False if `address` itself is not mapped.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool;

    /// What lies at an address, which is being accessed with some size, or with 0 as code. Lifting does not ask.
    fn symbol(&mut self, _address: u64, _size: u32) -> String {
        r#"<answer readonly="0"/>"#.into()
    }

    /// The type that a `<typeref>` named.
    fn definition(&mut self, _name: &str) -> String {
        "<void/>".into()
    }
}

struct NoProgram;

impl Host for NoProgram {
    fn read(&mut self, _: u64, _: &mut [u8]) -> bool {
        false
    }
}

/// One processor with one compiler's conventions. It knows no program from one `reset` to the next.
pub struct Engine {
    native: *mut c_void,
    registers: Vec<(String, Varnode)>,
    user_ops: Vec<String>,
}

impl Engine {
    /// `specs` is a `<processor_spec>`, a `<compiler_spec>` and `<coretypes>`.
    pub fn open(sla: &[u8], specs: &str) -> Result<Self, Error> {
        let specs = ffi::c_text(format!("<specs>{specs}</specs>"));
        // SAFETY: the buffers outlive the call, which keeps copies.
        let open = |host: &_| unsafe { ffi::regate_open(host, sla.as_ptr(), sla.len(), specs.as_ptr()) };
        let (native, report) = ffi::exchange(&mut NoProgram, open)?;
        Ok(Self { native, registers: report.registers, user_ops: report.user_ops })
    }

    pub fn registers(&self) -> &[(String, Varnode)] {
        &self.registers
    }

    /// The names of the operations that `CALLOTHER` numbers.
    pub fn user_ops(&self) -> &[String] {
        &self.user_ops
    }

    /// Forgets every byte, symbol and type, and sets the processor's mode and known registers.
    pub fn reset(&mut self, settings: &str) -> Result<(), Error> {
        self.run(&mut NoProgram, format!("<reset>{settings}</reset>")).map(drop)
    }

    /// Each decompilation needs a `reset` before it.
    pub fn decompile(&mut self, host: &mut dyn Host, entry: u64, orders: &str) -> Result<Function, Error> {
        self.run(host, format!(r#"<decompile at="{entry}">{orders}</decompile>"#))
    }

    /// Decompiles the last function again, with new types for some of its variables.
    pub fn revise(&mut self, host: &mut dyn Host, orders: &str) -> Result<Function, Error> {
        self.run(host, format!("<revise>{orders}</revise>"))
    }

    pub fn lift(&mut self, host: &mut dyn Host, address: u64) -> Result<Instruction, Error> {
        // SAFETY: `native` is open until `drop`.
        let (length, report) =
            ffi::exchange(host, |host| unsafe { ffi::regate_lift(self.native, host, address) })?;
        Ok(Instruction { length, ops: report.ops })
    }

    fn run(&mut self, host: &mut dyn Host, command: String) -> Result<Function, Error> {
        let command = ffi::c_text(command);
        // SAFETY: `native` is open until `drop`, and `command` outlives the call.
        let run = |host: &_| unsafe { ffi::regate_run(self.native, host, command.as_ptr()) };
        Ok(ffi::exchange(host, run)?.1.function)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // SAFETY: `native` came from `regate_open`, and is not used again.
        let _ = ffi::exchange(&mut NoProgram, |_| unsafe { ffi::regate_close(self.native) });
    }
}
