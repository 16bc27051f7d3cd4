//! Describes a child and starts it under a keeper.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;

use crate::control::{self, KEEPER_NAME, Launch};
use crate::{Child, Policy};

/// Our ends of a child's standard streams.
pub struct Streams {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

/// Like the standard `Command`, but all three streams are pipes, and no child inherits the token.
#[derive(Clone, Debug)]
pub struct Command(Launch);

impl Command {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self(Launch {
            program: program.as_ref().into(),
            arguments: Vec::new(),
            environment: std::env::vars_os().filter(|(name, _)| name != "REGATE_TOKEN").collect(),
            folder: None,
            policy: None,
        })
    }

    /// A path that runs this very executable, even after its file was replaced by a new build.
    pub fn own_executable() -> io::Result<PathBuf> {
        if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
    }

    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.args([argument])
    }

    pub fn args(&mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.0.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.envs([(name, value)])
    }

    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> &mut Self {
        let owned = variables.into_iter().map(|(name, value)| (name.as_ref().into(), value.as_ref().into()));
        self.0.environment.extend(owned);
        self
    }

    pub fn env_clear(&mut self) -> &mut Self {
        self.0.environment.clear();
        self
    }

    pub fn current_dir(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.0.folder = Some(folder.as_ref().into());
        self
    }

    pub fn confine(&mut self, policy: Policy) -> &mut Self {
        self.0.policy = Some(policy);
        self
    }

    /// Fails with the error of `exec`, such as `NotFound`. Dropping the future stops the child.
    pub async fn spawn(&self) -> io::Result<(Child, Streams)> {
        let (control, keepers_end) = UnixStream::pair()?;
        let keeper = tokio::process::Command::new(Self::own_executable()?)
            .arg0(KEEPER_NAME)
            .env_clear()
            // Ctrl-C reaches the terminal's process group, and the keeper must outlive it.
            .process_group(0)
            .stdin(OwnedFd::from(keepers_end))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;

        let (childs_stdin, stdin) = io::pipe()?;
        let (stdout, childs_stdout) = io::pipe()?;
        let (stderr, childs_stderr) = io::pipe()?;
        control::send_descriptors(
            &control,
            [childs_stdin.into(), childs_stdout.into(), childs_stderr.into()],
        )?;
        control.set_nonblocking(true)?;
        let mut control = tokio::net::UnixStream::from_std(control)?;
        control.write_all(&control::line(&self.0)?).await?;

        let streams = Streams {
            stdin: pipe::Sender::from_owned_fd(stdin.into())?,
            stdout: pipe::Receiver::from_owned_fd(stdout.into())?,
            stderr: pipe::Receiver::from_owned_fd(stderr.into())?,
        };
        Ok((Child::adopt(keeper, control).await?, streams))
    }
}
