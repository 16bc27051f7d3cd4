//! Guards a file's mode, owner and times, which Landlock does not.
//!
//! A filter stops each call that changes them, and tells the keeper. The keeper opens the file that is meant,
//! makes the change itself if the policy lets the caller write there, and answers with the result. The
//! caller's own call never runs, so it gains nothing by swapping the path or a link after the check.

mod calls;
mod request;

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use libc::{BPF_K, BPF_RET};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use self::request::Request;
use super::bpf;
use crate::Policy;

/// For a process that has no keeper to ask.
pub fn forbid() -> io::Result<()> {
    bpf::install(&calls::filter(bpf::DENY), 0).map(drop)
}

/// Returns what to [`serve`]. Where nobody could, the calls stay unguarded.
pub fn divert() -> io::Result<Option<OwnedFd>> {
    let filter = calls::filter(bpf::statement(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF));
    match bpf::install(&filter, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER) {
        // SAFETY: with this flag the result is a new descriptor.
        Ok(listener) => Ok(Some(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })),
        // A process has only one listener, and some container runtimes have taken it.
        Err(error) if error.raw_os_error() == Some(libc::EBUSY) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Whether a keeper may read the memory of its descendants, where their paths are.
pub fn can_serve() -> bool {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
    !scope.is_ok_and(|scope| scope.starts_with(['2', '3']))
}

/// Returns when the last process behind the filter is gone.
pub fn serve(listener: &OwnedFd, policy: &Policy) {
    let mut waiting = [PollFd::new(listener, PollFlags::IN)];
    while retry_on_intr(|| poll(&mut waiting, None)).is_ok() && waiting[0].revents().contains(PollFlags::IN) {
        // SAFETY: it holds only integers, and the kernel wants them zero.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request's number states the size of what the kernel writes.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice) } != 0
        {
            // A signal took the call back.
            continue;
        }
        let outcome = Request::of(&notice).and_then(|request| request.carry_out(policy));
        let error = outcome.err().map_or(0, |error| -error.raw_os_error().unwrap_or(libc::EINVAL));
        let mut answer = libc::seccomp_notif_resp { id: notice.id, val: 0, error, flags: 0 };
        // SAFETY: the same, of what it reads. It fails only if the caller no longer waits.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) };
    }
}
