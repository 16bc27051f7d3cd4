//! Confinement on Linux, without privileges: Landlock for files and signals, seccomp for sockets and for
//! files' metadata. In our container, file permissions stand in for a missing Landlock.

mod bpf;
mod container;
mod files;
mod metadata;
mod syscalls;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::thread::{self, CapabilitySet, CapabilitySets};

pub(crate) use self::metadata::serve;
use crate::Policy;

/// Why this system cannot confine, if it cannot.
pub fn unavailable() -> Option<&'static str> {
    landlock_missing().filter(|_| !container::holds_guard())
}

/// Whether there is a sandbox, but one that guards only the token, the notebooks and the network.
pub fn is_reduced() -> bool {
    landlock_missing().is_some() && unavailable().is_none()
}

fn landlock_missing() -> Option<&'static str> {
    match landlock_abi() {
        ..=0 => Some("this kernel has no Landlock, or it is switched off"),
        // The first version forbids moving a file between any two folders, which ordinary tools need.
        1 => Some("this kernel's Landlock is too old (Linux 5.19 or later is needed)"),
        _ => None,
    }
}

fn landlock_abi() -> i64 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0_usize, ASK_VERSION) }
}

/// A policy made ready to enter.
pub struct Sandbox {
    ruleset: Option<OwnedFd>,
    filter: Vec<libc::sock_filter>,
    holds_guard: bool,
    can_serve: bool,
}

impl Sandbox {
    pub fn prepare(policy: &Policy) -> io::Result<Self> {
        let holds_guard = container::holds_guard();
        let ruleset = match landlock_missing() {
            None => Some(files::ruleset(policy)?),
            Some(_) if holds_guard => None,
            Some(reason) => return Err(io::Error::other(reason)),
        };
        Ok(Self { ruleset, filter: syscalls::filter(policy), holds_guard, can_serve: metadata::can_serve() })
    }

    /// Confines the calling thread, and the threads and processes that it starts, for good.
    pub fn enter(&self) -> io::Result<()> {
        self.enter_as_child()?;
        metadata::forbid()
    }

    /// The same for a keeper's child, which may change the metadata of the files that it may write.
    /// The keeper must [`serve`] what this returns.
    pub(crate) fn enter_under_keeper(&self) -> io::Result<Option<OwnedFd>> {
        self.enter_as_child()?;
        if self.ruleset.is_some() && self.can_serve { metadata::divert() } else { Ok(None) }
    }

    /// The same for a backend, which in the container keeps its way to the notebooks. Its keepers change
    /// metadata for their children, so it stays free to do that.
    pub fn enter_as_backend(&self) -> io::Result<()> {
        self.restrict()?;
        if self.holds_guard { Ok(()) } else { drop_capabilities() }
    }

    fn enter_as_child(&self) -> io::Result<()> {
        self.restrict()?;
        if self.holds_guard {
            thread::set_thread_groups(&[])?;
        }
        drop_capabilities()
    }

    fn restrict(&self) -> io::Result<()> {
        thread::set_no_new_privs(true)?;
        if let Some(ruleset) = &self.ruleset
            // SAFETY: the descriptor outlives the call, which reads no memory.
            && unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } != 0
        {
            return Err(io::Error::last_os_error());
        }
        bpf::install(&self.filter, 0).map(drop)
    }
}

/// Root keeps only the right to use a workspace that another user owns.
fn drop_capabilities() -> io::Result<()> {
    let kept = thread::capabilities(None)?.permitted & CapabilitySet::DAC_OVERRIDE;
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(thread::set_capabilities(None, sets)?)
}
