//! What an owner and its keeper say to each other.
//!
//! The owner sends the child's three streams, then a [`Launch`], then any number of [`TERMINATE`]
//! bytes. The keeper answers with [`Report`]s. Both are JSON lines.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

use crate::Policy;

pub const KEEPER_NAME: &str = "regate-keeper";
pub const TERMINATE: u8 = b'T';

/// Sent over the socket, so that a variable such as `LD_PRELOAD` never acts on the unconfined keeper.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub folder: Option<PathBuf>,
    pub policy: Option<Policy>,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Started {
        pid: u32,
    },
    Failed {
        errno: Option<i32>,
        message: String,
    },
    /// Sent once the whole tree is gone.
    Exited {
        wait_status: i32,
    },
}

pub fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// At most three.
pub fn send_descriptors<const N: usize>(socket: &UnixStream, descriptors: [OwnedFd; N]) -> io::Result<()> {
    let borrowed = descriptors.each_ref().map(AsFd::as_fd);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    rights.push(SendAncillaryMessage::ScmRights(&borrowed));
    sendmsg(socket, &[IoSlice::new(&[0])], &mut rights, SendFlags::empty())?;
    Ok(())
}

pub fn receive_descriptors<const N: usize>(socket: &UnixStream) -> io::Result<[OwnedFd; N]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut rights, RecvFlags::empty())?;
    let Some(RecvAncillaryMessage::ScmRights(descriptors)) = rights.drain().next() else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let descriptors = Vec::from_iter(descriptors);
    descriptors.iter().try_for_each(|descriptor| fcntl_setfd(descriptor, FdFlags::CLOEXEC))?;
    descriptors.try_into().map_err(|_| io::ErrorKind::InvalidData.into())
}
