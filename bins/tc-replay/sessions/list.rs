//! Lists sessions. Only the last turn of each is read, from the file's end.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fs::{File, Metadata},
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use clap::Args;
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;
use tc_config::{jobs, paths};
use tc_events::{Class, Event, Kind, OrFail, Outcome, Output, Result, text, transcript::Backward};

use super::{files_in, modified, moment};

/// How many are listed at a terminal, unless --limit says.
const SCREENFUL: usize = 30;
const PROMPT_CHARS: usize = 60;
/// Longer names push their own row out, and not the whole table.
const NAME_COLUMN: usize = 32;

#[derive(Args)]
pub struct Filter {
    /// Only those whose last turn ended with another exit code than 0, or never ended
    #[arg(long)]
    failed: bool,
    /// Only those used since then: an age such as 12h or 7d, or a date
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
    /// The most that are listed [default: 30 at a terminal, else all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print a JSON object for each
    #[arg(long)]
    json: bool,
}

/// A session, by its last turn.
#[derive(Default, Serialize)]
pub struct Summary {
    name: String,
    pub updated: Timestamp,
    status: &'static str,
    exit: Option<u8>,
    model: String,
    workspace: PathBuf,
    /// Its start.
    prompt: String,
    path: String,
}

pub fn sessions(filter: &Filter, out: &mut Output) -> Result<()> {
    let is_screen = io::stdout().is_terminal() && !filter.json;
    let limit = filter.limit.unwrap_or(if is_screen { SCREENFUL } else { usize::MAX });
    let found = newest(filter, limit.saturating_add(1))?;
    let shown = &found[..limit.min(found.len())];
    if filter.json {
        for summary in shown {
            out.copy(serde_json::to_vec(summary).or_fail(Class::Storage, &summary.name)?);
        }
        return Ok(());
    }
    table(shown, out);
    if is_screen && found.is_empty() {
        out.copy("No sessions.");
    } else if is_screen && shown.len() < found.len() {
        out.copy("and more; see --limit, --since and --failed");
    }
    Ok(())
}

/// The newest `count` that the filter keeps, newest first.
fn newest(filter: &Filter, count: usize) -> Result<Vec<Summary>> {
    let mut found = BTreeMap::new();
    // No session was used after its file was written, so the older files need not be read.
    let mut oldest_wanted = filter.since;
    for (name, path, meta) in last_written(&paths::sessions_dir()?)? {
        if oldest_wanted > Some(modified(&meta)) {
            break;
        }
        match File::open(&path).and_then(|file| summarise(&file, name, &path)) {
            Ok(summary) if filter.keeps(&summary) => {
                found.insert((Reverse(summary.updated), summary.name.clone()), summary);
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                text::complain(format_args!("cannot read {}: {error}", path.display()));
            }
            _ => {}
        }
        if found.len() > count {
            oldest_wanted = found.pop_last().map(|(_, summary)| summary.updated);
        }
    }
    Ok(found.into_values().collect())
}

/// The files of a folder, the last written first.
fn last_written(dir: &Path) -> Result<Vec<(String, PathBuf, Metadata)>> {
    let stat =
        |(name, path): (String, PathBuf)| path.metadata().ok().map(|meta| (name, path, meta));
    let mut files: Vec<_> = files_in(dir)?.into_iter().filter_map(stat).collect();
    files.sort_by_cached_key(|(.., meta)| Reverse(modified(meta)));
    Ok(files)
}

pub fn jobs(out: &mut Output) -> Result<()> {
    let zone = TimeZone::system();
    for (name, _, meta) in last_written(&jobs::dir()?)? {
        let (name, at, size) =
            (text::printable(&name), local(modified(&meta), &zone), meta.len().div_ceil(1024));
        out.copy(format!("{name:NAME_COLUMN$}  {at}  {size} KiB"));
    }
    Ok(())
}

impl Filter {
    fn keeps(&self, summary: &Summary) -> bool {
        let has_failed = summary.exit != Some(0) && summary.status != "running";
        (has_failed || !self.failed) && self.since.is_none_or(|since| summary.updated >= since)
    }
}

pub fn summarise(file: &File, name: String, path: &Path) -> io::Result<Summary> {
    let (updated, path) = (modified(&file.metadata()?), path.display().to_string());
    let mut summary = Summary { name, updated, path, ..Summary::default() };
    let (mut lines, mut is_last) = (Backward::new(file)?, true);
    while let Some((_, raw)) = lines.previous()? {
        if !is_last && !matches!(raw.kind(), Ok(Kind::Turn | Kind::User)) {
            continue;
        }
        let Ok(line) = raw.parse() else { continue };
        if std::mem::take(&mut is_last) {
            // A copied file is as old as its last event.
            summary.updated = line.stamp.ts.map_or(updated, |stored| stored.min(updated));
        }
        match line.event {
            Event::Done(done) => {
                (summary.status, summary.exit) = (word_for(done.status), Some(done.exit))
            }
            Event::User(user) if summary.prompt.is_empty() => summary.prompt = start_of(&user.text),
            Event::Turn(turn) => {
                if summary.model.is_empty() {
                    (summary.model, summary.workspace) = (turn.model, turn.workspace);
                }
                if !summary.prompt.is_empty() {
                    break;
                }
            }
            _ => {}
        }
    }
    if summary.exit.is_none() {
        summary.status = if file.try_lock_shared().is_ok() { "unfinished" } else { "running" };
    }
    Ok(summary)
}

fn word_for(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Ok => "ok",
        Outcome::Limit => "limit",
        Outcome::Parked => "parked",
        Outcome::Interrupted => "interrupted",
        Outcome::Failed => "failed",
    }
}

fn start_of(prompt: &str) -> String {
    let mut chars =
        prompt.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let start: String = chars.by_ref().take(PROMPT_CHARS).collect();
    if chars.next().is_some() { start + "…" } else { start }
}

fn table(sessions: &[Summary], out: &mut Output) {
    let widest = |width: fn(&Summary) -> usize| {
        sessions.iter().map(width).max().unwrap_or(0).min(NAME_COLUMN)
    };
    let (names, statuses) = (widest(|it| it.name.chars().count()), widest(|it| it.status.len()));
    let (models, zone) = (widest(|it| it.model.len()), TimeZone::system());
    for Summary { name, updated, status, model, prompt, .. } in sessions {
        let row = format!(
            "{name:names$}  {}  {status:statuses$}  {model:models$}  {prompt}",
            local(*updated, &zone)
        );
        out.copy(text::printable(row.trim_end()).as_bytes());
    }
}

fn local(at: Timestamp, zone: &TimeZone) -> String {
    zone.to_datetime(at).strftime("%Y-%m-%d %H:%M").to_string()
}
