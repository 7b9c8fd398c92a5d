//! Which session a message belongs to.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::Path,
};

use jiff::Timestamp;
use tc_config::paths;
use tc_events::{
    Class, Directives, Event, FORMAT_VERSION, Failure, Kind, OrFail, RawLine, Reader, Result,
    Session, Turn, Via, transcript::Backward,
};

use crate::request::Request;

/// The session that a request names, if it names one.
pub fn named(request: &Request) -> Result<Option<String>> {
    let name = match request.inbound.session.as_ref().or(request.options.session.as_ref()) {
        Some(name) => name.clone(),
        None if request.options.continue_last => latest(&request.settings.workspace)?,
        None => return Ok(None),
    };
    paths::session_file(&name)?;
    Ok(Some(name))
}

/// The event that opens a session.
pub fn header(id: String, workspace: &Path, unsaved: bool) -> Session {
    Session { v: FORMAT_VERSION, id, cwd: workspace.into(), unsaved }
}

/// A name that no session has, and that sorts by time: the second, its fraction, and chance.
pub fn fresh_name() -> String {
    let now = Timestamp::now();
    let fraction = now.subsec_microsecond();
    format!("{}-{fraction:05x}{:05x}", now.strftime("%Y%m%d-%H%M%S"), fastrand::u32(..1 << 20))
}

/// A session's transcript, if it has one.
pub fn open(name: &str) -> Result<Option<File>> {
    let path = paths::session_file(name)?;
    match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => {
            file.map(Some).or_fail(Class::Storage, format_args!("cannot read {}", path.display()))
        }
    }
}

/// The directives of a session's last turn.
pub fn directives(name: &str) -> Result<Directives> {
    let Some(file) = open(name)? else { return Ok(Directives::default()) };
    let search = || -> io::Result<Directives> {
        let mut lines = Backward::new(&file)?;
        while let Some((_, raw)) = lines.previous()? {
            if let Some(turn) = as_turn(raw) {
                return Ok(turn.directives);
            }
        }
        Ok(Directives::default())
    };
    search().or_fail(Class::Storage, format_args!("cannot read session {name}"))
}

/// The session that was last written, of those that a person started in this workspace.
fn latest(workspace: &Path) -> Result<String> {
    let entries = fs::read_dir(paths::sessions_dir()?).into_iter().flatten().flatten();
    let mut sessions: Vec<_> = entries
        .filter_map(|entry| {
            let name = entry.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned();
            Some((entry.metadata().ok()?.modified().ok()?, name))
        })
        .collect();
    sessions.sort_unstable();
    let is_ours = |turn: Box<Turn>| {
        turn.workspace == workspace && matches!(turn.origin.via, Via::Terminal | Via::Repl)
    };
    let mut names = sessions.into_iter().rev().map(|(_, name)| name);
    names.find(|name| first_turn(name).is_some_and(is_ours)).ok_or_else(|| {
        Failure::usage(format!(
            "-c: no session was started at a terminal in {}; name one with -s, or see `tinyclaw sessions`",
            workspace.display()
        ))
    })
}

fn first_turn(name: &str) -> Option<Box<Turn>> {
    let mut lines = Reader::new(open(name).ok()??);
    loop {
        if let Some(turn) = as_turn(lines.read().ok()??) {
            return Some(turn);
        }
    }
}

/// Other lines are not parsed, and damaged ones are for `tc-session` to report.
fn as_turn(raw: RawLine<'_>) -> Option<Box<Turn>> {
    raw.kind().ok().filter(|kind| *kind == Kind::Turn)?;
    match raw.parse().ok()?.event {
        Event::Turn(turn) => Some(turn),
        _ => None,
    }
}
