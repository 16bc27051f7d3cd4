//! Tells clients about changed lists and updated resources: on a session's stream, or in answer to
//! `subscriptions/listen`.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::{Caller, Gateway};
use crate::backend::Subscription;
use crate::catalogue::Notice;
use crate::protocol::{Feature, Json, Object, Outcome, RpcError, meta, with_meta};

const MAX_SUBSCRIPTIONS: usize = 1000;
const MAX_URI_LENGTH: usize = 8192;
const UPDATED: &str = "notifications/resources/updated";

/// What one client wants to hear about.
pub(super) struct Interests {
    lists: Vec<Feature>,
    /// By the URI that the client used.
    resources: Mutex<HashMap<String, Arc<Subscription>>>,
}

impl Interests {
    pub fn new(lists: Vec<Feature>) -> Self {
        Self { lists, resources: Mutex::default() }
    }

    pub async fn subscribe(&self, gateway: &Gateway, uri: &str) -> Result<(), RpcError> {
        let Some(route) = gateway.resource_routes(uri).await.into_iter().next() else {
            return Err(super::resources::resource_not_found(uri));
        };
        if self.resources.lock().len() >= MAX_SUBSCRIPTIONS || uri.len() > MAX_URI_LENGTH {
            return Err(too_many_subscriptions());
        }
        let subscription = gateway.backends[route.backend].subscribe(&route.uri).await;
        self.resources.lock().insert(uri.to_owned(), subscription);
        Ok(())
    }

    pub fn unsubscribe(&self, uri: &str) {
        self.resources.lock().remove(uri);
    }

    /// Runs until it is dropped. A modern client wants `subscription_id` on every notification.
    pub async fn deliver(
        &self,
        notices: &mut Receiver<Notice>,
        caller: &Caller,
        subscription_id: Option<&Json>,
    ) {
        loop {
            let notifications = match notices.recv().await {
                Ok(notice) => self.notifications(notice),
                Err(RecvError::Lagged(_)) => self.everything_changed(),
                Err(RecvError::Closed) => return,
            };
            for (method, params) in notifications {
                caller.notify(method, &tagged(params, subscription_id)).await;
            }
        }
    }

    fn notifications(&self, notice: Notice) -> Vec<(&'static str, Object)> {
        match notice {
            Notice::ListChanged(feature) if self.lists.contains(&feature) => {
                vec![(feature.changed_notification(), Object::default())]
            }
            Notice::ListChanged(_) => Vec::new(),
            Notice::ResourceUpdated { backend, mut params } => {
                if let Some(mut meta) = params.remove("_meta").and_then(|meta| meta.as_object()) {
                    meta.remove(meta::SUBSCRIPTION);
                    params.set("_meta", meta);
                }
                let (updated, resources) = (params.str("uri").unwrap_or_default(), self.resources.lock());
                let public = resources
                    .iter()
                    .find_map(|(uri, ours)| Some(uri.clone() + ours.covers(backend, &updated)?));
                public.map(|uri| (UPDATED, params.clone().with("uri", uri.as_str()))).into_iter().collect()
            }
        }
    }

    fn everything_changed(&self) -> Vec<(&'static str, Object)> {
        let lists = self.lists.iter().map(|feature| (feature.changed_notification(), Object::default()));
        let resources = self.resources.lock();
        lists
            .chain(resources.keys().map(|uri| (UPDATED, Object::default().with("uri", uri.as_str()))))
            .collect()
    }
}

fn tagged(params: Object, subscription_id: Option<&Json>) -> Object {
    subscription_id.into_iter().fold(params, |params, id| with_meta(params, meta::SUBSCRIPTION, id.clone()))
}

fn too_many_subscriptions() -> RpcError {
    RpcError::invalid_params(format!(
        "A client may subscribe to {MAX_SUBSCRIPTIONS} resources, with URIs of up to {MAX_URI_LENGTH} bytes."
    ))
}

impl Gateway {
    pub(super) async fn listen(&self, caller: &Caller, id: &Json, params: &Object) -> Outcome {
        let filter = params.object("notifications");
        let filter = filter.ok_or_else(|| RpcError::invalid_params("`notifications` must be an object."))?;
        let wants = |feature: &Feature| filter.get(feature.listen_key()).and_then(Json::decode) == Some(true);
        let interests = Interests::new(Feature::ALL.into_iter().filter(wants).collect());
        let mut notices = self.registry.notices();
        let mut agreed = interests
            .lists
            .iter()
            .fold(Object::default(), |all, f| all.with(f.listen_key(), Json::of(&true)));
        if let Some(uris) = filter.get("resourceSubscriptions").and_then(Json::decode::<Vec<String>>) {
            if uris.len() > MAX_SUBSCRIPTIONS {
                return Err(too_many_subscriptions());
            }
            let results = join_all(uris.iter().map(|uri| interests.subscribe(self, uri))).await;
            let served: Vec<&String> =
                uris.iter().zip(results).filter_map(|(uri, made)| made.ok().map(|()| uri)).collect();
            agreed.set("resourceSubscriptions", Json::of(&served));
        }
        let acknowledgement = tagged(Object::default().with("notifications", agreed), Some(id));
        caller.notify("notifications/subscriptions/acknowledged", &acknowledgement).await;
        self.stop.run_until_cancelled(interests.deliver(&mut notices, caller, Some(id))).await;
        Ok(tagged(Object::default(), Some(id)))
    }
}
