//! `tc-setup` gets a user started, and shows what is in force: settings, plugins, logs, faults.

mod completions;
mod config;
mod doctor;
mod edit;
mod logs;
mod man;
mod onboard;
mod plugins;
mod probe;
mod reference;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use tc_config::{options::Sources, program};
use tc_events::Output;

/// Set TinyClaw up, check it, and show its settings and logs
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Subcommand)]
enum Command {
    /// Find a model, prove it with one request, and write a config
    Onboard(onboard::Args),
    /// Check the set-up, with a remedy for each fault
    Doctor(doctor::Args),
    /// Show each setting in force and where it came from, or change one
    Config(config::Args),
    /// List, show or create plugins
    Plugins(plugins::Plugins),
    /// Show or follow the logs
    Logs(logs::Args),
    /// Print the completions of `tinyclaw` for a shell
    Completions { shell: clap_complete::Shell },
    /// Print a page of the manual, NAME.SECTION.md, as a man page
    Man { page: PathBuf },
}

fn main() -> ! {
    let Cli { command, sources } = Cli::parse();
    sources.export();
    program::main(|| {
        let mut out = Output::default();
        let code = match command {
            Command::Onboard(args) => onboard::run(&args, &mut out).map(|()| 0),
            Command::Doctor(args) => doctor::run(&args, &mut out),
            Command::Config(args) => config::run(args, &mut out).map(|()| 0),
            Command::Plugins(args) => plugins::run(args),
            Command::Logs(args) => logs::run(&args, &mut out).map(|()| 0),
            Command::Completions { shell } => {
                out.bytes(&completions::script(shell));
                Ok(0)
            }
            Command::Man { page } => man::page(&page).map(|page| out.copy(page)).map(|()| 0),
        };
        out.flush().and(code)
    })
}
