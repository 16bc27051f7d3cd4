//! Keeps one backend running.
//!
//! A backend is `starting` until its lists are published, and then `ready`. When it dies it is
//! `restarting`: its tools stay listed and calls wait, through delays that double from 50 ms. After
//! five deaths without a steady run between them it is `failed`, and one that is not there at all
//! is `unavailable`. In those two states its tools leave the list, calls fail, and tries go on at
//! longer intervals, or sooner when somebody calls it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Backend, State, heartbeat, listing};
use crate::catalogue::{Listing, Notice, Registry};
use crate::child::{Announcement, Connection, Fault, FaultKind, Probe, Process};
use crate::config::Target;
use crate::log::ChildLog;

const DEATHS_UNTIL_FAILED: u32 = 5;
const STEADY_RUN: Duration = Duration::from_secs(10);
const FIRST_DELAY: Duration = Duration::from_millis(50);
const SHORTEST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// Servers inside a GUI come and go, and trying a URL costs next to nothing.
const LONGEST_URL_RETRY: Duration = Duration::from_secs(3);
/// However often a backend that is down is called, it is not started more often than this.
const SHORTEST_RETRY_ON_CALL: Duration = Duration::from_millis(200);
const EXIT_PATIENCE: Duration = Duration::from_millis(200);

pub async fn supervise(backend: Arc<Backend>, registry: Arc<Registry>, stop: CancellationToken) {
    let probe = if backend.config.built_in { Probe::Answered } else { Probe::Try };
    let mut supervisor = Supervisor { backend, registry, stop, probe, failures: 0 };
    while !supervisor.stop.is_cancelled() {
        let fault = supervisor.run_once().await;
        let stop = supervisor.stop.clone();
        stop.run_until_cancelled(supervisor.recover_from(fault)).await;
    }
    supervisor.backend.status.send_modify(|status| status.state = State::Stopped);
}

struct Supervisor {
    backend: Arc<Backend>,
    registry: Arc<Registry>,
    stop: CancellationToken,
    probe: Probe,
    /// Since the last steady run.
    failures: u32,
}

impl Supervisor {
    /// One life of the child, from its start until nothing of it is left.
    async fn run_once(&mut self) -> Fault {
        let (connection, mut process) = match self.connect().await {
            Ok(connected) => connected,
            Err(fault) => return fault,
        };
        let pid = process.as_ref().map(Process::pid);
        self.backend.status.send_if_modified(|status| {
            status.pid = pid;
            false
        });
        let died = async {
            match &mut process {
                Some(process) => process.died().await,
                None => std::future::pending().await,
            }
        };
        let (before, mut ready_at) = (self.backend.status().state, None);
        let fault = tokio::select! {
            biased;
            () = self.stop.cancelled() => Fault::died("was stopped because the gateway is shutting down"),
            fault = connection.closed() => fault,
            fault = died => fault,
            fault = self.serve(&connection, pid, &mut ready_at) => fault,
        };
        connection.close(fault.clone());
        let was_absent = before == State::Unavailable;
        if ready_at.is_some_and(|since: Instant| was_absent || since.elapsed() >= STEADY_RUN) {
            self.failures = 0;
        }
        self.backend.status.send_if_modified(|status| {
            (status.connection, status.pid) = (None, None);
            if ready_at.is_some() {
                (status.state, status.last_fault) = (State::Restarting, Some(fault.clone()));
            }
            ready_at.is_some()
        });
        if self.probe != Probe::Answered && process.is_some() && ready_at.is_none() {
            self.probe = if self.probe == Probe::Try { Probe::Skip } else { Probe::Try };
        }
        match process {
            Some(process) if self.stop.is_cancelled() => process.stop().await,
            Some(process) => process.kill().await,
            None => connection.end_session().await,
        }
        fault
    }

