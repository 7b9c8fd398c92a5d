//! `tc-channel deliver NAME`: turns `outbound` events into the platform's calls.

use std::{
    io,
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use tc_chats::Store;
use tc_events::{Act, Address, Empty, Event, Kind, Outbound, Reader, Result, exit};
use tc_extend::hooks::Moment;

use crate::{
    link::{self, Link},
    outbox::{Outbox, SENDING, Step, draft_key},
    platform::{Outcome, Place},
};

/// The role of the process that empties the outbox.
pub const ROLE: &str = "deliverer";

/// How often to look for what other programs have put in the outbox.
const LOOK: Duration = Duration::from_secs(1);
/// A hint that could not be shown in this time is no longer true.
const FRESH: Duration = Duration::from_secs(4);
/// How long replies are waited for once the input has ended.
const LAST_WAIT: Duration = Duration::from_secs(30);

/// Typing or a draft, which is shown if there is time and is never stored.
struct Hint(Instant, Outbound);

pub fn run(outbox: &Outbox) -> Result<u8> {
    let _role = outbox.store.take_role(ROLE)?;
    // A message on its way is seen through, or the next start would send it again.
    let store = Store::open(&outbox.link.channel)?;
    crate::before_ending(move || store.lock(SENDING))?;
    let (sender, news) = mpsc::channel();
    let link = outbox.link.clone();
    let reader = thread::spawn(move || read(&link, &sender));
    let (mut hints, mut quiet_until, mut syncs) = (Vec::<Hint>::new(), Instant::now(), 0);
    loop {
        let mut rest = step(outbox)?.map_or(LOOK, |rest| rest.min(LOOK));
        while syncs > 0 && !rest.is_zero() {
            link::print(&Event::Sync(Empty {}))?;
            syncs -= 1;
        }
        hints.retain(|Hint(at, _)| at.elapsed() < FRESH && *at >= quiet_until);
        if !hints.is_empty() {
            rest = Duration::ZERO;
            if let Err(fault) = show(outbox, &hints.remove(0).1)
                && fault.failure.code() == exit::LATER
            {
                quiet_until = Instant::now() + fault.wait.unwrap_or(FRESH);
            }
        }
        let first = match news.recv_timeout(rest) {
            Err(RecvTimeoutError::Disconnected) => break,
            first => first.ok(),
        };
        for event in first.into_iter().chain(news.try_iter()) {
            let Event::Outbound(outbound) = event else {
                syncs += 1;
                continue;
            };
            hints.retain(|Hint(_, old)| old.to != outbound.to);
            if matches!(outbound.act, Act::Typing | Act::Draft) {
                hints.push(Hint(Instant::now(), outbound));
            }
        }
    }
    let deadline = Instant::now() + LAST_WAIT;
    while let Some(rest) = step(outbox)? {
        if Instant::now() + rest > deadline {
            outbox.link.warn("some replies stay in the outbox");
            return Ok(exit::LATER);
        }
        thread::sleep(rest);
    }
    reader.join().unwrap_or(Ok(())).map(|()| 0)
}

/// Gives the time until the next step, unless the outbox is empty.
fn step(outbox: &Outbox) -> Result<Option<Duration>> {
    Ok(match outbox.step(None)? {
        Step::Empty => None,
        Step::Rest(rest) => Some(rest),
        Step::Sent => Some(Duration::ZERO),
        Step::Failed(failure) => {
            outbox.link.warn(format_args!("a message was not delivered: {failure}"));
            Some(Duration::ZERO)
        }
    })
}

/// Stores what must not be lost, and passes on each `outbound` and `sync`.
fn read(link: &Link, news: &Sender<Event>) -> Result<()> {
    let mut lines = Reader::new(io::stdin().lock());
    while let Some(line) = lines.read()? {
        if matches!(line.kind()?, Kind::Outbound | Kind::Sync) {
            let event = line.parse()?.event;
            if let Event::Outbound(outbound) = &event
                && !matches!(outbound.act, Act::Typing | Act::Draft)
            {
                link.store().post(outbound)?;
            }
            let _ = news.send(event);
        }
    }
    Ok(())
}

fn show(outbox: &Outbox, hint: &Outbound) -> Outcome<()> {
    let Some(to) = &hint.to else { return Ok(()) };
    // It must not overtake a reply, outlive its own, or use up a rate that one is waiting for.
    let sql = "SELECT 1 FROM outbox WHERE id = ? OR peer = ? AND body IS NOT NULL";
    if outbox.store.value::<bool>(sql, (&hint.id, &to.peer))?.is_some() {
        return Ok(());
    }
    match &hint.id {
        Some(id) if hint.act == Act::Draft && may_draft(outbox) => {
            draft(outbox, to, id, &hint.text)
        }
        _ if hint.act == Act::Typing => outbox.platform.typing(to),
        _ => Ok(()),
    }
}

/// A hook that may stop or change a reply must see it before the chat does.
fn may_draft(outbox: &Outbox) -> bool {
    let settings = outbox.settings();
    outbox.platform.can_edit()
        && tc_chats::rules(&settings, &outbox.link.channel).is_ok_and(|rules| rules.streaming)
        && !settings
            .hooks
            .iter()
            .any(|it| matches!(it.event, Moment::MessageOutbound | Moment::Every))
}

fn draft(outbox: &Outbox, to: &Address, reply: &str, text: &str) -> Outcome<()> {
    let _alone = outbox.store.lock(SENDING)?;
    let pieces = outbox.split(text, &Act::Draft);
    let Some(piece) = pieces.first() else { return Ok(()) };
    if let Some(message) = outbox.store.note(&draft_key(reply))? {
        return outbox.platform.edit(to, &message, piece);
    }
    // Under a name of its own, or a platform could take the reply itself for a repeat of it.
    let message = outbox.platform.send(to, piece, Place { reply: &draft_key(reply), index: 0 })?;
    Ok(outbox.store.set_note(&draft_key(reply), &message)?)
}
