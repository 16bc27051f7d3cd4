//! Joins gdb to qemu-user. gdb may run the agent's commands, so it gets no socket: we carry the bytes,
//! through two named pipes.

use std::fs::OpenOptions;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use regate_kit::workers::Process;
use regate_kit::{Call, Command, Result, anyhow};
use rustix::fs::{CWD, Mode, OFlags, mkfifoat};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use crate::session::{Debuggee, Link};
use crate::start::START_TIMEOUT;

const RETRY_PAUSE: Duration = Duration::from_millis(5);

impl Debuggee {
    /// `command` starts qemu, which then listens at `qemu` in the session's home. `root` has the libraries.
    pub fn join_emulator(&mut self, call: &Call, command: &Command, root: &Path) -> Result<()> {
        let _runtime = call.runtime().enter();
        let home = self.folder.home();
        // First, while nothing of the caller's runs that could swap them.
        let named_pipe = |name| {
            mkfifoat(CWD, home.join(name), Mode::RUSR | Mode::WUSR)?;
            OpenOptions::new().read(true).write(true).open(home.join(name))
        };
        let mut from_gdb = pipe::Receiver::from_file(named_pipe("from-gdb")?)?;
        let mut to_gdb = pipe::Sender::from_file(named_pipe("to-gdb")?)?;
        std::os::unix::fs::symlink(root, self.folder.inputs().join("root"))?;

        let qemu = Arc::new(Process::spawn(call, "qemu", command)?.0);
        let deadline = Instant::now() + START_TIMEOUT.min(self.gdb.timeout);
        let socket = loop {
            match call.block_on(connect(&home.join("qemu"), qemu.pid()))? {
                Ok(socket) => break socket,
                Err(_) if qemu.is_alive() && Instant::now() < deadline => std::thread::sleep(RETRY_PAUSE),
                Err(_) => {
                    return Err(self.with_output(anyhow!("qemu-user never listened. {}", qemu.take_stderr())));
                }
            }
        };
        let (gdb, emulator) = (self.gdb.process.clone(), qemu.clone());
        tokio::spawn(async move {
            let (mut from_qemu, mut to_qemu) = socket.into_split();
            tokio::select! {
                _ = tokio::io::copy(&mut from_qemu, &mut to_gdb) => drop(to_gdb),
                _ = tokio::io::copy(&mut from_gdb, &mut to_qemu) => drop(to_gdb),
                () = gdb.ended() => {}
            }
            gdb.ended().await;
            emulator.kill("gdb ended");
        });
        self.link = Link::Emulated(qemu);
        self.gdb.ask("-gdb-set sysroot ../in/root")?;
        self.gdb.ask("-gdb-set can-use-hw-watchpoints 0")?;
        self.gdb.console("target remote | exec 3<&0; cat <&3 >from-gdb & exec cat to-gdb").map(drop)
    }
}

/// qemu runs with the caller's variables, and so perhaps the caller's code, which could put another
/// program's socket, or a link to one, in the place of its own.
async fn connect(path: &Path, qemu: u32) -> io::Result<UnixStream> {
    #[cfg(target_os = "linux")]
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let entry = rustix::fs::open(path, flags, Mode::empty())?;
    let socket = UnixStream::connect(format!("/proc/self/fd/{}", entry.as_raw_fd())).await?;
    let is_qemu = socket.peer_cred()?.pid() == Some(qemu as i32);
    if is_qemu { Ok(socket) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}
