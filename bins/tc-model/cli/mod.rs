//! The command line.

mod inspect;
mod lists;
mod table;
mod usage;

use clap::{Parser, Subcommand};
use tc_config::{options::Sources, program};
use tc_events::{Output, Result};

/// Ask a model for the next response to the conversation on stdin
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Rebuild the Nth request of the transcript on stdin, check it against its hash, and print it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    print_request: Option<u64>,
    /// Print the request, with its size and its cost, and send nothing
    #[arg(long, conflicts_with = "print_request")]
    dry_run: bool,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Subcommand)]
enum Command {
    /// Sum tokens and cost by day, model and session
    Usage(usage::Options),
    /// List the models that are usable here, or store a key
    Models {
        #[command(subcommand)]
        verb: Option<ModelsVerb>,
        /// Also those of providers that are not set up
        #[arg(long, global = true)]
        all: bool,
        /// Print a line of JSON for each
        #[arg(long, global = true)]
        json: bool,
    },
    /// List the providers, and what each needs
    Providers {
        #[arg(value_parser = ["list"], hide = true)]
        verb: Option<String>,
        /// Print a line of JSON for each
        #[arg(long)]
        json: bool,
    },
}

#[derive(Subcommand)]
enum ModelsVerb {
    /// List them; the default
    List,
    /// Store keys
    #[command(subcommand)]
    Auth(AuthVerb),
}

#[derive(Subcommand)]
enum AuthVerb {
    /// Store a key, read from stdin or asked for at a terminal
    Add {
        provider: String,
        /// Make it the provider's only stored key
        #[arg(long)]
        replace: bool,
    },
}

pub fn main() -> ! {
    let Cli { command, print_request, dry_run, sources } = Cli::parse();
    sources.export();
    match (command, print_request) {
        (Some(Command::Usage(options)), _) => print(|out| usage::report(&options, out)),
        (
            Some(Command::Models {
                verb: Some(ModelsVerb::Auth(AuthVerb::Add { provider, replace })),
                ..
            }),
            _,
        ) => print(|out| lists::add_key(&provider, replace, out)),
        (Some(Command::Models { all, json, .. }), _) => print(|out| lists::models(all, json, out)),
        (Some(Command::Providers { json, .. }), _) => print(|out| lists::providers(json, out)),
        (None, Some(number)) => print(|out| inspect::past_request(number, out)),
        (None, None) if dry_run => print(inspect::next_request),
        (None, None) => crate::stage::main(true),
    }
}

fn print(write: impl FnOnce(&mut Output) -> Result<()>) -> ! {
    program::main(|| {
        let mut out = Output::default();
        write(&mut out)?;
        out.flush().map(|()| 0)
    })
}
