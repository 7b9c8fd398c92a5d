//! `undo`: puts back what a turn's file tools changed, from the `diff` events of its transcript.

use std::{
    collections::BTreeMap,
    fs::TryLockError,
    io::{self, ErrorKind},
    path::Path,
};

use tc_config::{blobs, paths, rule::Leave, state};
use tc_events::{
    Class, Decision, Diff, Event, FORMAT_VERSION, Failure, Output, Reader, Result, Saved, Stamp,
    exit, task_session,
    text::{self, printable},
};

use crate::{
    files::spot::{Content, Spot},
    sessions,
    shell::may_write,
};

/// Stands in the place of a hash where a change left a folder.
const FOLDER: &str = "folder";

/// What a turn and its sub-agents did.
#[derive(Default)]
struct Changes {
    diffs: Vec<(Stamp, Diff)>,
    /// The commands that had leave to write.
    commands: Vec<String>,
}

pub fn run(session: &str) -> Result<u8> {
    paths::session_file(session)?;
    let missing = format!("there is no session {session}; `tinyclaw sessions` lists them");
    let file = sessions::open(session).ok_or(Failure::new(Class::Usage, missing))?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Err(Failure::new(Class::Busy, format!("session {session} is still running")));
    }
    if let Some(header) = Reader::new(&file).read()? {
        state::check_version(format_args!("session {session}"), header.bytes, FORMAT_VERSION)?;
    }
    let mut changes = Changes::default();
    changes.gather(session)?;
    changes.diffs.sort_by_key(|(stamp, _)| stamp.ts);
    let diffs: Vec<Diff> = changes.diffs.into_iter().flat_map(|(_, diff)| in_steps(diff)).collect();

    // A path is put back once, at the place of its first change, so that its folder is there.
    let mut histories: BTreeMap<&Path, Vec<&Diff>> = BTreeMap::new();
    let (mut out, mut code) = (Output::default(), 0);
    diffs.iter().for_each(|diff| histories.entry(&diff.path).or_default().push(diff));
    for diff in diffs.iter().rev() {
        let history = &histories[diff.path.as_path()];
        let path = diff.path.display();
        match std::ptr::eq(history[0], diff).then(|| restore(history)) {
            Some(Ok(verb)) => out.copy(&*printable(&format!("{verb} {path}"))),
            Some(Err(error)) => {
                text::complain(format_args!("left {path} as it is: {error}"));
                code = exit::FAILED;
            }
            None => {}
        }
    }
    if diffs.is_empty() {
        out.copy("the last turn's file tools changed nothing");
    }
    out.flush()?;
    for command in changes.commands {
        text::complain(format_args!(
            "cannot undo a shell command that had leave to write: {command}"
        ));
    }
    Ok(code)
}

/// Puts back what one change replaced.
pub fn take_back(diff: &Diff) -> io::Result<()> {
    in_steps(diff.clone()).iter().rev().try_for_each(|step| restore(&[step]).map(drop))
}

/// A change, after one for each folder that it made.
fn in_steps(diff: Diff) -> Vec<Diff> {
    let made =
        |path: &Path| Diff { path: path.into(), after: Some(FOLDER.into()), ..Diff::default() };
    let mut steps: Vec<Diff> =
        diff.path.ancestors().skip(1).take(diff.new_folders).map(made).collect();
    steps.reverse();
    steps.push(diff);
    steps
}

impl Changes {
    fn gather(&mut self, session: &str) -> Result<()> {
        let mut commands = BTreeMap::new();
        for (event, stamp) in sessions::last_turn(session)? {
            match event {
                Event::Diff(diff) => self.diffs.push((stamp, diff)),
                Event::ToolCall(call) if call.name == "task" => {
                    self.gather(&task_session(session, stamp))?;
                }
                Event::ToolCall(call) if call.name == "bash" => {
                    commands.insert(call.id, call.args);
                }
                Event::Verdict(verdict) if verdict.decision == Decision::Allow => {
                    let leave = Leave::parse(&verdict.leave).unwrap_or_default();
                    if let Some(args) = commands.remove(&verdict.id).filter(|_| may_write(&leave)) {
                        let args = verdict.args.unwrap_or(args);
                        self.commands.extend(args["command"].as_str().map(Into::into));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Takes one path back through its changes, which are oldest first, or leaves it untouched.
fn restore(history: &[&Diff]) -> io::Result<&'static str> {
    let path = &history[0].path;
    let present = match Spot::content(path) {
        Err(error) if error.kind() == ErrorKind::NotADirectory => None,
        present => present?,
    };
    let mut wanted = present.clone();
    for diff in history.iter().rev() {
        let is_as_left = match (&wanted, &diff.after) {
            (Some(Content::File { bytes, .. }), Some(hash)) => blobs::hash(bytes) == *hash,
            (Some(Content::Folder { .. }), Some(hash)) => hash == FOLDER,
            (content, after) => content.is_none() && after.is_none(),
        };
        if !is_as_left {
            return match is_as_before(&present, history[0]) {
                true => Ok("unchanged"),
                false => Err(io::Error::other("it has changed since")),
            };
        }
        wanted = diff.before.as_ref().map(|saved| rebuild(saved, wanted.as_ref())).transpose()?;
    }
    // A file replaces a file by itself, and a folder keeps its contents.
    let kind = |content: &Option<Content>| content.as_ref().map(std::mem::discriminant);
    if present.is_some()
        && (kind(&present) != kind(&wanted) || matches!(wanted, Some(Content::Link(_))))
    {
        match Spot::at(path)?.remove() {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty && wanted.is_none() => {
                return Ok("kept");
            }
            removed => removed?,
        }
    }
    match wanted {
        Some(content) => Spot::make(path)?.put(&content).map(|()| "restored"),
        None => Ok("removed"),
    }
}

/// What was there before a change, given what the change left.
fn rebuild(saved: &Saved, left: Option<&Content>) -> io::Result<Content> {
    Ok(match saved {
        Saved::Folder { mode } => Content::Folder { mode: *mode },
        Saved::Link { target } => Content::Link(target.clone()),
        Saved::File { mode, hash, head, blob, tail } => {
            let left = match left {
                Some(Content::File { bytes, .. }) => &bytes[..],
                _ => &[],
            };
            let middle = blobs::get(blob).map_err(io::Error::other)?;
            let head = left.get(..*head).unwrap_or_default();
            let bytes = [head, &middle, &left[left.len().saturating_sub(*tail)..]].concat();
            if blobs::hash(&bytes) != *hash {
                return Err(io::Error::other("what was saved of it is damaged"));
            }
            Content::File { bytes, mode: *mode }
        }
    })
}

/// Whether the path is already as it was before `first`, as it is after an earlier `undo`.
fn is_as_before(present: &Option<Content>, first: &Diff) -> bool {
    match (present, &first.before) {
        (Some(Content::File { bytes, .. }), Some(Saved::File { hash, .. })) => {
            blobs::hash(bytes) == *hash
        }
        (Some(Content::Folder { .. }), Some(Saved::Folder { .. })) | (None, None) => true,
        (Some(Content::Link(now)), Some(Saved::Link { target })) => now == target,
        _ => false,
    }
}
