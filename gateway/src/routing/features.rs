//! Lists, tools and prompts: finds whose a request is, and sends it there.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use regate_kit::text::did_you_mean;
use tokio::time::{timeout, timeout_at};

use super::forward::Forward;
use super::{Caller, Gateway};
use crate::backend::Backend;
use crate::catalogue::{Catalogue, View, names};
use crate::protocol::{Json, List, Object, Outcome, RpcError, meta, tool_error};
use crate::tools;

/// Many clients list once and ignore `list_changed`, so for this long after the gateway's start a
/// list waits for backends that are starting.
const START_GRACE: Duration = Duration::from_millis(1500);
/// Built-in backends start in milliseconds, unless the machine is very busy.
const BUILT_IN_START_GRACE: Duration = Duration::from_secs(10);
/// For a change that a backend has announced to reach the catalogue.
const REFRESH_PATIENCE: Duration = Duration::from_secs(1);

enum Missing {
    /// The name has the prefix of a backend that is down; this says why.
    BackendDown(String),
    Unknown(RpcError),
}

impl From<Missing> for RpcError {
    fn from(missing: Missing) -> Self {
        match missing {
            Missing::BackendDown(why) => RpcError::internal(why),
            Missing::Unknown(error) => error,
        }
    }
}

pub(super) fn required<'a>(params: &'a Object, key: &str) -> Result<Cow<'a, str>, RpcError> {
    params.str(key).ok_or_else(|| RpcError::invalid_params(format!("`{key}` must be a string.")))
}

impl Gateway {
    /// The catalogue, once what is only a moment away has arrived.
    pub async fn fresh_catalogue(&self) -> Arc<Catalogue> {
        for backend in self.backends.iter().filter(|backend| backend.status().state.is_coming_up()) {
            let grace = if backend.config.built_in { BUILT_IN_START_GRACE } else { START_GRACE };
            let _ = timeout_at(self.started + grace, backend.settled()).await;
        }
        let _ = timeout(REFRESH_PATIENCE, join_all(self.backends.iter().map(|backend| backend.refreshed())))
            .await;
        self.registry.catalogue()
    }

    pub(super) async fn list(&self, list: List, caller: &Caller, params: &Object) -> Outcome {
        if params.str("cursor").is_some_and(|cursor| !cursor.is_empty()) {
            return Err(RpcError::invalid_params("Unknown cursor: the list is one page."));
        }
        let view = &caller.view;
        let items = if list == List::Tools && tools::wants_json(params) {
            self.typed_tools(view, params).await?
        } else {
            let catalogue = self.fresh_catalogue().await;
            let listed = catalogue.list(list).values().filter(|entry| view.lists(list, entry));
            listed.map(|entry| view.present(entry, entry.definition(caller.era()).clone())).collect()
        };
        Ok(Object::default().with(list.items_key(), Json::array(&items)))
    }

    /// For programs: unlisted tools too, or the one that is asked for, with the schemas of their results.
    async fn typed_tools(&self, view: &View, params: &Object) -> Result<Vec<Json>, RpcError> {
        let name: Option<String> = params.get("_meta").and_then(|all| all.find(&[meta::TOOL])?.decode());
        let Some(name) = name else {
            let catalogue = self.fresh_catalogue().await;
            let tools = catalogue.tools_in(view).into_iter();
            return Ok(tools.map(|(_, tool)| view.present(tool, tool.typed_definition())).collect());
        };
        let catalogue = self.find(List::Tools, &name, view).await?;
        let tool = &catalogue.list(List::Tools)[&name];
        match view.refusal(tool) {
            Some(why) => Err(RpcError::invalid_params(format!("{name} {why}"))),
            None => Ok(vec![view.present(tool, tool.typed_definition())]),
        }
    }

