//! The names and the notebook's edits that go with a request.

use std::collections::{BTreeMap, BTreeSet};

use regate_ctypes::{Definition, Signature, Type};
use regate_image::{Address, Import};
use regate_kit::Result;
use regate_notebook::{Entry, Kind};
use serde::Serialize;

use crate::layout;
use crate::subject::Subject;

pub const ENGINE: &str = "angr";

#[derive(Default, Serialize)]
pub struct Knowledge {
    names: Vec<(u64, String)>,
    comments: Vec<(u64, String)>,
    definitions: Vec<Definition>,
    prototypes: Vec<(u64, Signature)>,
    data: Vec<(u64, Type)>,
}

impl Knowledge {
    /// All of the notebook, and the other names of the `mentioned` addresses.
    pub fn new(subject: &Subject, mentioned: impl IntoIterator<Item = Address>) -> Result<Self> {
        let (notes, mut knowledge) = (subject.notes(), Self::default());
        let types = notes.types(subject.image().target)?;
        let mut variable_types = Vec::new();
        // An entry may name a type that has since been deleted; it then waits for the type's return.
        let kinds = [Kind::Comment, Kind::Prototype, Kind::Data, Kind::Variable];
        for entry in kinds.into_iter().flat_map(|kind| notes.of_kind(kind)) {
            match entry {
                Entry::Comment { address, text } => {
                    knowledge.comments.push((subject.to_angr(*address), text.clone()))
                }
                Entry::Prototype { address, declaration, .. } => {
                    let parsed = types.parse_prototype(declaration).ok();
                    knowledge
                        .prototypes
                        .extend(parsed.map(|each| (subject.to_angr(*address), each.signature)));
                }
                Entry::Data { address, ctype: Some(ctype), .. } => {
                    knowledge.data.extend(types.parse_type(ctype).ok().map(|parsed| (address.0, parsed)));
                }
                Entry::Variable(variable) if variable.engine == ENGINE => {
                    variable_types
                        .extend(variable.ctype.iter().filter_map(|ctype| types.parse_type(ctype).ok()));
                }
                _ => {}
            }
        }
        let used = (knowledge.prototypes.iter().flat_map(|(_, signature)| signature.names())).chain(
            knowledge.data.iter().map(|(_, ctype)| ctype).chain(&variable_types).flat_map(Type::names),
        );
        let used = BTreeSet::from_iter(used.map(String::from));
        knowledge.definitions = types.ordered(used.iter().map(String::as_str)).into_iter().cloned().collect();

        // Where angr loads the file itself, it has other stand-ins for imports.
        let image = subject.image();
        let named = mentioned.into_iter().filter(|address| {
            let is_shared = |import: &Import| import.address == Some(*address) && !layout::angr_loads(image);
            image.import_at(*address).is_none_or(is_shared)
        });
        let named = named.chain(notes.names().map(|(address, _)| address));
        let names = named.filter_map(|address| {
            let import = subject.import_behind(address).filter(|_| subject.import(address).is_none());
            let name =
                import.map(|import| import.name.clone()).or_else(|| subject.name(address).map(String::from));
            Some((subject.to_angr(address), name?))
        });
        knowledge.names = BTreeMap::from_iter(names).into_iter().collect();
        Ok(knowledge)
    }
}
