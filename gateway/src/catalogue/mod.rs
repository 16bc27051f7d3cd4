//! Everything that the backends offer, merged under the names that clients see.

mod instructions;
pub mod names;
pub mod ranking;
mod registry;
mod view;

use std::sync::OnceLock;

use indexmap::IndexMap;

pub use registry::{Notice, Registry};
pub use view::View;

use self::ranking::Keywords;
use crate::protocol::headers::MirroredArgument;
use crate::protocol::{Era, Json, List, Object, meta, with_meta};

/// A backend's place in the config, built-ins first.
pub type BackendId = usize;

/// What one backend offers, in its own words.
#[derive(Clone, Default, PartialEq)]
pub struct Listing {
    /// Indexed by `List`.
    pub lists: [Vec<Object>; 4],
    pub instructions: Option<String>,
}

struct Source {
    name: String,
    prefix: String,
    built_in: bool,
    search_only: bool,
    listing: Listing,
}

impl Source {
    /// Put before a URI that an earlier backend has too. It keeps the URI valid.
    fn uri_prefix(&self) -> String {
        format!("regate-{}+", self.name.replace('_', "-").to_lowercase())
    }

    /// Its part of the server's instructions.
    fn advice(&self) -> Option<String> {
        let is_up = !self.listing.lists[List::Tools as usize].is_empty();
        let own = instructions::of_built_in(&self.name).filter(|_| self.built_in && is_up);
        let unlisted =
            (self.search_only && is_up).then_some("Its tools are not listed: use gateway__search.");
        let parts =
            Vec::from_iter([unlisted, self.listing.instructions.as_deref().or(own)].into_iter().flatten());
        (!parts.is_empty()).then(|| format!("{}: {}", self.name, parts.join(" ").trim()))
    }
}

pub struct Entry {
    /// None for the gateway's own tools.
    pub backend: Option<BackendId>,
    /// The name or URI that the backend knows it by.
    pub original: String,
    pub mirrored: Vec<MirroredArgument>,
    /// A tool that does not say so is taken to change things.
    pub read_only: bool,
    search_only: bool,
    /// The schema of a built-in tool's JSON result.
    result: Option<Json>,
    modern: Json,
    legacy: Json,
    keywords: OnceLock<Keywords>,
}

impl Entry {
    /// As clients see it.
    pub fn definition(&self, era: Era) -> &Json {
        if era == Era::Modern { &self.modern } else { &self.legacy }
    }

    pub fn keywords(&self) -> &Keywords {
        self.keywords.get_or_init(|| Keywords::of(&self.modern.decode().unwrap_or_default()))
    }

    /// For programs: with the schema of its result.
    pub fn typed_definition(&self) -> Json {
        match (self.modern.as_object(), &self.result) {
            (Some(definition), Some(result)) => with_meta(definition, meta::RESULT, result.clone()).into(),
            _ => self.modern.clone(),
        }
    }
}

/// A backend that may have a resource, and the URI to ask it for.
pub struct ResourceRoute {
    pub backend: BackendId,
    pub uri: String,
}

/// A snapshot: it is replaced, never changed.
pub struct Catalogue {
    lists: [IndexMap<String, Entry>; 4],
    uri_prefixes: Vec<String>,
    /// By backend.
    advice: Vec<Option<String>>,
}

impl Catalogue {
    fn merge(own_tools: &Source, backends: &[Source]) -> Self {
        let mut catalogue = Self {
            lists: Default::default(),
            uri_prefixes: backends.iter().map(Source::uri_prefix).collect(),
            advice: backends.iter().map(Source::advice).collect(),
        };
        catalogue.add(List::Tools, None, own_tools);
        for (id, backend) in backends.iter().enumerate() {
            for list in List::ALL {
                catalogue.add(list, Some(id), backend);
            }
        }
        catalogue
    }

