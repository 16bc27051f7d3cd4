//! Just enough of Linux for a C library to start, allocate and use its standard streams. Every other request is
//! recorded, and fails.

use regate_sleigh::{Op, Varnode};

use crate::Stop;
use crate::machine::Machine;

/// What standard input holds.
const TYPED: &[u8] = b"12 ab\ncd\n";
const SECONDS_NOW: u64 = 1234;
const CHILD: u64 = 7;
/// An error that no library tries again on.
const EISDIR: i64 = 21;
const HEAP_SIZE: u64 = 16 << 20;
const LONGEST_TRANSFER: u64 = 1 << 16;
const MOST_PIECES: u64 = 8;
const AT_FDCWD: u32 = -100_i32 as u32;
const ARCH_SET_FS: u64 = 0x1002;
const ARM_SET_TLS: u64 = 0xf_0005;
/// Where `uname` puts the kernel's version.
const RELEASE: u64 = 130;
/// By their number in `socketcall`, from 1.
const SOCKET_CALLS: &str = "socket bind connect listen accept getsockname getpeername socketpair send recv sendto \
    recvfrom shutdown setsockopt getsockopt sendmsg recvmsg accept4";

/// A system call, in the form that all processors share.
#[derive(Clone)]
pub struct Request {
    pub name: String,
    pub arguments: Vec<u64>,
    pub failed: bool,
}

#[derive(Clone)]
pub struct Kernel {
    /// The number's, then the arguments'.
    registers: Vec<String>,
    thread_pointer: u64,
    /// What the processor says of its features: none.
    zeros: u64,
    /// `brk` grows up from the start, and `mmap` down from the end.
    heap: std::ops::Range<u64>,
    unread: &'static [u8],
    pub requests: Vec<Request>,
}

impl Kernel {
    pub fn forget(&mut self) {
        (self.unread, self.requests) = (TYPED, Vec::new());
    }
}

