//! `regate stdio`: a gateway of its own for one client, with no port and no token.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result};
use bytes::Bytes;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::AbortHandle;
use tokio_util::task::TaskTracker;

use crate::catalogue::View;
use crate::config::PlaceOptions;
use crate::http::{described_client, unsupported_version};
use crate::lines::read_line;
use crate::protocol::{
    Json, LEGACY_VERSIONS, MODERN_VERSION, Message, Request, RpcError, code, message, meta,
};
use crate::routing::{Caller, Client, Gateway, Outgoing, Session};

const OUTBOX_SIZE: usize = 64;
/// For the answers to a script that closes its end as soon as it has written.
const PARTING: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct StdioOptions {
    /// `code`, `read-only` or `code,read-only`
    #[arg(long, default_value = "all")]
    view: String,
    #[command(flatten)]
    places: PlaceOptions,
}

struct Connection {
    gateway: Arc<Gateway>,
    view: View,
    outbox: mpsc::Sender<Json>,
    session: Option<Arc<Session>>,
    calls: TaskTracker,
    /// Modern requests by id. A session cancels its own.
    cancellable: HashMap<String, AbortHandle>,
}

pub fn run(options: StdioOptions) -> Result<()> {
    crate::log::start();
    crate::serve::block_on(async {
        let (places, mut file) = options.places.open()?;
        let gateway = Gateway::launch(&places, &mut file)?;
        let view =
            View::from_query(&format!("view={}", options.view), &gateway.backends).map_err(Error::msg)?;
        let (outbox, outgoing) = mpsc::channel(OUTBOX_SIZE);
        let connection = Connection {
            gateway: gateway.clone(),
            view,
            outbox,
            session: None,
            calls: TaskTracker::new(),
            cancellable: HashMap::new(),
        };
        let mut writer = tokio::spawn(write_lines(outgoing));
        tokio::select! {
            () = connection.read_lines() => drop(tokio::time::timeout(PARTING, writer).await),
            _ = &mut writer => {}
        }
        gateway.shut_down().await;
        Ok(())
    })
}

async fn write_lines(mut messages: mpsc::Receiver<Json>) -> std::io::Result<()> {
    let mut stdout = tokio::io::stdout();
    while let Some(message) = messages.recv().await {
        stdout.write_all(&[message.bytes(), b"\n"].concat()).await?;
        stdout.flush().await?;
    }
    Ok(())
}

async fn relay(mut outgoing: mpsc::Receiver<Outgoing>, outbox: mpsc::Sender<Json>) {
    while let Some(Outgoing::Message(text) | Outgoing::Response { text, .. }) = outgoing.recv().await {
        let _ = outbox.send(text).await;
    }
}

impl Connection {
    async fn read_lines(mut self) {
        let (mut stdin, limit) = (BufReader::new(tokio::io::stdin()), self.gateway.limits.max_body);
        while let Some((line, too_long)) = read_line(&mut stdin, limit).await {
            if too_long {
                let why = "The message is over `max_body_mb`. Put large data in a workspace file.";
                self.refuse(None, RpcError::new(code::INVALID_REQUEST, why)).await;
            } else {
                let line = Bytes::from(line);
                let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
                if !text.is_empty() {
                    self.receive(&line.slice_ref(text)).await;
                }
            }
        }
        self.calls.close();
        let _ = tokio::time::timeout(PARTING, self.calls.wait()).await;
        self.session.inspect(|session| session.end());
        self.cancellable.values().for_each(AbortHandle::abort);
    }

    async fn receive(&mut self, text: &Bytes) {
        match Message::parse(text) {
            Ok(Message::Request(request)) => match self.client_of(&request) {
                Ok(client) => self.start(client, request),
                Err(error) => self.refuse(Some(&request.id), error).await,
            },
            Ok(Message::Notification { method, params }) => {
                self.session.iter().for_each(|session| session.notified(&method, &params));
                let id = params.get("requestId").filter(|_| method == "notifications/cancelled");
                if let Some(call) = id.and_then(|id| self.cancellable.remove(&id.to_string())) {
                    call.abort();
                }
            }
            Ok(Message::Response { id, outcome }) => {
                self.session.as_ref().inspect(|session| session.answered(&id, outcome));
            }
            Err(malformed) => self.refuse(malformed.id.as_ref(), malformed.error).await,
        }
    }

    fn client_of(&mut self, request: &Request) -> Result<Client, RpcError> {
        let meta = request.params.object("_meta").unwrap_or_default();
        match meta.str(meta::VERSION).as_deref() {
            Some(MODERN_VERSION) => return described_client(&meta),
            Some(version) if !LEGACY_VERSIONS.contains(&version) => {
                return Err(unsupported_version(Some(version)));
            }
            _ => {}
        }
        if request.method == "initialize" {
            let session = Session::new(&self.gateway, &request.params);
            self.session.replace(session.clone()).inspect(|earlier| earlier.end());
        }
        Ok(self.session.clone().map_or(Client::Anonymous, Client::Session))
    }

    fn start(&mut self, client: Client, request: Request) {
        let (id, outbox) = (request.id.to_string(), self.outbox.clone());
        let opened = self.session.clone().filter(|_| request.method == "initialize");
        let is_modern = matches!(client, Client::Modern { .. });
        let outgoing = self.gateway.start(client, self.view.clone(), request);
        let view = self.view.clone();
        let call = self.calls.spawn(async move {
            relay(outgoing, outbox.clone()).await;
            // Only now, because a client expects nothing before the answer to `initialize`.
            if let Some(session) = opened {
                let (caller, notices) = Caller::new(Client::Session(session.clone()), view);
                tokio::spawn(relay(notices, outbox));
                tokio::spawn(async move { session.stream_to(&caller).await });
            }
        });
        self.cancellable.retain(|_, call| !call.is_finished());
        self.cancellable.extend(is_modern.then(|| (id, call.abort_handle())));
    }

    async fn refuse(&self, id: Option<&Json>, error: RpcError) {
        let _ = self.outbox.send(message::response(id, &Err(error))).await;
    }
}
