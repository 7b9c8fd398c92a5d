//! `tc-tool`: runs each call that policy allowed, confined as its verdict says.

mod args;
mod files;
mod programs;
mod redact;
mod shell;
mod stage;
mod workshop;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tc_config::{Settings, options::Sources, program};
use tc_events::Output;

/// Replace each judged tool_call on stdin with its result
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Subcommand)]
enum Command {
    /// Print every tool that a run could offer, as a `tools` event
    List,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.sources.export();
    match cli.command {
        None => program::stage_main(|| Ok(tc_events::stage::run(&mut stage::Tools::default()))),
        Some(Command::List) => program::stage_main(|| {
            let mut out = Output::default();
            stage::list(&Settings::here()?, &mut out)?;
            out.flush().map(|()| 0)
        }),
    }
}
