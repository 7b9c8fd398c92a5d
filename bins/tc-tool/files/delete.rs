//! `delete_file`. All that it deletes is saved first, so it takes no more than `undo` can hold.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tc_extend::args::Args;

use super::{
    Files, Use,
    spot::{MAX_FILE_BYTES, Spot},
};
use crate::call::Answer;

const MAX_ENTRIES: usize = 1000;

/// What is to go, each folder after its contents.
#[derive(Default)]
struct Doomed {
    paths: Vec<PathBuf>,
    bytes: u64,
}

pub fn delete_file(files: &mut Files, args: Args) -> Answer {
    let root = files.locate_entry(Path::new(&*args.text("path")?))?;
    let shown = files.shown(&root);
    if files.fence.access.workspace().starts_with(&root) {
        return Err(format!("{shown} holds the whole workspace, and is not deleted"));
    }
    let mut doomed = Doomed::default();
    doomed
        .add(files, &root, args.flag("recursive")?)
        .map_err(|why| format!("{why}. Nothing was deleted."))?;
    let mut removals = Vec::new();
    for path in &doomed.paths {
        let content = Spot::content(path).map_err(|error| files.explain(path, &error))?;
        removals.extend(content.map(|content| files.removal(path, content)).transpose()?);
    }
    removals.into_iter().try_for_each(|removal| files.remove(removal))?;
    Ok(match doomed.paths.len() - 1 {
        0 => format!("Deleted {shown}."),
        inside => format!("Deleted {shown}, and {inside} in it."),
    })
}

impl Doomed {
    fn add(&mut self, files: &Files, path: &Path, is_recursive: bool) -> Answer<()> {
        let explain = |error| files.explain(path, &error);
        files.check(path, files.fence.access.zone(path), Use::Write)?;
        let meta = path.symlink_metadata().map_err(explain)?;
        if meta.is_dir() {
            let entries = fs::read_dir(path).map_err(explain)?.take(MAX_ENTRIES + 1);
            let entries: Result<Vec<_>, _> = entries.map(|entry| Ok(entry?.path())).collect();
            let mut entries = entries.map_err(explain)?;
            if !is_recursive && !entries.is_empty() {
                return Err(format!("{} is not empty, so it needs recursive", files.shown(path)));
            }
            entries.sort();
            entries.iter().try_for_each(|entry| self.add(files, entry, true))?;
        }
        self.paths.push(path.into());
        self.bytes += meta.len();
        let is_ordinary = meta.is_file() || meta.is_dir() || meta.is_symlink();
        if !is_ordinary || path.to_str().is_none() {
            return Err(format!("{} cannot be saved for undo; use bash", files.shown(path)));
        }
        if self.paths.len() > MAX_ENTRIES || self.bytes > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(format!(
                "over {MAX_ENTRIES} files or {limit} MiB cannot be saved for undo; use bash"
            ));
        }
        Ok(())
    }
}
