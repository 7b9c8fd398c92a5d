//! Turns a message into the events that open a turn.

#![cfg_attr(all(target_env = "gnu", not(test)), no_main)]

mod agents;
mod attach;
mod commands;
mod directives;
mod documents;
mod message;
mod offer;
mod opening;
mod prompt;
mod rebuild;
mod recall;
mod request;
mod resume;
mod sessions;
mod skills;

use std::{
    env,
    io::{IsTerminal, stderr},
    time::Instant,
};

use clap::Parser;
use tc_config::{
    Options, input,
    options::{self, PARSED, Sources},
    program,
};
use tc_events::{Class, Event, Inbound, Line, OrFail, Origin, Output, Result, Stage, Via, stage};

use request::Request;

/// Turn a message into the events that open a turn
#[derive(Parser)]
#[command(name = "tc-dispatch", version, args_override_self = true)]
#[command(after_help = "Also: tc-dispatch skills [list|show|create], tc-dispatch commands")]
struct Cli {
    /// Read `inbound` events from stdin, and ignore PROMPT; the default when there is none
    #[arg(long)]
    events: bool,
    /// Show what the system prompt would be made of, and the size of each part
    #[arg(long, conflicts_with_all = ["events", "rebuild"])]
    explain: bool,
    /// With --explain: as for the REPL
    #[arg(long, requires = "explain")]
    repl: bool,
    /// Read a transcript, and give each turn's `turn`, `system` and `tools` as they would be today
    #[arg(long, conflicts_with = "events")]
    rebuild: bool,
    #[command(flatten)]
    options: Options,
    /// The message
    prompt: Vec<String>,
}

/// Kept apart from [`Cli`], so that a run does not pay for building their parsers.
#[derive(Parser)]
#[command(name = "tc-dispatch", about = None)]
enum Subcommand {
    /// List, show and create skills
    #[command(bin_name = "tinyclaw skills")]
    Skills(skills::cli::Args),
    /// List the slash commands and the skills, as JSON lines
    Commands(Workspace),
    /// Run `invoke_skill` calls for tc-tool
    Tool,
}

/// The options of a subcommand that looks at a workspace.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Workspace {
    #[command(flatten)]
    place: options::Place,
    #[command(flatten)]
    sources: Sources,
}

impl Workspace {
    fn settings(self) -> Result<tc_config::Settings> {
        self.sources.export();
        tc_config::Settings::load(&self.place.workspace()?)
    }
}

tc_config::quick_start!();

fn main() -> ! {
    let mut args = env::args_os().skip(1);
    let first = args.next().unwrap_or_default();
    if first == PARSED {
        let json = args.next().unwrap_or_default();
        program::stage_main(|| {
            let base =
                serde_json::from_slice(json.as_encoded_bytes()).or_fail(Class::Usage, PARSED)?;
            Ok(stage::run(&mut Dispatch { base }))
        })
    }
    if matches!(first.to_str(), Some("skills" | "commands" | "tool")) {
        match Subcommand::parse() {
            Subcommand::Skills(args) => program::main(|| print(&skills::cli::run(args)?)),
            Subcommand::Commands(workspace) => {
                program::main(|| print(&commands::as_json(&workspace.settings()?)?))
            }
            Subcommand::Tool => program::stage_main(|| {
                Ok(tc_extend::calls::serve(&[skills::TOOL], skills::tool::answer))
            }),
        }
    }
    let cli = Cli::parse();
    cli.options.sources.export();
    match cli.explain {
        true => program::main(|| explain(&cli)),
        false => program::stage_main(|| run(cli)),
    }
}

fn run(cli: Cli) -> Result<u8> {
    if cli.rebuild {
        return Ok(stage::run(&mut rebuild::Rebuild::default()));
    }
    if cli.events || cli.prompt.is_empty() && !cli.options.resume {
        return Ok(stage::run(&mut Dispatch { base: cli.options }));
    }
    let deadline = cli.options.timeout.map(|limit| Instant::now() + limit);
    let reads_stdin = !cli.options.no_stdin && !cli.options.resume;
    let input = if reads_stdin { input::piped(deadline)? } else { None };
    let inbound = Inbound { input, ..typed(&cli) };
    let mut out = Output::default();
    Dispatch { base: cli.options }.take(inbound, &mut out)?;
    out.flush().map(|()| 0)
}

fn explain(cli: &Cli) -> Result<u8> {
    let mut request = Request::new(&cli.options, typed(cli))?;
    request.is_dry = true;
    print(&opening::explain(&request)?)
}

/// The message on the command line.
fn typed(cli: &Cli) -> Inbound {
    let via = match (cli.repl, stderr().is_terminal()) {
        (true, _) => Via::Repl,
        (_, true) => Via::Terminal,
        _ => Via::Script,
    };
    let origin = Origin { via, ..Origin::default() };
    Inbound { text: cli.prompt.join(" "), origin, ..Inbound::default() }
}

fn print(text: &str) -> Result<u8> {
    let mut out = Output::default();
    out.bytes(tc_events::text::printable(text).as_bytes());
    out.flush().map(|()| 0)
}

struct Dispatch {
    base: Options,
}

impl Dispatch {
    /// Gives all of a turn's opening or none of it, so that a failure stores nothing.
    fn take(&self, inbound: Inbound, out: &mut Output) -> Result<()> {
        let request = Request::new(&self.base, inbound)?;
        let events = match request.resumes() {
            true => resume::events(request)?,
            false => opening::events(request)?,
        };
        events.iter().for_each(|event| out.emit(event));
        Ok(())
    }
}

impl Stage for Dispatch {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        match line.event {
            Event::Inbound(inbound) => self.take(*inbound, out)?,
            _ => out.copy(line.raw),
        }
        Ok(())
    }
}
