//! `tc-replay`: shows, tests and tidies past runs. It asks no model and runs no tool.

mod check;
mod entry;
mod html;
mod markdown;
mod sessions;
mod show;
mod timeline;
mod transcript;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use tc_config::{options::Sources, program};
use tc_events::{Class, Failure, Output, Result};

use transcript::Transcript;

/// Show a transcript, test it against today's rules, or print one of its requests
#[derive(Parser)]
#[command(name = "tc-replay", version, disable_help_subcommand = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    replay: Replay,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Subcommand)]
enum Command {
    /// List, show, search, fork, export and remove sessions
    Sessions(sessions::Cli),
}

#[derive(Args)]
struct Replay {
    /// A transcript, a session, a batch row's session, or - for stdin; --check takes several, and folders
    #[arg(value_name = "FILE|NAME", required = true)]
    transcripts: Vec<String>,
    /// Exit 1 with a diff if today's stages and settings would take another step
    #[arg(long, group = "mode")]
    check: bool,
    /// With --check: take this folder for the recorded workspace, as in another checkout
    #[arg(short = 'C', long, value_name = "DIR", requires = "check")]
    project_dir: Option<PathBuf>,
    /// Print the Nth request, byte for byte as it was sent
    #[arg(long, group = "mode", value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    request: Option<u64>,
    /// Print one self-contained page, with a timeline of time, tokens and money
    #[arg(long, group = "mode")]
    html: bool,
    #[command(flatten)]
    view: show::View,
}

fn main() -> ! {
    program::main(|| {
        let cli = Cli::parse();
        cli.sources.export();
        let mut out = Output::default();
        let result = match cli.command {
            None => replay(&cli.replay, &mut out),
            Some(Command::Sessions(args)) => sessions::run(args, &mut out),
        };
        out.flush().and(result)
    })
}

fn replay(args: &Replay, out: &mut Output) -> Result<u8> {
    let is_shown = !args.check && !args.html && args.request.is_none();
    if !is_shown && (args.view.json || args.view.pace.is_some()) {
        return Err(Failure::new(
            Class::Usage,
            "--json and --pace go with none of --check, --request and --html",
        ));
    }
    if args.check {
        return check::run(&args.transcripts, args.view.until, args.project_dir.as_deref(), out);
    }
    let [name] = &args.transcripts[..] else {
        return Err(Failure::new(Class::Usage, "name one transcript; only --check takes several"));
    };
    let transcript = Transcript::find(name)?.until(args.view.until);
    match args.request {
        Some(number) => show::request(&transcript, number),
        None if args.html => html::write(&transcript, out).map(|()| 0),
        None => show::conversation(&transcript, &args.view, out),
    }
}