    async fn connect(&self) -> Result<(Arc<Connection>, Option<Process>), Fault> {
        let (backend, registry) = (self.backend.clone(), self.registry.clone());
        let announce = move |announcement| match announcement {
            Announcement::ListChanged(feature) => backend.mark_stale(feature),
            Announcement::ResourceUpdated(params) => {
                registry.notify(Notice::ResourceUpdated { backend: backend.id, params });
            }
        };
        let (name, max_message) = (self.backend.name(), self.backend.limits.max_message);
        match &self.backend.config.target {
            Target::Command(launch) => {
                let log = ChildLog::without(self.backend.status().last_fault.and_then(|fault| fault.fix));
                let (connection, process) =
                    Connection::over_stdio(name, launch, max_message, log, announce).await?;
                Ok((connection, Some(process)))
            }
            Target::Url { url, headers } => {
                Ok((Connection::over_http(name, url, headers, max_message, announce)?, None))
            }
        }
    }

    /// Returns only when the child fails to start, or stops answering.
    async fn serve(
        &self,
        connection: &Arc<Connection>,
        pid: Option<u32>,
        ready_at: &mut Option<Instant>,
    ) -> Fault {
        let (backend, patience) = (&self.backend, self.backend.config.start_timeout);
        let start = async {
            connection.handshake(self.probe).await?;
            let changes = connection.listen_for_changes().await;
            Ok((changes, listing::fetch_all(backend, connection).await?))
        };
        let (changes, listing) = match timeout(patience, start).await {
            Ok(Ok(started)) => started,
            Ok(Err(fault)) => {
                // If the child is on its way out, its exit tells more than a broken pipe does.
                sleep(EXIT_PATIENCE).await;
                return fault;
            }
            Err(_) => {
                return Fault::new(FaultKind::TooSlow, format!("did not start within {patience:?}"))
                    .with_fix("Check that it is an MCP server, or raise `start_seconds` in the config.");
            }
        };
        self.registry.publish(backend.id, listing.clone(), &[]);
        backend.status.send_modify(|status| {
            (status.state, status.connection) = (State::Ready, Some(connection.clone()))
        });
        *ready_at = Some(Instant::now());
        tracing::debug!("backend {} is ready", backend.name());
        tokio::select! {
            never = listing::keep_current(backend, connection, &self.registry, listing) => never,
            never = listing::keep_listening(backend, connection, changes) => never,
            fault = heartbeat::until_silent(connection, pid, backend.config.hang_timeout) => fault,
        }
    }

    /// Reports the fault, and waits until it is time for the next try.
    async fn recover_from(&mut self, fault: Fault) {
        let backend = &self.backend;
        self.failures = self.failures.saturating_add(1);
        let before = backend.status();
        let gave_up = matches!(before.state, State::Unavailable | State::Failed);
        let state = match fault.kind {
            FaultKind::Absent => State::Unavailable,
            FaultKind::Died if self.failures < DEATHS_UNTIL_FAILED && !gave_up => State::Restarting,
            FaultKind::Died | FaultKind::TooSlow => State::Failed,
        };
        if !gave_up || before.last_fault.is_none_or(|last| last.cause != fault.cause) {
            let fix = fault.fix.as_deref().unwrap_or_default();
            tracing::warn!("backend {} {}. {fix}", backend.name(), fault.cause);
        }
        if state != State::Restarting {
            self.registry.publish(backend.id, Listing::default(), &[]);
        }
        backend.status.send_modify(|status| {
            // Looking for what is not there is no restart.
            status.restarts += u32::from(state != State::Unavailable);
            (status.state, status.last_fault) = (state, Some(fault));
        });
        let delay = FIRST_DELAY * (1 << (self.failures - 1).min(16));
        if state == State::Restarting {
            return sleep(delay).await;
        }
        let is_url = matches!(backend.config.target, Target::Url { .. });
        let delay = delay.clamp(SHORTEST_RETRY, if is_url { LONGEST_URL_RETRY } else { LONGEST_RETRY });
        sleep(SHORTEST_RETRY_ON_CALL).await;
        let _ = timeout(delay - SHORTEST_RETRY_ON_CALL, backend.try_now.notified()).await;
    }
}
