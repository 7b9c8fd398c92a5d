//! The plugins in the repository's `plugins/`, which are built in so that an install brings them.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use tc_events::{Class, OrFail, Result};

use crate::{paths, state};

/// A plugin's files: the path and the text of each.
type Files = &'static [(&'static str, &'static str)];

macro_rules! plugins {
    ($($id:literal: $($file:literal),*;)*) => {
        [$(($id, &[$(($file, include_str!(concat!("../../../../plugins/", $id, "/", $file)))),*])),*]
    };
}

pub const ALL: [(&str, Files); 4] = plugins! {
    "bookmarks": "plugin.json5", "search";
    "greet": "plugin.json5", "tools/greet";
    "guard": "plugin.json5", "guard";
    "parrot": "plugin.json5", "answer";
};

/// Writes a plugin into the cache, once for each version of it, and gives its folder.
pub fn unpack(id: &str, files: Files) -> Result<PathBuf> {
    let hash = blake3::hash(format!("{files:?}").as_bytes()).to_hex();
    let cache = paths::cache_dir()?.join("plugins");
    let dir = cache.join(format!("{id}-{}", &hash[..12]));
    if !dir.exists() {
        state::make_dir(&cache)?;
        let written = write(&cache, &dir, files);
        // Another process may have been quicker.
        if !dir.exists() {
            written.or_fail(Class::Storage, format_args!("cannot write {}", dir.display()))?;
        }
    }
    Ok(dir)
}

fn write(cache: &Path, dir: &Path, files: Files) -> io::Result<()> {
    let draft = tempfile::tempdir_in(cache)?;
    for (name, text) in files {
        let path = draft.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(draft.path()))?;
        let mode = if text.starts_with("#!") { 0o700 } else { 0o600 };
        let mut file = fs::File::options().write(true).create_new(true).mode(mode).open(path)?;
        file.write_all(text.as_bytes())?;
        file.sync_data()?;
    }
    fs::rename(draft.path(), dir)
}
