//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, builder::NonEmptyStringValueParser};
use tc_config::options::Sources;

/// Store and find memories
#[derive(Parser)]
#[command(name = "tc-memory", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Whose memories; no scope sees another's
    #[arg(long, global = true, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub scope: Option<String>,
    /// Print memories as short lines of text, as at a terminal
    #[arg(long, global = true, conflicts_with = "json")]
    pub brief: bool,
    /// Print memories as JSON, even at a terminal; with `add`, those that were stored
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub sources: Sources,
}

#[derive(Subcommand)]
pub enum Command {
    /// Remember some text, or the JSON records on stdin
    Add(Add),
    /// Print the memories that best fit any text
    Search {
        /// The most hits; the default is memory.maxResults
        #[arg(short = 'k', long, value_name = "N")]
        limit: Option<usize>,
        /// Only memories with this tag
        #[arg(long)]
        tag: Vec<String>,
        /// Words, a question, a path: nothing in it is syntax
        #[arg(required = true)]
        query: Vec<String>,
    },
    /// Print the memories, oldest first
    List {
        /// Only memories with this tag
        #[arg(long)]
        tag: Vec<String>,
    },
    /// Erase memories
    Forget(Forget),
    /// Print the memories of every scope, as `add` reads them
    Export,
    /// Make Markdown files searchable, and keep them current
    Index {
        /// Files or folders; the default is MEMORY.md and memory/, here and in your own folder
        paths: Vec<PathBuf>,
        /// Stop indexing these paths
        #[arg(long, requires = "paths")]
        remove: bool,
        /// Print the paths that are indexed
        #[arg(long, conflicts_with = "paths")]
        list: bool,
    },
    /// Give a vector from memory.embeddingModel to each memory that lacks one
    Embed {
        /// Erase the vectors of every model first
        #[arg(long)]
        again: bool,
    },
    /// Answer memory_store and memory_search calls, for tc-tool
    Tool,
}

#[derive(Args)]
pub struct Add {
    /// Tag each memory with this
    #[arg(long)]
    pub tag: Vec<String>,
    /// Pass over any text that is already stored
    #[arg(long)]
    pub skip_known: bool,
    /// One memory; without it, records are read from stdin
    pub text: Vec<String>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Forget {
    /// Their ids, as `search` and `list` print them
    #[arg(value_name = "ID")]
    pub ids: Vec<i64>,
    /// Every memory with this tag
    #[arg(long)]
    pub tag: Vec<String>,
    /// Every memory of the scope, and what it has indexed
    #[arg(long)]
    pub all: bool,
}
