//! A binary that the native engine has loaded, and analyses when first asked.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::ops::Deref;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use regate_analysis::{Analysis, Function, Hints, Thunk};
use regate_image::{Address, Image, Import};
use regate_kit::{Result, bail, text};
use regate_notebook::{Entry, Kind, Snapshot};

use crate::lookup::NameIndex;
use crate::{At, Binary};

pub(crate) struct Loaded {
    pub image: Image,
    pub names: NameIndex,
    memos: Memos,
    /// Held while analysing, so that callers who arrive meanwhile share the result.
    analyzed: Mutex<Option<Arc<Analyzed>>>,
}

impl Loaded {
    pub fn new(image: Image) -> Self {
        Self { image, names: NameIndex::default(), memos: Memos::default(), analyzed: Mutex::default() }
    }
}

struct Analyzed {
    fingerprint: u64,
    analysis: Analysis,
    memos: Memos,
}

type Memos = Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>;

/// It dereferences to its [`Binary`].
#[derive(Clone)]
pub struct Program {
    binary: Binary,
    pub(crate) loaded: Arc<Loaded>,
    analyzed: OnceLock<Arc<Analyzed>>,
}

impl Deref for Program {
    type Target = Binary;

    fn deref(&self) -> &Binary {
        &self.binary
    }
}

impl Program {
    pub(crate) fn new(binary: Binary, loaded: Arc<Loaded>) -> Self {
        Self { binary, loaded, analyzed: OnceLock::new() }
    }

    /// For a program that is running: names may have changed since, but new patches would not match its code.
    pub fn with_present_names(&self) -> Result<Self> {
        let (old, new) = (self.notes(), self.notebook().snapshot()?);
        if Arc::ptr_eq(&new, old) || new.load_fingerprint() != old.load_fingerprint() {
            return Ok(self.clone());
        }
        self.with_notes(new).program()
    }

    /// With the notebook's patches applied.
    pub fn image(&self) -> &Image {
        &self.loaded.image
    }

    /// The first use may wait for rayon's threads, so make it before any parallel loop, not in one.
    pub fn analysis(&self) -> &Analysis {
        &self.analyzed().analysis
    }

    fn analyzed(&self) -> &Analyzed {
        self.analyzed.get_or_init(|| {
            let fingerprint = self.notes().analysis_fingerprint();
            let mut cached = self.loaded.analyzed.lock();
            if let Some(current) = cached.take().filter(|cached| cached.fingerprint == fingerprint) {
                return cached.insert(current).clone();
            }
            let analysis = self.in_parallel(|| regate_analysis::analyze(self.image(), &hints(self.notes())));
            self.content.analysis_bytes.store(analysis.memory_size(), Ordering::Relaxed);
            self.library.evict();
            cached.insert(Arc::new(Analyzed { fingerprint, analysis, memos: Mutex::default() })).clone()
        })
    }

    /// Keeps one `T` for as long as the analysis. It must not depend on names or comments.
    pub fn memo<T: Any + Send + Sync>(&self, compute: impl FnOnce() -> T + Send) -> Arc<T> {
        self.kept_in(&self.analyzed().memos, compute)
    }

    /// The same for what depends on the image alone, and so need not wait for the analysis.
    pub fn image_memo<T: Any + Send + Sync>(&self, compute: impl FnOnce() -> T + Send) -> Arc<T> {
        self.kept_in(&self.loaded.memos, compute)
    }

    fn kept_in<T: Any + Send + Sync>(&self, memos: &Memos, compute: impl FnOnce() -> T + Send) -> Arc<T> {
        let known = memos.lock().get(&TypeId::of::<T>()).cloned();
        known.and_then(|memo| memo.downcast().ok()).unwrap_or_else(|| {
            let memo = Arc::new(self.in_parallel(compute));
            memos.lock().insert(TypeId::of::<T>(), memo.clone());
            memo
        })
    }

    /// A mapped address.
    pub fn resolve(&self, at: &At) -> Result<Address> {
        at.resolve(self)
    }

    /// The function that `at` lies in.
    pub fn function(&self, at: &At) -> Result<&Function> {
        let address = self.resolve(at)?;
        if let Some(function) = self.function_around(address) {
            return Ok(function);
        }
        if let Some(import) = self.image().import_at(address) {
            let name = text::quote(&import.name);
            bail!("{name} is imported, so its code is in another file. `xrefs` lists its uses.");
        }
        let section = self.image().section_at(address).map(|section| text::one_line(&section.name));
        bail!(
            "{address} is in no function{}. native__read shows data, and native__annotate can define a function.",
            section.map(|name| format!(" (it is in {name})")).unwrap_or_default()
        )
    }

    /// The function that starts at `address`, or else the one that holds it.
    pub fn function_around(&self, address: Address) -> Option<&Function> {
        self.analysis().function_at(address).or_else(|| self.analysis().function_containing(address))
    }

    /// The import that `address` is a slot, a stand-in or a thunk of.
    pub fn import(&self, address: Address) -> Option<&Import> {
        self.image().import_at(address).or_else(|| match self.analysis().function_at(address)?.thunk? {
            Thunk::Import(slot) => self.image().import_at(slot),
            Thunk::Function(_) => None,
        })
    }

    /// The one address that stands for an import: its thunk, or else its slot.
    pub fn import_address(&self, import: &Import) -> Option<Address> {
        self.analysis()
            .thunks_of(import)
            .into_iter()
            .max()
            .or(import.slots.first().copied())
            .or(import.address)
    }

    /// Why answers about this program may be incomplete or misleading. Every list carries these.
    pub fn caveats(&self) -> Vec<String> {
        let problems = self.image().problems();
        let damaged = (!problems.is_empty()).then(|| {
            let causes = text::list(problems.iter().map(|problem| problem.trim_end_matches('.')), 2);
            format!("partial result, the file is damaged: {}.", text::shorten(&causes, 200))
        });
        let exhausted = self.analyzed.get().is_some_and(|analyzed| analyzed.analysis.is_partial());
        let exhausted =
            exhausted.then(|| "partial result, the code exhausted the analysis's budget.".to_owned());
        [self.image().notice().map(ToString::to_string), damaged, exhausted].into_iter().flatten().collect()
    }
}

fn hints(notes: &Snapshot) -> Hints {
    let mut hints = Hints::default();
    for entry in
        [Kind::Function, Kind::Data, Kind::Prototype].into_iter().flat_map(|kind| notes.of_kind(kind))
    {
        match *entry {
            Entry::Function { address, defined: true, thumb } => hints.functions.push(address + thumb.into()),
            Entry::Function { address, .. } => hints.not_functions.push(address),
            Entry::Data { address, size: size @ 1.., .. } => hints.data.push(address..address + size),
            Entry::Prototype { address, noreturn: true, .. } => hints.no_return.push(address),
            _ => {}
        }
    }
    hints
}
