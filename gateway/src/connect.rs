//! `regate connect`: a client's configuration on stdout, and where it goes on stderr.

use std::env;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::{Value, json};

use crate::config::{PlaceOptions, Places};
use crate::serve::DEFAULT_PORT;
use crate::text::shell_quoted;
use crate::token;

/// The image's entrypoint sets it to the container's name.
pub const CONTAINER: &str = "REGATE_CONTAINER";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum App {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    #[value(alias = "vs-code")]
    Vscode,
    Opencode,
    Continue,
}

#[derive(clap::Args)]
pub struct ConnectOptions {
    #[arg(ignore_case = true)]
    client: App,
    /// Have the client start regate itself, with no token (always so for claude-desktop)
    #[arg(long)]
    stdio: bool,
    /// The port that regate serves on [default: 3100]
    #[arg(long, value_name = "N", env = "REGATE_PORT")]
    port: Option<u16>,
    #[command(flatten)]
    places: PlaceOptions,
}

enum Route {
    Http { url: String, headers: Value },
    Stdio { command: String, args: Vec<String> },
}

pub fn run(options: ConnectOptions) -> Result<()> {
    let (places, file) = options.places.open()?;
    let route = if options.stdio || options.client == App::ClaudeDesktop {
        stdio_route(&places)?
    } else {
        let url = format!("http://127.0.0.1:{}/mcp", options.port.or(file.port).unwrap_or(DEFAULT_PORT));
        let bearer = format!("Bearer {}", token::load(&places.state)?.value);
        eprintln!("This holds the token, so keep it out of version control. regate must be running.");
        Route::Http { url, headers: json!({"Authorization": bearer}) }
    };
    let (destination, text) = configuration(options.client, &route)?;
    eprintln!("{destination}:\n");
    println!("{}", text.trim_end());
    Ok(())
}

/// A client starts its servers with a folder and a `PATH` of its own, so every path is absolute.
fn stdio_route(places: &Places) -> Result<Route> {
    if let Ok(container) = env::var(CONTAINER) {
        let args = ["exec", "-i", &container, "regate", "stdio"].map(String::from).to_vec();
        return Ok(Route::Stdio { command: "docker".into(), args });
    }
    let text = |path: &std::path::Path| path.to_str().map(String::from).context("a path is not UTF-8");
    let mut args = vec!["stdio".into(), "--workspace".into(), text(&places.workspace)?];
    args.extend(["--state".into(), text(&places.state)?]);
    if let Some(config) = &places.config {
        args.extend(["--config".into(), text(config)?]);
    }
    Ok(Route::Stdio { command: text(&env::current_exe()?)?, args })
}

fn configuration(app: App, route: &Route) -> Result<(&'static str, String)> {
    let server = match (app, route) {
        (App::Codex, Route::Http { url, headers }) => json!({"url": url, "http_headers": headers}),
        (App::Cursor, Route::Http { url, headers }) => json!({"url": url, "headers": headers}),
        (App::Opencode, Route::Http { url, headers }) => {
            json!({"type": "remote", "url": url, "headers": headers})
        }
        (App::Continue, Route::Http { url, headers }) => {
            json!({"type": "streamable-http", "url": url, "requestOptions": {"headers": headers}})
        }
        (_, Route::Http { url, headers }) => json!({"type": "http", "url": url, "headers": headers}),
        (App::Opencode, Route::Stdio { command, args }) => {
            json!({"type": "local", "command": Vec::from_iter([command].into_iter().chain(args))})
        }
        (App::Codex | App::ClaudeDesktop, Route::Stdio { command, args }) => {
            json!({"command": command, "args": args})
        }
        (_, Route::Stdio { command, args }) => json!({"type": "stdio", "command": command, "args": args}),
    };
    let under = |key: &str| json!({key: {"regate": server}});
    Ok(match app {
        App::ClaudeCode => (
            "Run this",
            format!("claude mcp add-json --scope user regate {}", shell_quoted(&server.to_string())),
        ),
        App::ClaudeDesktop => (
            "Add this to claude_desktop_config.json (Settings, Developer, Edit Config)",
            format!("{:#}", under("mcpServers")),
        ),
        App::Codex => ("Add this to ~/.codex/config.toml", toml::to_string(&under("mcp_servers"))?),
        App::Cursor => ("Add this to ~/.cursor/mcp.json", format!("{:#}", under("mcpServers"))),
        App::Vscode => (
            "Add this to mcp.json (the command MCP: Open User Configuration)",
            format!("{:#}", under("servers")),
        ),
        App::Opencode => ("Add this to ~/.config/opencode/opencode.json", format!("{:#}", under("mcp"))),
        App::Continue => {
            // JSON values are YAML too, which settles the quoting.
            let members = server.as_object().into_iter().flatten();
            let members = String::from_iter(members.map(|(key, value)| format!("    {key}: {value}\n")));
            let version = env!("CARGO_PKG_VERSION");
            (
                "Save this as .continue/mcpServers/regate.yaml",
                format!(
                    "name: regate\nversion: {version}\nschema: v1\nmcpServers:\n  - name: regate\n{members}"
                ),
            )
        }
    })
}
