//! The filter between a chat platform and the agent: it dedupes, pairs and collects.

mod admit;
mod collect;
mod files;
mod follow;
mod inbox;
mod lane;
mod pair;
mod parked;
mod recover;
mod settle;

use std::num::NonZeroUsize;

use clap::Parser;
use tc_config::{Settings, options::Sources, program};

use inbox::{Inbox, Mode};

/// Dedupe, pair and collect a channel's messages, and give an `inbound` event for each turn
#[derive(Parser)]
#[command(name = "tc-inbox", version, subcommand_negates_reqs = true)]
#[command(override_usage = "tc-inbox [OPTIONS] NAME\n       tc-inbox pair [COMMAND]")]
struct Cli {
    /// The channel
    #[arg(required = true)]
    name: Option<String>,
    /// Read the events of the turns, and give an `outbound` event for each reply
    #[arg(long)]
    replies: bool,
    /// Do both, for N turns at once, whose events name their session in `of`: what the gateway passes
    #[arg(long, value_name = "N", conflicts_with = "replies")]
    jobs: Option<NonZeroUsize>,
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    sources: Sources,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Approve, list or revoke the senders who may chat
    #[command(bin_name = "tinyclaw pair")]
    Pair(pair::Args),
}

fn main() -> ! {
    let cli = Cli::parse();
    cli.sources.export();
    program::main(|| {
        if let Some(Command::Pair(args)) = cli.command {
            return pair::run(args);
        }
        let alone = if cli.replies { Mode::Replies } else { Mode::Turns };
        let mode = cli.jobs.map_or(alone, |jobs| Mode::Both(jobs.get()));
        Inbox::run(cli.name.unwrap_or_default(), Settings::here()?, mode)
    })
}
