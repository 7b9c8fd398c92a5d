//! `tc-render`: shows events to a person.

use std::{io, process::ExitCode};

use clap::Parser;
use tc_config::program;
use tc_events::{Event, Level, Output, Reader, text};

/// Show events to a person
#[derive(Parser)]
#[command(name = "tc-render", version)]
struct Args {
    /// Draw only tool lines, status and the closing line
    #[arg(long, conflicts_with = "replay")]
    progress: bool,
    /// Also draw the user's messages, and errors on stdout
    #[arg(long)]
    replay: bool,
}

fn main() -> ExitCode {
    program::main(|| {
        let args = Args::parse();
        let (mut input, mut out) = (Reader::new(io::stdin().lock()), Output::default());
        while let Some(raw) = input.read()? {
            let line = raw.parse()?;
            let mut show = |words: &str| out.copy(text::printable(words).as_bytes());
            match line.event {
                _ if line.stamp.recap => {}
                Event::User(user) if args.replay => show(&format!("> {}", user.text)),
                Event::Text(block) if !args.progress => show(&block.text),
                Event::Outbound(reply) if !args.progress => show(&reply.text),
                Event::ToolCall(call) => show(&format!("{} {}", call.name, call.args)),
                Event::ToolResult(result) => show(result.output.lines().next().unwrap_or("")),
                Event::Error(failure) if args.replay => show(&format!("error: {failure}")),
                Event::Error(failure) => text::complain(failure),
                Event::Log(log) if log.level >= Level::Warn => text::complain(log.message),
                _ => {}
            }
            out.flush()?;
        }
        Ok(0)
    })
}
