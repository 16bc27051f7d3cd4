//! Any sequence of edits, undos and rollbacks must equal a model that simply keeps whole states.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use regate_image::{Address, LoadOptions};
use regate_notebook::{Bytes, Draft, Entry, Error, Key, Notebook, Patch, Snapshot, Variable};
use regate_testkit::damage::seeded;

const FILE_SIZE: usize = 16;

#[derive(Clone, Debug)]
enum Edit {
    Put(Entry),
    Remove(Key),
    Patch(u64, Vec<u8>),
    Unpatch(u64, u64),
}

#[derive(Clone, Debug)]
enum Step {
    Commit(Vec<Edit>),
    Refused(Vec<Edit>),
    Undo,
    Redo,
    Checkpoint(u8),
    Rollback(u8),
    Reopen,
}

/// Patches are modelled by their effect: the user's file is all zeros.
#[derive(Clone, Debug, Default, PartialEq)]
struct State {
    entries: BTreeMap<Key, Entry>,
    file: [u8; FILE_SIZE],
}

impl State {
    fn of(snapshot: &Snapshot) -> Self {
        let entries = snapshot.entries().filter(|entry| !matches!(entry, Entry::Patch(_)));
        let mut state = Self {
            entries: entries.map(|entry| (entry.key(), entry.clone())).collect(),
            file: [0; FILE_SIZE],
        };
        snapshot.apply_patches(&mut state.file);
        state
    }

    fn apply(&mut self, edit: &Edit) {
        match edit {
            Edit::Put(entry) => drop(self.entries.insert(entry.key(), entry.clone())),
            Edit::Remove(key) => drop(self.entries.remove(key)),
            Edit::Patch(offset, bytes) => self.file[*offset as usize..][..bytes.len()].copy_from_slice(bytes),
            Edit::Unpatch(offset, length) => self.file[*offset as usize..][..*length as usize].fill(0),
        }
    }
}

fn apply(draft: &mut Draft, edits: &[Edit]) {
    for edit in edits.iter().cloned() {
        match edit {
            Edit::Put(entry) => draft.put(entry),
            Edit::Remove(key) => drop(draft.remove(&key)),
            Edit::Patch(offset, bytes) => draft.put(Entry::Patch(Patch {
                offset,
                address: Address(offset),
                original: Bytes(vec![0; bytes.len()]),
                bytes: Bytes(bytes),
                description: "bytes".into(),
            })),
            Edit::Unpatch(offset, length) => draft.unpatch(offset..offset + length),
        }
    }
}

fn entry() -> impl Strategy<Value = Entry> {
    let addresses = prop::sample::select(vec![Address(0), Address(0x10), Address(u64::MAX - 1)]);
    let labels = prop::sample::select(vec!["a", "a/0", "密钥 🔑", "'; --\0"]).prop_map(String::from);
    (0..10, addresses, labels, any::<String>(), any::<bool>()).prop_map(
        |(kind, address, label, text, flag)| match kind {
            0 => Entry::Load { options: LoadOptions { base: Some(address), ..LoadOptions::default() } },
            1 => Entry::Name { address, name: label },
            2 => Entry::Comment { address, text },
            3 => Entry::Tag { address, tag: label, text },
            4 => Entry::Function { address, defined: flag, thumb: false },
            5 => Entry::Data { address, ctype: flag.then_some(label), size: 4 },
            6 => Entry::Prototype { address, declaration: text, noreturn: flag },
            7 => Entry::Variable(Variable {
                function: address,
                engine: "r2".into(),
                variable: label,
                name: Some(text),
                ctype: None,
            }),
            8 => Entry::Type { name: label, declaration: text },
            _ => Entry::Note { title: label, text },
        },
    )
}

fn step() -> impl Strategy<Value = Step> {
    let edit = prop_oneof![
        5 => entry().prop_map(Edit::Put),
        2 => entry().prop_map(|entry| Edit::Remove(entry.key())),
        2 => (0..10u64, prop::collection::vec(1..=255u8, 1..6)).prop_map(|(offset, bytes)| Edit::Patch(offset, bytes)),
        1 => (0..10u64, 1..6u64).prop_map(|(offset, length)| Edit::Unpatch(offset, length)),
    ];
    let batch = prop::collection::vec(edit, 0..5);
    prop_oneof![
        6 => batch.clone().prop_map(Step::Commit),
        1 => batch.prop_map(Step::Refused),
        4 => Just(Step::Undo),
        3 => Just(Step::Redo),
        2 => (0..3u8).prop_map(Step::Checkpoint),
        2 => (0..3u8).prop_map(Step::Rollback),
        1 => Just(Step::Reopen),
    ]
}

