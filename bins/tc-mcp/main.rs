//! `tc-mcp` speaks the Model Context Protocol: as a client of the user's servers, and as a server.

mod client;
mod content;
mod list;
mod protocol;
mod serve;
mod tool;

use clap::{Parser, Subcommand};
use tc_config::{
    Settings,
    options::{Place, Sources},
    program,
};
use tc_events::stage;

/// Use the tools of MCP servers, or offer ours to another agent
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Subcommand)]
enum Command {
    /// Ask the servers for their tools, print them, and save the lists for later runs
    List(list::Arguments),
    /// Offer our tools and memory on stdin and stdout, under policy
    Serve(serve::Arguments),
    /// Run the allowed tool_call events on stdin that are for a server, and copy all others
    Tool,
}

fn main() -> ! {
    let Cli { command, place, mut sources } = Cli::parse();
    if matches!(command, Some(Command::Serve(_))) {
        // One of the servers in the settings may be this very command.
        sources.set.push("mcp.enabled=false".into());
    }
    sources.export();
    let settings = || Settings::load(&place.workspace()?);
    match command.unwrap_or(Command::List(list::Arguments::default())) {
        Command::List(arguments) => program::main(|| list::run(&arguments, &settings()?)),
        Command::Serve(arguments) => program::main(|| serve::run(&arguments, settings()?)),
        Command::Tool => program::stage_main(|| Ok(stage::run(&mut tool::Calls::default()))),
    }
}
