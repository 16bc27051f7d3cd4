//! Opens the entries of a folder that a sample can change. None of these follows a link.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Mode, OFlags, openat};

const ALWAYS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

pub fn folder(parent: impl AsFd, name: &OsStr) -> io::Result<OwnedFd> {
    Ok(openat(parent, name, ALWAYS | OFlags::RDONLY | OFlags::DIRECTORY, Mode::empty())?)
}

pub fn open(folder: &OwnedFd, name: &OsStr) -> io::Result<File> {
    // Without NONBLOCK, opening a named pipe would wait for a writer.
    Ok(openat(folder, name, ALWAYS | OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty())?.into())
}

/// Fails if the name is taken.
pub fn create(folder: &OwnedFd, name: &OsStr, mode: u16) -> io::Result<File> {
    let flags = ALWAYS | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
    Ok(openat(folder, name, flags, Mode::from_raw_mode(mode.into()))?.into())
}
