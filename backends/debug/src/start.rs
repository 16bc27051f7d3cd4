//! Starts gdb with a program under it, with qemu-user beside it, or joined to a gdbserver.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::time::{Duration, Instant};

use regate_image::{Arch, Convention, Endian};
use regate_kit::workers::Folder;
use regate_kit::{Access, Call, Command, Console, Explain, Needs, Result, UnixSockets, anyhow, bail, ensure};
use regate_program::Program;

use crate::Debugger;
use crate::invocation::Invocation;
use crate::mi::Gdb;
use crate::motion::{self, Outcome};
use crate::session::{Debuggee, Link};

pub const START_TIMEOUT: Duration = Duration::from_secs(20);
/// Paths in commands are relative to gdb's home, so that no folder's name is ever part of one.
const SETTINGS: &[&str] = &[
    "mi-async on",
    "confirm off",
    "pagination off",
    "width 0",
    "auto-load python-scripts off",
    "auto-load gdb-scripts off",
    "auto-load local-gdbinit off",
    "debuginfod enabled off",
    "disassembly-flavor intel",
    "backtrace past-main on",
    "breakpoint pending on",
    "print frame-arguments none",
    "step-mode on",
];

pub struct Manner {
    pub aslr: bool,
    pub follow_child: bool,
    /// For each of gdb's commands.
    pub timeout: Duration,
}

impl Debugger {
    fn command(
        &self,
        program: impl AsRef<OsStr>,
        folder: &Folder,
        console: Option<&Console>,
        sockets: UnixSockets,
    ) -> Command {
        let needs = Needs {
            workspace: Access::Write,
            read: vec![folder.inputs()],
            write: Vec::from_iter(console.map(|console| console.path().into())),
            unix_sockets: sockets,
            ..Needs::default()
        };
        self.confinement.command(program, &folder.home(), needs)
    }

    fn debuggee(
        &self,
        call: &Call,
        id: &str,
        program: Program,
        folder: Folder,
        console: Option<Console>,
    ) -> Result<Debuggee> {
        let target = program.image().target;
        let convention =
            Convention::of(target, false).with_context(|| format!("Cannot debug {} code.", target.arch))?;
        let mut command = self.command(&self.gdb, &folder, console.as_ref(), UnixSockets::None);
        command.args(["--nx", "--quiet", "--interpreter=mi3"]).env("SHELL", "/bin/sh");
        let mut gdb = Gdb::spawn(call, &command)?;
        // An older or smaller gdb lacks some, and then lacks what they turn off.
        SETTINGS.iter().try_for_each(|setting| gdb.send(&format!("-gdb-set {setting}")).map(drop))?;
        Ok(Debuggee {
            id: id.into(),
            gdb,
            link: Link::Native,
            program,
            convention,
            bias: None,
            console,
            folder,
            ending: None,
            is_detached: false,
            general: Vec::new(),
            shown: Default::default(),
            breakpoints: BTreeMap::new(),
        })
    }

