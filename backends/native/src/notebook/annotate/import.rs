//! Merges an exported notebook, checking each entry like an edit, since the file may have been edited.

use regate_kit::{Explain, Result, ensure};
use regate_notebook::{Entry, Key, Kind, Variable};
use regate_program::AddressSpace;

use super::Engine;
use super::batch::Batch;
use super::labels::{checked_name, checked_text};
use crate::notebook::archive;

impl Batch<'_> {
    pub fn import(&mut self, file: &str) -> Result<()> {
        let entries = archive::parse(&self.read_text(file)?, self.binary.id())?;
        let of_kind = |kind| entries.iter().filter(move |entry| entry.kind() == kind);
        // First what the others rest on. Names and data make way, so that entries may swap places.
        if let Some(load) = of_kind(Kind::Load).next_back() {
            self.draft.put(load.clone());
            self.reload()?;
        }
        of_kind(Kind::Data).for_each(|entry| _ = self.draft.remove(&entry.key()));
        of_kind(Kind::Name).chain(of_kind(Kind::Type)).for_each(|entry| self.draft.put(entry.clone()));
        if of_kind(Kind::Type).next().is_some() {
            (self.types, self.touches_types) = (None, true);
            self.types = Some(self.types()?);
        }
        for (index, entry) in entries.iter().enumerate() {
            self.adopt(entry.clone())
                .with_context(|| format!("entries[{index}] ({})", entry.kind().name()))?;
        }
        Ok(())
    }

    fn adopt(&mut self, entry: Entry) -> Result<()> {
        if let Some(address) = entry.address().filter(|_| !matches!(entry, Entry::Patch(_))) {
            ensure!(self.is_mapped(address), "{address} is not mapped.");
        }
        let checked = match entry {
            Entry::Name { address, name } => {
                self.draft.remove(&Key::at(Kind::Name, address));
                return self.rename(address, &name);
            }
            Entry::Type { name, .. } => return self.store_type(&*self.types()?, &name),
            Entry::Data { address, ctype: Some(ctype), .. } => return self.define_data(address, &ctype),
            Entry::Data { address, ctype: None, .. } => Entry::Data { address, ctype: None, size: 0 },
            Entry::Variable(variable) => {
                serde_json::from_value::<Engine>(variable.engine.as_str().into())?;
                return self
                    .set_variable(Variable { variable: checked_name(&variable.variable)?, ..variable });
            }
            Entry::Prototype { address, declaration, .. } => {
                self.set_prototype(address, &self.types()?.parse_prototype(&declaration)?.signature);
                return Ok(());
            }
            Entry::Comment { address, text } => Entry::Comment { address, text: checked_text(&text)? },
            Entry::Tag { address, tag, text } => {
                Entry::Tag { address, tag: checked_name(&tag)?, text: checked_text(&text)? }
            }
            Entry::Note { title, text } => {
                Entry::Note { title: checked_name(&title)?, text: checked_text(&text)? }
            }
            Entry::Patch(patch) => {
                let range = patch.file_range();
                let original = self.binary.original_bytes().get(range.start as usize..range.end as usize);
                let fits = !range.is_empty() && original == Some(&patch.original.0);
                ensure!(
                    fits,
                    "the file does not hold the {} original bytes at offset {:#x}.",
                    patch.bytes.0.len(),
                    patch.offset
                );
                Entry::Patch(patch)
            }
            Entry::Load { .. } | Entry::Function { .. } => entry,
        };
        self.draft.put(checked);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_kit::Context;
    use regate_program::Library;
    use regate_testkit::damage::{self, seeded};

    use super::*;

    /// The file that the export is about.
    const CODE: &str = "554889e585ff7405b8010000005dc3";

    #[test]
    fn damaged_exports_are_refused_or_export_again_as_they_were_read() {
        let (workspace, state) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let context = Context {
            workspace: workspace.path().into(),
            state: state.path().into(),
            settings: Default::default(),
        };
        std::fs::write(workspace.path().join("rom"), hex::decode(format!("{CODE:0<512}")).unwrap()).unwrap();
        let library = Library::new(&context, u64::MAX).unwrap();
        let binary = library.binary("rom").unwrap();
        let import_and_export = |json: &str| -> Result<String> {
            std::fs::write(workspace.path().join("notes"), json)?;
            let mut draft = binary.notes().draft();
            let mut batch = Batch::new(&binary, library.workspace(), &|_, _, _| None, &mut draft);
            batch.import("notes").and_then(|()| batch.finish())?;
            archive::print(&draft, binary.id())
        };
        let export = include_str!("../../../../../tests/notebook/format-1/export.json");
        assert_eq!(import_and_export(export).unwrap(), export);
        proptest!(seeded(500), |(json in damage::text(&[export]))| {
            if let Ok(exported) = import_and_export(&json) {
                prop_assert_eq!(import_and_export(&exported).unwrap(), exported);
            }
        });
    }
}
