//! Resources and completion: finds the backend behind a URI, and sends the request there.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::json;

use super::features::required;
use super::{Caller, Gateway};
use crate::backend::Backend;
use crate::catalogue::ResourceRoute;
use crate::protocol::{Object, Outcome, RpcError, code};

pub(super) fn resource_not_found(uri: &str) -> RpcError {
    RpcError::new(
        code::LEGACY_RESOURCE_NOT_FOUND,
        "Resource not found. See resources/list and resources/templates/list.",
    )
    .with_data(json!({"uri": uri}))
}

impl Gateway {
    /// The backends to try for `uri`, in order.
    pub(super) async fn resource_routes(&self, uri: &str) -> Vec<ResourceRoute> {
        let mut starting: FuturesUnordered<_> =
            self.backends.iter().map(|backend| backend.settled()).collect();
        let mut routes = self.fresh_catalogue().await.resource_routes(uri);
        while routes.is_empty() && starting.next().await.is_some() {
            routes = self.registry.catalogue().resource_routes(uri);
        }
        if !routes.is_empty() {
            return routes;
        }
        // A tool's result may link to a resource that is in no list.
        let has_resources =
            |b: &&Arc<Backend>| b.status().open_connection().is_some_and(|c| c.peer().offers(&["resources"]));
        self.backends
            .iter()
            .filter(has_resources)
            .map(|b| ResourceRoute { backend: b.id, uri: uri.to_owned() })
            .collect()
    }

    pub(super) async fn read_resource(&self, caller: &Caller, params: Object) -> Outcome {
        let uri = required(&params, "uri")?;
        let mut first_error = None;
        for route in self.resource_routes(&uri).await {
            let params = params.clone().with("uri", route.uri.as_str());
            match self.forward_to(&self.backends[route.backend], caller, "resources/read", params).await {
                Ok(result) => return Ok(result),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| resource_not_found(&uri)))
    }

    pub(super) async fn complete(&self, caller: &Caller, params: Object) -> Outcome {
        let reference =
            params.object("ref").ok_or_else(|| RpcError::invalid_params("`ref` must be an object."))?;
        let (backend, reference) = if required(&reference, "type")? == "ref/prompt" {
            self.route_prompt(reference, &caller.view).await?
        } else {
            let uri = required(&reference, "uri")?.into_owned();
            let route = self
                .resource_routes(&uri)
                .await
                .into_iter()
                .next()
                .ok_or_else(|| resource_not_found(&uri))?;
            (&*self.backends[route.backend], reference.with("uri", route.uri.as_str()))
        };
        match self.forward_to(backend, caller, "completion/complete", params.with("ref", reference)).await {
            // The gateway declares completion for all backends, also those without.
            Err(error) if error.code() == Some(code::METHOD_NOT_FOUND) => {
                Ok(Object::default().with("completion", json!({"values": []})))
            }
            outcome => outcome,
        }
    }
}