    fn add(&mut self, list: List, backend: Option<BackendId>, source: &Source) {
        let merged = &mut self.lists[list as usize];
        let key = list.identity_key();
        let items = source.listing.lists[list as usize].iter();
        let items: IndexMap<String, &Object> =
            items.filter_map(|item| Some((item.str(key)?.into(), item))).collect();
        let originals: Vec<&str> = items.keys().map(String::as_str).collect();
        let public = match list {
            List::Tools | List::Prompts => {
                names::public_names(&source.name, &source.prefix, &originals, |name| {
                    merged.contains_key(name)
                })
            }
            // URIs stay as they are where they can, because results link to them.
            List::Resources | List::Templates => originals
                .iter()
                .map(|&uri| if merged.contains_key(uri) { source.uri_prefix() + uri } else { uri.to_owned() })
                .collect(),
        };
        for ((original, item), public) in items.into_iter().zip(public) {
            let mut definition = item.clone().with(key, public.as_str());
            let meta = if source.built_in && list == List::Tools { definition.remove("_meta") } else { None };
            let result = meta.and_then(|all| all.find(&[meta::RESULT]));
            let hint = item.get("annotations").and_then(|hints| hints.find(&["readOnlyHint"]));
            let read_only = hint.and_then(|hint| hint.decode()) == Some(true);
            match list {
                // Clients refuse the whole list over one tool whose schema does not say this.
                List::Tools => {
                    definition.set(
                        "inputSchema",
                        item.object("inputSchema").unwrap_or_default().or("type", "object"),
                    );
                }
                List::Prompts => {}
                List::Resources | List::Templates => {
                    let name = item.str("name").unwrap_or(original.as_str().into());
                    definition.set("name", names::prefixed(&source.prefix, &name).as_str());
                }
            }
            let mirrored = item.get("inputSchema").map(MirroredArgument::all_in).unwrap_or_default();
            let modern = definition.to_json();
            // Legacy clients do the same over an output schema that describes anything but an object.
            let schema = definition.remove("outputSchema");
            let is_object = |schema: &Json| schema.find(&["type"]).is_some_and(|kind| kind.is_str("object"));
            let legacy =
                if schema.as_ref().is_none_or(is_object) { modern.clone() } else { definition.into() };
            let search_only = source.search_only;
            merged.insert(
                public,
                Entry {
                    backend,
                    original,
                    modern,
                    legacy,
                    mirrored,
                    read_only,
                    search_only,
                    result,
                    keywords: OnceLock::new(),
                },
            );
        }
    }

    pub fn list(&self, list: List) -> &IndexMap<String, Entry> {
        &self.lists[list as usize]
    }

    /// The tools that can be called in `view`, listed or not.
    pub fn tools_in(&self, view: &View) -> Vec<(&str, &Entry)> {
        let tools = self.list(List::Tools).iter().filter(|(_, tool)| view.refusal(tool).is_none());
        tools.map(|(name, tool)| (name.as_str(), tool)).collect()
    }

    pub fn instructions(&self, view: &View) -> String {
        let advice = self.advice.iter().enumerate().filter(|(backend, _)| view.has_backend(*backend));
        instructions::merge(view, advice.filter_map(|(_, advice)| advice.as_deref()))
    }

    /// The backends that list `uri` or a template that starts like it, best match first.
    pub fn resource_routes(&self, uri: &str) -> Vec<ResourceRoute> {
        let route = |backend, uri: &str| ResourceRoute { backend, uri: uri.to_owned() };
        if let Some(entry) =
            self.list(List::Resources).get(uri).or_else(|| self.list(List::Templates).get(uri))
        {
            return entry.backend.map(|backend| route(backend, &entry.original)).into_iter().collect();
        }
        let mut prefixes = self.uri_prefixes.iter().enumerate();
        if let Some(found) =
            prefixes.find_map(|(backend, prefix)| Some(route(backend, uri.strip_prefix(prefix)?)))
        {
            return vec![found];
        }
        let mut matches: IndexMap<BackendId, usize> = IndexMap::new();
        for (template, entry) in self.list(List::Templates) {
            let fixed = template.split('{').next().unwrap_or_default();
            if let Some(backend) = entry.backend.filter(|_| uri.starts_with(fixed)) {
                let best = matches.entry(backend).or_default();
                *best = fixed.len().max(*best);
            }
        }
        matches.sorted_by(|_, a, _, b| b.cmp(a)).map(|(backend, _)| route(backend, uri)).collect()
    }
}