    /// The program stands at its very first instruction.
    pub fn launch(&self, call: &Call, id: &str, invocation: &Invocation, manner: Manner) -> Result<Debuggee> {
        let Manner { aslr, follow_child, timeout } = manner;
        let program = self.library.program(&invocation.binary)?;
        let (folder, console) = (self.confinement.worker_folder()?, Console::open(call)?);
        let runner = program.runner(&self.confinement, &folder.inputs(), invocation.sysroot.as_deref())?;
        let script =
            folder.home().join(folder.give("start", &invocation.script(&runner, &folder, &console)?)?);
        std::os::unix::fs::symlink(&runner.program, folder.inputs().join("program"))?;

        let mut debuggee = self.debuggee(call, id, program, folder, Some(console))?;
        debuggee.gdb.timeout = timeout;
        debuggee.load_file()?;
        if let Some(root) = runner.emulator.last() {
            let mut qemu =
                self.command("bash", &debuggee.folder, debuggee.console.as_ref(), UnixSockets::Listen);
            qemu.args(["-c", r#"exec 9<. && . "$0""#]).arg(script);
            debuggee.join_emulator(call, &qemu, root.as_ref())?;
        } else {
            let gdb = &mut debuggee.gdb;
            gdb.ask(&format!("-gdb-set disable-randomization {}", if aslr { "off" } else { "on" }))?;
            gdb.ask(&format!("-gdb-set follow-fork-mode {}", if follow_child { "child" } else { "parent" }))?;
            gdb.ask("-gdb-set exec-wrapper bash ../in/start")?;
            gdb.console("handle SIGSTOP stop nopass")?;
            gdb.console("starti").map_err(|error| debuggee.with_output(error))?;
        }
        debuggee.settle(call, None)?;
        if matches!(debuggee.link, Link::Native) {
            debuggee.gdb.console("catch exec")?;
        }
        Ok(debuggee)
    }

    pub fn connect(
        &self,
        call: &Call,
        id: &str,
        binary: &str,
        remote: &str,
        base: Option<u64>,
    ) -> Result<Debuggee> {
        self.confinement.allow_running_code()?;
        ensure!(
            self.network,
            "Reaching a gdbserver needs `network = true` under [backends.debug] in the config."
        );
        let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c));
        let remote = remote.trim().trim_start_matches("tcp:").trim_start_matches("//");
        let (host, port) = remote.rsplit_once(':').unwrap_or(("", remote));
        ensure!(is_plain(host) && port.parse::<u16>().is_ok(), "`remote` is like \"localhost:1234\".");

        let (program, folder) = (self.library.program(binary)?, self.confinement.worker_folder()?);
        folder.give("program", &program.patched_bytes())?;
        let mut debuggee = self.debuggee(call, id, program, folder, None)?;
        debuggee.link = Link::Remote;
        if debuggee.program.image().format != regate_image::Format::Raw {
            debuggee.load_file()?;
        }
        debuggee.gdb.ask("-gdb-set tcp connect-timeout 3")?;
        debuggee.gdb.ask(&format!(
            "-target-select remote tcp:{}:{port}",
            if host.is_empty() { "localhost" } else { host }
        ))?;
        debuggee.settle(call, base)?;
        Ok(debuggee)
    }
}

impl Debuggee {
    fn load_file(&mut self) -> Result<()> {
        let target = self.program.image().target;
        // A plain gdb knows one processor, and would read any other's registers as its own.
        if !matches!(target.arch, Arch::X86 | Arch::X86_64) || !cfg!(target_arch = "x86_64") {
            let family =
                target.arch.name().trim_end_matches(['3', '2', '6', '4', '-']).replace("x86", "i386");
            let known = self.gdb.console(&format!("complete set architecture {family}"))?;
            ensure!(
                !known.trim().is_empty(),
                "This gdb does not know {} code. Install gdb-multiarch.",
                target.arch
            );
        }
        self.gdb
            .ask(&format!("-gdb-set endian {}", if target.endian == Endian::Big { "big" } else { "auto" }))?;
        self.gdb.ask("-file-exec-and-symbols ../in/program").map(drop)
    }

    /// Adds what the program or its loader printed, which usually is the cause.
    pub fn with_output(&self, error: regate_kit::Error) -> regate_kit::Error {
        let output = self.console.as_ref().map(|console| console.take_output().0).unwrap_or_default();
        anyhow!(
            "The program did not start: {}",
            format!("{error:#}\n{}", String::from_utf8_lossy(&output)).trim()
        )
    }

    /// Waits for the first stop, and learns the registers and where the program lies.
    pub fn settle(&mut self, call: &Call, base: Option<u64>) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT.min(self.gdb.timeout);
        // While gdb attaches, the program still seems to wait for its input.
        while self.wait(call, deadline)? == Outcome::WantsInput {}
        if self.gdb.target.running {
            bail!("The program did not come to its first instruction.");
        }
        if let Some(ending) = self.gdb.target.stop.take().as_ref().and_then(motion::ending) {
            return Err(self.with_output(anyhow!("it has {ending}.")));
        }
        self.learn_registers()?;
        let image = self.program.image();
        let vector = self.gdb.console("info auxv").unwrap_or_default();
        let entry = vector
            .lines()
            .find(|line| line.contains("AT_ENTRY"))
            .and_then(|line| line.split_whitespace().last());
        let entry =
            entry.and_then(|entry| entry.parse().ok()).map(|entry| image.target.code_address(entry).0);
        // Only a page's worth of difference can be trusted: on PowerPC64 the entry is a descriptor's.
        let moved =
            entry.zip(image.entry).map(|(running, own)| running - own).filter(|bias| bias % 0x1000 == 0);
        self.bias = Some(base.map(|base| base.wrapping_sub(image.base.0)).or(moved).unwrap_or(0));
        Ok(())
    }
}
