//! Keeps Markdown files searchable: before each search, those that changed are read again.

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use ignore::WalkBuilder;
use jiff::{Timestamp, civil::Date};
use tc_config::{input, paths};
use tc_events::{Class, Failure, OrFail, Result};

use crate::{
    memory::Memory,
    pieces,
    record::Record,
    store::{Place, Scope, Sql},
};

const MAX_FILE_BYTES: u64 = 20 << 20;

/// Starts to index files and folders, or with none, the usual ones.
pub fn add(memory: &mut Memory, given: &[PathBuf]) -> Result<()> {
    let paths = if given.is_empty() { &usual(memory)? } else { given };
    let mut roots = Vec::new();
    for path in paths {
        let what = format_args!("cannot index {}", path.display());
        let real = path.canonicalize().or_fail(Class::Usage, what)?;
        roots.push(
            real.to_str().ok_or("its name is not UTF-8").or_fail(Class::Usage, what)?.to_owned(),
        );
    }
    memory.write(|scope| roots.iter().try_for_each(|root| scope.set_root(root, true).map(drop)))?;
    refresh(memory)?;
    memory.try_to_embed();
    Ok(())
}

/// Stops indexing files and folders, and forgets their pieces.
pub fn remove(memory: &mut Memory, paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        // It may be gone by now, or have become a link.
        let spellings = [std::path::absolute(path), path.canonicalize()];
        let mut was_indexed = false;
        for root in spellings.iter().flatten() {
            was_indexed |= memory.write(|scope| scope.set_root(&root.to_string_lossy(), false))?;
        }
        if !was_indexed {
            let message = format!("{} is not among `tc-memory index --list`", path.display());
            return Err(Failure::new(Class::Usage, message));
        }
    }
    refresh(memory)
}

/// Brings the pieces of indexed files up to date. It writes nothing unless a file has changed.
pub fn refresh(memory: &mut Memory) -> Result<()> {
    let (roots, mut known) = memory.read(|scope| Ok((scope.roots()?, scope.stamps()?)))?;
    let mut changes = Vec::new();
    for (path, meta) in files(&roots, &mut memory.notes) {
        let stamp = stamp(memory, &meta);
        if known.remove(&path).as_ref() != Some(&stamp) {
            let records = read(memory, &path, &meta).unwrap_or_else(|failure| {
                memory.notes.push(failure.message);
                Vec::new()
            });
            changes.push((path, Some(stamp), records));
        }
    }
    changes.extend(known.into_keys().map(|gone| (gone, None, Vec::new())));
    if changes.is_empty() {
        return Ok(());
    }
    memory.write(|scope| {
        let (mut stale, mut fresh) = (Vec::new(), Vec::new());
        for (path, stamp, records) in changes {
            let old = scope.pieces(&path)?;
            let kept = common_start(scope, &old, &records)?;
            stale.extend(&old[kept..]);
            fresh.extend(records.into_iter().skip(kept));
            scope.set_stamp(&path, stamp.as_deref())?;
        }
        scope.forget(&stale)?;
        scope.add(&fresh).map(drop)
    })
}

fn usual(memory: &Memory) -> Result<Vec<PathBuf>> {
    let folders = [memory.settings.workspace.clone(), paths::config_dir()?];
    let all = folders.iter().flat_map(|dir| [dir.join("MEMORY.md"), dir.join("memory")]);
    // A link in a cloned project could point at anything, so it has to be named.
    let found: Vec<PathBuf> = all.filter(|path| path.exists() && !path.is_symlink()).collect();
    if found.is_empty() {
        let message = "there is no MEMORY.md or memory/ here; name the files or folders to index";
        return Err(Failure::new(Class::Usage, message));
    }
    Ok(found)
}

/// The files under `roots`. Links are not followed: whoever can write to an indexed folder must
/// not be able to read the rest of the disk through it.
fn files(roots: &[String], notes: &mut Vec<String>) -> BTreeMap<String, Metadata> {
    let is_markdown = |path: &Path| {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        extension == "md" || extension == "markdown"
    };
    let mut files = BTreeMap::new();
    for root in roots.iter().map(Path::new) {
        if !root.canonicalize().is_ok_and(|real| real == root) {
            let root = root.display();
            notes.push(format!("{root} is gone or is now a link; see `tc-memory index --remove`"));
            continue;
        }
        for entry in WalkBuilder::new(root).parents(false).git_global(false).build() {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                Ok((meta, path)) if meta.is_file() && (path == root || is_markdown(&path)) => {
                    files.insert(path.to_string_lossy().into_owned(), meta);
                }
                Ok(_) => {}
                Err(error) => notes.push(format!("cannot index {error}")),
            }
        }
    }
    files
}

/// The time of the last change, unlike that of the last write, cannot be set back by a copy.
fn stamp(memory: &Memory, meta: &Metadata) -> String {
    let (size, overlap) = (memory.settings.memory.chunk_size, memory.settings.memory.chunk_overlap);
    format!("{}.{} {} {} {size}/{overlap}", meta.ctime(), meta.ctime_nsec(), meta.ino(), meta.len())
}

fn read(memory: &Memory, path: &str, meta: &Metadata) -> Result<Vec<Record>> {
    let what = format!("cannot index {path}");
    if meta.len() > MAX_FILE_BYTES {
        return Err("it is over the limit of 20 MiB").or_fail(Class::Input, what);
    }
    let text = input::decode(fs::read(path).or_fail(Class::Input, &what)?);
    if text.contains('\0') {
        return Err("it is not text").or_fail(Class::Input, what);
    }
    let text = memory.secrets.redact(&text).replace("\r\n", "\n").replace('\r', "\n");
    let at = match day_in_name(path) {
        Some(day) => day.to_string(),
        None => memory.written(Timestamp::from_second(meta.mtime()).unwrap_or_default())?,
    };
    let record = |piece: pieces::Piece| Record {
        text: piece.text,
        thread: Some(path.into()),
        at: Some(at.clone()),
        source: Some(format!("{path}:{}", piece.line)),
        indexed: true,
        ..Default::default()
    };
    let settings = &memory.settings.memory;
    Ok(pieces::cut(&text, settings.chunk_size, settings.chunk_overlap)
        .into_iter()
        .map(record)
        .collect())
}

/// A daily note, such as `2031-04-09.md`, is of its day however late it was edited.
fn day_in_name(path: &str) -> Option<Date> {
    path.rsplit('/').next()?.get(.."2031-04-09".len())?.parse().ok()
}

/// Notes mostly grow at the end, and the pieces before that keep their ids, dates and vectors.
fn common_start(scope: &Scope, old: &[Place], new: &[Record]) -> Sql<usize> {
    for (count, (place, new)) in old.iter().zip(new).enumerate() {
        if !scope.at(*place)?.is_some_and(|old| old.text == new.text && old.source == new.source) {
            return Ok(count);
        }
    }
    Ok(old.len().min(new.len()))
}
