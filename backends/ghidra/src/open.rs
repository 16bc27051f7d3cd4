//! Gets a call a [`View`]: waits for the analysis if it must, opens the program and catches up with the notebook.

use regate_kit::{Call, Explain, Result, bail};

use crate::Ghidra;
use crate::jvm::Jvm;
use crate::session::{self, Session};
use crate::store::Stored;
use crate::subject::Subject;
use crate::view::View;

/// How the worker's complaint begins when a stored file is damaged.
const DAMAGED: &str = "Ghidra cannot unpack";

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// A preview will do while the analysis runs.
    Anything,
    /// Waits for the analysis.
    Analysis,
    /// Fails if there is no analysis.
    Stored,
}

impl Ghidra {
    pub fn with<T>(
        &self,
        call: &Call,
        binary: &str,
        need: Need,
        work: impl FnOnce(&View) -> Result<T>,
    ) -> Result<T> {
        self.with_subject(call, Subject::find(self, binary)?, need, work)
    }

    pub fn with_subject<T>(
        &self,
        call: &Call,
        subject: Subject,
        need: Need,
        work: impl FnOnce(&View) -> Result<T>,
    ) -> Result<T> {
        if need == Need::Analysis {
            self.ensure_analysable(&subject)?;
        }
        let (jvm, subject) = (self.jvm(call)?, &subject);
        let slot = jvm.sessions.slot(call, &jvm, &subject.key);
        let (guard, stored) = loop {
            let stored = self.await_stored(call, &jvm, subject, need)?;
            let guard = call.block_on(slot.read())?;
            let is_current = |session: &Session| {
                session.source == stored.as_ref().map(|stored| stored.stamp)
                    && session.is_level_with(subject.binary.notes())
            };
            if guard.as_ref().is_some_and(is_current) {
                break (guard, stored);
            }
            drop(guard);
            let mut guard = call.block_on(slot.write())?;
            if let Some(stored) = self.refresh(call, &jvm, subject, &mut guard, need)? {
                break (guard.downgrade(), stored);
            }
        };
        let session = guard.as_ref().context("a refreshed slot has a session")?;
        let view = View { ghidra: self, call, jvm: &jvm, subject, session, stored: stored.as_ref() };
        let result = work(&view);
        if stored.is_none() && !self.is_held_back(subject) {
            // Only now, so that the first answer has the processors to itself.
            let _ = self.analyse(call, &jvm, subject);
        }
        result
    }

    /// As [`with`](Self::with), for work that changes the analysed program and must have it to itself.
    /// `work` also returns the stored file that the open program now equals, or `None` to have it closed.
    pub fn with_exclusive<T>(
        &self,
        call: &Call,
        binary: &str,
        work: impl FnOnce(&View) -> (Result<T>, Option<Stored>),
    ) -> Result<T> {
        let subject = &Subject::find(self, binary)?;
        self.ensure_analysable(subject)?;
        let jvm = self.jvm(call)?;
        let slot = jvm.sessions.slot(call, &jvm, &subject.key);
        loop {
            self.await_stored(call, &jvm, subject, Need::Analysis)?;
            let mut guard = call.block_on(slot.write())?;
            let Some(stored) = self.refresh(call, &jvm, subject, &mut guard, Need::Analysis)? else {
                continue;
            };
            let session = guard.as_mut().context("a refreshed slot has a session")?;
            let (result, kept) =
                work(&View { ghidra: self, call, jvm: &jvm, subject, session, stored: stored.as_ref() });
            match kept {
                Some(stored) => session.follow(call, &jvm, stored.stamp)?,
                None => session::close(call, &jvm, &mut guard),
            }
            return result;
        }
    }

    fn await_stored(&self, call: &Call, jvm: &Jvm, subject: &Subject, need: Need) -> Result<Option<Stored>> {
        loop {
            match (self.store.get(&subject.key)?, subject.choice.server.as_ref()) {
                (Some(stored), _) => return Ok(Some(stored)),
                (None, Some(url)) => bail!("The copy of {url} is gone. Open it again with ghidra__server."),
                _ if need == Need::Stored => bail!("The program was deleted."),
                _ if self.may_preview(subject, need) => return Ok(None),
                _ => self.analyse(call, jvm, subject)?.map_or(Ok(()), |job| job.wait(call))?,
            }
        }
    }

    fn may_preview(&self, subject: &Subject, need: Need) -> bool {
        need == Need::Anything && subject.guide().is_some()
    }

    /// Opens what is stored now, or a preview, and catches up. `None` if the caller must wait again.
    fn refresh(
        &self,
        call: &Call,
        jvm: &Jvm,
        subject: &Subject,
        slot: &mut Option<Session>,
        need: Need,
    ) -> Result<Option<Option<Stored>>> {
        let stored = self.store.get(&subject.key)?;
        if stored.is_none() && !self.may_preview(subject, need) {
            return Ok(None);
        }
        let source = stored.as_ref().map(|stored| stored.stamp);
        if slot
            .as_ref()
            .is_some_and(|open| open.source != source || open.must_reopen_for(subject.binary.notes()))
        {
            session::close(call, jvm, slot);
        }
        let session = match slot {
            Some(session) => session,
            None => match Session::open(self, call, jvm, subject, stored.as_ref()) {
                Err(error) if error.to_string().starts_with(DAMAGED) => {
                    // What scripts changed exists nowhere else, and a second failure is not the file's fault.
                    let is_cache = stored.is_some_and(|stored| !stored.record.scripted);
                    if !is_cache || !jvm.healed.lock().insert(subject.key.clone()) {
                        bail!("{error:#}. Check the disk, or delete the program with ghidra__programs.");
                    }
                    self.store.discard(&subject.key)?;
                    return Ok(None);
                }
                opened => slot.insert(opened?),
            },
        };
        if let Err(error) = session.catch_up(call, jvm, subject) {
            session::close(call, jvm, slot);
            return Err(error);
        }
        if stored.is_some() && !subject.binary.has_ghidra_seeds() {
            // They are only an offer, and the call does not depend on it.
            let _ = View { ghidra: self, call, jvm, subject, session, stored: stored.as_ref() }.share_seeds();
        }
        Ok(Some(stored))
    }
}
