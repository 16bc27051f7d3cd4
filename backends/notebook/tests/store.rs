//! The file: its format, and what happens when it is not as expected.

use std::fs;
use std::sync::Arc;

use proptest::prelude::*;
use regate_image::Address;
use regate_notebook::{Entry, Error, Notebook};
use regate_testkit::damage::{self, seeded};
use rusqlite::Connection;

fn rename(notebook: &Notebook, name: &str) -> Result<u64, Error> {
    let committed = notebook.commit(|draft| {
        draft.put(Entry::Name { address: Address(0x10), name: name.into() });
        Ok::<_, Error>("rename".into())
    });
    Ok(committed?.revision)
}

fn name(notebook: &Notebook) -> Option<String> {
    notebook.snapshot().unwrap().name(Address(0x10)).map(String::from)
}

#[test]
fn reading_creates_nothing_and_an_unchanged_notebook_is_not_read_again() {
    let folder = tempfile::tempdir().unwrap();
    let notebook = Notebook::open(&folder.path().join("notebooks"), "abc");
    assert!(notebook.snapshot().unwrap().is_empty() && notebook.revisions(9, 9).unwrap().is_empty());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    assert_eq!((rename(&notebook, "a").unwrap(), rename(&notebook, "a").unwrap()), (1, 1));
    assert!(Arc::ptr_eq(&notebook.snapshot().unwrap(), &notebook.snapshot().unwrap()));
}

#[test]
fn the_first_format_still_opens() {
    let folder = tempfile::tempdir().unwrap();
    let notebook = Notebook::open(folder.path(), "abc");
    Connection::open(notebook.path()).unwrap().execute_batch(include_str!("format-1.sql")).unwrap();
    let stored = notebook.snapshot().unwrap();
    assert_eq!(stored.len(), 11);
    // Removing every entry by its key must empty the table but for the unknown kind.
    let cleared = notebook.commit(|draft| {
        stored.entries().for_each(|entry| assert!(draft.remove(&entry.key())));
        Ok::<_, Error>("clear".into())
    });
    assert_eq!(cleared.unwrap().revision, 2);
    let rows = || {
        let connection = Connection::open(notebook.path()).unwrap();
        connection.query_row("SELECT count(*) FROM entries", [], |row| row.get::<_, i64>(0)).unwrap()
    };
    assert_eq!(rows(), 1);
    notebook.rollback(0).unwrap();
    assert_eq!(rows(), 0);
    notebook.rollback(1).unwrap();
    assert_eq!((rows(), notebook.snapshot().unwrap().changes_since(&stored)), (12, vec![]));
}

#[test]
fn a_file_that_is_no_notebook_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (garbage, foreign) = (Notebook::open(folder.path(), "a"), Notebook::open(folder.path(), "b"));
    fs::write(garbage.path(), [7; 5000]).unwrap();
    Connection::open(foreign.path()).unwrap().execute_batch("CREATE TABLE other (x)").unwrap();
    for notebook in [garbage, foreign] {
        let before = fs::read(notebook.path()).unwrap();
        assert!(matches!(notebook.snapshot(), Err(Error::Damaged { .. })));
        assert!(matches!(rename(&notebook, "a"), Err(Error::Damaged { .. })));
        assert_eq!(fs::read(notebook.path()).unwrap(), before);
    }
}

#[test]
fn a_notebook_may_be_deleted_or_restored_while_it_is_open() {
    let folder = tempfile::tempdir().unwrap();
    let (notebook, copy) = (Notebook::open(folder.path(), "abc"), folder.path().join("copy"));
    rename(&notebook, "first").unwrap();
    fs::copy(notebook.path(), &copy).unwrap();
    rename(&notebook, "second").unwrap();
    assert_eq!(name(&notebook).unwrap(), "second");
    fs::copy(&copy, notebook.path()).unwrap();
    assert_eq!(name(&notebook).unwrap(), "first");
    fs::remove_file(notebook.path()).unwrap();
    assert_eq!(name(&notebook), None);
    assert_eq!(rename(&notebook, "third").unwrap(), 1);
}

/// Every way to read and to write, with whatever each gives.
fn use_fully(notebook: &Notebook) {
    let _ = notebook.snapshot().inspect(|stored| stored.apply_patches(&mut [0; 256]));
    let _ = (notebook.revisions(9, 9), notebook.checkpoints(), notebook.changes_between(0, 1));
    let _ =
        (notebook.undo(), notebook.redo(), rename(notebook, "a"), notebook.rollback(1), notebook.snapshot());
}

#[test]
fn a_history_that_does_not_fit_together_is_called_damaged() {
    for change in ["next_undo = 0", "next_undo = 7", "revision = -1", "next_undo = 'text'"] {
        let folder = tempfile::tempdir().unwrap();
        let notebook = Notebook::open(folder.path(), "abc");
        rename(&notebook, "a").unwrap();
        Connection::open(notebook.path())
            .unwrap()
            .execute(&format!("UPDATE revisions SET {change}"), [])
            .unwrap();
        assert!(matches!(notebook.undo(), Err(Error::Damaged { .. })), "{change}");
    }
}

#[test]
fn damaged_journals_never_break_the_notebook() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Notebook::open(folder.path(), "abc");
    let (schema, rows) = include_str!("format-1.sql").split_once("INSERT INTO entries").unwrap();
    let write = |rows: &str| {
        let _ = fs::remove_file(open().path());
        let sql = format!("BEGIN; {schema} INSERT INTO entries {rows}; COMMIT");
        Connection::open(open().path()).unwrap().execute_batch(&sql)
    };
    proptest!(seeded(100), |(rows in damage::text(&[rows]))| {
        if write(&rows).is_ok() {
            use_fully(&open());
        }
    });
    write(rows).unwrap();
    let file = fs::read(open().path()).unwrap();
    let pages = Vec::from_iter((0..file.len()).step_by(4096).map(|start| start..start + 4096));
    proptest!(seeded(60), |(edits in damage::edits(&file, &pages, true))| {
        fs::write(open().path(), damage::apply(&file, &edits)).unwrap();
        use_fully(&open());
    });
}
