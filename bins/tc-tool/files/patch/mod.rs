//! `apply_patch`. Every file's new bytes are worked out before any is written.

mod parse;

use std::{collections::BTreeMap, path::PathBuf};

use tc_extend::args::Args;

use parse::{FilePatch, Hunk, Side};

use super::{
    Files, Use,
    change::RegularFile,
    spot::Content,
    text::{Encoding, Unix},
};
use crate::call::Answer;

/// For each path, what is there and what is to be.
type Plan = BTreeMap<PathBuf, (Option<RegularFile>, Option<RegularFile>)>;

pub fn apply_patch(files: &mut Files, args: Args) -> Answer {
    let folder = PathBuf::from(args.optional_text("path")?.as_deref().unwrap_or_default());
    let (text, mut plan) = (args.text("patch")?, Plan::new());
    let unchanged = |why| format!("{why}. Nothing was changed.");
    for patch in parse::parse(&text).map_err(unchanged)? {
        let [from, to] = [&patch.from, &patch.to].map(|name| Some(folder.join(name.as_ref()?)));
        add(files, &mut plan, from, to, &patch).map_err(unchanged)?;
    }
    let mut report = String::new();
    for (path, (old, new)) in plan {
        let (verb, written) = match (old, new) {
            (Some(RegularFile { bytes, mode }), None) => {
                let removal = files.removal(&path, Content::File { bytes, mode });
                ("Deleted", removal.and_then(|removal| files.remove(removal)).map(|()| ""))
            }
            (Some(old), Some(new)) => {
                ("Edited", files.replace(&path, Some(&old), &new.bytes, Some(new.mode)))
            }
            (None, Some(new)) => (
                "Created",
                files.replace(
                    &path,
                    None,
                    &new.bytes,
                    Some(new.mode).filter(|it| *it != USUAL_MODE),
                ),
            ),
            (None, None) => continue,
        };
        match written {
            Ok(remark) => report += &format!("{verb} {}.{remark}\n", files.shown(&path)),
            Err(why) => {
                files.take_back();
                return Err(if files.diffs.is_empty() { unchanged(why) } else { report + &why });
            }
        }
    }
    Ok(report)
}

/// Stands for whatever the umask gives a new file.
const USUAL_MODE: u32 = 0o644;

fn add(
    files: &Files,
    plan: &mut Plan,
    from: Option<PathBuf>,
    to: Option<PathBuf>,
    patch: &FilePatch,
) -> Answer<()> {
    let is_moved = patch.is_rename
        || to.as_ref().is_none_or(|to| !files.fence.access.workspace().join(to).exists());
    let from = match (from, &to) {
        (Some(from), _) if is_moved && to.as_ref() != Some(&from) => {
            Some(files.locate_entry(&from)?)
        }
        (Some(_), Some(to)) => Some(files.locate(to, Use::Write)?),
        _ => None,
    };
    let to = to.map(|to| files.locate(to, Use::Write)).transpose()?;
    let shown = files.shown(from.as_ref().or(to.as_ref()).ok_or("a file has no name")?);
    let old = match &from {
        Some(from) => {
            slot(files, plan, from)?.take().ok_or(format!("{shown}: there is no such file"))?
        }
        None => RegularFile { bytes: Vec::new(), mode: USUAL_MODE },
    };
    let encoding = Encoding::of(&old.bytes);
    let text = encoding.decode(&old.bytes)?;
    let new = apply(&text, &patch.hunks).map_err(|why| format!("{shown}: {why}"))?;
    files.redactor.check_write(&text, &new)?;
    let Some(to) = to else {
        return match new.is_empty() {
            true => Ok(()),
            false => Err(format!("{shown} holds lines that the patch does not delete")),
        };
    };
    let mode = match patch.is_executable {
        Some(true) => old.mode | (old.mode & 0o444) >> 2,
        Some(false) => old.mode & !0o111,
        None => old.mode,
    };
    match slot(files, plan, &to)?.replace(RegularFile { bytes: encoding.encode(new), mode }) {
        Some(_) => Err(format!("{} exists already", files.shown(&to))),
        None => Ok(()),
    }
}

/// What will be at `path` after the parts of the patch so far.
fn slot<'a>(
    files: &Files,
    plan: &'a mut Plan,
    path: &PathBuf,
) -> Answer<&'a mut Option<RegularFile>> {
    let old = if plan.contains_key(path) { None } else { files.regular_file(path)? };
    Ok(&mut plan.entry(path.clone()).or_insert_with(|| (old.clone(), old)).1)
}

/// Lines that stay keep their own line ends, and new ones get the file's usual one.
fn apply(text: &[u8], hunks: &[Hunk]) -> Answer<Vec<u8>> {
    let line_end: &[u8] = if Unix::new(text).is_mostly_crlf() { b"\r\n" } else { b"\n" };
    let lines: Vec<&[u8]> = text.split_inclusive(|byte| *byte == b'\n').collect();
    let (mut new, mut at) = (Vec::with_capacity(text.len()), 0);
    let mut ends_line = text.is_empty() || text.ends_with(b"\n");
    let mut push = |line: &[u8]| {
        new.extend_from_slice(line);
        new.extend_from_slice(if line.ends_with(b"\n") { b"" } else { line_end });
    };
    for (number, hunk) in (1..).zip(hunks) {
        let start = find(&lines, at, hunk).map_err(|why| format!("hunk {number} {why}"))?;
        lines[at..start].iter().for_each(|line| push(line));
        at = start;
        for (side, line) in &hunk.lines {
            match side {
                Side::Both => push(lines[at]),
                Side::New => push(line.as_bytes()),
                Side::Old => {}
            }
            at += usize::from(*side != Side::New);
        }
        ends_line = hunk.ends_line.filter(|_| at == lines.len()).unwrap_or(ends_line);
    }
    lines[at..].iter().for_each(|line| push(line));
    if !ends_line {
        new.truncate(without_end(&new).len());
    }
    Ok(new)
}

/// Where a hunk's old lines are, from line `first` on: of several places, the nearest to its own.
fn find(lines: &[&[u8]], first: usize, hunk: &Hunk) -> Answer<usize> {
    let old = hunk.lines.iter().filter(|(side, _)| *side != Side::New);
    let old: Vec<&[u8]> =
        old.map(|(_, line)| line.trim_start_matches('\u{feff}').as_bytes()).collect();
    let fits =
        |at: &usize| lines[*at..].iter().zip(&old).all(|(line, old)| without_end(line) == *old);
    let mut places = (first..(lines.len() + 1).saturating_sub(old.len())).filter(fits);
    let place = match hunk.after {
        Some(after) => places.min_by_key(|at| at.abs_diff(after)),
        None => match (places.next(), places.next()) {
            (_, Some(_)) => return Err("fits in more than one place; give more context".into()),
            (only, None) => only,
        },
    };
    place.ok_or("does not match the file; read the file again".into())
}

fn without_end(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line)
}
