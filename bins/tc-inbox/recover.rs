//! Reads from the transcript what became of a job that nobody saw to its end.

use std::io::{Seek, SeekFrom};

use tc_events::{Class, Done, Event, OrFail, Reader, Result, Via, transcript};

use crate::{
    follow::Follow,
    lane::{Job, open_transcript},
    settle::was_lost,
};

pub enum Found {
    /// It never began.
    Nothing,
    /// Some process holds the session.
    Running,
    Unfinished,
    Finished(Box<Follow>, Done),
}

pub fn look(job: &Job) -> Result<Found> {
    let Some(mut file) = open_transcript(job.session())? else { return Ok(Found::Nothing) };
    if file.try_lock_shared().is_err() {
        return Ok(Found::Running);
    }
    file.seek(SeekFrom::Start(job.offset)).or_fail(Class::Storage, job.session())?;
    let (mut lines, mut follow) = (Reader::new(&file), Box::<Follow>::default());
    let (mut is_ours, mut has_begun) = (false, false);
    while let Some(raw) = lines.read()? {
        // A line that a crash tore never happened.
        let Ok(line) = raw.parse() else { continue };
        match &line.event {
            Event::Turn(turn) => {
                is_ours = turn.origin.via == Via::Chat || has_begun && turn.resumed
            }
            Event::User(_) | Event::Approval(_) => has_begun |= is_ours,
            _ => {}
        }
        if let Some(done) = is_ours.then(|| follow.see(line.event)).flatten()
            && has_begun
            && !was_lost(&follow, &done)
        {
            return Ok(Found::Finished(follow, done));
        }
    }
    if !has_begun {
        return Ok(Found::Nothing);
    }
    let (progress, _) = transcript::last_turn(&file).or_fail(Class::Storage, job.session())?;
    // Otherwise its answer was stored, and only its `done` was not.
    Ok(if is_ours && progress.is_resumable() {
        Found::Unfinished
    } else {
        Found::Finished(follow, Done::new(0))
    })
}