impl Machine<'_> {
    pub fn install_kernel(&mut self, registers: &[String]) -> Result<(), Stop> {
        let (zeros, heap) = (self.memory.allocate("zeros", 1)?, self.memory.allocate("heap", HEAP_SIZE)?);
        let (registers, heap) = (registers.into(), heap..heap + HEAP_SIZE);
        self.kernel =
            Some(Kernel { registers, thread_pointer: 0, zeros, heap, unread: TYPED, requests: Vec::new() });
        Ok(())
    }

    /// One of the processor's special operations. Tells whether it ends the instruction.
    pub fn privileged(&mut self, kernel: &mut Kernel, name: &str, op: &Op) -> Result<bool, Stop> {
        let value = match name {
            "syscall" | "swi" | "software_interrupt" | "CallSupervisor" | "ecall" => {
                return self.system_call(kernel).map(|()| true);
            }
            "getHWRegister" | "coprocessor_movefromRt" | "coproc_movefrom_User_R_Thread_and_Process_ID" => {
                kernel.thread_pointer
            }
            _ if name.starts_with("cpuid") => kernel.zeros,
            _ if name.contains("Breakpoint") || name.contains("nvalidInstruction") || name == "trap" => {
                return Err("it traps".into());
            }
            // A made-up value can only make a function fail its probes.
            _ => 0,
        };
        op.output.map_or(Ok(()), |output| {
            self.set(Varnode { size: output.size.min(16), ..output }, value.into())
        })?;
        Ok(false)
    }

    fn system_call(&mut self, kernel: &mut Kernel) -> Result<(), Stop> {
        let mut values: Vec<_> =
            kernel.registers.iter().map(|name| self.register(name)).collect::<Result<_, _>>()?;
        let number = values.remove(0);
        // MIPS has the rest on the stack.
        for index in values.len()..6 {
            values.push(self.argument(index)?);
        }
        let name = self.memory.program.system_call(number);
        let name =
            if number == ARM_SET_TLS { "set_thread_area" } else { name.as_deref().unwrap_or_default() };
        // Libraries have an older way to do each of these.
        if matches!(name, "" | "clone3" | "rseq" | "faccessat2") || name.ends_with("time64") {
            return self.give(Err(if self.convention.result == "v0" { 89 } else { 38 }));
        }
        let (name, arguments) = self.in_common_form(name, values)?;
        let result = self.serve(kernel, &name, &arguments)?;
        if !matches!(&*name, "rt_sigprocmask" | "brk" | "getrandom" | "set_robust_list") {
            kernel.requests.push(Request { name: name.clone(), arguments, failed: result.is_none() });
        }
        if matches!(&*name, "exit" | "execve") || name.starts_with('t') && name.ends_with("kill") {
            return Err(format!("it ends with {name}"));
        }
        self.give(result.ok_or(EISDIR))
    }

    fn in_common_form(&mut self, name: &str, mut arguments: Vec<u64>) -> Result<(String, Vec<u64>), Stop> {
        let name = match name {
            "socketcall" => {
                let (call, list) = (arguments[0] as usize, arguments[1]);
                arguments = (0..6).map(|index| self.word(list, index)).collect::<Result<_, _>>()?;
                SOCKET_CALLS.split(' ').nth(call.wrapping_sub(1)).unwrap_or(name)
            }
            "openat" | "unlinkat" | "mkdirat" | "faccessat" | "readlinkat" | "fchmodat"
                if arguments[0] as u32 == AT_FDCWD =>
            {
                arguments.rotate_left(1);
                name.trim_start_matches('f').trim_end_matches("at")
            }
            "clock_nanosleep" => {
                arguments.rotate_left(2);
                "nanosleep"
            }
            "exit_group" => "exit",
            "mmap2" => "mmap",
            "_newselect" => "select",
            "fork" | "vfork" => {
                arguments.fill(0);
                "clone"
            }
            _ => name.trim_end_matches("32").trim_end_matches("64"),
        };
        if name == "nanosleep" {
            arguments[0] = self.word(arguments[0], 0)?;
        }
        Ok((name.into(), arguments))
    }

    fn word(&mut self, list: u64, index: u64) -> Result<u64, Stop> {
        Ok(self.get(self.word_at(list.wrapping_add(index * self.convention.word)))? as u64)
    }

    /// `None` for a failure.
    fn serve(&mut self, kernel: &mut Kernel, name: &str, arguments: &[u64]) -> Result<Option<u64>, Stop> {
        let [a, b, c] = [arguments[0], arguments[1], arguments[2]];
        Ok(Some(match (name, a) {
            ("brk", _) => {
                kernel.heap.start = if kernel.heap.contains(&a) { a } else { kernel.heap.start };
                kernel.heap.start
            }
            ("mmap", 0) if b < (kernel.heap.end - kernel.heap.start) / 2 => {
                kernel.heap.end -= b.next_multiple_of(crate::PAGE_SIZE);
                kernel.heap.end
            }
            ("read", 0) | ("write", 1 | 2) => self.transfer(kernel, a, b, c)?,
            ("readv", 0) | ("writev", 1 | 2) => {
                let piece = |index| {
                    let (buffer, length) = (self.word(b, 2 * index)?, self.word(b, 2 * index + 1)?);
                    self.transfer(kernel, a, buffer, length)
                };
                (0..c.min(MOST_PIECES)).map(piece).sum::<Result<_, _>>()?
            }
            ("arch_prctl", ARCH_SET_FS) => self.set_register("FS_OFFSET", b).map(|()| 0)?,
            ("set_thread_area", _) if self.named("GS_OFFSET").is_ok() => {
                let base = self.word(a, 1)?;
                self.set_register("GS_OFFSET", base).map(|()| 0)?
            }
            ("set_thread_area", _) => {
                kernel.thread_pointer = a;
                0
            }
            ("uname", _) => self.memory.write(a.wrapping_add(RELEASE), b"6.1.0\0").map(|()| 0)?,
            ("time", 0) => SECONDS_NOW,
            ("clock_gettime", 0..16) => self.set(self.word_at(b), SECONDS_NOW.into()).map(|()| 0)?,
            // With a stack of its own it goes on as the child, which shows what it would start.
            ("clone", _) if b != 0 => self.set_register(&self.convention.stack_pointer, b).map(|()| 0)?,
            ("clone" | "set_tid_address" | "gettid", _) => CHILD,
            ("mprotect" | "munmap" | "rt_sigprocmask" | "rt_sigaction" | "set_robust_list", _) => 0,
            _ => return Ok(None),
        }))
    }

    fn transfer(
        &mut self,
        kernel: &mut Kernel,
        descriptor: u64,
        buffer: u64,
        length: u64,
    ) -> Result<u64, Stop> {
        let length = length.min(LONGEST_TRANSFER);
        if descriptor != 0 {
            self.output.extend(self.memory.bytes(buffer, length)?);
            return Ok(length);
        }
        let read;
        (read, kernel.unread) = kernel.unread.split_at(kernel.unread.len().min(length as usize));
        self.memory.write(buffer, read).map(|()| read.len() as u64)
    }

    /// MIPS and PowerPC tell of an error in a register of its own.
    fn give(&mut self, result: Result<u64, i64>) -> Result<(), Stop> {
        let flag = match &*self.convention.result {
            "v0" => Some("a3"),
            "r3" => Some("cr0"),
            _ => None,
        };
        flag.map_or(Ok(()), |flag| self.set_register(flag, result.is_err().into()))?;
        let value = result.unwrap_or_else(|error| if flag.is_some() { error } else { -error } as u64);
        self.set_register(&self.convention.result, value)
    }
}
