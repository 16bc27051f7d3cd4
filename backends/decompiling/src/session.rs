//! One call's use of the decompiler on one program.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use itertools::Itertools;
use regate_analysis::Function;
use regate_decompiler::protocol::{Product, Question, Request, Task};
use regate_decompiler::{Decompiled, Facts, Feed, Language};
use regate_kit::{Call, Result, anyhow, bail, ensure};
use regate_program::Program;

use super::Decompiler;
use super::cache::Outcome;
use super::notes::Annotated;

const DEFAULT_TIMEOUT_SECONDS: u64 = 30;
const LONGEST_TIMEOUT_SECONDS: u64 = 3600;
const OTHER_ENGINES: &str = "Try ghidra__decompile, angr__decompile or r2__decompile.";

/// Lives as long as an analysis.
struct Known {
    facts: Facts,
    /// No other analysis has this number.
    serial: u64,
}

pub struct Session<'a> {
    decompiler: &'a Decompiler,
    pub call: &'a Call,
    notes: Annotated,
    language: Language,
    known: Arc<Known>,
    /// Stands for this state of the program and its notebook.
    epoch: u64,
    /// For each function.
    timeout: Duration,
}

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl<'a> Session<'a> {
    pub fn new(decompiler: &'a Decompiler, call: &'a Call, program: Program) -> Result<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let target = program.image().target;
        let Some(language) = Language::of(program.image()) else {
            bail!("The native engine does not read {} code. {OTHER_ENGINES}", target.arch)
        };
        decompiler.workers.warm(call, &language)?;
        let known = program.memo(|| Known {
            facts: Facts::new(program.image(), language.clone()),
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
        });
        Ok(Self {
            epoch: digest((known.serial, program.notes().revision())),
            notes: Annotated { types: program.notes().types(target)?, program },
            timeout: Duration::from_secs(DEFAULT_TIMEOUT_SECONDS),
            decompiler,
            call,
            language,
            known,
        })
    }

    pub fn with_timeout(self, seconds: Option<u64>) -> Result<Self> {
        let allowed = 1..=LONGEST_TIMEOUT_SECONDS;
        ensure!(
            seconds.is_none_or(|seconds| allowed.contains(&seconds)),
            "`timeout` is 1 to {LONGEST_TIMEOUT_SECONDS} seconds."
        );
        Ok(self.within(Duration::from_secs(seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS))))
    }

    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn program(&self) -> &Program {
        &self.notes.program
    }

    pub fn feed(&self) -> Feed<'_> {
        Feed {
            image: self.program().image(),
            analysis: self.program().analysis(),
            facts: &self.known.facts,
            notes: &self.notes,
        }
    }

    pub fn perform(&self, task: Task) -> Result<Product> {
        let request = Request { epoch: self.epoch, task };
        self.decompiler.workers.perform(self.call, &self.language, self.feed(), &request, self.timeout)
    }

    pub fn decompile(&self, function: &Function) -> Result<Arc<Decompiled>> {
        let (cache, key, feed) = (&self.decompiler.cache, (self.program().id(), function.entry), self.feed());
        let job_digest = || digest((&self.language, feed.job(function)));
        if let Some(known) = cache.result(&key, self.epoch, feed, job_digest) {
            return Ok(known);
        }
        let (outcome, result) = match self.compute(function, false) {
            Ok((decompiled, questions)) => {
                let (decompiled, basis) = (Arc::new(decompiled), (job_digest(), feed.digest(&questions)));
                (Outcome::Done { decompiled: decompiled.clone(), basis, questions }, Ok(decompiled))
            }
            Err(error) => {
                self.call.check()?;
                (Outcome::Failed { message: format!("{error:#}"), timeout: self.timeout }, Err(error))
            }
        };
        cache.insert(key, self.epoch, outcome);
        result
    }

    /// Like [`decompile`](Self::decompile), for a pass over many functions: one that has failed is not tried again.
    pub fn decompile_unless_failed(&self, function: &Function) -> Result<Arc<Decompiled>> {
        let failure =
            self.decompiler.cache.failure(&(self.program().id(), function.entry), self.epoch, self.timeout);
        failure.map_or_else(|| self.decompile(function), |message| Err(anyhow!(message)))
    }

    /// Not cached, because the SSA form is many times larger than the text.
    pub fn decompile_with_ssa(&self, function: &Function) -> Result<Decompiled> {
        Ok(self.compute(function, true)?.0)
    }

    fn compute(&self, function: &Function, with_ssa: bool) -> Result<(Decompiled, Vec<Question>)> {
        match self.perform(Task::Decompile { job: self.feed().job(function), with_ssa }) {
            Ok(Product::Decompiled(decompiled, questions)) => Ok((decompiled, questions)),
            Ok(_) => bail!("The decompiler answered something else."),
            Err(error) => bail!("{} {OTHER_ENGINES}", format!("{error:#}").replace('\n', " ")),
        }
    }

    /// Runs `work` for each function, several at once and with progress. The results are in their order.
    pub fn each<T: Send>(
        &self,
        functions: &[&Function],
        work: impl Fn(&Function) -> T + Sync,
    ) -> Result<Vec<T>> {
        // The largest go first, so that none is left running alone at the end.
        let order = (0..functions.len())
            .sorted_by_key(|index| Reverse(functions[*index].instruction_count))
            .collect_vec();
        let next = AtomicUsize::new(0);
        let take = || {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let index = *order.get(position).filter(|_| !self.call.is_cancelled())?;
            if functions.len() > 1 {
                self.call.progress(position as f64, Some(functions.len() as f64), "decompiling");
            }
            Some((index, work(functions[index])))
        };
        let drain = || std::iter::from_fn(take).collect_vec();
        let results = std::thread::scope(|scope| {
            let others = (1..self.decompiler.workers.parallelism.min(functions.len()))
                .map(|_| scope.spawn(drain))
                .collect_vec();
            let own = drain();
            let others = others
                .into_iter()
                .flat_map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            others.chain(own).sorted_by_key(|(index, _)| *index).map(|(_, result)| result).collect()
        });
        self.call.check().map(|()| results)
    }
}
