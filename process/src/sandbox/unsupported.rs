//! Stands in for the sandbox on systems that have none.

use std::io;
use std::os::fd::OwnedFd;

use crate::Policy;

const REASON: &str = "the sandbox needs Linux on x86-64 or AArch64";

pub fn unavailable() -> Option<&'static str> {
    Some(REASON)
}

pub fn is_reduced() -> bool {
    false
}

pub(crate) fn serve(_: &OwnedFd, _: &Policy) {}

pub enum Sandbox {}

impl Sandbox {
    pub fn prepare(_: &Policy) -> io::Result<Self> {
        Err(io::Error::other(REASON))
    }

    pub fn enter(&self) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn enter_under_keeper(&self) -> io::Result<Option<OwnedFd>> {
        match *self {}
    }

    pub fn enter_as_backend(&self) -> io::Result<()> {
        match *self {}
    }
}
