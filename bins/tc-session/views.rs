//! What the other stages are given of a transcript. Asked again, a view gives only what is new.

use std::ops::Range;

use tc_events::{Event, Kind, Line, Output, RawLine, Result, Stamp};

use crate::session::Session;

/// Every event.
pub fn all(session: &mut Session, out: &mut Output) -> Result<()> {
    copy_lines(session, 0..session.end, |_| true, out)
}

/// The conversation, less what a compaction covers.
pub fn context(session: &mut Session, out: &mut Output) -> Result<()> {
    let start = match session.context_sent.replace(session.end) {
        Some(sent) => sent,
        None => {
            out.emit_stamped(&session.header(), Stamp { seq: Some(1), ..Stamp::default() });
            start_of_context(session)?
        }
    };
    let wanted = |kind: Kind| kind.is_stored() && kind != Kind::Session;
    copy_lines(session, start..session.end, wanted, out)
}

/// The open calls, after what policy needs to judge them. All of it is marked `recap`.
pub fn pending(session: &mut Session, out: &mut Output) -> Result<()> {
    let mut recap =
        |event: &Event, stamp: Stamp| out.emit_stamped(event, Stamp { recap: true, ..stamp });
    let (start, mut tools) = match session.recap_sent.replace(session.end) {
        Some(sent) => (sent, None),
        None => {
            recap(&session.header(), Stamp::default());
            (start_of_context(session)?, Some(Event::Tools(session.standing()?.tools.clone())))
        }
    };
    let turn_start = session.turn_start;
    let wanted = |kind| matches!(kind, Kind::Turn | Kind::User | Kind::Approval | Kind::ToolResult);
    each_line(session, start..session.end, wanted, |at, raw| {
        let Line { mut event, stamp, .. } = raw.parse()?;
        let in_turn = at >= turn_start;
        // Policy needs to know that there was piped text or a result, but reads only the web's.
        match &mut event {
            Event::User(user) => {
                user.input = user
                    .input
                    .take()
                    .map(|input| if input.is_empty() { input } else { "…".into() });
            }
            Event::ToolResult(result) if result.untrusted => {}
            _ if !in_turn => return Ok(()),
            Event::ToolResult(result) => result.output.clear(),
            _ => {}
        }
        recap(&event, stamp);
        if let Some(tools) = tools.take_if(|_| in_turn) {
            recap(&tools, Stamp::default());
        }
        Ok(())
    })?;
    for open in &session.progress.open {
        recap(&Event::ToolCall(open.call.clone()), open.stamp);
    }
    Ok(())
}

fn start_of_context(session: &mut Session) -> Result<u64> {
    Ok(session.standing()?.context_start.min(session.turn_start))
}

fn copy_lines(
    session: &mut Session,
    range: Range<u64>,
    wanted: impl Fn(Kind) -> bool,
    out: &mut Output,
) -> Result<()> {
    let own_start = session.own_start;
    each_line(session, range, wanted, |at, raw| {
        if at < own_start {
            raw.parse()?;
        }
        out.copy(raw.bytes);
        Ok(())
    })
}

/// Gives each wanted line with its place in the file. One that `take` fails on is damaged, and is set aside.
fn each_line(
    session: &mut Session,
    range: Range<u64>,
    wanted: impl Fn(Kind) -> bool,
    mut take: impl FnMut(u64, RawLine<'_>) -> Result<()>,
) -> Result<()> {
    let mut damaged = Vec::new();
    let mut lines = session.file.lines(range.clone());
    while lines.has_line() || lines.fill()? {
        // Passes blank lines, so that the position is the line's own.
        lines.has_line();
        let start = range.start + lines.position();
        let Some(raw) = lines.buffered() else { continue };
        if raw.kind().and_then(|kind| if wanted(kind) { take(start, raw) } else { Ok(()) }).is_err()
        {
            let seen = raw.bytes.to_vec();
            damaged.push((start..range.start + lines.position(), seen));
        }
    }
    for (line, seen) in damaged {
        // Another process may be about to write, or may have repaired it and written in its place.
        session.file.set_write_lock(true)?;
        if session.file.lines(line.start..u64::MAX).read()?.is_some_and(|raw| raw.bytes == seen) {
            let note = session.file.set_aside(line)?;
            session.warn(note);
        }
        session.file.set_write_lock(false)?;
    }
    Ok(())
}
