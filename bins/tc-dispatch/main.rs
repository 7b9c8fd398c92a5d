//! Turns a message into the events that open a turn.

mod attach;
mod opening;
mod request;
mod resume;
mod sessions;

use std::{
    io::{IsTerminal, stderr},
    process::ExitCode,
    time::Instant,
};

use clap::Parser;
use tc_config::{Options, input, program};
use tc_events::{Event, Inbound, Line, Origin, Output, Result, Stage, Via, stage};

use request::Request;

/// Turn a message into the events that open a turn
#[derive(Parser)]
#[command(name = "tc-dispatch", version, args_override_self = true)]
struct Cli {
    /// Read `inbound` events from stdin, and ignore PROMPT; the default when there is none
    #[arg(long)]
    events: bool,
    #[command(flatten)]
    options: Options,
    /// The message
    prompt: Vec<String>,
}

fn main() -> ExitCode {
    program::stage_main(|| {
        let cli = Cli::parse();
        cli.options.sources.export();
        if cli.events || cli.prompt.is_empty() && !cli.options.resume {
            return Ok(stage::run(&mut Dispatch { base: cli.options }));
        }
        let mut out = Output::default();
        let inbound = typed(&cli)?;
        Dispatch { base: cli.options }.take(inbound, &mut out)?;
        out.flush().map(|()| 0)
    })
}

/// The message that the command line and stdin make.
fn typed(cli: &Cli) -> Result<Inbound> {
    let deadline = cli.options.timeout.map(|limit| Instant::now() + limit);
    let reads = !cli.options.no_stdin && !cli.options.resume;
    let via = if stderr().is_terminal() { Via::Terminal } else { Via::Script };
    Ok(Inbound {
        text: cli.prompt.join(" "),
        input: if reads { input::piped(deadline)? } else { None },
        origin: Origin { via, ..Origin::default() },
        ..Inbound::default()
    })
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
