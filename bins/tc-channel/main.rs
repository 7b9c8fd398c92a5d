//! Turns a chat platform into `inbound` events, and `outbound` events into its API calls.

mod deliver;
mod link;
mod listen;
mod markdown;
mod outbox;
mod platform;
mod send;
mod tool;

use std::thread;

use clap::Parser;
use signal_hook::{iterator::Signals, low_level::emulate_default_handler};
use tc_config::{Settings, options::Sources, program};
use tc_events::{Class, OrFail, Output, Result};
use tc_extend::calls;

use link::Link;
use outbox::Outbox;

/// Turn a chat platform into `inbound` events, and `outbound` events into its API calls
#[derive(Parser)]
#[command(name = "tc-channel", version, subcommand_negates_reqs = true)]
#[command(override_usage = "tc-channel [OPTIONS] NAME\n       tc-channel COMMAND [ARGS]")]
struct Cli {
    /// The channel to listen to: telegram, discord, slack, whatsapp, qq, cli or a custom one
    #[arg(required = true)]
    name: Option<String>,
    /// Answer the webhook requests on stdin, and end with it: what the gateway passes
    #[arg(long)]
    webhooks: bool,
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    sources: Sources,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Deliver stdin to a chat
    #[command(bin_name = "tinyclaw send")]
    Send(send::Args),
    /// Deliver the `outbound` events on stdin, and all that waits in the outbox
    Deliver {
        /// The channel
        name: String,
    },
    /// Print a file that came with a message
    Fetch {
        /// The channel
        name: String,
        /// The file's `source`
        source: String,
    },
    /// Run calls to the message tools, for tc-tool
    Tool,
}

fn main() -> ! {
    let cli = Cli::parse();
    cli.sources.export();
    match cli.command {
        Some(Command::Tool) => program::stage_main(|| Ok(calls::serve(&tool::NAMES, tool::answer))),
        Some(Command::Send(args)) => program::main(|| send::run(args)),
        Some(Command::Deliver { name }) => on(&name, deliver::run),
        Some(Command::Fetch { name, source }) => on(&name, |it| {
            let mut out = Output::default();
            out.bytes(&it.platform.fetch(&source).map_err(|fault| fault.failure)?);
            out.flush().map(|()| 0)
        }),
        None => on(&cli.name.unwrap_or_default(), |it| {
            listen::run(&it.link, &it.platform, cli.webhooks)
        }),
    }
}

/// Does some work on a channel, whose failure shows no token.
fn on(channel: &str, work: impl FnOnce(&Outbox) -> Result<u8>) -> ! {
    program::main(|| {
        let outbox = outbox(channel, Settings::here()?)?;
        work(&outbox).map_err(|failure| outbox.link.public(failure))
    })
}

/// Lets a signal end the program only after `farewell`, whose result is held until then.
fn before_ending<T>(farewell: impl FnOnce() -> T + Send + 'static) -> Result<()> {
    let signals = Signals::new(program::ending_signals());
    let mut signals = signals.or_fail(Class::Unknown, "cannot catch signals")?;
    thread::spawn(move || {
        let signal = signals.forever().next();
        let _held = farewell();
        signal.map(emulate_default_handler)
    });
    Ok(())
}

fn outbox(channel: &str, settings: Settings) -> Result<Outbox> {
    let link = Link::open(channel, settings)?;
    Outbox::new(link.clone(), platform::open(&link)?)
}
