//! Workers that hold a running program, which callers name by an id. None can be started again, so
//! one whose program is alive never makes room for another.

use std::fmt::Display;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Lease, Limits, Pool, Worker};
use crate::{Call, Page, Paging, text};

pub trait Session: Worker {
    /// Such a session gives way to a new one.
    fn has_ended(&self) -> bool;

    /// Returns when all that it started on this machine is gone.
    fn close(&self, call: &Call) -> Result<()>;
}

#[derive(Deserialize, JsonSchema)]
pub struct SessionArguments {
    #[serde(default)]
    close: Vec<String>,
}

pub struct Sessions<S> {
    backend: &'static str,
    engine: &'static str,
    pool: Pool<String, S>,
}

impl<S: Session> Sessions<S> {
    pub fn new(backend: &'static str, engine: &'static str, limits: Limits) -> Self {
        Self { backend, engine, pool: Pool::new(limits) }
    }

    /// `start` is given the new id.
    pub fn open(&self, call: &Call, start: impl FnOnce(&str) -> Result<S>) -> Result<(String, Lease<S>)> {
        let id = format!("s{:06x}", getrandom::u32()? >> 8);
        let (most, backend) = (self.pool.limits().workers, self.backend);
        let session = self.pool.lease_unless_full(call, &id, S::has_ended, || start(&id))?.with_context(|| {
            format!("All {most} sessions are in use. Close one with {backend}__sessions, or raise max_workers.")
        })?;
        Ok((id, session))
    }

    /// A backend's `sessions` tool: closes those that the caller names, and lists the rest.
    pub fn close_and_list<R: Display>(
        &self,
        call: &Call,
        SessionArguments { close }: SessionArguments,
        row: impl Fn(String, &S) -> R,
    ) -> Result<Page<R>> {
        close.iter().try_for_each(|id| self.lease(call, id)?.1.close(call))?;
        let page = Page::of(self.all(), Paging::default(), call.budget(), |(id, session)| row(id, &session));
        Ok(page.noting((!close.is_empty()).then(|| {
            format!("closed {}. This lists those that are still open.", text::count(close.len(), "session"))
        })))
    }

    /// By id.
    pub fn all(&self) -> Vec<(String, Arc<S>)> {
        let mut open = self.pool.running();
        open.sort_by(|a, b| a.0.cmp(&b.0));
        open
    }

    /// Counts as use, so the session does not expire.
    pub fn lease(&self, call: &Call, given: &str) -> Result<(String, Lease<S>)> {
        let ids = Vec::from_iter(self.all().into_iter().map(|(id, _)| id));
        let gone = || {
            let open = if ids.is_empty() { "none".into() } else { text::list(&ids, 16) };
            anyhow!(
                "There is no session {}: it expired, was closed, or {} died. Launch again. Open: {open}.",
                text::quote(given),
                self.engine
            )
        };
        let id = ids.iter().find(|id| id.eq_ignore_ascii_case(given.trim())).ok_or_else(gone)?;
        let session = self.pool.lease_unless_full(call, id, |_| false, || Err(gone()))?;
        Ok((id.clone(), session.ok_or_else(gone)?))
    }
}
