//! `regate serve`.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::PlaceOptions;
use crate::http::{self, Access};
use crate::routing::Gateway;
use crate::token::{self, Token};

pub const DEFAULT_PORT: u16 = 3100;
/// For the failures of calls in flight to reach their clients, and the last lines the log.
const FAREWELL: Duration = Duration::from_millis(20);
/// By then the built-in backends have listed their tools.
const START_UP: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct ServeOptions {
    #[command(flatten)]
    places: PlaceOptions,
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long, value_name = "H", env = "REGATE_HOST")]
    host: Option<String>,
    /// The port; 0 takes any free one [default: 3100]
    #[arg(long, value_name = "N", env = "REGATE_PORT")]
    port: Option<u16>,
    /// Ask for no token. Only on loopback, where every local program can then run commands
    #[arg(long)]
    no_auth: bool,
    /// Serve only the tools that change nothing and run no code
    #[arg(long)]
    read_only: bool,
}

pub fn run(options: ServeOptions) -> Result<()> {
    crate::log::start();
    block_on(serve(options))
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // Forwarding takes microseconds, and handing a message to another thread would cost more.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(work);
    runtime.shutdown_background();
    served
}

async fn serve(options: ServeOptions) -> Result<()> {
    let (places, mut file) = options.places.open()?;
    let host = options.host.or(file.host.take()).unwrap_or_else(|| Ipv4Addr::LOCALHOST.to_string());
    let port = options.port.or(file.port).unwrap_or(DEFAULT_PORT);
    let addresses = tokio::net::lookup_host((host.trim().trim_matches(['[', ']']), port)).await;
    let addresses: Vec<SocketAddr> =
        addresses.with_context(|| format!("--host {host} is not an address"))?.collect();
    let on_loopback = addresses.iter().all(|address| address.ip().is_loopback());
    ensure!(
        on_loopback || !options.no_auth,
        "--no-auth is refused off loopback: anyone who reaches {host} could run commands"
    );
    let token = if options.no_auth { None } else { Some(token::load(&places.state)?) };
    let listener = TcpListener::bind(&*addresses).await;
    let listener = listener.with_context(|| {
        format!("cannot listen on {host}:{port}; if regate is already running, use it or give another --port")
    })?;

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut stop_signal = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
    file.read_only |= options.read_only;
    let gateway = Gateway::launch(&places, &mut file)?;
    let _advert = crate::advert::publish(&places, listener.local_addr()?);
    // Nobody has to be reading.
    let _ = std::io::stdout()
        .write_all(banner(listener.local_addr()?, &places.workspace, token.as_ref()).as_bytes());

    let (allowed_hosts, allowed_origins) = ([file.allowed_hosts, vec![host]].concat(), file.allowed_origins);
    let access =
        Access { token: token.map(|token| token.value), on_loopback, allowed_hosts, allowed_origins };
    let server = tokio::spawn(http::serve(listener, gateway.clone(), access));
    tokio::spawn(async {
        tokio::time::sleep(START_UP).await;
        regate_process::release_code_pages();
    });
    stop_signal().await;
    server.abort();
    tokio::select! {
        () = gateway.shut_down() => tokio::time::sleep(FAREWELL).await,
        // The keepers kill what is left.
        () = stop_signal() => {}
    }
    Ok(())
}

fn banner(address: SocketAddr, workspace: &Path, token: Option<&Token>) -> String {
    let reach = if address.ip().is_loopback() {
        ""
    } else {
        " (other machines can connect too, and nothing is encrypted)"
    };
    let url = crate::advert::url(address);
    let version = env!("CARGO_PKG_VERSION");
    if let Ok(container) = std::env::var(crate::connect::CONTAINER) {
        return format!(
            "regate {version} is listening on {url}\n\
             Put binaries in workspace/, and open Claude Code in this folder. For other clients, run:\n\n  \
             docker exec {container} regate connect --help\n\n"
        );
    }
    let header = token
        .map(|token| format!(" --header \"Authorization: Bearer {}\"", token.expansion))
        .unwrap_or_default();
    format!(
        "regate {version} is listening on {url}{reach}\n\
         Put binaries in {}, and connect Claude Code with:\n\n  \
         claude mcp add --transport http regate {url}{header}\n\n",
        workspace.display(),
    )
}
