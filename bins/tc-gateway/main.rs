//! `tc-gateway`: the agent as a service. Turns go to resident drivers, and all other work to the
//! program that owns it.

mod approvals;
mod attachments;
mod chats;
mod config;
mod extensions;
mod gateway;
mod heap;
mod http;
mod hub;
mod markdown;
mod pool;
mod scheduler;
mod scratch;
mod serve;
mod sessions;
mod supervise;
mod token;
mod tool;
mod turn;
mod ws;

use std::{env, net::IpAddr};

use clap::{Args, Parser, Subcommand};
use tc_config::{
    Settings,
    options::{Place, Sources},
    program,
    rule::Rule,
};
use tc_events::{Class, OrFail, Output, Result};

/// Serve the agent over WebSocket and HTTP, with its chat channels and its scheduler
#[derive(Parser)]
#[command(name = "tc-gateway", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway until SIGTERM
    #[command(bin_name = "tinyclaw serve")]
    Serve(Serve),
    /// Print the token that clients must show
    Token,
    /// Answer the calls of the session tools, for tc-tool
    Tool,
}

#[derive(Args)]
struct Serve {
    /// The port; 0 takes a free one [default: 18789]
    #[arg(long)]
    port: Option<u16>,
    /// The IP address to listen on [default: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS")]
    bind: Option<IpAddr>,
    #[command(flatten)]
    place: Place,
    /// The model of the turns that name none
    #[arg(short, long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// Give every turn leave: read, write, net, host or a tool's name, with an optional (pattern)
    #[arg(long, value_name = "RULE")]
    allow: Vec<Rule>,
    /// Refuse what matches, whatever leave is given
    #[arg(long, value_name = "RULE")]
    deny: Vec<Rule>,
    /// Confirm every change and every command
    #[arg(long)]
    safe_mode: bool,
}

fn main() -> ! {
    let Cli { command, sources } = Cli::parse();
    sources.export();
    match command {
        Command::Serve(options) => program::main(|| options.run()),
        Command::Token => program::main(print_token),
        Command::Tool => program::stage_main(|| Ok(tool::serve())),
    }
}

impl Serve {
    fn run(self) -> Result<u8> {
        let set = [
            self.port.map(|port| format!("gateway.port={port}")),
            self.bind.map(|address| format!("gateway.bind={address}")),
            self.model.map(|model| format!("agent.model={model}")),
        ];
        Sources { set: set.into_iter().flatten().collect(), ..Sources::default() }.export();
        let workspace = self.place.workspace()?;
        env::set_current_dir(&workspace).or_fail(Class::Usage, workspace.display())?;

        let allow = self.allow.iter().map(|rule| format!("--allow={rule}"));
        let deny = self.deny.iter().map(|rule| format!("--deny={rule}"));
        serve::run(allow.chain(deny).chain(self.safe_mode.then(|| "--safe-mode".into())).collect())
    }
}

fn print_token() -> Result<u8> {
    let mut out = Output::default();
    out.copy(token::find(&Settings::here()?)?);
    out.flush().map(|()| 0)
}
