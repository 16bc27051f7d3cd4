//! The server side of MCP, apart from any transport.
//!
//! A transport turns a message into a [`Client`] and a request, calls [`Gateway::start`], and sends
//! what comes out. Code inside the gateway calls tools with [`Gateway::call_tool`].

mod caller;
mod dispatch;
mod features;
mod forward;
mod jobs;
mod notices;
mod parked;
mod resources;
mod session;

use std::sync::Arc;

use anyhow::Result;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use caller::{Caller, Client, Outgoing};
pub use jobs::{Job, JobState};
pub use session::Session;

use crate::backend::{Backend, supervise};
use crate::catalogue::Registry;
use crate::config::{File, Limits, Places};
use crate::scripts::{Runner, Skills};
use crate::tools;

pub struct Gateway {
    pub backends: Vec<Arc<Backend>>,
    pub registry: Arc<Registry>,
    pub jobs: jobs::Jobs,
    pub limits: Limits,
    pub scripts: Runner,
    pub skills: Skills,
    parked: Arc<parked::ParkedCalls>,
    started: Instant,
    stop: CancellationToken,
    supervisors: TaskTracker,
}

impl Gateway {
    /// Starts every enabled backend, and waits for none.
    pub fn launch(places: &Places, file: &mut File) -> Result<Arc<Self>> {
        let (backends, limits) = (file.take_backends(places)?, file.limits());
        let gateway = Self {
            registry: Arc::new(Registry::new(tools::definitions(), &backends)),
            backends: backends
                .into_iter()
                .enumerate()
                .map(|(id, config)| Backend::new(id, config, limits))
                .collect(),
            jobs: jobs::Jobs::default(),
            limits,
            scripts: Runner::default(),
            skills: Skills::new(&places.state),
            parked: Arc::default(),
            started: Instant::now(),
            stop: CancellationToken::new(),
            supervisors: TaskTracker::new(),
        };
        for backend in gateway.backends.iter().filter(|backend| backend.config.enabled) {
            gateway.supervisors.spawn(supervise(
                backend.clone(),
                gateway.registry.clone(),
                gateway.stop.clone(),
            ));
        }
        gateway.supervisors.close();
        Ok(Arc::new(gateway))
    }

    /// Fails the calls in flight, and returns when every child is gone.
    pub async fn shut_down(&self) {
        self.stop.cancel();
        self.supervisors.wait().await;
    }
}
