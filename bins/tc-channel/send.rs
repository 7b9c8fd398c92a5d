//! `tinyclaw send`: delivers stdin to a chat, with no model and no daemon.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use tc_chats::to_json;
use tc_config::{Settings, blobs, input, options};
use tc_events::{Act, Address, Class, Failure, OrFail, Outbound, Result, exit, text};

use crate::{
    deliver, link,
    outbox::{Outbox, Step},
};

/// More than this is a mistake, and would take a chat hours to receive.
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_FILE_BYTES: u64 = 50 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The chat, such as telegram:12345
    #[arg(value_name = "CHANNEL:PEER")]
    to: String,
    /// The thread or topic within it
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
    /// Send the text as it is, and do not read it as Markdown
    #[arg(long)]
    plain: bool,
    /// Send this image, voice note or document after the text
    #[arg(short, long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Do not read stdin
    #[arg(short, long)]
    no_stdin: bool,
    /// How long to wait out a rate limit or an outage
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = options::seconds)]
    timeout: Duration,
    /// Print the messages that the text would make, as JSON lines, and send nothing
    #[arg(long)]
    dry_run: bool,
}

/// What became of a message that did not fail.
#[derive(PartialEq)]
pub enum Fate {
    Delivered,
    /// It is in the outbox, and a running `tc-channel deliver` will go on trying.
    Waiting,
}

pub fn run(args: Args) -> Result<u8> {
    let parts = args.to.split_once(':').filter(|(_, peer)| !peer.trim().is_empty());
    let (channel, peer) = parts
        .ok_or("expected CHANNEL:PEER, such as telegram:12345")
        .or_fail(Class::Usage, &args.to)?;
    let outbox = crate::outbox(channel, Settings::here()?)?;
    let to = Some(Address { peer: peer.trim().into(), thread: args.thread, ..Address::default() });
    let text = if args.no_stdin { None } else { input::piped(None)? }.unwrap_or_default();
    if text.len() > MAX_TEXT_BYTES {
        let message = "the text is over the limit of 1 MiB; send it as a file, with --attach";
        return Err(Failure::new(Class::Input, message));
    }
    let act = if args.plain { Act::Quote } else { Act::Say };
    if args.dry_run {
        return outbox.split(&text, &act).iter().try_for_each(link::print).map(|()| 0);
    }
    let mut parts = Vec::from_iter((!text.trim().is_empty()).then_some((text, act)));
    for path in &args.attach {
        parts.push(upload(path)?);
    }
    for (text, act) in parts {
        let outbound = Outbound { text, to: to.clone(), act, ..Outbound::default() };
        if deliver(&outbox, &outbound, args.timeout)? == Fate::Waiting {
            text::complain(format_args!(
                "{channel} takes no message just now; it waits in the outbox"
            ));
        }
    }
    Ok(0)
}

/// The text and the act that send a file.
pub fn upload(path: &Path) -> Result<(String, Act)> {
    let what = format_args!("cannot send {}", path.display());
    let size = fs::metadata(path).or_fail(Class::Input, what)?.len();
    let fits = (1..=MAX_FILE_BYTES).contains(&size).then_some(());
    fits.ok_or("it must have between 1 byte and 50 MiB").or_fail(Class::Input, what)?;
    let blob = blobs::put(&fs::read(path).or_fail(Class::Input, what)?)?;
    Ok((path.file_name().unwrap_or_default().to_string_lossy().into(), Act::Upload(blob)))
}

/// Puts something in the outbox, and works on its chat's queue until it has gone.
pub fn deliver(outbox: &Outbox, outbound: &Outbound, patience: Duration) -> Result<Fate> {
    let (store, deadline) = (&outbox.store, Instant::now() + patience);
    // A script that tries again after exit 75 must not have its message doubled.
    let sql = "SELECT id FROM outbox WHERE body IS NOT NULL AND body = ? AND (failures > 0 OR seq >
               (SELECT min(seq) FROM outbox AS o WHERE o.body IS NOT NULL AND o.peer = outbox.peer AND failures > 0))";
    let id: String =
        store.value(sql, [to_json(outbound)])?.map_or_else(|| store.post(outbound), Ok)?;
    let peer = outbound.to.as_ref().map(|to| to.peer.as_str());
    // Whoever runs this may have mended the cause, unless that was the platform's own pause.
    let sql = "UPDATE outbox SET due = 0 WHERE body IS NOT NULL AND peer = ? AND failure ->> 'class' != 'rate_limit'";
    store.run(sql, [peer])?;
    loop {
        let step = outbox.step(peer)?;
        let sql = "SELECT body IS NULL, failure FROM outbox WHERE id = ?";
        let (is_over, failure): (bool, Option<String>) =
            store.rows(sql, [&id])?.pop().unwrap_or((true, None));
        let failure: Option<Failure> = failure.map(|json| store.parse(&json)).transpose()?;
        match step {
            _ if is_over => {
                return failure.map_or(Ok(Fate::Delivered), |it| Err(outbox.link.public(it)));
            }
            Step::Failed(failure)
                if !matches!(failure.code(), exit::LATER) && is_stuck(outbox, peer)? =>
            {
                outbox.close(&id, Some(&failure))?;
                return Err(outbox.link.public(failure));
            }
            Step::Rest(rest) if Instant::now() + rest < deadline => thread::sleep(rest),
            Step::Rest(_) if store.is_taken(deliver::ROLE)? => return Ok(Fate::Waiting),
            Step::Rest(_) => {
                let cause = failure.map_or("earlier messages are held up".into(), |it| it.message);
                let message = format!(
                    "{cause}; the message stays in the outbox, and goes with the next one to this chat or when `tinyclaw serve` runs"
                );
                return Err(outbox.link.public(Failure::new(Class::Timeout, message)));
            }
            _ => {}
        }
    }
}

/// Whether the entry that has just failed is still at the head of the chat's queue.
fn is_stuck(outbox: &Outbox, peer: Option<&str>) -> Result<bool> {
    let sql = "SELECT 1 FROM outbox WHERE body IS NOT NULL AND peer = ? AND failures > 0";
    Ok(outbox.store.value::<bool>(sql, [peer])?.is_some())
}