    /// A catalogue that has `name`. Waits for the backends that may be about to list it.
    async fn find(&self, list: List, name: &str, view: &View) -> Result<Arc<Catalogue>, Missing> {
        let has_it =
            || Some(self.registry.catalogue()).filter(|catalogue| catalogue.list(list).contains_key(name));
        if let Some(catalogue) = has_it() {
            return Ok(catalogue);
        }
        let owners =
            self.backends.iter().filter(|b| name.starts_with(&names::prefixed(&b.config.prefix, "")));
        let mut owners: FuturesUnordered<_> = owners.map(|backend| up_to_date(backend)).collect();
        let mut down = None;
        while let Some((backend, readiness)) = owners.next().await {
            if let Some(catalogue) = has_it() {
                return Ok(catalogue);
            }
            down = down.or(readiness.err().filter(|_| !backend.config.prefix.is_empty()));
        }
        Err(down.map(Missing::BackendDown).unwrap_or_else(|| {
            let catalogue = self.registry.catalogue();
            let in_view = catalogue.list(list).iter().filter(|(_, entry)| view.has(entry));
            let hint = did_you_mean(name, in_view.map(|(name, _)| name.as_str()));
            let noun = list.items_key().trim_end_matches('s');
            Missing::Unknown(RpcError::invalid_params(format!("Unknown {noun}: {name:.100}.{hint}")))
        }))
    }

    /// Runs a tool to its end, however long that takes. Every way of calling a tool comes through here.
    pub async fn call_tool(&self, caller: &Caller, params: Object) -> Outcome {
        let name = required(&params, "name")?.into_owned();
        let catalogue = match self.find(List::Tools, &name, &caller.view).await {
            Ok(catalogue) => catalogue,
            Err(Missing::BackendDown(why)) => return Ok(tool_error(&why)),
            Err(Missing::Unknown(error)) => return Err(error),
        };
        let tool = &catalogue.list(List::Tools)[&name];
        if let Some(why) = caller.view.refusal(tool) {
            return Ok(tool_error(&format!("{name} {why}")));
        }
        let Some(backend) = tool.backend else {
            return tools::call(self, caller, &tool.original, &params).await;
        };
        let params = params.with("name", tool.original.as_str());
        let request = Forward {
            backend: &self.backends[backend],
            method: "tools/call",
            params,
            mirrored: &tool.mirrored,
        };
        self.forward(caller, request).await.unwrap_or_else(|why| Ok(tool_error(&why)))
    }

    pub(super) async fn forward_to(
        &self,
        backend: &Backend,
        caller: &Caller,
        method: &str,
        params: Object,
    ) -> Outcome {
        if !caller.view.has_backend(backend.id) {
            return Err(RpcError::invalid_params(format!(
                "Backend `{}` is not in this view.",
                backend.name()
            )));
        }
        let outcome = self.forward(caller, Forward { backend, method, params, mirrored: &[] }).await;
        outcome.map_err(RpcError::internal)?
    }

    /// The backend of the prompt that `holder` names, and `holder` with the backend's name for it.
    pub(super) async fn route_prompt(
        &self,
        holder: Object,
        view: &View,
    ) -> Result<(&Backend, Object), RpcError> {
        let name = required(&holder, "name")?.into_owned();
        let catalogue = self.find(List::Prompts, &name, view).await?;
        let prompt = &catalogue.list(List::Prompts)[&name];
        let backend = prompt.backend.expect("only backends have prompts");
        Ok((&self.backends[backend], holder.with("name", prompt.original.as_str())))
    }

    pub(super) async fn get_prompt(&self, caller: &Caller, params: Object) -> Outcome {
        let (backend, params) = self.route_prompt(params, &caller.view).await?;
        self.forward_to(backend, caller, "prompts/get", params).await
    }
}

async fn up_to_date(backend: &Backend) -> (&Backend, Result<(), String>) {
    let readiness = backend.connection().await.map(drop);
    let _ = timeout(REFRESH_PATIENCE, backend.refreshed()).await;
    (backend, readiness)
}
