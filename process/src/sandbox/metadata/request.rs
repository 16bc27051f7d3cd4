//! One stopped system call, and how it is carried out in the caller's place.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::calls::{Change, Layout, MEDIATED, Naming};
use crate::Policy;
use crate::sandbox::bpf::ARCHITECTURES;

const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

pub struct Request {
    /// The calling thread's folder in `/proc`.
    caller: PathBuf,
    arguments: [u64; 6],
    word: usize,
    naming: Naming,
    change: Change,
}

impl Request {
    pub fn of(notice: &libc::seccomp_notif) -> io::Result<Self> {
        let libc::seccomp_data { nr, arch, args: arguments, .. } = notice.data;
        let architecture =
            ARCHITECTURES.into_iter().find(|known| known.audit_id == arch).ok_or(Errno::NOSYS)?;
        let call = MEDIATED.into_iter().find(|(call, ..)| architecture.number(*call) == nr as u32);
        let (_, naming, change) = call.ok_or(Errno::NOSYS)?;
        let caller = format!("/proc/{}", notice.pid).into();
        Ok(Self { caller, arguments, word: architecture.word, naming, change })
    }

    pub fn carry_out(&self, policy: &Policy) -> io::Result<()> {
        let file = self.file()?;
        // This link leads to the very file that was checked, whatever has become of its name.
        let link = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        if !self.may_change(policy, &file, &link)? {
            return Err(Errno::ACCESS.into());
        }
        let values =
            &self.arguments[if matches!(self.naming, Naming::At | Naming::AtWithFlags(_)) { 2 } else { 1 }..];
        match self.change {
            Change::Mode => Ok(fs::chmod(link, Mode::from_raw_mode(values[0] as u32))?),
            Change::Owner => std::os::unix::fs::chown(link, Some(values[0] as u32), Some(values[1] as u32)),
            Change::Times(layout) => {
                Ok(fs::utimensat(CWD, link, &self.times(values[0], layout)?, AtFlags::empty())?)
            }
        }
    }

    fn may_change(&self, policy: &Policy, file: &OwnedFd, link: &Path) -> io::Result<bool> {
        let (own, path) = (fs::fstat(file)?, link.read_link()?);
        // The right to write to `/dev/null` is no right to take it from others.
        let is_device =
            matches!(FileType::from_raw_mode(own.st_mode), FileType::CharacterDevice | FileType::BlockDevice);
        // In a mount that has left its namespace, a file's path starts at the mount and not at the root.
        let is_there = || {
            let there =
                fs::openat2(CWD, &path, HANDLE | OFlags::NOFOLLOW, Mode::empty(), ResolveFlags::NO_SYMLINKS);
            there
                .and_then(fs::fstat)
                .is_ok_and(|there| (there.st_dev, there.st_ino) == (own.st_dev, own.st_ino))
        };
        let has_no_name = own.st_nlink == 0 && path.as_os_str().as_bytes().ends_with(b" (deleted)");
        Ok((!is_device || matches!(self.change, Change::Times(_)))
            && (has_no_name || (policy.can_write(&path) && is_there())))
    }

    /// The file that the caller means.
    fn file(&self) -> io::Result<OwnedFd> {
        let [first, second, ..] = self.arguments;
        let (folder, path, flags) = match self.naming {
            Naming::Path => (libc::AT_FDCWD, first, 0),
            Naming::Link => (libc::AT_FDCWD, first, libc::AT_SYMLINK_NOFOLLOW),
            Naming::Descriptor => return self.descriptor(first as i32),
            Naming::At | Naming::AtWithFlags(_) if second == 0 => return self.descriptor(first as i32),
            Naming::At => (first as i32, second, 0),
            Naming::AtWithFlags(index) => (first as i32, second, self.arguments[index] as i32),
        };
        let path = self.path(path)?;
        let how = if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { HANDLE } else { HANDLE | OFlags::NOFOLLOW };
        if path.is_absolute() {
            return Ok(fs::open(path, how, Mode::empty())?);
        }
        let folder = match folder {
            libc::AT_FDCWD => fs::open(self.caller.join("cwd"), HANDLE, Mode::empty())?,
            other => self.descriptor(other)?,
        };
        if path.as_os_str().is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
            return Ok(folder);
        }
        Ok(fs::openat(folder, path, how, Mode::empty())?)
    }

    fn descriptor(&self, number: i32) -> io::Result<OwnedFd> {
        Ok(fs::open(self.caller.join(format!("fd/{number}")), HANDLE, Mode::empty()).or(Err(Errno::BADF))?)
    }

    fn memory(&self) -> io::Result<File> {
        File::open(self.caller.join("mem"))
    }

    fn path(&self, address: u64) -> io::Result<PathBuf> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let length = self.memory()?.read_at(&mut bytes, address).or(Err(Errno::FAULT))?;
        let text = CStr::from_bytes_until_nul(&bytes[..length]).or(Err(Errno::NAMETOOLONG))?;
        let path = Path::new(OsStr::from_bytes(text.to_bytes()));
        // C libraries name a descriptor in this way.
        let own = ["/proc/self", "/proc/thread-self"].into_iter().find_map(|own| path.strip_prefix(own).ok());
        Ok(own.map_or_else(|| path.into(), |rest| self.caller.join(rest)))
    }

    fn times(&self, address: u64, layout: Layout) -> io::Result<Timestamps> {
        let mut times = [Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW }; 2];
        if address != 0 {
            let word = if matches!(layout, Layout::Timespec64) { 8 } else { self.word };
            let size = if matches!(layout, Layout::Seconds) { word } else { 2 * word };
            let mut bytes = vec![0; 2 * size];
            self.memory()?.read_exact_at(&mut bytes, address).or(Err(Errno::FAULT))?;
            for (time, fields) in times.iter_mut().zip(bytes.chunks(size)) {
                // The upper half of a fraction may be padding.
                let fraction = || signed(&fields[word..word + 4]);
                let nanoseconds = match layout {
                    Layout::Seconds => 0,
                    Layout::Timeval => fraction() * 1000,
                    Layout::Timespec | Layout::Timespec64 => fraction(),
                };
                *time = Timespec { tv_sec: signed(&fields[..word]), tv_nsec: nanoseconds };
            }
        }
        Ok(Timestamps { last_access: times[0], last_modification: times[1] })
    }
}

/// Little-endian, of up to eight bytes.
fn signed(bytes: &[u8]) -> i64 {
    let mut wide = [0; 8];
    wide[8 - bytes.len()..].copy_from_slice(bytes);
    i64::from_le_bytes(wide) >> (64 - 8 * bytes.len())
}
