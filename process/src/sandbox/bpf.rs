//! Assembles and installs seccomp filters. The filter crates cover one architecture and kill programs of
//! any other, and many samples are 32-bit.

use std::io;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, c_ulong, sock_filter};

/// One system call's number on x86-64, x86, AArch64 and ARM.
pub type Numbers = [u32; 4];
/// Where an architecture lacks the call.
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Architecture {
    pub audit_id: u32,
    /// Bytes in a `long`.
    pub word: usize,
    column: usize,
}

#[cfg(target_arch = "x86_64")]
pub const ARCHITECTURES: [Architecture; 2] = [
    Architecture { audit_id: 0xc000_003e, word: 8, column: 0 },
    Architecture { audit_id: 0x4000_0003, word: 4, column: 1 },
];
#[cfg(target_arch = "aarch64")]
pub const ARCHITECTURES: [Architecture; 2] = [
    Architecture { audit_id: 0xc000_00b7, word: 8, column: 2 },
    Architecture { audit_id: 0x4000_0028, word: 4, column: 3 },
];

impl Architecture {
    pub fn number(self, call: Numbers) -> u32 {
        call[self.column]
    }

    /// Runs `body`, which must return, if the loaded number is `call`'s.
    pub fn on(self, call: Numbers, body: &[sock_filter]) -> Vec<sock_filter> {
        if self.number(call) == NONE { Vec::new() } else { when(BPF_JEQ, self.number(call), body) }
    }
}

// Offsets into `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
pub const FIRST_ARGUMENT: u32 = 16;
pub const SECOND_ARGUMENT: u32 = 24;

pub const ALLOW: sock_filter = statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW);
pub const DENY: sock_filter = fail(libc::EACCES);

pub const fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

pub const fn fail(errno: i32) -> sock_filter {
    statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | errno as u32)
}

pub fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

/// Runs `body`, which must return, if the loaded value passes `test`.
pub fn when(test: u32, value: u32, body: &[sock_filter]) -> Vec<sock_filter> {
    let past_body = u8::try_from(body.len()).expect("no part of our filters is longer than a jump");
    [&[sock_filter { jf: past_body, ..statement(BPF_JMP | test | BPF_K, value) }], body].concat()
}

/// `rules` begin with the call's number loaded. A call that none of them decides is allowed.
pub fn program(rules: impl Fn(Architecture) -> Vec<sock_filter>) -> Vec<sock_filter> {
    let mut program = vec![load(ARCH)];
    for architecture in ARCHITECTURES {
        let body = [vec![load(NUMBER)], rules(architecture), vec![ALLOW]].concat();
        program.extend(when(BPF_JEQ, architecture.audit_id, &body));
    }
    program.push(DENY);
    program
}

/// Binds the calling thread, and all that it starts. The result depends on `flags`.
pub fn install(filter: &[sock_filter], flags: c_ulong) -> io::Result<c_long> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // SAFETY: the filter outlives the call, and the kernel only reads it.
    match unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}
