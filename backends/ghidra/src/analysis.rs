//! Analysis in the background. A job belongs to its JVM, so after a crash the next call starts a new one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use regate_kit::workers::Worker;
use regate_kit::{Call, Result, anyhow, bail, text};
use serde_json::json;
use tokio::sync::watch;

use crate::jvm::Jvm;
use crate::open::Need;
use crate::store::{PACKED, Record, Summary};
use crate::subject::Subject;
use crate::{Ghidra, seed};

/// After the time limit, for an analyzer to notice it and for the program to be saved.
const GRACE: Duration = Duration::from_secs(120);
const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// Ghidra takes about a minute for each MB, so more would outlast the default time limit.
const MOST_CODE_UNASKED: u64 = 24 << 20;
const QUEUED: &str = "waiting for other analyses";

pub struct Job {
    pub path: String,
    number: u64,
    started: Instant,
    activity: Mutex<String>,
    /// Held while the result is stored, so that none is once this is set.
    abandoned: Mutex<bool>,
    outcome: watch::Sender<Option<Result<(), String>>>,
}

#[derive(Clone)]
pub struct Failure {
    pub path: String,
    pub cause: String,
}

impl Job {
    /// Such as `12 s, at "Decompiler Switch Analysis"`.
    pub fn progress(&self) -> String {
        let activity = text::literal(self.activity.lock().trim(), 60);
        format!("{} s, at {activity}", self.started.elapsed().as_secs())
    }

    pub fn wait(&self, call: &Call) -> Result<()> {
        let mut outcome = self.outcome.subscribe();
        loop {
            call.progress(
                self.started.elapsed().as_secs_f64(),
                None,
                &format!("analysing: {}", self.progress()),
            );
            let ended =
                async { tokio::time::timeout(REPORT_INTERVAL, outcome.wait_for(Option::is_some)).await };
            if let Ok(ended) = call.block_on(ended)? {
                return ended?.clone().unwrap_or(Ok(())).map_err(|cause| anyhow!(cause));
            }
        }
    }

    pub fn abandon(&self, call: &Call, jvm: &Jvm) {
        *self.abandoned.lock() = true;
        let _ = jvm.rpc.request::<()>(call, "stop", &json!({ "job": self.number }), GRACE);
    }
}

impl Ghidra {
    /// Whether `subject` is too large to be analysed unasked, and nobody has asked.
    pub fn is_held_back(&self, subject: &Subject) -> bool {
        let key = &subject.key;
        // In the order in which a program passes through them.
        !self.jvm.running().iter().any(|(_, jvm)| jvm.jobs.lock().contains_key(key))
            && !self.failures.lock().contains_key(key)
            && matches!(self.store.get(key), Ok(None))
            && subject.code_bytes() > MOST_CODE_UNASKED
    }

    pub fn ensure_analysable(&self, subject: &Subject) -> Result<()> {
        if self.is_held_back(subject) {
            bail!(
                "This needs Ghidra's analysis, which starts by itself for up to {} of code. This file has {}, at \
                 about a minute each MB. Use the native__ tools, or Ghidra's decompile, disassemble and read. To \
                 analyse it, raise analysis_timeout_seconds and memory_mb under [backends.ghidra], and call \
                 ghidra__import.",
                text::size(MOST_CODE_UNASKED),
                text::size(subject.code_bytes())
            );
        }
        Ok(())
    }

    /// The job that analyses `subject`, started if need be. `None` if the program is stored by now.
    pub fn analyse(&self, call: &Call, jvm: &Jvm, subject: &Subject) -> Result<Option<Arc<Job>>> {
        let mut jobs = jvm.jobs.lock();
        if let Some(job) = jobs.get(&subject.key) {
            return Ok(Some(job.clone()));
        }
        if self.store.get(&subject.key)?.is_some() {
            return Ok(None);
        }
        if let Some(failure) = self.failures.lock().get(&subject.key) {
            bail!("{}", failure.cause);
        }
        let job = Arc::new(Job {
            path: subject.binary.path().to_string(),
            number: jvm.next_number(),
            started: Instant::now(),
            activity: Mutex::new(QUEUED.into()),
            abandoned: Mutex::default(),
            outcome: watch::Sender::new(None),
        });
        jobs.insert(subject.key.clone(), job.clone());
        let (ghidra, call, subject, own, pid) =
            (self.clone(), call.detached(), subject.clone(), job.clone(), jvm.process().pid());
        call.runtime().clone().spawn_blocking(move || {
            let outcome = ghidra.see_through(&call, pid, &subject, &own);
            let succeeded = outcome.is_ok();
            own.outcome.send_replace(Some(outcome.map_err(|error| format!("{error:#}"))));
            if succeeded {
                // Replaces the preview, and offers the functions to other engines.
                let _ = ghidra.with_subject(&call, subject, Need::Stored, |_| Ok(()));
            }
        });
        Ok(Some(job))
    }

    /// The lease keeps the JVM from being stopped as idle.
    fn see_through(&self, call: &Call, pid: u32, subject: &Subject, job: &Job) -> Result<()> {
        let jvm = self.jvm.lease(call, &(), || bail!("Ghidra died. The next call starts it again."))?;
        if jvm.process().pid() != pid {
            bail!("Ghidra was restarted. Call again.");
        }
        let outcome = self.run(call, &jvm, subject, job);
        let mut jobs = jvm.jobs.lock();
        jobs.retain(|_, other| other.number != job.number);
        outcome.map_err(|error| {
            let is_overdue = error.is::<Overdue>();
            if *job.abandoned.lock() || !(is_overdue || jvm.process().is_alive()) {
                return error;
            }
            let cause = format!("The analysis failed, and ghidra__import tries it again. {error:#}");
            self.failures
                .lock()
                .insert(subject.key.clone(), Failure { path: job.path.clone(), cause: cause.clone() });
            anyhow!(cause)
        })
    }

    fn run(&self, call: &Call, jvm: &Jvm, subject: &Subject, job: &Job) -> Result<()> {
        let _turn = call.block_on(jvm.turns.acquire())??;
        let is_wanted =
            |abandoned: bool| if abandoned { Err(anyhow!("The program was deleted.")) } else { Ok(()) };
        is_wanted(*job.abandoned.lock())?;
        *job.activity.lock() = "import".into();
        let handover = jvm.handover()?;
        let mut request = subject.import_request(self, &handover)?;
        request["output"] = json!(handover.path(PACKED));
        request["briefing"] =
            json!(subject.guide().and_then(|program| seed::briefing(call, &self.decompiler, program).ok()));
        request["job"] = job.number.into();
        request["seconds"] = self.analysis_timeout.as_secs().into();
        let (deadline, started) =
            (self.analysis_timeout.saturating_add(GRACE + self.analysis_timeout / 4), Instant::now());
        let watch = |activity: &str| *job.activity.lock() = activity.into();
        let summary = jvm.rpc.request_watching::<Summary>(call, "analyse", &request, deadline, watch);
        if summary.is_err() && started.elapsed() >= deadline {
            jvm.process().kill("an analysis ignored its time limit");
            return Err(Overdue.into());
        }
        let abandoned = job.abandoned.lock();
        is_wanted(*abandoned)?;
        let record = Record { path: job.path.clone(), summary: summary?, scripted: false, upstream: None };
        self.store.put(&subject.key, &handover, &record).map(drop)
    }
}

#[derive(Debug)]
struct Overdue;

impl std::fmt::Display for Overdue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(
            "It did not stop at its time limit. Raise analysis_timeout_seconds under [backends.ghidra].",
        )
    }
}

impl std::error::Error for Overdue {}
