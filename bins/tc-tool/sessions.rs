//! Reads transcripts, which only `tc-session` writes.

use std::{fs::File, io};

use tc_config::paths;
use tc_events::{Class, Event, OrFail, Result, Stamp, transcript::Backward};

pub fn open(session: &str) -> Option<File> {
    File::open(paths::session_file(session).ok()?).ok()
}

/// The events of a session's last turn, with those of the turns that it resumed.
pub fn last_turn(session: &str) -> Result<Vec<(Event, Stamp)>> {
    let Some(file) = open(session) else { return Ok(Vec::new()) };
    let read = || -> io::Result<_> {
        let (mut lines, mut events) = (Backward::new(&file)?, Vec::new());
        while let Some((_, raw)) = lines.previous()? {
            match raw.parse() {
                Ok(line) if matches!(&line.event, Event::Turn(turn) if !turn.resumed) => break,
                line => events.extend(line.map(|line| (line.event, line.stamp))),
            }
        }
        events.reverse();
        Ok(events)
    };
    read().or_fail(Class::Storage, format_args!("cannot read session {session}"))
}