#[derive(Default)]
struct Model {
    now: State,
    undo: Vec<State>,
    redo: Vec<State>,
    checkpoints: BTreeMap<u8, (u64, State)>,
}

impl Model {
    /// `recorded` is the notebook's word, since patches may be cut differently and leave the same file.
    fn edit(&mut self, next: State, recorded: bool) {
        assert!(recorded || next == self.now);
        if recorded {
            self.undo.push(std::mem::replace(&mut self.now, next));
            self.redo.clear();
        }
    }

    fn run(&mut self, step: &Step, notebook: &Notebook) {
        let revision = notebook.snapshot().unwrap().revision();
        match step {
            Step::Commit(edits) | Step::Refused(edits) => {
                let outcome = notebook.commit(|draft| {
                    apply(draft, edits);
                    if matches!(step, Step::Commit(_)) {
                        Ok("edit".into())
                    } else {
                        Err(Error::NothingToUndo)
                    }
                });
                assert_eq!(outcome.is_ok(), matches!(step, Step::Commit(_)));
                if let Ok(committed) = outcome {
                    let mut next = self.now.clone();
                    edits.iter().for_each(|edit| next.apply(edit));
                    self.edit(next, committed.revision > revision);
                }
            }
            Step::Undo | Step::Redo => {
                let (outcome, from, to) = match step {
                    Step::Undo => (notebook.undo(), &mut self.undo, &mut self.redo),
                    _ => (notebook.redo(), &mut self.redo, &mut self.undo),
                };
                assert_eq!(outcome.is_ok(), !from.is_empty());
                to.extend(from.pop().map(|state| std::mem::replace(&mut self.now, state)));
            }
            Step::Checkpoint(name) => {
                let (marked, _) = self.checkpoints.entry(*name).or_insert((revision, self.now.clone()));
                assert_eq!(
                    notebook.checkpoint(&name.to_string()).ok(),
                    (*marked == revision).then_some(revision)
                );
            }
            Step::Rollback(name) => {
                let stored =
                    notebook.checkpoints().unwrap().into_iter().find(|one| one.name == name.to_string());
                assert_eq!(stored.is_some(), self.checkpoints.contains_key(name));
                if let Some(stored) = stored {
                    let recorded = notebook.rollback(stored.revision).unwrap().revision > revision;
                    self.edit(self.checkpoints[name].1.clone(), recorded);
                }
            }
            Step::Reopen => {}
        }
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_notebook_equals_the_model(steps in prop::collection::vec((step(), 0..2usize, any::<bool>()), 1..40)) {
        let folder = tempfile::tempdir().unwrap();
        let open = || Notebook::open(folder.path(), "abc");
        let (mut writers, watcher, mut model) = ([open(), open()], open(), Model::default());
        // An engine that catches up now and then, from differences alone.
        let (mut applied, mut engine) = (Arc::new(Snapshot::default()), BTreeMap::new());
        for (step, writer, catches_up) in steps {
            if matches!(step, Step::Reopen) {
                writers[writer] = open();
            }
            model.run(&step, &writers[writer]);
            let (now, fresh) = (watcher.snapshot().unwrap(), open().snapshot().unwrap());
            prop_assert_eq!(&State::of(&now), &model.now);
            prop_assert_eq!(now.changes_since(&fresh), []);
            prop_assert_eq!(now.analysis_fingerprint(), fresh.analysis_fingerprint());
            prop_assert_eq!(now.address_of("a"), now.names().find(|(_, name)| *name == "a").map(|(address, _)| address));
            if catches_up {
                let changes = now.changes_since(&applied);
                prop_assert_eq!(&changes, &watcher.changes_between(applied.revision(), now.revision()).unwrap());
                for change in changes {
                    prop_assert_eq!(engine.remove(&change.key), change.old);
                    engine.extend(change.new.map(|entry| (change.key, entry)));
                }
                prop_assert!(engine.values().eq(now.entries()));
                applied = now;
            }
        }
    }
}
