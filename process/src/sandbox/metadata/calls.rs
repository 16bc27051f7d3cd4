//! The system calls that change a file's metadata, and the filter that stops them.

use libc::{BPF_JEQ, BPF_JSET, sock_filter};

use crate::sandbox::bpf::{self, ALLOW, DENY, NONE, Numbers, SECOND_ARGUMENT, load, when};

/// How a call's first arguments name the file.
#[derive(Clone, Copy)]
pub enum Naming {
    Path,
    /// A path whose last link is not followed.
    Link,
    Descriptor,
    /// A folder's descriptor and a path.
    At,
    /// The same, with flags as the argument of this index.
    AtWithFlags(usize),
}

/// What the arguments after those say.
#[derive(Clone, Copy)]
pub enum Change {
    Mode,
    Owner,
    Times(Layout),
}

/// Of the two times that an argument points to.
#[derive(Clone, Copy)]
pub enum Layout {
    Seconds,
    Timeval,
    Timespec,
    /// With 64-bit fields in a 32-bit program.
    Timespec64,
}

#[rustfmt::skip]
pub const MEDIATED: [(Numbers, Naming, Change); 13] = [
    ([  90,   15, NONE,   15], Naming::Path,           Change::Mode),                      // chmod
    ([  91,   94,   52,   94], Naming::Descriptor,     Change::Mode),                      // fchmod
    ([ 268,  306,   53,  333], Naming::At,             Change::Mode),                      // fchmodat
    ([ 452,  452,  452,  452], Naming::AtWithFlags(3), Change::Mode),                      // fchmodat2
    ([  92,  212, NONE,  212], Naming::Path,           Change::Owner),                     // chown
    ([  93,  207,   55,  207], Naming::Descriptor,     Change::Owner),                     // fchown
    ([  94,  198, NONE,  198], Naming::Link,           Change::Owner),                     // lchown
    ([ 260,  298,   54,  325], Naming::AtWithFlags(4), Change::Owner),                     // fchownat
    ([ 132,   30, NONE, NONE], Naming::Path,           Change::Times(Layout::Seconds)),    // utime
    ([ 235,  271, NONE,  269], Naming::Path,           Change::Times(Layout::Timeval)),    // utimes
    ([ 261,  299, NONE,  326], Naming::At,             Change::Times(Layout::Timeval)),    // futimesat
    ([ 280,  320,   88,  348], Naming::AtWithFlags(3), Change::Times(Layout::Timespec)),   // utimensat
    ([NONE,  412, NONE,  412], Naming::AtWithFlags(3), Change::Times(Layout::Timespec64)), // utimensat_time64
];

/// Programs that copy files take `ENOTSUP` for a file system that has no such thing, and go on.
#[rustfmt::skip]
const UNSUPPORTED: [Numbers; 12] = [
    [ 188, 226,    5, 226], // setxattr
    [ 189, 227,    6, 227], // lsetxattr
    [ 190, 228,    7, 228], // fsetxattr
    [ 463, 463,  463, 463], // setxattrat
    [ 197, 235,   14, 235], // removexattr
    [ 198, 236,   15, 236], // lremovexattr
    [ 199, 237,   16, 237], // fremovexattr
    [ 466, 466,  466, 466], // removexattrat
    [ 469, 469,  469, 469], // file_setattr
    [NONE, 182, NONE, 182], // chown, with 16-bit ids
    [NONE,  95, NONE,  95], // fchown, the same
    [NONE,  16, NONE,  16], // lchown, the same
];

const IOCTL: Numbers = [16, 54, 29, 54];
const FS_IOC_FSSETXATTR: u32 = 0x401c_5820;
/// What `chattr` asks.
const SETS_FLAGS: [u32; 3] =
    [libc::FS_IOC_SETFLAGS as u32, libc::FS_IOC32_SETFLAGS as u32, FS_IOC_FSSETXATTR];
const SECCOMP: Numbers = [317, 354, 277, 383];

/// `mediation` is what becomes of the [`MEDIATED`] calls.
pub fn filter(mediation: sock_filter) -> Vec<sock_filter> {
    let unsupported = [bpf::fail(libc::ENOTSUP)];
    let sets_flags = SETS_FLAGS.map(|request| when(BPF_JEQ, request, &unsupported)).concat();
    let ioctl = [vec![load(SECOND_ARGUMENT)], sets_flags, vec![ALLOW]].concat();
    // Once ours was gone, a listener of the program's own could let the calls through.
    let listens = when(BPF_JSET, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32, &[DENY]);
    let seccomp = [vec![load(SECOND_ARGUMENT)], listens, vec![ALLOW]].concat();
    bpf::program(|architecture| {
        let mediated = MEDIATED.into_iter().flat_map(|(call, ..)| architecture.on(call, &[mediation]));
        let unsupported = UNSUPPORTED.into_iter().flat_map(|call| architecture.on(call, &unsupported));
        let inspected = [architecture.on(IOCTL, &ioctl), architecture.on(SECCOMP, &seccomp)].concat();
        mediated.chain(unsupported).chain(inspected).collect()
    })
}
