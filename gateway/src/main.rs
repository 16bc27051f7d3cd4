//! The `regate` executable: the gateway, and each built-in backend as its child.

mod advert;
mod backend;
mod built_in;
mod catalogue;
mod child;
mod cli;
mod config;
mod connect;
mod doctor;
mod http;
mod lines;
mod log;
mod protocol;
mod routing;
mod scripts;
mod serve;
mod signature;
mod stdio;
mod text;
mod token;
mod tools;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(name = "regate", version, about, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::ServeOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Serve every backend at one MCP endpoint (the default)
    Serve(serve::ServeOptions),
    /// Serve every backend to one client on stdin and stdout
    Stdio(stdio::StdioOptions),
    /// Print the configuration that connects a client
    Connect(connect::ConnectOptions),
    /// Install angr, Frida and Ghidra for this user
    Setup(regate_setup::SetupOptions),
    /// Try the sandbox and each engine, and say how to fix what fails
    Doctor(doctor::DoctorOptions),
    /// Run one built-in backend as an MCP server on stdin and stdout
    Backend(built_in::BackendOptions),
    /// The native backend starts these itself
    #[command(hide = true)]
    DecompilerWorker,
    /// The gateway starts one for each script
    #[command(hide = true)]
    ScriptWorker,
    #[command(flatten)]
    Cli(cli::Command),
}

fn main() -> ExitCode {
    regate_process::keeper_main_if_asked();
    let cli = Cli::parse();
    let ended = match cli.command.unwrap_or(Command::Serve(cli.serve)) {
        Command::Serve(options) => serve::run(options).map(|()| ExitCode::SUCCESS),
        Command::Stdio(options) => stdio::run(options).map(|()| ExitCode::SUCCESS),
        Command::Connect(options) => connect::run(options).map(|()| ExitCode::SUCCESS),
        Command::Setup(options) => Ok(regate_setup::run(&options)),
        Command::Doctor(options) => doctor::run(options),
        Command::Backend(options) => built_in::run(options),
        Command::DecompilerWorker => Ok(regate_native::serve_decompiler_worker()),
        Command::ScriptWorker => regate_script::serve().map(|()| ExitCode::SUCCESS),
        Command::Cli(command) => Ok(cli::run(command)),
    };
    ended.unwrap_or_else(|error| {
        eprintln!("regate: {error:#}");
        ExitCode::FAILURE
    })
}
