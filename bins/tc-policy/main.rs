//! `tc-policy`: judges calls, and keeps what people have said of them.

#![cfg_attr(all(target_env = "gnu", not(test)), no_main)]

mod always;
mod ask;
mod case;
mod context;
mod explain;
mod judge;
mod layers;
mod preview;
mod rules;
mod shell;
mod sources;
mod stage;
mod trust;

use std::env;

use clap::{Args, Parser, Subcommand};
use tc_config::{
    options::{Place, Sources},
    program,
    rule::Rule,
};

/// Give each tool_call on stdin a verdict, and copy all other events
#[derive(Default, Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Believe what the input says of leave, approvals, tools and the workspace
    #[arg(long)]
    as_recorded: bool,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    sources: Sources,
}

/// What the command line adds to the settings and the turn.
#[derive(Args, Clone, Default)]
#[command(about = None, long_about = None)]
struct Flags {
    #[command(flatten)]
    place: Place,
    /// Give leave: read, write, net, host or a tool's name, with an optional (pattern)
    #[arg(long, value_name = "RULE", global = true)]
    allow: Vec<Rule>,
    /// Refuse what matches, whatever leave is given
    #[arg(long, value_name = "RULE", global = true)]
    deny: Vec<Rule>,
    /// Confirm every change and every command
    #[arg(long, global = true)]
    safe_mode: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Show what every layer says of a call
    Explain(explain::Arguments),
    /// Ask at the terminal about a session's parked call, and print the approval event
    Ask {
        /// The session
        #[arg(short, long, value_name = "NAME")]
        session: String,
    },
    /// List or revoke what was answered with "always"
    Approvals(always::Arguments),
    /// Trust the workspace's own config, tools, hooks and plugins, until they change
    Trust(trust::Arguments),
}

tc_config::quick_start!();

fn main() -> ! {
    // Every run with a call starts this program so, and need not pay for the parser.
    let cli = match env::args_os().skip(1).eq(["--as-recorded"]) {
        true => Cli { as_recorded: true, ..Cli::default() },
        false => Cli::parse(),
    };
    cli.sources.export();
    let Some(command) = cli.command else {
        let mut policy = stage::Policy::new(cli.flags, cli.as_recorded);
        program::stage_main(|| Ok(tc_events::stage::run(&mut policy)))
    };
    program::main(|| match command {
        Command::Explain(arguments) => explain::run(&arguments, &cli.flags),
        Command::Ask { session } => ask::run(&session, &cli.flags),
        Command::Approvals(arguments) => always::run(&arguments, &cli.flags.place.workspace()?),
        Command::Trust(arguments) => trust::run(&arguments, &cli.flags.place.workspace()?),
    })
}
