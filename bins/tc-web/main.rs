//! `tc-web`: fetches pages and searches the web, for scripts and as the web tools.

mod bounds;
mod browser;
mod exchange;
mod fetch;
mod guard;
mod page;
mod search;
mod tool;

use std::io::{self, IsTerminal};

use clap::{Parser, Subcommand};
use serde_json::json;
use tc_config::{Settings, options::Sources, program};
use tc_events::{Output, Result, stage, text};

/// Fetch pages and search the web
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
    /// Print a page: HTML as Markdown, and other text as it is
    Fetch {
        /// An http or https URL at a public address
        url: String,
    },
    /// Print a {title, url, snippet} line for each hit
    Search {
        /// The most hits
        #[arg(short = 'k', long, value_name = "N", default_value_t = search::DEFAULT_COUNT,
              value_parser = clap::value_parser!(u8).range(1..=20))]
        count: u8,
        /// The words to look for
        #[arg(required = true)]
        query: Vec<String>,
    },
    /// Replace each allowed web_fetch, web_search or browser call on stdin with its result
    Tool,
}

fn main() -> ! {
    let cli = Cli::parse();
    cli.sources.export();
    match cli.command {
        Command::Tool => program::stage_main(|| Ok(stage::run(&mut tool::Tools::default()))),
        Command::Fetch { url } => program::main(|| {
            let Settings { web, security, .. } = Settings::here()?;
            print(&fetch::fetch(fetch::parse_url(&url)?, &web, security.deny)?.text)
        }),
        Command::Search { count, query } => program::main(|| {
            let hits = search::search(&query.join(" "), count, &Settings::here()?)?;
            print(&hits.iter().map(|hit| format!("{}\n", json!(hit))).collect::<String>())
        }),
    }
}

fn print(page: &str) -> Result<u8> {
    let mut out = Output::default();
    let shown = if io::stdout().is_terminal() { text::printable(page) } else { page.into() };
    out.bytes(shown.as_bytes());
    out.flush().map(|()| 0)
}
