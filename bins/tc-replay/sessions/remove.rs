//! Removes sessions and journals, and then the blobs that nothing else names.

use std::{
    collections::{HashMap, VecDeque},
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use clap::{ArgGroup, Args};
use jiff::Timestamp;
use memchr::memmem;
use tc_config::{blobs, jobs, paths};
use tc_events::{Class, Failure, OrFail, Output, Reader, Result, text};

use super::{files_in, list::summarise, modified, moment};

/// How an event names a blob. Within a string the quotes would be escaped.
const BLOB_FIELD: &[u8] = br#""blob":""#;

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true))]
pub struct Choice {
    /// A session
    #[arg(value_name = "NAME", group = "what")]
    names: Vec<String>,
    /// A batch's journal
    #[arg(long, value_name = "NAME", group = "what")]
    job: Vec<String>,
    /// Every session and journal that has not been used since then: an age such as 90d, or a date
    #[arg(long, value_name = "WHEN", value_parser = moment, group = "what", conflicts_with_all = ["names", "job"])]
    older_than: Option<Timestamp>,
    /// Print what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

/// The blobs that removed files named, each with the last time that one of those was written.
type Orphans = HashMap<String, Timestamp>;

/// Goes on past a failure, and gives the exit code of the last.
pub fn run(choice: &Choice, out: &mut Output) -> Result<u8> {
    let (mut chosen, sessions) = (Vec::new(), files_in(&paths::sessions_dir()?)?);
    for name in &choice.names {
        chosen.push((name.clone(), paths::session_file(name)?));
    }
    for name in &choice.job {
        chosen.push((name.clone(), jobs::journal(name)?));
    }
    if choice.older_than.is_some() {
        chosen = everything()?;
    }
    let (mut chosen, mut orphans, mut exit) = (VecDeque::from(chosen), Orphans::new(), 0);
    while let Some((name, path)) = chosen.pop_front() {
        let removed = remove(&name, &path, choice, &mut orphans);
        if removed == Ok(true) && choice.names.contains(&name) {
            let is_its_own = |(other, _): &&(String, PathBuf)| {
                is_sub_agent(other, &name) && !choice.names.contains(other)
            };
            chosen.extend(sessions.iter().filter(is_its_own).cloned());
        }
        match removed {
            Ok(true) if choice.dry_run || choice.older_than.is_some() => {
                out.copy(text::printable(&name).as_bytes())
            }
            Ok(_) => {}
            Err(failure) => {
                text::complain(&failure);
                exit = failure.code();
            }
        }
    }
    sweep(orphans).map(|()| exit)
}

/// Whether it has the name that `tc_events::task_session` gives below `parent`, at any depth.
fn is_sub_agent(name: &str, parent: &str) -> bool {
    let rest = name.strip_prefix(parent).and_then(|rest| rest.strip_prefix(".task-"));
    let is_step = |step: &str| {
        step.split_once('-').is_some_and(|(seq, time)| {
            seq.parse::<u64>().is_ok() && u64::from_str_radix(time, 16).is_ok()
        })
    };
    rest.is_some_and(|rest| rest.split(".task-").all(is_step))
}

fn everything() -> Result<Vec<(String, PathBuf)>> {
    Ok([files_in(&paths::sessions_dir()?)?, files_in(&jobs::dir()?)?].concat())
}

/// Says whether it goes. The turn's own lock is held until it has, so none is cut off.
fn remove(name: &str, path: &Path, choice: &Choice, orphans: &mut Orphans) -> Result<bool> {
    let what = format_args!("cannot remove {name}");
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return choice
                .older_than
                .map(|_| false)
                .ok_or("there is none of that name")
                .or_fail(Class::Usage, what);
        }
        file => file.or_fail(Class::Storage, what)?,
    };
    match file.try_lock() {
        Err(TryLockError::WouldBlock) if choice.older_than.is_some() => return Ok(false),
        Err(TryLockError::WouldBlock) => {
            return Err(Failure::new(Class::Busy, format!("{what}: it is running")));
        }
        locked => locked.or_fail(Class::Storage, what)?,
    }
    let written = modified(&file.metadata().or_fail(Class::Storage, what)?);
    if let Some(cutoff) = choice.older_than
        && written >= cutoff
        && summarise(&file, name.into(), path).or_fail(Class::Storage, what)?.updated >= cutoff
    {
        return Ok(false);
    }
    if !choice.dry_run {
        let mut named = Vec::new();
        each_blob(&file, |blob| named.push(blob.to_owned()))?;
        fs::remove_file(path).or_fail(Class::Storage, what)?;
        unless_missing(fs::remove_file(path.with_extension("damaged")))
            .or_fail(Class::Storage, what)?;
        for blob in named {
            orphans.entry(blob).and_modify(|at| *at = written.max(*at)).or_insert(written);
        }
    }
    Ok(true)
}

/// If any file cannot be read, every blob stays.
fn sweep(mut orphans: Orphans) -> Result<()> {
    if orphans.is_empty() {
        return Ok(());
    }
    for (_, path) in everything()? {
        let file = unless_missing(File::open(&path));
        if let Some(file) =
            file.or_fail(Class::Storage, format_args!("cannot read {}", path.display()))?
        {
            each_blob(&file, |blob| _ = orphans.remove(blob))?;
        }
    }
    for (blob, last_named) in orphans {
        let Ok(path) = blobs::path(&blob) else { continue };
        // Storing a blob again renews its time, so one that a running turn is about to name stays.
        if path.metadata().is_ok_and(|meta| modified(&meta) <= last_named) {
            let removed = unless_missing(fs::remove_file(&path));
            removed.or_fail(Class::Storage, format_args!("cannot remove {}", path.display()))?;
        }
    }
    Ok(())
}

/// By its field's name, so that events of any type and version count.
fn each_blob(file: &File, mut see: impl FnMut(&str)) -> Result<()> {
    let (mut lines, field) = (Reader::new(file), memmem::Finder::new(BLOB_FIELD));
    while let Some(raw) = lines.read()? {
        let names = field.find_iter(raw.bytes).filter_map(|at| {
            str::from_utf8(raw.bytes[at + BLOB_FIELD.len()..].get(..2 * blake3::OUT_LEN)?).ok()
        });
        names.for_each(&mut see);
    }
    Ok(())
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
