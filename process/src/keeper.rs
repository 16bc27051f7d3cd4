//! The keeper's side: starts one child and outlives all of its descendants.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;

use rustix::io::Errno;
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};

use crate::ProcessTable;
use crate::control::{self, KEEPER_NAME, Launch, Report, TERMINATE};
use crate::sandbox::{self, Sandbox};

/// Call this first in `main`. It does not return if this process was started as a keeper.
pub fn keeper_main_if_asked() {
    if std::env::args_os().next().is_some_and(|name| name == KEEPER_NAME) {
        std::process::exit(keep().is_err().into());
    }
}

fn keep() -> io::Result<()> {
    let mut owner = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let streams = control::receive_descriptors(&owner)?;
    let mut orders = BufReader::new(owner.try_clone()?);
    let mut launch = String::new();
    orders.read_line(&mut launch)?;

    let child = match start(serde_json::from_str(&launch)?, streams) {
        Ok(child) => child,
        Err(error) => {
            let failed = Report::Failed { errno: error.raw_os_error(), message: error.to_string() };
            return owner.write_all(&control::line(&failed)?);
        }
    };
    // If the owner is gone already, `obey` sees that too.
    let _ = owner.write_all(&control::line(&Report::Started { pid: child.as_raw_pid() as u32 })?);
    std::thread::spawn(move || obey(orders, child));
    let exited = wait_for(child);
    sweep(child);
    owner.write_all(&control::line(&Report::Exited { wait_status: exited? })?)
}

fn start(launch: Launch, [stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<Pid> {
    #[cfg(target_os = "linux")]
    {
        process::set_child_subreaper(Some(process::getpid()))?;
        rustix::thread::set_name(c"keeper")?;
        // Our allocator turns them off for this process, which the child would inherit.
        let _ = rustix::thread::disable_transparent_huge_pages(false);
    }
    let sandbox = launch.policy.as_ref().map(Sandbox::prepare).transpose()?;
    let mut command = std::process::Command::new(&launch.program);
    if launch.program == "/proc/self/exe" {
        // So that `ps` shows `regate backend native`.
        command.arg0("regate");
    }
    command.args(launch.arguments).env_clear().envs(launch.environment);
    command.stdin(stdin).stdout(stdout).stderr(stderr);
    if let Some(folder) = launch.folder {
        command.current_dir(folder);
    }
    let (from_child, to_keeper) = UnixStream::pair()?;
    let isolate = move || {
        // A new session has no terminal to type into, and one process group to kill.
        process::setsid()?;
        process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        #[cfg(target_os = "linux")]
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        match sandbox.as_ref().map_or(Ok(None), Sandbox::enter_under_keeper)? {
            Some(listener) => control::send_descriptors(&to_keeper, [listener]),
            None => Ok(()),
        }
    };
    // SAFETY: the keeper has one thread so far, so the forked copy holds no lock.
    unsafe { command.pre_exec(isolate) };
    let child = Pid::from_child(&command.spawn()?);
    // This closes our copy of the child's end, so that we do not wait for what was never sent.
    drop(command);
    if let (Ok([listener]), Some(policy)) = (control::receive_descriptors(&from_child), launch.policy) {
        std::thread::spawn(move || sandbox::serve(&listener, &policy));
    }
    Ok(child)
}

fn obey(orders: impl BufRead, child: Pid) {
    for _ in Read::bytes(orders).map_while(Result::ok).filter(|order| *order == TERMINATE) {
        let _ = process::kill_process(child, Signal::TERM);
    }
    let _ = process::kill_process_group(child, Signal::KILL);
}

/// Reaps adopted orphans until the child itself ends.
fn wait_for(child: Pid) -> io::Result<i32> {
    loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == child => return Ok(status.as_raw()),
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Kills and reaps until no descendant is left. Any that fork meanwhile are adopted, and die next round.
fn sweep(child: Pid) {
    let _ = process::kill_process_group(child, Signal::KILL);
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => continue,
            Err(_) => return,
            Ok(None) => {}
        }
        let descendants = ProcessTable::read().descendants(std::process::id());
        for pid in descendants.into_iter().filter_map(|pid| Pid::from_raw(pid as i32)) {
            let _ = process::kill_process_group(pid, Signal::KILL);
            let _ = process::kill_process(pid, Signal::KILL);
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}
