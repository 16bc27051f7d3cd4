//! The seccomp filter for sockets, and for what else reaches past Landlock.

use libc::{BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_K, sock_filter};

use super::bpf::{
    self, ALLOW, Architecture, DENY, FIRST_ARGUMENT, NONE, Numbers, SECOND_ARGUMENT, load, statement, when,
};
use crate::{Policy, UnixSockets};

const SOCKET: Numbers = [41, 359, 198, 281];
const SOCKETPAIR: Numbers = [53, 360, 199, 288];
const CONNECT: Numbers = [42, 362, 203, 283];
/// The multiplexer of 32-bit x86, whose arguments a filter cannot see.
const SOCKETCALL: Numbers = [NONE, 102, NONE, NONE];
const PRLIMIT: Numbers = [302, 340, 261, 369];
const FORBIDDEN: [Numbers; 4] = [
    // `add_key`, `request_key` and `keyctl` reach the user's secrets.
    [248, 286, 217, 309],
    [249, 287, 218, 310],
    [250, 288, 219, 311],
    // `io_uring_setup`: a ring makes system calls that no filter sees.
    [425; 4],
];

const X32_CALLS: u32 = 0x4000_0000;
const SOCKETCALL_SOCKET: u32 = 1;
const SOCKETCALL_CONNECT: u32 = 3;
const SOCKETCALL_SOCKETPAIR: u32 = 8;
const SOCKET_TYPE_MASK: u32 = 0xf;

pub fn filter(policy: &Policy) -> Vec<sock_filter> {
    bpf::program(|architecture| rules(architecture, policy))
}

fn rules(architecture: Architecture, policy: &Policy) -> Vec<sock_filter> {
    let verdict = |allowed| vec![if allowed { ALLOW } else { DENY }];
    let network = verdict(policy.network);
    let connect = verdict(policy.network || policy.unix_sockets == UnixSockets::Connect);
    // A datagram socket sends to any name without connecting.
    let only_streams = [
        vec![load(SECOND_ARGUMENT), statement(BPF_ALU | BPF_AND | BPF_K, SOCKET_TYPE_MASK)],
        when(BPF_JEQ, libc::SOCK_STREAM as u32, &[ALLOW]),
        when(BPF_JEQ, libc::SOCK_SEQPACKET as u32, &[ALLOW]),
        vec![DENY],
    ];
    let only_streams = only_streams.concat();
    let unix = if policy.unix_sockets == UnixSockets::None { verdict(false) } else { only_streams.clone() };
    let socket = [vec![load(FIRST_ARGUMENT)], when(BPF_JEQ, libc::AF_UNIX as u32, &unix), network.clone()];
    let socketcall = [
        vec![load(FIRST_ARGUMENT)],
        when(BPF_JEQ, SOCKETCALL_SOCKET, &network),
        when(BPF_JEQ, SOCKETCALL_SOCKETPAIR, &network),
        when(BPF_JEQ, SOCKETCALL_CONNECT, &connect),
        vec![ALLOW],
    ];
    // A limit on another process's time would kill it as surely as a signal.
    let only_own = [vec![load(FIRST_ARGUMENT)], when(BPF_JEQ, 0, &[ALLOW]), vec![DENY]];

    let mut rules = when(BPF_JGE, X32_CALLS, &[DENY]);
    rules.extend(FORBIDDEN.into_iter().flat_map(|call| architecture.on(call, &[DENY])));
    rules.extend(architecture.on(SOCKET, &socket.concat()));
    rules.extend(architecture.on(SOCKETPAIR, &only_streams));
    rules.extend(architecture.on(CONNECT, &connect));
    rules.extend(architecture.on(SOCKETCALL, &socketcall.concat()));
    rules.extend(architecture.on(PRLIMIT, &only_own.concat()));
    rules
}
