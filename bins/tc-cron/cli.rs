//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use jiff::Timestamp;
use tc_config::options::Sources;

use crate::job::{Draft, RunOptions};

/// Run prompts on a schedule
#[derive(Parser)]
#[command(name = "tc-cron", version)]
pub struct Cli {
    #[command(subcommand)]
    pub verb: Option<Verb>,
    /// Print a JSON object for each job or run
    #[arg(long, global = true)]
    pub json: bool,
    /// Take this for the present, as in 2031-04-09T17:30:00Z; it is for tests
    #[arg(long, global = true, hide = true)]
    pub now: Option<Timestamp>,
    #[command(flatten)]
    pub sources: Sources,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Add a job, or replace one
    Add(Box<Add>),
    /// List the jobs, with their next times
    List,
    /// Remove a job
    #[command(alias = "rm")]
    Remove { id: String },
    /// Stop a job from coming due
    Disable { id: String },
    /// Let it come due again, from now on
    Enable { id: String },
    /// Run a job now, whatever its schedule
    Run { id: String },
    /// Show the last runs, of one job or of all
    Log {
        id: Option<String>,
        /// How many
        #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
        lines: usize,
    },
    /// Run the jobs that are due, and wait for them
    Tick,
    /// Print the time at which `tick` next has work
    Next,
    /// Answer the agent's calls, for tc-tool
    Tool,
}

#[derive(Args)]
pub struct Add {
    #[command(flatten)]
    pub draft: Draft,
    /// Deliver its answers and its trouble to this chat
    #[arg(long, value_name = "CHANNEL:PEER")]
    pub to: Option<String>,
    /// Keep all its runs in this session; the default is a new one for each
    #[arg(short, long, value_name = "NAME")]
    pub session: Option<String>,
    /// Answer as this one of the configured agents
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Its workspace; the default is the agent's, or the current directory
    #[arg(short = 'C', long, value_name = "DIR")]
    pub project_dir: Option<PathBuf>,
    /// Add it, but do not let it come due
    #[arg(long)]
    pub disabled: bool,
    #[command(flatten)]
    pub options: RunOptions,
}
