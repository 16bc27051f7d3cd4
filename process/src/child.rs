//! The owner's handle on a running child.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, watch};

use crate::control::{Report, TERMINATE};

type Reports = Lines<BufReader<OwnedReadHalf>>;

enum Order {
    Terminate,
    Kill,
}

/// Dropping it kills the child and all its descendants.
pub struct Child {
    pid: u32,
    orders: mpsc::UnboundedSender<Order>,
    status: watch::Receiver<Option<ExitStatus>>,
}

impl Child {
    pub(crate) async fn adopt(mut keeper: tokio::process::Child, control: UnixStream) -> io::Result<Self> {
        let (reports, socket) = control.into_split();
        let mut reports = BufReader::new(reports).lines();
        let pid = match next_report(&mut reports).await {
            Some(Report::Started { pid }) => pid,
            failure => {
                keeper.wait().await?;
                return Err(match failure {
                    Some(Report::Failed { errno: Some(errno), .. }) => io::Error::from_raw_os_error(errno),
                    Some(Report::Failed { message, .. }) => io::Error::other(message),
                    _ => io::Error::other("the keeper process ended before it started the program"),
                });
            }
        };
        let (orders, received) = mpsc::unbounded_channel();
        let (announce, status) = watch::channel(None);
        tokio::spawn(async move {
            let status = tokio::select! {
                status = exit_status(&mut reports, pid) => status,
                never = relay(received, socket, keeper.id()) => never,
            };
            announce.send_replace(Some(status));
            let _ = keeper.wait().await;
        });
        Ok(Self { pid, orders, status })
    }

    /// The program's own pid, which is also its process group and session.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// `None` until the child and all its descendants are gone.
    pub fn status(&self) -> Option<ExitStatus> {
        *self.status.borrow()
    }

    /// Waits until the child and all its descendants are gone. Safe to cancel and to call again.
    pub async fn wait(&self) -> ExitStatus {
        let mut status = self.status.clone();
        let ended = status.wait_for(Option::is_some).await.ok().and_then(|status| *status);
        ended.unwrap_or_else(killed)
    }

    /// The same, but kills them after `timeout`, and then gives `None`.
    pub async fn wait_or_kill(&self, timeout: Duration) -> Option<ExitStatus> {
        let status = tokio::time::timeout(timeout, self.wait()).await.ok();
        self.kill();
        self.wait().await;
        status
    }

    pub fn kill(&self) {
        let _ = self.orders.send(Order::Kill);
    }

    /// Sends SIGTERM, and kills the tree if it is still there after `grace`.
    pub async fn terminate(&self, grace: Duration) {
        let _ = self.orders.send(Order::Terminate);
        self.wait_or_kill(grace).await;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

/// As a shell gives it: 128 plus the signal for a process that was killed.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

fn killed() -> ExitStatus {
    ExitStatus::from_raw(Signal::KILL.as_raw())
}

async fn next_report(reports: &mut Reports) -> Option<Report> {
    serde_json::from_str(&reports.next_line().await.ok()??).ok()
}

async fn exit_status(reports: &mut Reports, child: u32) -> ExitStatus {
    if let Some(Report::Exited { wait_status }) = next_report(reports).await {
        return ExitStatus::from_raw(wait_status);
    }
    // Someone killed the keeper, so its last duty falls to us.
    if let Some(group) = Pid::from_raw(child as i32) {
        let _ = kill_process_group(group, Signal::KILL);
    }
    killed()
}

/// Passes orders on to the keeper, and never finishes.
async fn relay(
    mut orders: mpsc::UnboundedReceiver<Order>,
    mut socket: OwnedWriteHalf,
    keeper: Option<u32>,
) -> ExitStatus {
    while let Some(Order::Terminate) = orders.recv().await {
        let _ = socket.write_all(&[TERMINATE]).await;
    }
    drop(socket);
    // A stopped keeper would never read that.
    if let Some(keeper) = keeper.and_then(|pid| Pid::from_raw(pid as i32)) {
        let _ = kill_process(keeper, Signal::CONT);
    }
    std::future::pending().await
}
