//! One tool call in progress.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

/// Room for a result's heading and footer.
const FRAME_CHARACTERS: usize = 400;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
const CANCELLED: &str = "The call was cancelled.";

pub struct Call {
    json: bool,
    pub(crate) max_output: usize,
    cancellation: CancellationToken,
    runtime: Handle,
    listener: Option<(Peer<RoleServer>, ProgressToken)>,
    /// When progress was last sent, and its value.
    reported: Mutex<Option<(Instant, f64)>>,
}

impl Call {
    pub(crate) fn new(request: RequestContext<RoleServer>, max_output: usize) -> Self {
        Self {
            json: wants_json(&request),
            max_output,
            listener: request.meta.get_progress_token().map(|token| (request.peer, token)),
            cancellation: request.ct,
            runtime: Handle::current(),
            reported: Mutex::default(),
        }
    }

    /// A call for work that goes on after this one has answered: never cancelled, and silent.
    pub fn detached(&self) -> Self {
        Self {
            cancellation: CancellationToken::new(),
            runtime: self.runtime.clone(),
            listener: None,
            reported: Mutex::default(),
            ..*self
        }
    }

    /// How many characters the items of the result may fill. JSON is for programs, and has no such limit.
    pub fn budget(&self) -> usize {
        if self.json { usize::MAX } else { self.max_output - FRAME_CHARACTERS }
    }

    /// The same, when `taken` characters go to something else.
    pub fn budget_after(&self, taken: usize) -> usize {
        if self.json { usize::MAX } else { self.budget().saturating_sub(taken) }
    }

    pub fn wants_json(&self) -> bool {
        self.json
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    /// Fails once the caller has gone. Long loops ask now and then.
    pub fn check(&self) -> Result<()> {
        ensure!(!self.is_cancelled(), CANCELLED);
        Ok(())
    }

    /// Waits for `future`, or drops it when the call is cancelled.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        match self.runtime.block_on(self.cancellation.run_until_cancelled(future)) {
            Some(output) => Ok(output),
            None => bail!(CANCELLED),
        }
    }

    pub fn runtime(&self) -> &Handle {
        &self.runtime
    }

    /// Tells a caller that asked for it how far the work is. Cheap enough to call for every item.
    pub fn progress(&self, done: f64, total: Option<f64>, message: &str) {
        let Some((peer, token)) = self.listener.clone() else { return };
        let mut reported = self.reported.lock();
        if reported.is_some_and(|(when, _)| when.elapsed() < PROGRESS_INTERVAL) {
            return;
        }
        // The protocol demands a rising value, also where a new phase counts from zero.
        let (done, total) = match *reported {
            Some((_, last)) if done <= last => (last + 1.0, None),
            _ => (done, total),
        };
        *reported = Some((Instant::now(), done));
        let mut notice = ProgressNotificationParam::new(token, done);
        notice.total = total;
        notice.message = Some(crate::text::one_line(message).into_owned());
        self.runtime.spawn(async move { peer.notify_progress(notice).await });
    }
}

pub(crate) fn wants_json(request: &RequestContext<RoleServer>) -> bool {
    request.meta.get("regate/format").is_some_and(|format| format == "json")
}
