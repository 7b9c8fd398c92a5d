//! `tc-tool`: runs each call that policy allowed, confined as its verdict says.

#![cfg_attr(all(target_env = "gnu", not(test)), no_main)]

mod call;
mod files;
mod programs;
mod redact;
mod sessions;
mod shell;
mod small;
mod stage;
mod task;
mod undo;
mod workshop;

use std::{env, path::PathBuf};

use clap::{Parser, Subcommand};
use tc_config::{Settings, options::Sources, program, rule::Rule};
use tc_events::{Class, OrFail, Output, Result};

/// Replace each judged tool_call on stdin with its result, and copy all other events
#[derive(Default, Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// The workspace, where the input names none; the default is the current directory
    #[arg(short = 'C', long, value_name = "DIR", global = true)]
    project_dir: Option<PathBuf>,
    /// Keep the paths that match from searches and commands, as read(PATH) or write(PATH)
    #[arg(long, value_name = "RULE")]
    deny: Vec<Rule>,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Subcommand)]
enum Command {
    /// Print every tool that a run could offer, as a `tools` event
    List,
    /// Put back the files that the last turn's file tools changed
    Undo {
        /// The session
        #[arg(short, long, value_name = "NAME")]
        session: String,
    },
    /// Work out the expression on stdin, for the `calculator` tool
    #[command(hide = true)]
    Calculate,
}

tc_config::quick_start!();

fn main() -> ! {
    // Every run with a call starts it without arguments, and need not pay for their parser.
    let cli = if env::args_os().len() == 1 { Cli::default() } else { Cli::parse() };
    cli.sources.export();
    let enter = || -> Result<()> {
        let Some(dir) = &cli.project_dir else { return Ok(()) };
        env::set_current_dir(dir).or_fail(Class::Usage, format_args!("-C {}", dir.display()))
    };
    match &cli.command {
        None => program::stage_main(|| {
            let mut tools = stage::Tools::new(cli.deny.iter().map(Rule::to_string).collect());
            enter().map(|()| tc_events::stage::run(&mut tools))
        }),
        Some(Command::List) => program::stage_main(|| {
            let mut out = Output::default();
            enter()?;
            stage::list(&Settings::here()?, &mut out)?;
            out.flush().map(|()| 0)
        }),
        Some(Command::Undo { session }) => program::main(|| undo::run(session)),
        Some(Command::Calculate) => program::main(small::calculate),
    }
}
